//! `doorbuster archive` and `doorbuster salvage`, and reading what has been archived.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::history;
use crate::clock::wall_ms;
use crate::config::Config;
use crate::database::display_name;
use crate::event::Seq;
use crate::journal::files::{self, Disk, FileHistory, Folder};
use crate::journal::{History, JournalError, JournalId, Visitor};
use crate::server::{journal_folder, lock_data_dir, refuse_if_moved};
use crate::sink::delivered_up_to;
use crate::upkeep::{self, Archive, Delivery, Survey};

const ARCHIVE_FOLDER: &str = "archive";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorbuster archive --sale sneakers --feed-cursor 81234")]
pub struct Options {
    /// Archive this sale; may be repeated [default: every sale that has ended]
    #[arg(long, value_name = "ID")]
    sale: Vec<String>,
    /// The `next` that your slowest reader of /v1/events has reached; no later event is archived
    #[arg(long, value_name = "SEQ")]
    feed_cursor: Option<Seq>,
}

pub fn run(config: &Config, options: &Options) -> anyhow::Result<()> {
    let (journal, _lock) = lock_journal(config)?;
    let (id, now) = (FileHistory::open(journal.clone())?.id(), wall_ms());
    let mut survey = Survey::default();
    files::recover(journal.clone(), id, &mut |seq, event| survey.note(seq, event))?;
    let mut out = std::io::stdout().lock();
    for sale in options.sale.iter().filter(|sale| !survey.sales.contains_key(*sale)) {
        ensure!(survey.archived.contains(sale), "the journal has no sale \"{sale}\"");
        writeln!(out, "The sale {sale} is already archived.")?;
    }
    let deliveries = deliveries(config, options, id)?;
    let (mut ready, mut refusals) = (Vec::new(), String::new());
    for (sale, standing) in &survey.sales {
        if options.sale.contains(sale) || (options.sale.is_empty() && standing.has_ended(now)) {
            let obstacles = standing.obstacles(now, &deliveries);
            ready.extend(obstacles.is_empty().then_some(sale.as_str()));
            refusals.extend(obstacles.iter().map(|obstacle| format!("\n  {sale}: {obstacle}")));
        }
    }
    if !ready.is_empty() {
        // Each sale's file is open until the end.
        rlimit::increase_nofile_limit(u64::MAX).context("cannot read the descriptor limit")?;
        let archive = Archive { disk: create_folder(config, ARCHIVE_FOLDER)?, id };
        archive.take(&journal, &survey, &ready, now)?;
        for sale in ready {
            let (orders, place) = (survey.sales[sale].orders, archive.place(sale));
            writeln!(out, "Archived the sale {sale} to {place}; orders: {orders}.")?;
        }
    } else if refusals.is_empty() && options.sale.is_empty() {
        writeln!(out, "No sale in the journal has ended.")?;
    }
    ensure!(refusals.is_empty(), "not archived:{refusals}");
    Ok(())
}

fn deliveries(config: &Config, options: &Options, id: JournalId) -> anyhow::Result<Vec<Delivery>> {
    let sinks = config.sinks.iter().map(|sink| {
        let cursor = delivered_up_to(&sink.url, id).context("cannot tell what is delivered")?;
        Ok(Delivery { reader: format!("the sink {}", display_name(&sink.url)), cursor })
    });
    let feed = options.feed_cursor.map(|cursor| Delivery { reader: "the feed".into(), cursor });
    sinks.chain(feed.map(Ok)).collect()
}

pub fn salvage(config: &Config) -> anyhow::Result<()> {
    let ((journal, _lock), now) = (lock_journal(config)?, wall_ms());
    let aside = || create_folder(config, &format!("damaged-{now}"));
    let salvaged = upkeep::salvage(&journal, aside, now)?;
    let (mut out, (count, list)) = (std::io::stdout().lock(), salvaged.dropped_orders);
    writeln!(out, "Kept the events up to {}, and dropped the rest.", salvaged.kept)?;
    writeln!(out, "Orders made or changed after the damage: {count}, listed in {list}")?;
    writeln!(out, "Those inside the damage cannot be read, and are not listed.")?;
    for sale in salvaged.paused {
        writeln!(out, "Paused the sale {sale}: withdraw the dropped orders' units, then resume.")?;
    }
    for sale in salvaged.dropped_sales {
        writeln!(out, "Dropped the sale {sale}: lower its stock in the config before serving.")?;
    }
    Ok(())
}

/// Replays the journal, and those of its archived sales that are `wanted`.
pub fn replay_with_archive(
    config: &Config,
    wanted: impl Fn(&str) -> bool,
    visit: &mut Visitor<'_>,
) -> anyhow::Result<()> {
    let history = history::open(config)?;
    let disk = Arc::new(Folder(config.data_dir.join(ARCHIVE_FOLDER)));
    Ok(Archive { disk, id: history.id() }.replay_with(&*history, wanted, visit)?)
}

fn lock_journal(config: &Config) -> anyhow::Result<(Arc<dyn Disk>, File)> {
    if config.journal.url.is_some() {
        bail!("this command works on a journal in data_dir, and [journal] url names a database");
    }
    refuse_if_moved(&config.data_dir)?;
    let journal = journal_folder(config);
    ensure!(config.data_dir.is_dir(), JournalError::Missing(journal.place("")));
    Ok((journal, lock_data_dir(&config.data_dir)?))
}

fn create_folder(config: &Config, name: &str) -> anyhow::Result<Arc<dyn Disk>> {
    let path = config.data_dir.join(name);
    std::fs::create_dir_all(&path)
        .and_then(|()| Folder(config.data_dir.clone()).sync())
        .with_context(|| format!("cannot create {}", path.display()))?;
    Ok(Arc::new(Folder(path)))
}
