//! Requests that one node of a cluster passes on to another's public listener.
//!
//! They are the client's own request, with one header added: the cluster's secret, the listener
//! the request came to, and the client's address. The leader checks the client's token itself.

use std::io::Write;
use std::net::IpAddr;

use super::Role;
use super::exchange::Exchange;
use super::outcome::Outcome;
use crate::auth::Secret;
use crate::http::{Method, Request};

const PEER_HEADER: &str = "Doorbuster-Peer";
const KEPT_HEADERS: [&str; 4] =
    ["Authorization", "Idempotency-Key", "Doorbuster-Signature", "Origin"];
/// Under the leader's own limit, or it would end the link that other clients share.
const MAX_HEAD_BYTES: usize = 32_000;

/// Where a request first arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub admin: bool,
    pub client: IpAddr,
}

impl Origin {
    fn header_value(self, secret: &Secret) -> String {
        let listener = if self.admin { "admin" } else { "public" };
        format!("{} {listener} {}", secret.expose(), self.client)
    }
}

/// `None` for a request that comes straight from its client.
#[inline]
pub fn origin(role: &Role, request: &Request<'_>) -> Result<Option<Origin>, Outcome> {
    let Some(cluster) = &role.cluster else { return Ok(None) };
    let read = |value: &[u8]| {
        let mut parts = str::from_utf8(value).ok()?.split(' ');
        parts.next().filter(|secret| cluster.link_secret.matches(secret.as_bytes()))?;
        Some(Origin { admin: parts.next()? == "admin", client: parts.next()?.parse().ok()? })
    };
    request.header(PEER_HEADER).map(|value| read(value).ok_or(Outcome::Unauthorized)).transpose()
}

/// Whether an admin request reads or changes the sales, rather than this node's own counters,
/// its dashboard or the durable feed.
pub fn is_for_leader(request: &Request<'_>) -> bool {
    let is_local = matches!(request.path, "/v1/stats" | "/v1/events");
    request.path.starts_with("/v1/") && !is_local && method_name(request.method).is_some()
}

/// The bytes that put the exchange's request to the leader, if there is one to ask.
pub fn pass_on(exchange: &Exchange<'_>, origin: Origin) -> Option<Vec<u8>> {
    let Exchange { request, role, node, .. } = *exchange;
    let secret =
        &role.cluster.as_ref().filter(|_| role.can_pass_on(exchange.call.now))?.link_secret;
    let client = node.client_address(exchange.peer, request);
    let (method, path, query) = (method_name(request.method)?, request.path, request.query);
    let credentials = Origin { client, ..origin }.header_value(secret);
    let mut bytes = Vec::with_capacity(512 + request.body.len());
    write!(bytes, "{method} {path}?{query} HTTP/1.1\r\nHost: leader\r\n").ok()?;
    for name in KEPT_HEADERS {
        if let Some(value) = request.header(name) {
            for part in [name.as_bytes(), b": ", value, b"\r\n"] {
                bytes.extend_from_slice(part);
            }
        }
    }
    write!(bytes, "{PEER_HEADER}: {credentials}\r\nContent-Length: {}\r\n\r\n", request.body.len())
        .ok()?;
    (bytes.len() <= MAX_HEAD_BYTES).then(|| {
        bytes.extend_from_slice(request.body);
        bytes
    })
}

fn method_name(method: Method) -> Option<&'static str> {
    match method {
        Method::Get => Some("GET"),
        Method::Post => Some("POST"),
        Method::Put => Some("PUT"),
        Method::Delete => Some("DELETE"),
        Method::Options | Method::Other | Method::Unknown => None,
    }
}
