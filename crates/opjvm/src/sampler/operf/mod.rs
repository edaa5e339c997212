//! `operf --pid PID`, which samples until it gets SIGINT.

mod backup;
mod import;
mod samples;

pub use import::OperfInput;

use super::driver::{CPU, Driver, RawData, Sampler, SamplerFiles, Settings, refuse_wall};
use super::machine::{Access, Machine};
use super::profiler::{Profiler, first_line, reason, trial};
use crate::gate;
use crate::problem::Problem;
use anyhow::{Context, Result, ensure};
use backup::DumpBackup;
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};
use wire::format::oprofile::DUMP_FOLDER;

pub const DRIVER: Driver = Driver {
    name: "operf",
    raw: Some(RawData { name: RAW, is_large: false, read: samples::read }),
    may_know: |_| true,
    version: || first_line(Command::new("operf").arg("--version")),
    prepare,
};

const RAW: &str = "oprofile_data";
const PACKAGE: &str = "the package oprofile";
/// For an event whose rate is not known, if the user gives no count.
const USUAL_COUNT: u64 = 100_000;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

struct Operf {
    /// `NAME:COUNT:MASK:KERNEL:USER`
    event: String,
    /// 0 for an event that the user has named.
    frequency: u32,
    /// Without counters operf works only with a preloaded shim, which gives it the CPU clock in their place.
    uses_shim: bool,
    sees_kernel: bool,
    profiler: Option<Profiler>,
}

fn prepare(machine: &Machine, settings: &Settings) -> Result<Box<dyn Sampler>, Problem> {
    refuse_wall("operf", settings)?;
    let (uses_shim, sees_kernel) = (!machine.has_counters(), machine.access == Access::KernelToo);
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
    if settings.event != CPU {
        let (typed, cure) = (&settings.event, "`ophelp` lists its events, which need hardware counters");
        let event = match typed.contains(':') {
            true => typed.clone(),
            false => format!("{typed}:{}", USUAL_COUNT.max(min_count(&ophelp(&["--xml"])?, typed))),
        };
        let check = trial(Command::new("ophelp").args(["--check-events", "--", &event]), PACKAGE)?;
        if !check.status.success() || uses_shim {
            let cause =
                if check.status.success() { "it has only the shim's clock".into() } else { reason(&check.stderr) };
            return Err(Problem::new(format!("operf cannot count {typed} ({cause})"), cure));
        }
        return Ok(Box::new(Operf { event, frequency: 0, uses_shim, sees_kernel, profiler: None }));
    }
    let frequency = machine.allowed_frequency(settings.frequency);
    let default = ophelp(&["--get-default-event"])?;
    let name = default.split(':').next().unwrap_or_default();
    let ticks_a_second = if uses_shim { 1_000_000_000 } else { machine.cycles_a_second() };
    let wanted = ticks_a_second / u64::from(frequency);
    // operf reads the count as an `int`.
    let count = wanted.max(min_count(&ophelp(&["--xml"])?, name)).min(i32::MAX as u64);
    let frequency = if count == wanted { frequency } else { (ticks_a_second as f64 / count as f64).round() as u32 };
    let event = format!("{name}:{count}");
    // The default event comes with its mask as a number. On newer Intel processors several masks share that number,
    // and operf refuses it.
    let event = format!("{event}:{}:{}:1", ophelp(&["--unit-mask", &event])?, u8::from(sees_kernel));
    Ok(Box::new(Operf { event, frequency, uses_shim, sees_kernel, profiler: None }))
}

/// The lowest count that operf accepts for an event, from what `ophelp --xml` prints.
fn min_count(events: &str, name: &str) -> u64 {
    let value =
        || events.split_once(&format!("event_name=\"{name}\""))?.1.split_once("min_count=\"")?.1.split_once('"');
    value().and_then(|(count, _)| count.parse().ok()).unwrap_or(1)
}

fn shimmed(mut command: Command, uses_shim: bool) -> Command {
    if !uses_shim {
        command.env_remove("LD_PRELOAD");
    }
    command
}

impl Sampler for Operf {
    fn event(&self) -> String {
        if self.frequency == 0 {
            return self.event.clone();
        }
        format!("{} ({})", if self.uses_shim { "the CPU clock" } else { "CPU cycles" }, self.event)
    }

    fn frequency(&self) -> u32 {
        self.frequency
    }

    fn sees_kernel(&self) -> bool {
        self.sees_kernel
    }

    fn start(&mut self, pid: u32, files: Option<&SamplerFiles>) -> Result<()> {
        let files = files.context("operf needs a place for its data")?;
        fs::create_dir(&files.raw).with_context(|| format!("cannot make {}", files.raw.display()))?;
        let mut command = shimmed(gate::interrupted_if_orphaned("operf"), self.uses_shim);
        // The folder is named by a relative path, because opjitconv hands it, unquoted, to `rm -rf` in a shell.
        command.args(["--session-dir", RAW, "--events", &self.event, "--separate-thread"]);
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
    fn each_event_has_its_own_lowest_count() {
        let events = r#"<event  event_name="cpu_clk_unhalted_any" counter_mask="15" min_count="6000">
            <event  event_name="cpu_clk_unhalted" desc="Cycles" counter_mask="15" min_count="2000003">"#;
        assert_eq!(["cpu_clk_unhalted", "other"].map(|name| min_count(events, name)), [2_000_003, 1]);
    }
}
