//! How the nodes hear of each other. None of it decides who may append: the frames' key does.
//!
//! Version 0.1.0 reads and writes the same row during an upgrade. It takes a `leader` that is no
//! address to mean that there is none, holds no lock, and makes no reports.

use std::net::SocketAddr;

use tokio_postgres::Row;

use super::Database;
use super::connection::PATIENCE;
use crate::clock::Millis;
use crate::event::Seq;
use crate::journal::{JournalError, Position};

/// New for each attempt to lead. It tells apart frames that are the same to the byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriterId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaderStatus {
    Preparing,
    Selling(SocketAddr),
    /// The writer of the last frame has stopped answering for good.
    Resigned,
}

/// The cluster at one moment, for a follower.
#[derive(Clone, Copy)]
pub struct Snapshot {
    pub database_now: Millis,
    pub leader: LeaderStatus,
    /// Each beat adds its [`Beat::step`].
    pub beat: i64,
    /// The last event that the database shows, and who wrote it.
    pub latest: Seq,
    pub last_writer: WriterId,
    /// Whether the connection on which that writer beats is open.
    pub leader_is_connected: bool,
    /// The last event that a leader has seen survive a synchronous commit.
    pub confirmed: Seq,
    /// Whether the frame that the follower read last is still there.
    pub has_frame_read: bool,
}

#[derive(Clone, Copy)]
pub struct Beat {
    pub writer: WriterId,
    pub status: LeaderStatus,
    pub confirmed: Seq,
    pub takes_long_lease: bool,
}

impl Beat {
    /// What a beat adds to the count. A follower can tell from any two polls whether a long lease
    /// may have been taken between them, whichever beats it has missed.
    pub fn step(takes_long_lease: bool) -> i64 {
        if takes_long_lease { 1000 } else { 1 }
    }
}

pub struct BeatAccepted {
    pub database_now: Millis,
    /// The count of beats, with this one.
    pub beat: i64,
    /// The terms, as JSON, of sales that followers have in their files.
    pub wanted_sales: Vec<String>,
    /// Whether any follower that has reported lately reaches this leader. `None` if none has.
    pub followers_reach_leader: Option<bool>,
}

#[derive(Clone, Copy)]
pub struct Report {
    pub follower: SocketAddr,
    pub leader: WriterId,
    pub reaches_leader: bool,
}

/// A leader's connection holds the advisory lock whose key is its writer id.
macro_rules! snapshot { () => { "
    SELECT format, leader, beat, confirmed,
        (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
        coalesce(last_frame.last_seq, 0) AS latest,
        coalesce(last_frame.writer, 0) AS last_writer,
        coalesce(NOT pg_try_advisory_xact_lock_shared(last_frame.writer), false) AS is_connected,
        coalesce((
            SELECT last_seq = $1 AND checksum = $2 FROM doorbuster_frames
            WHERE first_seq <= $1 ORDER BY first_seq DESC LIMIT 1
        ), $1 = 0) AS has_frame_read
    FROM doorbuster_cluster LEFT JOIN (
        SELECT last_seq, writer FROM doorbuster_frames ORDER BY first_seq DESC LIMIT 1
    ) AS last_frame ON true" }; }

/// A statement that has waited for the row sees the row anew, but not the frames. So it is
/// `confirmed` that refuses a deposed leader's beat once its successor has made one.
const BEAT: &str = "
    WITH beaten AS (
        UPDATE doorbuster_cluster SET leader = $1, beat = beat + $5, confirmed = $2
        WHERE confirmed <= $2 AND (
            SELECT writer = $3 AND last_seq >= $2 FROM doorbuster_frames
            ORDER BY first_seq DESC LIMIT 1
        ) RETURNING format, beat
    ), wanted AS (
        DELETE FROM doorbuster_wanted_sales WHERE $4 AND EXISTS (SELECT FROM beaten) RETURNING terms
    )
    SELECT format, beat, ARRAY(SELECT terms FROM wanted) AS wanted_sales,
        (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
        (
            SELECT bool_or(reaches_leader) FROM doorbuster_followers
            WHERE leader = $3 AND reported_at > now() - interval '3 seconds'
        ) AS followers_reach_leader,
        CASE WHEN $4 THEN pg_try_advisory_lock($3) END
    FROM beaten";

/// A report goes with a poll, or its round trip could outlast the follower's lease. Reading the
/// other tables can write to the log, which would make the commit wait for the standby.
const REPORT_AND_SNAPSHOT: &str = concat!(
    "WITH departed AS (
        DELETE FROM doorbuster_followers WHERE address IN (
            SELECT address FROM doorbuster_followers
            WHERE address <> $3 AND reported_at < now() - interval '1 minute' FOR UPDATE SKIP LOCKED
        )
    ), reported AS (
        INSERT INTO doorbuster_followers VALUES ($3, $4, $5, now()) ON CONFLICT (address)
        DO UPDATE SET leader = $4, reaches_leader = $5, reported_at = now()
        RETURNING set_config('synchronous_commit', 'off', true)
    )",
    snapshot!()
);

/// It names the writer, so that it stops counting as soon as a successor has written a frame.
fn resignation(writer: WriterId) -> String {
    format!("resigned {}", writer.0)
}

impl Database {
    pub fn snapshot(&mut self, read: Position) -> Result<Snapshot, JournalError> {
        self.poll(read, None)
    }

    /// For a follower that has read up to `read`.
    pub fn poll(
        &mut self,
        read: Position,
        report: Option<Report>,
    ) -> Result<Snapshot, JournalError> {
        if std::mem::take(&mut self.has_beaten) {
            // That lets go of the lock.
            self.disconnect();
        }
        let (seq, checksum) = (read.seq as i64, i64::from(read.checksum));
        let row = match report {
            None => self.query_one(snapshot!(), &[&seq, &checksum])?,
            Some(Report { follower, leader, reaches_leader }) => self.query_one(
                REPORT_AND_SNAPSHOT,
                &[&seq, &checksum, &follower.to_string(), &leader.0, &reaches_leader],
            )?,
        };
        let last_writer = WriterId(row.get("last_writer"));
        let leader = row.get::<_, Option<&str>>("leader").unwrap_or_default();
        Ok(Snapshot {
            database_now: self.check_format_and_read_time(&row)?,
            leader: match leader.parse() {
                Ok(address) => LeaderStatus::Selling(address),
                Err(_) if leader == resignation(last_writer) => LeaderStatus::Resigned,
                Err(_) => LeaderStatus::Preparing,
            },
            beat: row.get("beat"),
            latest: row.get::<_, i64>("latest") as Seq,
            last_writer,
            leader_is_connected: row.get("is_connected"),
            confirmed: row.get::<_, i64>("confirmed") as Seq,
            has_frame_read: row.get("has_frame_read"),
        })
    }

    /// `None` if the last frame is not this writer's.
    pub fn beat(&mut self, beat: Beat) -> Result<Option<BeatAccepted>, JournalError> {
        let (leader, is_selling) = match beat.status {
            LeaderStatus::Preparing => (None, false),
            LeaderStatus::Selling(address) => (Some(address.to_string()), true),
            LeaderStatus::Resigned => (Some(resignation(beat.writer)), false),
        };
        self.has_beaten = true;
        let (confirmed, step) = (beat.confirmed as i64, Beat::step(beat.takes_long_lease));
        let mut rows =
            self.query(BEAT, &[&leader, &confirmed, &beat.writer.0, &is_selling, &step], PATIENCE)?;
        let Some(row) = rows.pop() else { return Ok(None) };
        Ok(Some(BeatAccepted {
            database_now: self.check_format_and_read_time(&row)?,
            beat: row.get("beat"),
            wanted_sales: row.get("wanted_sales"),
            followers_reach_leader: row.get("followers_reach_leader"),
        }))
    }

    /// Asks whoever leads to create a sale.
    pub fn want_sale(&mut self, id: &str, terms: &str) -> Result<(), JournalError> {
        let sql = "INSERT INTO doorbuster_wanted_sales VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.query(sql, &[&id, &terms], PATIENCE).map(drop)
    }

    fn check_format_and_read_time(&self, row: &Row) -> Result<Millis, JournalError> {
        self.check_format(row.get("format"))?;
        Ok(row.get::<_, i64>("now").max(0) as Millis)
    }
}
