//! `opjvm diff`

use super::arguments::Filters;
use crate::load::load;
use crate::output;
use crate::recording::Recording;
use crate::report::diff::{self, Comparison, FORMATS};
use crate::report::why_empty;
use crate::terminal;
use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use profile::Selection;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compare two recordings: which methods' shares grew or shrank, and by more than noise
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 for a comparison, whatever it finds, 1 if a recording has no sample to compare, \
                        2 for any other trouble."
)]
pub struct Diff {
    /// A folder that `opjvm record` made
    before: PathBuf,
    /// Another, of the same event
    after: PathBuf,
    /// What to write [default: what the name of --output suggests, else text]
    #[arg(long, value_parser = PossibleValuesParser::new(FORMATS.iter().map(|it| PossibleValue::new(it.name).help(it.help))))]
    format: Option<String>,
    /// Write to FILE instead, or to standard output if it is -
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List N methods [default: 10 in each table of text, all in json]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Rank them by the change in their own code, or in their callees too [default: self]
    #[arg(long, value_parser = ["self", "total"])]
    sort: Option<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let Self { before, after, format, output, top, sort, filters } = self;
        let named = FORMATS.iter().find(|it| Some(it.name) == format.as_deref());
        let format = named.map_or_else(|| diff::format_for(output.as_deref()), Ok)?;
        let (recordings, filter) = ([&Recording::open(&before)?, &Recording::open(&after)?], filters.into());
        let profiles = [load(recordings[0], &filter)?, load(recordings[1], &filter)?];
        diff::require_one_event(profiles.each_ref().map(|profile| &profile.origin))?;
        let selections = profiles.each_ref().map(|profile| Selection::new(profile, &filter));
        for (recording, selection) in recordings.iter().zip(&selections) {
            for reason in why_empty(selection).into_iter().flatten() {
                terminal::message(format_args!("{}: {reason}", recording.folder.display()));
            }
        }
        if selections.iter().any(|selection| selection.total.samples == 0) {
            return Ok(ExitCode::FAILURE);
        }
        let [before, after] = selections;
        let comparison = Comparison::new(before, after, sort.as_deref() == Some("total"));
        let path = output.or_else(|| Some(recordings[1].path(format.file?.0)));
        output::write_output(&recordings, path.as_deref(), format.file.map(|(_, advice)| advice), |out| {
            (format.write)(&comparison, top.map(NonZeroUsize::get), out)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
