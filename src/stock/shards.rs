//! Sharded counters with work stealing.
//!
//! The fast path only lowers its own shard. Everything that raises a shard or moves units holds
//! the lock. So, to whoever holds the lock, counters only fall and no unit is in transit: a scan
//! that finds nothing has found a true zero, and may set `empty` for refusals to read.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::sync::{AtomicBool, AtomicU64, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    Empty,
    /// Some units are left, but fewer than asked.
    TooFew,
}

pub struct Stock {
    shards: Box<[CachePadded<AtomicU64>]>,
    empty: AtomicBool,
    /// The lock, which also counts steals.
    steals: CachePadded<Mutex<u64>>,
}

impl Stock {
    pub fn new(units: u64, shards: usize) -> Self {
        let stock = Self {
            shards: (0..shards.max(1)).map(|_| AtomicU64::new(0).into()).collect(),
            empty: AtomicBool::new(false),
            steals: Mutex::new(0).into(),
        };
        stock.give(0, units);
        stock
    }

    /// Takes all of `units` or none. `shard` is the calling worker's, and may be any number.
    pub fn take(&self, shard: usize, units: u64) -> Result<(), Shortage> {
        let own = self.shard(shard);
        if own.fetch_update(AcqRel, Acquire, |have| have.checked_sub(units)).is_ok() {
            return Ok(());
        }
        if self.empty.load(Acquire) {
            return Err(Shortage::Empty);
        }
        self.steal(own, units)
    }

    pub fn give(&self, shard: usize, units: u64) {
        let _lock = self.lock();
        self.empty.store(false, Release);
        let count = self.shards.len() as u64;
        if units >= count {
            for shard in &self.shards {
                shard.fetch_add(units / count, AcqRel);
            }
        }
        self.shard(shard).fetch_add(units % count, AcqRel);
    }

    /// Takes no lock while the caller's shard has units, nor once the item is known to be empty.
    pub fn is_empty(&self, shard: usize) -> bool {
        self.empty.load(Acquire) || (self.shard(shard).load(Acquire) == 0 && self.available() == 0)
    }

    /// Exact at rest, and never too low.
    pub fn available(&self) -> u64 {
        let _lock = self.lock();
        self.scan()
    }

    /// How often a worker had to take from the others.
    pub fn steals(&self) -> u64 {
        *self.lock()
    }

    #[cold]
    fn steal(&self, own: &AtomicU64, units: u64) -> Result<(), Shortage> {
        let mut steals = self.lock();
        let mut in_hand = 0;
        while in_hand < units {
            let left: u64 = self.shards.iter().map(|shard| shard.load(Acquire)).sum();
            let richest = self.shards.iter().max_by_key(|shard| shard.load(Relaxed));
            let Some(richest) = richest.filter(|_| in_hand + left >= units) else {
                own.fetch_add(in_hand, AcqRel);
                return Err(if self.scan() == 0 { Shortage::Empty } else { Shortage::TooFew });
            };
            let share = |have: u64| (units - in_hand).max(have / 2).min(have);
            let taken = richest.fetch_update(AcqRel, Acquire, |have| Some(have - share(have)));
            in_hand += taken.map_or(0, share);
        }
        *steals += 1;
        own.fetch_add(in_hand - units, AcqRel);
        Ok(())
    }

    /// The caller holds the lock and no units.
    fn scan(&self) -> u64 {
        let total = self.shards.iter().map(|shard| shard.load(Acquire)).sum();
        if total == 0 {
            self.empty.store(true, Release);
        }
        total
    }

    fn shard(&self, shard: usize) -> &AtomicU64 {
        self.shards.get(shard).unwrap_or(&self.shards[0])
    }

    fn lock(&self) -> impl std::ops::DerefMut<Target = u64> {
        self.steals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
