//! Where a request is answered.

use super::View;
use super::timing::WINDOW_MARGIN_MS;
use crate::clock::Millis;
use crate::event::Seq;
use crate::sale::{Call, Catalog, Refusal, Rules, Sale};
use crate::terms::Deduct;

/// What a reply would rest on.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    /// The terms and counts of one sale, or of all, and the last event that the terms rest on.
    Status { sale: Option<&'a str>, last_event: Seq },
    /// A purchase that this node's own state refuses.
    Refused { sale: &'a str, user: &'a str, refusal: Refusal },
    /// Any change, and anything about an order.
    Orders,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Here,
    Leader,
}

#[inline]
pub fn route(view: View, catalog: &Catalog, question: Question<'_>, now: Millis) -> Destination {
    let is_local = match view {
        View::Own => true,
        View::Replica => copy_can_answer(catalog, question, now),
        View::Stale => false,
    };
    if is_local { Destination::Here } else { Destination::Leader }
}

/// A sale that the copy lacks may only be too new to be in it.
fn copy_can_answer(catalog: &Catalog, question: Question<'_>, now: Millis) -> bool {
    match question {
        Question::Orders => false,
        Question::Status { sale, last_event } => {
            // A database failover could still erase terms that are not confirmed.
            last_event <= catalog.journal().durable()
                && sale.is_none_or(|sale| catalog.with_sale(sale, |_| Ok(())).is_ok())
        }
        Question::Refused { sale, user, refusal } => {
            let stands = |sale: &Sale| {
                Ok(replica_may_refuse(&sale.rules(), refusal, now) && !has_order(sale, user, now))
            };
            catalog.with_sale(sale, stands) == Ok(true)
        }
    }
}

fn has_order(sale: &Sale, user: &str, now: Millis) -> bool {
    let mut found = false;
    sale.orders_of(user, &mut Call::new(now, 0), |_| found = true);
    found
}

/// Whether a follower may give this refusal to a shopper it knows no order of. It may only if the
/// shopper cannot have got one in the second that the follower has not seen.
pub fn replica_may_refuse(rules: &Rules, refusal: Refusal, now: Millis) -> bool {
    let terms = &rules.terms;
    match refusal {
        // A place in line, or a pending order, is given without taking a unit.
        Refusal::SoldOut { may_return } => {
            terms.deduct != Deduct::Payment && !(may_return && terms.waitlist > 0)
        }
        Refusal::NotStarted => now + WINDOW_MARGIN_MS < terms.starts_at.ms(),
        Refusal::Ended => rules.has_ended(now.saturating_sub(WINDOW_MARGIN_MS)),
        _ => false,
    }
}
