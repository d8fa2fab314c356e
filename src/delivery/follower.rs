//! One thread that keeps one destination up to date: it delivers, waits, and tries again.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::CurrentSource;
use crate::clock::Clock;
use crate::metrics::DeliveryMetrics;

/// Lets a trickle of events gather into one round.
const GATHER: Duration = Duration::from_millis(50);

pub trait Destination: Send {
    /// Does a bounded amount of work, and notes its cursor in the follower's metrics.
    /// Returns whether there is more to do at once.
    fn deliver_round(&mut self, follower: &Follower) -> anyhow::Result<bool>;

    fn timing(&self) -> Timing;
}

pub struct Timing {
    /// There is a round this often, even with no new event.
    pub heartbeat: Duration,
    pub first_backoff: Duration,
    pub longest_backoff: Duration,
}

/// The context of an error whose destination has asked to be left alone for this long.
#[derive(Debug, thiserror::Error)]
#[error("it asked for a pause")]
pub struct RetryAfter(pub Duration);

pub struct Follower {
    pub source: CurrentSource,
    pub clock: Arc<Clock>,
    pub metrics: Arc<DeliveryMetrics>,
    /// It ends once it has caught up.
    pub stopping: AtomicBool,
    /// It ends after the round that is under way.
    pub is_removed: AtomicBool,
    /// Takes the destination's place before the next round.
    pub replacement: Mutex<Option<Box<dyn Destination>>>,
}

impl Follower {
    pub fn run(&self, mut destination: Box<dyn Destination>) {
        let DeliveryMetrics { kind, name, cursor, connected, .. } = &*self.metrics;
        let timing = destination.timing();
        let (mut backoff, mut logged) = (timing.first_backoff, String::new());
        while !self.is_removed.load(Relaxed) {
            destination = self.replacement.lock().take().unwrap_or(destination);
            let (is_last_round, before) = (self.stopping.load(Relaxed), cursor.load(Relaxed));
            let outcome = destination.deliver_round(self);
            let (was_connected, cursor) =
                (connected.swap(outcome.is_ok(), Relaxed), cursor.load(Relaxed));
            if outcome.is_ok() || cursor != before {
                backoff = timing.first_backoff;
            }
            if outcome.is_ok() && !was_connected {
                tracing::info!(name, cursor, "a {kind} is delivering");
                logged.clear();
            }
            match outcome {
                Ok(true) => {}
                Ok(false) if is_last_round => return,
                Ok(false) => self.wait_for_events(timing.heartbeat),
                Err(failure) => {
                    let error = format!("{failure:#}");
                    if error != logged {
                        tracing::warn!(name, error, "a {kind} is failing, and will keep trying");
                        logged = error;
                    }
                    if self.stopping.load(Relaxed) {
                        return;
                    }
                    let asked = failure.downcast_ref().map(|&RetryAfter(pause)| pause);
                    thread::park_timeout(backoff.max(asked.unwrap_or_default()));
                    backoff = timing.longest_backoff.min(backoff * 2);
                }
            }
        }
    }

    fn wait_for_events(&self, longest: Duration) {
        let (since, cursor) = (Instant::now(), self.metrics.cursor.load(Relaxed));
        while since.elapsed() < longest && !self.stopping.load(Relaxed) {
            thread::park_timeout(GATHER);
            if (self.source)().catalog().journal().durable() > cursor {
                return;
            }
        }
    }
}
