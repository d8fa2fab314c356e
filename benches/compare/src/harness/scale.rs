//! What happens to one Doorbuster as its order book grows.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::check::Client;
use super::contender::Running;
use super::load::Load;
use super::{Rig, Trial, disk, doorbuster};

const STEPS: u64 = 10;
const DEPTH: u16 = 16;
/// Few enough that the queue of purchases ahead of a probe is short beside a pause.
const CONNECTIONS_WHILE_PROBING: u16 = 32;
const PROBE_INTERVAL: Duration = Duration::from_micros(500);

/// One round's figures.
pub struct Growth {
    /// Each adds a tenth of the orders.
    pub steps: Vec<Trial>,
    pub bytes_per_order: f64,
    pub replayed_per_second: f64,
    pub worst_pause_ms: f64,
}

pub fn scale(rig: &Rig) -> Result<Vec<Growth>> {
    (1..=rig.args.rounds).map(|round| grow(rig, round)).collect()
}

fn grow(rig: &Rig, round: u16) -> Result<Growth> {
    let step = rig.args.orders / STEPS;
    let orders = step * STEPS;
    let start = |dir: &Path| doorbuster::start(rig, dir, "doorbuster", orders, "");

    let scratch = disk::scratch_in(&rig.args.data_dir)?;
    let server = start(scratch.path())?;
    let load = Load { requests: Some(step), ..Load::closed_loop(rig.args.connections, DEPTH) };
    let mut steps = Vec::new();
    for reached in (1..=STEPS).map(|nth| nth * step) {
        let trial = Trial::run(rig, scratch.path(), &server, load, step)?;
        eprintln!(
            "round {round}  {reached:>9} orders{:>9.0}/s{:>7.2} µs",
            trial.rate, trial.cpu_us
        );
        steps.push(trial);
    }
    let bytes_per_order = server.processes[0].peak_resident_bytes()? as f64 / orders as f64;
    drop(server);

    let restarted = Instant::now();
    let server = start(scratch.path())?;
    let replayed_per_second = orders as f64 / restarted.elapsed().as_secs_f64();
    Client::new(server.address).check_available(0)?;
    drop((server, scratch));

    eprintln!("round {round}  filling again, to look for pauses");
    let scratch = disk::scratch_in(&rig.args.data_dir)?;
    let worst_pause_ms = worst_pause_ms(rig, scratch.path(), &start(scratch.path())?, orders)?;
    Ok(Growth { steps, bytes_per_order, replayed_per_second, worst_pause_ms })
}

/// The longest wait for the time of day, which needs a worker but no disk, while `orders` are made.
fn worst_pause_ms(rig: &Rig, dir: &Path, server: &Running, orders: u64) -> Result<f64> {
    let load =
        Load { requests: Some(orders), ..Load::closed_loop(CONNECTIONS_WHILE_PROBING, DEPTH) };
    let (address, mut worst) = (server.address, Duration::ZERO);
    let probe = Client::new(address);
    probe.get("/v1/time")?;
    thread::scope(|scope| {
        let filling = scope.spawn(|| load.send(rig, dir, address)?.check(orders));
        while !filling.is_finished() {
            let asked = Instant::now();
            probe.get("/v1/time")?;
            worst = worst.max(asked.elapsed());
            thread::sleep(PROBE_INTERVAL);
        }
        filling.join().map_err(|_| anyhow!("the load's thread panicked"))??;
        Ok(worst.as_secs_f64() * 1e3)
    })
}
