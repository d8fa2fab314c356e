//! Starts Doorbuster: alone, or as nodes of a cluster.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use doorbuster_compare::{SALE, SECRET, SKU};

use super::Rig;
use super::check::Client;
use super::contender::Running;
use super::process::{Process, eventually, free_address};

/// The rules that `doorbuster init` writes.
pub const RATE_LIMITS: &str = r#"
rate_limit = [
  { by = "user", requests = 20, per = "10s" },
  { by = "user", requests = 60, per = "1m" },
  { by = "ip", requests = 600, per = "10s", exempt = ["127.0.0.0/8", "::1/128"] },
]"#;

/// Writes `name`.toml in `dir`. `settings` are top-level lines of TOML.
pub fn write_config(dir: &Path, name: &str, stock: u64, settings: &str) -> Result<PathBuf> {
    let path = dir.join(format!("{name}.toml"));
    let config = format!(
        r#"{settings}
data_dir = "{name}-data"
trusted_proxies = ["127.0.0.1/32"]
admin = {{ listen = "127.0.0.1:0", token = "admin-{SECRET}" }}
auth = {{ secrets = ["{SECRET}"] }}

[[sale]]
id = "{SALE}"
starts_at = "2020-01-01T00:00:00Z"
ends_at = "2099-01-01T00:00:00Z"
item = [{{ sku = "{SKU}", stock = {stock} }}]
"#
    );
    fs::write(&path, config)?;
    Ok(path)
}

/// Starts a node, on the data of any earlier node of that `name` in `dir`.
pub fn start(
    rig: &Rig,
    dir: &Path,
    name: &'static str,
    stock: u64,
    settings: &str,
) -> Result<Running> {
    let address = free_address()?;
    let settings = format!("listen = \"{address}\"\nworkers = {}\n{settings}", rig.workers());
    let config = write_config(dir, name, stock, &settings)?;
    let client = Client::new(address);
    let process =
        Process::start(name, rig.doorbuster().args(["serve", "--config"]).arg(config), dir)?
            .ready_when(|| client.get("/healthz").is_ok())?;
    Ok(Running::new(address, process))
}

/// Starts a node on the journal at `url`, and waits until it has taken `role`.
pub fn join(rig: &Rig, dir: &Path, role: &'static str, stock: u64, url: &str) -> Result<Running> {
    let node = start(rig, dir, role, stock, &format!("journal = {{ url = \"{url}\" }}"))?;
    eventually(|| ensure_role(node.address, role))?;
    Ok(node)
}

pub fn ensure_role(address: SocketAddr, role: &str) -> Result<()> {
    let health = Client::new(address).get("/healthz")?;
    ensure!(health["role"] == role, "the node is not a {role}: /healthz says {health}");
    Ok(())
}
