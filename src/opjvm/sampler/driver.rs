//! What every sampler does, and what it says of itself.

use super::event::Event;
use super::machine::Machine;
use crate::problem::Problem;
use anyhow::Result;
use std::path::{Path, PathBuf};

/// Samples one process, with all the threads and children that it starts. Dropping it ends the sampling.
pub trait Sampler {
    /// What it samples, such as `the CPU clock (cpu-clock)`.
    fn event(&self) -> String;

    /// The samples a second that it takes, which is as near to what was asked for as it can come.
    fn frequency(&self) -> u32;

    fn sees_kernel(&self) -> bool;

    /// Returns once samples are being taken.
    fn start(&mut self, pid: u32, files: &SamplerFiles) -> Result<()>;

    fn is_running(&mut self) -> bool;

    /// Returns once the samples are saved. After an error, some may be there.
    fn stop(&mut self) -> Result<()>;
}

/// Where a sampler writes. Both are in the recording's folder.
pub struct SamplerFiles {
    pub raw: PathBuf,
    /// For whatever the profiler prints.
    pub log: PathBuf,
}

pub type Prepare = fn(&Machine, u32) -> Result<Box<dyn Sampler>, Problem>;
pub type Read = fn(&Path, &mut dyn FnMut(Event) -> Result<()>) -> Result<()>;

pub struct Driver {
    /// In `--profiler`, and in `recording.json`.
    pub name: &'static str,
    /// The name of its raw data in a recording.
    pub raw: &'static str,
    /// The raw data is large, and is removed once the samples are named, unless the user keeps it.
    pub is_raw_large: bool,
    /// For `doctor`.
    pub version: fn() -> Option<String>,
    /// Makes a sampler for a frequency, if it can work on this machine. It changes nothing.
    pub prepare: Prepare,
    /// Turns the raw data into events, in the order of their times.
    pub read: Read,
}
