//! A server that shares its journal with others, through PostgreSQL. docs/cluster.md explains it.

mod follow;
mod lead;
mod notices;
mod replica;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::Mutex;

use super::threads::Background;
use super::{journal_folder, move_has_finished, random};
use crate::api::{Node, Role};
use crate::auth::Secret;
use crate::config::Config;
use crate::journal::files::FileHistory;
use crate::journal::postgres::{Database, Identity};
use crate::journal::{History, JournalError, JournalId};
use crate::net::Remote;
use crate::sale::{Catalog, Refusal};
use crate::terms::SaleTerms;
use notices::Notices;
use replica::Replica;

const BEAT: Duration = Duration::from_millis(200);
/// How long after a beat its leader still answers from its own state.
const LEADER_LEASE_MS: u64 = 1000;
/// How long after hearing the leader a follower still answers from its copy.
const FOLLOWER_LEASE_MS: u64 = 800;
/// Outlasts every follower's lease, so none can miss a unit's return and then its sale.
const RETURN_DELAY_MS: u64 = 1000;
/// Outlasts the old leader's lease and its last return's delay.
const TAKEOVER_SILENCE_MS: u64 = 1500;
const RETRY: Duration = Duration::from_millis(50);
const START_PATIENCE: Duration = Duration::from_secs(5);

/// What stays the same for a node, whichever role it has.
struct Cluster {
    config: Config,
    url: Secret,
    identity: Identity,
    shards: usize,
    /// For the feed and the sinks.
    reader: Arc<Mutex<Database>>,
}

/// A node that has read the journal and does not take part yet.
pub struct Joined {
    cluster: Cluster,
    database: Database,
    replica: Replica,
}

struct Member {
    cluster: Cluster,
    node: Arc<Node>,
    workers: Vec<Arc<Remote>>,
    address: SocketAddr,
    notices: Notices,
    stopping: Arc<AtomicBool>,
}

pub fn new_identity(id: JournalId) -> anyhow::Result<Identity> {
    Ok(Identity { id, link_secret: hex::encode(random::<32>()?).into() })
}

/// Creates the journal if this is the first node, and replays it.
pub fn join(config: &Config, url: &Secret, shards: usize) -> anyhow::Result<(Role, Joined)> {
    let (started, mut database) = (Instant::now(), Database::new(url)?);
    let found = database.identity()?;
    refuse_unmoved_files(config, found.as_ref())?;
    let identity = found.map_or_else(|| found_cluster(&mut database), Ok)?;
    let reader = Arc::new(Mutex::new(Database::new(url)?));
    let cluster = Cluster { config: config.clone(), url: url.clone(), identity, shards, reader };
    let mut replica = Replica::empty(&cluster)?;
    let latest = database.news(replica.end)?.latest;
    while replica.end.seq < latest {
        replica.read_more(&mut database)?;
    }
    let (events, ms) = (replica.end.seq, started.elapsed().as_millis() as u64);
    tracing::info!(events, ms, database = database.name(), "replayed the journal");
    Ok((replica.role(), Joined { cluster, database, replica }))
}

/// Nodes that start together wait for each other's locks, and may have to try again.
fn found_cluster(database: &mut Database) -> anyhow::Result<Identity> {
    let (identity, started) = (new_identity(JournalId(random()?))?, Instant::now());
    loop {
        match database.found(&identity) {
            Err(_) if started.elapsed() < START_PATIENCE => std::thread::sleep(RETRY),
            outcome => return outcome.context("cannot create the journal's tables"),
        }
    }
}

/// Starting afresh beside an older journal would sell its stock a second time.
fn refuse_unmoved_files(config: &Config, found: Option<&Identity>) -> anyhow::Result<()> {
    let files = match FileHistory::open(journal_folder(config)) {
        Err(JournalError::Missing(_)) => return Ok(()),
        files => files?,
    };
    ensure!(
        found.is_some_and(|identity| identity.id == files.id())
            || move_has_finished(&config.data_dir),
        "{} holds a journal that the database does not; run `doorbuster move-journal`, or set \
         another data_dir to leave it behind",
        config.data_dir.display()
    );
    Ok(())
}

fn missing_sales<'a>(config: &'a Config, catalog: &Catalog) -> impl Iterator<Item = &'a SaleTerms> {
    let is_missing = |id| catalog.with_sale(id, |_| Ok(())) == Err(Refusal::NotFound);
    config.sales.iter().filter(move |terms| is_missing(&terms.id))
}

impl Joined {
    /// Follows or leads from now on. Returns once the node can sell, or has waited long enough.
    pub fn take_part(
        self,
        node: &Arc<Node>,
        workers: Vec<Arc<Remote>>,
        listener: SocketAddr,
    ) -> anyhow::Result<Background> {
        let Self { cluster, mut database, replica } = self;
        let config = cluster.config.clone();
        let mut address = config.journal.advertise.unwrap_or(listener);
        if address.ip().is_unspecified() {
            let unknown = "cannot tell this node's address; set journal.advertise";
            address.set_ip(database.own_address()?.context(unknown)?);
        }
        let (shared, notices) = (node.clone(), Notices::default());
        let thread = Background::start("cluster", move |stopping| {
            let stopping = stopping.clone();
            Member { cluster, node: shared, workers, address, notices, stopping }
                .run(database, replica)
        })?;
        let is_ready = |role: &Role| {
            role.can_sell(node.clock.now()) && missing_sales(&config, &role.catalog).count() == 0
        };
        let started = Instant::now();
        while !is_ready(&node.role.load()) && started.elapsed() < START_PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(thread)
    }
}

impl Member {
    fn run(&self, mut database: Database, mut replica: Replica) -> anyhow::Result<()> {
        while let Some(writer) = self.follow(&mut database, &mut replica)? {
            self.lead(&mut database, &replica, writer)?;
            if self.is_stopping() {
                break;
            }
            // The old catalog may hold changes that never became durable.
            self.start_over(&mut replica)?;
        }
        Ok(())
    }

    fn start_over(&self, replica: &mut Replica) -> anyhow::Result<()> {
        *replica = Replica::empty(&self.cluster)?;
        self.assume(replica.role());
        Ok(())
    }

    fn assume(&self, role: Role) {
        self.node.role.store(Arc::new(role));
        self.workers.iter().for_each(|worker| worker.wake());
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(std::sync::atomic::Ordering::Relaxed)
    }
}
