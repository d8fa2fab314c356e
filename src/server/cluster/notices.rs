//! Conditions that are checked many times a second, and logged only when they change.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::journal::JournalError;

#[derive(Default)]
pub struct Notices {
    failing: AtomicBool,
    unreplicated: AtomicBool,
}

impl Notices {
    pub fn database_failed(&self, error: &JournalError) {
        if !self.failing.swap(true, Relaxed) {
            tracing::warn!(%error, "the database is failing, and this node will keep trying");
        }
    }

    pub fn database_answered(&self, replicated: bool) {
        if self.failing.swap(false, Relaxed) {
            tracing::info!("the database is answering again");
        }
        if !self.unreplicated.swap(!replicated, Relaxed) && !replicated {
            tracing::warn!(
                "the database has no synchronous standby, so a failover can lose confirmed orders; \
                 set synchronous_standby_names"
            );
        }
    }
}
