//! Appending frames to segment files.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::segment::{HEADER_BYTES, Segment};
use super::{Disk, DiskFile};
use crate::journal::{Frame, JournalError, JournalId, Position, Store};

const SEGMENT_BYTES: u64 = 32 << 20;
/// Zeros are synced in steps this small so that they never hold up a batch's sync for long.
const FILL_STEP_BYTES: u64 = 256 << 10;

/// A file of zeros, ready to become a segment. Overwriting zeros changes no file system metadata,
/// which makes a sync much cheaper than one after an append.
pub struct ZeroedFile {
    name: String,
    file: Box<dyn DiskFile>,
    length: u64,
}

impl ZeroedFile {
    /// The size of the `count`th such file. Early ones are small, to be ready soon after start-up.
    pub fn usual_length(count: u64) -> u64 {
        SEGMENT_BYTES >> 3_u64.saturating_sub(count)
    }

    pub fn prepare(disk: &dyn Disk, count: u64, length: u64) -> io::Result<Self> {
        let name = format!("spare-{count}.tmp");
        let file = disk.create(&name)?;
        let zeros = vec![0; FILL_STEP_BYTES.min(length) as usize];
        let filled = (0..length).step_by(FILL_STEP_BYTES as usize).try_for_each(|offset| {
            file.write_all_at(&zeros, offset)?;
            file.sync()
        });
        // A half-made one would hold on to the last of a full disk.
        filled.or_else(|error| disk.remove(&name).and(Err(error)))?;
        Ok(Self { name, file, length })
    }
}

pub struct FileStore {
    disk: Arc<dyn Disk>,
    segment: Segment,
    offset: u64,
    /// The segment is zeros from `offset` up to here.
    length: u64,
    zeroed_files: Option<Receiver<ZeroedFile>>,
    end: Position,
}

impl FileStore {
    pub(super) fn new(
        disk: Arc<dyn Disk>,
        segment: Segment,
        offset: u64,
        length: u64,
        end: Position,
    ) -> Self {
        Self { disk, segment, offset, length, zeroed_files: None, end }
    }

    pub fn id(&self) -> JournalId {
        self.segment.id
    }

    /// Where the last frame ends.
    pub fn end(&self) -> Position {
        self.end
    }

    /// Where to hand in zeroed files, `waiting` of which may queue before a send blocks.
    /// Without any the store still works, only with slower syncs.
    pub fn accept_zeroed_files(&mut self, waiting: usize) -> SyncSender<ZeroedFile> {
        let (sender, receiver) = mpsc::sync_channel(waiting);
        self.zeroed_files = Some(receiver);
        sender
    }

    fn start_next_segment(&mut self) -> Result<(), JournalError> {
        let (disk, id) = (&*self.disk, self.id());
        (self.segment, self.length) =
            match self.zeroed_files.as_ref().and_then(|s| s.try_recv().ok()) {
                Some(ZeroedFile { name, file, length }) => {
                    (Segment::publish(disk, &name, file, id, self.end)?, length)
                }
                None if self.offset >= 2 * SEGMENT_BYTES => {
                    (Segment::create(disk, id, self.end)?, 0)
                }
                None => return Ok(()),
            };
        self.offset = HEADER_BYTES;
        Ok(())
    }
}

impl Store for FileStore {
    fn append(&mut self, frame: &Frame<'_>) -> Result<(), JournalError> {
        let frame_length = frame.bytes.len() as u64;
        if self.offset + frame_length > self.length && self.offset > HEADER_BYTES {
            self.start_next_segment()?;
        }
        let Segment { file, name, .. } = &self.segment;
        file.write_all_at(frame.bytes, self.offset).map_err(self.disk.failed("write", name))?;
        file.sync().map_err(self.disk.failed("sync", name))?;
        self.offset += frame_length;
        self.end = frame.end;
        Ok(())
    }
}
