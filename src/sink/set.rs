//! The threads of all the configured sinks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::Context;

use super::{CurrentSource, Sink};
use crate::auth::Secret;
use crate::config::Config;
use crate::database::display_name;
use crate::metrics::{Metrics, SinkMetrics};

/// What is not delivered by then is delivered after the next start.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

pub struct Sinks {
    source: CurrentSource,
    running: Vec<(Arc<Sink>, Thread)>,
    /// Each thread holds a clone, so `finished` disconnects when the last is done.
    alive: Sender<()>,
    finished: Receiver<()>,
}

/// The sinks of a config. The new ones wait, and end without a trace if this is dropped.
pub struct Prepared {
    sinks: Vec<(Arc<Sink>, Thread)>,
    starters: Vec<Sender<()>>,
}

impl Sinks {
    /// Returns at once, whatever state the databases are in.
    pub fn start(
        config: &Config,
        metrics: &Metrics,
        source: CurrentSource,
    ) -> anyhow::Result<Self> {
        let (alive, finished) = mpsc::channel();
        let mut sinks = Self { source, running: Vec::new(), alive, finished };
        sinks.switch_to(sinks.prepare(config)?, metrics);
        Ok(sinks)
    }

    /// A sink whose URL is unchanged keeps its thread.
    pub fn prepare(&self, config: &Config) -> anyhow::Result<Prepared> {
        let mut next = Prepared { sinks: Vec::new(), starters: Vec::new() };
        let mut urls = Vec::from_iter(config.sinks.iter().map(|sink| &sink.url).enumerate());
        for (sink, thread) in &self.running {
            if let Some(place) = urls.iter().position(|(_, url)| **url == sink.url) {
                urls.remove(place);
                next.sinks.push((sink.clone(), thread.clone()));
            }
        }
        for (index, url) in urls {
            let name = next.unused_name(url, index);
            let sink = Arc::new(Sink {
                url: url.clone(),
                source: self.source.clone(),
                in_cluster: config.journal.url.is_some(),
                metrics: Arc::new(SinkMetrics {
                    name,
                    cursor: 0.into(),
                    connected: false.into(),
                    rewinds: 0.into(),
                }),
                stopping: false.into(),
                is_removed: false.into(),
            });
            let (own, alive, (starter, start)) =
                (sink.clone(), self.alive.clone(), mpsc::channel());
            let thread = thread::Builder::new().name("sink".into()).spawn(move || {
                if start.recv().is_ok() {
                    own.run();
                }
                drop(alive);
            });
            next.sinks
                .push((sink, thread.context("cannot start a sink's thread")?.thread().clone()));
            next.starters.push(starter);
        }
        Ok(next)
    }

    /// An old sink and its successor may overlap, since each transaction locks the cursor.
    pub fn switch_to(&mut self, next: Prepared, metrics: &Metrics) {
        for (old, thread) in std::mem::replace(&mut self.running, next.sinks) {
            if !self.running.iter().any(|(kept, _)| Arc::ptr_eq(kept, &old)) {
                old.is_removed.store(true, Relaxed);
                old.stopping.store(true, Relaxed);
                thread.unpark();
            }
        }
        *metrics.sinks.lock() = self.running.iter().map(|(sink, _)| sink.metrics.clone()).collect();
        for starter in next.starters {
            starter.send(()).expect("a new sink's thread waits for this");
        }
    }

    /// Gives the sinks a moment to deliver the rest. One that is stuck is left to end with the
    /// process, and its database rolls the open transaction back.
    pub fn finish(self) {
        for (sink, thread) in &self.running {
            sink.stopping.store(true, Relaxed);
            thread.unpark();
        }
        drop(self.alive);
        if self.finished.recv_timeout(STOP_PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::warn!("a sink is behind, and will catch up after the next start");
        }
    }
}

impl Prepared {
    fn unused_name(&self, url: &Secret, index: usize) -> String {
        let plain = display_name(url);
        let is_unused =
            |name: &String| self.sinks.iter().all(|(sink, _)| sink.metrics.name != *name);
        let numbered = (index..).map(|number| format!("{plain}#{number}"));
        [plain.clone()].into_iter().chain(numbered).find(is_unused).expect("numbers do not run out")
    }
}
