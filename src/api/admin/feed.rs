//! The event feed: the journal as a shop may see it.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Role;
use crate::api::exchange::{Answer, Exchange};
use crate::api::reply::order_json::{next_in_list, push_json};
use crate::api::reply::outcome::Outcome;
use crate::api::reply::record_json::{OrderJson, PaymentJson};
use crate::clock::rfc3339;
use crate::event::{Cause, Control, Event, OrderEvent, Seq};
use crate::journal::{History, JournalError, Tail};
use crate::sale::commitment;
use crate::terms::SaleTerms;

const USUAL_EVENTS: usize = 1000;
const MAX_EVENTS: usize = 10_000;
/// A page ends early once it is this long, since it is held whole.
const FULL_PAGE_BYTES: usize = 1 << 20;
/// Each holds a frame of the journal.
const KEPT_READERS: usize = 4;

/// Where recent pages ended, so that the next page needs no search through the journal.
#[derive(Default)]
pub struct Bookmarks(Mutex<VecDeque<(Tail, Weak<dyn History>)>>);

impl Bookmarks {
    fn take(&self, role: &Role, after: Seq) -> Result<Tail, JournalError> {
        let mut kept = self.0.lock();
        kept.retain(|(_, of)| of.ptr_eq(&Arc::downgrade(&role.history)));
        let found = kept.iter().position(|(tail, _)| tail.cursor() == after);
        match found.and_then(|index| kept.remove(index)) {
            Some((tail, _)) => Ok(tail),
            None => Tail::after(&*role.history, after),
        }
    }

    fn keep(&self, role: &Role, tail: Tail) {
        let mut kept = self.0.lock();
        kept.truncate(KEPT_READERS - 1);
        kept.push_front((tail, Arc::downgrade(&role.history)));
    }
}

impl Exchange<'_> {
    pub fn events(&mut self) -> Answer {
        #[derive(Deserialize)]
        struct Query {
            #[serde(default)]
            after: Seq,
            limit: Option<usize>,
        }
        let Query { after, limit } = self.query()?;
        let limit = limit.unwrap_or(USUAL_EVENTS).min(MAX_EVENTS);
        if limit == 0 {
            return Err(Outcome::BadRequest.because("limit must be 1 or more"));
        }
        let latest = self.role.catalog.journal().durable();
        self.body.extend_from_slice(b"{\"events\":[");
        let (next, archived) = self.write_events(after, latest, limit).map_err(|error| {
            tracing::warn!(%error, "the event feed cannot read the journal");
            Outcome::Unavailable.because(error.to_string())
        })?;
        let id = self.role.history.id();
        let rest = format!(
            "],\"next\":{next},\"latest\":{latest},\"archived\":{archived},\"journal\":\"{id}\"}}"
        );
        self.body.extend_from_slice(rest.as_bytes());
        self.send(Outcome::Ok)
    }

    /// Returns where the page ends, and how many archived events it passed over.
    fn write_events(
        &mut self,
        after: Seq,
        latest: Seq,
        mut room: usize,
    ) -> Result<(Seq, u64), JournalError> {
        if after >= latest {
            return Ok((after, 0));
        }
        let (mut tail, mut archived) = (self.node.bookmarks.take(self.role, after)?, 0);
        while room > 0 && tail.cursor() < latest && self.body.len() < FULL_PAGE_BYTES {
            let before = tail.cursor();
            tail.read(latest, 1, |seq, event| {
                if let Event::Gap { count } = event {
                    archived += seq - 1 + count - before;
                } else if let Some(shown) = project(seq, event) {
                    push_json(&shown, next_in_list(self.body));
                    room -= 1;
                }
            })?;
        }
        let next = tail.cursor();
        self.node.bookmarks.keep(self.role, tail);
        Ok((next, archived))
    }
}

#[derive(serde::Serialize)]
struct Shown<'a> {
    seq: Seq,
    r#type: &'static str,
    at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
    #[serde(flatten)]
    fields: Fields<'a>,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "only one exists at a time")]
enum Fields<'a> {
    /// Nearly every event is one of these, so they are spared the trip through a `Value`.
    Order {
        order: OrderJson<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        payment: Option<PaymentJson<'a>>,
    },
    Other(Value),
}

/// Names each field that it shows, so that a secret which an event gains later stays hidden.
fn project<'a>(seq: Seq, event: &Event<'a>) -> Option<Shown<'a>> {
    let shown =
        |r#type, at, fields| Some(Shown { seq, r#type, at: rfc3339(at), by: event.by(), fields });
    let (kind, at, fields) = match *event {
        Event::Skip { .. } | Event::Gap { .. } => return None,
        Event::Order(OrderEvent { cause, order, payment, .. }) => {
            return shown(
                order_event_type(cause),
                order.updated_at,
                Fields::Order { order: order.into(), payment: payment.map(PaymentJson::from) },
            );
        }
        Event::SaleDefined { at, sale, terms, draw, .. } => {
            let terms = SaleTerms::from_stored(terms).ok();
            let mut fields = json!({ "sale": sale, "terms": terms });
            if let Some(draw) = draw {
                fields["commitment"] = hex::encode(commitment(&draw.seed)).into();
            }
            ("sale_defined", at, fields)
        }
        Event::SaleControlled { at, sale, control, .. } => {
            let kind = match control {
                Control::Pause => "sale_paused",
                Control::Resume => "sale_resumed",
                Control::Close => "sale_closed",
            };
            (kind, at, json!({ "sale": sale }))
        }
        Event::StockChanged { at, sale, sku, delta, stock, .. } => (
            "stock_changed",
            at,
            json!({ "sale": sale, "sku": sku, "delta": delta, "stock": stock }),
        ),
        Event::DrawClosed { at, sale, seed, entries } => (
            "draw_closed",
            at,
            json!({ "sale": sale, "seed": hex::encode(seed), "entries": entries }),
        ),
        Event::DrawSettled { at, sale } => ("draw_settled", at, json!({ "sale": sale })),
        Event::SaleArchived { at, sale, .. } => ("sale_archived", at, json!({ "sale": sale })),
        Event::Restored { at, kept } => ("journal_restored", at, json!({ "kept": kept })),
        Event::Blocked { at, user, blocked, .. } => {
            (if blocked { "user_blocked" } else { "user_unblocked" }, at, json!({ "user": user }))
        }
        Event::Switched { at, name, on, .. } => {
            ("switch_changed", at, json!({ "name": name, "on": on }))
        }
    };
    shown(kind, at, Fields::Other(fields))
}

fn order_event_type(cause: Cause) -> &'static str {
    match cause {
        Cause::Created => "order_created",
        Cause::Payment => "payment_received",
        Cause::Refund => "payment_refunded",
        Cause::Cancelled => "order_cancelled",
        Cause::TimedOut => "order_timed_out",
        Cause::Promoted => "order_promoted",
        Cause::Released => "order_released",
        Cause::Drawn => "order_drawn",
        Cause::GivenUp => "order_given_up",
    }
}
