//! One non-blocking connection and the requests in flight on it.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsRawFd;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use super::requests::Shopper;
use super::stream::{Buffers, Received, Stream};
use super::tally::Handshakes;

#[derive(Clone, Copy)]
pub struct InFlight {
    /// Latency counts from here.
    pub planned_ns: u64,
    /// The timeout counts from here.
    pub sent_ns: u64,
    pub shopper: Shopper,
    /// The request is for the shopper's pass, with their purchase still to come.
    pub awaits_pass: bool,
}

#[derive(Default)]
pub struct Connection {
    stream: Option<Stream>,
    /// Request bytes that the stream has not yet taken.
    pub outgoing: Vec<u8>,
    /// The start of a reply whose end has not come.
    pub partial: Vec<u8>,
    pub in_flight: VecDeque<InFlight>,
    /// Whether it stands in its worker's queue of connections with room.
    pub queued: bool,
    /// Whether any of a reply has come on this stream.
    pub heard: bool,
}

impl Connection {
    pub fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    /// `stream` must not block.
    pub fn open(&mut self, stream: Stream, poll: &Registry, slot: usize) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.register(&mut SourceFd(&stream.socket.as_raw_fd()), Token(slot), interest)?;
        self.stream = Some(stream);
        Ok(())
    }

    /// Returns the requests that will now never be answered.
    pub fn close(&mut self) -> impl ExactSizeIterator<Item = InFlight> {
        self.stream = None;
        self.heard = false;
        self.outgoing.clear();
        self.partial.clear();
        self.in_flight.drain(..)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.as_mut().map_or(Ok(()), |stream| stream.send(&mut self.outgoing))
    }

    /// `None` when there is nothing to read yet.
    pub fn read<'a>(
        &mut self,
        buffers: &'a mut Buffers,
        handshakes: &mut Handshakes,
    ) -> io::Result<Option<Received<'a>>> {
        self.stream.as_mut().map_or(Ok(None), |stream| stream.read(buffers, handshakes))
    }
}
