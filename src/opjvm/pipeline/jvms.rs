//! The JVMs of a recording: their CPU time, their libraries, and closing their code logs.

use crate::attach::Target;
use crate::process::Process;
use crate::profile::Entry;
use crate::symbolize::KeptFiles;
use crate::terminal;
use oprofile_jvmti::os::libraries::LibraryWatch;
use std::fs::Metadata;
use std::time::Duration;

pub struct Jvm {
    pub process: Process,
    /// What it had used when the recording began, and at the last look.
    cpu_time: (Duration, Duration),
    watch: LibraryWatch,
}

impl Jvm {
    /// One that started under the sampler, and writes this log. `inner_pid` is its id in its own PID namespace.
    pub fn writing(log: &Metadata, inner_pid: u32) -> Option<Self> {
        let others = Process::all().filter(|process| process.inner_pid() == inner_pid);
        let process = Process::open(inner_pid).into_iter().chain(others).find(|process| process.has_open(log))?;
        Some(Self { process, cpu_time: Default::default(), watch: LibraryWatch::default() })
    }

    /// One that is sampled from now on.
    pub fn joined(process: Process) -> Self {
        let used = process.cpu_time().unwrap_or_default();
        Self { process, cpu_time: (used, used), watch: LibraryWatch::default() }
    }

    /// Call it often, since the time cannot be read once the process has gone. Returns whether it still runs.
    pub fn update_cpu_time(&mut self) -> bool {
        self.cpu_time.1 = self.process.cpu_time().unwrap_or(self.cpu_time.1);
        !self.process.has_ended()
    }

    /// Call it often, and once more when the sampling has ended.
    pub fn keep_files(&mut self, kept_files: &mut KeptFiles, is_last: bool) {
        kept_files.update(&self.process, &mut self.watch, is_last);
    }

    pub fn cpu_entry(&self) -> Entry {
        let nanoseconds = self.cpu_time.1.saturating_sub(self.cpu_time.0).as_nanos() as u64;
        Entry::CpuTime { pid: self.process.pid, nanoseconds }
    }
}

/// Leaves the JVM's other outputs open. A failure costs the recording nothing.
pub fn close_log(process: &Process) {
    if !process.has_ended()
        && let Err(error) = Target::find(process.pid).and_then(|target| target.load("stop,output=codelog"))
        // One that is exiting has lost its command line before it counts as ended.
        && !process.words("cmdline").is_empty()
    {
        terminal::message(format_args!("process {} goes on writing its code log: {error:#}", process.pid));
    }
}
