//! Instruction counts, which are repeatable where timings are not.

use std::process::Command;

use anyhow::{Context, ensure};

use crate::fixture::{self, NOW};
use crate::workload::{DEPTH, Worker, Workload};

/// The mode in which this program runs itself.
pub const UNDER_CALLGRIND: &str = "under-callgrind";
const WARM_UP: u64 = 256;
const REQUESTS: u64 = 4096;
/// Reads in one batch of the journal.
const BATCH: usize = 256 / DEPTH;

pub fn check<'a>(workloads: impl Iterator<Item = &'a Workload>) -> anyhow::Result<()> {
    println!(
        "| Workload | Instructions outside SHA-256 | Budget | In SHA-256 |\n|---|--:|--:|--:|"
    );
    let mut over = Vec::new();
    for workload in workloads {
        let Count { own, hashing } = count(workload)?;
        let (own, hashing) = (own / REQUESTS, hashing / REQUESTS);
        println!("| {} | {own} | {} | {hashing} |", workload.name, workload.budget);
        over.extend((own > workload.budget).then_some(workload.name));
    }
    let profiles = std::env::current_exe()?.with_file_name("");
    ensure!(
        over.is_empty(),
        "over budget: {}; callgrind's profiles are in {profiles:?}",
        over.join(", ")
    );
    Ok(())
}

#[derive(Default)]
struct Count {
    own: u64,
    hashing: u64,
}

fn count(workload: &Workload) -> anyhow::Result<Count> {
    let profile = std::env::current_exe()?.with_file_name(format!("{}.callgrind", workload.name));
    let status = Command::new("valgrind")
        .args(["-q", "--tool=callgrind", "--toggle-collect=*instructions::measured*"])
        .args(["--compress-strings=no", "--compress-pos=no"])
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .arg(std::env::current_exe()?)
        .args([UNDER_CALLGRIND, workload.name])
        .status()
        .context("cannot run valgrind")?;
    ensure!(status.success(), "{} failed under valgrind", workload.name);

    let (text, mut count, mut is_hashing) =
        (std::fs::read_to_string(profile)?, Count::default(), false);
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if let Some(function) = line.strip_prefix("fn=") {
            // Only the compression function: padding and the HMAC around it count as our own.
            is_hashing =
                function.contains("sha256_block_data_order") || function.contains("compress256");
        } else if line.starts_with("calls=") {
            // The line after it repeats the cost of the function that was called.
            lines.next();
        } else if line.starts_with(|first: char| first.is_ascii_digit()) {
            let cost: u64 = line.split(' ').nth(1).unwrap_or("0").parse()?;
            *(if is_hashing { &mut count.hashing } else { &mut count.own }) += cost;
        }
    }
    ensure!(count.own > REQUESTS, "callgrind did not find the function to measure");
    Ok(count)
}

pub fn play(workload: &Workload) {
    // Room to spare, so that the stock does not run out.
    let node = workload.open(2 * (WARM_UP + REQUESTS), 1);
    let journal = node.role.load().catalog.journal().clone();
    let (mut worker, mut writer) = (Worker::new(&node, 0), fixture::forgetful_writer());
    let mut answer = |reads: &[Vec<u8>]| {
        for batch in reads.chunks(BATCH) {
            worker.answer(batch, workload);
            writer.commit(&journal, NOW).expect("nothing is written");
            node.refusals.iter().for_each(|log| log.flush(NOW).expect("room for a log"));
        }
    };
    let reads = workload.reads(0..WARM_UP + REQUESTS);
    let (warm_up, reads) = reads.split_at(WARM_UP as usize / DEPTH);
    warm_up.chunks(BATCH / 2).for_each(&mut answer);
    measured(&mut || answer(reads));
}

#[inline(never)]
fn measured(work: &mut dyn FnMut()) {
    std::hint::black_box(&mut *work)();
    // Or the call above would be a jump, and callgrind would see this function end there.
    std::hint::black_box(work);
}
