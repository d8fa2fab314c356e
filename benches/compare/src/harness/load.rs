//! Runs doorbuster-loadgen and reads its report.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use doorbuster_compare::SALE;
use serde::Deserialize;

use super::process::output_of;
use super::{Rig, doorbuster};

#[derive(Clone, Copy)]
pub struct Load {
    pub connections: u16,
    pub depth: u16,
    pub new_connections: bool,
    /// Requests a second, for an open loop.
    pub rate: Option<u64>,
    /// Without a count, the load lasts for the run's duration.
    pub requests: Option<u64>,
}

#[derive(Deserialize)]
pub struct Report {
    pub elapsed_seconds: f64,
    pub cpu_seconds: f64,
    pub offered: u64,
    pub generator_limited: bool,
    pub latency_ms: Latency,
    outcomes: BTreeMap<String, Outcome>,
    warnings: Vec<String>,
}

#[derive(Deserialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Deserialize)]
struct Outcome {
    count: u64,
}

impl Load {
    pub fn closed_loop(connections: u16, depth: u16) -> Self {
        Self { connections, depth, new_connections: false, rate: None, requests: None }
    }

    pub fn send(self, rig: &Rig, dir: &Path, to: SocketAddr) -> Result<Report> {
        // The generator takes only the secret from this file.
        let config = doorbuster::write_config(dir, "generator", 1, "")?;
        let mut generator = rig.generator();
        generator
            .args(["run", "--json", "--no-preflight", "--timeout=30s", "--config"])
            .arg(config);
        generator.args([
            format!("--sale={SALE}"),
            format!("--url=http://{to}"),
            format!("--cores={}", rig.args.load_cores),
            format!("--connections={}", self.connections),
            match self.new_connections {
                true => "--new-connections".to_owned(),
                false => format!("--pipeline={}", self.depth),
            },
            match self.requests {
                Some(requests) => format!("--requests={requests}"),
                None => format!("--duration={}ms", rig.args.duration_ms),
            },
        ]);
        generator.args(self.rate.map(|rate| format!("--rate={rate}")));
        let printed = output_of(&mut generator);
        rig.ensure_not_interrupted()?;
        serde_json::from_str(&printed?).context("cannot read the generator's report")
    }
}

impl Report {
    /// Every request was answered: the first `units` with an order, the rest with `sold_out`.
    /// Returns the number of orders.
    pub fn check(&self, units: u64) -> Result<u64> {
        let count = |name: &str| self.outcomes.get(name).map_or(0, |outcome| outcome.count);
        let winners = units.min(self.offered);
        let losers = self.offered - winners;
        ensure!(
            self.offered > 0 && count("created") == winners && count("sold_out") == losers,
            "expected {winners} created and {losers} sold_out, got {:?}. {}",
            BTreeMap::from_iter(self.outcomes.keys().map(|name| (name, count(name)))),
            self.warnings.join("; ")
        );
        Ok(winners)
    }
}
