//! What a node answers from, and how far that can be trusted.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use arc_swap::ArcSwap;

use super::ProbeOutcome;
use super::timing::LAPSE_MS;
use crate::auth::Secret;
use crate::clock::{Clock, Millis};
use crate::journal::History;
use crate::journal::postgres::Standbys;
use crate::sale::Catalog;

/// Followers know a leader that cannot sell by these words, so every version must keep them.
pub const LAPSED_LEADER: &str = "this node leads, but the database is slow or lost";

/// Only in a cluster is it ever replaced.
pub struct Role {
    pub catalog: Arc<Catalog>,
    /// Read it no further than the catalog's journal says is durable.
    pub history: Arc<dyn History>,
    pub(super) cluster: Option<Membership>,
}

pub(super) struct Membership {
    pub status: NodeStatus,
    pub lease: Arc<Lease>,
    /// What the nodes know each other by.
    pub link_secret: Secret,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct NodeStatus {
    pub leads: bool,
    /// Where requests are passed on to. A leader names itself, for those that waited for it.
    pub leader: Option<SocketAddr>,
    pub clock_is_wrong: bool,
    /// How probes of the leader have been going wrong.
    pub link_trouble: Option<ProbeOutcome>,
    /// `None` until the database has been asked.
    pub standbys: Option<Standbys>,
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
    /// Even what rests on the time alone cannot be answered here.
    WrongClock,
}

impl Role {
    /// The role of a server that is in no cluster.
    pub fn sole(catalog: Arc<Catalog>, history: Arc<dyn History>) -> Self {
        Self { catalog, history, cluster: None }
    }

    pub fn name(&self) -> &'static str {
        match &self.cluster {
            None => "single",
            Some(cluster) if cluster.status.leads => "leader",
            Some(_) => "follower",
        }
    }

    pub fn view(&self, now: Millis) -> View {
        match &self.cluster {
            Some(cluster) if cluster.status.clock_is_wrong => View::WrongClock,
            Some(cluster) if !cluster.lease.holds(now) => View::Stale,
            Some(cluster) if !cluster.status.leads => View::Replica,
            _ => View::Own,
        }
    }

    pub fn can_sell(&self, now: Millis) -> bool {
        self.trouble(now).is_none()
    }

    /// Why this node should be sent no shoppers, if it should not.
    pub fn trouble(&self, now: Millis) -> Option<&'static str> {
        let Membership { status, lease, .. } = self.cluster.as_ref()?;
        if status.clock_is_wrong {
            Some("this node's clock is over a second from the database's")
        } else if status.leads && status.leader.is_some() && !lease.holds(now) {
            Some(LAPSED_LEADER)
        } else if !lease.holds(now) || status.leader.is_none() {
            Some("this node has lost the database, or the cluster has no leader")
        } else {
            status.link_trouble.map(|trouble| match trouble {
                ProbeOutcome::NoRoom => "the leader has no room for this node's links",
                _ => "this node cannot reach the leader",
            })
        }
    }

    /// Whether a commit can be confirmed without reaching a standby that could be promoted.
    pub fn failover_can_lose_orders(&self) -> bool {
        let standbys = self.cluster.as_ref().and_then(|cluster| cluster.status.standbys);
        standbys.is_some_and(Standbys::failover_can_lose_orders)
    }

    pub fn leader_address(&self) -> Option<SocketAddr> {
        self.cluster.as_ref()?.status.leader
    }

    /// Whether a request that this node cannot answer is worth keeping until a leader does.
    pub fn can_pass_on(&self, now: Millis) -> bool {
        self.leader_address().is_some() && !self.has_lapsed(now)
    }

    /// Whether this node leads and has been without its lease for too long to keep clients waiting.
    pub fn has_lapsed(&self, now: Millis) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| {
            cluster.status.leads && !cluster.lease.holds(now.saturating_sub(LAPSE_MS))
        })
    }
}

/// One thread's hold on the node's role.
pub struct CurrentRole {
    pub role: Arc<Role>,
    pub view: View,
    /// Whether the present lapse of the leader's lease has been reported.
    has_lapsed: bool,
}

impl CurrentRole {
    pub fn new(published: &ArcSwap<Role>) -> Self {
        Self { role: published.load_full(), view: View::Own, has_lapsed: false }
    }

    /// Returns whether the replies that wait for the journal must be given up: it has been
    /// dropped, or has stalled for too long.
    #[inline]
    pub fn refresh(&mut self, published: &ArcSwap<Role>, now: Millis) -> bool {
        if self.role.cluster.is_none() {
            return false;
        }
        // Only a change touches the reference count, which all the cores share.
        let (latest, mut is_dropped) = (published.load(), false);
        if !Arc::ptr_eq(&latest, &self.role) {
            is_dropped = !Arc::ptr_eq(&latest.catalog, &self.role.catalog);
            self.role = Arc::clone(&latest);
        }
        let had_lapsed = std::mem::replace(&mut self.has_lapsed, self.role.has_lapsed(now));
        is_dropped || (self.has_lapsed && !had_lapsed)
    }

    /// Call it after each read. A process that was frozen in mid-turn must not answer what has
    /// arrived since from what it knew before.
    #[inline]
    pub fn check_view(&mut self, clock: &Clock) {
        if self.role.cluster.is_some() {
            self.view = self.role.view(clock.now());
        }
    }
}
