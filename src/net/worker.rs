//! One thread's event loop: its own poll, its own listener, its own connections.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token, Waker};
use slab::Slab;

use super::connection::{Bench, Connection, Next, READ_BYTES};
use super::link::Link;
use crate::api::Handler;
use crate::clock::Millis;
use crate::event::Seq;

const LISTENER: Token = Token(usize::MAX);
const WAKER: Token = Token(usize::MAX - 1);
const LINK: Token = Token(usize::MAX - 2);
/// Small, so that replies which have become durable never wait long for the turn to end.
const EVENTS_PER_TURN: usize = 64;
/// The longest that a busy worker lets a batch grow.
const GATHER_US: u64 = 2000;
/// Small enough to stay in the processor's cache.
const INPUT_BYTES: usize = 4 * READ_BYTES;
const ACCEPTS_PER_TURN: usize = 64;
const SWEEP_MS: u64 = 250;
const DRAIN_MS: u64 = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: usize,
    pub request_ms: u64,
    pub idle_ms: u64,
}

/// How other threads reach a worker.
pub struct Remote {
    waker: Waker,
    /// Set while the worker sleeps with replies waiting for the journal.
    awaits_journal: AtomicBool,
    stopping: AtomicBool,
}

impl Remote {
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

pub struct Worker {
    poll: Poll,
    listener: Option<TcpListener>,
    may_accept: bool,
    /// The process ran out of descriptors, so accepting waits for a close or the next sweep.
    starved: bool,
    remote: Arc<Remote>,
    limits: Limits,
    bench: Bench,
    /// A connection on a list below, or on the link's, is `parked`, and is only ever closed after
    /// being taken off. So a listed slot is never reused, and no reply can reach the wrong client.
    connections: Slab<Connection>,
    wanting_turn: Vec<usize>,
    wanting_journal: Vec<(usize, Seq)>,
    link: Link,
    /// When a reply first waited for an event that the writer has not been asked for.
    unflushed_since_us: Option<u64>,
    due: Vec<usize>,
    /// What has been read and not yet answered, and whose each length of it is.
    input: Box<[u8]>,
    received: Vec<(usize, usize)>,
    next_sweep: Millis,
}

impl Worker {
    pub fn new(
        listener: std::net::TcpListener,
        handler: Handler,
        limits: Limits,
    ) -> io::Result<Self> {
        let (poll, mut listener) = (Poll::new()?, TcpListener::from_std(listener));
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), WAKER)?;
        Ok(Self {
            poll,
            listener: Some(listener),
            may_accept: false,
            starved: false,
            remote: Arc::new(Remote {
                waker,
                awaits_journal: false.into(),
                stopping: false.into(),
            }),
            limits,
            bench: Bench::new(handler),
            connections: Slab::new(),
            wanting_turn: Vec::new(),
            wanting_journal: Vec::new(),
            link: Link::new(LINK),
            unflushed_since_us: None,
            due: Vec::new(),
            input: vec![0; INPUT_BYTES].into(),
            received: Vec::new(),
            next_sweep: 0,
        })
    }

    pub fn remote(&self) -> Arc<Remote> {
        self.remote.clone()
    }

    pub fn run(mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(EVENTS_PER_TURN);
        while !self.remote.stopping.load(Relaxed) {
            self.turn(&mut events)?;
        }
        self.listener = None;
        let slots: Vec<usize> = self.connections.iter().map(|(slot, _)| slot).collect();
        for slot in slots {
            self.connections[slot].drain();
            if !self.connections[slot].parked {
                self.advance(slot);
            }
        }
        let give_up_at = self.bench.now() + DRAIN_MS;
        while !self.connections.is_empty() && self.bench.now() < give_up_at {
            self.turn(&mut events)?;
        }
        Ok(())
    }

    fn turn(&mut self, events: &mut Events) -> io::Result<()> {
        let patience = self.patience();
        match self.poll.poll(events, Some(patience)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => self.remote.awaits_journal.store(false, Relaxed),
        }
        self.bench.now_us = self.bench.handler.node().clock.now_us();
        if self.bench.handler.begin_turn(self.bench.now()) {
            self.abandon_gated();
        }
        for event in &*events {
            match (event.token(), self.connections.get_mut(event.token().0)) {
                (Token(slot), Some(connection)) => {
                    connection.note(event);
                    if !std::mem::replace(&mut connection.parked, true) {
                        self.wanting_turn.push(slot);
                    }
                }
                (LINK, None) => self.link.note(event),
                (token, None) => self.may_accept |= token == LISTENER,
            }
        }
        self.send_durable();
        let was_idle = self.wanting_turn.is_empty();
        self.serve_ready();
        self.flush_if_due(was_idle);
        self.exchange_with_leader();
        self.accept();
        if self.bench.now() >= self.next_sweep {
            self.sweep();
        }
        self.publish_metrics();
        Ok(())
    }

    /// How long the next poll may sleep.
    fn patience(&self) -> Duration {
        if !self.wanting_turn.is_empty() || self.unflushed_since_us.is_some() || self.can_accept() {
            return Duration::ZERO;
        }
        if let Some(first) = self.wanting_journal.iter().map(|&(_, seq)| seq).min() {
            // The flag goes up before the look, so either we see the sync or the writer sees us.
            self.remote.awaits_journal.store(true, SeqCst);
            if self.bench.handler.journal().durable() >= first {
                return Duration::ZERO;
            }
        }
        Duration::from_millis(self.next_sweep.saturating_sub(self.bench.now()))
    }

    fn send_durable(&mut self) {
        let (mut due, durable) =
            (std::mem::take(&mut self.due), self.bench.handler.journal().durable());
        let released = self.wanting_journal.extract_if(.., |&mut (_, seq)| seq <= durable);
        due.extend(released.map(|(slot, _)| slot));
        due.drain(..).for_each(|slot| self.advance(slot));
        self.due = due;
    }

    /// All the reads, then all the answers, then all the writes. Taking the connections one at a
    /// time would have the kernel's code and ours evict each other from the caches for each request.
    fn serve_ready(&mut self) {
        let mut ready = std::mem::replace(&mut self.wanting_turn, std::mem::take(&mut self.due));
        let mut filled = 0;
        for &slot in &ready {
            if filled + READ_BYTES > INPUT_BYTES {
                self.answer_received();
                filled = 0;
            }
            if let Some(length) =
                self.connections[slot].receive(&mut self.input[filled..][..READ_BYTES])
            {
                self.received.push((slot, length));
                filled += length;
            }
        }
        self.answer_received();
        ready.drain(..).for_each(|slot| self.advance(slot));
        self.due = ready;
    }

    /// A sync costs as much processor time as dozens of orders. So a worker that has requests to
    /// get on with lets the batch grow, and one that has none asks for the sync at once.
    fn flush_if_due(&mut self, is_idle: bool) {
        let Some(since_us) = self.unflushed_since_us else { return };
        if is_idle || self.bench.handler.node().clock.now_us() >= since_us + GATHER_US {
            self.unflushed_since_us = None;
            self.bench.handler.journal().flush();
        }
    }

    fn answer_received(&mut self) {
        let mut start = 0;
        for (slot, length) in self.received.drain(..) {
            self.connections[slot].answer(&self.input[start..][..length], &mut self.bench);
            start += length;
        }
    }

    /// Their sequence numbers mean nothing in the journal that takes the old one's place.
    fn abandon_gated(&mut self) {
        for (_, connection) in &mut self.connections {
            connection.session.abandon_gated(&mut self.bench.handler);
        }
        self.wanting_turn.extend(self.wanting_journal.drain(..).map(|(slot, _)| slot));
    }

    fn exchange_with_leader(&mut self) {
        let (now, handler) = (self.bench.now(), &mut self.bench.handler);
        self.link.exchange(handler.leader(), self.poll.registry(), now, |slot, reply| {
            self.connections[slot].session.relay(reply, handler);
            self.wanting_turn.push(slot);
        });
    }

    /// The connection must be on no list.
    fn advance(&mut self, slot: usize) {
        let next = self.connections[slot].advance(&mut self.bench);
        self.follow_up(slot, next);
    }

    fn follow_up(&mut self, slot: usize, next: Next) {
        let connection = &mut self.connections[slot];
        connection.parked = next != Next::Socket;
        match next {
            Next::Socket => {}
            Next::Turn => self.wanting_turn.push(slot),
            Next::Journal => {
                self.unflushed_since_us.get_or_insert(self.bench.now_us);
                self.wanting_journal.push((slot, connection.session.waits_for().unwrap_or(0)))
            }
            Next::Leader => {
                let request = connection.session.for_leader.take().unwrap_or_default();
                self.link.ask(slot, &request, self.bench.now());
            }
            Next::Close => {
                // Closing a descriptor also takes it out of the poll.
                self.connections.remove(slot);
                self.starved = false;
            }
        }
    }

    fn is_crowded(&self) -> bool {
        self.starved || self.connections.len() >= self.limits.connections
    }

    /// At the cap, newcomers wait in the kernel's queue until there is room.
    fn can_accept(&self) -> bool {
        self.may_accept && self.listener.is_some() && !self.is_crowded()
    }

    fn accept(&mut self) {
        for _ in 0..ACCEPTS_PER_TURN {
            let Some(listener) = self.listener.as_ref().filter(|_| self.can_accept()) else {
                return;
            };
            match listener.accept() {
                Ok((mut stream, peer)) => {
                    let slot = self.connections.vacant_entry();
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    if self
                        .poll
                        .registry()
                        .register(&mut stream, Token(slot.key()), interest)
                        .is_ok()
                    {
                        slot.insert(Connection::new(stream, peer.ip(), self.bench.now()));
                    }
                }
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => self.may_accept = false,
                    ErrorKind::ConnectionAborted | ErrorKind::Interrupted => {}
                    _ => self.starved = true,
                },
            }
        }
    }

    fn sweep(&mut self) {
        let crowded = self.is_crowded() && self.may_accept;
        for slot in 0..self.connections.capacity() {
            if let Some(connection) = self.connections.get_mut(slot).filter(|c| !c.parked) {
                let next = connection.check_deadline(&self.limits, crowded, &mut self.bench);
                self.follow_up(slot, next);
            }
        }
        self.starved = false;
        self.next_sweep = self.bench.now() + SWEEP_MS;
    }

    fn publish_metrics(&mut self) {
        let Bench { handler, answered, .. } = &mut self.bench;
        handler.metrics().connections.store(self.connections.len() as u64, Relaxed);
        if !answered.is_empty() {
            let (now_us, mut latency) =
                (handler.node().clock.now_us(), handler.metrics().latency_us.lock());
            for (read_at_us, replies) in answered.drain(..) {
                latency.record(now_us.saturating_sub(read_at_us), replies.into());
            }
        }
    }
}
