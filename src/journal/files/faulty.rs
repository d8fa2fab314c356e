//! A disk in memory that keeps only what POSIX and Linux promise, and fails on request.
//!
//! A power cut leaves each unsynced sector old, new or torn, and each unsynced change to a folder
//! done or undone, whatever their order. A failed sync forgets that its sectors are dirty.
#![cfg_attr(fuzzing, allow(dead_code, reason = "the fuzzers plan no faults"))]

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{Disk, DiskFile};

/// Far smaller than a real one, so that even a short frame spans several.
const SECTOR_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One operation fails.
    Eio,
    /// From now on, writes stop short.
    NoSpace,
    /// From now on, everything fails.
    PowerCut,
}

#[derive(Clone)]
pub struct FaultyDisk {
    drive: Arc<Mutex<Drive>>,
    folder: &'static str,
}

#[derive(Default)]
pub struct Drive {
    /// A fault, and how many operations succeed before it.
    pub planned: Option<(Fault, u32)>,
    pub struck: Option<Fault>,
    /// Makes syncing a file do nothing, as if the call had been left out.
    pub ignores_syncs: bool,
    rng: Rng,
    files: Vec<Contents>,
    names: Names,
    durable_names: Names,
    /// Each of these happens whole or not at all.
    unsynced_namings: Vec<Vec<(Path, Option<usize>)>>,
}

type Path = (&'static str, String);
type Names = BTreeMap<Path, usize>;

#[derive(Default)]
struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty_sectors: BTreeSet<usize>,
}

impl FaultyDisk {
    pub fn new(seed: u64) -> Self {
        let drive = Drive { rng: Rng::with_seed(seed), ..Drive::default() };
        Self { drive: Arc::new(drive.into()), folder: "journal" }
    }

    /// Another folder of the same drive.
    pub fn beside(&self, folder: &'static str) -> Self {
        Self { drive: self.drive.clone(), folder }
    }

    pub fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    pub fn drive(&self) -> MutexGuard<'_, Drive> {
        self.drive.lock()
    }

    fn path(&self, name: &str) -> Path {
        (self.folder, name.into())
    }

    fn file(&self, index: usize) -> Box<dyn DiskFile> {
        Box::new(OpenFile { drive: self.drive.clone(), index })
    }
}

impl Drive {
    /// Mends the drive. The page cache outlives this unless the power was, or now is, cut.
    pub fn restart(&mut self, cut_power: bool) {
        self.planned = None;
        if self.struck.take() == Some(Fault::PowerCut) || cut_power {
            for naming in std::mem::take(&mut self.unsynced_namings) {
                if self.rng.bool() {
                    apply(&naming, &mut self.durable_names);
                }
            }
            self.names = self.durable_names.clone();
            self.files.iter_mut().for_each(|file| file.lose_power(&mut self.rng));
        }
    }

    /// Counts one operation, and says whether it fails.
    fn operate(&mut self, needs_space: bool) -> io::Result<()> {
        let striking = self.planned.take_if(|(_, before)| *before == 0).map(|(fault, _)| fault);
        if let Some((_, before)) = &mut self.planned {
            *before -= 1;
        }
        self.struck = striking.or(self.struck);
        match self.struck {
            Some(Fault::PowerCut) => Err(io::Error::other("the power is cut")),
            Some(Fault::NoSpace) if needs_space => Err(ErrorKind::StorageFull.into()),
            Some(Fault::Eio) if striking.is_some() => Err(io::Error::other("EIO")),
            _ => Ok(()),
        }
    }

    fn find(&mut self, path: &Path) -> io::Result<usize> {
        self.operate(false)?;
        self.names.get(path).copied().ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn name(&mut self, naming: Vec<(Path, Option<usize>)>) {
        apply(&naming, &mut self.names);
        self.unsynced_namings.push(naming);
    }
}

fn apply(naming: &[(Path, Option<usize>)], names: &mut Names) {
    for (path, file) in naming {
        match file {
            Some(file) => names.insert(path.clone(), *file),
            None => names.remove(path),
        };
    }
}

impl Contents {
    fn soil(&mut self, bytes: Range<usize>) {
        self.dirty_sectors.extend(bytes.start / SECTOR_BYTES..bytes.end.div_ceil(SECTOR_BYTES));
    }

    fn resize(&mut self, length: usize) {
        self.soil(length.min(self.cached.len())..length.max(self.cached.len()));
        self.cached.resize(length, 0);
    }

    /// Writes the first `landing()` bytes of each dirty sector, and calls them all clean.
    fn write_back(&mut self, mut landing: impl FnMut() -> usize) {
        let length = self.cached.len().min(self.durable.len());
        for sector in std::mem::take(&mut self.dirty_sectors) {
            let start = length.min(sector * SECTOR_BYTES);
            let landed = start..length.min(start + landing());
            self.durable[landed.clone()].copy_from_slice(&self.cached[landed]);
        }
    }

    fn write_back_some(&mut self, rng: &mut Rng) {
        let percent_whole = [0, 50, 90, 100][rng.usize(..4)];
        self.write_back(|| match rng.u8(..100) {
            roll if roll < percent_whole => SECTOR_BYTES,
            99 => rng.usize(..SECTOR_BYTES),
            _ => 0,
        });
    }

    fn lose_power(&mut self, rng: &mut Rng) {
        let (old, new) = (self.durable.len(), self.cached.len());
        let length = [old, new, new, rng.usize(old.min(new)..=old.max(new))][rng.usize(..4)];
        // A file that grew can show whatever its new blocks held before.
        self.durable.resize(length, if rng.bool() { 0 } else { rng.u8(..) });
        self.write_back_some(rng);
        self.cached.clone_from(&self.durable);
    }
}

impl Disk for FaultyDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        let mut drive = self.drive();
        drive.operate(false)?;
        let here = drive.names.keys().filter(|(folder, _)| *folder == self.folder);
        Ok(here.map(|(_, name)| name.clone()).collect())
    }

    fn open(&self, name: &str, _writable: bool) -> io::Result<Box<dyn DiskFile>> {
        Ok(self.file(self.drive().find(&self.path(name))?))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let (mut drive, path) = (self.drive(), self.path(name));
        drive.operate(true)?;
        let index = drive.names.get(&path).copied().unwrap_or(drive.files.len());
        if index == drive.files.len() {
            drive.files.push(Contents::default());
            drive.name(vec![(path, Some(index))]);
        }
        drive.files[index].resize(0);
        Ok(self.file(index))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut drive = self.drive();
        let index = drive.find(&self.path(from))?;
        drive.name(vec![(self.path(from), None), (self.path(to), Some(index))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut drive = self.drive();
        drive.find(&self.path(name))?;
        drive.name(vec![(self.path(name), None)]);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let drive = &mut *self.drive();
        drive.operate(false)?;
        for naming in drive.unsynced_namings.extract_if(.., |naming| naming[0].0.0 == self.folder) {
            apply(&naming, &mut drive.durable_names);
        }
        Ok(())
    }

    fn place(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }
}

struct OpenFile {
    drive: Arc<Mutex<Drive>>,
    index: usize,
}

impl DiskFile for OpenFile {
    fn length(&self) -> io::Result<u64> {
        Ok(self.drive.lock().files[self.index].cached.len() as u64)
    }

    fn is_unlinked(&self) -> io::Result<bool> {
        Ok(!self.drive.lock().names.values().any(|&index| index == self.index))
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let (mut drive, start) = (self.drive.lock(), offset as usize);
        drive.operate(false)?;
        let bytes = drive.files[self.index].cached.get(start..start + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (drive, start) = (&mut *self.drive.lock(), offset as usize);
        let outcome = drive.operate(true);
        let length = if outcome.is_ok() { bytes.len() } else { drive.rng.usize(..=bytes.len()) };
        let file = &mut drive.files[self.index];
        file.resize(file.cached.len().max(start + length));
        file.cached[start..start + length].copy_from_slice(&bytes[..length]);
        file.soil(start..start + length);
        outcome
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let mut drive = self.drive.lock();
        drive.operate(false).map(|()| drive.files[self.index].resize(length as usize))
    }

    fn sync(&self) -> io::Result<()> {
        let drive = &mut *self.drive.lock();
        let outcome = drive.operate(true);
        let file = &mut drive.files[self.index];
        if outcome.is_err() {
            file.write_back_some(&mut drive.rng);
        } else if !drive.ignores_syncs {
            file.durable.resize(file.cached.len(), 0);
            file.write_back(|| SECTOR_BYTES);
        }
        outcome
    }
}
