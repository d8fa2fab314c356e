//! How much of a core the calling thread has had, and how much more it wanted.

use rustix::time::{ClockId, clock_gettime};

use super::plan::nanos;

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu_ns: u64,
    /// Ready to run, while something else had the core. Only Linux tells; elsewhere it is 0.
    pub queued_ns: u64,
}

impl Usage {
    pub fn so_far() -> Self {
        let schedstat = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
        Self {
            cpu_ns: clock_gettime(ClockId::ThreadCPUTime).try_into().map_or(0, nanos),
            queued_ns: schedstat.split(' ').nth(1).and_then(|ns| ns.parse().ok()).unwrap_or(0),
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            cpu_ns: self.cpu_ns.saturating_sub(earlier.cpu_ns),
            queued_ns: self.queued_ns.saturating_sub(earlier.queued_ns),
        }
    }
}
