//! What all of one server's handlers share.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;

use super::Role;
use super::admin::feed::Bookmarks;
use super::reply::assets::Assets;
use super::shopper::cors::Cors;
use super::shopper::demo::DemoShop;
use super::shopper::status_cache::StatusCache;
use crate::auth::{Secret, Verifier};
use crate::clock::Clock;
use crate::cluster::LinkHealth;
use crate::config::Config;
use crate::guard::{AddressRange, ConnectionCap, Limiter, Peer, RateCap, client_address};
use crate::http::Request;
use crate::metrics::Metrics;

const WARNING_INTERVAL_MS: u64 = 60_000;
const LOGGED_BYTES: usize = 64;

pub struct Node {
    pub role: ArcSwap<Role>,
    pub clock: Arc<Clock>,
    pub metrics: Metrics,
    pub link_health: Arc<LinkHealth>,
    pub trusted_proxies: Vec<AddressRange>,
    pub connection_cap: Option<Arc<ConnectionCap>>,
    pub(super) verifier: Verifier,
    pub(super) admin_token: Secret,
    client_address_header: String,
    pub(super) unreadable_addresses: AtomicU64,
    next_address_warning_at: AtomicU64,
    pub(super) limiter: Option<Limiter>,
    pub(super) purchase_cap: Option<RateCap>,
    pub(super) cors: Cors,
    pub(super) assets: Assets,
    pub(super) demo_shop: Option<DemoShop>,
    pub(super) bookmarks: Bookmarks,
    pub(super) statuses: StatusCache,
}

impl Node {
    pub fn new(
        config: &Config,
        role: Role,
        clock: Arc<Clock>,
        workers: usize,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            role: ArcSwap::from_pointee(role),
            clock,
            metrics: Metrics::new(workers),
            link_health: Arc::default(),
            verifier: Verifier::new(&config.auth.secrets, config.auth.audience.clone()),
            admin_token: config.admin.token.clone(),
            trusted_proxies: config.trusted_proxies.clone(),
            client_address_header: config.client_address_header.clone(),
            unreadable_addresses: 0.into(),
            next_address_warning_at: 0.into(),
            connection_cap: config.max_connections_per_address.map(ConnectionCap::new),
            limiter: Limiter::new(&config.rate_limits, config.rate_limit_capacity),
            purchase_cap: config.max_purchase_rate.map(RateCap::per_second),
            bookmarks: Bookmarks::default(),
            statuses: StatusCache::default(),
            cors: Cors::new(config.allowed_origins()),
            assets: Assets::new(config)?,
            demo_shop: DemoShop::new(config),
        })
    }

    pub(super) fn client_address(&self, peer: Peer, request: &Request<'_>) -> IpAddr {
        let values = request.all(&self.client_address_header);
        client_address(peer, values, &self.trusted_proxies, |proxy, entry| {
            self.note_unreadable_address(proxy, entry);
        })
    }

    #[cold]
    fn note_unreadable_address(&self, proxy: IpAddr, entry: &[u8]) {
        self.unreadable_addresses.fetch_add(1, Relaxed);
        let now = self.clock.now();
        let postpone = |at| (now >= at).then_some(now + WARNING_INTERVAL_MS);
        if self.next_address_warning_at.fetch_update(Relaxed, Relaxed, postpone).is_ok() {
            tracing::warn!(
                %proxy,
                header = self.client_address_header,
                entry = ?String::from_utf8_lossy(&entry[..entry.len().min(LOGGED_BYTES)]),
                "a trusted proxy named a client by something that is not an address, so such \
                 clients share the proxy's rate limits"
            );
        }
    }
}
