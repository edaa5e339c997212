//! `opjvm diff`

use super::arguments::Filters;
use super::times::{TypedRange, typed_range};
use crate::load::load;
use crate::output;
use crate::recording::Recording;
use crate::report::diff::{self, Comparison, FORMATS};
use crate::report::why_empty;
use crate::terminal;
use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use profile::Selection;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Compare two recordings, or two ranges of one: which methods' shares grew or shrank, and by more than noise
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 for a comparison, whatever it finds, 1 if a recording has no sample to compare, \
                        2 for any other trouble."
)]
pub struct Diff {
    /// A folder that `opjvm record` made
    before: PathBuf,
    /// Another, of the same event [default: the same, with --before and --after]
    after: Option<PathBuf>,
    /// Take this range of the first, such as 14:00..14:05. Each end is as for --from, and may be left out
    #[arg(long = "before", value_name = "FROM..TO", value_parser = typed_range, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["from", "to"])]
    before_range: Option<TypedRange>,
    /// Take this range of the second, such as -5m..
    #[arg(long = "after", value_name = "FROM..TO", value_parser = typed_range, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["from", "to"])]
    after_range: Option<TypedRange>,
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
        let Self { before, after, before_range, after_range, format, output, top, sort, filters } = self;
        ensure!(
            after.is_some() || before_range.is_some() && after_range.is_some(),
            "give a second recording, or two ranges of this one, as in --before 14:00..14:05 --after 14:10..14:15"
        );
        let named = FORMATS.iter().find(|it| Some(it.name) == format.as_deref());
        let format = named.unwrap_or_else(|| diff::format_for(output.as_deref()));
        let recordings = [&Recording::open(&before)?, &Recording::open(after.as_ref().unwrap_or(&before))?];
        let filter = |recording, range: Option<TypedRange>| {
            range.map_or_else(|| filters.for_recording(recording), |range| filters.for_range(recording, &range))
        };
        let filters = [filter(recordings[0], before_range)?, filter(recordings[1], after_range)?];
        let profiles = [load(recordings[0], &filters[0])?, load(recordings[1], &filters[1])?];
        diff::require_one_event(profiles.each_ref().map(|profile| &profile.origin))?;
        let selections = [0, 1].map(|side| Selection::new(&profiles[side], &filters[side]));
        let sides =
            if after.is_some() { recordings.map(|it| &*it.folder) } else { ["--before", "--after"].map(Path::new) };
        for (side, selection) in sides.iter().zip(&selections) {
            for reason in why_empty(selection).into_iter().flatten() {
                terminal::message(format_args!("{}: {reason}", side.display()));
            }
        }
        if selections.iter().any(|selection| selection.total.samples == 0) {
            return Ok(ExitCode::FAILURE);
        }
        let [before, after] = selections;
        let comparison = Comparison::new(before, after, sort.as_deref() == Some("total"));
        let path = output.or_else(|| Some(recordings[1].report_path(format.file?.0)));
        output::write_output(&recordings, path.as_deref(), format.file.map(|(_, advice)| advice), |out| {
            (format.write)(&comparison, top.map(NonZeroUsize::get), out)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
