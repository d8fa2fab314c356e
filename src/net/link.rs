//! A follower's pipelined connection to its leader. Each worker has its own.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;

use bytes::{Buf, BytesMut};
use mio::event::Event;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use crate::clock::Millis;

const REPLY_PATIENCE_MS: u64 = 3000;
const READ_BYTES: usize = 16 << 10;
/// Above the largest reply that the admin API can give.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// A reply's status line and header lines, and its body. `None` if the leader gave none.
type Relayed<'a> = Option<(&'a [u8], &'a [u8])>;

/// A connection asks one thing at a time, so the connection cap bounds all that is held here.
pub struct Link {
    token: Token,
    stream: Option<(TcpStream, SocketAddr)>,
    readable: bool,
    output: BytesMut,
    input: BytesMut,
    /// The slots of the connections that wait, and since when, in the order they asked.
    waiting: VecDeque<(usize, Millis)>,
}

impl Link {
    pub fn new(token: Token) -> Self {
        let (output, input, waiting) = Default::default();
        Self { token, stream: None, readable: false, output, input, waiting }
    }

    pub fn note(&mut self, event: &Event) {
        self.readable |= event.is_readable() || event.is_read_closed() || event.is_error();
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
        if outcome.is_err() || overdue {
            // Later replies could not be matched to their askers, so all of them are let go.
            let failed = std::mem::replace(self, Self::new(self.token));
            failed.waiting.into_iter().for_each(|(slot, _)| deliver(slot, None));
        }
    }

    fn connect(&mut self, leader: Option<SocketAddr>, registry: &Registry) -> io::Result<()> {
        match (&self.stream, leader) {
            (Some((_, connected)), Some(leader)) if *connected == leader => {}
            (None, Some(leader)) => {
                let mut stream = TcpStream::connect(leader)?;
                stream.set_nodelay(true)?;
                registry.register(
                    &mut stream,
                    self.token,
                    Interest::READABLE | Interest::WRITABLE,
                )?;
                self.stream = Some((stream, leader));
            }
            _ => return Err(ErrorKind::NotConnected.into()),
        }
        Ok(())
    }

    fn transfer(&mut self, deliver: &mut impl FnMut(usize, Relayed<'_>)) -> io::Result<()> {
        let Some((stream, _)) = &mut self.stream else { return Ok(()) };
        while self.readable {
            let mut buffer = [0; READ_BYTES];
            match unless_blocked(stream.read(&mut buffer))? {
                None => self.readable = false,
                Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Some(length) => self.input.extend_from_slice(&buffer[..length]),
            }
            while let Some((head, whole)) = measure_reply(&self.input)? {
                let (slot, _) = self.waiting.pop_front().ok_or(ErrorKind::InvalidData)?;
                deliver(slot, Some((&self.input[..head - 2], &self.input[head..whole])));
                self.input.advance(whole);
            }
        }
        while !self.output.is_empty() {
            let Some(length) = unless_blocked(stream.write(&self.output))? else { break };
            self.output.advance(length);
        }
        Ok(())
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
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
