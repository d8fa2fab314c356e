//! The rehearsal's own server: its process, its throwaway folder and its admin API.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use doorbuster::SaleTerms;
use parking_lot::RwLock;
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::TempDir;

use super::evidence::{ItemCounts, Order};
use super::script::Script;
use crate::http;
use crate::server_process::ServerProcess;

const SERVER: &str = "doorbuster";
const CONFIG_FILE: &str = "doorbuster.toml";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Addresses {
    pub public: SocketAddr,
    pub admin: SocketAddr,
}

pub struct Stage {
    /// Locked through a restart, so that nobody connects to a port the server has given up.
    server: RwLock<(ServerProcess, Addresses)>,
    folder: TempDir,
    admin_token: String,
}

impl Stage {
    pub fn start(script: &Script) -> Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("rehearsal-").permissions(private).tempdir()?;
        fs::write(folder.path().join(CONFIG_FILE), &script.config)?;
        let server = RwLock::new(serve(folder.path())?);
        Ok(Self { server, folder, admin_token: script.admin_token.clone() })
    }

    pub fn with_addresses<T>(&self, connect: impl FnOnce(Addresses) -> T) -> T {
        connect(self.server.read().1)
    }

    /// Kills the server without warning, calls `dead`, and starts it again on the same journal.
    pub fn crash(&self, dead: impl FnOnce()) -> Result<()> {
        let mut server = self.server.write();
        server.0.child.kill()?;
        server.0.child.wait()?;
        dead();
        *server = serve(self.folder.path())?;
        Ok(())
    }

    pub fn ensure_running(&self) -> Result<()> {
        let process = &mut self.server.write().0;
        match process.child.try_wait()? {
            Some(status) => bail!("the server ended ({status}): {}", process.log_tail()),
            None => Ok(()),
        }
    }

    /// Lets the server drain, so that the journal holds all that it did.
    pub fn stop(&self) -> Result<()> {
        let process = &mut self.server.write().0;
        kill_process(Pid::from_child(&process.child), Signal::TERM)?;
        let deadline = Instant::now() + PATIENCE;
        while process.child.try_wait()?.is_none() {
            ensure!(Instant::now() < deadline, "the server did not stop within {PATIENCE:?}");
            std::thread::sleep(Duration::from_millis(10));
        }
        ensure!(
            process.child.wait()?.success(),
            "the server stopped badly: {}",
            process.log_tail()
        );
        Ok(())
    }

    pub fn edit_sale(&self, sale: &SaleTerms) -> Result<()> {
        self.admin("PUT", &sale.id, serde_json::to_string(sale)?).map(drop)
    }

    pub fn counts(&self, sale: &SaleTerms) -> Result<Vec<ItemCounts>> {
        #[derive(Deserialize)]
        struct Sale {
            items: Vec<ItemCounts>,
        }
        Ok(serde_json::from_str::<Sale>(&self.admin("GET", &sale.id, String::new())?)?.items)
    }

    pub fn export(&self) -> Result<Vec<Order>> {
        let output = command(self.folder.path())?.args(["export", "--format", "jsonl"]).output()?;
        ensure!(
            output.status.success(),
            "export failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let orders = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        orders.collect::<Result<_, _>>().context("cannot read the export")
    }

    /// What the audit said, if it failed.
    pub fn audit_failure(&self) -> Result<Option<String>> {
        let output = command(self.folder.path())?.arg("audit").output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok((!output.status.success()).then_some(said))
    }

    /// Leaves the config, the journal and the log on disk, and returns where.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }

    fn admin(&self, method: &str, sale: &str, body: String) -> Result<String> {
        let url = format!("http://{}/v1/sales/{sale}", self.server.read().1.admin);
        let request = ureq::http::Request::builder().method(method).uri(&url);
        let request = request.header("Authorization", format!("Bearer {}", self.admin_token));
        let mut reply = http::client(PATIENCE).run(request.body(body)?)?;
        let body = reply.body_mut().read_to_string()?;
        ensure!(reply.status().is_success(), "{method} {url} answered {}: {body}", reply.status());
        Ok(body)
    }
}

/// The server's binary, from beside this one or else from PATH, set to work in `folder`.
fn command(folder: &Path) -> Result<Command> {
    let beside = std::env::current_exe()?.with_file_name(SERVER);
    let mut command = Command::new(if beside.is_file() { beside } else { SERVER.into() });
    command.arg("--config").arg(folder.join(CONFIG_FILE)).stdin(Stdio::null());
    // These would override the throwaway config with the shop's real settings.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"DOORBUSTER_") {
            command.env_remove(name);
        }
    }
    Ok(command)
}

fn serve(folder: &Path) -> Result<(ServerProcess, Addresses)> {
    let mut process = ServerProcess::spawn(command(folder)?.arg("serve"), folder).with_context(|| {
        format!("cannot start `{SERVER}` from beside this program or from PATH; `cargo build --release --workspace` builds both")
    })?;
    let mut address = || {
        let url = process.next_url()?;
        let address = url.strip_prefix("http://").and_then(|address| address.parse().ok());
        address.with_context(|| format!("the server listens on {url}, which is not plain TCP"))
    };
    let addresses = Addresses { public: address()?, admin: address()? };
    Ok((process, addresses))
}
