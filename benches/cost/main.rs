//! What a request costs without sockets: `cargo run --release --features internals --example cost -- MODE`.
//!
//! `instructions` counts them under callgrind and fails above the budget. `scaling` compares two
//! workers with one. Names of workloads may follow either.

#[path = "../micro/fixture.rs"]
mod fixture;
mod instructions;
mod scaling;
mod workload;

use anyhow::bail;
use workload::WORKLOADS;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (mode, names) = arguments.split_first().map_or(("instructions", &[][..]), |(m, n)| (m, n));
    let known = WORKLOADS.each_ref().map(|workload| workload.name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no workload {name}; there are: {}", known.join(", "));
    }
    let chosen = WORKLOADS
        .iter()
        .filter(|each| names.is_empty() || names.iter().any(|name| name == each.name));
    match mode {
        "instructions" => instructions::check(chosen),
        "scaling" => scaling::check(chosen),
        instructions::UNDER_CALLGRIND => {
            chosen.for_each(instructions::play);
            Ok(())
        }
        _ => bail!("the modes are instructions and scaling"),
    }
}
