//! `opjvm report`

use super::arguments::Filters;
use crate::load::{load, load_event, load_instead_of_empty};
use crate::recording::Recording;
use crate::report::{self, FORMATS, PAGE, Tables, Writer};
use crate::{findings, output};
use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use profile::{Filter, Selection};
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
    /// List N methods and N lines [default: 10 in text, all in json]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Rank them by the samples in their own code, or by those in their callees too [default: self]
    #[arg(long, value_parser = ["self", "total"], conflicts_with_all = ["callers", "callees"])]
    sort: Option<String>,
    /// List the callers of the method TEXT, or if there is none of those whose name contains it
    #[arg(long, value_name = "TEXT")]
    callers: Option<String>,
    /// List what such methods call
    #[arg(long, value_name = "TEXT")]
    callees: Option<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        let Self { folder, format, output, top, sort, callers, callees, filters } = self;
        let named = FORMATS.iter().find(|it| Some(it.name) == format.as_deref());
        let format = named.map_or_else(|| report::format_for(output.as_deref()), Ok)?;
        let given = [
            ("top", top.is_some()),
            ("sort", sort.is_some()),
            ("callers", callers.is_some()),
            ("callees", callees.is_some()),
        ];
        for (option, is_given) in given {
            ensure!(
                !is_given || format.has_tables,
                "--{option} is not for the format {}, but for text and json; narrow it with --thread or --filter",
                format.name
            );
        }
        let (top, is_by_total) = (top.map(NonZeroUsize::get), sort.as_deref() == Some("total"));
        let recording = Recording::open(&folder)?;
        let filter = filters.for_recording(&recording)?;
        let status = |has_samples| if has_samples { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        if let Writer::AllEvents(new) = format.write {
            return output::export::write_export(&recording, &filter, format, new()?, output.as_deref()).map(status);
        }
        // Findings are read from whole stacks.
        let mut profile = load(&recording, &Filter { java_only: false, ..filter.clone() })?;
        if format.name == PAGE.name {
            profile = load_instead_of_empty(&recording, &filter, &profile)?.unwrap_or(profile);
        }
        let is_only_calls = format.name == "text" && (callers.is_some() || callees.is_some());
        let shows_findings = format.has_tables && !is_only_calls || format.name == PAGE.name;
        let findings = if shows_findings { findings::find(&recording, &profile, &filter) } else { Vec::new() };
        if filter.java_only {
            profile.strip_to_java();
        }
        let (selection, tables) = (Selection::new(&profile, &filter), Tables { top, is_by_total, callers, callees });
        let load_event = &|event: &str| load_event(&recording, &filter, event);
        let report = report::Report { selection, tables, findings: &findings, load_event };
        output::write_report(&recording, &report, format, output.as_deref()).map(status)
    }
}
