//! `opjvm report`: a recording, as tables, stacks or a picture.

mod catalog;
mod category;
mod firefox;
mod folded;
mod json;
mod scan;
mod source;
mod stacks;
mod svg;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod words;

pub use source::ensure_resolved;

use crate::recording::Recording;
use crate::terminal::{self, Untrusted};
use anyhow::{Result, anyhow, ensure};
use firefox::Firefox;
use folded::Folded;
use scan::{Input, Selection};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tables::Tables;
use tree::Tree;

/// Show a recording's hottest methods and lines, or turn it into a flame graph or another tool's format
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 for a report, 1 if there is no sample to report, 2 for any other trouble.")]
pub struct Report {
    /// A folder that `opjvm record` made
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write to FILE instead, or to standard output if it is -
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// List N methods and N lines [default: 10 in text, all in json]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The hottest methods and lines, tiers and threads
    Text,
    /// One line for each stack, for flame-graph tools
    Folded,
    /// A flame graph, in DIR/flamegraph.svg
    Svg,
    /// A profile for profiler.firefox.com, in DIR/firefox.json
    Firefox,
    /// Every method, line, tier and thread
    Json,
}

/// Prints the hottest methods and lines, and writes the flame graph.
pub fn summarise(recording: &Recording) -> Result<()> {
    let report = |format| {
        let (folder, selection) = (recording.folder.clone(), Selection::default());
        Report { folder, format, output: None, selection, top: None }.write(recording)
    };
    if report(Format::Text)? == ExitCode::SUCCESS {
        terminal::print(|out| writeln!(out))?;
        report(Format::Svg)?;
    }
    Ok(())
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            self.top.is_none() || matches!(self.format, Format::Text | Format::Json),
            "--top is for the formats text and json; narrow the others with --thread or --filter"
        );
        self.write(&Recording::open(&self.folder)?)
    }

    fn write(&self, recording: &Recording) -> Result<ExitCode> {
        let feed = |sink: &mut dyn crate::profile::Sink| source::feed(recording, sink);
        let input = &Input { manifest: &recording.manifest, selection: &self.selection, feed: &feed };
        let top = |default| self.top.map_or(default, NonZeroUsize::get);
        let deliver = |scan: &scan::Scan, write: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            let why_empty = input.why_empty(scan);
            // A program that reads JSON gets a document either way.
            if why_empty.is_none() || self.format == Format::Json {
                self.deliver(recording, write)?;
            }
            Ok(why_empty.inspect(|why| terminal::complain(why)).map_or(ExitCode::SUCCESS, |_| ExitCode::FAILURE))
        };
        match self.format {
            Format::Text => {
                let tables = Tables::collect(input)?;
                deliver(&tables.scan, &|out| text::write(out, input, &tables, top(text::DEFAULT_ROWS)))
            }
            Format::Json => {
                let tables = Tables::collect(input)?;
                deliver(&tables.scan, &|out| json::write(out, input, &tables, top(usize::MAX)))
            }
            Format::Folded => {
                let folded = Folded::collect(input)?;
                deliver(&folded.scan, &|out| folded.write(out))
            }
            Format::Svg => {
                let tree = Tree::collect(input)?;
                deliver(&tree.scan, &|out| svg::write(out, input, &tree))
            }
            Format::Firefox => {
                let firefox = Firefox::collect(input, firefox::ROOM)?;
                if firefox.stride > 1 {
                    terminal::complain(format_args!(
                        "the profile is large, so it has one sample in {0}, each with weight {0}; \
                         --thread or --filter can make room for all",
                        firefox.stride
                    ));
                }
                deliver(&firefox.scan, &|out| firefox.write(out))
            }
        }
    }

    fn deliver(&self, recording: &Recording, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let (default, advice) = match self.format {
            Format::Svg => (Some("flamegraph.svg"), Some("open it in a browser")),
            Format::Firefox => (Some("firefox.json"), Some("load it at https://profiler.firefox.com")),
            Format::Text | Format::Folded | Format::Json => (None, None),
        };
        let path = self.output.clone().or(default.map(|name| self.folder.join(name)));
        let Some(path) = path.filter(|path| path != Path::new("-") && !is_same_file(path, Path::new("/dev/stdout")))
        else {
            return terminal::print(write);
        };
        let name = Untrusted(path.as_os_str().as_bytes());
        let parts = [recording.samples(), recording.perf_data(), recording.manifest_file()];
        ensure!(
            !parts.iter().any(|part| is_same_file(part, &path)),
            "{name} is part of the recording; name another file with --output"
        );
        save(&path, write).map_err(|error| anyhow!("cannot write {name}: {error}; name another file with --output"))?;
        advice.map_or(Ok(()), |advice| terminal::print(|out| writeln!(out, "wrote {name}: {advice}")))
    }
}

fn save(path: &Path, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    write(&mut out)?;
    out.flush()
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}
