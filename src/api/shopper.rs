//! The public listener's routes.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::json;

use super::admission::Doorman;
use super::cors::PREFLIGHT_HEADERS;
use super::exchange::{Answer, Exchange};
use super::order_json::{next_in_list, push_json, write_list};
use super::outcome::Outcome;
use super::problem::Problem;
use super::role::{View, replica_may_refuse};
use super::route::{self, GET, GET_POST, Methods, POST, Segments, order_id};
use super::sale_json::{Counts, SaleJson, sale_list};
use crate::auth::TokenScratch;
use crate::guard::LimitedRoute;
use crate::http::{Method, Status};
use crate::sale::{Bought, OrderView, Purchase, Refusal, Switch};
use crate::terms::MAX_QUANTITY;

const JSON_CACHEABLE: &[u8] =
    b"Content-Type: application/json\r\nCache-Control: public, max-age=1\r\n";

#[derive(Clone, Copy)]
enum Route<'a> {
    Orders { sale: &'a str },
    Sale { sale: &'a str },
    Sales,
    Pass { sale: &'a str },
    Order { id: &'a str },
    Cancel { id: &'a str },
    Time,
    Health,
    Page,
}

fn find_route(path: &str) -> Option<(Route<'_>, Methods)> {
    Some(match *route::segments(path, &mut Segments::default()) {
        ["v1", "sales", sale, "orders"] => (Route::Orders { sale }, GET_POST),
        ["v1", "sales", sale, "pass"] => (Route::Pass { sale }, GET),
        ["v1", "sales", sale] => (Route::Sale { sale }, GET),
        ["v1", "sales"] => (Route::Sales, GET),
        ["v1", "orders", id] => (Route::Order { id }, GET),
        ["v1", "orders", id, "cancel"] => (Route::Cancel { id }, POST),
        ["v1", "time"] => (Route::Time, GET),
        ["v1", ..] => return None,
        ["healthz"] => (Route::Health, GET),
        _ => (Route::Page, GET),
    })
}

pub fn answer(exchange: &mut Exchange<'_>, scratch: &mut TokenScratch) -> Answer {
    let (request, node) = (exchange.request, exchange.node);
    let Some((route, methods)) = find_route(request.path) else {
        return node.demo_shop.as_ref().ok_or(Outcome::NotFound)?.answer(exchange, scratch);
    };
    if request.method == Method::Options {
        let allow = methods.listed().as_bytes();
        let headers = [b"Allow: ", allow, b"\r\nCache-Control: no-store\r\n", PREFLIGHT_HEADERS];
        exchange.reply.send(Status::NO_CONTENT, &headers, b"");
        return Ok(Outcome::Ok);
    }
    methods.admit(request.method)?;
    match route {
        Route::Orders { sale } if request.method == Method::Post => {
            exchange.purchase(sale, scratch)
        }
        Route::Orders { sale } => exchange.own_orders(sale, scratch),
        Route::Sale { sale } => exchange.public_sales(Some(sale)),
        Route::Sales => exchange.public_sales(None),
        Route::Pass { sale } => exchange.pass(sale, scratch),
        Route::Order { id } => exchange.own_order(id, LimitedRoute::Lookup, scratch),
        Route::Cancel { id } => exchange.own_order(id, LimitedRoute::Cancel, scratch),
        Route::Time => exchange.send_json(&json!({ "now_ms": exchange.call.now })),
        Route::Health => exchange.health(),
        Route::Page => {
            exchange.require(Switch::Page)?;
            node.assets.public(exchange)
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
struct PurchaseBody<'a> {
    #[serde(borrow)]
    sku: Option<Text<'a>>,
    quantity: f64,
}

/// Serde borrows a `Cow` only where it is a field's whole type.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Default for PurchaseBody<'_> {
    fn default() -> Self {
        Self { sku: None, quantity: 1.0 }
    }
}

impl Exchange<'_> {
    fn purchase(&mut self, sale: &str, scratch: &mut TokenScratch) -> Answer {
        let shopper = self.identify((LimitedRoute::Purchase, Some(sale)), scratch)?;
        let is_empty = self.request.body.trim_ascii().is_empty();
        let body = if is_empty { PurchaseBody::default() } else { self.json_body()? };
        let quantity = body.quantity as u32;
        if f64::from(quantity) != body.quantity || !(1..=MAX_QUANTITY).contains(&quantity.into()) {
            let problem = "quantity must be a whole number from 1 to 1,000,000";
            return Err(Outcome::BadRequest.because(problem));
        }
        let sku = body.sku.as_ref().map(|sku| &*sku.0);
        let purchase = Purchase { user: shopper.user, sku, quantity, key: self.idempotency_key()? };
        let (catalog, now) = (&*self.role.catalog, self.call.now);
        let (node, request, view) = (self.node, self.request, self.view);
        let doorman = Doorman { node, catalog, request, shopper, view, now };
        let mut stands = view == View::Own;
        let bought = catalog.with_sale(sale, |sale| {
            let bought = sale.purchase(&purchase, &doorman, &mut self.call, |bought, order| {
                self.orders.write(order, self.body);
                match (bought, order.record.state.waiting_for()) {
                    (Bought::Repeat, _) => Outcome::Repeat,
                    (Bought::New, Some(_)) => Outcome::Waiting,
                    (Bought::New, None) => Outcome::Created,
                }
            });
            // The gate is still at 0 only if the shopper has no order here.
            if let (View::Replica, 0, Err(refusal)) = (view, self.call.gate, bought) {
                stands = replica_may_refuse(&sale.rules(), refusal, now);
            }
            bought
        });
        match bought {
            _ if !stands => Err(Problem::ask_leader()),
            Ok(outcome) => self.send(outcome),
            Err(refusal @ Refusal::ChallengeRequired) => {
                Err(self.challenge(sale).unwrap_or(refusal.into()))
            }
            Err(refusal) => Err(refusal.into()),
        }
    }

    fn own_orders(&mut self, sale: &str, scratch: &mut TokenScratch) -> Answer {
        self.require(Switch::Lookups)?;
        let shopper = self.identify((LimitedRoute::Lookup, Some(sale)), scratch)?;
        self.require_own_view()?;
        self.role.catalog.with_sale(sale, |sale| {
            write_list(self.body, |list| {
                sale.orders_of(shopper.user, &mut self.call, |order| {
                    self.orders.write(order, next_in_list(list));
                });
            });
            Ok(())
        })?;
        self.send(Outcome::Ok)
    }

    /// Shows the order, after cancelling it if that is the route.
    fn own_order(&mut self, id: &str, route: LimitedRoute, scratch: &mut TokenScratch) -> Answer {
        if route == LimitedRoute::Lookup {
            self.require(Switch::Lookups)?;
        }
        let owner = Some(self.identify((route, None), scratch)?.user);
        let id = order_id(id)?;
        self.require_own_view()?;
        let sale = self.role.catalog.sale_of(id)?;
        let show = |order: &OrderView<'_>| self.orders.write(order, self.body);
        match route {
            LimitedRoute::Cancel => sale.cancel(id, owner, &mut self.call, show)?,
            _ => sale.order(id, owner, &mut self.call, show)?,
        }
        self.send(Outcome::Ok)
    }

    fn pass(&mut self, sale: &str, scratch: &mut TokenScratch) -> Answer {
        let shopper = self.identify((LimitedRoute::Pass, Some(sale)), scratch)?;
        self.require_view_of(Some(sale))?;
        let (rules, now) =
            (self.role.catalog.with_sale(sale, |sale| Ok(sale.rules()))?, self.call.now);
        if rules.has_ended(now) {
            return Err(Outcome::Ended.into());
        } else if now < rules.terms.starts_at.ms() {
            return Err(Outcome::NotStarted.into());
        }
        let pass = self.node.verifier.pass(&rules.terms, shopper.user);
        self.send_json(&json!({ "pass": pass, "now_ms": now }))
    }

    /// One sale, or the list of all.
    fn public_sales(&mut self, sale: Option<&str>) -> Answer {
        self.require_view_of(sale)?;
        let catalog = &self.role.catalog;
        let counts =
            if catalog.is_on(Switch::StockCounts) { Counts::Public } else { Counts::Hidden };
        if let Some(sale) = sale {
            let status = catalog.with_sale(sale, |sale| Ok(sale.status(&mut self.call)))?;
            push_json(&SaleJson::new(&status, counts), self.body);
        } else {
            self.require(Switch::SaleList)?;
            push_json(&sale_list(&catalog.statuses(&mut self.call), counts), self.body);
        }
        if self.call.gate > catalog.journal().durable() {
            self.require_own_view()?;
        }
        self.reply.send(Status::OK, &[JSON_CACHEABLE], self.body);
        Ok(Outcome::Ok)
    }

    fn health(&mut self) -> Answer {
        if !self.role.can_sell(self.call.now) {
            return Err(Outcome::Unavailable.into());
        }
        if !self.role.catalog.journal().admits_purchases(self.call.now) {
            return Err(Outcome::Overloaded.into());
        }
        self.send_json(&json!({ "status": "ok", "role": self.role.name() }))
    }

    fn require_own_view(&self) -> Result<(), Problem> {
        if self.view == View::Own { Ok(()) } else { Err(Problem::ask_leader()) }
    }

    /// A follower's copy will do, unless the sale is too new to be in it.
    fn require_view_of(&self, sale: Option<&str>) -> Result<(), Problem> {
        let is_known = |sale| self.role.catalog.with_sale(sale, |_| Ok(())).is_ok();
        match self.view {
            View::Replica if sale.is_none_or(is_known) => Ok(()),
            _ => self.require_own_view(),
        }
    }

    fn require(&self, switch: Switch) -> Result<(), Problem> {
        if self.role.catalog.is_on(switch) {
            return Ok(());
        }
        Err(Outcome::Unavailable.because("the shop has switched this off for now"))
    }
}
