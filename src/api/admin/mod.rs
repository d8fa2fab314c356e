//! The admin listener's routes.

pub(super) mod feed;
pub(super) mod scrape;
pub(super) mod stats;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::exchange::{Answer, Exchange, Routed, Served};
use super::reply::order_json::{next_in_list, push_json, write_list};
use super::reply::outcome::Outcome;
use super::reply::problem::{Detail, Problem};
use super::reply::sale_json::{Counts, SaleJson, sale_list};
use super::route::{self, GET, GET_PUT, Methods, POST, PUT, PUT_DELETE, Segments, order_id};
use crate::auth::MAX_USER_BYTES;
use crate::cluster::Question;
use crate::event::Control;
use crate::http::Method;
use crate::sale::{OrderView, Switch};

const MAX_PAGE: usize = 10_000;

pub fn answer(x: &mut Exchange<'_>) -> Routed {
    // The dashboard, this node's own counters and the durable feed can be read anywhere.
    let path = x.request.path;
    let is_about_sales = path.starts_with("/v1/") && !matches!(path, "/v1/stats" | "/v1/events");
    let has_routes =
        matches!(x.request.method, Method::Get | Method::Post | Method::Put | Method::Delete);
    if is_about_sales && has_routes && x.is_for_elsewhere(Question::Orders) {
        return Ok(Served::Elsewhere);
    }
    answer_here(x).map(Served::Here)
}

fn answer_here(x: &mut Exchange<'_>) -> Answer {
    let (request, node) = (x.request, x.node);
    if request.path == "/" {
        return node.assets.dashboard(x);
    }
    if !request.bearer.is_some_and(|token| node.admin_token.matches(token)) {
        return Err(Outcome::Unauthorized.because("send the admin token as a Bearer token"));
    }
    let only = |methods: Methods| methods.admit(request.method);
    match *route::segments(request.path, &mut Segments::default()) {
        ["v1", "orders", id] => only(GET).and_then(|()| x.any_order(id)),
        ["v1", "orders", id, "pay"] => only(POST).and_then(|()| x.pay(id)),
        ["v1", "orders", id, "cancel"] => only(POST).and_then(|()| x.any_order(id)),
        ["v1", "orders", id, "refund"] => only(POST).and_then(|()| x.refund(id)),
        ["v1", "refunds-due"] => only(GET).and_then(|()| x.refunds_due()),
        ["v1", "sales"] => only(GET).and_then(|()| x.all_sales()),
        ["v1", "sales", sale] if request.method == Method::Put => x.define(sale),
        ["v1", "sales", sale] => only(GET_PUT).and_then(|()| x.send_sale(sale, Outcome::Ok)),
        ["v1", "sales", sale, "orders"] => only(GET).and_then(|()| x.orders_of_user(sale)),
        ["v1", "sales", sale, "pause"] => only(POST).and_then(|()| x.control(sale, Control::Pause)),
        ["v1", "sales", sale, "resume"] => {
            only(POST).and_then(|()| x.control(sale, Control::Resume))
        }
        ["v1", "sales", sale, "close"] => only(POST).and_then(|()| x.control(sale, Control::Close)),
        ["v1", "sales", sale, "stock"] => only(POST).and_then(|()| x.restock(sale)),
        ["v1", "blocked", user] => only(PUT_DELETE).and_then(|()| x.block(user)),
        ["v1", "switches"] => only(GET).and_then(|()| x.send_switches()),
        ["v1", "switches", name] => only(PUT).and_then(|()| x.switch(name)),
        ["v1", "events"] => only(GET).and_then(|()| x.events()),
        ["metrics"] => only(GET).and_then(|()| x.scrape()),
        ["v1", "stats"] => only(GET).and_then(|()| x.stats()),
        _ => Err(Outcome::NotFound.into()),
    }
}

fn check_payment_id(id: &str) -> Result<(), Problem> {
    match id.len() {
        1..=255 => Ok(()),
        _ => Err(Outcome::BadRequest.because("payment_id must be 1 to 255 bytes")),
    }
}

impl Exchange<'_> {
    /// Shows the order, after cancelling it for a POST.
    fn any_order(&mut self, id: &str) -> Answer {
        let id = order_id(id)?;
        let sale = self.role.catalog.sale_of(id)?;
        let show = |order: &OrderView<'_>| self.orders.write_with_payments(order, self.body);
        match self.request.method {
            Method::Post => sale.cancel(id, None, &mut self.context, show)?,
            _ => sale.order(id, None, &mut self.context, show)?,
        }
        self.send(Outcome::Ok)
    }

    fn pay(&mut self, id: &str) -> Answer {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            payment_id: String,
        }
        let (id, Body { payment_id }) = (order_id(id)?, self.json_body()?);
        check_payment_id(&payment_id)?;
        let sale = self.role.catalog.sale_of(id)?;
        let accepted = sale.pay(id, &payment_id, &mut self.context, |order| {
            let accepted =
                order.payments().any(|payment| payment.id == payment_id && payment.accepted);
            if !accepted {
                self.body.extend_from_slice(b",\"order\":");
            }
            self.orders.write_with_payments(order, self.body);
            accepted
        })?;
        if accepted { self.send(Outcome::Ok) } else { Err(Outcome::RefundDue.with(Detail::InBody)) }
    }

    fn refund(&mut self, id: &str) -> Answer {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            payment_id: String,
            #[serde(default)]
            restock: bool,
        }
        let (id, Body { payment_id, restock }) = (order_id(id)?, self.json_body()?);
        check_payment_id(&payment_id)?;
        self.role.catalog.sale_of(id)?.refund(
            id,
            &payment_id,
            restock,
            &mut self.context,
            |order| {
                self.orders.write_with_payments(order, self.body);
            },
        )?;
        self.send(Outcome::Ok)
    }

    fn orders_of_user(&mut self, sale: &str) -> Answer {
        #[derive(Deserialize)]
        struct Query {
            user: String,
        }
        let Query { user } = self.query()?;
        self.role.catalog.with_sale(sale, |sale| {
            write_list(self.body, |list| {
                sale.orders_of(&user, &mut self.context, |order| {
                    self.orders.write_with_payments(order, next_in_list(list));
                });
            });
            Ok(())
        })?;
        self.send(Outcome::Ok)
    }

    fn refunds_due(&mut self) -> Answer {
        #[derive(Deserialize)]
        struct Query {
            after: Option<String>,
            limit: Option<usize>,
        }
        let Query { after, limit } = self.query()?;
        let not_an_id = |_| Outcome::BadRequest.because("after must be an order id");
        let after = after.as_deref().map(order_id).transpose().map_err(not_an_id)?;
        let mut room = limit.unwrap_or(100).min(MAX_PAGE);
        write_list(self.body, |list| {
            for sale in self.role.catalog.sales() {
                for id in sale.orders_with_refunds_due(after, room) {
                    room -= 1;
                    sale.order(id, None, &mut self.context, |order| {
                        self.orders.write_with_payments(order, next_in_list(list));
                    })?;
                }
            }
            Ok::<_, Problem>(())
        })?;
        self.send(Outcome::Ok)
    }

    fn all_sales(&mut self) -> Answer {
        let statuses = self.role.catalog.statuses(&mut self.context);
        self.send_json(&sale_list(&statuses, Counts::Admin))
    }

    fn send_sale(&mut self, sale: &str, outcome: Outcome) -> Answer {
        let status =
            self.role.catalog.with_sale(sale, |sale| Ok(sale.status(&mut self.context)))?;
        push_json(&SaleJson::new(&status, Counts::Admin), self.body);
        self.send(outcome)
    }

    fn define(&mut self, sale: &str) -> Answer {
        let is_new = self.role.catalog.define(sale, self.json_body()?, &mut self.context)?;
        self.send_sale(sale, if is_new { Outcome::Created } else { Outcome::Ok })
    }

    fn control(&mut self, sale: &str, control: Control) -> Answer {
        self.role.catalog.with_sale(sale, |sale| sale.control(control, &mut self.context))?;
        self.send_sale(sale, Outcome::Ok)
    }

    fn restock(&mut self, sale: &str) -> Answer {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            sku: String,
            delta: i64,
        }
        let Body { sku, delta } = self.json_body()?;
        let key = self.idempotency_key()?.and_then(|key| str::from_utf8(key).ok());
        let needs_key = "send an Idempotency-Key, so that a retry cannot restock twice";
        let key = key.ok_or(Outcome::BadRequest.because(needs_key))?;
        self.role.catalog.restock(sale, &sku, delta, key, &mut self.context)?;
        self.send_sale(sale, Outcome::Ok)
    }

    fn block(&mut self, user: &str) -> Answer {
        let user = percent_decode_str(user).decode_utf8().ok();
        let user = user.filter(|user| (1..=MAX_USER_BYTES).contains(&user.len()));
        let user =
            user.ok_or(Outcome::BadRequest.because("a user id is 1 to 128 bytes of UTF-8"))?;
        let blocked = self.request.method == Method::Put;
        self.role.catalog.block(&user, blocked, &mut self.context)?;
        self.send_json(&json!({ "user": user, "blocked": blocked }))
    }

    fn switch(&mut self, name: &str) -> Answer {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            on: bool,
        }
        let known = "the switches are lookups, stock_counts, sale_list and page";
        let switch = Switch::named(name).ok_or(Outcome::NotFound.because(known))?;
        let Body { on } = self.json_body()?;
        self.role.catalog.switch(switch, on, &mut self.context)?;
        self.send_switches()
    }

    fn send_switches(&mut self) -> Answer {
        let position =
            |switch: Switch| (switch.name().into(), self.role.catalog.is_on(switch).into());
        let switches: Map<String, Value> = Switch::ALL.into_iter().map(position).collect();
        self.send_json(&json!({ "switches": switches }))
    }
}
