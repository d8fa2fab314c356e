//! Archiving a seed's sale, through crashes.

use super::Kept;
use super::process::{JOURNAL_ID, Process};
use super::run::Run;
use crate::event::{Event, Seq};
use crate::journal::JournalError;
use crate::journal::files::{self, Disk, FileHistory};
use crate::sale::Refusal;
use crate::upkeep::{Archive, Survey};

impl Run<'_> {
    pub fn archive(&mut self) -> Kept {
        let archive = Archive { disk: self.disk.beside("archive").shared(), id: JOURNAL_ID };
        let (before, last_seq) = (self.read_through(&archive)?, self.witness.events.len() as Seq);
        for attempt in 1.. {
            self.plan_fault(60 * attempt);
            let error = self.try_archiving(&archive).err();
            let is_done = error.is_none();
            self.crash(error)?;
            promise!(self.read_through(&archive)? == before, "archiving changed the history");
            if is_done {
                break;
            }
            self.see("a crash in archiving");
        }
        let process = Process::recover(self.host, &self.disk, &mut self.rng);
        let catalog = process.map_err(|error| error.to_string())?.catalog;
        promise!(catalog.journal().durable() > last_seq, "sequence numbers went back");
        let found = catalog.with_sale("drop", |_| Ok(()));
        promise!(found == Err(Refusal::Archived), "the sale has no tombstone");
        let names = self.disk.list().unwrap();
        let segments = names.iter().filter(|name| name.ends_with(".log")).count();
        promise!(segments == 1, "old segments are left: {names:?}");
        Ok(())
    }

    fn try_archiving(&self, archive: &Archive) -> Result<(), JournalError> {
        let (journal, mut survey) = (self.disk.shared(), Survey::default());
        files::recover(journal.clone(), JOURNAL_ID, &mut |seq, event| survey.note(seq, event))?;
        if survey.sales.is_empty() {
            return Ok(());
        }
        archive.take(&journal, &survey, &["drop"], self.now)
    }

    /// The events as `export` and `audit` find them.
    fn read_through(&self, archive: &Archive) -> Kept<Vec<u8>> {
        let mut events = Vec::new();
        let mut note = |seq: Seq, event: &Event<'_>| {
            if !matches!(event, Event::Skip { .. }) {
                events.extend(seq.to_le_bytes());
                event.encode(&mut events);
            }
            Ok(())
        };
        FileHistory::open(self.disk.shared())
            .and_then(|history| archive.replay_with(&history, |_| true, &mut note))
            .map_err(|error| error.to_string())?;
        Ok(events)
    }
}
