//! Opening the journal that a config names, for commands that only read it.

use std::sync::Arc;

use crate::config::Config;
use crate::journal::files::FileHistory;
use crate::journal::postgres::{Database, PostgresHistory};
use crate::journal::{History, JournalError};
use crate::server::{journal_folder, refuse_if_moved};

pub fn open(config: &Config) -> anyhow::Result<Arc<dyn History>> {
    let Some(url) = &config.journal.url else {
        refuse_if_moved(&config.data_dir)?;
        return Ok(Arc::new(FileHistory::open(journal_folder(config))?));
    };
    let mut database = Database::new(url)?;
    let id = database.identity()?.ok_or_else(|| JournalError::Missing(database.name().into()))?.id;
    // The leader records what is confirmed only with its next beat, and may never have got to it.
    Ok(Arc::new(PostgresHistory { database: Arc::new(database.into()), id, confirmed_by: None }))
}
