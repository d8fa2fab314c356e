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
pub const READ_BYTES: usize = 32 << 10;
const POOLED_BUFFERS: usize = 1024;
const POOLED_BUFFER_BYTES: usize = 32 << 10;
const LINGER_MS: u64 = 5000;

/// What a worker lends to whichever connection it is serving.
pub struct Bench {
    pub handler: Handler,
    pub now_us: u64,
    /// When each run of replies sent in this turn was asked for, and how many there were.
    pub answered: Vec<(u64, u32)>,
    /// Output buffers, so that an idle connection holds none and a busy one allocates none.
    pool: Vec<BytesMut>,
}

impl Bench {
    pub fn new(handler: Handler) -> Self {
        Self { handler, now_us: 0, answered: Vec::new(), pool: Vec::new() }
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

    /// Reads once, and returns how many bytes that gave [`Self::answer`]. `None` if it has no work.
    /// Nothing is read while output waits, which is what bounds a client that never reads.
    pub fn receive(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let session = &self.session;
        if self.waiting == Waiting::ClientToClose {
            self.read(buffer);
            None
        } else if session.is_ending() || session.for_leader.is_some() || !session.output.is_empty()
        {
            None
        } else if session.is_backlogged() {
            Some(0)
        } else if self.readable {
            self.read(buffer).or_else(|| {
                self.session.end();
                None
            })
        } else {
            None
        }
    }

    pub fn answer(&mut self, received: &[u8], bench: &mut Bench) {
        if self.session.output.capacity() == 0 {
            self.session.output = bench.pool.pop().unwrap_or_default();
        }
        self.read_at_us = bench.now_us;
        self.session.receive(received, &mut bench.handler);
    }

    /// Writes what may be written.
    pub fn advance(&mut self, bench: &mut Bench) -> Next {
        if self.waiting == Waiting::ClientToClose {
            return self.linger(bench.now());
        }
        if let Some(next) = self.write(bench) {
            return next;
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

    fn linger(&self, now: Millis) -> Next {
        match (self.readable, self.hung_up) {
            _ if now >= self.since + LINGER_MS => Next::Close,
            (true, _) => Next::Turn,
            (false, true) => Next::Close,
            (false, false) => Next::Socket,
        }
    }

    fn wait(&mut self, waiting: Waiting, now: Millis) {
        (self.waiting, self.since) = (waiting, now);
    }
}
