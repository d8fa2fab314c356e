//! The public listener's routes.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::json;

use super::admission::Doorman;
use super::cors::PREFLIGHT_HEADERS;
use super::exchange::{Answer, Exchange};
use super::order_json::{next_in_list, write_list};
use super::outcome::Outcome;
use super::problem::Problem;
use super::role::{View, replica_may_refuse};
use super::route::{self, GET, GET_POST, Methods, POST, Segments, order_id};
use crate::guard::LimitedRoute;
use crate::http::{Method, Status};
use crate::sale::{Bought, OrderView, Purchase, Refusal, Switch};
use crate::terms::MAX_QUANTITY;

#[derive(Clone, Copy)]
pub enum Route<'a> {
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

impl Route<'_> {
    pub fn needs_token(self) -> bool {
        matches!(
            self,
            Self::Orders { .. } | Self::Pass { .. } | Self::Order { .. } | Self::Cancel { .. }
        )
    }
}

#[inline]
pub fn find_route(path: &str) -> Option<(Route<'_>, Methods)> {
    // A crowd asks for little else, so these two are found without taking the path apart.
    if let Some(rest) = path.strip_prefix("/v1/sales/") {
        let sale = rest.strip_suffix("/orders").unwrap_or(rest);
        if sale.bytes().all(|byte| byte != b'/') {
            let is_status = sale.len() == rest.len();
            return Some(if is_status {
                (Route::Sale { sale }, GET)
            } else {
                (Route::Orders { sale }, GET_POST)
            });
        }
    }
    Some(match *route::segments(path, &mut Segments::default()) {
        ["v1", "sales", sale, "pass"] => (Route::Pass { sale }, GET),
        ["v1", "sales"] => (Route::Sales, GET),
        ["v1", "orders", id] => (Route::Order { id }, GET),
        ["v1", "orders", id, "cancel"] => (Route::Cancel { id }, POST),
        ["v1", "time"] => (Route::Time, GET),
        ["v1", ..] => return None,
        ["healthz"] => (Route::Health, GET),
        _ => (Route::Page, GET),
    })
}

pub fn answer(exchange: &mut Exchange<'_>, route: Option<(Route<'_>, Methods)>) -> Answer {
    let (request, node) = (exchange.request, exchange.node);
    let Some((route, methods)) = route else {
        return node.demo_shop.as_ref().ok_or(Outcome::NotFound)?.answer(exchange);
    };
    if request.method == Method::Options {
        let allow = methods.listed().as_bytes();
        let headers = [b"Allow: ", allow, b"\r\nCache-Control: no-store\r\n", PREFLIGHT_HEADERS];
        exchange.reply.send(Status::NO_CONTENT, &headers, b"");
        return Ok(Outcome::Ok);
    }
    methods.admit(request.method)?;
    match route {
        Route::Orders { sale } if request.method == Method::Post => exchange.purchase(sale),
        Route::Orders { sale } => exchange.own_orders(sale),
        Route::Sale { sale } => exchange.public_sales(Some(sale)),
        Route::Sales => exchange.public_sales(None),
        Route::Pass { sale } => exchange.pass(sale),
        Route::Order { id } => exchange.own_order(id, LimitedRoute::Lookup),
        Route::Cancel { id } => exchange.own_order(id, LimitedRoute::Cancel),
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
    fn purchase(&mut self, sale: &str) -> Answer {
        let shopper = self.identify(LimitedRoute::Purchase, Some(sale))?;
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

    fn own_orders(&mut self, sale: &str) -> Answer {
        self.require(Switch::Lookups)?;
        let shopper = self.identify(LimitedRoute::Lookup, Some(sale))?;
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
    fn own_order(&mut self, id: &str, route: LimitedRoute) -> Answer {
        if route == LimitedRoute::Lookup {
            self.require(Switch::Lookups)?;
        }
        let owner = Some(self.identify(route, None)?.user);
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

    fn pass(&mut self, sale: &str) -> Answer {
        let shopper = self.identify(LimitedRoute::Pass, Some(sale))?;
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
        if sale.is_none() {
            self.require(Switch::SaleList)?;
        }
        let Self { request, view, .. } = *self;
        let (catalog, reply) = (&self.role.catalog, &mut self.reply);
        self.node.statuses.read(catalog, sale, &mut self.call, |status, gate| {
            if view != View::Own && gate > catalog.journal().durable() {
                return Err(Problem::ask_leader());
            }
            status.send(request, b"", reply);
            Ok(Outcome::Ok)
        })?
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
