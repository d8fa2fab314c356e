//! Judges each promise from what clients were told and what the journal holds. Pure, and it
//! shares no selling logic with the server.

mod changes;
mod limits;
mod money;
#[cfg(test)]
mod tests;
mod undersell;

use std::collections::{BTreeMap, HashMap};

use doorbuster::SaleTerms;
use serde::Serialize;
use thousands::Separable;

use super::evidence::{Change, Faults, Order, Record, State, Told};

/// How far the server's clock may be ahead of ours.
const CLOCK_SLACK_MS: u64 = 50;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub promise: &'static str,
    pub kept: bool,
    /// What the finding rests on.
    pub checked: String,
    pub breaches: Faults,
}

impl Finding {
    fn new(promise: &'static str, count: usize, what: &str, breaches: Faults) -> Self {
        let checked = format!("{} {what}", count.separate_with_commas());
        Self { promise, kept: breaches.count == 0, checked, breaches }
    }
}

pub fn judge(sale: &SaleTerms, told: &Told, record: &Record) -> Vec<Finding> {
    let journal = Journal::from_iter(record.orders.iter().map(|order| (order.id.as_str(), order)));
    let mut audit = Faults::default();
    record.audit_failure.iter().for_each(|failure| audit.add(failure.trim().to_owned()));
    let replies = told.outcomes.values().sum::<u64>() as usize;
    vec![
        no_oversell(sale, told, record),
        undersell::no_undersell(sale, told, record),
        limits::limits_kept(sale, told, record),
        nothing_lost(told, record, &journal),
        retries_counted_once(told, record),
        Finding::new("the audit passes", record.orders.len(), "orders replayed", audit),
        Finding::new("every shopper answered", replies, "purchase replies", told.surprises.clone()),
        limits::openings_kept(sale, told),
        money::payments_accounted_for(told, record, &journal),
        changes::changes_kept(sale, told, record),
    ]
}

/// Not a promise of the server's: it also takes a crowd, or a line, that can absorb the returns.
pub fn sold_out(sale: &SaleTerms, record: &Record) -> Finding {
    let paid = record.orders.iter().filter(|order| order.state == State::Paid);
    let paid = units_by_sku(paid, Order::units_left);
    let mut breaches = Faults::default();
    for item in sale.items.iter().filter(|item| !item.hidden) {
        let paid = paid.get(item.sku.as_str()).copied().unwrap_or(0);
        if paid < item.stock {
            breaches.add(format!("{}: {paid} of {} units were paid for", item.sku, item.stock));
        }
    }
    Finding::new("every unit paid for", paid.values().sum::<u64>() as usize, "units paid", breaches)
}

type Journal<'a> = HashMap<&'a str, &'a Order>;

fn is_live(order: &Order) -> bool {
    matches!(order.state, State::Waiting | State::Pending | State::Held | State::Paid)
}

/// The units that are out of stock for an order in this state, after what the shop took back.
fn units_out(order: &Order, told: &Told) -> u64 {
    let (recalled, restock) = match told.recalls.get(&order.id) {
        Some(Change::Void { restock }) => (order.quantity, *restock),
        Some(Change::RefundOne { restock, .. }) => (1, *restock),
        _ => (0, true),
    };
    let has_units = matches!(order.state, State::Held | State::Paid);
    let left = if has_units { order.quantity.saturating_sub(recalled) } else { 0 };
    left + if restock { 0 } else { recalled }
}

fn units_by_sku<'a>(
    orders: impl Iterator<Item = &'a Order>,
    units_of: impl Fn(&Order) -> u64,
) -> BTreeMap<&'a str, u64> {
    let mut units = BTreeMap::new();
    orders.for_each(|order| *units.entry(order.sku.as_str()).or_default() += units_of(order));
    units
}

/// Each order once, as it was first seen in `state`.
fn told_in(told: &Told, state: State) -> impl Iterator<Item = &Order> {
    let seen = told.orders.iter().rev().filter(|order| order.state == state);
    Journal::from_iter(seen.map(|order| (order.id.as_str(), order))).into_values()
}

fn no_oversell(sale: &SaleTerms, told: &Told, record: &Record) -> Finding {
    let taken = units_by_sku(record.orders.iter(), |order| units_out(order, told));
    // A journal that dropped a paid order and resold its units would look sound by itself.
    let sold = told_in(told, State::Paid).filter(|order| !told.blocked.contains_key(&order.user));
    let told_paid = units_by_sku(sold, |order| units_out(order, told));
    let mut breaches = Faults::default();
    for (source, units) in [("the journal has", &taken), ("shoppers were sold", &told_paid)] {
        for (sku, &units) in units {
            let stock =
                sale.items.iter().find(|item| item.sku == *sku).map_or(0, |item| item.stock);
            if units > stock {
                breaches.add(format!("{sku}: {source} {units} units, of a stock of {stock}"));
            }
        }
    }
    Finding::new("no oversell", taken.values().sum::<u64>() as usize, "units taken", breaches)
}

fn nothing_lost(told: &Told, record: &Record, journal: &Journal) -> Finding {
    let mut breaches = Faults::default();
    for seen in &told.orders {
        let Order { id, user, state, .. } = seen;
        match journal.get(id.as_str()) {
            None => breaches.add(format!("{user}'s order {id} is not in the journal")),
            Some(kept)
                if (&kept.user, &kept.sku, kept.quantity) != (user, &seen.sku, seen.quantity) =>
            {
                breaches.add(format!("{user}'s order {id} is a different purchase in the journal"));
            }
            Some(kept) if !can_become(*state, kept.state) => {
                breaches.add(format!("order {id} was {state:?}, but ended {:?}", kept.state));
            }
            Some(_) => {}
        }
    }
    for payment in &told.payments {
        let Some(accepted) = payment.accepted else { continue };
        let entry =
            record.payments_of(&payment.order).iter().find(|it| it.payment_id == payment.id);
        let is_the_orders = (journal.get(payment.order.as_str()))
            .is_some_and(|order| order.payment_id.as_ref() == Some(&payment.id));
        if entry.map(|it| it.is_accepted()) != Some(accepted) || (accepted && !is_the_orders) {
            let verdict = if accepted { "accepted" } else { "due a refund" };
            breaches.add(format!("{} was {verdict}, but not so in the journal", payment.id));
        }
    }
    let count = told.orders.len() + told.payments.len();
    Finding::new("nothing acknowledged lost", count, "acknowledgements", breaches)
}

/// Whether the shop asked for a void or a refund is checked with its other changes.
fn can_become(told: State, last: State) -> bool {
    use State::*;
    told == last
        || last == Voided
        || match told {
            Waiting => last != Pending,
            Pending | Held => matches!(last, Paid | Cancelled | Expired | RefundDue | Refunded),
            Cancelled | Expired => matches!(last, Paid | RefundDue | Refunded),
            Paid | RefundDue => last == Refunded,
            Lost | Refunded | Voided => false,
        }
}

fn retries_counted_once(told: &Told, record: &Record) -> Finding {
    let mut orders_of: HashMap<&str, usize> = HashMap::new();
    record.orders.iter().for_each(|order| *orders_of.entry(&order.user).or_default() += 1);
    let mut breaches = Faults::default();
    let mut keys_of: HashMap<&str, usize> = HashMap::new();
    told.keys_used.iter().for_each(|(user, keys)| *keys_of.entry(user).or_default() += keys);
    for (user, keys) in &keys_of {
        if let Some(orders) = orders_of.get(user).filter(|&orders| orders > keys) {
            breaches.add(format!("{user} has {orders} orders from {keys} idempotency keys"));
        }
    }
    Finding::new("retries counted once", keys_of.len(), "shoppers with keys", breaches)
}
