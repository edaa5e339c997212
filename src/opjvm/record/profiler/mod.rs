//! Which profiler samples, with which event, and its process.

mod operf;
mod perf;
mod shelter;

use super::folder::PROFILER_LOG;
use super::progress;
use crate::recording::Profiler;
use crate::terminal;
use anyhow::{Context, Result, anyhow, bail};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::{fmt, io};

const MOST_HERTZ: &str = "perf_event_max_sample_rate";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Choice {
    Auto,
    Operf,
    Perf,
}

/// Whether perf can sample as `record` asks it to. If not, the cause and the cure. Changes nothing.
pub fn perf_works() -> Result<(), String> {
    perf::plan(1).map(drop)
}

/// The same for operf.
pub fn operf_works() -> Result<(), String> {
    operf::plan(1).map(drop)
}

/// A way to sample that works on this machine.
pub struct Plan {
    pub profiler: Profiler,
    pub frequency: u32,
    /// In the profiler's own spelling.
    event: String,
    /// There are no hardware counters.
    uses_clock: bool,
    sees_kernel: bool,
}

impl Plan {
    pub fn choose(choice: Choice, wanted: u32) -> Result<Self> {
        let frequency = kernel_setting(MOST_HERTZ).map_or(wanted, |most| wanted.min(most.max(1) as u32));
        if frequency < wanted {
            terminal::complain(format_args!("the kernel allows {frequency} Hz at most (sysctl kernel.{MOST_HERTZ})"));
        }
        match choice {
            Choice::Perf => perf::plan(frequency).map_err(|cause| anyhow!(cause)),
            Choice::Operf => operf::plan(frequency).map_err(|cause| anyhow!(cause)),
            Choice::Auto => perf::plan(frequency).or_else(|no_perf| {
                terminal::complain(no_perf);
                operf::plan(frequency).map_err(|no_operf| {
                    terminal::complain(no_operf);
                    anyhow!("no profiler works here; mend one of the two, of which perf gives whole stacks")
                })
            }),
        }
    }

    /// Returns once the process, and all that it starts from now on, is being sampled.
    pub fn start(&self, pid: u32, folder: &Path) -> Result<Sampler> {
        let _spinner = progress::spinner("Starting the profiler");
        let mut command = match self.profiler {
            Profiler::Perf => perf::command(self, pid),
            Profiler::Operf => operf::command(self, pid, folder)?,
        };
        let log = folder.join(PROFILER_LOG);
        let messages = File::create_new(&log).with_context(|| format!("cannot make {}", log.display()))?;
        match self.profiler {
            Profiler::Perf => command.stdin(Stdio::piped()).stdout(Stdio::piped()),
            Profiler::Operf => command.stdin(Stdio::null()).stdout(messages.try_clone()?),
        };
        // A group of its own keeps Ctrl-C from it, so that it samples the program's shutdown too.
        let child = command.stderr(messages).current_dir(folder).process_group(0).spawn();
        let child = child.with_context(|| format!("cannot start {}", name(self.profiler)))?;
        let mut sampler = Sampler { profiler: self.profiler, child, log };
        let started = match self.profiler {
            Profiler::Perf => perf::await_start(&mut sampler.child),
            Profiler::Operf => operf::await_start(&mut sampler),
        };
        if !started {
            _ = sampler.end();
            bail!("{} could not sample process {pid}: {}", name(self.profiler), gist(&sampler.messages()));
        }
        Ok(sampler)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let source = if self.uses_clock { "the CPU clock" } else { "CPU cycles" };
        let scope = if self.sees_kernel { "" } else { ", in user code only" };
        write!(out, "{}, sampling {source} ({}) at {} Hz{scope}", name(self.profiler), self.event, self.frequency)
    }
}

/// A running profiler. It does not outlive this value.
pub struct Sampler {
    profiler: Profiler,
    child: Child,
    log: PathBuf,
}

impl Sampler {
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits until the samples are written. After an error, some may be there.
    pub fn stop(mut self) -> Result<()> {
        let _spinner = progress::spinner("Saving the samples");
        if !self.end()? {
            let messages = self.messages();
            let last = messages.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
            bail!("{} failed, so samples may be missing: {}", name(self.profiler), gist(last));
        }
        Ok(())
    }

    /// Whether it ended well.
    fn end(&mut self) -> io::Result<bool> {
        match self.profiler {
            Profiler::Perf => perf::stop(&mut self.child),
            Profiler::Operf => operf::stop(&mut self.child),
        }
    }

    fn messages(&self) -> Vec<u8> {
        fs::read(&self.log).unwrap_or_default()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        _ = self.end();
    }
}

fn name(profiler: Profiler) -> &'static str {
    match profiler {
        Profiler::Perf => "perf",
        Profiler::Operf => "operf",
    }
}

fn kernel_setting(name: &str) -> Option<i32> {
    fs::read_to_string(Path::new("/proc/sys/kernel").join(name)).ok()?.trim().parse().ok()
}

/// Runs a short trial. The error is for a program that is not there.
fn attempt(command: &mut Command, package: &str) -> Result<Output, String> {
    let program = command.get_program().display().to_string();
    command.stdin(Stdio::null()).output().map_err(|cause| match cause.kind() {
        // The second is what a search ends with if PATH has a folder that this user may not read.
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
            format!("{program} is not on PATH; install {package}")
        }
        _ => format!("{program} cannot be run: {cause}; reinstall {package}"),
    })
}

/// The beginning of a profiler's complaint, on one line.
fn gist(messages: &[u8]) -> String {
    let text = String::from_utf8_lossy(messages);
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && *line != "Error:");
    let gist = lines.take(3).collect::<Vec<_>>().join(" ");
    if gist.is_empty() { "it gave no reason".into() } else { gist.trim_end_matches('.').into() }
}
