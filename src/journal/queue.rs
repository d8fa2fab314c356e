//! The events on their way to the store, and the watermark of those that have arrived.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex};

use super::Frame;
use super::frame::HEADER_BYTES;
use crate::clock::Millis;
use crate::event::{Event, Seq};

/// Payments, cancels and admin calls may fill the queue this many times further than purchases.
const HEADROOM: usize = 4;
const NOT_SYNCING: Millis = Millis::MAX;

/// When new purchases are turned away.
#[derive(Clone, Copy, Debug)]
pub struct QueueLimits {
    pub bytes: usize,
    /// How long one sync may take.
    pub delay_ms: u64,
}

struct Pending {
    /// A frame still without its header.
    frame: Vec<u8>,
    last_seq: Seq,
    /// Whether someone has asked for it to be written.
    flushed: bool,
}

pub struct Journal {
    pending: CachePadded<Mutex<Pending>>,
    has_work: Condvar,
    limits: QueueLimits,
    /// Read on every purchase and written once a batch, so kept apart from `pending`.
    durable: AtomicU64,
    syncing_since: AtomicU64,
    full: AtomicBool,
    headroom_used: AtomicBool,
}

impl Journal {
    /// A queue that continues a journal which is durable up to `seq`.
    pub fn after(seq: Seq, limits: QueueLimits) -> Self {
        Self {
            pending: Mutex::new(Pending { frame: Frame::blank(), last_seq: seq, flushed: false })
                .into(),
            has_work: Condvar::new(),
            limits,
            durable: seq.into(),
            syncing_since: NOT_SYNCING.into(),
            full: false.into(),
            headroom_used: false.into(),
        }
    }

    /// Queues `event` and returns its sequence number. It never waits for the store, and does not
    /// wake the writer: call [`Self::flush`] after a run of appends.
    pub fn append(&self, event: &Event<'_>) -> Seq {
        let mut pending = self.pending.lock();
        event.encode(&mut pending.frame);
        if pending.frame.len() >= self.limits.bytes {
            self.full.store(true, Relaxed);
            self.headroom_used.store(pending.frame.len() >= self.limits.bytes * HEADROOM, Relaxed);
        }
        pending.last_seq += event.span();
        pending.last_seq
    }

    pub fn flush(&self) {
        let mut pending = self.pending.lock();
        pending.flushed = pending.frame.len() > HEADER_BYTES;
        if pending.flushed {
            drop(pending);
            self.has_work.notify_one();
        }
    }

    /// Everything up to this sequence number will survive a crash.
    pub fn durable(&self) -> Seq {
        self.durable.load(SeqCst)
    }

    pub fn last_seq(&self) -> Seq {
        self.pending.lock().last_seq
    }

    /// The circuit breaker. It opens when the queue fills or a sync stalls, and closes by itself
    /// when the writer takes the next batch.
    pub fn admits_purchases(&self, now: Millis) -> bool {
        !self.full.load(Relaxed)
            && now.saturating_sub(self.syncing_since.load(Acquire)) < self.limits.delay_ms
    }

    /// Whether there is room for a change other than a purchase.
    pub fn admits_changes(&self) -> bool {
        !self.headroom_used.load(Relaxed)
    }

    /// Whether bulk work, such as expiry, can go on without tripping the breaker.
    pub fn is_keeping_up(&self) -> bool {
        self.pending.lock().frame.len() < self.limits.bytes / 2
    }

    /// Blocks the writer until events are flushed or `patience` runs out.
    pub fn wait_for_events(&self, patience: Duration) {
        let mut pending = self.pending.lock();
        if !pending.flushed {
            self.has_work.wait_for(&mut pending, patience);
        }
    }

    /// Swaps what is queued into `frame` and returns its last sequence number.
    pub(super) fn take_batch(&self, frame: &mut Vec<u8>, now: Millis) -> Option<Seq> {
        let mut pending = self.pending.lock();
        if pending.frame.len() == HEADER_BYTES {
            return None;
        }
        pending.flushed = false;
        frame.truncate(HEADER_BYTES);
        std::mem::swap(frame, &mut pending.frame);
        self.full.store(false, Relaxed);
        self.headroom_used.store(false, Relaxed);
        self.syncing_since.store(now, Relaxed);
        Some(pending.last_seq)
    }

    pub(super) fn publish(&self, seq: Seq) {
        self.syncing_since.store(NOT_SYNCING, Relaxed);
        self.durable.store(seq, SeqCst);
    }

    /// Moves past events that were read from the store, not appended here.
    pub fn advance_to(&self, seq: Seq) {
        self.pending.lock().last_seq = seq;
        self.publish(seq);
    }
}
