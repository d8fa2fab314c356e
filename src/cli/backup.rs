//! `doorbuster backup` and `doorbuster restore`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::clock::{rfc3339, wall_ms};
use crate::config::Config;
use crate::journal::files::FileHistory;
use crate::server::{create_durably, journal_folder, lock_data_dir, refuse_if_moved};
use crate::upkeep;

const LOWEST_PRIORITY: i32 = 19;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorbuster backup /mnt/backups/2027-01-15")]
pub struct BackupOptions {
    /// A new or empty folder
    dir: PathBuf,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorbuster restore /mnt/backups/2027-01-15")]
pub struct RestoreOptions {
    /// A folder that `doorbuster backup` filled
    dir: PathBuf,
}

pub fn backup(config: &Config, BackupOptions { dir }: &BackupOptions) -> anyhow::Result<()> {
    require_files(config)?;
    refuse_if_moved(&config.data_dir)?;
    FileHistory::open(journal_folder(config))?;
    create(dir)?;
    let mut entries = dir.read_dir().with_context(|| format!("cannot list {}", dir.display()))?;
    ensure!(entries.next().is_none(), "{} is not empty; name a new folder", dir.display());
    rustix::process::setpriority_process(None, LOWEST_PRIORITY).context("cannot give way")?;
    // Every segment is open at once.
    rlimit::increase_nofile_limit(u64::MAX).context("cannot read the descriptor limit")?;
    let last_seq = upkeep::back_up(&config.data_dir, dir, wall_ms())?.last_seq;
    let (mut out, place) = (std::io::stdout(), dir.display());
    Ok(writeln!(out, "Backed up the events up to {last_seq} to {place}. The audit passed.")?)
}

pub fn restore(config: &Config, RestoreOptions { dir }: &RestoreOptions) -> anyhow::Result<()> {
    require_files(config)?;
    let (manifest, data_dir) = (upkeep::verify(dir)?, &config.data_dir);
    create(data_dir)?;
    let _lock = lock_data_dir(data_dir)?;
    if !data_dir.join(upkeep::RESTORING).exists() {
        refuse_if_moved(data_dir)?;
    }
    let restored = upkeep::restore(dir, &manifest, data_dir, &config.sales, wall_ms())?;
    let (mut out, made_at) = (std::io::stdout().lock(), rfc3339(manifest.made_at_ms));
    writeln!(out, "Restored the events up to {}, as of {made_at}.", manifest.last_seq)?;
    if let Some(aside) = restored.aside {
        writeln!(out, "What was there before is in {}", aside.display())?;
    }
    if restored.replaced_another {
        writeln!(out, "The backup is of another journal than the one that it replaced.")?;
    }
    if let Some(seq) = restored.revived_after {
        writeln!(
            out,
            "An earlier restore undid the events after {seq}, and this one brings some back: \
             have feed readers read again from there, and refill the sinks."
        )?;
    }
    for sale in restored.created {
        writeln!(out, "The backup lacks the config's sale {sale}, so it has all its stock again.")?;
    }
    for sale in restored.paused {
        writeln!(out, "Paused the sale {sale}: withdraw the lost orders' units, then resume.")?;
    }
    Ok(())
}

fn require_files(config: &Config) -> anyhow::Result<()> {
    ensure!(
        config.journal.url.is_none(),
        "this command works on a journal in data_dir, and [journal] url names a database; use \
         PostgreSQL's own backups"
    );
    Ok(())
}

fn create(folder: &Path) -> anyhow::Result<()> {
    create_durably(folder).with_context(|| format!("cannot create {}", folder.display()))
}
