//! What a report format is given, and what it says of itself.

use crate::profile::Selection;
use std::io::{self, Write};

pub struct Report<'a> {
    pub selection: Selection<'a>,
    /// How many rows each table has, if the user said.
    pub top: Option<usize>,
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
    pub write: fn(&Report, &mut dyn Write) -> io::Result<Notes>,
}
