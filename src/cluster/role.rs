//! What a node answers from, and how far that can be trusted.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::timing::LAPSE_MS;
use crate::auth::Secret;
use crate::clock::Millis;
use crate::journal::History;
use crate::sale::Catalog;

/// Only in a cluster is it ever replaced.
pub struct Role {
    pub catalog: Arc<Catalog>,
    /// Read it no further than the catalog's journal says is durable.
    pub history: Arc<dyn History>,
    pub cluster: Option<Membership>,
}

pub struct Membership {
    pub(super) standing: Standing,
    pub(super) lease: Arc<Lease>,
    /// What the nodes know each other by.
    pub link_secret: Secret,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Standing {
    pub leads: bool,
    /// Where requests are passed on to. A leader names itself, for those that waited for it.
    pub leader: Option<SocketAddr>,
    pub clock_is_wrong: bool,
    pub cannot_reach_leader: bool,
}

/// Until when a catalog counts as current. No acknowledgement ever rests on it.
#[derive(Default)]
pub(super) struct Lease(AtomicU64);

impl Lease {
    pub fn set(&self, until: Millis) {
        self.0.store(until, Release);
    }

    pub fn end(&self, now: Millis) {
        self.0.fetch_min(now, Release);
    }

    fn holds(&self, now: Millis) -> bool {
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

    pub fn name(&self) -> &'static str {
        match &self.cluster {
            None => "single",
            Some(cluster) if cluster.standing.leads => "leader",
            Some(_) => "follower",
        }
    }

    pub fn view(&self, now: Millis) -> View {
        match &self.cluster {
            Some(cluster) if !cluster.lease.holds(now) => View::Stale,
            Some(cluster) if !cluster.standing.leads => View::Replica,
            _ => View::Own,
        }
    }

    pub fn can_sell(&self, now: Millis) -> bool {
        self.trouble(now).is_none()
    }

    /// Why this node should be sent no shoppers, if it should not.
    pub fn trouble(&self, now: Millis) -> Option<&'static str> {
        let Membership { standing, lease, .. } = self.cluster.as_ref()?;
        if standing.clock_is_wrong {
            Some("this node's clock is over a second from the database's")
        } else if !lease.holds(now) || standing.leader.is_none() {
            Some("this node has lost the database, or the cluster has no leader")
        } else {
            standing.cannot_reach_leader.then_some("this node cannot reach the leader")
        }
    }

    pub fn leader_address(&self) -> Option<SocketAddr> {
        self.cluster.as_ref()?.standing.leader
    }

    /// Whether a request that this node cannot answer is worth keeping until a leader does.
    pub fn can_pass_on(&self, now: Millis) -> bool {
        self.leader_address().is_some() && !self.has_lapsed(now)
    }

    /// Whether this node leads and has been without its lease for too long to keep clients waiting.
    pub fn has_lapsed(&self, now: Millis) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| {
            cluster.standing.leads && !cluster.lease.holds(now.saturating_sub(LAPSE_MS))
        })
    }
}
