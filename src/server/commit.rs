//! The writer's loop, whichever store it has.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::api::Node;
use crate::journal::{Journal, JournalError, Writer};
use crate::net::WorkerHandle;

/// How often an idle writer looks whether it should stop.
const IDLE_WAIT: Duration = Duration::from_millis(50);

/// Commits batch after batch, and one more once `stopping` is raised.
pub fn commit_until(
    stopping: &AtomicBool,
    writer: &mut Writer,
    journal: &Journal,
    node: &Node,
    workers: &[Arc<WorkerHandle>],
) -> Result<(), JournalError> {
    while !stopping.load(Relaxed) {
        journal.wait_for_events(IDLE_WAIT);
        commit(writer, journal, node, workers)?;
    }
    commit(writer, journal, node, workers)
}

pub fn commit(
    writer: &mut Writer,
    journal: &Journal,
    node: &Node,
    workers: &[Arc<WorkerHandle>],
) -> Result<(), JournalError> {
    let started_us = node.clock.now_us();
    let events = writer.commit(journal, started_us / 1000)?;
    if events > 0 {
        workers.iter().for_each(|worker| worker.journal_advanced());
        node.metrics.sync_time_us.lock().record(node.clock.now_us().saturating_sub(started_us), 1);
        node.metrics.batch_events.lock().record(events, 1);
    }
    Ok(())
}
