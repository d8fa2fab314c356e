//! One stripe's table from a shopper's hash to their latest order.
//!
//! A big sale's tables do not fit the processor's caches. With linear probing over one array, a
//! look-up and the insert after it share one miss, where a general-purpose map takes two.

/// A slot is the hash above the order's number plus one, so no used slot is this.
const FREE: u64 = 0;
const FIRST_SLOTS: usize = 16;

#[derive(Default)]
pub struct Shoppers {
    slots: Vec<u64>,
    used: usize,
}

fn slot(hash: u32, order: u32) -> u64 {
    u64::from(hash) << 32 | (u64::from(order) + 1)
}

impl Shoppers {
    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// The latest orders of the shoppers who have this hash. There is hardly ever a second.
    pub fn find(&self, hash: u32) -> impl Iterator<Item = u32> {
        let run = self.probe(hash).map(|index| self.slots[index]).take_while(|&slot| slot != FREE);
        run.filter(move |slot| (slot >> 32) as u32 == hash).map(|slot| slot as u32 - 1)
    }

    /// Makes `order` the shopper's latest, in place of `previous` if they have ordered before.
    pub fn put(&mut self, hash: u32, previous: Option<u32>, order: u32) {
        if previous.is_none() {
            self.used += 1;
            self.make_room(self.used);
        }
        self.replace(previous.map_or(FREE, |previous| slot(hash, previous)), slot(hash, order));
    }

    /// Keeps a quarter of the slots free, which keeps the runs short.
    #[inline]
    pub fn make_room(&mut self, shoppers: usize) {
        if shoppers * 4 > self.slots.len() * 3 {
            self.grow_to((shoppers * 4).div_ceil(3).next_power_of_two().max(FIRST_SLOTS));
        }
    }

    #[cold]
    fn grow_to(&mut self, length: usize) {
        // Zeroed memory would come untouched, and cost a purchase its page fault later.
        let mut slots = vec![u64::MAX; length];
        std::hint::black_box(&mut slots).fill(FREE);
        for slot in std::mem::replace(&mut self.slots, slots) {
            if slot != FREE {
                self.replace(FREE, slot);
            }
        }
    }

    fn replace(&mut self, old: u64, new: u64) {
        if let Some(index) = self.probe((new >> 32) as u32).find(|&at| self.slots[at] == old) {
            self.slots[index] = new;
        }
    }

    /// Starts from the hash's top bits, so that growing walks both arrays in order.
    fn probe(&self, hash: u32) -> impl Iterator<Item = usize> + use<> {
        let length = self.slots.len();
        let start = ((u64::from(hash) * length as u64) >> 32) as usize;
        (start..start + length).map(move |index| index & (length - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shopper_is_found_through_collisions_wrapping_and_growth() {
        let (mut random, mut table) = (fastrand::Rng::with_seed(1), Shoppers::default());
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
        for &(hash, order) in &latest {
            assert!(table.find(hash).any(|found| found == order));
            assert_eq!(table.find(hash).count(), latest.iter().filter(|o| o.0 == hash).count());
        }
        assert_eq!(table.find(7).count(), 0);
        assert_eq!(Shoppers::default().find(0).count(), 0);
    }
}
