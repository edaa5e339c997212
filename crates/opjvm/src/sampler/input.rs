//! What another profiler has recorded by its user's own command.

use super::processes::SampledProcess;
use crate::cancel::Cancel;
use crate::list::listed;
use anyhow::{Result, bail};
use profile::Origin;
use std::fs::Metadata;
use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;
use symbolize::event::Event;

/// It is read twice, since the logs must be known before the first sample is named.
pub trait Input {
    /// Chooses the event, and finds out what was sampled. It fails if it is cancelled.
    fn survey(&mut self, event: Option<&str>, cancel: &mut dyn Cancel) -> Result<Survey>;

    /// The samples of the event that `survey` has chosen, with all that is needed to name them.
    fn read(&self, each: &mut dyn FnMut(Event) -> Result<()>) -> Result<()>;

    /// The folders that count as beside it.
    fn nearby_folders(&self) -> Vec<PathBuf>;
}

pub struct Survey {
    pub origin: Origin,
    /// The chosen one, as `--event` takes it.
    pub event: String,
    pub clock: Clock,
    /// How to get the code log's clock.
    pub clock_cure: &'static str,
    pub stacks: Stacks,
    /// Those with samples that are JVMs, or that have generated code.
    pub processes: Vec<SampledProcess>,
    /// When the profiler wrote its files, or when they were copied.
    pub written: Range<SystemTime>,
    /// Whether `written` is known to be the time of the run, and not of a copy.
    pub is_original: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// That of the code log.
    Monotonic,
    /// Another, or none where a flag would have given the right one.
    Other,
    /// The profiler never has times.
    Absent,
}

/// What a sample has of its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    /// Of at most so many bytes.
    Copies(usize),
    FramePointers,
    Nothing,
}

/// The place in `names` of the event that the user means. `is_short_for` takes a name, and what was typed.
pub fn find_event(names: &[&str], typed: &str, is_short_for: fn(&str, &str) -> bool) -> Result<usize> {
    let near: Vec<_> = (0..names.len()).filter(|&index| is_short_for(names[index], typed)).collect();
    match (names.iter().position(|&name| name == typed), &near[..]) {
        (Some(index), _) | (None, &[index]) => Ok(index),
        (None, []) => bail!("{typed} was not recorded; give --event one of {}", listed(names)),
        (None, _) => bail!("{typed} is more than one event; give --event one of {}", listed(names)),
    }
}

/// For an event that was taken unasked.
pub fn other_events_warning(taken: &str, others: &[&str]) -> Option<String> {
    let others = Some(listed(others)).filter(|_| !others.is_empty())?;
    Some(format!("only the samples of {taken} are here, not those of {others}: choose with `opjvm import --event`"))
}

/// Where a file system keeps no time of creation, it is taken to be the last write.
pub fn written(first: &Metadata, last: &Metadata) -> Range<SystemTime> {
    let end = last.modified().unwrap_or(SystemTime::UNIX_EPOCH);
    first.created().map_or(end, |start| start.min(end))..end
}

pub fn boot_time() -> SystemTime {
    SystemTime::now() - wire::os::clock::uptime()
}
