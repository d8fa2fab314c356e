//! How the nodes hear of each other. None of it decides who may append: the frames' key does.

use std::net::SocketAddr;

use super::Database;
use super::connection::PATIENCE;
use crate::event::Seq;
use crate::journal::{JournalError, Position};

/// Random, and new for each attempt to lead. It tells apart frames that are the same to the byte.
#[derive(Clone, Copy)]
pub struct WriterId(pub i64);

/// One snapshot of the cluster, for a follower.
pub struct News {
    pub leader: Option<SocketAddr>,
    pub beat: i64,
    /// The last event that the database shows.
    pub latest: Seq,
    /// The last event that a leader has seen survive a synchronous commit.
    pub confirmed: Seq,
    /// Whether the frame that the follower read last is still there.
    pub on_course: bool,
    /// Whether a commit waits for a standby.
    pub replicated: bool,
}

const NEWS: &str = "
    SELECT leader, beat, confirmed,
        coalesce((SELECT last_seq FROM doorbuster_frames ORDER BY first_seq DESC LIMIT 1), 0),
        coalesce((
            SELECT last_seq = $1 AND checksum = $2 FROM doorbuster_frames
            WHERE first_seq <= $1 ORDER BY first_seq DESC LIMIT 1
        ), $1 = 0),
        current_setting('synchronous_standby_names') <> ''
    FROM doorbuster_cluster";

const BEAT: &str = "
    WITH beaten AS (
        UPDATE doorbuster_cluster SET leader = $1, beat = beat + 1, confirmed = $2
        WHERE (
            SELECT writer = $3 AND last_seq >= $2 FROM doorbuster_frames
            ORDER BY first_seq DESC LIMIT 1
        ) RETURNING 1
    ), wanted AS (
        DELETE FROM doorbuster_wanted_sales WHERE EXISTS (SELECT FROM beaten) RETURNING terms
    )
    SELECT ARRAY(SELECT terms FROM wanted), current_setting('synchronous_standby_names') <> ''
    FROM beaten";

/// What a leader learns from a beat.
pub struct Echo {
    /// The terms, as JSON, of sales that followers have in their files.
    pub wanted_sales: Vec<String>,
    pub replicated: bool,
}

impl Database {
    /// For a follower that has read up to `read`.
    pub fn news(&mut self, read: Position) -> Result<News, JournalError> {
        let row = self.query_one(NEWS, &[&(read.seq as i64), &i64::from(read.checksum)])?;
        Ok(News {
            leader: row.get::<_, Option<&str>>(0).and_then(|address| address.parse().ok()),
            beat: row.get(1),
            confirmed: row.get::<_, i64>(2) as Seq,
            latest: row.get::<_, i64>(3) as Seq,
            on_course: row.get(4),
            replicated: row.get(5),
        })
    }

    /// Says that `writer` leads, at `address`. `None` if the last frame is not its own.
    pub fn beat(
        &mut self,
        writer: WriterId,
        address: SocketAddr,
        confirmed: Seq,
    ) -> Result<Option<Echo>, JournalError> {
        let parameters = [&address.to_string() as _, &(confirmed as i64) as _, &writer.0 as _];
        let row = self.query(BEAT, &parameters, PATIENCE)?.pop();
        Ok(row.map(|row| Echo { wanted_sales: row.get(0), replicated: row.get(1) }))
    }

    /// Asks whoever leads to create a sale.
    pub fn want_sale(&mut self, id: &str, terms: &str) -> Result<(), JournalError> {
        let sql = "INSERT INTO doorbuster_wanted_sales VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.query(sql, &[&id, &terms], PATIENCE).map(drop)
    }
}
