//! Starting and stopping threads. The server never limps on without one.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use anyhow::{Context, bail};

const STOP_PATIENCE: Duration = Duration::from_secs(10);

pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
}

/// Runs `work` on a named thread, and ends the process if it fails.
pub fn spawn(
    name: &str,
    work: impl FnOnce() -> anyhow::Result<()> + Send + 'static,
) -> anyhow::Result<JoinHandle<()>> {
    let run = || {
        if let Err(error) = work() {
            tracing::error!("stopping: {error:#}");
            std::process::exit(1);
        }
    };
    Builder::new()
        .name(name.into())
        .spawn(run)
        .with_context(|| format!("cannot start the {name} thread"))
}

/// A thread that runs until its flag is raised.
pub struct Background {
    name: &'static str,
    stopping: Arc<AtomicBool>,
    /// Disconnects when the thread is done.
    finished: Receiver<()>,
}

impl Background {
    pub fn start(
        name: &'static str,
        work: impl FnOnce(&Arc<AtomicBool>) -> anyhow::Result<()> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let (stopping, (running, finished)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        let flag = stopping.clone();
        spawn(name, move || {
            // After a failure this stays connected, so that the process cannot exit 0 first.
            let running = std::mem::ManuallyDrop::new(running);
            work(&flag).map(|()| drop(std::mem::ManuallyDrop::into_inner(running)))
        })?;
        Ok(Self { name, stopping, finished })
    }

    pub fn stop(self) -> anyhow::Result<()> {
        self.stopping.store(true, SeqCst);
        if self.finished.recv_timeout(STOP_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            bail!("the {} thread did not stop within {STOP_PATIENCE:?}", self.name);
        }
        Ok(())
    }
}
