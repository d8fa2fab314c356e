//! Copying a journal and its archive while a server writes them, and checking such a copy.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::{Archive, Survey};
use crate::audit::Auditor;
use crate::clock::Millis;
use crate::event::{Event, Seq};
use crate::journal::History;
use crate::journal::files::{Disk, FileHistory, Folder};

/// Written last, so a folder without it is no backup.
pub const MANIFEST: &str = "backup.json";
pub(super) const JOURNAL: &str = "journal";
pub(super) const ARCHIVE: &str = "archive";
/// A copy is synced in steps this small, so that it never holds up the journal's sync for long.
const STEP_BYTES: usize = 256 << 10;
/// A copy can be spoilt by a server that replaces a segment just then.
const ATTEMPTS: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub made_at_ms: Millis,
    pub last_seq: Seq,
    /// By path within the backup.
    files: BTreeMap<String, Fingerprint>,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Fingerprint {
    bytes: u64,
    crc32: u32,
}

/// `target` is an empty folder. The backup has every event that was durable before the call.
pub fn back_up(data_dir: &Path, target: &Path, now: Millis) -> anyhow::Result<Manifest> {
    // This also keeps a second backup out of the same folder.
    create_folders(target)?;
    let mut copied = copy_and_audit(data_dir, target);
    for _ in 1..ATTEMPTS {
        if copied.is_err() {
            remove_folders(target)?;
            create_folders(target)?;
            copied = copy_and_audit(data_dir, target);
        }
    }
    let last_seq = copied.or_else(|error| remove_folders(target).and(Err(error)))?;
    let manifest = Manifest { made_at_ms: now, last_seq, files: fingerprints(target)? };
    let (folder, draft) = (folder(target.into()), format!("{MANIFEST}.tmp"));
    folder.write_durably(&draft, &serde_json::to_vec_pretty(&manifest)?)?;
    let published = folder.rename(&draft, MANIFEST).and_then(|()| folder.sync());
    published.map_err(folder.failed("create", MANIFEST))?;
    Ok(manifest)
}

/// Fails unless every file is as the backup left it.
pub fn verify(backup: &Path) -> anyhow::Result<Manifest> {
    let (place, path) = (backup.display(), backup.join(MANIFEST));
    let text = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{place} has no {MANIFEST}, so it is not a backup, or one that never finished")
        }
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let manifest: Manifest =
        serde_json::from_slice(&text).with_context(|| format!("{} is damaged", path.display()))?;
    let found = fingerprints(backup)?;
    for name in manifest.files.keys().chain(found.keys()) {
        let fault = match (manifest.files.get(name), found.get(name)) {
            (listed, found) if listed == found => continue,
            (None, _) => "was added to it",
            (_, None) => "is missing",
            _ => "has changed",
        };
        bail!("the backup {place} is damaged: {name} {fault}");
    }
    Ok(manifest)
}

/// Returns the copy's last sequence number.
fn copy_and_audit(data_dir: &Path, target: &Path) -> anyhow::Result<Seq> {
    // All are opened first: an open file stays readable when archiving replaces it.
    let names = logs_in(&data_dir.join(JOURNAL))?;
    let segments = names.iter().map(|name| open(&data_dir.join(JOURNAL).join(name)));
    for (name, segment) in names.iter().zip(segments.collect::<anyhow::Result<Vec<_>>>()?) {
        copy(&segment, &target.join(JOURNAL), name)?;
        // The last frame may have been read before the server synced it.
        segment.sync_data().with_context(|| format!("cannot sync {name}"))?;
    }
    let unsound = || format!("the copy of {} is unsound", data_dir.join(JOURNAL).display());
    let (history, mut survey) =
        (FileHistory::open(folder(target.join(JOURNAL)))?, Survey::default());
    history.replay(&mut |seq, event| survey.note(seq, event)).with_context(unsound)?;

    let archive = Archive { disk: folder(target.join(ARCHIVE)), id: history.id() };
    let places: Vec<PathBuf> = survey.archived.iter().map(|s| archive.place(s).into()).collect();
    for name in logs_in(&data_dir.join(ARCHIVE))? {
        if places.iter().any(|place| place.ends_with(&name)) {
            copy(&open(&data_dir.join(ARCHIVE).join(&name))?, &target.join(ARCHIVE), &name)?;
        }
    }
    audit(&history, &archive).with_context(unsound)?;
    Ok(survey.last_seq)
}

/// Holds one archived sale at a time, since it runs on the machine that is selling.
fn audit(history: &dyn History, archive: &Archive) -> anyhow::Result<()> {
    let (auditor, previous) = (RefCell::new(Auditor::default()), RefCell::new(String::new()));
    let make_room = |sale: &str| {
        auditor.borrow_mut().forget(&previous.replace(sale.into()));
        true
    };
    Ok(archive.replay_with(history, make_room, &mut |seq, event| match event {
        Event::Skip { .. } => Ok(()),
        _ => auditor.borrow_mut().check(seq, event),
    })?)
}

/// Reads from the end to the start. A segment is written the other way, so whatever is found
/// written has no gap before it. Zeros are left as holes.
pub(super) fn copy(source: &File, to: &Path, name: &str) -> anyhow::Result<()> {
    let copy = || {
        let (folder, mut end) = (Folder(to.into()), source.metadata()?.len());
        let (file, mut buffer) = (folder.create(name)?, vec![0; STEP_BYTES]);
        let zeros = buffer.clone();
        file.truncate(end)?;
        while end > 0 {
            let start = end.saturating_sub(STEP_BYTES as u64);
            let step = &mut buffer[..(end - start) as usize];
            source.read_exact_at(step, start)?;
            if !zeros.starts_with(step) {
                file.write_all_at(step, start)?;
                file.sync()?;
            }
            end = start;
        }
        file.sync().and_then(|()| folder.sync())
    };
    copy().with_context(|| format!("cannot copy {name} to {}", to.display()))
}

fn fingerprints(backup: &Path) -> anyhow::Result<BTreeMap<String, Fingerprint>> {
    let (mut all, mut buffer) = (BTreeMap::new(), vec![0; STEP_BYTES]);
    for part in [JOURNAL, ARCHIVE] {
        for name in logs_in(&backup.join(part))? {
            let path = backup.join(part).join(&name);
            let (mut file, mut hasher, mut bytes) = (open(&path)?, crc32fast::Hasher::new(), 0);
            let failed = || format!("cannot read {}", path.display());
            while let length @ 1.. = file.read(&mut buffer).with_context(failed)? {
                hasher.update(&buffer[..length]);
                bytes += length as u64;
            }
            all.insert(format!("{part}/{name}"), Fingerprint { bytes, crc32: hasher.finalize() });
        }
    }
    Ok(all)
}

/// In order. A missing folder has none, since some storage drops empty folders.
pub(super) fn logs_in(path: &Path) -> anyhow::Result<Vec<String>> {
    let mut names = match Folder(path.into()).list() {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        names => names.with_context(|| format!("cannot list {}", path.display()))?,
    };
    names.retain(|name| name.ends_with(".log") && !name.starts_with('.'));
    names.sort();
    Ok(names)
}

pub(super) fn open(path: &Path) -> anyhow::Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn folder(path: PathBuf) -> Arc<dyn Disk> {
    Arc::new(Folder(path))
}

pub(super) fn create_folders(parent: &Path) -> anyhow::Result<()> {
    let created = [JOURNAL, ARCHIVE].iter().try_for_each(|part| fs::create_dir(parent.join(part)));
    let synced = created.and_then(|()| Folder(parent.into()).sync());
    synced.with_context(|| format!("cannot write in {}", parent.display()))
}

fn remove_folders(parent: &Path) -> anyhow::Result<()> {
    let removed = [JOURNAL, ARCHIVE].iter().try_for_each(|it| fs::remove_dir_all(parent.join(it)));
    removed.with_context(|| format!("cannot empty {}", parent.display()))
}
