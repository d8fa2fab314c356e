//! A follower's pipelined connection to its leader. Each worker has its own.

use std::collections::VecDeque;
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
use crate::clock::Millis;

const REPLY_PATIENCE_MS: u64 = 3000;
const WARNING_INTERVAL_MS: u64 = 10_000;
const READ_BYTES: usize = 16 << 10;
/// Above the largest reply that the admin API can give.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// A reply's status line and header lines, and its body. `None` if the leader gave none.
type Relayed<'a> = Option<(&'a [u8], &'a [u8])>;

/// A connection asks one thing at a time, so the connection cap bounds all that is held here.
pub struct Link {
    token: Token,
    tls: Option<Arc<ClientConfig>>,
    stream: Option<(Stream, SocketAddr)>,
    next_warning: Millis,
    output: BytesMut,
    input: BytesMut,
    /// The slots of the connections that wait, and since when, in the order they asked.
    waiting: VecDeque<(usize, Millis)>,
}

impl Link {
    pub fn new(token: Token, tls: Option<Arc<ClientConfig>>) -> Self {
        let (output, input, waiting) = Default::default();
        Self { token, tls, stream: None, next_warning: 0, output, input, waiting }
    }

    pub fn note(&mut self, event: &Event) {
        if let Some((stream, _)) = &mut self.stream {
            stream.socket.note(event);
        }
    }

    pub fn ask(&mut self, slot: usize, request: &[u8], now: Millis) {
        self.output.extend_from_slice(request);
        self.waiting.push_back((slot, now));
    }

    /// Sends what has been asked, and calls `deliver` once for each slot that has its answer.
    pub fn exchange(
        &mut self,
        leader: Option<SocketAddr>,
        registry: &Registry,
        now: Millis,
        mut deliver: impl FnMut(usize, Relayed<'_>),
    ) {
        if self.waiting.is_empty() && self.stream.is_none() {
            return;
        }
        let outcome = self.connect(leader, registry).and_then(|()| self.transfer(&mut deliver));
        let overdue =
            self.waiting.front().is_some_and(|&(_, since)| now > since + REPLY_PATIENCE_MS);
        let error = match outcome {
            Ok(()) if !overdue => return,
            Ok(()) => ErrorKind::TimedOut.into(),
            Err(error) => error,
        };
        if !self.waiting.is_empty() && now >= self.next_warning {
            tracing::warn!(%error, tls = self.tls.is_some(), "the link to the leader failed");
            self.next_warning = now + WARNING_INTERVAL_MS;
        }
        // Later replies could not be matched to their askers, so all of them are let go.
        (self.stream, self.output, self.input) = Default::default();
        self.waiting.drain(..).for_each(|(slot, _)| deliver(slot, None));
    }

    fn connect(&mut self, leader: Option<SocketAddr>, registry: &Registry) -> io::Result<()> {
        match (&self.stream, leader) {
            (Some((_, connected)), Some(leader)) if *connected == leader => {}
            (None, Some(leader)) => {
                let stream = TcpStream::connect(leader)?;
                stream.set_nodelay(true)?;
                let mut socket = Socket::new(Transport::Tcp(stream));
                socket.register(registry, self.token)?;
                let secure = |config| ClientConnection::new(config, leader.ip().into());
                let tls = self.tls.clone().map(secure).transpose().map_err(io::Error::other)?;
                self.stream = Some((Stream::new(socket, tls.map(Into::into)), leader));
            }
            _ => return Err(ErrorKind::NotConnected.into()),
        }
        Ok(())
    }

    fn transfer(&mut self, deliver: &mut impl FnMut(usize, Relayed<'_>)) -> io::Result<()> {
        let Some((stream, _)) = &mut self.stream else { return Ok(()) };
        while stream.is_readable() {
            let mut buffer = [0; READ_BYTES];
            let length = stream.read(&mut buffer)?;
            self.input.extend_from_slice(&buffer[..length]);
            while let Some((head, whole)) = measure_reply(&self.input)? {
                let (slot, _) = self.waiting.pop_front().ok_or(ErrorKind::InvalidData)?;
                deliver(slot, Some((&self.input[..head - 2], &self.input[head..whole])));
                self.input.advance(whole);
            }
        }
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
