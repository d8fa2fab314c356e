//! `doorbuster audit`.

use std::io::Write;

use anyhow::bail;

use super::archive::replay_with_archive;
use crate::audit::{Auditor, SaleSummary};
use crate::config::Config;
use crate::event::Event;

pub fn run(config: &Config) -> anyhow::Result<()> {
    let mut events = 0;
    let auditor = audit(config, |_| true, || events += 1)?;
    let mut out = std::io::stdout().lock();
    for SaleSummary { id, orders, stock, held, paid } in auditor.summaries() {
        let (available, total) = (stock - held - paid, orders.values().sum::<u64>());
        writeln!(
            out,
            "sale {id}: stock {stock} = {available} available + {held} held + {paid} paid"
        )?;
        let states: String = orders.iter().map(|(state, n)| format!(", {n} {state}")).collect();
        writeln!(out, "  orders: {total} in all{states}")?;
    }
    Ok(writeln!(out, "The audit passed: {events} events, no breach.")?)
}

/// Checks the sales that are `wanted`, archived or not, and fails on the first breach or on damage.
pub fn audit(
    config: &Config,
    wanted: impl Fn(&str) -> bool,
    mut count_event: impl FnMut(),
) -> anyhow::Result<Auditor> {
    let (mut auditor, mut verdict) = (Auditor::default(), Ok(()));
    let read = replay_with_archive(config, &wanted, &mut |seq, event| {
        if !matches!(event, Event::Skip { .. } | Event::Gap { .. })
            && event.sale().is_none_or(&wanted)
        {
            count_event();
            verdict = auditor.check(seq, event);
        }
        verdict.clone()
    });
    // The reader would report a breach as damage, and the bytes are sound.
    if let Err(breach) = verdict {
        bail!("the audit found a breach at {breach}");
    }
    read?;
    Ok(auditor)
}
