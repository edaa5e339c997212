//! `opjvm annotate`

use super::arguments::Filters;
use crate::load::load;
use crate::recording::Recording;
use crate::report::annotate::{self, Annotator, CallSites, Sources, TextReport};
use crate::terminal;
use anyhow::Result;
use profile::{Filter, Selection, matching_functions};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

/// Show the hottest compiled code: its instructions with their samples, under their source lines
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 for a listing, 1 if there is no sample to show, 2 for any other trouble.")]
pub struct Annotate {
    /// A folder that `opjvm record` made
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Show only the code of the methods whose name contains TEXT, also where they are inlined
    text: Option<String>,
    /// Look for source files here, before sources jars, the Maven and Gradle folders and the JDK's src.zip. It may be repeated
    #[arg(long, value_name = "DIR|JAR")]
    source: Vec<PathBuf>,
    /// Show N compilations
    #[arg(long, value_name = "N", default_value = "3")]
    top: NonZeroUsize,
    /// Show all of each compilation, and not only its hot regions
    #[arg(long)]
    whole: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Annotate {
    pub fn run(self) -> Result<ExitCode> {
        let Self { folder, text, source, top, whole, filters } = self;
        let recording = Recording::open(&folder)?;
        let filter = filters.for_recording(&recording)?;
        // Who called whom is read before any frames are taken away.
        let mut profile = load(&recording, &Filter { java_only: false, ..filter.clone() })?;
        let call_sites = CallSites::of(&profile);
        if filter.java_only {
            profile.strip_to_java();
        }
        let sources = Sources::new(&profile, &source, ".".as_ref(), recording.modified())?;
        let selection = Selection::new(&profile, &filter);
        let wanted = text.as_ref().map(|text| matching_functions(&profile, [text]));
        let annotator = Annotator::new(&selection, call_sites, wanted.as_deref());
        if let Some(reasons) = annotate::why_empty(&selection, &annotator, text.as_ref()) {
            reasons.iter().for_each(terminal::message);
            return Ok(ExitCode::FAILURE);
        }
        let mut report =
            TextReport { selection: &selection, annotator: &annotator, sources, top: top.get(), is_whole: whole };
        terminal::print(|out| report.write(out)).map(|()| ExitCode::SUCCESS)
    }
}
