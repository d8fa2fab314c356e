//! Writing chosen events to a new file, which takes its name in one step or not at all.

use super::segment::{self, HEADER_BYTES};
use super::{Disk, DiskFile};
use crate::event::{Event, Seq};
use crate::journal::{Frame, JournalError, JournalId, Position, frame};

const FRAME_BYTES: usize = 64 << 10;

pub struct Draft<'a> {
    disk: &'a dyn Disk,
    name: String,
    file: Box<dyn DiskFile>,
    id: JournalId,
    /// Where the frames written so far end, in the file and in the journal.
    offset: u64,
    end: Position,
    frame: Vec<u8>,
    last_seq: Seq,
    /// The first failed write, kept for [`Self::publish`] so that adding an event cannot fail.
    written: Result<(), JournalError>,
}

impl<'a> Draft<'a> {
    /// A replacement for the whole journal in `disk`. It must end later than that journal does,
    /// and [`super::recover`] must follow it, to remove the old segments.
    pub fn journal(disk: &'a dyn Disk, id: JournalId) -> Result<Self, JournalError> {
        Self::file(disk, segment::name_after(0), id)
    }

    pub fn file(disk: &'a dyn Disk, name: String, id: JournalId) -> Result<Self, JournalError> {
        let (draft, end) = (format!("{name}.tmp"), Position::default());
        let file = disk.create(&draft).map_err(disk.failed("create", &draft))?;
        let header = segment::encode_header(id, end);
        let written = file.write_all_at(&header, 0).map_err(disk.failed("write", &draft));
        let (offset, frame) = (HEADER_BYTES, Frame::blank());
        Ok(Self { disk, name, file, id, offset, end, frame, last_seq: 0, written })
    }

    /// Adds `event` as number `seq`, which is above all before it. Each gap becomes one skip.
    pub fn put(&mut self, seq: Seq, event: &Event<'_>) {
        if matches!(event, Event::Skip { .. }) {
            return;
        }
        self.skip_to(seq - 1);
        event.encode(&mut self.frame);
        self.last_seq = seq;
        if self.frame.len() >= FRAME_BYTES {
            self.write_frame();
        }
    }

    /// Ends the file at `seq` with a frame that holds no event, and gives it its name. Damage to
    /// the last events can then never pass for a torn write.
    pub fn publish(mut self, seq: Seq) -> Result<(), JournalError> {
        self.write_frame();
        self.skip_to(seq);
        self.write_frame();
        let Self { disk, name, file, written, .. } = self;
        let draft = format!("{name}.tmp");
        if let Err(error) = written.and_then(|()| file.sync().map_err(disk.failed("sync", &draft)))
        {
            // It would hold on to the last of a full disk. If it stays, the next run replaces it.
            let _ = disk.remove(&draft);
            return Err(error);
        }
        disk.rename(&draft, &name).and_then(|()| disk.sync()).map_err(disk.failed("create", &name))
    }

    fn skip_to(&mut self, seq: Seq) {
        if seq > self.last_seq {
            Event::Skip { count: seq - self.last_seq }.encode(&mut self.frame);
            self.last_seq = seq;
        }
    }

    fn write_frame(&mut self) {
        if self.last_seq > self.end.seq && self.written.is_ok() {
            let frame = Frame::seal(&mut self.frame, self.id, self.end, self.last_seq);
            let written = self.file.write_all_at(frame.bytes, self.offset);
            self.written = written.map_err(self.disk.failed("write", &self.name));
            (self.offset, self.end) = (self.offset + frame.bytes.len() as u64, frame.end);
        }
        self.frame.truncate(frame::HEADER_BYTES);
    }
}
