//! A cap on new orders a second, across all workers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use crate::clock::Millis;

/// Unused allowance is kept this long, so that an uneven crowd still reaches the cap.
const BURST_NS: u64 = 100_000_000;

pub struct RateCap {
    interval_ns: u64,
    next_ns: CachePadded<AtomicU64>,
}

impl RateCap {
    pub fn per_second(rate: u64) -> Self {
        Self { interval_ns: 1_000_000_000_u64.div_ceil(rate), next_ns: CachePadded::default() }
    }

    /// A refusal only reads, so a flood over the cap does not make the cores contend.
    pub fn admit(&self, now: Millis) -> bool {
        let now_ns = now.saturating_mul(1_000_000);
        let advance = |next_ns: u64| {
            (next_ns <= now_ns + BURST_NS).then(|| next_ns.max(now_ns) + self.interval_ns)
        };
        self.next_ns.fetch_update(Relaxed, Relaxed, advance).is_ok()
    }
}
