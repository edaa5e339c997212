//! What recording a command and recording a running JVM share.

use super::signals::Signals;
use crate::profile::Entry;
use crate::recording::Draft;
use crate::sampler::{Driver, Sampler, SamplerFiles};
use crate::symbolize::KeptFiles;
use crate::{progress, terminal};
use anyhow::Result;
use std::time::Duration;

/// How often a wait looks at its processes and signals.
pub const TICK: Duration = Duration::from_millis(20);

pub struct Capture {
    pub driver: &'static Driver,
    /// It comes before the draft, so that it has ended when its files are removed.
    pub sampler: Box<dyn Sampler>,
    pub draft: Draft,
    pub signals: Signals,
    pub kept_files: KeptFiles,
}

/// How a capture ended.
pub struct Outcome {
    pub command: Vec<String>,
    /// The command's, as a shell gives it.
    pub status: u8,
    /// What the samples themselves do not tell.
    pub entries: Vec<Entry>,
    pub has_jvm: bool,
}

impl Capture {
    pub fn start(&mut self, pid: u32) -> Result<()> {
        let _spinner = progress::spinner("Starting the profiler");
        let files = SamplerFiles { raw: self.draft.reserve(self.driver.raw), log: self.draft.reserve_profiler_log() };
        self.sampler.start(pid, &files)
    }

    /// `subject` is empty, or ends in a space.
    pub fn announce(&self, subject: &str) {
        let (folder, name, event) = (self.draft.path().display(), self.driver.name, self.sampler.event());
        let scope = if self.sampler.sees_kernel() { "" } else { ", in user code only" };
        terminal::message(format_args!(
            "recording {subject}into {folder} with {name}, sampling {event} at {} Hz{scope}",
            self.sampler.frequency()
        ));
    }

    pub fn stop(&mut self) -> Result<()> {
        let _spinner = progress::spinner("Saving the samples");
        self.sampler.stop()
    }
}

/// A failure at the end is no reason to throw the samples away. The profile says what went wrong.
pub fn warnings(results: [Result<()>; 2]) -> impl Iterator<Item = Entry> {
    results.into_iter().filter_map(Result::err).map(|error| {
        terminal::message(&error);
        Entry::Warning(format!("{error:#}"))
    })
}
