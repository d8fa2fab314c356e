//! Finding out whether the leader can be reached, by the same kind of link as the workers use.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use mio::{Events, Poll, Token};
use rustls::ClientConfig;
use serde_json::Value;

use super::RETRY;
use crate::api::Node;
use crate::certificates::Renewable;
use crate::cluster::{
    LAPSED_LEADER, PROBE_INTERVAL_MS, PROBE_PATIENCE_MS, ProbeOutcome, passing_on,
};
use crate::net::Link;

pub struct Prober {
    poll: Poll,
    events: Events,
    tls: Option<Renewable<ClientConfig>>,
    /// Kept open, as a worker's is.
    link: Link,
}

impl Prober {
    pub fn new(tls: Option<Renewable<ClientConfig>>) -> io::Result<Self> {
        let link = Link::for_probes(Token(0), tls.clone());
        Ok(Self { poll: Poll::new()?, events: Events::with_capacity(1), tls, link })
    }

    pub fn probe(&mut self, leader: SocketAddr, node: &Node) -> io::Result<ProbeOutcome> {
        if !self.reaches(leader, node)? {
            return Ok(ProbeOutcome::Missed);
        } else if !node.link_health.is_timing_out() {
            return Ok(ProbeOutcome::Reached);
        }
        // The kept link may date from before the leader filled up, so a new one is tried too.
        let kept = std::mem::replace(&mut self.link, Link::for_probes(Token(1), self.tls.clone()));
        let has_room = self.reaches(leader, node);
        self.link = kept;
        if has_room? {
            node.link_health.set_timing_out(false);
        }
        let is_shut_out = node.link_health.is_timing_out();
        Ok(if is_shut_out { ProbeOutcome::NoRoom } else { ProbeOutcome::Reached })
    }

    /// It fails only once its patience is spent, so that a few failures always span seconds.
    fn reaches(&mut self, leader: SocketAddr, node: &Node) -> io::Result<bool> {
        let give_up_at = node.clock.now() + PROBE_PATIENCE_MS;
        while !self.ask(leader, node)? {
            if node.clock.now() >= give_up_at {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(PROBE_INTERVAL_MS));
        }
        Ok(true)
    }

    fn ask(&mut self, leader: SocketAddr, Node { role, clock, .. }: &Node) -> io::Result<bool> {
        self.link.ask(0, passing_on::health_check(&role.load()), clock.now());
        let mut reached = None;
        loop {
            self.link.exchange(Some(leader), self.poll.registry(), clock.now(), |_, reply| {
                reached = Some(reply.is_some_and(|(_, body)| is_from_leader(body)));
            });
            if let Some(reached) = reached {
                return Ok(reached);
            }
            match self.poll.poll(&mut self.events, Some(RETRY)) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => self.events.iter().for_each(|event| self.link.note(event)),
            }
        }
    }
}

/// A leader counts as reached even while it cannot sell. Only a leader's journal can be overloaded.
fn is_from_leader(health: &[u8]) -> bool {
    serde_json::from_slice::<Value>(health).is_ok_and(|health| {
        health["role"] == "leader"
            || health["error"] == "overloaded"
            || health["message"] == LAPSED_LEADER
    })
}
