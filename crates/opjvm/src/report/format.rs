//! What a report format is given, and what it says of itself.

use crate::findings::Finding;
use anyhow::Result;
use profile::totals::Totals;
use profile::{Profile, Selection};
use std::io::{self, Write};

pub struct Report<'a> {
    pub selection: Selection<'a>,
    pub tables: Tables,
    /// The weightiest first. Only a format that shows them gets them, since they take a reading of every event.
    pub findings: &'a [Finding],
    /// Reads another of the recording's events, for the same filter.
    pub load_event: &'a dyn Fn(&str) -> Result<Profile>,
}

/// What the user has asked of a format that has tables.
#[derive(Clone, Default)]
pub struct Tables {
    /// How many rows each has.
    pub top: Option<usize>,
    pub is_by_total: bool,
    /// Part of the name of the methods whose callers are wanted.
    pub callers: Option<String>,
    pub callees: Option<String>,
}

impl<'a> Report<'a> {
    pub fn totals(&self) -> Totals<'a> {
        let mut totals = Totals::of(&self.selection);
        if self.tables.is_by_total {
            totals.sort_by_total();
        }
        totals
    }
}

/// Messages for standard error: what the user should know, and the format has no place for.
pub type Notes = Vec<String>;

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub help: &'static str,
    /// The ends of file names that choose it without `--format`.
    pub suffixes: &'static [&'static str],
    /// Its file in the recording, and how to open that. Without one it goes to standard output.
    pub file: Option<(&'static str, &'static str)>,
    pub has_tables: bool,
    /// Programs read it, so it is written even when there is no sample.
    pub writes_empty: bool,
    pub write: Writer,
}

#[derive(Clone, Copy)]
pub enum Writer {
    OneEvent(fn(&Report, &mut dyn Write) -> io::Result<Notes>),
    /// The file holds several events, unless the user has named one.
    AllEvents(fn() -> Result<Box<dyn Export>>),
}

/// A file that is given one event at a time, so that only one profile is in memory.
pub trait Export {
    /// Whether the file can hold this event, when these are all that are asked for.
    fn has_type_for(&self, _event: &str, _among: &[String]) -> bool {
        true
    }

    fn add(&mut self, selection: &Selection) -> Result<Notes>;

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()>;
}

impl Format {
    /// Writes a file of one event.
    pub fn write_one(&self, report: &Report, out: &mut dyn Write) -> io::Result<Notes> {
        match self.write {
            Writer::OneEvent(write) => write(report, out),
            Writer::AllEvents(new) => {
                let mut export = new().map_err(io::Error::other)?;
                let notes = export.add(&report.selection).map_err(io::Error::other)?;
                export.write(out).map(|()| notes)
            }
        }
    }
}
