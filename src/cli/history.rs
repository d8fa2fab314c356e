//! Opening the journal that a config names, for commands that only read it.

use std::sync::Arc;

use crate::config::Config;
use crate::journal::History;
use crate::journal::files::FileHistory;
use crate::server::journal_folder;

pub fn open(config: &Config) -> anyhow::Result<Arc<dyn History>> {
    Ok(Arc::new(FileHistory::open(journal_folder(config))?))
}
