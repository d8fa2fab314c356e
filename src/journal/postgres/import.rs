//! Copying a whole journal into a database that has none.

use std::time::Duration;

use super::{Database, Identity};
use crate::journal::files::FORMAT_VERSION;
use crate::journal::{Frames, JournalError, Position};

const BATCH_BYTES: usize = 4 << 20;
const BATCH_PATIENCE: Duration = Duration::from_secs(120);
const INSERT: &str = "
    INSERT INTO doorbuster_frames (first_seq, last_seq, checksum, frame, writer)
    SELECT *, 0 FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bytea[])";

/// All of it or none, frame for frame, so that sinks' and feeds' cursors stay good.
/// Returns where it ends.
pub fn import(
    database: &mut Database,
    identity: &Identity,
    frames: &mut dyn Frames,
) -> Result<Position, JournalError> {
    database.create_tables()?;
    // An error closes the connection, which rolls this back.
    database.script("BEGIN", BATCH_PATIENCE)?;
    if !database.propose(identity, FORMAT_VERSION)? {
        return Err(JournalError::Invalid(format!("{} already has one", database.name())));
    }
    let mut end = Position::default();
    loop {
        let (mut firsts, mut lasts, mut checksums, mut all) = (vec![], vec![], vec![], vec![]);
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(frame) = frames.next_frame()?
        {
            firsts.push(frame.after.seq as i64 + 1);
            lasts.push(frame.end.seq as i64);
            checksums.push(i64::from(frame.end.checksum));
            all.push(frame.bytes.to_vec());
            (bytes, end) = (bytes + frame.bytes.len(), frame.end);
        }
        if all.is_empty() {
            return database.script("COMMIT", BATCH_PATIENCE).map(|()| end);
        }
        database.query(INSERT, &[&firsts, &lasts, &checksums, &all], BATCH_PATIENCE)?;
    }
}
