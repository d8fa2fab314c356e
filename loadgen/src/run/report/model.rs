//! The figures of one run. Serialised, this is the `--json` output.

use std::collections::BTreeMap;

use serde::Serialize;

use super::judge::{self, Figures};
use crate::run::args::Args;
use crate::run::plan::Plan;
use crate::run::tally::{self, Counts, Handshakes, Latencies, Tally};
use crate::run::target::Target;

#[derive(Serialize)]
pub struct Report {
    pub url: String,
    pub sale: String,
    /// `open_loop` or `closed_loop`.
    pub mode: &'static str,
    pub planned_rate: Option<u64>,
    pub spike: Option<u64>,
    pub threads: u64,
    pub connections: u64,
    pub pipeline: u16,
    pub new_connections: bool,
    pub signed: bool,
    pub interrupted: bool,
    pub elapsed_seconds: f64,
    /// Replies per second.
    pub rate: f64,
    /// CPU time of the sending threads while the clock ran.
    pub cpu_seconds: f64,
    #[serde(flatten)]
    pub counts: Counts,
    pub handshakes: Handshakes,
    pub error_share: f64,
    pub signed_during_run: u64,
    pub generator_limited: bool,
    pub latency_ms: Percentiles,
    pub outcomes: BTreeMap<String, Outcome>,
    pub interval_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchResult>,
    pub warnings: Vec<String>,
    /// The thresholds that were missed.
    pub failures: Vec<String>,
    #[serde(skip)]
    pub latencies: Latencies,
}

#[derive(Serialize)]
pub struct Outcome {
    pub count: u64,
    pub latency_ms: Percentiles,
    /// Replies in each `interval_seconds` of the run.
    pub timeline: Vec<u64>,
    #[serde(skip)]
    pub latencies: Latencies,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

#[derive(Default, Serialize)]
pub struct SearchResult {
    pub highest_rate: Option<u64>,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Step {
    pub rate: u64,
    pub p99_ms: f64,
    pub error_share: f64,
    pub generator_limited: bool,
    pub passed: bool,
}

impl Report {
    pub fn new(
        args: &Args,
        target: &Target,
        plan: &Plan,
        tally: &Tally,
        interrupted: bool,
    ) -> Self {
        let latencies = tally.all_latencies();
        let figures = Figures::of(tally, &latencies);
        let bottleneck = judge::generator_bottleneck(tally, &figures, plan.schedule.is_some());
        let intervals = tally.elapsed_ns.div_ceil(tally.interval_ns()) as usize;
        let outcome = |outcome: &tally::Outcome| Outcome {
            count: outcome.latencies.0.len(),
            latency_ms: Percentiles::of(&outcome.latencies),
            timeline: outcome.timeline.iter().copied().take(intervals).collect(),
            latencies: outcome.latencies.clone(),
        };
        Self {
            url: target.endpoint.url.clone(),
            sale: target.sale.clone(),
            mode: if plan.schedule.is_some() { "open_loop" } else { "closed_loop" },
            planned_rate: plan.schedule.map(|schedule| schedule.rate).filter(|&rate| rate > 0),
            spike: args.spike,
            threads: args.threads(),
            connections: args.connections,
            pipeline: args.pipeline,
            new_connections: args.new_connections,
            signed: target.signed,
            interrupted,
            elapsed_seconds: seconds(tally.elapsed_ns),
            rate: figures.rate,
            cpu_seconds: seconds(tally.cpu_ns),
            counts: tally.counts,
            handshakes: tally.handshakes,
            error_share: figures.error_share,
            signed_during_run: tally.signed_late,
            generator_limited: bottleneck.is_some(),
            latency_ms: Percentiles::of(&latencies),
            outcomes: tally.outcomes.iter().map(|one| (one.name.clone(), outcome(one))).collect(),
            interval_seconds: seconds(tally.interval_ns()),
            search: None,
            warnings: bottleneck.into_iter().chain(judge::warnings(tally, args.requests)).collect(),
            failures: judge::missed_thresholds(args, tally, &figures),
            latencies,
        }
    }

    pub fn with_search(mut self, search: SearchResult, interrupted: bool) -> Self {
        let failed = search.steps.iter().filter(|step| !step.passed);
        if failed.min_by_key(|step| step.rate).is_some_and(|step| step.generator_limited) {
            self.generator_limited = true;
            let warning = "the generator was the bottleneck at the lowest rate that failed";
            self.warnings.push(format!("{warning}, so the server may sustain more"));
        }
        if search.highest_rate.is_none() {
            self.failures.push("no rate passed".to_owned());
        }
        Self { search: Some(search), interrupted, ..self }
    }

    /// The commonest first.
    pub fn outcomes_by_count(&self) -> Vec<(&str, &Outcome)> {
        let mut outcomes = Vec::from_iter(self.outcomes.iter().map(|(name, one)| (&**name, one)));
        outcomes.sort_by_key(|(_, outcome)| std::cmp::Reverse(outcome.count));
        outcomes
    }
}

impl Percentiles {
    fn of(latencies: &Latencies) -> Self {
        let [p50, p90, p99, p999, max] =
            [0.5, 0.9, 0.99, 0.999, 1.0].map(|q| latencies.millis_at(q));
        Self { mean: latencies.0.mean().round() / 1000.0, p50, p90, p99, p999, max }
    }
}

impl Step {
    pub fn new(args: &Args, rate: u64, report: &Report) -> Self {
        let (p99_ms, error_share) = (report.latency_ms.p99, report.error_share);
        let missed = judge::missed_limits(args, p99_ms, error_share);
        let passed = missed.is_empty() && !report.interrupted;
        Self { rate, p99_ms, error_share, generator_limited: report.generator_limited, passed }
    }
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}
