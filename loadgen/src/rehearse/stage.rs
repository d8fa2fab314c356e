//! The rehearsal's own server: its process, its throwaway folder and its admin API.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use doorbuster::SaleTerms;
use parking_lot::RwLock;
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::TempDir;

use super::evidence::{Entry, ItemCounts, Order, Record};
use super::script::Script;
use crate::http;
use crate::server_process::ServerProcess;

const SERVER: &str = "doorbuster";
const CONFIG_FILE: &str = "doorbuster.toml";
const PRIVATE: u32 = 0o700;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Addresses {
    pub public: SocketAddr,
    pub admin: SocketAddr,
}

/// A page of any of the admin API's lists.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    orders: Vec<Listed>,
    users: Vec<String>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    payments: Vec<Entry>,
}

pub struct Stage {
    /// Locked through a restart, so that nobody connects to a port the server has given up.
    server: RwLock<(ServerProcess, Addresses)>,
    pub folder: PathBuf,
    /// Removes the folder, unless that is to be kept.
    throwaway: Option<TempDir>,
    admin_token: String,
}

impl Stage {
    pub fn start(script: &Script, keep: Option<&Path>) -> Result<Self> {
        let (folder, throwaway) = match keep {
            Some(folder) => {
                let made = fs::DirBuilder::new().mode(PRIVATE).create(folder);
                made.with_context(|| format!("cannot make the new folder {}", folder.display()))?;
                (folder.to_owned(), None)
            }
            None => {
                let private = fs::Permissions::from_mode(PRIVATE);
                let made =
                    tempfile::Builder::new().prefix("rehearsal-").permissions(private).tempdir()?;
                (made.path().to_owned(), Some(made))
            }
        };
        fs::write(folder.join(CONFIG_FILE), &script.config)?;
        let server = RwLock::new(serve(&folder)?);
        Ok(Self { server, folder, throwaway, admin_token: script.admin_token.clone() })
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
        *server = serve(&self.folder)?;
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
        self.admin("PUT", &format!("sales/{}", sale.id), serde_json::to_string(sale)?).map(drop)
    }

    pub fn counts(&self, sale: &SaleTerms) -> Result<Vec<ItemCounts>> {
        #[derive(Deserialize)]
        struct Sale {
            items: Vec<ItemCounts>,
        }
        let body = self.admin("GET", &format!("sales/{}", sale.id), String::new())?;
        Ok(serde_json::from_str::<Sale>(&body)?.items)
    }

    /// Adds what an export does not show: payments, refunds due and the block list.
    pub fn read_lists(&self, record: &mut Record) -> Result<()> {
        self.each_page("orders", |page| {
            let paid = page.orders.into_iter().filter(|order| !order.payments.is_empty());
            record.payments.extend(paid.map(|order| (order.id, order.payments)));
        })?;
        self.each_page("refunds-due", |page| {
            record.refunds_due.extend(page.orders.into_iter().map(|order| order.id));
        })?;
        self.each_page("blocked", |page| record.blocked.extend(page.users))
    }

    fn each_page(&self, list: &str, mut visit: impl FnMut(Page)) -> Result<()> {
        let mut after = Some(String::new());
        while let Some(cursor) = after {
            let body = self.admin("GET", &format!("{list}?limit=2000{cursor}"), String::new())?;
            let page: Page = serde_json::from_str(&body)?;
            // The list of refunds due has no `next`.
            let last = page.next.as_ref().or(page.orders.last().map(|order| &order.id));
            after = last.map(|last| format!("&after={last}"));
            visit(page);
        }
        Ok(())
    }

    pub fn export(&self) -> Result<Vec<Order>> {
        let output = command(&self.folder)?.args(["export", "--format", "jsonl"]).output()?;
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
        let output = command(&self.folder)?.arg("audit").output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok((!output.status.success()).then_some(said))
    }

    /// Leaves the folder on disk, and returns where. Its config gets the ports that the server
    /// last had, so that commands find the next one there.
    pub fn keep(self) -> Result<PathBuf> {
        let _ = self.throwaway.map(TempDir::keep);
        let (path, Addresses { public, admin }) =
            (self.folder.join(CONFIG_FILE), self.server.read().1);
        let mut config: toml::Table = fs::read_to_string(&path)?.parse()?;
        config["listen"] = public.to_string().into();
        config["admin"]["listen"] = admin.to_string().into();
        fs::write(path, config.to_string())?;
        Ok(self.folder)
    }

    fn admin(&self, method: &str, path: &str, body: String) -> Result<String> {
        let url = format!("http://{}/v1/{path}", self.server.read().1.admin);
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
