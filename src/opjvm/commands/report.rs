//! `opjvm report`

use crate::pipeline;
use crate::profile::{Filter, Selection};
use crate::recording::Recording;
use crate::report::{self, FORMATS};
use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

/// Show a recording's hottest methods and lines, or turn it into a flame graph or another tool's format
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 for a report, 1 if there is no sample to report, 2 for any other trouble.")]
pub struct Report {
    /// A folder that `opjvm record` made
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What to write [default: what the name of --output suggests, else text]
    #[arg(long, value_parser = PossibleValuesParser::new(FORMATS.iter().map(|it| PossibleValue::new(it.name).help(it.help))))]
    format: Option<String>,
    /// Write to FILE instead, or to standard output if it is -
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep only the threads whose name, in Java or in the kernel, contains TEXT, or whose id is TEXT
    #[arg(long, value_name = "TEXT")]
    thread: Option<String>,
    /// Keep only the samples with a method on their stack whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// List N methods and N lines [default: 10 in text, all in json]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        let named = FORMATS.iter().find(|format| Some(format.name) == self.format.as_deref());
        let format = named.unwrap_or_else(|| report::format_for(self.output.as_deref()));
        ensure!(
            self.top.is_none() || format.has_tables,
            "--top is not for the format {}, which has no tables; narrow it with --thread or --filter",
            format.name
        );
        let recording = Recording::open(&self.folder)?;
        let (profile, filter) = (pipeline::load(&recording)?, Filter { thread: self.thread, function: self.filter });
        let report =
            report::Report { selection: Selection::new(&profile, &filter), top: self.top.map(NonZeroUsize::get) };
        let has_samples = pipeline::write_report(&recording, &report, format, self.output.as_deref())?;
        Ok(if has_samples { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
