//! One stripe's table from a shopper's hash to their latest order.
//!
//! A big sale's tables do not fit the processor's caches. With linear probing over one array, a
//! look-up and the insert after it share one miss, where a general-purpose map takes two.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use prefetch_index::prefetch_index;

/// A slot is the hash above the order's number plus one, so no used slot is this.
const FREE: u64 = 0;
const FIRST_SLOTS: usize = 16;

/// The slots, which anyone may read. A clone shares them. Some are always free.
#[derive(Clone)]
pub struct Table(Arc<[AtomicU64]>);

/// The right to write a table, which the stripe's lock guards.
pub struct Shoppers {
    table: Table,
    used: u32,
    /// Whether `table` is a larger one than readers were given.
    has_grown: bool,
}

fn slot(hash: u32, order: u32) -> u64 {
    u64::from(hash) << 32 | (u64::from(order) + 1)
}

impl Table {
    fn new(length: usize) -> Self {
        assert!(length.is_power_of_two());
        let slots: Arc<[AtomicU64]> = (0..length).map(|_| AtomicU64::default()).collect();
        // Zeroed memory may come untouched, and cost a purchase its page fault later.
        slots.iter().step_by(512).for_each(|slot| slot.store(FREE, Relaxed));
        Self(slots)
    }

    /// The latest orders of the shoppers who have this hash. There is hardly ever a second.
    #[inline]
    pub fn find(&self, hash: u32) -> impl Iterator<Item = u32> {
        let run = self.probe(hash).map(|slot| slot.load(Relaxed)).take_while(|&slot| slot != FREE);
        run.filter(move |slot| (slot >> 32) as u32 == hash).map(|slot| slot as u32 - 1)
    }

    /// Fetches where a search for `hash` starts. It often runs on into the next cache line.
    #[inline]
    pub fn prefetch(&self, hash: u32) {
        let start = self.start(hash);
        prefetch_index(&*self.0, start);
        prefetch_index(&*self.0, start + 4);
    }

    #[inline]
    fn replace(&self, old: u64, new: u64) {
        if let Some(slot) = self.probe((new >> 32) as u32).find(|slot| slot.load(Relaxed) == old) {
            slot.store(new, Relaxed);
        }
    }

    #[inline]
    fn probe(&self, hash: u32) -> impl Iterator<Item = &AtomicU64> {
        let (before, from) = self.0.split_at(self.start(hash));
        from.iter().chain(before)
    }

    /// The hash's top bits, so that growing walks both arrays in order.
    fn start(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.0.len() as u64) >> 32) as usize
    }
}

impl Shoppers {
    pub fn new() -> Self {
        Self { table: Table::new(FIRST_SLOTS), used: 0, has_grown: false }
    }

    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Whether the table was replaced since the last call.
    pub fn take_growth(&mut self) -> bool {
        std::mem::take(&mut self.has_grown)
    }

    /// Makes `order` the shopper's latest, in place of `previous` if they have ordered before.
    #[inline]
    pub fn put(&mut self, hash: u32, previous: Option<u32>, order: u32) {
        if previous.is_none() {
            self.used += 1;
            self.make_room(self.used as usize);
        }
        let old = previous.map_or(FREE, |previous| slot(hash, previous));
        self.table.replace(old, slot(hash, order));
    }

    /// Keeps a quarter of the slots free, which keeps the runs short.
    #[inline]
    pub fn make_room(&mut self, shoppers: usize) {
        if shoppers * 4 > self.table.0.len() * 3 {
            self.grow_to((shoppers * 4).div_ceil(3).next_power_of_two());
        }
    }

    #[cold]
    fn grow_to(&mut self, length: usize) {
        let larger = Table::new(length);
        for slot in self.table.0.iter().map(|slot| slot.load(Relaxed)) {
            if slot != FREE {
                larger.replace(FREE, slot);
            }
        }
        (self.table, self.has_grown) = (larger, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shopper_is_found_through_collisions_wrapping_and_growth() {
        let (mut random, mut table) = (fastrand::Rng::with_seed(1), Shoppers::new());
        let mut latest: Vec<(u32, u32)> = Vec::new();
        for order in 0..3000 {
            let known = random.usize(..=latest.len() * 2);
            if let Some((hash, previous)) = latest.get_mut(known) {
                table.put(*hash, Some(std::mem::replace(previous, order)), order);
            } else {
                let hash = [0, u32::MAX, random.u32(..), random.u32(..)][random.usize(..4)];
                table.put(hash, None, order);
                latest.push((hash, order));
            }
        }
        let table = table.table();
        for &(hash, order) in &latest {
            assert!(table.find(hash).any(|found| found == order));
            assert_eq!(table.find(hash).count(), latest.iter().filter(|o| o.0 == hash).count());
        }
        assert_eq!(table.find(7).count(), 0);
        assert_eq!(Shoppers::new().table().find(0).count(), 0);
    }
}
