//! The TLS settings of every listener, read from the files that the config names.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use rustls::{ClientConfig, ServerConfig};

use crate::certificates::{Identity, read_roots};
use crate::clock::{Millis, rfc3339};
use crate::config::Config;

/// Automatic renewal has failed for a while by then.
const EXPIRY_WARNING_MS: u64 = 14 * 86_400_000;

#[derive(Default)]
pub struct TlsSettings {
    pub public: Option<Arc<ServerConfig>>,
    pub admin: Option<Arc<ServerConfig>>,
    /// For the links that other nodes open to this one.
    pub link_server: Option<Arc<ServerConfig>>,
    /// For this node's links to the leader.
    pub link_client: Option<Arc<ClientConfig>>,
    pub certificates: Vec<Validity>,
}

pub struct Validity {
    /// The config's table that names the certificate.
    pub table: &'static str,
    pub from: Millis,
    pub until: Millis,
}

impl TlsSettings {
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        let mut settings = Self::default();
        if let Some(tls) = &config.tls {
            let identity = settings.identity("tls", &tls.cert, &tls.key)?;
            let roots = tls.client_ca.as_deref().map(read_roots).transpose();
            settings.public = Some(identity.server(roots.context("tls.client_ca")?)?);
        }
        if let Some(tls) = &config.admin.tls {
            let identity = settings.identity("admin.tls", &tls.cert, &tls.key)?;
            settings.admin = Some(identity.server(None)?);
        }
        if let Some(tls) = &config.journal.tls {
            let identity = settings.identity("journal.tls", &tls.cert, &tls.key)?;
            let roots = read_roots(&tls.ca).context("journal.tls.ca")?;
            // A follower never shows its address, so a wrong one would stay hidden until a failover.
            let address = config.journal.advertise.unwrap_or(tls.listen).ip();
            let address = Some(address).filter(|address| !address.is_unspecified());
            identity.verify_as_peer(&roots, address).with_context(|| {
                let (cert, ca) = (tls.cert.display(), tls.ca.display());
                format!(
                    "journal.tls: the other nodes would refuse {cert}, which must be signed by \
                     {ca}, name this node's IP address, and suit both a server and a client"
                )
            })?;
            settings.link_server = Some(identity.server(Some(roots.clone()))?);
            settings.link_client = Some(identity.client(roots)?);
        }
        Ok(settings)
    }

    fn identity(
        &mut self,
        table: &'static str,
        cert: &Path,
        key: &Path,
    ) -> anyhow::Result<Identity> {
        let identity = Identity::read(cert, key).context(table)?;
        let (from, until) = (identity.valid_from, identity.valid_until);
        self.certificates.push(Validity { table, from, until });
        Ok(identity)
    }

    /// A bad date is no reason to refuse to start: a CDN may not check it, and payments go on.
    pub fn warnings(&self, now: Millis) -> impl Iterator<Item = String> {
        self.certificates.iter().filter_map(move |&Validity { table, from, until }| {
            let (problem, at) = match now {
                _ if now < from => ("is not valid until", from),
                _ if now > until => ("expired at", until),
                _ if now + EXPIRY_WARNING_MS > until => ("expires soon, at", until),
                _ => return None,
            };
            Some(format!("the certificate of [{table}] {problem} {}", rfc3339(at)))
        })
    }
}
