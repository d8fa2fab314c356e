//! Judges each promise from what clients were told and what the journal holds. Pure, and it
//! shares no selling logic with the server.

#[cfg(test)]
mod tests;
mod undersell;

use std::collections::{BTreeMap, HashMap};

use doorbuster::SaleTerms;
use serde::Serialize;
use thousands::Separable;

use super::evidence::{BOT_PREFIX, Faults, Order, Record, State, Told, millis};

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
        limits_kept(sale, told, record),
        nothing_lost(told, &journal),
        retries_counted_once(told, record),
        Finding::new("the audit passes", record.orders.len(), "orders replayed", audit),
        Finding::new("every shopper answered", replies, "purchase replies", told.surprises.clone()),
    ]
}

/// Not a promise of the server's: it also takes a crowd, or a line, that can absorb the returns.
pub fn sold_out(sale: &SaleTerms, record: &Record) -> Finding {
    let paid = units_by_sku(record.orders.iter().filter(|order| order.state == State::Paid));
    let mut breaches = Faults::default();
    for item in &sale.items {
        let paid = paid.get(item.sku.as_str()).copied().unwrap_or(0);
        if paid < item.stock {
            breaches.add(format!("{}: {paid} of {} units were paid for", item.sku, item.stock));
        }
    }
    Finding::new("every unit paid for", paid.values().sum::<u64>() as usize, "units paid", breaches)
}

type Journal<'a> = HashMap<&'a str, &'a Order>;

fn has_units(order: &&Order) -> bool {
    matches!(order.state, State::Held | State::Paid)
}

fn units_by_sku<'a>(orders: impl Iterator<Item = &'a Order>) -> BTreeMap<&'a str, u64> {
    let mut units = BTreeMap::new();
    orders.for_each(|order| *units.entry(order.sku.as_str()).or_default() += order.quantity);
    units
}

/// Each order once, as it was first seen in `state`.
fn told_in(told: &Told, state: State) -> impl Iterator<Item = &Order> {
    let seen = told.orders.iter().rev().filter(|order| order.state == state);
    Journal::from_iter(seen.map(|order| (order.id.as_str(), order))).into_values()
}

fn no_oversell(sale: &SaleTerms, told: &Told, record: &Record) -> Finding {
    let taken = units_by_sku(record.orders.iter().filter(has_units));
    // A journal that dropped a paid order and resold its units would look sound by itself.
    let told_paid = units_by_sku(told_in(told, State::Paid));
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

fn limits_kept(sale: &SaleTerms, told: &Told, record: &Record) -> Finding {
    let mut breaches = Faults::default();
    let mut live_units: HashMap<&str, u64> = HashMap::new();
    for order in &record.orders {
        let Order { id, user, .. } = order;
        if user.starts_with(BOT_PREFIX) {
            breaches.add(format!("{user} got order {id} past the sale's guards"));
        }
        if millis(order.created_at) < sale.starts_at.ms() {
            breaches.add(format!("order {id} was made before the opening"));
        }
        if matches!(order.state, State::Waiting | State::Pending | State::Held | State::Paid) {
            let units = live_units.entry(user).or_default();
            *units += order.quantity;
            if *units > sale.per_user {
                breaches.add(format!("{user} has {units} units; the limit is {}", sale.per_user));
            }
        }
    }
    if let Some(rate) = sale.release_rate {
        let mut released =
            Vec::from_iter(told_in(told, State::Held).map(|held| millis(held.updated_at)));
        released.sort_unstable();
        // A pace may save up a second's worth, and a restart forgets what was spent.
        let allowed = 2 * rate as usize + 1;
        if released.windows(allowed + 1).any(|run| run[allowed] - run[0] < 1000) {
            breaches.add(format!("over {allowed} winners in one second, at a pace of {rate}"));
        }
    }
    Finding::new("limits kept", live_units.len(), "shoppers with units", breaches)
}

fn nothing_lost(told: &Told, journal: &Journal) -> Finding {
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
        let accepted = journal.get(payment.order.as_str()).is_some_and(|order| {
            order.state == State::Paid && order.payment_id.as_ref() == Some(&payment.id)
        });
        if accepted != payment.accepted {
            let verdict = if payment.accepted { "accepted" } else { "due a refund" };
            breaches.add(format!("{} was {verdict}, but not so in the journal", payment.id));
        }
    }
    let count = told.orders.len() + told.payments.len();
    Finding::new("nothing acknowledged lost", count, "acknowledgements", breaches)
}

/// The rehearsal never refunds an accepted payment, so `paid` is final here.
fn can_become(told: State, last: State) -> bool {
    use State::*;
    told == last
        || match told {
            Waiting => last != Pending,
            Pending | Held => matches!(last, Paid | Cancelled | Expired | RefundDue | Refunded),
            Cancelled | Expired => matches!(last, Paid | RefundDue | Refunded),
            RefundDue => last == Refunded,
            Paid | Lost | Refunded => false,
        }
}

fn retries_counted_once(told: &Told, record: &Record) -> Finding {
    let mut orders_of: HashMap<&str, usize> = HashMap::new();
    record.orders.iter().for_each(|order| *orders_of.entry(&order.user).or_default() += 1);
    let mut breaches = Faults::default();
    for (user, keys) in &told.keys_used {
        if let Some(orders) = orders_of.get(user.as_str()).filter(|&orders| orders > keys) {
            breaches.add(format!("{user} has {orders} orders from {keys} idempotency keys"));
        }
    }
    Finding::new("retries counted once", told.keys_used.len(), "shoppers with keys", breaches)
}
