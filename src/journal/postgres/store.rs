//! Appending a frame. Its first sequence number is the table's key, and so the fence.

use std::time::Duration;

use super::connection::PATIENCE;
use super::{Database, WriterId};
use crate::journal::{Frame, JournalError};

/// The slowest link on which a large frame still arrives in time.
const BYTES_PER_MS: u64 = 5000;

/// Adds nothing if the place is taken, or if a failover has erased the frame before it. That frame
/// must be the last, since archiving frees the keys of earlier ones.
const INSERT: &str = "
    INSERT INTO doorbuster_frames (first_seq, checksum, writer, last_seq, frame)
    SELECT $1::bigint, $2::bigint, $3::bigint, $4::bigint, $5::bytea
    WHERE coalesce((
        SELECT last_seq = $1 - 1 AND checksum = $6 FROM doorbuster_frames
        ORDER BY first_seq DESC LIMIT 1
    ), $1 = 1)
    ON CONFLICT DO NOTHING RETURNING 1";

/// Seeing a frame does not show that the standby has it. A later commit does, since the standby
/// receives them in order. So the frame is read back by a statement that also writes.
const READ_BACK: &str = "
    UPDATE doorbuster_cluster SET beat = beat + 1 WHERE EXISTS (
        SELECT FROM doorbuster_frames WHERE first_seq = $1 AND checksum = $2 AND writer = $3
    ) RETURNING 1";

impl Database {
    /// `true` once the frame is confirmed, and `false` if it can never be this writer's.
    /// After an error the outcome is unknown, and calling again settles it.
    pub fn append(&mut self, frame: &Frame<'_>, writer: WriterId) -> Result<bool, JournalError> {
        let (first, last) = (frame.after.seq as i64 + 1, frame.end.seq as i64);
        let (before, checksum) = (i64::from(frame.after.checksum), i64::from(frame.end.checksum));
        let patience = PATIENCE + Duration::from_millis(frame.bytes.len() as u64 / BYTES_PER_MS);
        let row = [
            &first as _,
            &checksum as _,
            &writer.0 as _,
            &last as _,
            &frame.bytes as _,
            &before as _,
        ];
        Ok(!self.query(INSERT, &row, patience)?.is_empty()
            || !self.query(READ_BACK, &row[..3], PATIENCE)?.is_empty())
    }
}
