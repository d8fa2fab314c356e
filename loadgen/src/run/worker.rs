//! One sending thread. The same loop serves every mode; only what is due differs.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use mio::{Events, Poll, Token};

use super::alarm::Alarm;
use super::args::Args;
use super::connection::{Connection, InFlight};
use super::endpoint::Endpoint;
use super::plan::{Plan, nanos};
use super::replies::Replies;
use super::requests::Requests;
use super::schedule::Part;
use super::stream::{Buffers, MAYBE_CAPPED, is_hang_up};
use super::tally::Tally;
use super::usage::Usage;
use crate::http::{self, Head, unreadable};

const ALARM: Token = Token(usize::MAX);
/// How often timeouts, failed connections and Ctrl-C are looked at.
const TICK_NS: u64 = 50_000_000;
const PATIENCE_AFTER_INTERRUPT_NS: u64 = 1_000_000_000;
const CLOSED_IN_PIPELINE: &str = "the server closed the connection with requests in its pipeline";

pub struct Worker {
    plan: Plan,
    part: Part,
    /// This thread's part of the plan's requests.
    quota: u64,
    endpoint: Endpoint,
    depth: usize,
    new_connections: bool,
    poll: Poll,
    alarm: Alarm,
    connections: Vec<Connection>,
    with_room: VecDeque<usize>,
    /// Requests were due while every connection was full, so their delay is not ours.
    backlogged: bool,
    requests: Requests,
    replies: Replies,
    tally: Tally,
    started: Instant,
}

impl Worker {
    /// Opens this thread's connections, so that the handshakes are not measured.
    pub fn connect(
        args: &Args,
        endpoint: &Endpoint,
        plan: Plan,
        part: Part,
        requests: Requests,
    ) -> Result<Self> {
        let poll = Poll::new()?;
        let mut connections = Vec::new();
        connections.resize_with(part.count(args.connections) as usize, Connection::default);
        let tls = endpoint.tls.as_ref().map(|tls| tls.resuming(args.handshake, connections.len()));
        let (mut endpoint, mut tally) = (endpoint.clone(), Tally::default());
        endpoint.tls = tls;
        for (slot, connection) in connections.iter_mut().enumerate() {
            if !args.new_connections {
                let stream = endpoint
                    .connect(args.timeout, &mut tally.handshakes)
                    .map_err(|error| cannot_open(args.connections, &error))?;
                stream.socket.set_nonblocking(true)?;
                connection.open(stream, poll.registry(), slot)?;
            }
        }
        Ok(Self {
            plan,
            part,
            quota: part.count(plan.requests),
            endpoint,
            depth: args.pipeline.into(),
            new_connections: args.new_connections,
            alarm: Alarm::new(poll.registry(), ALARM)?,
            poll,
            connections,
            with_room: VecDeque::new(),
            backlogged: false,
            requests,
            replies: Replies::default(),
            tally,
            started: Instant::now(),
        })
    }

    /// Sends the plan from `started` on, adding its replies to `answered` as it goes.
    pub fn run(
        mut self,
        started: Instant,
        stop: &AtomicBool,
        answered: &AtomicU64,
    ) -> Result<Tally> {
        self.started = started;
        let usage_before = Usage::so_far();
        let mut events = Events::with_capacity(1024);
        let mut buffers = Buffers::default();
        let (mut tick_ns, mut published) = (0, 0);
        loop {
            let now_ns = self.now_ns();
            if now_ns >= tick_ns {
                tick_ns = now_ns + TICK_NS;
                self.tick(now_ns, stop.load(Relaxed));
                answered.fetch_add(self.tally.counts.answered - published, Relaxed);
                published = self.tally.counts.answered;
            }
            self.send_due(now_ns);
            if self.is_finished(now_ns) {
                return Ok(self.finish(now_ns, Usage::so_far().since(usage_before)));
            }
            self.wait(&mut events, tick_ns)?;
            for event in events.iter().filter(|event| event.token() != ALARM) {
                let slot = event.token().0;
                if let Err(error) = self.serve(slot, event, &mut buffers) {
                    self.fail(slot, &error);
                }
                // Sending after each read, not after them all, keeps the server busy meanwhile.
                self.send_due(self.now_ns());
            }
        }
    }

    fn now_ns(&self) -> u64 {
        nanos(self.started.elapsed())
    }

    fn wait(&mut self, events: &mut Events, tick_ns: u64) -> io::Result<()> {
        let now_ns = self.now_ns();
        let can_send = !self.with_room.is_empty() && self.is_sending(now_ns);
        let next_ns = self.planned_ns(self.tally.counts.sent).filter(|_| can_send);
        let wake_ns = next_ns.map_or(tick_ns, |next_ns| tick_ns.min(next_ns + 1));
        let delay = Duration::from_nanos(wake_ns.saturating_sub(now_ns));
        if wake_ns < tick_ns && !delay.is_zero() {
            self.alarm.ring_in(delay)?;
        }
        match self.poll.poll(events, Some(delay)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            result => result,
        }
    }

    fn planned_ns(&self, nth: u64) -> Option<u64> {
        self.plan.schedule.map(|schedule| schedule.planned_ns(self.part.overall(nth)))
    }

    /// How many of this thread's requests should have gone by now.
    fn offered_by(&self, now_ns: u64) -> Option<u64> {
        let schedule = self.plan.schedule?;
        Some(self.part.count(schedule.planned_before(now_ns)).min(self.quota))
    }

    fn is_sending(&self, now_ns: u64) -> bool {
        self.tally.counts.sent < self.quota && now_ns < self.plan.last_send_ns
    }

    fn is_finished(&self, now_ns: u64) -> bool {
        let counts = self.tally.counts;
        !self.is_sending(now_ns)
            && counts.sent == counts.answered + counts.timed_out + counts.broken
    }

    fn send_due(&mut self, now_ns: u64) {
        if !self.is_sending(now_ns) {
            return;
        }
        let offered = self.offered_by(now_ns).unwrap_or(self.quota);
        while self.tally.counts.sent < offered
            && let Some(slot) = self.with_room.pop_front()
        {
            self.connections[slot].queued = false;
            match self.send(slot, offered, now_ns) {
                Ok(()) => self.queue_if_room(slot),
                Err(error) => self.fail(slot, &error),
            }
        }
        self.backlogged = self.tally.counts.sent < offered;
    }

    /// Fills one connection and writes it once.
    fn send(&mut self, slot: usize, offered: u64, now_ns: u64) -> io::Result<()> {
        while self.tally.counts.sent < offered
            && self.connections[slot].in_flight.len() < self.depth
        {
            let planned_ns = self.planned_ns(self.tally.counts.sent);
            if let Some(planned_ns) = planned_ns.filter(|_| !self.backlogged) {
                self.tally.send_lag.record(now_ns.saturating_sub(planned_ns));
            }
            let connection = &mut self.connections[slot];
            connection.in_flight.push_back(InFlight {
                planned_ns: planned_ns.unwrap_or(now_ns),
                sent_ns: now_ns,
                shopper: self.requests.write_next(&mut connection.outgoing),
                awaits_pass: self.requests.is_signed(),
            });
            self.tally.counts.sent += 1;
        }
        self.flush(slot)
    }

    /// Writes what waits to be sent, on a new stream if the last has closed.
    fn flush(&mut self, slot: usize) -> io::Result<()> {
        let connection = &mut self.connections[slot];
        if !connection.is_open() {
            connection.open(self.endpoint.open()?, self.poll.registry(), slot)?;
        }
        connection.flush()
    }

    fn serve(
        &mut self,
        slot: usize,
        event: &mio::event::Event,
        buffers: &mut Buffers,
    ) -> io::Result<()> {
        let ending = event.is_read_closed() || event.is_error();
        while (event.is_readable() || ending)
            && let Some(received) =
                self.connections[slot].read(buffers, &mut self.tally.handshakes)?
        {
            self.receive(slot, received.bytes)?;
            // More data will bring another event.
            if received.emptied && !ending {
                break;
            }
        }
        self.connections[slot].flush()?;
        self.queue_if_room(slot);
        Ok(())
    }

    fn receive(&mut self, slot: usize, fresh: &[u8]) -> io::Result<()> {
        let now_ns = self.now_ns();
        self.tally.advance_to(now_ns);
        let connection = &mut self.connections[slot];
        connection.heard |= !fresh.is_empty();
        let joined;
        let mut bytes = fresh;
        if !connection.partial.is_empty() {
            connection.partial.extend_from_slice(fresh);
            joined = std::mem::take(&mut connection.partial);
            bytes = &joined;
        }
        while !bytes.is_empty()
            && let Some(reply) = self.replies.split(bytes)?
        {
            bytes = &bytes[reply.body.end..];
            let Head { status, closes, .. } = reply.head;
            let request =
                *connection.in_flight.front().ok_or_else(|| unreadable("not asked for"))?;
            let pass = match request.awaits_pass && status == 200 {
                true => Some(serde_json::from_slice(&reply.body.bytes)?),
                false => None,
            };
            connection.in_flight.pop_front();
            let closes = closes || (self.new_connections && pass.is_none());
            if closes {
                self.tally.lose(connection.close().len(), &CLOSED_IN_PIPELINE);
            }
            if let Some(pass) = pass {
                self.requests.write_purchase(
                    request.shopper,
                    Some(&pass),
                    &mut connection.outgoing,
                );
                let purchase = InFlight { sent_ns: now_ns, awaits_pass: false, ..request };
                connection.in_flight.push_back(purchase);
                if closes {
                    return self.flush(slot);
                }
                continue;
            }
            let outcome = self.replies.outcome(&reply, &mut self.tally);
            self.tally.answer(outcome, now_ns.saturating_sub(request.planned_ns));
            if status == 401 && !request.shopper.forged {
                self.tally.troubles.good_tokens_refused += 1;
                self.tally.token_refusal.get_or_insert_with(|| http::cause(&reply.body.bytes));
            }
            if closes {
                return Ok(());
            }
        }
        connection.partial.extend_from_slice(bytes);
        Ok(())
    }

    fn queue_if_room(&mut self, slot: usize) {
        let connection = &mut self.connections[slot];
        if !connection.queued && connection.in_flight.len() < self.depth {
            connection.queued = true;
            self.with_room.push_back(slot);
        }
    }

    /// Closes a connection. Unless it is queued again it rests until the next tick, so a dead
    /// server causes no spinning.
    fn fail(&mut self, slot: usize, error: &io::Error) {
        self.tally.advance_to(self.now_ns());
        let connection = &mut self.connections[slot];
        if !connection.heard && is_hang_up(error) {
            self.tally.troubles.turned_away += connection.in_flight.len() as u64;
        }
        self.tally.lose(connection.close().len(), error);
    }

    fn tick(&mut self, now_ns: u64, interrupted: bool) {
        if interrupted {
            self.quota = self.offered_by(now_ns).unwrap_or(self.quota);
            self.plan.last_send_ns = 0;
            self.plan.timeout_ns = self.plan.timeout_ns.min(PATIENCE_AFTER_INTERRUPT_NS);
        }
        self.requests.tokens.renew_if_stale();
        self.tally.advance_to(now_ns);
        for slot in 0..self.connections.len() {
            let connection = &mut self.connections[slot];
            let oldest = connection.in_flight.front();
            if oldest.is_some_and(|oldest| now_ns - oldest.sent_ns > self.plan.timeout_ns) {
                for request in connection.close() {
                    self.tally.time_out(now_ns.saturating_sub(request.planned_ns));
                }
            }
            self.queue_if_room(slot);
        }
    }

    fn finish(mut self, now_ns: u64, usage: Usage) -> Tally {
        let counts = &mut self.tally.counts;
        counts.offered = if self.plan.schedule.is_some() { self.quota } else { counts.sent };
        counts.unsent = counts.offered - counts.sent;
        // The last request of a schedule stands for the gap after it too.
        let planned_end_ns = self.plan.last_send_ns.saturating_sub(self.plan.timeout_ns);
        self.tally.elapsed_ns = now_ns.max(self.plan.schedule.map_or(1, |_| planned_end_ns));
        self.tally.cpu_ns = usage.cpu_ns;
        let wanted_ns = usage.cpu_ns + usage.queued_ns;
        self.tally.busiest_thread = (wanted_ns as f64 / self.tally.elapsed_ns as f64).min(1.0);
        self.tally.signed_late = self.requests.tokens.signed_late;
        self.tally
    }
}

fn cannot_open(connections: u64, error: &io::Error) -> anyhow::Error {
    let guess = if is_hang_up(error) { format!("; {MAYBE_CAPPED}") } else { String::new() };
    anyhow!("cannot open {connections} connections: {error}{guess}")
}
