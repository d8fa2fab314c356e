//! Moving finished sales out of the journal, one file each, and reading them back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Survey;
use crate::clock::Millis;
use crate::event::Event;
use crate::journal::files::{self, Disk, Draft, FileHistory};
use crate::journal::{History, JournalError, JournalId, Visitor};

/// One journal's archive. A file counts only once the journal holds its sale's tombstone.
pub struct Archive {
    pub disk: Arc<dyn Disk>,
    pub id: JournalId,
}

impl Archive {
    /// Where the sale's file is.
    pub fn place(&self, sale: &str) -> String {
        self.disk.place(&self.name(sale))
    }

    /// The journal's id keeps a new journal from overwriting an old one's sale of the same name.
    fn name(&self, sale: &str) -> String {
        format!("sale-{sale}.{}.log", hex::encode(&self.id.0[..4]))
    }

    /// Moves `sales` here from `journal`, which has been recovered into `survey`.
    pub fn take(
        &self,
        journal: &Arc<dyn Disk>,
        survey: &Survey,
        sales: &[&str],
        now: Millis,
    ) -> Result<(), JournalError> {
        let mut files = BTreeMap::new();
        for (sale, standing) in survey.sales.iter().filter(|(id, _)| sales.contains(&id.as_str())) {
            self.check_replaceable(sale, standing.events)?;
            let file = Draft::file(&*self.disk, self.name(sale), self.id)?;
            files.insert(sale.as_str(), (standing.number, file));
        }
        let mut rest = Draft::journal(&**journal, self.id)?;
        FileHistory::open(journal.clone())?.replay(&mut |seq, event| {
            let file = event.sale().and_then(|sale| files.get_mut(sale));
            match file {
                Some((_, file)) => file.put(seq, event),
                None => rest.put(seq, event),
            }
            Ok(())
        })?;
        let mut seq = survey.last_seq;
        for (sale, (number, mut file)) in files {
            let tombstone = Event::SaleArchived { at: now, sale, number, by: None };
            seq += 1;
            rest.put(seq, &tombstone);
            file.put(seq, &tombstone);
            file.publish(seq + 1)?;
        }
        rest.publish(seq + 1)?;
        files::recover(journal.clone(), self.id, &mut |_, _| Ok(())).map(drop)
    }

    /// An interrupted run leaves a file that may be replaced. One with more events than the journal
    /// has means that the journal was restored from an older backup.
    fn check_replaceable(&self, sale: &str, events: u64) -> Result<(), JournalError> {
        let mut found = 0;
        self.replay_sale(sale, &mut |_, _| {
            found += 1;
            Ok(())
        })?;
        if found > events {
            let place = self.place(sale);
            let problem = format!("{place} holds more of its sale than the journal; move it away");
            return Err(JournalError::Invalid(problem));
        }
        Ok(())
    }

    /// Replays `history`. In place of the tombstone of a `wanted` sale come its archived events,
    /// under their old sequence numbers.
    pub fn replay_with(
        &self,
        history: &dyn History,
        wanted: impl Fn(&str) -> bool,
        visit: &mut Visitor<'_>,
    ) -> Result<(), JournalError> {
        let mut failure = None;
        let replayed = history.replay(&mut |seq, event| match *event {
            Event::SaleArchived { sale, .. } if wanted(sale) => {
                match self.replay_sale(sale, visit) {
                    Ok(true) => Ok(()),
                    Ok(false) => {
                        let missing = self.place(sale);
                        tracing::warn!(sale, missing, "leaving out an archived sale");
                        visit(seq, event)
                    }
                    Err(error) => Err(failure.insert(error).to_string()),
                }
            }
            _ => visit(seq, event),
        });
        failure.map_or(replayed, Err)
    }

    /// Returns whether the sale's file is there.
    fn replay_sale(&self, sale: &str, visit: &mut Visitor<'_>) -> Result<bool, JournalError> {
        let (name, mut is_whole) = (self.name(sale), false);
        if !self.disk.has(&name)? {
            return Ok(false);
        }
        files::replay_file(self.disk.clone(), &name, self.id, &mut |seq, event| match *event {
            Event::Skip { .. } => Ok(()),
            Event::SaleArchived { sale: named, .. } => {
                is_whole = named == sale;
                Ok(())
            }
            _ => visit(seq, event),
        })?;
        let cut_short = || format!("{} is cut short; restore it from a backup", self.place(sale));
        if is_whole { Ok(true) } else { Err(JournalError::Invalid(cut_short())) }
    }
}
