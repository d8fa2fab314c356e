//! One spell as the leader: appending, beating, and creating the sales that the files name.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, SyncSender};
use std::thread::Builder;

use super::{BEAT, LEADER_LEASE_MS, Member, Replica};
use crate::api::{Leader, Lease};
use crate::journal::postgres::{Database, PostgresStore, Tenure, WriterId};
use crate::journal::{Journal, Writer};
use crate::sale::{Call, Catalog};
use crate::server::commit::commit_until;
use crate::terms::SaleTerms;

/// Followers ask again for any that do not fit.
const QUEUED_SALES: usize = 1000;

impl Member {
    /// Returns when another node has taken over, or this one must stop.
    pub(super) fn lead(
        &self,
        database: &mut Database,
        replica: &Replica,
        id: WriterId,
    ) -> anyhow::Result<()> {
        tracing::info!(address = %self.address, events = replica.end.seq, "leading");
        let (tenure, lease) = (Arc::new(Tenure::default()), Arc::new(Lease::default()));
        let (catalog, journal) = (&*replica.catalog, &**replica.catalog.journal());
        let appends = Database::new(&self.cluster.url)?;
        let store = PostgresStore { database: appends, writer: id, tenure: tenure.clone() };
        let mut writer = Writer::new(Box::new(store), self.cluster.identity.id, replica.end);
        let (wanted, to_create) = mpsc::sync_channel(QUEUED_SALES);
        std::thread::scope(|scope| {
            let append = || {
                let outcome =
                    commit_until(&tenure.over, &mut writer, journal, &self.node, &self.workers);
                self.end_tenure(&tenure, outcome.err().map(|error| error.to_string()));
            };
            Builder::new().name("writer".into()).spawn_scoped(scope, append)?;
            let beat = || self.keep_beating(database, (id, journal), (&tenure, &lease), wanted);
            let beating = Builder::new().name("beat".into()).spawn_scoped(scope, beat);
            beating.inspect_err(|_| tenure.over.store(true, Relaxed))?;

            // Warming a large sale takes a while, so it is done here, where no beat waits for it.
            catalog.resume(&mut Call::new(self.node.clock.now(), 0));
            self.cluster.config.sales.iter().for_each(|terms| self.create(catalog, terms));
            self.assume(replica.role_under(Leader::ThisNode, lease.clone()));
            to_create.iter().for_each(|terms| self.create(catalog, &terms));
            Ok(())
        })
    }

    fn keep_beating(
        &self,
        database: &mut Database,
        (id, journal): (WriterId, &Journal),
        (tenure, lease): (&Tenure, &Lease),
        wanted: SyncSender<SaleTerms>,
    ) {
        while !tenure.over.load(Relaxed) && !self.is_stopping() {
            let started = self.node.clock.now();
            // A leader that cannot append falls silent, so that one that can takes over.
            if !tenure.in_doubt.load(Relaxed) {
                match database.beat(id, self.address, journal.durable()) {
                    Ok(Some(echo)) => {
                        lease.extend_to(started + LEADER_LEASE_MS);
                        self.notices.database_answered(echo.replicated);
                        for terms in echo.wanted_sales.iter().filter_map(|json| read_terms(json)) {
                            let _ = wanted.try_send(terms);
                        }
                    }
                    Ok(None) => {
                        self.end_tenure(tenure, Some("another node has taken over".into()));
                        break;
                    }
                    Err(error) => self.notices.database_failed(&error),
                }
            }
            std::thread::sleep(BEAT);
        }
        lease.extend_to(0);
        self.end_tenure(tenure, None);
    }

    fn end_tenure(&self, tenure: &Tenure, reason: Option<String>) {
        if let (false, Some(reason)) = (tenure.over.swap(true, Relaxed), reason) {
            tracing::warn!(reason, "stepping down, and dropping what was not durable");
        }
    }

    fn create(&self, catalog: &Catalog, terms: &SaleTerms) {
        let mut call = Call::new(self.node.clock.now(), 0);
        if let Err(error) = catalog.create_unless_known(terms, &mut call) {
            tracing::warn!(sale = terms.id, ?error, "cannot create a sale that a config names");
        }
        catalog.journal().flush();
    }
}

fn read_terms(json: &str) -> Option<SaleTerms> {
    let terms = serde_json::from_str(json).ok().filter(|terms: &SaleTerms| terms.check().is_ok());
    if terms.is_none() {
        tracing::warn!("a follower's config has a sale that this version cannot read");
    }
    terms
}
