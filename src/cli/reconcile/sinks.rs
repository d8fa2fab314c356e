//! Where a sink's rows and the journal disagree.

use crate::cli::books::Books;
use crate::config::Config;
use crate::database::display_name;

pub type SinkDifference = String;

/// Sinks cannot be read back yet, so none counts as agreeing.
pub fn compare(
    config: &Config,
    _: &Books,
    _: impl Fn() -> anyhow::Result<Books>,
) -> anyhow::Result<Vec<SinkDifference>> {
    Ok(config
        .sinks
        .iter()
        .map(|sink| format!("{} was not read", display_name(&sink.url)))
        .collect())
}
