//! The comparison: every contender on every workload, a fresh server each time, round after round.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::check::{Client, FIRST_SHOPPER, LATE_SHOPPER};
use super::contender::Running;
use super::load::Load;
use super::postgres::Postgres;
use super::workload::STAMPEDE_UNITS;
use super::{Contender, Rig, Trial, Workload, disk, doorbuster, peers};

const PLENTY: u64 = 999_999_999;

/// One contender's trials of one workload, a round each.
pub struct Series {
    pub workload: Workload,
    pub contender: Contender,
    pub trials: Vec<Trial>,
    /// Ends the series: no figure of a contender that gave a wrong answer is reported.
    pub failure: Option<String>,
}

pub fn compare(rig: &Rig) -> Result<Vec<Series>> {
    let mut all = chosen(rig);
    ensure!(!all.is_empty(), "none of these contenders takes part in these workloads");
    let mut stage = Stage { rig, postgres: None };
    for round in 0..usize::from(rig.args.rounds) {
        for rivals in all.chunk_by_mut(|one, next| one.workload == next.workload) {
            // Each round starts with another contender, so that none always follows the same one.
            for place in 0..rivals.len() {
                let series = &mut rivals[(place + round) % rivals.len()];
                if series.failure.is_none() {
                    let trial = stage.trial(series.workload, series.contender);
                    rig.ensure_not_interrupted()?;
                    series.record(trial);
                }
            }
        }
    }
    Ok(all)
}

fn chosen(rig: &Rig) -> Vec<Series> {
    fn passes<T: PartialEq>(filter: &[T], value: &T) -> bool {
        filter.is_empty() || filter.contains(value)
    }
    let mut all = Vec::new();
    for &workload in Workload::value_variants() {
        for &contender in workload.contenders() {
            if passes(&rig.args.workloads, &workload) && passes(&rig.args.contenders, &contender) {
                all.push(Series { workload, contender, trials: Vec::new(), failure: None });
            }
        }
    }
    all
}

impl Series {
    fn record(&mut self, trial: Result<Trial>) {
        eprint!("round {}  {:<27}{:<23}", self.trials.len() + 1, self.workload, self.contender);
        match trial {
            Ok(trial) => {
                eprintln!(
                    "{:>9.0} {:<11}{:>7.2} µs",
                    trial.rate,
                    self.workload.unit(),
                    trial.cpu_us
                );
                self.trials.push(trial);
            }
            Err(error) => {
                eprintln!("FAILED: {error:#}");
                self.failure = Some(format!("{error:#}"));
            }
        }
    }
}

struct Stage<'a> {
    rig: &'a Rig,
    /// Created for the first trial that needs it.
    postgres: Option<Postgres>,
}

impl Stage<'_> {
    fn trial(&mut self, workload: Workload, contender: Contender) -> Result<Trial> {
        let mut load = Load::closed_loop(self.rig.args.connections, workload.depth());
        load.new_connections = workload == Workload::Connect;
        let trial = self.trial_under(load, workload, contender)?;
        if workload != Workload::OpenLoop {
            return Ok(trial);
        }
        load.rate = Some((trial.rate / 2.0).ceil() as u64);
        let disk_p99_ms = disk::p99_sync_ms(disk::scratch_in(&self.rig.args.data_dir)?.path())?;
        Ok(Trial { disk_p99_ms: Some(disk_p99_ms), ..self.trial_under(load, workload, contender)? })
    }

    fn trial_under(
        &mut self,
        load: Load,
        workload: Workload,
        contender: Contender,
    ) -> Result<Trial> {
        let (rig, refusals) = (self.rig, workload.times_refusals());
        let scratch = disk::scratch_in(&rig.args.data_dir)?;
        let dir = scratch.path();
        let mut units = if refusals { STAMPEDE_UNITS } else { PLENTY };
        // One more, for the check of the rules.
        let mut running = self.start(workload, contender, dir, units + 1)?;
        if workload == Workload::Nginx && contender != Contender::NginxLua {
            running = peers::behind_nginx(rig, dir, running)?;
        }
        if contender == Contender::Floor {
            return Trial::run(rig, dir, &running, load, if refusals { 0 } else { units });
        }

        let client = Client::new(running.address);
        client.check_rules()?;
        if refusals {
            let seller = running.leader.unwrap_or(running.address);
            units -= Load { requests: Some(units), ..load }.send(rig, dir, seller)?.check(units)?;
            client.check_available(0)?;
        }
        let trial = Trial::run(rig, dir, &running, load, units)?;
        client.check_available(units - trial.orders)?;
        if contender == Contender::DoorbusterFollower {
            doorbuster::ensure_role(running.address, "follower")?;
        }
        Ok(trial)
    }

    fn start(
        &mut self,
        workload: Workload,
        contender: Contender,
        dir: &Path,
        stock: u64,
    ) -> Result<Running> {
        let rig = self.rig;
        let alone = |stock, settings| doorbuster::start(rig, dir, "doorbuster", stock, settings);
        match contender {
            Contender::Floor => {
                // Its fixed bytes are a real reply of Doorbuster's: an order, or a refusal.
                let close = workload == Workload::Connect;
                let model = alone(1, "")?;
                let client = Client::new(model.address);
                let order = client.raw_purchase(FIRST_SHOPPER, close)?;
                let refusal = client.raw_purchase(LATE_SHOPPER, close)?;
                drop(model);
                let reply = if workload.times_refusals() { refusal } else { order };
                peers::floor(rig, dir, &reply, close)
            }
            Contender::Doorbuster => alone(stock, ""),
            Contender::DoorbusterLimits => alone(stock, doorbuster::RATE_LIMITS),
            Contender::AxumRedis => peers::axum_redis(rig, dir, stock),
            Contender::NginxLua => peers::nginx_lua(rig, dir, stock),
            Contender::Actix => peers::actix(rig, dir, stock),
            Contender::DoorbusterPostgres => Ok(self.start_leader(dir, stock)?.0),
            Contender::DoorbusterFollower => {
                let (leader, url) = self.start_leader(dir, stock)?;
                let follower = doorbuster::join(rig, dir, "follower", stock, &url)?;
                Ok(Running {
                    leader: Some(leader.address),
                    bystanders: leader.processes,
                    ..follower
                })
            }
        }
    }

    /// Returns the first node of a new cluster, and the URL by which others join it.
    fn start_leader(&mut self, dir: &Path, stock: u64) -> Result<(Running, String)> {
        let (rig, cores) = (self.rig, self.rig.database_cores());
        let postgres = match &mut self.postgres {
            Some(postgres) => postgres,
            none => none.insert(Postgres::create(&rig.args.data_dir, cores)?),
        };
        let (database, url) = postgres.start(cores, dir)?;
        Ok((doorbuster::join(rig, dir, "leader", stock, &url)?.backed_by([database]), url))
    }
}
