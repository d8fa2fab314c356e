//! Where a report goes.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::model::Report;
use super::{html, text};

#[derive(clap::Args)]
pub struct Output {
    /// Print the report as JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Write a self-contained report with plots
    #[arg(long, help_heading = "Output", value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the latency percentiles in HdrHistogram's text format, in milliseconds
    #[arg(long, help_heading = "Output", value_name = "FILE")]
    pub hgrm: Option<PathBuf>,
}

pub struct OpenOutput {
    json: bool,
    html: Option<File>,
    hgrm: Option<File>,
}

impl Output {
    pub fn open(&self) -> Result<OpenOutput> {
        let open = |path: &Option<PathBuf>| path.as_deref().map(create).transpose();
        Ok(OpenOutput { json: self.json, html: open(&self.html)?, hgrm: open(&self.hgrm)? })
    }
}

impl OpenOutput {
    /// Returns whether the run passed.
    pub fn publish(self, report: &Report) -> Result<bool> {
        if let Some(mut file) = self.html {
            file.write_all(html::html(report)?.as_bytes()).context("cannot write --html")?;
        }
        if let Some(mut file) = self.hgrm {
            file.write_all(text::hgrm(report).as_bytes()).context("cannot write --hgrm")?;
        }
        let printed =
            if self.json { serde_json::to_string_pretty(report)? } else { text::text(report) };
        writeln!(io::stdout(), "{printed}")?;
        // The text has them too, and a terminal would show them twice.
        if self.json || !(io::stdout().is_terminal() && io::stderr().is_terminal()) {
            text::notices(report).for_each(|(kind, notice)| eprintln!("{kind}: {notice}"));
        }
        Ok(report.failures.is_empty())
    }
}

pub fn create(path: &Path) -> Result<File> {
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}
