//! What all of one server's handlers share.

use std::net::IpAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;

use super::Role;
use super::admin::feed::Bookmarks;
use super::reply::assets::Assets;
use super::shopper::cors::Cors;
use super::shopper::demo::DemoShop;
use super::shopper::status_cache::StatusCache;
use crate::auth::{Secret, Verifier};
use crate::clock::Clock;
use crate::config::Config;
use crate::guard::{AddressRange, ConnectionCap, Limiter, Peer, RateCap, client_address};
use crate::http::Request;
use crate::metrics::Metrics;

pub struct Node {
    pub role: ArcSwap<Role>,
    pub clock: Arc<Clock>,
    pub metrics: Metrics,
    pub trusted_proxies: Vec<AddressRange>,
    pub connection_cap: Option<Arc<ConnectionCap>>,
    pub(super) verifier: Verifier,
    pub(super) admin_token: Secret,
    client_address_header: String,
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
            verifier: Verifier::new(&config.auth.secrets, config.auth.audience.clone()),
            admin_token: config.admin.token.clone(),
            trusted_proxies: config.trusted_proxies.clone(),
            client_address_header: config.client_address_header.clone(),
            connection_cap: config.max_connections_per_address.map(ConnectionCap::new),
            limiter: Limiter::new(&config.rate_limits, config.rate_limit_capacity),
            purchase_cap: config.max_purchase_rate.map(RateCap::per_second),
            bookmarks: Bookmarks::default(),
            statuses: StatusCache::default(),
            cors: Cors::new(&config.cors_origins),
            assets: Assets::new(config)?,
            demo_shop: DemoShop::new(config),
        })
    }

    pub(super) fn client_address(&self, peer: Peer, request: &Request<'_>) -> IpAddr {
        client_address(peer, request.all(&self.client_address_header), &self.trusted_proxies)
    }
}
