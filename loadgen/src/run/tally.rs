//! What a run counted, in memory that does not grow with its length.

use hdrhistogram::Histogram;
use serde::Serialize;

const MOST_OUTCOMES: usize = 64;
const MOST_INTERVALS: u64 = 200;
const SHORTEST_INTERVAL_NS: u64 = 25_000_000;
const LONGEST_LATENCY_US: u64 = 4 * 24 * 3600 * 1_000_000;

pub type OutcomeId = usize;

/// Microseconds, to three significant figures.
#[derive(Clone)]
pub struct Latencies(pub Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new_with_max(LONGEST_LATENCY_US, 3).expect("the bounds are valid"))
    }
}

impl Latencies {
    pub fn record(&mut self, nanos: u64) {
        self.0.saturating_record(nanos / 1000);
    }

    pub fn add(&mut self, other: &Self) {
        self.0 += &other.0;
    }

    pub fn millis_at(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1000.0
    }
}

pub struct Outcome {
    pub name: String,
    pub status: u16,
    pub latencies: Latencies,
    /// Replies in each interval of the run.
    pub timeline: [u64; MOST_INTERVALS as usize],
}

/// `offered = sent + unsent` and `sent = answered + timed_out + broken`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub offered: u64,
    pub sent: u64,
    pub answered: u64,
    pub timed_out: u64,
    /// The connection failed before the reply came.
    pub broken: u64,
    pub unsent: u64,
}

/// The TLS handshakes that were finished.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Handshakes {
    pub full: u64,
    pub resumed: u64,
}

#[derive(Default)]
pub struct Tally {
    pub counts: Counts,
    pub handshakes: Handshakes,
    pub outcomes: Vec<Outcome>,
    /// How long the timed-out requests had waited.
    pub timeouts: Latencies,
    /// How late the generator was in sending, when a connection had room.
    pub send_lag: Latencies,
    pub last_error: Option<String>,
    pub signed_late: u64,
    pub elapsed_ns: u64,
    pub cpu_ns: u64,
    /// The highest share of its time that any one thread spent on a core or waiting for one.
    pub busiest_thread: f64,
    doublings: u32,
    interval: usize,
}

impl Tally {
    pub fn outcome(&mut self, name: &str, status: u16) -> OutcomeId {
        let find = |name: &str| self.outcomes.iter().position(|outcome| outcome.name == name);
        let full = self.outcomes.len() >= MOST_OUTCOMES;
        let name = if full && find(name).is_none() { "other" } else { name };
        find(name).unwrap_or_else(|| {
            let (latencies, timeline) = (Latencies::default(), [0; _]);
            self.outcomes.push(Outcome { name: name.to_owned(), status, latencies, timeline });
            self.outcomes.len() - 1
        })
    }

    pub fn interval_ns(&self) -> u64 {
        SHORTEST_INTERVAL_NS << self.doublings
    }

    /// Sets the time at which the following answers are counted.
    pub fn advance_to(&mut self, now_ns: u64) {
        while now_ns >= self.interval_ns() * MOST_INTERVALS {
            self.double_interval();
        }
        self.interval = (now_ns / self.interval_ns()) as usize;
    }

    pub fn answer(&mut self, outcome: OutcomeId, latency_ns: u64) {
        let outcome = &mut self.outcomes[outcome];
        outcome.latencies.record(latency_ns);
        outcome.timeline[self.interval] += 1;
        self.counts.answered += 1;
    }

    /// Includes the timed-out requests: leaving out the slowest would flatter the server.
    pub fn all_latencies(&self) -> Latencies {
        let mut all = self.timeouts.clone();
        self.outcomes.iter().for_each(|outcome| all.add(&outcome.latencies));
        all
    }

    /// Adds another thread's tally of the same run.
    pub fn absorb(&mut self, mut other: Self) {
        self.elapsed_ns = self.elapsed_ns.max(other.elapsed_ns);
        self.advance_to(self.elapsed_ns);
        other.advance_to(self.elapsed_ns);
        for theirs in &other.outcomes {
            let id = self.outcome(&theirs.name, theirs.status);
            let ours = &mut self.outcomes[id];
            ours.latencies.add(&theirs.latencies);
            ours.timeline.iter_mut().zip(theirs.timeline).for_each(|(sum, count)| *sum += count);
        }
        self.counts.offered += other.counts.offered;
        self.counts.sent += other.counts.sent;
        self.counts.answered += other.counts.answered;
        self.counts.timed_out += other.counts.timed_out;
        self.counts.broken += other.counts.broken;
        self.counts.unsent += other.counts.unsent;
        self.handshakes.full += other.handshakes.full;
        self.handshakes.resumed += other.handshakes.resumed;
        self.timeouts.add(&other.timeouts);
        self.send_lag.add(&other.send_lag);
        self.last_error = other.last_error.or(self.last_error.take());
        self.signed_late += other.signed_late;
        self.cpu_ns += other.cpu_ns;
        self.busiest_thread = self.busiest_thread.max(other.busiest_thread);
    }

    fn double_interval(&mut self) {
        self.doublings += 1;
        for Outcome { timeline, .. } in &mut self.outcomes {
            let mut pairs = timeline.chunks(2).map(|pair| pair.iter().sum());
            *timeline = std::array::from_fn(|_| pairs.next().unwrap_or(0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_answer_a_second(seconds: u64) -> Tally {
        let mut tally = Tally { elapsed_ns: seconds * 1_000_000_000, ..Tally::default() };
        let created = tally.outcome("created", 201);
        for second in 0..seconds {
            tally.advance_to(second * 1_000_000_000);
            tally.answer(created, 1_000_000);
        }
        tally
    }

    #[test]
    fn timelines_of_different_lengths_merge_in_step() {
        let mut tally = one_answer_a_second(2);
        tally.absorb(one_answer_a_second(600));
        assert_eq!(tally.interval_ns(), 3_200_000_000);
        assert_eq!(tally.outcomes[0].timeline[..3], [4 + 2, 3, 3]);
        assert_eq!(tally.outcomes[0].timeline.iter().sum::<u64>(), 602);
    }

    #[test]
    fn endless_error_codes_share_one_outcome() {
        let mut tally = Tally::default();
        let last = (0..500).map(|code| tally.outcome(&format!("code_{code}"), 400)).max().unwrap();
        assert_eq!((last, tally.outcomes[last].name.as_str()), (MOST_OUTCOMES, "other"));
        assert_eq!(tally.outcome("code_3", 400), 3);
    }
}
