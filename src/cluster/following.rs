//! Replaying what the leader writes, and claiming the lead when it is vacant.

use std::collections::VecDeque;

use super::leading::{Leader, Takeover};
use super::machine::{NodeState, RoundTrip, Transition};
use super::reach::Reach;
use super::timing::{
    DISCONNECTED_SILENCE_MS, FOLLOWER_LEASE_MS, NO_CLIENTS_MS, NO_COMPLAINTS_MS, POLL_MS,
    POLL_PAUSE_MS, REPORT_MS, RETURN_DELAY_MS, SILENCE_MS, STAND_ASIDE_MS,
};
use super::{Append, Probe, Query, Reply};
use crate::clock::Millis;
use crate::journal::JournalError;
use crate::journal::postgres::{Beat, LeaderStatus, Report, SealedFrame, Snapshot, WriterId};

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
    /// Goes with the next poll.
    report: Option<Report>,
    reach: Reach,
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
    /// Any long lease that it has taken began before this.
    long_lease_seen_at: Millis,
}

impl Watch {
    /// When the last leader is sure to have stopped answering, if nothing more is heard of it.
    fn vacant_at(&self) -> Millis {
        let snapshot = &self.snapshot;
        if snapshot.latest == 0 || snapshot.leader == LeaderStatus::Resigned {
            0
        } else if self.was_connected && !snapshot.leader_is_connected {
            (self.silent_since + DISCONNECTED_SILENCE_MS).max(self.long_lease_seen_at + SILENCE_MS)
        } else {
            self.silent_since + SILENCE_MS
        }
    }
}

impl Follower {
    pub fn next_query(&mut self, node: &NodeState) -> Query {
        let poll = || Query::Poll { read: node.replica.end, report: self.report.take() };
        self.queue.pop_front().unwrap_or_else(poll)
    }

    pub fn take_reply(
        &mut self,
        node: &mut NodeState,
        reply: Reply,
        trip: RoundTrip,
    ) -> Result<Transition, JournalError> {
        match reply {
            Reply::Snapshot(snapshot) if !snapshot.has_frame_read => {
                return Ok(rebuild());
            }
            Reply::Snapshot(snapshot) => {
                self.observe(node, snapshot, trip);
                self.catch_up(node, trip.now);
            }
            Reply::Frames(frames) => {
                match node.replica.replay(frames) {
                    Err(JournalError::Rewritten) => return Ok(rebuild()),
                    Ok(true) => self.copies_agree_at = trip.now + RETURN_DELAY_MS,
                    replayed => _ = replayed?,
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
        (self.watch, self.report) = (None, None);
        self.queue.clear();
        self.reach.database_failed();
    }

    fn observe(&mut self, node: &mut NodeState, snapshot: Snapshot, trip: RoundTrip) {
        let mut watch = Watch {
            snapshot,
            asked_at: trip.asked_at,
            is_alive: false,
            silent_since: trip.now,
            was_connected: snapshot.leader_is_connected,
            long_lease_seen_at: trip.now,
        };
        let mut has_beaten = false;
        if let Some(last) = &self.watch {
            let Watch { snapshot: before, silent_since, was_connected, .. } = *last;
            watch.is_alive = (before.beat, before.latest) != (snapshot.beat, snapshot.latest);
            watch.silent_since = if watch.is_alive { trip.now } else { silent_since };
            watch.was_connected |= was_connected && before.last_writer == snapshot.last_writer;
            if snapshot.beat - before.beat < Beat::step(true) {
                watch.long_lease_seen_at = last.long_lease_seen_at;
            }
            has_beaten = before.beat != snapshot.beat && before.last_writer == snapshot.last_writer;
        } else if snapshot.latest > 0 {
            // The database may have just failed over, and another copy may hold erased sales.
            self.copies_agree_at = trip.now + RETURN_DELAY_MS;
        }
        self.watch = Some(watch);

        self.reach.observe(&snapshot);
        node.status.link_trouble = self.reach.trouble;

        // Between two leaders the last address stays, so that requests wait for the next.
        let LeaderStatus::Selling(leader) = snapshot.leader else { return };
        let Some(own) = node.address.filter(|_| node.status.leader != Some(leader)) else { return };
        if leader != own {
            tracing::info!(%leader, "following");
        } else if has_beaten {
            // One of the two is wrong, and the probes will tell whether it is the leader.
            tracing::warn!(%leader, "the leader advertises this node's own address; check `advertise`");
        } else {
            // This node left it there, before a restart or a deposition.
            return;
        }
        node.status.leader = Some(leader);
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
        node.next_query_at = (watch.asked_at + POLL_MS).max(now + POLL_PAUSE_MS);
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
            self.report = self.report(node, snapshot.last_writer, now);
            self.queue.extend(node.missing_sales().map(|terms| Query::Want(terms.clone().into())));
        }
    }

    fn take_over(&self, node: &mut NodeState, claim: &Append) -> Transition {
        let watch = self.watch.as_ref().expect("a claim is made only after a poll");
        node.replica.end = claim.sealed.frame().end;
        node.replica.catalog.journal().advance_to(node.replica.end.seq);
        node.status.link_trouble = None;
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
        self.reach.probe_done(probe);
        node.status.link_trouble = self.reach.trouble;
    }

    /// A follower complains only if it might do better as the leader.
    fn report(&self, node: &NodeState, leader: WriterId, now: Millis) -> Option<Report> {
        let reaches_leader = self.reach.reaches_leader()?;
        let may_complain = node.may_lead()
            && self.last_client_at.is_some_and(|at| now < at + NO_CLIENTS_MS)
            && node.gave_way_at.is_none_or(|at| now >= at + NO_COMPLAINTS_MS);
        let follower = node.address?;
        (reaches_leader || may_complain).then_some(Report { follower, leader, reaches_leader })
    }
}

fn rebuild() -> Transition {
    tracing::warn!("frames that this node read are lost or archived; rebuilding");
    Transition::Rebuild
}
