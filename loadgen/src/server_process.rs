//! A running `doorbuster serve`. The tests of both crates include this file, so it uses only std.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

const TAIL_LINES: usize = 5;

/// Dropping it is `kill -9`, so that no failure leaves a server behind.
pub struct ServerProcess {
    pub child: Child,
    pub log: PathBuf,
    printed: Lines<BufReader<ChildStdout>>,
}

impl ServerProcess {
    /// Runs `serve`, and appends what it logs to server.log in `folder`.
    pub fn spawn(serve: &mut Command, folder: &Path) -> io::Result<Self> {
        let log = folder.join("server.log");
        let stderr = File::options().create(true).append(true).open(&log)?;
        let mut child = serve.stdout(Stdio::piped()).stderr(stderr).spawn()?;
        let printed = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        Ok(Self { child, log, printed })
    }

    /// Waits for the next listener's URL. The public one comes first, then the admin's, and then
    /// the one for TLS if the config has it.
    pub fn next_url(&mut self) -> io::Result<String> {
        let line = self.printed.next().transpose()?.unwrap_or_default();
        match line.split_once(" on ") {
            Some((_, url)) => Ok(url.to_owned()),
            None => Err(io::Error::other(format!("the server did not start: {}", self.log_tail()))),
        }
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines = Vec::from_iter(log.lines());
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        // Both fail only where the process has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
