//! `operf --pid PID`, which samples until it gets SIGINT.

mod backup;
mod samples;

use super::driver::{Driver, Files, Sampler};
use super::machine::{Access, Machine};
use super::profiler::{Profiler, first_line, reason, trial};
use crate::gate;
use crate::problem::Problem;
use anyhow::{Context, Result, ensure};
use backup::DumpBackup;
use oprofile_jvmti::format::oprofile::DUMP_FOLDER;
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

pub const DRIVER: Driver = Driver {
    name: "operf",
    raw: "oprofile_data",
    is_raw_large: false,
    version: || first_line(Command::new("operf").arg("--version")),
    prepare,
    read: samples::read,
};

const PACKAGE: &str = "the package oprofile";
const POLL_INTERVAL: Duration = Duration::from_millis(20);

struct Operf {
    /// `NAME:COUNT:MASK:KERNEL:USER`
    event: String,
    /// Without counters operf works only with a preloaded shim, which gives it the CPU clock in their place.
    uses_shim: bool,
    sees_kernel: bool,
    profiler: Option<Profiler>,
}

fn prepare(machine: &Machine, frequency: u32) -> Result<Box<dyn Sampler>, Problem> {
    let (uses_shim, sees_kernel) = (!machine.has_counters, machine.access == Access::KernelToo);
    // operf opens a counter before it reads its arguments, so this is a trial that makes and deletes nothing.
    let result = trial(shimmed(Command::new("operf"), uses_shim).arg("--version"), PACKAGE)?;
    if !result.status.success() {
        let cure = match machine.restriction().filter(|_| machine.access == Access::Denied) {
            Some(restriction) => restriction.cure,
            None if uses_shim => "it needs hardware counters, which most virtual machines lack: use perf".into(),
            None => "use perf, or a newer OProfile".into(),
        };
        return Err(Problem::new(format!("operf cannot sample here ({})", reason(&result.stderr)), cure));
    }
    let ophelp = |arguments: &[&str]| {
        let answer = trial(Command::new("ophelp").args(arguments), PACKAGE)?;
        let text = String::from_utf8_lossy(&answer.stdout).trim().to_owned();
        let problem = || {
            Problem::new(format!("OProfile has no event for this processor ({})", reason(&answer.stderr)), "use perf")
        };
        if answer.status.success() && !text.is_empty() { Ok(text) } else { Err(problem()) }
    };
    let count = if uses_shim { 1_000_000_000 } else { machine.cycles_a_second } / u64::from(frequency);
    let event = with_count(&ophelp(&["--get-default-event"])?, count);
    // The default event comes with its mask as a number. On newer Intel processors several masks share that number,
    // and operf refuses it.
    let event = format!("{event}:{}:{}:1", ophelp(&["--unit-mask", &event])?, u8::from(sees_kernel));
    Ok(Box::new(Operf { event, uses_shim, sees_kernel, profiler: None }))
}

/// `NAME:COUNT`. operf reads the count as an `int`.
fn with_count(event: &str, count: u64) -> String {
    format!("{}:{}", event.split(':').next().unwrap_or(event), count.min(i32::MAX as u64))
}

fn shimmed(mut command: Command, uses_shim: bool) -> Command {
    if !uses_shim {
        command.env_remove("LD_PRELOAD");
    }
    command
}

impl Sampler for Operf {
    fn event(&self) -> String {
        format!("{} ({})", if self.uses_shim { "the CPU clock" } else { "CPU cycles" }, self.event)
    }

    fn sees_kernel(&self) -> bool {
        self.sees_kernel
    }

    fn start(&mut self, pid: u32, files: &Files) -> Result<()> {
        fs::create_dir(&files.raw).with_context(|| format!("cannot make {}", files.raw.display()))?;
        let mut command = shimmed(gate::interrupted_if_orphaned("operf"), self.uses_shim);
        // The folder is named by a relative path, because opjitconv hands it, unquoted, to `rm -rf` in a shell.
        command.args(["--session-dir", DRIVER.raw, "--events", &self.event, "--separate-thread"]);
        // Converting as it goes, operf blocks or dies at the first new thread of a process that it has joined.
        command.args(["--lazy-conversion", "--pid", &pid.to_string()]);
        let streams = |command: &mut Command, log| _ = command.stdin(Stdio::null()).stdout(Stdio::from(log));
        let profiler = self.profiler.insert(Profiler::spawn(DRIVER.name, &mut command, files, streams)?);
        while profiler.is_running() {
            let messages = profiler.messages();
            // Sleep after the last look too: operf misses a signal between saying this and starting to wait.
            thread::sleep(POLL_INTERVAL);
            if messages.contains("Profiler started") && messages.contains("to stop profiling") {
                return Ok(());
            }
        }
        Err(profiler.failed_to_start(pid))
    }

    fn is_running(&mut self) -> bool {
        self.profiler.as_mut().is_some_and(Profiler::is_running)
    }

    fn stop(&mut self) -> Result<()> {
        let Some(mut profiler) = self.profiler.take() else { return Ok(()) };
        let _backup = DumpBackup::of(Path::new(DUMP_FOLDER));
        if profiler.is_running() {
            kill_process(Pid::from_child(&profiler.child), Signal::INT)?;
        }
        ensure!(profiler.child.wait()?.success(), profiler.failed());
        Ok(())
    }
}

impl Drop for Operf {
    fn drop(&mut self) {
        _ = self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_event_gets_our_count() {
        assert_eq!(with_count("CPU_CLK_UNHALTED:100000:0:1:1", 3_000_000), "CPU_CLK_UNHALTED:3000000");
        assert_eq!(with_count("CPU_CYCLES:100000:0x1:1:1", 5_000_000_000), "CPU_CYCLES:2147483647");
    }
}
