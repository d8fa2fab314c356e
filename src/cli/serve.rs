//! `doorbuster serve`.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::config::Config;
use crate::server::Server;

/// Sells by the config at `path`, and reads it again at each SIGHUP.
pub fn run_from_file(path: &Path) -> anyhow::Result<()> {
    // One that comes during start-up is kept until the server is ready.
    let mut hangups = Signals::new([SIGHUP])?;
    run(&Config::load(path)?, |server| {
        server.reload_on(std::iter::from_fn(move || hangups.forever().next()))
    })
}

/// Sells until told to stop. `when_ready` runs once the listeners answer.
pub fn run(
    config: &Config,
    when_ready: impl FnOnce(&Server) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // Recovery is safe to cut short, and may take long.
    let is_replaying = Arc::new(AtomicBool::new(true));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_conditional_shutdown(signal, 0, is_replaying.clone())?;
    }
    // Catching SIGXFSZ turns a file-size limit into a write error that can be reported.
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGXFSZ])?;
    let server = Server::start(config, || is_replaying.store(false, SeqCst))?;
    let addresses = &server.addresses;
    let admin_scheme = if config.admin.tls.is_some() { "https" } else { "http" };
    let mut lines = format!(
        "listening on {}\nadmin on {admin_scheme}://{}\n",
        addresses.public, addresses.admin
    );
    lines.extend(addresses.public_tls.map(|address| format!("listening on https://{address}\n")));
    // A closed stdout is no reason to stop selling.
    let _ = std::io::stdout().write_all(lines.as_bytes());
    when_ready(&server)?;
    let signal = signals.forever().find(|&signal| signal != SIGXFSZ);
    tracing::info!(signal, "draining");
    server.drain()
}
