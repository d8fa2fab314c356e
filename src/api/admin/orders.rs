//! The admin's routes for orders and their payments.

use serde::Deserialize;

use crate::api::Lane;
use crate::api::exchange::{Answer, Exchange, JSON_NO_STORE};
use crate::api::reply::order_json::OrderWriter;
use crate::api::reply::outcome::Outcome;
use crate::api::reply::problem::{Detail, Problem};
use crate::api::reply::streamed;
use crate::api::route::order_id;
use crate::http::Method;
use crate::sale::OrderView;

const MAX_PAGE: usize = 10_000;

fn check_payment_id(id: &str) -> Result<(), Problem> {
    match id.len() {
        1..=255 => Ok(()),
        _ => Err(Outcome::BadRequest.because("payment_id must be 1 to 255 bytes")),
    }
}

impl Exchange<'_> {
    /// Shows the order, after cancelling it for a POST.
    pub fn any_order(&mut self, id: &str) -> Answer {
        let id = order_id(id)?;
        let sale = self.role.catalog.sale_of(id)?;
        let show = |order: &OrderView<'_>| self.orders.write_with_payments(order, self.body);
        match self.request.method {
            Method::Post => sale.cancel(id, None, &mut self.context, show)?,
            _ => sale.order(id, None, &mut self.context, show)?,
        }
        self.send(Outcome::Ok)
    }

    pub fn pay(&mut self, id: &str) -> Answer {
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

    pub fn refund(&mut self, id: &str) -> Answer {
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

    pub fn orders_of_user(&mut self, sale: &str) -> Answer {
        #[derive(Deserialize)]
        struct Query {
            user: String,
        }
        let Query { user } = self.query()?;
        let orders = streamed::orders_of(self.role.catalog.sale(sale)?, &user);
        let list = streamed::order_list(orders, OrderWriter::write_with_payments);
        self.send_streamed(Lane::Reads, JSON_NO_STORE, list)
    }

    pub fn refunds_due(&mut self) -> Answer {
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
}
