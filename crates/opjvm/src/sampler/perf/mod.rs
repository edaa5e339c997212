//! `perf record -p PID -- cat`.
//!
//! perf starts its workload once it samples, and ends with it. So an echo from `cat` means "ready", and the end of its
//! input means "stop", even if this process is killed. Every release of perf can do that.

mod data;
mod event_names;
mod events;
mod features;
mod flags;
mod import;
mod layouts;
mod processor;
mod provenance;

pub use import::PerfInput;
pub use processor::other_processor;

use super::driver::{CPU, Driver, RawData, Sampler, SamplerFiles, Settings, refuse_wall};
use super::machine::{Access, Machine};
use super::profiler::{Profiler, first_line, reason, trial};
use crate::problem::Problem;
use crate::terminal;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use wire::unwind;

pub const DRIVER: Driver = Driver {
    name: "perf",
    raw: Some(RawData { name: RAW, is_large: true, read: events::read }),
    may_know: |_| true,
    version: || first_line(perf().arg("--version")),
    prepare,
};

const RAW: &str = "perf.data";
const PACKAGE: &str = "the package linux-perf (Debian), linux-tools-generic (Ubuntu) or perf";

/// Each sample takes the whole size of the copy in its CPU's buffer, however little of it is filled.
const MIN_SAMPLES_IN_BUFFER: u64 = 16;
/// perf gives up if a thread ends while it is joining them.
const MAX_STARTS: u32 = 3;
const COMPRESS: &str = "--compression-level=1";
/// These releases can write a damaged file once they compress 64 KiB at a time, which one stack copy is.
const FAULTY_COMPRESSION: Range<(u32, u32)> = (6, 16)..(7, 3);

struct Perf {
    event: String,
    frequency: u32,
    sees_kernel: bool,
    /// All but the output and the target.
    arguments: Vec<String>,
    profiler: Option<Profiler>,
}

fn prepare(machine: &Machine, settings: &Settings) -> Result<Box<dyn Sampler>, Problem> {
    refuse_wall("perf", settings)?;
    let text = |output: Output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let build = text(trial(perf().args(["version", "--build-options"]), PACKAGE)?);
    let help = text(trial(perf().args(["record", "-h"]), PACKAGE)?);
    // An administrator can give perf itself the rights that its user lacks.
    let sees_kernel = machine.access == Access::KernelToo || can_count("cpu-clock");
    let has_counters = || machine.has_counters() || machine.access == Access::Denied && can_count("cycles:u");
    let event = match &*settings.event {
        CPU => [if has_counters() { "cycles" } else { "cpu-clock" }, if sees_kernel { "" } else { ":u" }].concat(),
        typed => typed.into(),
    };
    // The samples of a second event would be added to those of the first.
    if event.split('/').step_by(2).any(|outside_terms| outside_terms.contains([',', '{', '*'])) {
        return Err(Problem::new(format!("{event} is more than one event"), "record each by itself"));
    }
    let (frequency, buffer) = (machine.allowed_frequency(settings.frequency), machine.buffer_size(machine.online_cpus));
    let stack_copy = Machine::MAX_STACK_COPY.min(buffer / MIN_SAMPLES_IN_BUFFER);
    let mut arguments = vec![
        "record".into(),
        format!("--event={event}"),
        format!("--freq={frequency}"),
        "--clockid=monotonic".into(),
        format!("--mmap-pages={}K", buffer >> 10),
        if unwind::NATIVE.is_some() { format!("--call-graph=dwarf,{stack_copy}") } else { "--call-graph=fp".into() },
        // Or perf reads all samples again when it ends, and copies libraries to ~/.debug.
        "--no-buildid".into(),
        "--no-buildid-cache".into(),
    ];
    let optional = [
        // perf watches BPF on a thread that takes a second to end.
        Some("--no-bpf-event"),
        // Newer kernels refuse a user any event that asks for their call chains, even if it samples only user code.
        (!sees_kernel).then_some("--user-callchains"),
    ];
    arguments.extend(optional.into_iter().flatten().filter(|flag| help.contains(flag)).map(String::from));
    arguments.extend(compresses_safely(&build).then(|| COMPRESS.into()));

    let result = trial(perf().args(&arguments).args(["-o", "/dev/null", "--", "true"]), PACKAGE)?;
    // Asked for cycles where there are no counters, perf samples the clock instead.
    if result.status.success() && settings.event != CPU && !knows(&event) {
        let cure = "turn on the hypervisor's virtual PMU, or use --event cpu";
        return Err(Problem::new(format!("this machine cannot count {event}"), cure));
    }
    if result.status.success() {
        let sees_kernel = sees_kernel && !event.ends_with(":u");
        return Ok(Box::new(Perf { event, frequency, sees_kernel, arguments, profiler: None }));
    }
    let (cause, cure) = match machine.restriction().filter(|_| machine.access == Access::Denied) {
        Some(Problem { cause, cure }) => (cause, cure),
        None if settings.event != CPU => (reason(&result.stderr), "`perf list` shows its events".into()),
        None => (reason(&result.stderr), "install a newer perf, or the one made for this kernel".into()),
    };
    Err(Problem::new(format!("perf cannot sample here ({cause})"), cure))
}

impl Perf {
    fn spawn(&self, pid: u32, files: &SamplerFiles) -> Result<Profiler> {
        let mut command = perf();
        command.args(&self.arguments).args(["-o", RAW, "-p", &pid.to_string(), "--", "cat"]);
        let pipes = |command: &mut Command, _| _ = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut profiler = Profiler::spawn(DRIVER.name, &mut command, files, pipes)?;
        let pipes = profiler.child.stdin.as_mut().zip(profiler.child.stdout.as_mut());
        if pipes
            .is_none_or(|(input, output)| input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0])).is_err())
        {
            profiler.child.wait()?;
            return Err(profiler.failed_to_start(pid));
        }
        Ok(profiler)
    }
}

impl Sampler for Perf {
    fn event(&self) -> String {
        match self.event.split(':').next() {
            Some("cycles") => format!("CPU cycles ({})", self.event),
            Some("cpu-clock") => format!("the CPU clock ({})", self.event),
            _ => self.event.clone(),
        }
    }

    fn frequency(&self) -> u32 {
        self.frequency
    }

    fn sees_kernel(&self) -> bool {
        self.sees_kernel
    }

    fn start(&mut self, pid: u32, files: Option<&SamplerFiles>) -> Result<()> {
        let files = files.context("perf needs a place for its data")?;
        if !self.arguments.iter().any(|argument| argument == COMPRESS) {
            terminal::message(
                "this perf cannot compress safely, so it writes up to 64 KiB to the disk for each sample: \
                 keep the recording short, or use a perf with zstd that is older than 6.16 or newer than 7.2",
            );
        }
        let mut started = self.spawn(pid, files);
        for _ in 1..MAX_STARTS {
            started = started.or_else(|_| {
                [&files.raw, &files.log].into_iter().for_each(|file| _ = fs::remove_file(file));
                self.spawn(pid, files)
            });
        }
        self.profiler = Some(started?);
        Ok(())
    }

    fn is_running(&mut self) -> bool {
        self.profiler.as_mut().is_some_and(Profiler::is_running)
    }

    fn stop(&mut self) -> Result<()> {
        let Some(mut profiler) = self.profiler.take() else { return Ok(()) };
        // `wait` closes the input. If the sampled process has ended first, perf ends `cat` and itself by SIGTERM.
        let status = profiler.child.wait()?;
        ensure!(status.success() || status.signal() == Some(libc::SIGTERM), profiler.failed());
        Ok(())
    }
}

impl Drop for Perf {
    fn drop(&mut self) {
        _ = self.stop();
    }
}

fn perf() -> Command {
    let mut command = Command::new("perf");
    // The user's ~/.perfconfig could change what is recorded.
    command.env("PERF_CONFIG", "/dev/null").env("LC_ALL", "C").env("DEBUGINFOD_URLS", "");
    // operf's shim would pass the clock off as cycles.
    command.env_remove("LD_PRELOAD");
    command
}

/// Where perf may not count the kernel's share, it adds `:u` to the event's name.
fn can_count(event: &str) -> bool {
    let has_count = |row: &str| match row.split(',').collect::<Vec<_>>()[..] {
        [count, _, name, ..] => name == event && count.parse::<f64>().is_ok_and(|count| count > 0.0),
        _ => false,
    };
    stat_output(event).is_some_and(|rows| rows.lines().any(has_count))
}

fn knows(event: &str) -> bool {
    stat_output(event).is_some_and(|rows| !rows.contains("<not supported>"))
}

/// What `perf stat` says of the event in a program that does nothing.
fn stat_output(event: &str) -> Option<String> {
    let counted = trial(perf().args(["stat", "-x,", "-e", event, "true"]), PACKAGE).ok()?;
    Some(String::from_utf8_lossy(&counted.stderr).into())
}

/// `build` is what `perf version --build-options` prints.
fn compresses_safely(build: &str) -> bool {
    let mut numbers = build.trim_start_matches("perf version ").split(|c: char| !c.is_ascii_digit()).map(str::parse);
    let (Some(Ok(major)), Some(Ok(minor))) = (numbers.next(), numbers.next()) else { return false };
    !FAULTY_COMPRESSION.contains(&(major, minor))
        && build.lines().any(|line| line.contains("zstd:") && line.contains(" on "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sound_releases_compress() {
        let with =
            |version, zstd| compresses_safely(&format!("perf version {version}\n  zstd: [ {zstd} ]  # HAVE_ZSTD\n"));
        let versions = ["5.14.0-70.el9", "6.15.11", "6.16.rc1", "6.17", "7.2.9", "7.3", ""];
        assert_eq!(versions.map(|version| with(version, "on ")), [true, true, false, false, false, true, false]);
        assert!(!with("6.1.187", "OFF"));
    }
}
