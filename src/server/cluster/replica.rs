//! A catalog, and how much of the shared journal it has replayed.

use std::sync::Arc;

use super::{Cluster, RETURN_DELAY_MS};
use crate::api::{Leader, Lease, Membership, Role};
use crate::auth::Secret;
use crate::event::Event;
use crate::journal::postgres::{Database, PostgresHistory};
use crate::journal::{History, JournalError, Position};
use crate::sale::Catalog;
use crate::server::new_catalog;

pub struct Replica {
    pub catalog: Arc<Catalog>,
    pub end: Position,
    pub leader: Leader,
    pub lease: Arc<Lease>,
    history: Arc<dyn History>,
    link_secret: Secret,
}

impl Replica {
    pub fn empty(cluster: &Cluster) -> anyhow::Result<Self> {
        let catalog = Arc::new(new_catalog(&cluster.config, cluster.shards, RETURN_DELAY_MS)?);
        let history = Arc::new(PostgresHistory {
            database: cluster.reader.clone(),
            id: cluster.identity.id,
            confirmed_by: Some(catalog.journal().clone()),
        });
        Ok(Self {
            catalog,
            end: Position::default(),
            leader: Leader::Unknown,
            lease: Arc::default(),
            history,
            link_secret: cluster.identity.link_secret.clone(),
        })
    }

    pub fn role(&self) -> Role {
        self.role_under(self.leader, self.lease.clone())
    }

    pub fn role_under(&self, leader: Leader, lease: Arc<Lease>) -> Role {
        let cluster = Some(Membership { leader, lease, link_secret: self.link_secret.clone() });
        Role { catalog: self.catalog.clone(), history: self.history.clone(), cluster }
    }

    /// Replays the next run of frames, which the database has just said that it has.
    pub fn read_more(&mut self, database: &mut Database) -> Result<(), JournalError> {
        let mut run = database.read_frames(self.end.seq)?;
        loop {
            let frame = run.next(self.history.id(), self.end.seq, Some(self.end))?;
            let replay = |seq, event: &Event<'_>| self.catalog.replay(seq, event);
            frame.for_each_event(replay).map_err(JournalError::Invalid)?;
            self.end = frame.end;
            if run.is_spent() {
                return Ok(());
            }
        }
    }
}
