//! One pass over a recording's samples, through the user's filters.

use super::catalog::{Catalog, shown};
use super::words::grouped;
use crate::profile::{Frame, Sample, Sink, Thread};
use crate::recording::Manifest;
use anyhow::Result;
use std::collections::BTreeSet;

const THREAD_NAMES_SHOWN: usize = 12;

#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// Keep only the threads whose name contains TEXT, or whose id is TEXT
    #[arg(long, value_name = "TEXT")]
    pub thread: Option<String>,
    /// Keep only the samples with a method on their stack whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
}

/// What a report is made from.
pub struct Input<'a> {
    pub manifest: &'a Manifest,
    pub selection: &'a Selection,
    /// Gives a sink the whole recording, as often as it is called.
    pub feed: &'a dyn Fn(&mut dyn Sink) -> Result<()>,
}

/// What every format knows after a pass.
#[derive(Default)]
pub struct Scan {
    pub catalog: Catalog,
    pub recorded: u64,
    /// Of the threads that were asked for.
    in_threads: u64,
    /// Of those, the ones that passed the filter.
    pub kept: u64,
}

impl Input<'_> {
    /// Calls `visit` with each sample that is selected.
    pub fn scan(&self, visit: impl FnMut(&Catalog, Sample)) -> Result<Scan> {
        // Against names as they are shown, so that any part of a report can be pasted in.
        let (thread, filter) =
            (self.selection.thread.as_deref().map(shown), self.selection.filter.as_deref().map(shown));
        let mut sieve = Sieve { thread, filter, threads: Vec::new(), frames: Vec::new(), scan: Scan::default(), visit };
        (self.feed)(&mut sieve)?;
        Ok(sieve.scan)
    }

    pub fn command(&self) -> String {
        shown(&self.manifest.command.join(" "))
    }

    /// `2,013 samples by perf at 999 Hz, about 2.0 s of CPU time`
    pub fn describe(&self, scan: &Scan) -> String {
        let mut text = grouped(scan.kept);
        if scan.kept != scan.recorded {
            text += &format!(" of {}", grouped(scan.recorded));
        }
        let profiler = format!("{:?}", self.manifest.profiler).to_lowercase();
        text += &format!(" sample{} by {profiler}", if scan.recorded == 1 { "" } else { "s" });
        if self.manifest.frequency > 0 {
            let seconds = scan.kept as f64 / f64::from(self.manifest.frequency);
            let digits = if seconds < 1.0 { 3 } else { 1 };
            let frequency = grouped(self.manifest.frequency.into());
            text += &format!(" at {frequency} Hz, about {seconds:.digits$} s of CPU time");
        }
        for (option, value) in [("thread", &self.selection.thread), ("filter", &self.selection.filter)] {
            text.extend(value.iter().map(|value| format!(", --{option} {}", shown(value))));
        }
        text
    }

    /// Cause and cure, if there is nothing to report.
    pub fn why_empty(&self, scan: &Scan) -> Option<String> {
        let (thread, filter) = (self.selection.thread.as_deref(), self.selection.filter.as_deref());
        if scan.recorded == 0 {
            Some(
                "the recording has no samples: only a thread on a CPU is sampled; record a busy JVM, or for longer"
                    .into(),
            )
        } else if scan.in_threads == 0 {
            let names: BTreeSet<_> = scan.catalog.threads.iter().map(|thread| thread.name.as_str()).collect();
            let more = (names.len() > THREAD_NAMES_SHOWN).then_some("and more, which --format json lists");
            let names: Vec<_> = names.into_iter().take(THREAD_NAMES_SHOWN).chain(more).collect();
            Some(format!("no sample is from a thread that matches `{}`; the threads are {}", thread?, names.join(", ")))
        } else if scan.kept == 0 {
            Some(format!(
                "no sample{} has a method whose name contains `{}`; names are like java.util.HashMap.get, and case counts",
                if thread.is_some() { " of those threads" } else { "" },
                filter?
            ))
        } else {
            None
        }
    }
}

struct Sieve<F> {
    thread: Option<String>,
    filter: Option<String>,
    /// Whether each thread and each frame matches.
    threads: Vec<bool>,
    frames: Vec<bool>,
    scan: Scan,
    visit: F,
}

impl<F: FnMut(&Catalog, Sample)> Sink for Sieve<F> {
    fn thread(&mut self, thread: Thread) -> Result<()> {
        let matches = |text: &str| shown(&thread.name).contains(text) || text.parse() == Ok(thread.tid);
        self.threads.push(self.thread.as_deref().is_none_or(matches));
        self.scan.catalog.add_thread(thread);
        Ok(())
    }

    fn frame(&mut self, frame: Frame) -> Result<()> {
        let method = self.scan.catalog.add_frame(&frame);
        // Parameters count only when asked for: `String` is not to match every method that takes one.
        let matches = |text: &str| {
            method.name.contains(text)
                || text.contains('(') && (method.name.clone() + &method.parameters).contains(text)
        };
        self.frames.push(self.filter.as_deref().is_none_or(matches));
        Ok(())
    }

    fn sample(&mut self, sample: Sample) -> Result<()> {
        self.scan.recorded += sample.count;
        if self.threads[sample.thread as usize] {
            self.scan.in_threads += sample.count;
            if sample.stack.iter().any(|&frame| self.frames[frame as usize]) {
                self.scan.kept += sample.count;
                (self.visit)(&self.scan.catalog, sample);
            }
        }
        Ok(())
    }
}
