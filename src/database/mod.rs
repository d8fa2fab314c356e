//! From a database URL to a connection, with TLS as the URL asks and no password in any message.

mod postgres;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use mysql::DriverError::TlsNotSupported;
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

use crate::auth::Secret;
use crate::certificates::{provider, read_roots};
pub use postgres::{PostgresConnection, PostgresConnector};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How much longer all of a URL's hosts may take than the first.
const OTHER_HOSTS_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a peer that acknowledges nothing is waited for.
const TCP_TIMEOUT: Duration = Duration::from_secs(15);
const KEEPALIVE: Duration = Duration::from_secs(5);

/// The URL without its user, password and options: fit for a log or a metric's label.
pub fn display_name(url: &Secret) -> String {
    let Some((scheme, rest)) = url.expose().split_once("://") else { return "database".into() };
    // Up to the last `@`, so that a password with a stray `@`, `/` or `?` is dropped whole.
    let (credentials, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let place = if credentials.contains("password=") { "" } else { place };
    format!("{scheme}://{}", place.split(['?', '#']).next().unwrap_or_default())
}

/// Connects to the first of the URL's hosts that is writable.
pub fn connect_postgres(url: &Secret) -> anyhow::Result<PostgresConnection> {
    let connect = || PostgresConnector::new(url, CONNECT_TIMEOUT)?.connect(OTHER_HOSTS_TIMEOUT);
    connect().with_context(|| format!("cannot connect to {}", display_name(url)))
}

/// `connect_timeout` applies unless the URL has its own.
fn postgres_settings(
    url: &Secret,
    connect_timeout: Duration,
) -> anyhow::Result<(tokio_postgres::Config, ClientConfig)> {
    let mut url = Options::of(url)?;
    let (mode, root_file) = (url.take("sslmode"), url.take("sslrootcert"));
    // libpq counts this one in milliseconds, and the driver would read it as seconds.
    let tcp_timeout = url.take("tcp_user_timeout").map(|ms| ms.parse().map(Duration::from_millis));
    let mut config: tokio_postgres::Config = url.rest().parse()?;
    config.tcp_user_timeout(
        tcp_timeout.unwrap_or(Ok(TCP_TIMEOUT)).context("tcp_user_timeout is not a number")?,
    );
    if !url.has("connect_timeout") {
        config.connect_timeout(connect_timeout);
    }
    if !url.has("keepalives_idle") {
        config.keepalives_idle(KEEPALIVE);
    }
    if !url.has("keepalives_interval") {
        config.keepalives_interval(KEEPALIVE);
    }
    if !url.has("application_name") {
        config.application_name("doorbuster");
    }

    let public_roots = root_file.as_deref() == Some("system");
    let mode = mode.as_deref().unwrap_or(if public_roots { "verify-full" } else { "prefer" });
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    });
    let roots = match (mode, root_file.filter(|_| !public_roots)) {
        ("disable", _) => None,
        (_, Some(path)) => Some(read_roots(path.as_ref()).context("cannot use sslrootcert")?),
        ("verify-full", None) => Some(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect()),
        // Anybody can get some certificate from a public authority.
        (_, None) if public_roots || mode == "verify-ca" => {
            bail!("sslmode={mode} needs a file as sslrootcert")
        }
        (_, None) => None,
    };
    let provider = provider();
    let algorithms = provider.signature_verification_algorithms;
    let tls =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let verifier = Verifier { roots, check_name: mode == "verify-full", algorithms };
    let tls =
        tls.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
    Ok((config, tls))
}

/// Connects to MySQL or MariaDB. `ssl-mode` and `ssl-ca` are named as in MySQL's own client.
pub fn connect_mysql(url: &Secret, reply_timeout: Duration) -> anyhow::Result<mysql::Conn> {
    let connect = || {
        let mut url = Options::of(url)?;
        let (mode, root_file) = (url.take("ssl-mode"), url.take("ssl-ca"));
        let usual_mode = if root_file.is_some() { "VERIFY_CA" } else { "PREFERRED" };
        let mode = mode.as_deref().unwrap_or(usual_mode).to_ascii_uppercase();
        let tls = mysql::SslOpts::default().with_root_cert_path(root_file.map(PathBuf::from));
        let tls = match &*mode {
            "DISABLED" => None,
            "PREFERRED" | "REQUIRED" => Some(tls.with_danger_accept_invalid_certs(true)),
            // The driver always trusts the public authorities too, and anybody can get some
            // certificate from those, so only the name tells the real server from another.
            "VERIFY_CA" | "VERIFY_IDENTITY" => Some(tls),
            _ => bail!(
                "ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY"
            ),
        };
        let settings = mysql_settings(&url)?.read_timeout(Some(reply_timeout));
        match mysql::Conn::new(settings.clone().ssl_opts(tls)) {
            Err(mysql::Error::DriverError(TlsNotSupported)) if mode == "PREFERRED" => {
                Ok(mysql::Conn::new(settings)?)
            }
            connected => Ok(connected?),
        }
    };
    connect().with_context(|| format!("cannot connect to {}", display_name(url)))
}

fn mysql_settings(url: &Options<'_>) -> anyhow::Result<mysql::OptsBuilder> {
    let rest = url.rest();
    let (_scheme, rest) = rest.split_once("://").unwrap_or_default();
    let given = mysql::Opts::from_url(&format!("mysql://{rest}"))?;
    anyhow::ensure!(given.get_db_name().is_some(), "end the URL with the database's name");
    let connect_timeout = given.get_tcp_connect_timeout().or(Some(CONNECT_TIMEOUT));
    // Left to itself, the driver would trade a loopback connection for the server's Unix socket.
    let settings = mysql::OptsBuilder::from_opts(given).prefer_socket(false);
    Ok(settings.tcp_connect_timeout(connect_timeout).write_timeout(Some(TCP_TIMEOUT)))
}

/// A URL's query, from which the options that a driver lacks can be taken out.
struct Options<'a> {
    base: &'a str,
    pairs: Vec<&'a str>,
}

impl<'a> Options<'a> {
    fn of(url: &'a Secret) -> anyhow::Result<Self> {
        let (base, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
        // A driver would take part of such a password for a host or an option, and quote it in its error.
        let credentials =
            url.expose().rsplit_once('@').and_then(|(start, _)| start.split_once("://"));
        if credentials.is_some_and(|(_, credentials)| credentials.contains(['@', '/', '?', '#'])) {
            bail!("in a user or password, write @ as %40, / as %2F, ? as %3F and # as %23");
        }
        Ok(Self { base, pairs: query.split('&').filter(|pair| !pair.is_empty()).collect() })
    }

    fn value(pair: &'a str, name: &str) -> Option<&'a str> {
        pair.strip_prefix(name)?.strip_prefix('=')
    }

    fn has(&self, name: &str) -> bool {
        self.pairs.iter().any(|pair| Self::value(pair, name).is_some())
    }

    fn take(&mut self, name: &str) -> Option<String> {
        let value = self.pairs.iter().rev().find_map(|pair| Self::value(pair, name))?;
        self.pairs.retain(|pair| Self::value(pair, name).is_none());
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    fn rest(&self) -> String {
        format!("{}?{}", self.base, self.pairs.join("&"))
    }
}

/// Checks as much of a server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.check_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Secret {
        text.to_owned().into()
    }

    #[test]
    fn no_part_of_a_password_reaches_a_name_or_an_error() {
        for scheme in ["postgres", "mysql"] {
            for rest in [
                "shop:hunter@127.0.0.1:99999/orders",
                "shop:a@hunter@127.0.0.1:99999/orders",
                "shop:1/hunter@127.0.0.1:99999/orders",
                "shop:1?hunter=1@127.0.0.1:99999/orders",
                "shop:1#hunter@127.0.0.1:99999/orders",
                "127.0.0.1:99999/orders?password=hunter",
                "127.0.0.1:99999/orders?password=a@hunter",
            ] {
                let url = url(&format!("{scheme}://{rest}"));
                let error = match scheme {
                    "mysql" => connect_mysql(&url, TCP_TIMEOUT).err(),
                    _ => connect_postgres(&url).err(),
                };
                let shown = format!("{} {:#}", display_name(&url), error.unwrap());
                assert!(!shown.contains("hunter"), "{shown}");
            }
        }
    }

    #[test]
    fn a_urls_own_timeouts_win_over_the_defaults() {
        let given = url("postgres://u:p@a:1,b:2/db?connect_timeout=9&tcp_user_timeout=1500");
        let (config, _) = postgres_settings(&given, CONNECT_TIMEOUT).unwrap();
        assert_eq!(config.get_ports(), [1, 2]);
        assert_eq!(config.get_connect_timeout(), Some(&Duration::from_secs(9)));
        assert_eq!(config.get_tcp_user_timeout(), Some(&Duration::from_millis(1500)));
        assert_eq!(config.get_keepalives_idle(), KEEPALIVE);
        assert_eq!(display_name(&given), "postgres://a:1,b:2/db");
    }
}
