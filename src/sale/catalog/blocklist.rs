//! The shoppers whom the shop has barred.

use std::hash::BuildHasher;
use std::sync::PoisonError;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::sync::ShardedLock;
use foldhash::quality::RandomState;
use hashbrown::HashSet;

const STRIPES: usize = 64;
const CAPACITY: usize = 5_000_000;

/// A reader writes only to its own thread's shard of the lock.
type Stripe = ShardedLock<HashSet<Box<str>>>;

pub struct Blocklist {
    stripes: Box<[Stripe]>,
    hasher: RandomState,
    length: AtomicUsize,
}

impl Blocklist {
    pub fn new() -> Self {
        let stripes = (0..STRIPES).map(|_| Stripe::default()).collect();
        Self { stripes, hasher: RandomState::default(), length: 0.into() }
    }

    pub fn contains(&self, user: &str) -> bool {
        self.length.load(Relaxed) > 0
            && self.stripe(user).read().unwrap_or_else(PoisonError::into_inner).contains(user)
    }

    pub fn is_full(&self) -> bool {
        self.length.load(Relaxed) >= CAPACITY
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
        &self.stripes[self.hasher.hash_one(user) as usize % STRIPES]
    }
}
