//! What every sampler does, and what it says of itself.

use super::cpus;
use super::machine::Machine;
use crate::problem::Problem;
use anyhow::Result;
use profile::EventType;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use symbolize::event::{Event, TimedEvent};
use wire::format::recorder::TimerOrder;
use wire::os::process::Process;

pub const CPU: &str = EventType::CPU;
pub const WALL: &str = EventType::WALL;

/// What the user asks of a sampler.
#[derive(Clone)]
pub struct Settings {
    /// [`CPU`], [`WALL`], or the name of something to count.
    pub event: String,
    pub frequency: u32,
    /// How many threads a running JVM has. `None` for a command, which is sampled from its exec on.
    pub threads: Option<usize>,
    /// Those that the program may run on.
    pub cpus: BTreeSet<u32>,
    /// The timer can take over, so the kernel's sampler is to keep within its budget.
    pub has_standby: bool,
}

impl Settings {
    /// For a running JVM, or else for a command.
    pub fn new(event: &str, frequency: u32, jvm: Option<&Process>) -> Self {
        let threads = jvm.map(|jvm| jvm.status().map_or(1, |status| status.threads as usize));
        let cpus = cpus::of_process(jvm.map_or(std::process::id(), |jvm| jvm.pid));
        Self { event: event.into(), frequency, threads, cpus, has_standby: false }
    }
}

/// Samples one process, with all the threads and children that it starts. Dropping it ends the sampling.
pub trait Sampler {
    /// What it samples, such as `the CPU clock (cpu-clock)`.
    fn event(&self) -> String;

    /// The samples a second that it takes, which is as near to what was asked for as it can come. 0 if unknown.
    fn frequency(&self) -> u32;

    /// Whether the time that threads spend in the kernel has samples.
    fn sees_kernel(&self) -> bool;

    /// Returns once samples are being taken. A sampler with raw data has `files`.
    fn start(&mut self, _pid: u32, _files: Option<&SamplerFiles>) -> Result<()> {
        Ok(())
    }

    /// What it asks of each JVM's agent, if it is the timer.
    fn timer_order(&self) -> Option<TimerOrder> {
        None
    }

    /// Whether it sees only the JVMs that have the agent.
    fn is_in_agent(&self) -> bool {
        self.timer_order().is_some()
    }

    /// Appends the events since the last call, in any order. A sampler with raw data has none.
    fn take_events(&mut self, _events: &mut Vec<TimedEvent>) {}

    /// The time up to which [`Self::take_events`] has given all samples.
    fn complete_until(&self) -> u64 {
        0
    }

    /// Whether it now costs the program more than another sampler would.
    fn is_over_budget(&self) -> bool {
        false
    }

    fn is_running(&mut self) -> bool {
        true
    }

    /// Returns once the samples are saved, or can be taken. After an error, some may be there.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// An event whose samples come through a JVM's ring, but that orders no timer of its own.
pub struct AgentEvent {
    description: &'static str,
    frequency: u32,
    /// They say what the samples count, and are given once.
    first_events: Vec<Event>,
}

impl AgentEvent {
    pub fn new(name: &str, unit: &str, description: &'static str, frequency: u32) -> Self {
        let event = EventType { name: name.into(), unit: unit.into() };
        Self { description, frequency, first_events: vec![Event::Type(event), Event::Lost(0)] }
    }
}

impl Sampler for AgentEvent {
    fn event(&self) -> String {
        self.description.into()
    }

    fn frequency(&self) -> u32 {
        self.frequency
    }

    fn sees_kernel(&self) -> bool {
        true
    }

    fn is_in_agent(&self) -> bool {
        true
    }

    fn take_events(&mut self, events: &mut Vec<TimedEvent>) {
        events.extend(self.first_events.drain(..).map(|event| (0, event)));
    }
}

/// Where a profiler writes. Both are in the recording's folder.
pub struct SamplerFiles {
    pub raw: PathBuf,
    /// For whatever the profiler prints.
    pub log: PathBuf,
}

pub type Prepare = fn(&Machine, &Settings) -> Result<Box<dyn Sampler>, Problem>;
pub type Read = fn(&Path, &mut dyn FnMut(Event) -> Result<()>) -> Result<()>;

pub struct Driver {
    /// In `--profiler`, and in `recording.json`.
    pub name: &'static str,
    /// Without it, the samples are named as they come.
    pub raw: Option<RawData>,
    /// Whether an event may be one of its own, whatever the machine.
    pub may_know: fn(&str) -> bool,
    /// For `doctor`.
    pub version: fn() -> Option<String>,
    /// Makes a sampler, if it can work on this machine. It changes nothing.
    pub prepare: Prepare,
}

/// What another profiler writes into a recording. It can be named only when that has ended.
#[derive(Clone, Copy)]
pub struct RawData {
    pub name: &'static str,
    /// It is removed once the samples are named, unless the user keeps it.
    pub is_large: bool,
    /// Turns it into events, in the order of their times.
    pub read: Read,
}

/// The refusal of every sampler but the timer.
pub fn refuse_wall(name: &str, settings: &Settings) -> Result<(), Problem> {
    match &*settings.event {
        WALL => {
            Err(Problem::new(format!("{name} samples only threads that run"), "--event wall needs --profiler timer"))
        }
        _ => Ok(()),
    }
}
