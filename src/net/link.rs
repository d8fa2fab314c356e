//! A follower's pipelined connection to its leader. No two threads share one.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use mio::event::Event;
use mio::net::TcpStream;
use mio::{Registry, Token};
use rustls::{ClientConfig, ClientConnection};

use super::socket::{Socket, Transport, unless_blocked};
use super::stream::Stream;
use crate::certificates::Renewable;
use crate::clock::Millis;
use crate::cluster::{LinkHealth, Outbox, PASS_ON_PATIENCE_MS, PROBE_PATIENCE_MS};

const WARNING_INTERVAL_MS: u64 = 10_000;
const READ_BYTES: usize = 16 << 10;
/// Above the largest reply that the admin API can give.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// The whole body of a reply from a node that does not lead, or cannot be sure that it does.
const DECLINED: &[u8] = br#"{"error":"unavailable"}"#;

/// A reply's status line and header lines, and its body. `None` if the leader gave none.
type Relayed<'a> = Option<(&'a [u8], &'a [u8])>;

/// A connection asks one thing at a time, so the connection cap bounds all that is held here.
pub struct Link {
    token: Token,
    tls: Option<Renewable<ClientConfig>>,
    stream: Option<Stream>,
    next_warning: Millis,
    output: BytesMut,
    input: BytesMut,
    outbox: Outbox<PassedOn>,
    health: Arc<LinkHealth>,
}

struct PassedOn {
    /// The connection that waits for the reply.
    slot: usize,
    request: Vec<u8>,
}

impl Link {
    /// All of a node's links share one `health`.
    pub fn new(
        token: Token,
        tls: Option<Renewable<ClientConfig>>,
        health: Arc<LinkHealth>,
    ) -> Self {
        let ((output, input), outbox) = (Default::default(), Outbox::new(PASS_ON_PATIENCE_MS));
        Self { token, tls, stream: None, next_warning: 0, output, input, outbox, health }
    }

    pub fn for_probes(token: Token, tls: Option<Renewable<ClientConfig>>) -> Self {
        Self { outbox: Outbox::new(PROBE_PATIENCE_MS), ..Self::new(token, tls, Arc::default()) }
    }

    pub fn note(&mut self, event: &Event) {
        if let Some(stream) = &mut self.stream {
            stream.socket.note(event);
        }
    }

    pub fn ask(&mut self, slot: usize, request: Vec<u8>, now: Millis) {
        self.outbox.push(PassedOn { slot, request }, now);
    }

    /// Sends what has been asked, and calls `deliver` once for each slot that has its answer.
    pub fn exchange(
        &mut self,
        leader: Option<SocketAddr>,
        registry: &Registry,
        now: Millis,
        mut deliver: impl FnMut(usize, Relayed<'_>),
    ) {
        if self.outbox.is_empty() && self.stream.is_none() {
            return;
        }
        if self.outbox.set_leader(leader) {
            self.close();
        }
        if let Err(error) = self.receive(now, &mut deliver) {
            self.fail(&error, now);
        }
        let give_up = |overdue: PassedOn| {
            self.health.set_timing_out(true);
            deliver(overdue.slot, None);
        };
        if self.outbox.expire(now, give_up) {
            self.fail(&ErrorKind::TimedOut.into(), now);
        }
        if let Some(Err(error)) = leader.map(|leader| self.send(leader, registry, now)) {
            self.fail(&error, now);
        }
    }

    fn fail(&mut self, error: &io::Error, now: Millis) {
        let is_idle = self.outbox.is_empty() && error.kind() != ErrorKind::TimedOut;
        if !is_idle && now >= self.next_warning {
            tracing::warn!(%error, tls = self.tls.is_some(), "the link to the leader failed");
            self.next_warning = now + WARNING_INTERVAL_MS;
        }
        self.outbox.connection_lost(now);
        self.close();
    }

    fn close(&mut self) {
        (self.stream, self.output, self.input) = Default::default();
    }

    fn connect(&self, leader: SocketAddr, registry: &Registry) -> io::Result<Stream> {
        let stream = TcpStream::connect(leader)?;
        stream.set_nodelay(true)?;
        let mut socket = Socket::new(Transport::Tcp(stream));
        socket.register(registry, self.token)?;
        let secure =
            |tls: &Renewable<_>| ClientConnection::new(tls.load_full(), leader.ip().into());
        let tls = self.tls.as_ref().map(secure).transpose().map_err(io::Error::other)?;
        Ok(Stream::new(socket, tls.map(Into::into)))
    }

    fn receive(
        &mut self,
        now: Millis,
        deliver: &mut impl FnMut(usize, Relayed<'_>),
    ) -> io::Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        while stream.is_readable() {
            let mut buffer = [0; READ_BYTES];
            let length = stream.read(&mut buffer)?;
            self.input.extend_from_slice(&buffer[..length]);
            while let Some((head, whole)) = measure_reply(&self.input)? {
                self.health.set_timing_out(false);
                let body = &self.input[head..whole];
                if body == DECLINED {
                    self.outbox.declined(now);
                } else {
                    let asker = self.outbox.answered().ok_or(ErrorKind::InvalidData)?;
                    deliver(asker.slot, Some((&self.input[..head - 2], body)));
                }
                self.input.advance(whole);
            }
        }
        Ok(())
    }

    fn send(&mut self, leader: SocketAddr, registry: &Registry, now: Millis) -> io::Result<()> {
        while let Some(passed_on) = self.outbox.next_to_send(now) {
            self.output.extend_from_slice(&passed_on.request);
        }
        if self.stream.is_none() && !self.output.is_empty() {
            self.stream = Some(self.connect(leader, registry)?);
        }
        let Some(stream) = &mut self.stream else { return Ok(()) };
        while unless_blocked(stream.flush())?.is_some() && !self.output.is_empty() {
            let Some(length) = unless_blocked(stream.write(&self.output))? else { break };
            self.output.advance(length);
        }
        Ok(())
    }
}

/// The lengths of the first reply's head and of all of it, once it has arrived.
fn measure_reply(input: &[u8]) -> io::Result<Option<(usize, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut reply = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head) = reply.parse(input).map_err(io::Error::other)? else {
        return if input.len() < READ_BYTES {
            Ok(None)
        } else {
            Err(ErrorKind::InvalidData.into())
        };
    };
    let length = reply.headers.iter().find(|header| header.name == "Content-Length");
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse::<usize>().ok());
    let whole =
        head + length.filter(|&length| length <= MAX_REPLY_BYTES).ok_or(ErrorKind::InvalidData)?;
    Ok((whole <= input.len()).then_some((head, whole)))
}
