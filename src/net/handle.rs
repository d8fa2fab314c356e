//! How other threads reach a worker.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use mio::Waker;
use parking_lot::Mutex;

use super::Session;
use super::connection::Connection;
use crate::sale::Catalog;

/// What another thread has for a worker. There is at most one for each connection.
pub(super) enum Mail {
    /// A session that is back from slow work, and the catalog that it was answered from.
    Session {
        slot: usize,
        session: Box<Session>,
        catalog: Arc<Catalog>,
    },
    Connection(Box<Connection>),
}

pub struct WorkerHandle {
    waker: Waker,
    /// Set while the worker sleeps with replies waiting for the journal.
    pub(super) awaits_journal: AtomicBool,
    pub(super) stopping: AtomicBool,
    pub(super) connections: AtomicUsize,
    /// Set by a worker that has left the shared socket's connections to this one.
    pub(super) should_accept: AtomicBool,
    /// Places under the connection cap that were passed to it while it waited.
    pub(super) places: AtomicUsize,
    pub(super) mail: Mutex<Vec<Mail>>,
}

impl WorkerHandle {
    pub(super) fn new(waker: Waker) -> Self {
        let (awaits_journal, stopping, connections, should_accept) = Default::default();
        let (places, mail) = Default::default();
        Self { waker, awaits_journal, stopping, connections, should_accept, places, mail }
    }

    pub(super) fn post(&self, mail: Mail) {
        self.mail.lock().push(mail);
        self.wake();
    }

    /// Call it after the watermark has moved.
    pub fn journal_advanced(&self) {
        if self.awaits_journal.swap(false, SeqCst) {
            self.wake();
        }
    }

    /// Has the worker stop accepting, send what it owes and return.
    pub fn stop(&self) {
        self.stopping.store(true, SeqCst);
        self.wake();
    }

    pub fn wake(&self) {
        // Should this ever fail, the worker still wakes for its next sweep.
        let _ = self.waker.wake();
    }
}
