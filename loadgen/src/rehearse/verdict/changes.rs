//! The shop's extensions, voids, partial refunds and blocks took effect, once, and no others did.

use doorbuster::{Deduct, SaleTerms};

use super::{CLOCK_SLACK_MS, Finding, is_live};
use crate::rehearse::evidence::{Change, Faults, Order, Record, State, Told, millis};

pub fn changes_kept(sale: &SaleTerms, told: &Told, record: &Record) -> Finding {
    let mut breaches = Faults::default();
    for order in told.orders.iter().chain(&record.orders) {
        // Under this deduction a payment can find no units well before the deadline.
        let ran_out = order.state == State::Expired
            || (order.state == State::RefundDue && sale.deduct != Deduct::Payment);
        if ran_out
            && told.extensions.get(&order.id).is_some_and(|&ms| millis(order.updated_at) < ms)
        {
            breaches.add(format!("order {} ran out before its extension did", order.id));
        }
    }
    for order in &record.orders {
        breaches.extend(fault(order, told, record).map(|it| format!("order {} {it}", order.id)));
    }
    for user in told.blocked.keys().filter(|&user| !record.blocked.contains(user)) {
        breaches.add(format!("{user} is no longer blocked"));
    }
    for user in record.blocked.iter().filter(|&user| !told.blocked.contains_key(user)) {
        breaches.add(format!("{user} is blocked, which the shop never asked for"));
    }
    let count = told.extensions.len() + told.recalls.len() + told.blocked.len();
    Finding::new("the shop's changes kept", count, "extensions, voids, refunds, blocks", breaches)
}

fn fault(order: &Order, told: &Told, record: &Record) -> Option<&'static str> {
    let (recall, is_voided) = (told.recalls.get(&order.id), order.state == State::Voided);
    if let Some(&blocked_ms) = told.blocked.get(&order.user) {
        let is_later = millis(order.created_at) > blocked_ms + CLOCK_SLACK_MS;
        return (is_later || is_live(order)).then_some("got past its shopper's block");
    }
    let refunded = u64::from(matches!(recall, Some(Change::RefundOne { .. })));
    match (matches!(recall, Some(Change::Void { .. })), is_voided) {
        (true, false) => Some("did not stay voided"),
        (false, true) => Some("is voided, which the shop never asked for"),
        (false, false) if record.was_paid(order) && order.refunded_quantity != refunded => {
            Some("has another number of units refunded than the shop asked for")
        }
        _ => None,
    }
}
