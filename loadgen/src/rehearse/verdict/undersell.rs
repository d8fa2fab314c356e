//! Nobody was turned away while a unit was free for them, and no unit went missing.

use doorbuster::{Deduct, ItemTerms, SaleTerms};

use super::{CLOCK_SLACK_MS, Finding, units_out};
use crate::rehearse::evidence::{Attempt, Faults, Order, Record, State, Told, millis};

/// An order's last change is dated before its units are back on sale.
const RETURN_SLACK_MS: u64 = 1000;

pub fn no_undersell(sale: &SaleTerms, told: &Told, record: &Record) -> Finding {
    let mut orders = vec![Vec::new(); sale.items.len()];
    let mut refusals = told.refusals.clone();
    for order in &record.orders {
        let Some(item) = sale.items.iter().position(|item| item.sku == order.sku) else { continue };
        orders[item].push(order);
        // A blocked shopper loses their turn even when a unit is free.
        if order.state == State::Lost && !told.blocked.contains_key(&order.user) {
            let at_ms = millis(order.updated_at);
            refusals.push(Attempt {
                item,
                quantity: order.quantity,
                sent_ms: at_ms,
                answered_ms: at_ms,
            });
        }
    }

    let mut breaches = Faults::default();
    let spells = orders.iter().map(|orders| spells_of(orders, sale.deduct, told, record));
    let mut spells = Vec::from_iter(spells);
    // A change that a crash undid is in no journal, but it had its units until then.
    for &Attempt { item, quantity, sent_ms, answered_ms } in &told.in_doubt {
        let crash_ms = record.crashes_ms.iter().rfind(|ms| (sent_ms..=answered_ms).contains(ms));
        spells[item].extend(crash_ms.map(|&ms| Spell {
            quantity,
            from_ms: sent_ms,
            until_ms: Some(ms),
        }));
    }
    let taken = Vec::from_iter(spells.iter().map(|spells| Taken::of(spells)));
    for refusal in &refusals {
        let ItemTerms { sku, stock, .. } = &sale.items[refusal.item];
        let free = stock.saturating_sub(taken[refusal.item].at_most_during(refusal));
        if free >= refusal.quantity {
            let after_ms = refusal.sent_ms.saturating_sub(sale.starts_at.ms());
            breaches.add(format!("{sku}: refused {after_ms} ms into the sale, with {free} free"));
        }
    }
    for (item, orders) in sale.items.iter().zip(&orders) {
        check_at_rest(item, orders, sale.deduct, told, record, &mut breaches);
    }
    Finding::new("no undersell", refusals.len(), "refusals, and the final counts", breaches)
}

fn check_at_rest(
    item: &ItemTerms,
    orders: &[&Order],
    deduct: Deduct,
    told: &Told,
    record: &Record,
    breaches: &mut Faults,
) {
    let ItemTerms { sku, stock, .. } = item;
    let taken: u64 = orders.iter().map(|order| units_out(order, told)).sum();
    let free = stock.saturating_sub(taken);
    let counts = record.counts.iter().find(|counts| counts.sku == *sku);
    let offered = counts.map_or(0, |counts| counts.available);
    if offered != free {
        breaches
            .add(format!("{sku}: the server offers {offered} units; the journal leaves {free}"));
    }
    for Order { id, state, quantity, .. } in orders {
        match state {
            State::Waiting if *quantity <= free => {
                breaches.add(format!("order {id} still waits, with {free} free"))
            }
            State::Held if deduct == Deduct::Hold => {
                breaches.add(format!("order {id} never expired"))
            }
            _ => {}
        }
    }
}

/// A time for which some units may have been out.
struct Spell {
    quantity: u64,
    from_ms: u64,
    until_ms: Option<u64>,
}

/// An order is taken to have had all its units from its creation to its last change.
fn spells_of(orders: &[&Order], deduct: Deduct, told: &Told, record: &Record) -> Vec<Spell> {
    let takers = orders.iter().copied().filter(|order| match deduct {
        Deduct::Payment => record.was_paid(order),
        Deduct::Hold | Deduct::Order => order.state != State::Lost,
    });
    let spells = |order: &Order| {
        let kept =
            if order.state == State::Waiting { order.quantity } else { units_out(order, told) };
        let (from_ms, until_ms) = (millis(order.created_at), Some(millis(order.updated_at)));
        [
            Spell { quantity: kept, from_ms, until_ms: None },
            Spell { quantity: order.quantity.saturating_sub(kept), from_ms, until_ms },
        ]
    };
    takers.flat_map(spells).collect()
}

/// An upper bound on one item's units out at any time, so a refusal that it cannot explain was
/// surely wrong.
struct Taken {
    out: RunningTotal,
    back: RunningTotal,
}

impl Taken {
    fn of(spells: &[Spell]) -> Self {
        let ends = spells.iter().filter_map(|spell| Some((spell.until_ms?, spell.quantity)));
        Self {
            out: RunningTotal::of(spells.iter().map(|spell| (spell.from_ms, spell.quantity))),
            back: RunningTotal::of(ends),
        }
    }

    fn at_most_during(&self, refusal: &Attempt) -> u64 {
        let out = self.out.by(refusal.answered_ms + CLOCK_SLACK_MS);
        out.saturating_sub(self.back.by(refusal.sent_ms.saturating_sub(RETURN_SLACK_MS)))
    }
}

/// Times in order, each with the units up to and including it.
struct RunningTotal(Vec<(u64, u64)>);

impl RunningTotal {
    fn of(changes: impl Iterator<Item = (u64, u64)>) -> Self {
        let mut changes = Vec::from_iter(changes);
        changes.sort_unstable();
        let mut total = 0;
        for (_, units) in &mut changes {
            total += *units;
            *units = total;
        }
        Self(changes)
    }

    fn by(&self, time_ms: u64) -> u64 {
        let count = self.0.partition_point(|&(at_ms, _)| at_ms <= time_ms);
        self.0[..count].last().map_or(0, |&(_, total)| total)
    }
}
