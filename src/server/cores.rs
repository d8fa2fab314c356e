//! How many workers there are, and which cores they run on.

use anyhow::bail;
use core_affinity::CoreId;

use crate::config::Config;

pub fn worker_count(config: &Config) -> usize {
    let available = || std::thread::available_parallelism().map_or(1, usize::from);
    let chosen = config.cores.as_ref().map(Vec::len);
    config.workers.map(|count| count as usize).or(chosen).unwrap_or_else(available)
}

/// The cores that the workers take in turn. There are none if they are not pinned.
pub fn for_workers(config: &Config) -> anyhow::Result<Vec<CoreId>> {
    let allowed = core_affinity::get_core_ids().filter(|_| config.pin_workers).unwrap_or_default();
    let Some(chosen) = &config.cores else { return Ok(allowed) };
    let chosen: Vec<_> = chosen.iter().map(|&id| CoreId { id: id as usize }).collect();
    if let Some(core) = chosen.iter().find(|core| !allowed.contains(core)) {
        let allowed: Vec<_> = allowed.iter().map(|core| core.id).collect();
        bail!("cores: this process may not use core {}; choose from {allowed:?}", core.id);
    }
    Ok(chosen)
}
