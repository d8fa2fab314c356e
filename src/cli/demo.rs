//! `doorbuster demo`.

use std::net::SocketAddr;

use super::init::{new_secret, write_private};
use super::{serve, token};
use crate::clock::wall_ms;
use crate::config::Config;
use crate::terms::{Moment, Period};

#[derive(clap::Args)]
pub struct Options {
    /// The shoppers' address
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The admin API's address
    #[arg(long, default_value = "127.0.0.1:8081")]
    admin_listen: SocketAddr,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (folder, now) = (tempfile::tempdir()?, wall_ms());
    let Options { listen, admin_listen } = options;
    let (admin_token, secret) = (new_secret()?, new_secret()?);
    let (starts_at, ends_at) = (Moment::from_ms(now), Moment::from_ms(now + 86_400_000));
    let text = format!(
        "listen = '{listen}'\nadmin = {{ listen = '{admin_listen}', token = '{admin_token}' }}\n\
         auth.secrets = ['{secret}']\n[[sale]]\nid = 'sneakers'\nstarts_at = {starts_at}\n\
         ends_at = {ends_at}\nitem = [{{ sku = 'eu-42', stock = 10000, price = 19900 }}]\n"
    );
    let path = folder.path().join("doorbuster.toml");
    write_private(&path, &text)?;
    let config = Config::load(&path)?;
    serve::run(&config, |server| {
        let ttl = Period::from_ms(86_400_000);
        let shopper = token::Options { user: "demo".into(), level: None, ttl, challenged: false };
        let (token, address) = (token::mint(&config, &shopper), server.public);
        println!(
            "\nBuy:\n  curl -X POST -H 'Authorization: Bearer {token}' http://{address}/v1/sales/sneakers/orders"
        );
        Ok(())
    })
}
