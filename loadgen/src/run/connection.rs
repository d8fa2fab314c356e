//! One non-blocking connection and the requests in flight on it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::requests::Shopper;

#[derive(Clone, Copy)]
pub struct InFlight {
    /// Latency counts from here.
    pub planned_ns: u64,
    /// The timeout counts from here.
    pub sent_ns: u64,
    /// Set while the request is for this shopper's pass, with their purchase still to come.
    pub awaits_pass: Option<Shopper>,
}

#[derive(Default)]
pub struct Connection {
    stream: Option<TcpStream>,
    /// Request bytes that the socket has not yet taken.
    pub outgoing: Vec<u8>,
    /// The start of a reply whose end has not come.
    pub partial: Vec<u8>,
    pub in_flight: VecDeque<InFlight>,
    /// Whether it stands in its worker's queue of connections with room.
    pub queued: bool,
}

impl Connection {
    pub fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    pub fn open(&mut self, mut stream: TcpStream, poll: &Registry, slot: usize) -> io::Result<()> {
        stream.set_nodelay(true)?;
        poll.register(&mut stream, Token(slot), Interest::READABLE | Interest::WRITABLE)?;
        self.stream = Some(stream);
        Ok(())
    }

    /// Returns the requests that will now never be answered.
    pub fn close(&mut self) -> impl ExactSizeIterator<Item = InFlight> {
        self.stream = None;
        self.outgoing.clear();
        self.partial.clear();
        self.in_flight.drain(..)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let Some(stream) = &mut self.stream else { return Ok(()) };
        while !self.outgoing.is_empty() {
            match stream.write(&self.outgoing) {
                Ok(written) => drop(self.outgoing.drain(..written)),
                Err(error) if must_wait(&error) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// `None` when there is nothing to read yet.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        match self.stream.as_mut().map(|stream| stream.read(buffer)) {
            Some(Ok(0)) => Err(io::Error::other("the server closed the connection")),
            Some(Err(error)) if must_wait(&error) => Ok(None),
            result => result.transpose(),
        }
    }
}

fn must_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected)
}
