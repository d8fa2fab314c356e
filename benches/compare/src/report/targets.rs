//! The project's speed targets, and whether a run met them.

use super::spread::{Spread, hundredths, percent, whole};
use super::table::table;
use crate::harness::Contender::{self, *};
use crate::harness::{Growth, Series, Trial, Workload};

/// The first contender's speed, as a multiple of the second's, is at least this.
const SPEED: [(Workload, Contender, Contender, f64); 10] = [
    (Workload::Orders, Doorbuster, Floor, 0.85),
    (Workload::Orders, Doorbuster, AxumRedis, 3.5),
    (Workload::Orders, Doorbuster, Actix, 1.5),
    (Workload::Orders16, Doorbuster, AxumRedis, 25.0),
    (Workload::Orders16, Doorbuster, Actix, 5.0),
    (Workload::Stampede, Doorbuster, Floor, 0.9),
    (Workload::Stampede, Doorbuster, AxumRedis, 1.8),
    (Workload::Stampede, Doorbuster, NginxLua, 1.8),
    (Workload::Stampede, Doorbuster, Actix, 1.8),
    (Workload::Postgres, DoorbusterPostgres, Doorbuster, 0.5),
];
/// Their CPU per request, as a multiple of a plain Doorbuster's, is at most `MOST_EXTRA_CPU`.
const COST: [(Workload, Contender); 2] =
    [(Workload::Limits, DoorbusterLimits), (Workload::Follower, DoorbusterFollower)];
const MOST_EXTRA_CPU: f64 = 1.1;
const MOST_SYNCS_IN_P99: f64 = 4.0;

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Target {
    what: String,
    measured: Spread,
    bound: Bound,
    number: fn(f64) -> String,
    /// A second view of the same thing, which is not judged.
    beside: String,
}

impl Target {
    fn new(what: String, measured: Spread, bound: Bound, number: fn(f64) -> String) -> Self {
        Self { what, measured, bound, number, beside: String::new() }
    }

    pub fn is_met(&self) -> bool {
        match self.bound {
            Bound::AtLeast(least) => self.measured.median >= least,
            Bound::AtMost(most) => self.measured.median <= most,
        }
    }

    fn row(&self) -> Vec<String> {
        let bound = match self.bound {
            Bound::AtLeast(least) => format!("at least {}", (self.number)(least)),
            Bound::AtMost(most) => format!("at most {}", (self.number)(most)),
        };
        let verdict = if self.is_met() { "met" } else { "MISSED" }.to_owned();
        let measured = self.measured.show(self.number);
        vec![self.what.clone(), verdict, bound, measured, self.beside.clone()]
    }
}

pub fn targets_table(targets: &[Target]) -> String {
    let rows = Vec::from_iter(targets.iter().map(Target::row));
    table(&["Target", "Result", "Needs", "Measured", "Also"], 3, &rows)
}

/// Ratios are taken within each round, so that a slow minute falls on both sides.
fn ratio(over: &[Trial], under: &[Trial], figure: fn(&Trial) -> f64) -> Spread {
    Spread::of(over.iter().zip(under).map(|(over, under)| figure(over) / figure(under)))
}

pub fn mostly_generator_limited<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> bool {
    let (limited, free): (Vec<_>, Vec<&Trial>) =
        trials.into_iter().partition(|trial| trial.generator_limited);
    limited.len() > free.len()
}

/// The targets for which both sides were run.
pub fn of_comparison(all: &[&Series]) -> Vec<Target> {
    let find = |workload, contender| {
        let found = all.iter().find(|one| (one.workload, one.contender) == (workload, contender));
        found.map(|series| &*series.trials)
    };
    let speed = SPEED.iter().filter_map(|&(workload, first, second, least)| {
        let (ours, theirs) = (find(workload, first)?, find(workload, second)?);
        let mut views = [
            ("rate", ratio(ours, theirs, |trial| trial.rate)),
            ("CPU", ratio(theirs, ours, |trial| trial.cpu_us)),
        ];
        if mostly_generator_limited(ours) || mostly_generator_limited(theirs) {
            views.reverse();
        }
        let [(judged_by, judged), (other_by, other)] = views;
        let what = format!("{workload}: against {second}, by {judged_by}");
        let beside = format!("{:.2} by {other_by}", other.median);
        Some(Target { beside, ..Target::new(what, judged, Bound::AtLeast(least), hundredths) })
    });
    let cost = COST.iter().filter_map(|&(workload, contender)| {
        let cpu = ratio(find(workload, contender)?, find(workload, Doorbuster)?, |one| one.cpu_us);
        let what = format!("{workload}: CPU over plain Doorbuster's");
        Some(Target::new(what, cpu, Bound::AtMost(MOST_EXTRA_CPU), hundredths))
    });
    let latency = find(Workload::OpenLoop, Doorbuster).and_then(|trials| {
        let disk: Vec<f64> = trials.iter().map(|trial| trial.disk_p99_ms).collect::<Option<_>>()?;
        let syncs = Spread::of(trials.iter().zip(&disk).map(|(one, ms)| one.latency_ms.p99 / ms));
        let what = format!("{}: p99 over the disk's p99", Workload::OpenLoop);
        let beside = format!("disk {:.2} ms", Spread::of(disk).median);
        let target = Target::new(what, syncs, Bound::AtMost(MOST_SYNCS_IN_P99), hundredths);
        Some(Target { beside, ..target })
    });
    speed.chain(latency).chain(cost).collect()
}

pub fn of_scale(rounds: &[Growth]) -> Vec<Target> {
    let target = |what: &str, figure: fn(&Growth) -> f64, bound, number| {
        Target::new(what.to_owned(), Spread::of(rounds.iter().map(figure)), bound, number)
    };
    let fall = |round: &Growth| 1.0 - last_over_first(round, |step| step.rate);
    let cpu = Spread::of(rounds.iter().map(|round| last_over_first(round, |step| step.cpu_us)));
    vec![
        Target {
            beside: format!("{:.2} times the CPU", cpu.median),
            ..target("Fall in rate, first tenth to last", fall, Bound::AtMost(0.2), percent)
        },
        target("Worst pause, ms", |round| round.worst_pause_ms, Bound::AtMost(10.0), hundredths),
        target(
            "Peak memory, bytes an order",
            |round| round.bytes_per_order,
            Bound::AtMost(128.0),
            whole,
        ),
        target("Replay, orders/s", |round| round.replayed_per_second, Bound::AtLeast(2e6), whole),
    ]
}

fn last_over_first(round: &Growth, figure: fn(&Trial) -> f64) -> f64 {
    figure(&round.steps[round.steps.len() - 1]) / figure(&round.steps[0])
}
