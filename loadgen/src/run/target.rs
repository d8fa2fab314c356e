//! Finds the server and learns what its sale asks of a purchase, before any load is sent.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use doorbuster::Config;
use serde::Deserialize;

use super::args::Args;
use crate::credentials::{Login, Mint};
use crate::{http, values};

const PREFLIGHT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Target {
    pub address: SocketAddr,
    pub host: String,
    pub sale: String,
    /// Empty where a purchase need not name its item.
    pub skus: Vec<String>,
    pub login: Login,
    pub signed: bool,
}

#[derive(Deserialize)]
struct Sale {
    state: String,
    items: Vec<Item>,
    #[serde(default)]
    min_level: i64,
    #[serde(default)]
    signed: bool,
    challenge_ms: Option<u64>,
}

#[derive(Deserialize)]
struct Item {
    sku: String,
}

impl Target {
    pub fn find(config: &Config, args: &Args) -> Result<Self> {
        let (host, port) = match &args.url {
            Some(url) => {
                let plain = url.scheme_str() == Some("http") && url.path() == "/";
                let host = url.host().filter(|_| plain);
                let host = host.with_context(|| format!("--url {url} is not http://HOST:PORT"))?;
                (host.to_owned(), url.port_u16().unwrap_or(80))
            }
            None => (local_host(config.listen), config.listen.port()),
        };
        ensure!(port != 0, "port 0 names no server; pass the address it printed as --url");
        let host = format!("{host}:{port}");
        let secret = config.auth.secrets.first().context("the config has no auth secret")?;
        let login = Login {
            secret: secret.expose().to_owned(),
            audience: config.auth.audience.clone(),
            ..Login::default()
        };
        let (sale, skus) = (args.sale.clone(), Vec::from_iter(args.sku.clone()));
        let mut target = Self { address: reach(&host)?, host, sale, skus, login, signed: false };
        if !args.no_preflight {
            target.learn_sale()?;
            target.check_secret()?;
        }
        Ok(target)
    }

    fn learn_sale(&mut self) -> Result<()> {
        let Self { host, sale: id, .. } = &*self;
        let (status, body) = self.get("", None)?;
        ensure!(status != 404, "the server at {host} has no sale \"{id}\"");
        let sale: Sale = serde_json::from_slice(&body).ok().with_context(|| {
            format!("{host} answered {status} and no sale; for another server use --no-preflight")
        })?;
        let skus: Vec<String> =
            sale.items.iter().filter_map(|item| values::name(&item.sku).ok()).collect();
        if sale.state != "open" {
            eprintln!("note: the sale is {}, so expect refusals", sale.state.escape_debug());
        }
        match self.skus.first() {
            Some(sku) if !skus.contains(sku) => {
                bail!("sale \"{id}\" has no item \"{sku}\"; it has {}", skus.join(", "))
            }
            None if skus.len() > 1 => self.skus = skus,
            _ => {}
        }
        self.signed = sale.signed;
        self.login.level = sale.min_level;
        self.login.challenge = sale.challenge_ms.map(Duration::from_millis);
        Ok(())
    }

    /// Looks up a shopper's orders, which needs a good token and buys nothing.
    fn check_secret(&self) -> Result<()> {
        let token = Mint::new(&self.login).token("loadgen-preflight");
        let (status, _) = self.get("/orders", Some(&token))?;
        ensure!(
            status != 401,
            "the server at {} refuses our tokens: the config's first auth secret, or its audience, \
             is not the server's",
            self.host
        );
        Ok(())
    }

    fn get(&self, route: &str, token: Option<&str>) -> Result<(u16, Vec<u8>)> {
        let url = format!("http://{}/v1/sales/{}{route}", self.host, self.sale);
        let mut request = http::client(PREFLIGHT_TIMEOUT).get(&url);
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut reply = request.call().with_context(|| format!("no answer from {url}"))?;
        Ok((reply.status().as_u16(), reply.body_mut().read_to_vec()?))
    }
}

/// A server that listens on every address is reached on loopback.
fn local_host(listen: SocketAddr) -> String {
    match listen {
        SocketAddr::V4(any) if any.ip().is_unspecified() => Ipv4Addr::LOCALHOST.to_string(),
        SocketAddr::V6(any) if any.ip().is_unspecified() => format!("[{}]", Ipv6Addr::LOCALHOST),
        SocketAddr::V4(address) => address.ip().to_string(),
        SocketAddr::V6(address) => format!("[{}]", address.ip()),
    }
}

/// The first of the host's addresses that accepts a connection.
fn reach(host: &str) -> Result<SocketAddr> {
    let mut failure = None;
    for address in host.to_socket_addrs().with_context(|| format!("cannot resolve {host}"))? {
        match TcpStream::connect_timeout(&address, PREFLIGHT_TIMEOUT) {
            Ok(_) => return Ok(address),
            Err(error) => failure = Some(error.to_string()),
        }
    }
    bail!("cannot reach a server at {host}: {}", failure.as_deref().unwrap_or("it has no address"))
}
