//! This node's counters as JSON, for the dashboard.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value, json};

use crate::api::exchange::{Answer, Exchange};
use crate::api::reply::outcome::Outcome;

pub const LATENCY_BOUNDS_US: [u64; 16] = [
    50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000,
];

impl Exchange<'_> {
    pub fn stats(&mut self) -> Answer {
        let (metrics, catalog) = (&self.node.metrics, &self.role.catalog);
        let count = |&outcome: &Outcome| {
            (outcome.name().into(), metrics.outcome_count(outcome as usize).into())
        };
        let outcomes: Map<String, Value> = Outcome::ALL.iter().map(count).collect();
        let (latency, mut below) = (metrics.latency_us(), 0);
        let buckets = LATENCY_BOUNDS_US.map(Some).into_iter().chain([None]).map(|bound| {
            let up_to = bound.map_or(latency.count(), |bound| latency.count_up_to(bound));
            json!({ "le_us": bound, "count": up_to - std::mem::replace(&mut below, up_to) })
        });
        let durable = catalog.journal().durable();
        let sinks: Vec<Value> = (metrics.sinks.lock().iter())
            .map(|sink| {
                let lag = sink.lag(durable);
                json!({ "name": sink.name, "lag": lag, "connected": sink.connected.load(Relaxed) })
            })
            .collect();
        self.send_json(&json!({
            "now_ms": self.context.now,
            "outcomes": outcomes,
            "latency": buckets.collect::<Value>(),
            "refunds_due": catalog.sales().iter().map(|sale| sale.refunds_due()).sum::<u64>(),
            "sinks": sinks,
        }))
    }
}
