//! `doorbuster serve`.

use std::io::Write;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::config::Config;
use crate::server::Server;

/// Sells until told to stop. `when_ready` runs once both listeners answer.
pub fn run(
    config: &Config,
    when_ready: impl FnOnce(&Server) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // Catching SIGXFSZ turns a file-size limit into a write error that can be reported.
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGXFSZ])?;
    let server = Server::start(config)?;
    // A closed stdout is no reason to stop selling.
    let _ = writeln!(
        std::io::stdout(),
        "listening on http://{}\nadmin on http://{}",
        server.public,
        server.admin
    );
    when_ready(&server)?;
    let signal = signals.forever().find(|&signal| signal != SIGXFSZ);
    tracing::info!(signal, "draining");
    server.drain()
}
