//! Measures a Doorbuster server (`run`) and rehearses a drop against one (`rehearse`).

mod credentials;
mod http;
mod rehearse;
mod run;
mod server_process;
mod values;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{Parser, Subcommand};
use signal_hook::consts::{SIGINT, SIGTERM};

const EXAMPLES: &str = "\
Examples:
  doorbuster-loadgen rehearse              Play the config's sale on throwaway data
  doorbuster-loadgen run --sale sneakers   Load the running server for ten seconds";

/// Measures a Doorbuster server, and rehearses a drop against one
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    /// The server's config file
    #[arg(long, global = true, default_value = "doorbuster.toml", value_name = "FILE")]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Load a running server with purchases. They are real orders: use a test sale
    #[command(after_help = "Examples:\n  doorbuster-loadgen run --sale sneakers --rate 50000\n  \
        doorbuster-loadgen run --sale sneakers --search --max-p99 10ms")]
    Run(Box<run::Args>),
    /// Play the config's sale against a throwaway server, and check every promise
    #[command(after_help = "Example:\n  doorbuster-loadgen rehearse --shoppers 100000 --crash")]
    Rehearse(rehearse::Args),
}

fn main() -> ExitCode {
    match execute(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether every threshold or promise held.
fn execute(cli: Cli) -> anyhow::Result<bool> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    rlimit::increase_nofile_limit(u64::MAX)?;
    match cli.command {
        Command::Run(args) => run::execute(&cli.config, &args, &stop),
        Command::Rehearse(args) => rehearse::execute(&cli.config, &args, &stop),
    }
}
