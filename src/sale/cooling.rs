//! Units on their way back to a sold-out item, in a cluster.
//!
//! A follower answers `sold_out` from a view that may be a little old. Were a returned unit sold at
//! once, its buyer could retry at such a follower and be told they lost. So the unit waits until
//! every view still in use has seen it return.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::Rules;
use crate::clock::Millis;
use crate::event::Seq;

/// It keeps each item's total in the item's `cooling` counter, which is read without the lock.
#[derive(Default)]
pub struct Cooling {
    /// Not yet seen to be durable.
    logged: VecDeque<(Seq, Return)>,
    /// With the time at which each is free.
    durable: VecDeque<(Millis, Return)>,
    /// By item, the units that were taken while they cooled. They come off its next returns.
    taken: HashMap<u16, u64>,
}

#[derive(Clone, Copy)]
pub struct Return {
    pub item: u16,
    pub units: u64,
}

impl Cooling {
    pub fn add(&mut self, rules: &Rules, returned: Return, seq: Seq) {
        rules.item(returned.item).counters.cooling.fetch_add(returned.units, Relaxed);
        self.logged.push_back((seq, returned));
    }

    pub fn is_empty(&self) -> bool {
        self.logged.is_empty() && self.durable.is_empty()
    }

    /// Takes all of `units` or none, for a payment: no follower answers for its shopper.
    pub fn take(&mut self, rules: &Rules, item: u16, units: u64) -> bool {
        let cooling = &rules.item(item).counters.cooling;
        let enough = cooling.fetch_update(Relaxed, Relaxed, |all| all.checked_sub(units)).is_ok();
        if enough {
            *self.taken.entry(item).or_default() += units;
        }
        enough
    }

    /// Starts the wait of the oldest return that has become durable. Returns whether there was one.
    pub fn start_next(&mut self, durable: Seq, free_at: Millis) -> bool {
        let next = self.logged.front().filter(|(seq, _)| *seq <= durable).copied();
        if let Some((_, returned)) = next {
            self.logged.pop_front();
            self.durable.push_back((free_at, returned));
        }
        next.is_some()
    }

    /// Removes the oldest return, if its wait is over.
    pub fn take_cooled(&mut self, rules: &Rules, now: Millis) -> Option<Return> {
        let &(_, Return { item, units }) = self.durable.front().filter(|(at, _)| *at <= now)?;
        self.durable.pop_front();
        let taken = self.taken.entry(item).or_default();
        let left = units.saturating_sub(*taken);
        *taken = taken.saturating_sub(units);
        let cooling = rules.item(item).counters.cooling.fetch_sub(left, Relaxed);
        assert!(cooling >= left, "the counter holds every unit that is cooling");
        Some(Return { item, units: left })
    }
}
