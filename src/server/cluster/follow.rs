//! Replaying what the leader writes, and taking over when it falls silent.

use super::{FOLLOWER_LEASE_MS, Member, RETRY, Replica, TAKEOVER_SILENCE_MS, missing_sales};
use crate::api::Leader;
use crate::clock::Millis;
use crate::event::{Event, Seq};
use crate::journal::postgres::{Database, News, WriterId};
use crate::journal::{Frame, JournalError};
use crate::server::random;

const ASK_AGAIN_MS: u64 = 1000;

/// What has been heard of the leader.
#[derive(Default)]
struct Watch {
    /// Its beat and its last event, and when they were first seen.
    last: Option<((i64, Seq), Millis)>,
    asked_for_sales_at: Millis,
}

enum Step {
    Wait,
    StartOver,
    TakeOver,
}

impl Member {
    /// Returns once this node has written the journal's last frame, or `None` when it must stop.
    pub(super) fn follow(
        &self,
        database: &mut Database,
        replica: &mut Replica,
    ) -> anyhow::Result<Option<WriterId>> {
        let mut watch = Watch::default();
        while !self.is_stopping() {
            let outcome = match self.listen(database, replica, &mut watch) {
                Ok(Step::Wait) => Ok(()),
                Ok(Step::StartOver) => {
                    tracing::warn!("the database has lost frames that this node read; rebuilding");
                    self.start_over(replica)?;
                    Ok(())
                }
                Ok(Step::TakeOver) => {
                    let writer = WriterId(i64::from_le_bytes(random()?));
                    match self.take_over(database, replica, writer) {
                        Ok(true) => return Ok(Some(writer)),
                        lost => lost.map(drop),
                    }
                }
                Err(error) => Err(error),
            };
            match outcome {
                Ok(()) => {}
                Err(error @ JournalError::Io { .. }) => {
                    self.notices.database_failed(&error);
                    // The leader was probably cut off too, and gets its full time to come back.
                    watch.last = None;
                }
                Err(error) => return Err(error.into()),
            }
            std::thread::sleep(RETRY);
        }
        Ok(None)
    }

    fn listen(
        &self,
        database: &mut Database,
        replica: &mut Replica,
        watch: &mut Watch,
    ) -> Result<Step, JournalError> {
        let asked_at = self.node.clock.now();
        let news = database.news(replica.end)?;
        self.notices.database_answered(news.replicated);
        if !news.on_course {
            return Ok(Step::StartOver);
        }
        let signs = (news.beat, news.latest);
        let is_alive = watch.last.is_some_and(|(before, _)| before != signs);
        watch.last.take_if(|_| is_alive);
        let (_, silent_since) = *watch.last.get_or_insert((signs, self.node.clock.now()));
        let is_silent = asked_at >= silent_since + TAKEOVER_SILENCE_MS;
        self.heed(replica, &news, is_silent);

        while replica.end.seq < news.latest {
            if self.is_stopping() {
                return Ok(Step::Wait);
            }
            replica.read_more(database)?;
        }
        let journal = replica.catalog.journal();
        journal.advance_to(news.confirmed.clamp(journal.durable(), replica.end.seq));
        // Only while a leader writes to it, or a deposed primary could feed a stale view for ever.
        if is_alive {
            replica.lease.extend_to(asked_at + FOLLOWER_LEASE_MS);
        }
        if is_alive && asked_at >= watch.asked_for_sales_at + ASK_AGAIN_MS {
            watch.asked_for_sales_at = asked_at;
            for terms in missing_sales(&self.cluster.config, &replica.catalog) {
                database.want_sale(&terms.id, &terms.to_json())?;
            }
        }
        let is_vacant = (is_silent || news.latest == 0) && replica.end.seq == news.latest;
        Ok(if is_vacant { Step::TakeOver } else { Step::Wait })
    }

    fn heed(&self, replica: &mut Replica, news: &News, is_silent: bool) {
        // This node's own address is what it left there before a restart or a deposition.
        let address = news.leader.filter(|&address| address != self.address && !is_silent);
        let leader = address.map_or(Leader::Unknown, Leader::At);
        if std::mem::replace(&mut replica.leader, leader) != leader {
            self.assume(replica.role());
            if let Some(leader) = address {
                tracing::info!(%leader, "following");
            }
        }
    }

    /// The frame changes no sale, so it does no harm whoever turns out to have written it.
    fn take_over(
        &self,
        database: &mut Database,
        replica: &mut Replica,
        writer: WriterId,
    ) -> Result<bool, JournalError> {
        let (mut bytes, after) = (Frame::blank(), replica.end);
        Event::Skip { count: 1 }.encode(&mut bytes);
        let frame = Frame::seal(&mut bytes, self.cluster.identity.id, after, after.seq + 1);
        let won = database.append(&frame, writer)?;
        if won {
            replica.end = frame.end;
            replica.catalog.journal().advance_to(frame.end.seq);
        }
        Ok(won)
    }
}
