//! One bounded run: how much is sent, and when.

use std::time::Duration;

use super::args::{Args, MOST_REQUESTS};
use super::schedule::Schedule;

const MOST_PRESIGNED_BY_DEFAULT: u64 = 10_000_000;
/// Above what one thread's system calls allow without pipelining.
const CLOSED_LOOP_RATE_GUESS: f64 = 250_000.0;

#[derive(Clone, Copy)]
pub struct Plan {
    /// `None` is a closed loop: each reply lets the next request go.
    pub schedule: Option<Schedule>,
    pub requests: u64,
    /// Nothing is sent after this. An open loop gets one timeout to send its backlog.
    pub last_send_ns: u64,
    pub timeout_ns: u64,
    pub presigned: u64,
}

impl Plan {
    pub fn new(args: &Args, rate: Option<u64>) -> Self {
        let (duration_ns, timeout_ns) = (nanos(args.duration()), nanos(args.timeout));
        let schedule = (rate.is_some() || args.spike.is_some()).then(|| Schedule {
            spike: args.spike.unwrap_or(0),
            spike_ns: args.spike.map_or(0, |_| nanos(args.spike_window)),
            rate: rate.unwrap_or(0),
        });
        let mut requests = args.requests.unwrap_or(MOST_REQUESTS);
        let mut last_send_ns = duration_ns;
        if let Some(schedule) = schedule {
            requests = requests.min(schedule.planned_before(duration_ns));
            last_send_ns = schedule.planned_ns(requests).min(duration_ns) + timeout_ns;
        }
        let expected = if schedule.is_some() || args.requests.is_some() {
            requests
        } else {
            let thread_rate = CLOSED_LOOP_RATE_GUESS * f64::from(args.pipeline.min(8));
            (thread_rate * args.threads() as f64 * args.duration().as_secs_f64()) as u64
        };
        let presigned = args.presign.unwrap_or(expected.min(MOST_PRESIGNED_BY_DEFAULT));
        Self { schedule, requests, last_send_ns, timeout_ns, presigned: presigned.min(requests) }
    }
}

pub fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}
