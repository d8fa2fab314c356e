//! The client's side of TLS: whom it trusts, what it presents, and the sessions it resumes.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rustls::client::{
    ClientSessionStore, Resumption, Tls12ClientSessionValue, Tls13ClientSessionValue,
};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, NamedGroup, RootCertStore};

use super::args::{Args, Handshake};

#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Tls {
    /// Makes full handshakes only, until [`Self::resuming`].
    pub fn new(host: &str, args: &Args) -> Result<Self> {
        // Only the first group's share is sent, so every server does the same work. Offered
        // P-384 too, rustls would ask for a second hello with that, where nginx would not.
        let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
        let provider = Arc::new(CryptoProvider { kx_groups, ..default_provider() });
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots(args.ca_cert.as_deref())?);
        let mut config = match args.client_cert.as_deref().zip(args.client_key.as_deref()) {
            Some((cert, key)) => {
                let chain = certificates("--client-cert", cert)?;
                let key = PrivateKeyDer::from_pem_file(key).with_context(|| {
                    format!("cannot read a PEM key from --client-key {}", key.display())
                })?;
                builder
                    .with_client_auth_cert(chain, key)
                    .context("cannot use --client-key with --client-cert")?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        config.resumption = Resumption::disabled();
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .with_context(|| format!("no certificate can name the host {host} of --url"))?;
        Ok(Self { config: Arc::new(config), name })
    }

    /// A copy with sessions of its own, enough for `connections` at once.
    pub fn resuming(&self, handshake: Handshake, connections: usize) -> Self {
        let mut config = ClientConfig::clone(&self.config);
        if handshake == Handshake::Resumed {
            let sessions = Sessions { most_tickets: connections, kept: Mutex::default() };
            config.resumption = Resumption::store(Arc::new(sessions));
        }
        Self { config: Arc::new(config), name: self.name.clone() }
    }

    pub fn start(&self) -> io::Result<Box<ClientConnection>> {
        let mut session = ClientConnection::new(Arc::clone(&self.config), self.name.clone())
            .map_err(io::Error::other)?;
        // The pipeline's depth already bounds what waits to be sent.
        session.set_buffer_limit(None);
        Ok(Box::new(session))
    }
}

fn roots(ca_cert: Option<&Path>) -> Result<RootCertStore> {
    let Some(path) = ca_cert else {
        return Ok(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() });
    };
    let mut roots = RootCertStore::empty();
    for certificate in certificates("--ca-cert", path)? {
        roots
            .add(certificate)
            .with_context(|| format!("cannot use --ca-cert {}", path.display()))?;
    }
    Ok(roots)
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {flag} {}", path.display()))?;
    ensure!(!certificates.is_empty(), "{flag} {} has no PEM certificate", path.display());
    Ok(certificates)
}

/// One server's sessions. A TLS 1.3 ticket is used once, and rustls's own store keeps only eight,
/// so with it a burst of new connections would mostly make full handshakes.
#[derive(Debug)]
struct Sessions {
    most_tickets: usize,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    group: Option<NamedGroup>,
    tls12: Option<Tls12ClientSessionValue>,
    tickets: VecDeque<Tls13ClientSessionValue>,
}

impl ClientSessionStore for Sessions {
    fn set_kx_hint(&self, _: ServerName<'static>, group: NamedGroup) {
        self.kept.lock().group = Some(group);
    }

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        self.kept.lock().group
    }

    fn set_tls12_session(&self, _: ServerName<'static>, session: Tls12ClientSessionValue) {
        self.kept.lock().tls12 = Some(session);
    }

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.kept.lock().tls12.clone()
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {
        self.kept.lock().tls12 = None;
    }

    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        let tickets = &mut self.kept.lock().tickets;
        tickets.push_front(ticket);
        tickets.truncate(self.most_tickets);
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.kept.lock().tickets.pop_front()
    }
}
