//! Keeping a shop's database up to date, behind the sale. docs/sinks.md describes the tables.

mod batch;
mod delivery;
mod mysql;
mod postgres;
mod set;
mod source;
mod tables;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::auth::Secret;
use crate::database::{display_name, is_postgres};
use crate::event::Seq;
use crate::journal::JournalId;
use crate::metrics::SinkMetrics;
use delivery::Delivery;
pub use set::Sinks;
pub use source::{CurrentSource, Source};
use tables::Tables;

/// Lets a trickle of events gather into one transaction.
const GATHER: Duration = Duration::from_millis(50);
/// An idle sink still looks at its cursor this often, so that a dead database shows.
const HEARTBEAT: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// The last event of the journal `id` that the database at `url` has committed.
pub fn delivered_up_to(url: &Secret, id: JournalId) -> anyhow::Result<Seq> {
    let read = || open(url, id)?.lock_cursor()?.seq_in(id);
    read().with_context(|| format!("the sink {}", display_name(url)))
}

fn open(url: &Secret, id: JournalId) -> anyhow::Result<Box<dyn Tables>> {
    Ok(if is_postgres(url) {
        Box::new(postgres::open(url, id)?)
    } else {
        Box::new(mysql::open(url, id)?)
    })
}

struct Sink {
    url: Secret,
    source: CurrentSource,
    in_cluster: bool,
    metrics: Arc<SinkMetrics>,
    /// It ends once it has caught up.
    stopping: AtomicBool,
    /// It ends after the batch that is under way.
    is_removed: AtomicBool,
}

impl Sink {
    fn run(&self) {
        let (mut backoff, mut logged) = (FIRST_BACKOFF, String::new());
        while let Err(error) = self.deliver_until_stopped() {
            if self.metrics.connected.swap(false, Relaxed) {
                (backoff, logged) = (FIRST_BACKOFF, String::new());
            }
            let error = format!("{error:#}");
            if error != logged {
                tracing::warn!(
                    sink = self.metrics.name,
                    error,
                    "a sink is failing, and will keep trying"
                );
                logged = error;
            }
            if self.stopping.load(Relaxed) {
                return;
            }
            thread::park_timeout(backoff);
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    fn deliver_until_stopped(&self) -> anyhow::Result<()> {
        let id = (self.source)().history().id();
        let mut delivery = Delivery::new(open(&self.url, id)?, self.in_cluster);
        loop {
            let is_last_round = self.stopping.load(Relaxed);
            let progress = delivery.next_batch(&(self.source)())?;
            self.metrics.cursor.store(progress.cursor, Relaxed);
            if let Some(kept) = progress.rewound_to {
                self.metrics.rewinds.fetch_add(1, Relaxed);
                tracing::warn!(
                    sink = self.metrics.name,
                    kept,
                    "the journal was restored to before this sink's cursor; the rows of the lost \
                     orders stay in its tables, and count in doorbuster_stock"
                );
            }
            if !self.metrics.connected.swap(true, Relaxed) {
                tracing::info!(
                    sink = self.metrics.name,
                    cursor = progress.cursor,
                    "a sink is delivering"
                );
            }
            match (progress.caught_up, is_last_round) {
                (true, true) => return Ok(()),
                _ if self.is_removed.load(Relaxed) => return Ok(()),
                (true, false) => self.wait_for_events_after(progress.cursor),
                (false, _) => {}
            }
        }
    }

    fn wait_for_events_after(&self, cursor: Seq) {
        let since = Instant::now();
        while since.elapsed() < HEARTBEAT && !self.stopping.load(Relaxed) {
            thread::park_timeout(GATHER);
            if (self.source)().catalog().journal().durable() > cursor {
                return;
            }
        }
    }
}
