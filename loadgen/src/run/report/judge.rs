//! Decides whether a run's figures can be trusted, and whether they meet its thresholds.

use thousands::Separable;

use crate::run::args::Args;
use crate::run::tally::{Latencies, Tally};

/// A thread this busy had no time to spare.
const SATURATED: f64 = 0.9;
const NOTICEABLE_LAG_MS: f64 = 2.0;
const SEARCH_MAX_ERRORS: f64 = 0.01;

pub struct Figures {
    pub rate: f64,
    pub p99_ms: f64,
    /// The share of offered requests that got no reply, a 429 or a 5xx.
    pub error_share: f64,
}

impl Figures {
    pub fn of(tally: &Tally, latencies: &Latencies) -> Self {
        let served = replies(tally, |status| status != 429 && status < 500);
        Self {
            rate: tally.counts.answered as f64 * 1e9 / tally.elapsed_ns.max(1) as f64,
            p99_ms: latencies.millis_at(0.99),
            error_share: (tally.counts.offered - served) as f64
                / tally.counts.offered.max(1) as f64,
        }
    }
}

fn replies(tally: &Tally, with_status: impl Fn(u16) -> bool) -> u64 {
    let matching = tally.outcomes.iter().filter(|outcome| with_status(outcome.status));
    matching.map(|outcome| outcome.latencies.0.len()).sum()
}

pub fn generator_bottleneck(tally: &Tally, figures: &Figures, open_loop: bool) -> Option<String> {
    let lag_ms = tally.send_lag.millis_at(0.99);
    // An open loop wakes for each request while it can, so a busy thread alone proves nothing.
    let behind = !open_loop || figures.p99_ms > NOTICEABLE_LAG_MS;
    let cause = if tally.busiest_thread > SATURATED && behind {
        let percent = tally.busiest_thread * 100.0;
        format!("a sending thread was on a core, or waiting for one, {percent:.0}% of the time")
    } else if lag_ms > NOTICEABLE_LAG_MS && lag_ms > figures.p99_ms / 2.0 {
        format!("it sent {lag_ms:.1} ms late at p99, which the latencies include")
    } else {
        return None;
    };
    Some(format!("the generator was a bottleneck: {cause}; give it more threads or idle cores"))
}

pub fn warnings(tally: &Tally, requested: Option<u64>) -> Vec<String> {
    let counts = tally.counts;
    let mut warnings = Vec::new();
    let mut warn = |count: u64, what: &str| {
        if count > 0 {
            warnings.push(format!("{} {what}", count.separate_with_commas()));
        }
    };
    let if_most = |count: u64| if count * 2 > counts.answered { count } else { 0 };
    warn(
        if_most(replies(tally, |status| status == 429)),
        "replies, the majority, were 429: this measured the rate limiter; exempt this address",
    );
    warn(tally.signed_late, "tokens were signed during the run, which slows it; raise --presign");
    warn(counts.unsent, "planned requests were never sent and are not in the latencies");
    warn(
        requested.unwrap_or(0).saturating_sub(counts.offered),
        "of --requests were left when the run ended",
    );
    warn(counts.timed_out, "requests timed out; the latencies count how long they had waited");
    let cause = tally.last_error.as_deref().unwrap_or_default();
    warn(counts.broken, &format!("requests lost their connection: {cause}"));
    warnings
}

/// The thresholds that also decide each step of a search.
pub fn missed_limits(args: &Args, p99_ms: f64, error_share: f64) -> Vec<String> {
    let mut missed = Vec::new();
    if let Some(limit) = args.max_p99.filter(|limit| p99_ms > limit.as_secs_f64() * 1000.0) {
        missed.push(format!("p99 is {p99_ms} ms, above --max-p99 {limit:?}"));
    }
    let max_errors = args.max_errors.or(args.search.then_some(SEARCH_MAX_ERRORS));
    if let Some(limit) = max_errors.filter(|&limit| error_share > limit) {
        let (share, limit) = (error_share * 100.0, limit * 100.0);
        missed.push(format!("{share:.3}% of requests were errors, above --max-errors {limit:.3}%"));
    }
    missed
}

pub fn missed_thresholds(args: &Args, tally: &Tally, figures: &Figures) -> Vec<String> {
    let mut missed = missed_limits(args, figures.p99_ms, figures.error_share);
    if let Some(limit) = args.min_rate.filter(|&limit| figures.rate < limit as f64) {
        missed.push(format!("{:.0} replies a second is below --min-rate {limit}", figures.rate));
    }
    if tally.counts.answered == 0 {
        missed.push("no request was answered".to_owned());
    }
    missed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_is_blamed_only_for_its_own_delays() {
        let blamed = |busy, lag_ms: u64, p99_ms, open_loop| {
            let mut tally = Tally::default();
            tally.busiest_thread = busy;
            tally.send_lag.record(lag_ms * 1_000_000);
            let figures = Figures { rate: 1.0, p99_ms, error_share: 0.0 };
            generator_bottleneck(&tally, &figures, open_loop).is_some()
        };
        assert!(blamed(0.99, 0, 1.0, false));
        assert!(!blamed(0.6, 0, 1.0, false));
        assert!(!blamed(0.99, 0, 1.0, true));
        assert!(blamed(0.99, 0, 500.0, true));
        assert!(blamed(0.3, 40, 50.0, true));
        assert!(!blamed(0.3, 3, 900.0, true));
    }
}
