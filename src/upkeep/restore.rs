//! Putting a backup in the place of a data directory's journal and archive.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};

use super::Survey;
use super::backup::{
    ARCHIVE, JOURNAL, MANIFEST, Manifest, copy, create_folders, folder, logs_in, open,
};
use crate::clock::{Millis, rfc3339};
use crate::event::{Control, DrawSecret, Event, Seq};
use crate::journal::files::{Draft, FileHistory};
use crate::journal::{History, JournalId};
use crate::terms::SaleTerms;

/// In the data directory while its folders are swapped. A server that found no journal there
/// would begin a new one, and sell everything again.
pub const RESTORING: &str = "restore-unfinished";
const STAGE: &str = "restore.tmp";
/// A JavaScript reader of the feed counts exactly up to twice this.
const HIGHEST_JUMP: Seq = 1 << 52;

#[derive(Default)]
pub struct Restored {
    pub paused: Vec<String>,
    /// The config's sales that the backup lacks. They are among the paused.
    pub created: Vec<String>,
    /// Where the old journal and archive went, if there were any.
    pub aside: Option<PathBuf>,
    /// Whether the old journal had another id than the backup's.
    pub replaced_another: bool,
    /// An earlier restore undid the events after this one, and the backup brings some of them back.
    pub revived_after: Option<Seq>,
}

/// What can be read of the journal that is being replaced.
#[derive(Default)]
struct OldJournal {
    id: Option<JournalId>,
    last_seq: Seq,
    /// The least that any of its restores since the backup kept.
    least_kept: Option<Seq>,
}

impl OldJournal {
    fn read(data_dir: &Path, backup_ends_at: Seq) -> Self {
        let mut old = Self::default();
        // It may well be damaged or gone, which is why it is being replaced.
        let _ = FileHistory::open(folder(data_dir.join(JOURNAL))).and_then(|history| {
            old.id = Some(history.id());
            history.replay(&mut |seq, event| {
                old.last_seq = seq - 1 + event.span();
                if let Event::Restored { kept, .. } = *event
                    && seq > backup_ends_at
                {
                    old.least_kept = Some(old.least_kept.map_or(kept, |least| least.min(kept)));
                }
                Ok(())
            })
        });
        old
    }
}

/// `manifest` shows that `backup` has been verified. `sales` are the config's.
pub fn restore(
    backup: &Path,
    manifest: &Manifest,
    data_dir: &Path,
    sales: &[SaleTerms],
    now: Millis,
) -> anyhow::Result<Restored> {
    let history = FileHistory::open(folder(backup.join(JOURNAL)))?;
    let old = OldJournal::read(data_dir, manifest.last_seq);
    let (used, stage) = (highest_used(manifest, &old, now)?, data_dir.join(STAGE));
    let remove_stage =
        || fs::remove_dir_all(&stage).with_context(|| format!("cannot remove {}", stage.display()));
    if stage.exists() {
        remove_stage()?;
    }
    fs::create_dir(&stage).with_context(|| format!("cannot create {}", stage.display()))?;
    let staged = create_folders(&stage).and_then(|()| {
        for name in logs_in(&backup.join(ARCHIVE))? {
            copy(&open(&backup.join(ARCHIVE).join(&name))?, &stage.join(ARCHIVE), &name)?;
        }
        write_journal(&history, manifest.last_seq, &stage, used, sales, now)
    });
    let restored = staged.or_else(|error| remove_stage().and(Err(error)))?;
    let unfinished = || format!("the restore into {} is unfinished", data_dir.display());
    let aside = swap(data_dir, &stage, now).with_context(unfinished)?;
    let replaced_another = old.id.is_some_and(|id| id != history.id());
    let revived_after =
        old.least_kept.filter(|&kept| !replaced_another && kept < manifest.last_seq);
    Ok(Restored { aside, replaced_another, revived_after, ..restored })
}

/// A sequence number that no copy of this journal has passed, even one that is gone. Time is all
/// that they share, and no journal keeps up a million events a second from one restore to the next.
fn highest_used(manifest: &Manifest, old: &OldJournal, now: Millis) -> anyhow::Result<Seq> {
    // The old journal counts too, in case the clock was once ahead.
    let used = (now * 1000).max(manifest.last_seq).max(old.last_seq);
    ensure!(
        now >= manifest.made_at_ms && used < HIGHEST_JUMP,
        "the clock says {}, and the backup was made at {}; set the clock right first",
        rfc3339(now),
        rfc3339(manifest.made_at_ms)
    );
    Ok(used)
}

/// The backup's events up to `kept`, and then what marks the restore, from after `used`.
fn write_journal(
    history: &FileHistory,
    kept: Seq,
    stage: &Path,
    used: Seq,
    sales: &[SaleTerms],
    now: Millis,
) -> anyhow::Result<Restored> {
    let disk = folder(stage.join(JOURNAL));
    let mut draft = Draft::journal(&*disk, history.id())?;
    let (mut survey, mut last_number) = (Survey::default(), 0);
    history.replay(&mut |seq, event| {
        if let Event::SaleDefined { number, .. } | Event::SaleArchived { number, .. } = *event {
            last_number = number.max(last_number);
        }
        draft.put(seq, event);
        survey.note(seq, event)
    })?;
    ensure!(survey.last_seq == kept, "the backup is damaged: it does not end at event {kept}");

    let mut seq = used;
    let mut append = |event: Event<'_>| {
        seq += 1;
        draft.put(seq, &event);
    };
    append(Event::Restored { at: now, kept });
    // A start would create these with all their stock, though they may have sold since the backup.
    let is_known = |id: &String| survey.sales.contains_key(id) || survey.archived.contains(id);
    let lacking: Vec<&SaleTerms> = sales.iter().filter(|terms| !is_known(&terms.id)).collect();
    for (number, sale) in (last_number + 1..).zip(&lacking) {
        let (terms, draw) = (&sale.to_stored(), sale.draw.map(|_| new_draw_secret()).transpose()?);
        append(Event::SaleDefined {
            at: now,
            sale: &sale.id,
            number,
            terms,
            file: Some(terms),
            draw,
            by: None,
        });
    }
    let created: Vec<String> = lacking.iter().map(|terms| terms.id.clone()).collect();
    let open =
        survey.sales.iter().filter(|(id, sale)| !sale.closed && !survey.archived.contains(*id));
    let paused: Vec<String> = open.map(|(id, _)| id).chain(&created).cloned().collect();
    for sale in &paused {
        append(Event::SaleControlled { at: now, sale, control: Control::Pause, by: None });
    }
    draft.publish(seq + 1)?;
    Ok(Restored { paused, created, ..Restored::default() })
}

fn new_draw_secret() -> anyhow::Result<DrawSecret> {
    let mut secret = DrawSecret { seed: [0; 32], salt: [0; 32] };
    let filled = getrandom::fill(&mut secret.seed).and(getrandom::fill(&mut secret.salt));
    filled.map(|()| secret).map_err(|error| anyhow!("cannot get random bytes: {error}"))
}

/// Only renames, so a crash loses nothing, and running the restore again finishes the job.
fn swap(data_dir: &Path, stage: &Path, now: Millis) -> anyhow::Result<Option<PathBuf>> {
    let (data, aside) = (folder(data_dir.into()), data_dir.join(format!("replaced-{now}")));
    data.write_durably(RESTORING, b"")?;
    // A manifest is there if the backup was copied in by hand.
    let old = [JOURNAL, ARCHIVE, MANIFEST].into_iter().filter(|name| data_dir.join(name).exists());
    let old: Vec<&str> = old.collect();
    if !old.is_empty() {
        fs::create_dir(&aside)?;
        data.sync()?;
        old.iter().try_for_each(|name| fs::rename(data_dir.join(name), aside.join(name)))?;
        folder(aside.clone()).sync()?;
    }
    for name in [ARCHIVE, JOURNAL] {
        fs::rename(stage.join(name), data_dir.join(name))?;
    }
    fs::remove_dir(stage)?;
    data.sync()?;
    data.remove(RESTORING)?;
    data.sync()?;
    Ok((!old.is_empty()).then_some(aside))
}
