//! One measurement: a load on a running contender, with the CPU time it took.

use std::path::Path;

use anyhow::Result;

use super::Rig;
use super::contender::Running;
use super::load::{Latency, Load};
use super::process::Process;

pub struct Trial {
    pub orders: u64,
    /// Replies a second, all of them checked.
    pub rate: f64,
    /// Per request, over all the contender's threads and processes.
    pub cpu_us: f64,
    /// The same for each process, bystanders included.
    pub cpu_us_by_process: Vec<(&'static str, f64)>,
    /// The share of its cores that each side used.
    pub server_busy: f64,
    pub generator_busy: f64,
    pub generator_limited: bool,
    pub latency_ms: Latency,
    /// The disk's own p99 sync time, taken beside an open loop.
    pub disk_p99_ms: Option<f64>,
}

impl Trial {
    /// Fails unless exactly the first `units` requests win.
    pub fn run(rig: &Rig, dir: &Path, running: &Running, load: Load, units: u64) -> Result<Self> {
        let processes = || running.processes.iter().chain(&running.bystanders);
        let cpu_times = || processes().map(Process::cpu_time).collect::<Result<Vec<_>>>();
        let before = cpu_times()?;
        let report = load.send(rig, dir, running.address)?;
        let after = cpu_times()?;
        let orders = report.check(units)?;

        let requests = report.offered as f64;
        let spent = after.iter().zip(before).map(|(after, before)| after.saturating_sub(before));
        let cpu_us_by_process: Vec<_> = (processes().zip(spent))
            .map(|(process, spent)| (process.name, spent.as_secs_f64() * 1e6 / requests))
            .collect();
        let cpu_us: f64 =
            cpu_us_by_process[..running.processes.len()].iter().map(|(_, us)| us).sum();
        let rate = requests / report.elapsed_seconds;
        let generator_seconds = report.elapsed_seconds * rig.args.load_cores.count() as f64;
        Ok(Self {
            orders,
            rate,
            cpu_us,
            cpu_us_by_process,
            server_busy: cpu_us / 1e6 * rate / rig.args.server_cores.count() as f64,
            generator_busy: report.cpu_seconds / generator_seconds,
            generator_limited: report.generator_limited,
            latency_ms: report.latency_ms,
            disk_p99_ms: None,
        })
    }
}
