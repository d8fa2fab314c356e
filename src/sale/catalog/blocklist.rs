//! The shoppers whom the shop has barred.

use std::collections::{BTreeSet, BinaryHeap};
use std::hash::BuildHasher;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, PoisonError};

use crossbeam_utils::sync::ShardedLock;
use foldhash::quality::RandomState;

/// Enough that walking one stripe of a full list takes under a millisecond.
const STRIPES: usize = 1024;
const CAPACITY: usize = 5_000_000;

/// A reader writes only to its own thread's shard of the lock.
type Stripe = ShardedLock<BTreeSet<Box<str>>>;

#[derive(Default)]
pub struct Blocklist {
    stripes: OnceLock<Box<[Stripe]>>,
    hasher: RandomState,
    length: AtomicUsize,
}

impl Blocklist {
    pub fn is_empty(&self) -> bool {
        self.length.load(Relaxed) == 0
    }

    pub fn contains(&self, user: &str) -> bool {
        !self.is_empty()
            && self.stripe(user).read().unwrap_or_else(PoisonError::into_inner).contains(user)
    }

    pub fn has_room_for(&self, users: usize) -> bool {
        self.length.load(Relaxed) + users <= CAPACITY
    }

    /// The first `limit` that sort after `after`.
    pub fn page(&self, after: &str, limit: usize) -> Vec<String> {
        let mut lowest = BinaryHeap::<String>::new();
        for stripe in self.stripes.get().into_iter().flatten() {
            let stripe = stripe.read().unwrap_or_else(PoisonError::into_inner);
            for user in stripe.range::<str, _>((Excluded(after), Unbounded)) {
                if lowest.len() == limit && lowest.peek().is_none_or(|last| **last < **user) {
                    break;
                }
                lowest.push(user.to_string());
                if lowest.len() > limit {
                    lowest.pop();
                }
            }
        }
        lowest.into_sorted_vec()
    }

    pub fn set(&self, user: &str, blocked: bool) {
        let mut stripe = self.stripe(user).write().unwrap_or_else(PoisonError::into_inner);
        if blocked && stripe.insert(user.into()) {
            self.length.fetch_add(1, Relaxed);
        } else if !blocked && stripe.remove(user) {
            self.length.fetch_sub(1, Relaxed);
        }
    }

    fn stripe(&self, user: &str) -> &Stripe {
        let stripes =
            self.stripes.get_or_init(|| (0..STRIPES).map(|_| Stripe::default()).collect());
        &stripes[self.hasher.hash_one(user) as usize % STRIPES]
    }
}
