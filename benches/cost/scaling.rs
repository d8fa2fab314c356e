//! The rate of two workers against one's, on one sale.

use std::sync::Barrier;
use std::time::Instant;

use anyhow::{Context, ensure};

use crate::fixture::{self, NOW};
use crate::workload::{Worker, Workload};

const ROUNDS: usize = 15;
const REQUESTS: u64 = 400_000;
const TARGET: f64 = 1.8;
/// Reads between two batches of the journal.
const BATCH: usize = 32;

pub fn check<'a>(workloads: impl Iterator<Item = &'a Workload>) -> anyhow::Result<()> {
    println!("| Workload | One worker, a second | Two, over one | Two on a sale each, over one |");
    println!("|---|--:|--:|--:|");
    let mut missed = Vec::new();
    for workload in workloads.filter(|workload| workload.must_scale) {
        let reads = workload.reads(0..REQUESTS);
        let mut rounds = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            let one = rate(workload, &reads, 1, Sharing::OneSale)?;
            rounds[0].push(one);
            rounds[1].push(rate(workload, &reads, 2, Sharing::OneSale)? / one);
            rounds[2].push(rate(workload, &reads, 2, Sharing::Nothing)? / one);
        }
        let [one, shared, apart] = rounds.map(|mut figures| {
            figures.sort_by(f64::total_cmp);
            figures[ROUNDS / 2]
        });
        println!("| {} | {one:.0} | {shared:.2} | {apart:.2} |", workload.name);
        missed.extend((shared < TARGET).then_some(workload.name));
    }
    ensure!(missed.is_empty(), "under {TARGET} times one worker's rate: {}", missed.join(", "));
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    OneSale,
    /// The most that the machine allows, which is less than twice where two cores share one's units.
    Nothing,
}

fn rate(
    workload: &Workload,
    reads: &[Vec<u8>],
    workers: usize,
    sharing: Sharing,
) -> anyhow::Result<f64> {
    let cores = core_affinity::get_core_ids().filter(|cores| cores.len() >= workers);
    let cores = cores.context("it needs two cores")?;
    let sales = if sharing == Sharing::OneSale { 1 } else { workers };
    let open = |_| {
        (workload.open(REQUESTS, workers), parking_lot::Mutex::new(fixture::forgetful_writer()))
    };
    let (sales, start): (Vec<_>, _) = ((0..sales).map(open).collect(), &Barrier::new(workers));
    let work = |index: usize| {
        core_affinity::set_for_current(cores[index]);
        let (node, writer) = &sales[index % sales.len()];
        let (mut worker, role) = (Worker::new(node, index), node.role.load_full());
        start.wait();
        let started = Instant::now();
        for batch in reads.chunks(BATCH).skip(index).step_by(workers) {
            worker.answer(batch, workload);
            // The writer's thread has no core of its own here, so the workers take turns at its job.
            if let Some(mut writer) = writer.try_lock() {
                writer.commit(role.catalog.journal(), NOW).expect("nothing is written");
            }
        }
        started.elapsed()
    };
    let longest = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a worker failed")).max()
    });
    Ok(REQUESTS as f64 / longest.context("there is no worker")?.as_secs_f64())
}
