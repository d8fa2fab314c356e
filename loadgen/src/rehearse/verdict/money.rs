//! Each payment that the provider took is kept, refunded or listed as due a refund.

use std::collections::HashMap;

use super::{Finding, Journal};
use crate::rehearse::evidence::{Charge, Entry, Faults, Order, Payment, Record, State, Told};

pub fn payments_accounted_for(told: &Told, record: &Record, journal: &Journal) -> Finding {
    let mut breaches = Faults::default();
    let taken: HashMap<&str, &Payment> = told.payments.iter().map(|it| (&*it.id, it)).collect();
    for (order, entries) in &record.payments {
        let Some(order) = journal.get(order.as_str()) else { continue };
        for (index, entry) in entries.iter().enumerate() {
            let id = &entry.payment_id;
            let payment = taken.get(id.as_str()).filter(|it| it.accepted.is_some());
            let fault = match payment {
                None => Some("was never reported"),
                _ if entries[..index].iter().any(|it| it.payment_id == *id) => Some("counts twice"),
                Some(payment) => fault(payment, entry, order, told),
            };
            breaches.extend(fault.map(|fault| format!("{id} {fault}")));
        }
        if entries.iter().any(|entry| entry.refund_due) != record.refunds_due.contains(&order.id) {
            breaches.add(format!("the list of refunds due is wrong about order {}", order.id));
        }
    }
    Finding::new("payments accounted for", taken.len(), "payments", breaches)
}

fn fault(payment: &Payment, entry: &Entry, order: &Order, told: &Told) -> Option<&'static str> {
    const SHORT: Option<&str> = Some("short_amount");
    const FOREIGN: Option<&str> = Some("wrong_currency");
    let reason = entry.reason.as_deref();
    let is_judged_right = match payment.charge {
        Charge::Short => !entry.is_accepted() && matches!(reason, SHORT | Some("voided")),
        Charge::Foreign => !entry.is_accepted() && matches!(reason, FOREIGN | Some("voided")),
        Charge::Full | Charge::Doubled => !matches!(reason, SHORT | FOREIGN),
    };
    let pays_for_order = entry.is_accepted() && order.payment_id.as_ref() == Some(&payment.id);
    let is_kept = pays_for_order && order.state == State::Paid;
    let is_refunded =
        told.refunds.contains(&payment.id) || (pays_for_order && order.state == State::Refunded);
    if (entry.amount, &entry.currency) != (payment.amount, &payment.currency) {
        Some("is recorded with another amount")
    } else if !is_judged_right {
        Some("got the wrong verdict for its amount")
    } else if entry.refunded != is_refunded {
        Some("is refunded according to only one of the shop and the server")
    } else if entry.refund_due == (is_kept || is_refunded) {
        Some("is not exactly one of kept, refunded and due a refund")
    } else {
        None
    }
}
