//! What a node answers from, and how far that can be trusted.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::auth::Secret;
use crate::clock::Millis;
use crate::journal::History;
use crate::sale::{Catalog, Refusal, Rules};
use crate::terms::Deduct;

/// How long a leader whose lease has run out keeps its clients waiting for the database.
const LAPSE_MS: u64 = 1500;
/// Covers a view's age and the difference between two nodes' clocks.
const WINDOW_MARGIN_MS: u64 = 3000;

/// Only in a cluster is it ever replaced.
pub struct Role {
    pub catalog: Arc<Catalog>,
    /// Read it no further than the catalog's journal says is durable.
    pub history: Arc<dyn History>,
    pub cluster: Option<Membership>,
}

pub struct Membership {
    pub leader: Leader,
    pub lease: Arc<Lease>,
    /// What the nodes know each other by.
    pub link_secret: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leader {
    ThisNode,
    At(SocketAddr),
    Unknown,
}

/// Until when a catalog counts as current. No acknowledgement ever rests on it.
#[derive(Default)]
pub struct Lease(AtomicU64);

impl Lease {
    pub fn extend_to(&self, until: Millis) {
        self.0.store(until, Release);
    }

    pub fn holds(&self, now: Millis) -> bool {
        now < self.0.load(Acquire)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// This node decides.
    Own,
    /// A follower's copy, under a second old.
    Replica,
    Stale,
}

impl Role {
    /// The role of a server that is in no cluster.
    pub fn sole(catalog: Arc<Catalog>, history: Arc<dyn History>) -> Self {
        Self { catalog, history, cluster: None }
    }

    pub fn leads(&self) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.leader == Leader::ThisNode)
    }

    pub fn can_sell(&self, now: Millis) -> bool {
        self.view(now) != View::Stale && (self.leads() || self.leader_address().is_some())
    }

    pub(super) fn name(&self) -> &'static str {
        match self.cluster {
            None => "single",
            Some(_) if self.leads() => "leader",
            Some(_) => "follower",
        }
    }

    pub(super) fn leader_address(&self) -> Option<SocketAddr> {
        match self.cluster.as_ref()?.leader {
            Leader::At(address) => Some(address),
            Leader::ThisNode | Leader::Unknown => None,
        }
    }

    pub(super) fn view(&self, now: Millis) -> View {
        match &self.cluster {
            Some(cluster) if !cluster.lease.holds(now) => View::Stale,
            _ if self.leads() => View::Own,
            _ => View::Replica,
        }
    }

    pub(super) fn has_lapsed(&self, now: Millis) -> bool {
        self.leads() && self.view(now.saturating_sub(LAPSE_MS)) == View::Stale
    }
}

/// Whether a follower may give this refusal to a shopper it knows no order of. It may only if the
/// shopper cannot have got one in the second that the follower has not seen.
pub fn replica_may_refuse(rules: &Rules, refusal: Refusal, now: Millis) -> bool {
    let terms = &rules.terms;
    match refusal {
        // A place in line, or a pending order, is given without taking a unit.
        Refusal::SoldOut { may_return } => {
            terms.deduct != Deduct::Payment && !(may_return && terms.waitlist > 0)
        }
        Refusal::NotStarted => now + WINDOW_MARGIN_MS < terms.starts_at.ms(),
        Refusal::Ended => rules.has_ended(now.saturating_sub(WINDOW_MARGIN_MS)),
        _ => false,
    }
}
