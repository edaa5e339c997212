//! The reports that a new recording ends with.

use super::write_report;
use crate::load::{load_event, load_instead_of_empty};
use crate::recording::Recording;
use crate::report::{AFTER_RECORDING, PAGE, Report, Tables};
use crate::{findings, terminal};
use anyhow::Result;
use profile::{Filter, Profile, Selection};

/// Without `writes_files`, only those that go to standard output.
pub fn summarise(recording: &Recording, profile: &Profile, writes_files: bool) -> Result<()> {
    let filter = Filter::default();
    let findings = &findings::find(recording, profile, &filter);
    let load_event = &|event: &str| load_event(recording, &filter, event);
    let report =
        Report { selection: Selection::new(profile, &filter), tables: Tables::default(), findings, load_event };
    for format in AFTER_RECORDING.into_iter().filter(|format| writes_files || format.file.is_none()) {
        terminal::print(|out| writeln!(out))?;
        if !write_report(recording, &report, format, None)? {
            if writes_files && let Some(other) = load_instead_of_empty(recording, &filter, profile)? {
                write_report(recording, &Report { selection: Selection::new(&other, &filter), ..report }, PAGE, None)?;
            }
            break;
        }
    }
    for other in profile.events.iter().skip(1).map(|event| &event.name) {
        terminal::message(format_args!(
            "for {other}, run: opjvm report {} --event {other}",
            recording.folder.display()
        ));
    }
    Ok(())
}
