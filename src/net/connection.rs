//! One socket: what it is ready for, and when to give up on it.

use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown};

use bytes::BytesMut;
use mio::event::Event;
use mio::net::TcpStream;

use super::{Limits, Session};
use crate::api::Handler;
use crate::clock::Millis;

/// The most that one connection may read in one turn.
const READ_BYTES: usize = 32 << 10;
const POOLED_BUFFERS: usize = 1024;
const POOLED_BUFFER_BYTES: usize = 32 << 10;
const LINGER_MS: u64 = 5000;

/// What a worker lends to whichever connection it is serving.
pub struct Bench {
    pub handler: Handler,
    pub now_us: u64,
    /// When each run of replies sent in this turn was asked for, and how many there were.
    pub answered: Vec<(u64, u32)>,
    read_buffer: Box<[u8]>,
    /// Output buffers, so that an idle connection holds none and a busy one allocates none.
    pool: Vec<BytesMut>,
}

impl Bench {
    pub fn new(handler: Handler) -> Self {
        let read_buffer = vec![0; READ_BYTES].into();
        Self { handler, now_us: 0, answered: Vec::new(), read_buffer, pool: Vec::new() }
    }

    pub fn now(&self) -> Millis {
        self.now_us / 1000
    }
}

/// What a connection needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// An event from its socket.
    Socket,
    /// Another turn: it stopped early to let the others in.
    Turn,
    /// The journal to catch up.
    Journal,
    /// To have its request passed on to the cluster's leader.
    Leader,
    Close,
}

/// What the clock is running on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Waiting {
    NextRequest,
    RestOfRequest,
    RoomToWrite,
    /// Our side is shut. Closing with input unread would reset the connection and could destroy
    /// the last reply on its way, so input is thrown away until the client closes too.
    ClientToClose,
}

pub struct Connection {
    pub stream: TcpStream,
    pub session: Session,
    /// Whether the worker already has it on a list, and will come back without an event.
    pub parked: bool,
    /// Events are edge-triggered, so readiness is remembered until it has been used up.
    readable: bool,
    hung_up: bool,
    /// The client may be sending more than has been read.
    may_send_more: bool,
    waiting: Waiting,
    since: Millis,
    read_at_us: u64,
}

impl Connection {
    pub fn new(stream: TcpStream, peer: IpAddr, now: Millis) -> Self {
        Self {
            stream,
            session: Session::new(peer),
            parked: false,
            readable: false,
            hung_up: false,
            may_send_more: false,
            waiting: Waiting::NextRequest,
            since: now,
            read_at_us: 0,
        }
    }

    pub fn note(&mut self, event: &Event) {
        self.hung_up |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.hung_up;
    }

    /// At most one read, and the writes around it. Nothing is read while output waits, which is
    /// what bounds a client that never reads.
    pub fn advance(&mut self, bench: &mut Bench) -> Next {
        if self.waiting == Waiting::ClientToClose {
            return self.discard_input(bench);
        }
        if let Some(next) = self.write(bench) {
            return next;
        }
        let may_answer = !self.session.is_ending() && self.session.for_leader.is_none();
        if may_answer && (self.readable || self.session.is_backlogged()) {
            self.read_and_answer(bench);
            if let Some(next) = self.write(bench) {
                return next;
            }
        }
        if self.session.for_leader.is_some() {
            return Next::Leader;
        }
        if self.session.is_ending() {
            return self.shut_down(bench.now());
        }
        let waiting =
            if self.session.has_input() { Waiting::RestOfRequest } else { Waiting::NextRequest };
        if waiting != self.waiting {
            self.wait(waiting, bench.now());
        }
        if self.readable || self.session.is_backlogged() { Next::Turn } else { Next::Socket }
    }

    /// Acts on a deadline that has passed, if one has. `crowded` shortens the idle one.
    pub fn check_deadline(&mut self, limits: &Limits, crowded: bool, bench: &mut Bench) -> Next {
        let allowed_ms = match self.waiting {
            Waiting::NextRequest if !crowded => limits.idle_ms,
            Waiting::ClientToClose => LINGER_MS,
            _ => limits.request_ms,
        };
        if bench.now() < self.since + allowed_ms {
            Next::Socket
        } else if self.waiting == Waiting::RestOfRequest {
            self.session.time_out(&mut bench.handler);
            self.advance(bench)
        } else {
            Next::Close
        }
    }

    /// Sends what is owed and then closes.
    pub fn drain(&mut self) {
        self.may_send_more |= !self.session.output.is_empty();
        self.session.end();
    }

    fn read_and_answer(&mut self, bench: &mut Bench) {
        let mut received = 0;
        if !self.session.is_backlogged() {
            match self.read(&mut bench.read_buffer) {
                Some(length) => received = length,
                None => return self.session.end(),
            }
        }
        if self.session.output.capacity() == 0 {
            self.session.output = bench.pool.pop().unwrap_or_default();
        }
        self.read_at_us = bench.now_us;
        self.session.receive(&bench.read_buffer[..received], &mut bench.handler);
    }

    /// `None` once there will be no more.
    fn read(&mut self, buffer: &mut [u8]) -> Option<usize> {
        match self.stream.read(buffer) {
            Ok(length @ 1..) => {
                // A short read emptied the socket, so the read that would say so is saved.
                self.readable = length == buffer.len() || self.hung_up;
                Some(length)
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => Some(0),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.readable = false;
                Some(0)
            }
            Ok(0) | Err(_) => {
                (self.readable, self.hung_up) = (false, true);
                None
            }
        }
    }

    /// `None` once all the output is sent.
    fn write(&mut self, bench: &mut Bench) -> Option<Next> {
        while !self.session.output.is_empty() {
            let sendable = self.session.sendable(bench.handler.journal().durable());
            if sendable.is_empty() {
                return Some(Next::Journal);
            }
            match self.stream.write(sendable) {
                Ok(length) => {
                    self.session.sent(length);
                    // `100 Continue` is no reply, and must not restart the request's clock.
                    if self.session.replies > 0 {
                        self.wait(Waiting::RoomToWrite, bench.now());
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if self.waiting != Waiting::RoomToWrite {
                        self.wait(Waiting::RoomToWrite, bench.now());
                    }
                    return Some(Next::Socket);
                }
                Err(_) => return Some(Next::Close),
            }
        }
        if self.session.replies > 0 {
            bench.answered.push((self.read_at_us, std::mem::take(&mut self.session.replies)));
        }
        if self.session.output.capacity() > 0 {
            let mut buffer = std::mem::take(&mut self.session.output);
            // Reclaiming finds the true size, including what has been advanced past.
            if bench.pool.len() < POOLED_BUFFERS && !buffer.try_reclaim(POOLED_BUFFER_BYTES + 1) {
                bench.pool.push(buffer);
            }
        }
        None
    }

    fn shut_down(&mut self, now: Millis) -> Next {
        let unread = self.may_send_more || self.readable || self.session.has_input();
        if !unread || self.stream.shutdown(Shutdown::Write).is_err() {
            return Next::Close;
        }
        self.wait(Waiting::ClientToClose, now);
        self.readable = true;
        Next::Turn
    }

    fn discard_input(&mut self, bench: &mut Bench) -> Next {
        match self.read(&mut bench.read_buffer) {
            Some(_) if bench.now() >= self.since + LINGER_MS => Next::Close,
            Some(_) if self.readable => Next::Turn,
            Some(_) => Next::Socket,
            None => Next::Close,
        }
    }

    fn wait(&mut self, waiting: Waiting, now: Millis) {
        (self.waiting, self.since) = (waiting, now);
    }
}
