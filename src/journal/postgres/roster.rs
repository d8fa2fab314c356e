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

#[derive(Clone, Copy)]
pub struct DatabaseInfo {
    pub now: Millis,
    /// Whether a commit waits for a standby.
    pub has_standby: bool,
}

/// The cluster at one moment, for a follower.
#[derive(Clone, Copy)]
pub struct Snapshot {
    pub database: DatabaseInfo,
    pub leader: LeaderStatus,
    /// How many beats there have been.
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
}

pub struct BeatAccepted {
    pub database: DatabaseInfo,
    /// How many beats there have been, with this one.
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
const SNAPSHOT: &str = "
    SELECT format, leader, beat, confirmed,
        (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
        current_setting('synchronous_standby_names') <> '' AS has_standby,
        coalesce(last_frame.last_seq, 0) AS latest,
        coalesce(last_frame.writer, 0) AS last_writer,
        coalesce(NOT pg_try_advisory_xact_lock_shared(last_frame.writer), false) AS is_connected,
        coalesce((
            SELECT last_seq = $1 AND checksum = $2 FROM doorbuster_frames
            WHERE first_seq <= $1 ORDER BY first_seq DESC LIMIT 1
        ), $1 = 0) AS has_frame_read
    FROM doorbuster_cluster LEFT JOIN (
        SELECT last_seq, writer FROM doorbuster_frames ORDER BY first_seq DESC LIMIT 1
    ) AS last_frame ON true";

/// A statement that has waited for the row sees the row anew, but not the frames. So it is
/// `confirmed` that refuses a deposed leader's beat once its successor has made one.
const BEAT: &str = "
    WITH beaten AS (
        UPDATE doorbuster_cluster SET leader = $1, beat = beat + 1, confirmed = $2
        WHERE confirmed <= $2 AND (
            SELECT writer = $3 AND last_seq >= $2 FROM doorbuster_frames
            ORDER BY first_seq DESC LIMIT 1
        ) RETURNING format, beat
    ), wanted AS (
        DELETE FROM doorbuster_wanted_sales WHERE $4 AND EXISTS (SELECT FROM beaten) RETURNING terms
    )
    SELECT format, beat, ARRAY(SELECT terms FROM wanted) AS wanted_sales,
        (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS now,
        current_setting('synchronous_standby_names') <> '' AS has_standby,
        (
            SELECT bool_or(reaches_leader) FROM doorbuster_followers
            WHERE leader = $3 AND reported_at > now() - interval '3 seconds'
        ) AS followers_reach_leader,
        CASE WHEN $4 THEN pg_try_advisory_lock($3) END
    FROM beaten";

const REPORT: &str = "
    WITH departed AS (
        DELETE FROM doorbuster_followers WHERE address IN (
            SELECT address FROM doorbuster_followers
            WHERE address <> $1 AND reported_at < now() - interval '1 minute' FOR UPDATE SKIP LOCKED
        )
    )
    INSERT INTO doorbuster_followers VALUES ($1, $2, $3, now()) ON CONFLICT (address)
    DO UPDATE SET leader = $2, reaches_leader = $3, reported_at = now()";

/// It names the writer, so that it stops counting as soon as a successor has written a frame.
fn resignation(writer: WriterId) -> String {
    format!("resigned {}", writer.0)
}

impl Database {
    /// For a follower that has read up to `read`.
    pub fn snapshot(&mut self, read: Position) -> Result<Snapshot, JournalError> {
        if std::mem::take(&mut self.has_beaten) {
            // That lets go of the lock.
            self.disconnect();
        }
        let row = self.query_one(SNAPSHOT, &[&(read.seq as i64), &i64::from(read.checksum)])?;
        let last_writer = WriterId(row.get("last_writer"));
        let leader = row.get::<_, Option<&str>>("leader").unwrap_or_default();
        Ok(Snapshot {
            database: self.read_info(&row)?,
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
        let confirmed = beat.confirmed as i64;
        let mut rows =
            self.query(BEAT, &[&leader, &confirmed, &beat.writer.0, &is_selling], PATIENCE)?;
        let Some(row) = rows.pop() else { return Ok(None) };
        Ok(Some(BeatAccepted {
            database: self.read_info(&row)?,
            beat: row.get("beat"),
            wanted_sales: row.get("wanted_sales"),
            followers_reach_leader: row.get("followers_reach_leader"),
        }))
    }

    pub fn report(&mut self, report: Report) -> Result<(), JournalError> {
        let address = report.follower.to_string();
        self.query(REPORT, &[&address, &report.leader.0, &report.reaches_leader], PATIENCE)
            .map(drop)
    }

    /// Asks whoever leads to create a sale.
    pub fn want_sale(&mut self, id: &str, terms: &str) -> Result<(), JournalError> {
        let sql = "INSERT INTO doorbuster_wanted_sales VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.query(sql, &[&id, &terms], PATIENCE).map(drop)
    }

    fn read_info(&self, row: &Row) -> Result<DatabaseInfo, JournalError> {
        self.check_format(row.get("format"))?;
        let now = row.get::<_, i64>("now").max(0) as Millis;
        Ok(DatabaseInfo { now, has_standby: row.get("has_standby") })
    }
}
