//! Finds the server and learns what its sale asks of a purchase, before any load is sent.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use doorbuster::Config;
use serde::Deserialize;

use super::args::Args;
use super::endpoint::Endpoint;
use super::preflight::{self, Answer};
use super::tokens::SHOPPER_ID_BYTES;
use crate::credentials::{Login, Mint, Padding};
use crate::values;

pub struct Target {
    pub endpoint: Endpoint,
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
        let endpoint = Endpoint::find(config, args)?;
        let secret = config.auth.secrets.first().context("the config has no auth secret")?;
        let login = Login {
            secret: secret.expose().to_owned(),
            audience: config.auth.audience.clone(),
            padding: args
                .token_bytes
                .map(|bytes| Padding { token_bytes: bytes.into(), user_bytes: SHOPPER_ID_BYTES }),
            ..Login::default()
        };
        let (sale, skus) = (args.sale.clone(), Vec::from_iter(args.sku.clone()));
        let mut target = Self { endpoint, sale, skus, login, signed: false };
        if !args.no_preflight {
            target.learn_sale()?;
            target.check_secret()?;
        } else if target.endpoint.tls.is_some() {
            // In TLS 1.3 a client learns that it was refused only when it reads. Any reply will do.
            preflight::get(&target.endpoint, "/healthz", None)?;
        }
        Ok(target)
    }

    fn learn_sale(&mut self) -> Result<()> {
        let (url, id) = (&self.endpoint.url, &self.sale);
        let Answer { status, body } = self.get("", None)?;
        ensure!(status != 404, "the server at {url} has no sale \"{id}\"");
        ensure!(
            status != 400 || self.endpoint.tls.is_some(),
            "{url} answered 400; if this port speaks TLS, use https:// in --url"
        );
        let sale: Sale = serde_json::from_slice(&body).ok().with_context(|| {
            format!("{url} answered {status} and no sale; for another server use --no-preflight")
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
        let Answer { status, .. } = self.get("/orders", Some(&token))?;
        ensure!(
            status != 401,
            "the server at {} refuses our tokens: the config's first auth secret, or its audience, \
             is not the server's",
            self.endpoint.url
        );
        Ok(())
    }

    fn get(&self, route: &str, token: Option<&str>) -> Result<Answer> {
        preflight::get(&self.endpoint, &format!("/v1/sales/{}{route}", self.sale), token)
    }
}
