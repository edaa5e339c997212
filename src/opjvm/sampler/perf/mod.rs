//! `perf record -p PID -- cat`.
//!
//! perf starts its workload once it samples, and ends with it. So an echo from `cat` means "ready", and the end of its
//! input means "stop", even if this process is killed. Every release of perf can do that.

mod data;
mod events;

use super::driver::{Driver, Sampler, SamplerFiles};
use super::machine::{Access, Machine};
use super::profiler::{Profiler, first_line, reason, trial};
use crate::problem::Problem;
use crate::terminal;
use anyhow::{Result, ensure};
use oprofile_jvmti::unwind;
use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};

pub const DRIVER: Driver = Driver {
    name: "perf",
    raw: "perf.data",
    is_raw_large: true,
    version: || first_line(perf().arg("--version")),
    prepare,
    read: events::read,
};

const PACKAGE: &str = "the package linux-perf (Debian), linux-tools-generic (Ubuntu) or perf";

/// The most that the kernel copies.
const MAX_STACK_COPY: u64 = 65528;
/// Each sample takes the whole size of the copy in its CPU's buffer, however little of it is filled.
const MIN_SAMPLES_IN_BUFFER: u64 = 16;
/// What the kernel lets every user lock for each CPU.
const MIN_BUFFER: u64 = 512 << 10;
const MAX_BUFFER: u64 = 16 << 20;
/// The reader holds up to twice this while it puts the samples in order.
const ALL_BUFFERS: u64 = 128 << 20;
const COMPRESS: &str = "--compression-level=1";
/// These releases can write a damaged file once they compress 64 KiB at a time, which one stack copy is.
const FAULTY_COMPRESSION: Range<(u32, u32)> = (6, 16)..(7, 3);

struct Perf {
    event: String,
    frequency: u32,
    /// All but the output and the target.
    arguments: Vec<String>,
    profiler: Option<Profiler>,
}

fn prepare(machine: &Machine, frequency: u32) -> Result<Box<dyn Sampler>, Problem> {
    let text = |output: Output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let build = text(trial(perf().args(["version", "--build-options"]), PACKAGE)?);
    let help = text(trial(perf().args(["record", "-h"]), PACKAGE)?);
    // An administrator can give perf itself the rights that its user lacks.
    let sees_kernel = machine.access == Access::KernelToo || can_count("cpu-clock");
    let has_counters = machine.has_counters || machine.access == Access::Denied && can_count("cycles:u");
    let event = [if has_counters { "cycles" } else { "cpu-clock" }, if sees_kernel { "" } else { ":u" }].concat();
    let buffer = buffer_size(machine.lockable_bytes, machine.cpus);
    let stack_copy = MAX_STACK_COPY.min(buffer / MIN_SAMPLES_IN_BUFFER);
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
    if result.status.success() {
        return Ok(Box::new(Perf { event, frequency, arguments, profiler: None }));
    }
    let (cause, cure) = match machine.restriction().filter(|_| machine.access == Access::Denied) {
        Some(Problem { cause, cure }) => (cause, cure),
        None => (reason(&result.stderr), "install a newer perf, or the one made for this kernel".into()),
    };
    Err(Problem::new(format!("perf cannot sample here ({cause})"), cure))
}

impl Sampler for Perf {
    fn event(&self) -> String {
        format!("{} ({})", if self.event.starts_with("cycles") { "CPU cycles" } else { "the CPU clock" }, self.event)
    }

    fn frequency(&self) -> u32 {
        self.frequency
    }

    fn sees_kernel(&self) -> bool {
        !self.event.ends_with(":u")
    }

    fn start(&mut self, pid: u32, files: &SamplerFiles) -> Result<()> {
        if !self.arguments.iter().any(|argument| argument == COMPRESS) {
            terminal::message(
                "this perf cannot compress safely, so it writes up to 64 KiB to the disk for each sample: \
                 keep the recording short, or use a perf with zstd that is older than 6.16 or newer than 7.2",
            );
        }
        let mut command = perf();
        command.args(&self.arguments).args(["-o", DRIVER.raw, "-p", &pid.to_string(), "--", "cat"]);
        let pipes = |command: &mut Command, _| _ = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let profiler = self.profiler.insert(Profiler::spawn(DRIVER.name, &mut command, files, pipes)?);
        let pipes = profiler.child.stdin.as_mut().zip(profiler.child.stdout.as_mut());
        if pipes
            .is_none_or(|(input, output)| input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0])).is_err())
        {
            profiler.child.wait()?;
            return Err(profiler.failed_to_start(pid));
        }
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
    let counted = trial(perf().args(["stat", "-x,", "-e", event, "true"]), PACKAGE);
    counted.is_ok_and(|counted| String::from_utf8_lossy(&counted.stderr).lines().any(has_count))
}

/// For each CPU, a power of two. Half of what may be locked is left to the user's other programs.
fn buffer_size(lockable: u64, cpus: u64) -> u64 {
    1 << (ALL_BUFFERS.min(lockable / 2) / cpus).clamp(MIN_BUFFER, MAX_BUFFER).ilog2()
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
    fn buffers_fit_what_may_be_locked() {
        assert_eq!(buffer_size(u64::MAX, 2), 16 << 20);
        assert_eq!(buffer_size(u64::MAX, 48), 2 << 20);
        assert_eq!(buffer_size(8 << 20, 3), 1 << 20);
        assert_eq!(buffer_size(64 << 10, 2), 512 << 10);
    }

    #[test]
    fn only_sound_releases_compress() {
        let with =
            |version, zstd| compresses_safely(&format!("perf version {version}\n  zstd: [ {zstd} ]  # HAVE_ZSTD\n"));
        let versions = ["5.14.0-70.el9", "6.15.11", "6.16.rc1", "6.17", "7.2.9", "7.3", ""];
        assert_eq!(versions.map(|version| with(version, "on ")), [true, true, false, false, false, true, false]);
        assert!(!with("6.1.187", "OFF"));
    }
}
