//! Replaying what the leader writes, and claiming the lead when it is vacant.

use std::collections::VecDeque;

use super::leading::{Leader, Takeover};
use super::machine::{NodeState, RoundTrip, Transition};
use super::timing::{
    DISCONNECTED_SILENCE_MS, FAILED_PROBES, FOLLOWER_LEASE_MS, NO_CLIENTS_MS, NO_COMPLAINTS_MS,
    POLL_MS, REPORT_MS, RETURN_DELAY_MS, SILENCE_MS, STAND_ASIDE_MS,
};
use super::{Append, Probe, Query, Reply};
use crate::clock::Millis;
use crate::journal::JournalError;
use crate::journal::postgres::{LeaderStatus, Report, SealedFrame, Snapshot, WriterId};

#[derive(Default)]
pub struct Follower {
    pub has_caught_up: bool,
    /// `None` until a poll has been answered on the present connection.
    watch: Option<Watch>,
    /// What is to be sent before the next poll.
    queue: VecDeque<Query>,
    /// From then on, every copy still in use shows the free units that this one does.
    copies_agree_at: Millis,
    next_report_at: Millis,
    /// `None` until the present leader has been probed.
    failed_probes: Option<u32>,
    requests_answered: u64,
    last_client_at: Option<Millis>,
}

/// What the polls have shown of the leader.
struct Watch {
    snapshot: Snapshot,
    asked_at: Millis,
    /// Whether this snapshot has a beat or a frame that the one before had not.
    is_alive: bool,
    silent_since: Millis,
    /// A leader that has ever shown its connection is of a version with the short lease.
    was_connected: bool,
}

impl Watch {
    /// When the last leader is sure to have stopped answering, if nothing more is heard of it.
    fn vacant_at(&self) -> Millis {
        let snapshot = &self.snapshot;
        if snapshot.latest == 0 || snapshot.leader == LeaderStatus::Resigned {
            0
        } else if self.was_connected && !snapshot.leader_is_connected {
            self.silent_since + DISCONNECTED_SILENCE_MS
        } else {
            self.silent_since + SILENCE_MS
        }
    }
}

impl Follower {
    pub fn next_query(&mut self, node: &NodeState) -> Query {
        self.queue.pop_front().unwrap_or(Query::Poll { read: node.replica.end })
    }

    pub fn take_reply(
        &mut self,
        node: &mut NodeState,
        reply: Reply,
        trip: RoundTrip,
    ) -> Result<Transition, JournalError> {
        match reply {
            Reply::Snapshot(snapshot) if !snapshot.has_frame_read => {
                tracing::warn!("the database has lost frames that this node read; rebuilding");
                return Ok(Transition::Rebuild);
            }
            Reply::Snapshot(snapshot) => {
                self.observe(node, snapshot, trip);
                self.catch_up(node, trip.now);
            }
            Reply::Frames(frames) => {
                if node.replica.replay(frames)? {
                    self.copies_agree_at = trip.now + RETURN_DELAY_MS;
                }
                self.catch_up(node, trip.now);
            }
            Reply::Claim { append, won: true } => return Ok(self.take_over(node, &append)),
            Reply::Claim { won: false, .. } | Reply::Beat(_) | Reply::Done => {}
        }
        if !self.queue.is_empty() {
            node.next_query_at = 0;
        }
        Ok(Transition::Stay)
    }

    /// The leader was probably cut off too, and gets its full time to come back.
    pub fn query_failed(&mut self) {
        self.watch = None;
        self.queue.clear();
    }

    fn observe(&mut self, node: &mut NodeState, snapshot: Snapshot, trip: RoundTrip) {
        let mut watch = Watch {
            snapshot,
            asked_at: trip.asked_at,
            is_alive: false,
            silent_since: trip.now,
            was_connected: snapshot.leader_is_connected,
        };
        if let Some(Watch { snapshot: before, silent_since, was_connected, .. }) = self.watch {
            watch.is_alive = (before.beat, before.latest) != (snapshot.beat, snapshot.latest);
            watch.silent_since = if watch.is_alive { trip.now } else { silent_since };
            watch.was_connected |= was_connected && before.last_writer == snapshot.last_writer;
        } else if snapshot.latest > 0 {
            // The database may have just failed over, and another copy may hold erased sales.
            self.copies_agree_at = trip.now + RETURN_DELAY_MS;
        }
        self.watch = Some(watch);

        // Between two leaders the last address stays, so that requests wait for the next.
        // This node's own address is what it left there before a restart or a deposition.
        if let LeaderStatus::Selling(leader) = snapshot.leader
            && ![node.address, node.status.leader].contains(&Some(leader))
            && node.address.is_some()
        {
            tracing::info!(%leader, "following");
            (node.status.leader, node.status.cannot_reach_leader) = (Some(leader), false);
            self.failed_probes = None;
        }
    }

    /// Reads up to the last snapshot, and then acts on it.
    fn catch_up(&mut self, node: &mut NodeState, now: Millis) {
        let watch = self.watch.as_ref().expect("frames are read only after a poll");
        let (snapshot, replica) = (watch.snapshot, &node.replica);
        if replica.end.seq < snapshot.latest {
            return self.queue.push_back(Query::Read { after: replica.end.seq });
        }
        self.has_caught_up = true;
        let journal = replica.catalog.journal();
        journal.advance_to(snapshot.confirmed.clamp(journal.durable(), replica.end.seq));
        // Only while a leader writes to it, or a deposed primary could feed a stale view for ever.
        if watch.is_alive && !node.status.clock_is_wrong {
            replica.lease.set(watch.asked_at + FOLLOWER_LEASE_MS);
        }

        let vacant_at = watch.vacant_at().max(node.gave_way_at.map_or(0, |at| at + STAND_ASIDE_MS));
        node.next_query_at = watch.asked_at + POLL_MS;
        if watch.asked_at < vacant_at {
            node.next_query_at = node.next_query_at.min(vacant_at);
        } else if node.may_lead() && replica.end.seq == snapshot.latest {
            let writer = node.settings.first_writer;
            node.settings.first_writer = WriterId(writer.0.wrapping_add(1));
            let sealed = SealedFrame::without_changes(replica.history.id(), replica.end);
            return self.queue.push_back(Query::Claim(Append { sealed, writer }));
        }
        if watch.is_alive && now >= self.next_report_at {
            self.next_report_at = now + REPORT_MS;
            self.queue.extend(self.report(node, snapshot.last_writer, now).map(Query::Report));
            self.queue.extend(node.missing_sales().map(|terms| Query::Want(terms.clone().into())));
        }
    }

    fn take_over(&self, node: &mut NodeState, claim: &Append) -> Transition {
        let watch = self.watch.as_ref().expect("a claim is made only after a poll");
        node.replica.end = claim.sealed.frame().end;
        node.replica.catalog.journal().advance_to(node.replica.end.seq);
        node.status.cannot_reach_leader = false;
        if node.is_stopping {
            return Transition::Stop;
        }
        let takeover =
            Takeover { last_beat_seen: Some(watch.snapshot.beat), sells_at: self.copies_agree_at };
        Transition::Lead(Leader::new(claim.writer, takeover))
    }

    pub fn probe_done(&mut self, node: &mut NodeState, probe: &Probe, now: Millis) {
        let before = std::mem::replace(&mut self.requests_answered, probe.requests_answered);
        if before != probe.requests_answered {
            self.last_client_at = Some(now);
        }
        if node.status.leader != Some(probe.leader) {
            return;
        }
        let failed = if probe.reached { 0 } else { self.failed_probes.unwrap_or(0) + 1 };
        self.failed_probes = Some(failed.min(FAILED_PROBES));
        let (leader, is_cut_off) = (probe.leader, failed >= FAILED_PROBES);
        match (std::mem::replace(&mut node.status.cannot_reach_leader, is_cut_off), is_cut_off) {
            (false, true) => tracing::warn!(%leader, "cannot reach the leader; failing /healthz"),
            (true, false) => tracing::info!(%leader, "reaching the leader again"),
            _ => {}
        }
    }

    /// A follower complains only if it might do better as the leader.
    fn report(&self, node: &NodeState, leader: WriterId, now: Millis) -> Option<Report> {
        let reaches_leader = self.failed_probes? == 0;
        let complains = node.status.cannot_reach_leader
            && node.may_lead()
            && self.last_client_at.is_some_and(|at| now < at + NO_CLIENTS_MS)
            && node.gave_way_at.is_none_or(|at| now >= at + NO_COMPLAINTS_MS);
        let follower = node.address?;
        (reaches_leader || complains).then_some(Report { follower, leader, reaches_leader })
    }
}
