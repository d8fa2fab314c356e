//! Finding out whether the leader can be reached, by the same kind of link as the workers use.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Poll, Token};
use rustls::ClientConfig;

use super::RETRY;
use crate::clock::Clock;
use crate::cluster::PROBE_PATIENCE_MS;
use crate::net::Link;

/// Every version answers it, whatever its state.
const REQUEST: &[u8] = b"GET /v1/time HTTP/1.1\r\nHost: leader\r\n\r\n";

pub struct Prober {
    poll: Poll,
    events: Events,
    link: Link,
}

impl Prober {
    pub fn new(tls: Option<Arc<ClientConfig>>) -> io::Result<Self> {
        let link = Link::with_patience(Token(0), tls, PROBE_PATIENCE_MS);
        Ok(Self { poll: Poll::new()?, events: Events::with_capacity(1), link })
    }

    pub fn reaches(&mut self, leader: SocketAddr, clock: &Clock) -> io::Result<bool> {
        self.link.ask(0, REQUEST.into(), clock.now());
        let (mut reached, mut wait) = (None, Duration::ZERO);
        while reached.is_none() {
            match self.poll.poll(&mut self.events, Some(wait)) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => self.events.iter().for_each(|event| self.link.note(event)),
            }
            self.link.exchange(Some(leader), self.poll.registry(), clock.now(), |_, reply| {
                reached = Some(reply.is_some());
            });
            wait = RETRY;
        }
        Ok(reached == Some(true))
    }
}
