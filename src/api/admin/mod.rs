//! The admin listener's routes.

mod access;
mod archive;
pub(super) mod feed;
pub(super) mod reload;
pub(super) mod scrape;
pub(super) mod stats;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Lane;
use super::exchange::{Answer, Exchange, JSON_NO_STORE, Routed, Served};
use super::reply::order_json::{OrderWriter, push_json};
use super::reply::outcome::Outcome;
use super::reply::problem::{Detail, Problem};
use super::reply::sale_json::{Counts, SaleJson, list_bytes};
use super::reply::streamed;
use super::route::{self, GET, GET_PUT, Methods, POST, PUT, PUT_DELETE, Segments, order_id};
use crate::auth::MAX_USER_BYTES;
use crate::cluster::Question;
use crate::event::Control;
use crate::http::Method;
use crate::sale::{OrderView, Switch};

const MAX_PAGE: usize = 10_000;

pub fn answer(x: &mut Exchange<'_>) -> Routed {
    // The dashboard, this node's own counters and config, and the durable feed need no leader.
    let path = x.request.path;
    let is_about_sales =
        path.starts_with("/v1/") && !matches!(path, "/v1/stats" | "/v1/events" | "/v1/reload");
    let has_routes =
        matches!(x.request.method, Method::Get | Method::Post | Method::Put | Method::Delete);
    if is_about_sales && has_routes && x.is_for_elsewhere(Question::Orders) {
        // A list too long for the link is shown from a follower's own copy.
        let is_long_list = path == "/v1/sales" && list_bytes(&x.role.catalog).is_none();
        if !is_long_list || x.is_for_elsewhere(Question::Status { sale: None }) {
            return Ok(Served::Elsewhere);
        }
    }
    answer_here(x)
}

/// The admin thread itself answers only what takes the same time however large the sales are.
fn answer_here(x: &mut Exchange<'_>) -> Routed {
    use Lane::{Edits, Feed, Reads};
    let Exchange { request, settings, .. } = *x;
    if request.path == "/" {
        return settings.assets.dashboard(x);
    }
    let mut room = Segments::default();
    let path = route::segments(request.path, &mut room);
    x.authorize(path)?;
    let mut route = |methods: Methods, lane, answer: &dyn Fn(&mut Exchange<'_>) -> Answer| {
        methods.admit(request.method)?;
        match lane {
            Some(lane) => x.slowly(lane, answer),
            None => answer(x).map(Served::Here),
        }
    };
    match *path {
        ["v1", "orders", id] => route(GET, None, &|x| x.any_order(id)),
        ["v1", "orders", id, "pay"] => route(POST, None, &|x| x.pay(id)),
        ["v1", "orders", id, "cancel"] => route(POST, None, &|x| x.any_order(id)),
        ["v1", "orders", id, "refund"] => route(POST, None, &|x| x.refund(id)),
        ["v1", "refunds-due"] => route(GET, Some(Reads), &|x| x.refunds_due()),
        ["v1", "sales"] => route(GET, Some(Reads), &|x| x.all_sales()),
        ["v1", "sales", sale] if request.method == Method::Put => {
            route(PUT, Some(Edits), &|x| x.define(sale))
        }
        ["v1", "sales", sale] => route(GET_PUT, Some(Reads), &|x| x.send_sale(sale)),
        ["v1", "sales", sale, "orders"] => route(GET, Some(Reads), &|x| x.orders_of_user(sale)),
        ["v1", "sales", sale, "pause"] => {
            route(POST, Some(Edits), &|x| x.control(sale, Control::Pause))
        }
        ["v1", "sales", sale, "resume"] => {
            route(POST, Some(Edits), &|x| x.control(sale, Control::Resume))
        }
        ["v1", "sales", sale, "close"] => {
            route(POST, Some(Edits), &|x| x.control(sale, Control::Close))
        }
        ["v1", "sales", sale, "stock"] => route(POST, Some(Edits), &|x| x.restock(sale)),
        ["v1", "sales", sale, "archive"] => route(POST, Some(Reads), &|x| x.archive(sale)),
        ["v1", "blocked", user] => route(PUT_DELETE, None, &|x| x.block(user)),
        ["v1", "switches"] => route(GET, None, &|x| x.send_switches()),
        ["v1", "switches", name] => route(PUT, None, &|x| x.switch(name)),
        ["v1", "events"] => route(GET, Some(Feed), &|x| x.events()),
        ["v1", "reload"] => route(POST, Some(Lane::Reload), &|x| x.reload()),
        ["metrics"] => route(GET, Some(Reads), &|x| x.scrape()),
        ["v1", "stats"] => route(GET, Some(Reads), &|x| x.stats()),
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
        let orders = streamed::orders_of(self.role.catalog.sale(sale)?, &user);
        let list = streamed::order_list(orders, OrderWriter::write_with_payments);
        self.send_streamed(Lane::Reads, JSON_NO_STORE, list)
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
        let (limit, mut orders) = (limit.unwrap_or(100).min(MAX_PAGE), Vec::new());
        for sale in self.role.catalog.sales() {
            let due = sale.orders_with_refunds_due(after, limit - orders.len());
            orders.extend(due.into_iter().map(|id| (sale.clone(), id)));
        }
        let list = streamed::order_list(orders.into_iter(), OrderWriter::write_with_payments);
        self.send_streamed(Lane::Reads, JSON_NO_STORE, list)
    }

    fn all_sales(&mut self) -> Answer {
        let list = streamed::sale_list(&self.role.catalog, Counts::Admin);
        self.send_streamed(Lane::Reads, JSON_NO_STORE, list)
    }

    fn send_sale(&mut self, sale: &str) -> Answer {
        let status = self.role.catalog.sale(sale)?.status(&mut self.context);
        self.send_json(&SaleJson::new(&status, Counts::Admin))
    }

    fn define(&mut self, sale: &str) -> Answer {
        let is_new = self.role.catalog.define(sale, self.json_body()?, &mut self.context)?;
        let sale = self.role.catalog.sale(sale)?;
        let status = sale.status(&mut self.context);
        let mut json = SaleJson::new(&status, Counts::Admin);
        json.orders_at_old_price = Some(sale.orders_at_old_price()).filter(|&orders| orders > 0);
        push_json(&json, self.body);
        self.send(if is_new { Outcome::Created } else { Outcome::Ok })
    }

    fn control(&mut self, sale: &str, control: Control) -> Answer {
        self.role.catalog.with_sale(sale, |sale| sale.control(control, &mut self.context))?;
        self.send_sale(sale)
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
        self.send_sale(sale)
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
