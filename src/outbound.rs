//! The HTTP client with which the server calls the shop: its identity provider and its webhooks.

use std::path::Path;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Host, Url};

use crate::certificates::read_certificates;

/// It talks only to the address that it is given: no proxy, and no redirect. `ca` takes the place
/// of the public authorities. `timeout` is for a whole call, and no status counts as an error.
pub fn client(ca: Option<&Path>, timeout: Duration) -> anyhow::Result<Agent> {
    let roots = match ca.map(read_certificates).transpose()? {
        Some(roots) => roots.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
        None => RootCerts::WebPki,
    };
    let settings = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .user_agent(concat!("doorbuster/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(roots).build());
    Ok(settings.build().into())
}

/// Whether nobody on the network can read or change what is sent to it.
pub fn is_protected(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
