//! `run`: loads a server with purchases and reports what came back, and how soon.

mod alarm;
mod args;
mod browser;
mod connection;
mod endpoint;
mod engine;
mod plan;
mod preflight;
mod replies;
mod report;
mod requests;
mod schedule;
mod search;
mod stream;
mod tally;
mod target;
mod tls;
mod tokens;
mod usage;
mod worker;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use doorbuster::Config;

pub use args::Args;
use plan::Plan;
use report::{Report, SearchResult, Step};
use requests::Requests;
use schedule::Part;
use search::Search;
use target::Target;
use tokens::{RunId, Tokens};

const FIRST_SEARCH_RATE: u64 = 1000;

/// Returns whether every threshold held.
pub fn execute(config: &Path, args: &Args, stop: &AtomicBool) -> Result<bool> {
    let target = Target::find(&Config::load(config)?, args)?;
    if let Some(path) = &args.write_requests {
        write_requests(path, args, &target, stop)?;
        return Ok(true);
    }
    // Opened first, so that a bad path does not cost a whole run.
    let html = args.html.as_deref().map(create).transpose()?;
    let hgrm = args.hgrm.as_deref().map(create).transpose()?;

    let measure = |rate| {
        let plan = Plan::new(args, rate);
        let tally = engine::measure(args, &target, plan, stop)?;
        Ok(Report::new(args, &target, &plan, &tally, stop.load(Relaxed)))
    };
    let report = if args.search { search(args, measure)? } else { measure(args.rate)? };

    if let Some(mut file) = html {
        file.write_all(report::html(&report)?.as_bytes()).context("cannot write --html")?;
    }
    if let Some(mut file) = hgrm {
        file.write_all(report::hgrm(&report).as_bytes()).context("cannot write --hgrm")?;
    }
    let printed =
        if args.json { serde_json::to_string_pretty(&report)? } else { report::text(&report) };
    writeln!(io::stdout(), "{printed}")?;
    report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    report.failures.iter().for_each(|failure| eprintln!("failed: {failure}"));
    Ok(report.failures.is_empty())
}

/// Returns the report of the highest rate that passed or, if none did, of the first tried.
fn search(args: &Args, measure: impl Fn(Option<u64>) -> Result<Report>) -> Result<Report> {
    let mut search = Search::starting_at(args.rate.unwrap_or(FIRST_SEARCH_RATE));
    let mut result = SearchResult::default();
    let mut best: Option<Report> = None;
    let mut interrupted = false;
    while let Some(rate) = search.next_rate().filter(|_| !interrupted) {
        let report = measure(Some(rate))?;
        interrupted = report.interrupted;
        let step = Step::new(args, rate, &report);
        eprintln!("{step}");
        search.record(rate, step.passed);
        if step.passed {
            result.highest_rate = Some(rate);
        }
        if step.passed || best.is_none() {
            best = Some(report);
        }
        result.steps.push(step);
    }
    Ok(best.context("the search tried no rate")?.with_search(result, interrupted))
}

fn write_requests(path: &Path, args: &Args, target: &Target, stop: &AtomicBool) -> Result<()> {
    ensure!(!target.signed, "the purchases of a signed sale cannot be written ahead");
    let tokens = Tokens::new(&target.login, RunId::fresh(), Part { index: 0, of: 1 });
    let mut requests = Requests::new(target, args, tokens);
    let mut file = BufWriter::new(create(path)?);
    let mut request = Vec::new();
    for _ in 0..args.requests.unwrap_or(0) {
        ensure!(!stop.load(Relaxed), "interrupted");
        request.clear();
        requests.write_next(&mut request);
        request.push(0);
        file.write_all(&request)?;
    }
    Ok(file.flush()?)
}

fn create(path: &Path) -> Result<File> {
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}
