//! Prepares the sending threads, starts them together and shows their progress.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use core_affinity::CoreId;
use jiff::Timestamp;
use thousands::Separable;

use super::args::Args;
use super::plan::Plan;
use super::requests::Requests;
use super::schedule::Part;
use super::tally::{Handshakes, Tally};
use super::target::Target;
use super::tokens::{RunId, Tokens};
use super::worker::Worker;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
const OTHER_DESCRIPTORS: i32 = 256;
const CLEAR_LINE: &str = "\r\x1b[K";
const SPARE_TIME_TO_CONNECT: Duration = Duration::from_secs(2);
/// How often a wait looks at Ctrl-C and at the clock, which may have been set meanwhile.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

pub struct Measured {
    pub id: RunId,
    pub started_at: Timestamp,
    pub tally: Tally,
}

pub fn measure(args: &Args, target: &Target, plan: Plan, stop: &AtomicBool) -> Result<Measured> {
    let usable = core_affinity::get_core_ids().unwrap_or_default();
    for &id in &args.cores {
        ensure!(usable.contains(&CoreId { id }), "--cores: this process may not use core {id}");
    }
    // Growing the descriptor table in mid-run would pause a thread, and read as the server's delay.
    let highest = i32::try_from(args.connections).unwrap_or(0).saturating_add(OTHER_DESCRIPTORS);
    let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), highest);
    let (run, threads) = (RunId::fresh()?, args.threads());
    let connect_at = args.start_at.map(|start| start - time_to_connect(args, target));
    let dated = args.start_at.unwrap_or_else(Timestamp::now);
    let prepare = |part: Part| {
        if let Some(&id) = args.cores.iter().cycle().nth(part.index as usize) {
            ensure!(core_affinity::set_for_current(CoreId { id }), "cannot pin to core {id}");
        }
        let mut tokens = Tokens::new(&target.login, run, part, dated);
        tokens
            .presign(part.count(plan.presigned), || stop.load(Relaxed))
            .context("the signed tokens do not fit in memory; lower --presign")?;
        sleep_until(connect_at, stop);
        Worker::connect(args, &target.endpoint, plan, part, Requests::new(target, args, tokens))
    };
    let (ready, started) = (Barrier::new(threads as usize), OnceLock::new());
    let answered = AtomicU64::new(0);
    let work = |part: Part| {
        let worker = prepare(part).inspect_err(|_| stop.store(true, Relaxed));
        ready.wait();
        sleep_until(args.start_at, stop);
        worker?.run(started.get_or_init(|| (Instant::now(), Timestamp::now())).0, stop, &answered)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads)
            .map(|index| scope.spawn(move || work(Part { index, of: threads })))
            .collect();
        if std::io::stderr().is_terminal() {
            let then = args.start_at.map(|start| format!(", to start at {start}"));
            let tokens = plan.presigned.separate_with_commas();
            eprint!("signing {tokens} tokens{}", then.unwrap_or_default());
            show_progress(&started, &answered, || workers.iter().all(|one| one.is_finished()));
        }
        let mut total = Tally::default();
        for worker in workers {
            total.absorb(worker.join().map_err(|_| anyhow!("a sending thread panicked"))??);
        }
        let (_, started_at) = *started.get().context("no thread started")?;
        Ok(Measured { id: run, started_at, tally: total })
    })
}

/// Connections are made just before the start, since a server closes those that stay silent.
fn time_to_connect(args: &Args, target: &Target) -> Duration {
    let began = Instant::now();
    // If this fails, the threads' own attempts will say why.
    let sample = target.endpoint.connect(args.timeout, &mut Handshakes::default());
    let each = sample.map_or(Duration::ZERO, |_| began.elapsed());
    SPARE_TIME_TO_CONNECT + each * args.connections.div_ceil(args.threads()) as u32
}

fn sleep_until(time: Option<Timestamp>, stop: &AtomicBool) {
    while let Some(time) = time.filter(|_| !stop.load(Relaxed))
        && let Ok(left) = Duration::try_from(time.duration_since(Timestamp::now()))
    {
        thread::sleep(left.min(LONGEST_SLEEP));
    }
}

fn show_progress(
    started: &OnceLock<(Instant, Timestamp)>,
    answered: &AtomicU64,
    finished: impl Fn() -> bool,
) {
    while !finished() {
        let (before, since) = (answered.load(Relaxed), Instant::now());
        thread::sleep(PROGRESS_INTERVAL);
        let Some((started, _)) = started.get() else { continue };
        let total = answered.load(Relaxed);
        let rate = ((total - before) as f64 / since.elapsed().as_secs_f64()) as u64;
        eprint!(
            "{CLEAR_LINE}{:.1} s  {} answered  {}/s",
            started.elapsed().as_secs_f64(),
            total.separate_with_commas(),
            rate.separate_with_commas()
        );
    }
    eprint!("{CLEAR_LINE}");
}
