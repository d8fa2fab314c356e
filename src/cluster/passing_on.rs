//! Requests that one node of a cluster passes on to another's public listener.
//!
//! They are the client's own request, with one header added: the cluster's secret, the listener
//! the request came to, and the client's address. The leader checks the client's token itself.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};

use super::Role;
use crate::auth::Secret;
use crate::clock::Millis;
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

/// A request that claims to come from a node, and lacks the secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forged;

impl Origin {
    fn header_value(self, secret: &Secret) -> String {
        let listener = if self.admin { "admin" } else { "public" };
        format!("{} {listener} {}", secret.expose(), self.client)
    }
}

/// `None` for a request that comes straight from its client.
#[inline]
pub fn origin(role: &Role, request: &Request<'_>) -> Result<Option<Origin>, Forged> {
    let Some(cluster) = &role.cluster else { return Ok(None) };
    let read = |value: &[u8]| {
        let mut parts = str::from_utf8(value).ok()?.split(' ');
        parts.next().filter(|secret| cluster.link_secret.matches(secret.as_bytes()))?;
        Some(Origin { admin: parts.next()? == "admin", client: parts.next()?.parse().ok()? })
    };
    request.header(PEER_HEADER).map(|value| read(value).ok_or(Forged)).transpose()
}

/// The bytes that put the request to the leader, if there is one to ask.
pub fn encode(role: &Role, request: &Request<'_>, origin: Origin, now: Millis) -> Option<Vec<u8>> {
    let secret = &role.cluster.as_ref().filter(|_| role.can_pass_on(now))?.link_secret;
    let (method, path, query) = (method_name(request.method)?, request.path, request.query);
    let credentials = origin.header_value(secret);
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

/// It carries the secret, so that the leader of another cluster refuses it.
pub fn health_check(role: &Role) -> Vec<u8> {
    let secret = &role.cluster.as_ref().expect("only a cluster's nodes probe").link_secret;
    let origin = Origin { admin: false, client: Ipv4Addr::UNSPECIFIED.into() };
    let credentials = origin.header_value(secret);
    format!("GET /healthz HTTP/1.1\r\nHost: leader\r\n{PEER_HEADER}: {credentials}\r\n\r\n").into()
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
