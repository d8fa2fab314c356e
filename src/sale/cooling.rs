//! Units on their way back to a sold-out item, in a cluster.
//!
//! A follower answers `sold_out` from a view that may be a little old. Were a returned unit sold at
//! once, its buyer could retry at such a follower and be told they lost. So the unit waits until
//! every view still in use has seen it return.

use std::collections::VecDeque;

use crate::clock::Millis;
use crate::event::Seq;

#[derive(Default)]
pub struct Cooling(VecDeque<Return>);

struct Return {
    item: u16,
    units: u64,
    seq: Seq,
    /// Set once `seq` is seen to be durable.
    free_at: Option<Millis>,
}

impl Cooling {
    pub fn add(&mut self, item: u16, units: u64, seq: Seq) {
        self.0.push_back(Return { item, units, seq, free_at: None });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn units(&self, item: u16) -> u64 {
        self.0.iter().filter(|r| r.item == item).map(|r| r.units).sum()
    }

    /// Takes all of `units` or none, for a payment: no follower answers for its shopper.
    pub fn take(&mut self, item: u16, mut units: u64) -> bool {
        let enough = self.units(item) >= units;
        for returned in self.0.iter_mut().filter(|r| enough && r.item == item) {
            let taken = returned.units.min(units);
            (returned.units, units) = (returned.units - taken, units - taken);
        }
        enough
    }

    /// Removes the returns that have been durable for `delay_ms`, as items and units.
    pub fn take_cooled(&mut self, durable: Seq, delay_ms: u64, now: Millis) -> Vec<(u16, u64)> {
        for returned in self.0.iter_mut().filter(|r| r.seq <= durable) {
            returned.free_at.get_or_insert(now + delay_ms);
        }
        let cooled = self.0.iter().take_while(|r| r.free_at.is_some_and(|at| at <= now)).count();
        self.0.drain(..cooled).map(|returned| (returned.item, returned.units)).collect()
    }
}
