//! `operf --pid PID`, which samples until it gets SIGINT.

use super::shelter::Shelter;
use super::{Plan, Sampler, attempt, gist, kernel_setting};
use crate::record::folder::OPERF_SESSION;
use crate::record::{TICK, gate};
use crate::recording::Profiler;
use crate::resolve;
use anyhow::{Context, Result};
use oprofile_jvmti::format::oprofile::DUMP_FOLDER;
use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CapabilitySet, capabilities};
use std::path::Path;
use std::process::{Child, Command};
use std::{env, fs, io, thread};

const PACKAGE: &str = "the package oprofile";
const NANOSECONDS: u64 = 1_000_000_000;
/// For a machine that does not tell its speed.
const USUAL_HERTZ: u64 = 2_500_000_000;

pub fn plan(frequency: u32) -> Result<Plan, String> {
    // operf opens a counter before it reads its arguments, so this is a trial that makes and deletes nothing.
    let bare = attempt(Command::new("operf").arg("--version").env_remove("LD_PRELOAD"), PACKAGE)?;
    // What makes operf work without counters is a preloaded library that gives it the CPU clock in their place.
    let uses_clock = !bare.status.success();
    let works_preloaded =
        || attempt(Command::new("operf").arg("--version"), PACKAGE).is_ok_and(|it| it.status.success());
    if uses_clock && !(env::var_os("LD_PRELOAD").is_some() && works_preloaded()) {
        let complaint = gist(&bare.stderr);
        let cure = if complaint.contains("ermi") {
            "run as root, or have root run: sysctl kernel.perf_event_paranoid=1"
        } else {
            "it needs hardware counters, which most virtual machines lack: use perf"
        };
        return Err(format!("operf cannot sample here ({complaint}); {cure}"));
    }
    let usual = attempt(Command::new("ophelp").arg("--get-default-event"), PACKAGE)?;
    let sees_kernel = may_sample_kernel();
    let count = if uses_clock { NANOSECONDS } else { cycles_a_second() } / u64::from(frequency);
    let event = event(&String::from_utf8_lossy(&usual.stdout), count, sees_kernel)
        .ok_or_else(|| format!("OProfile has no event for this processor ({}); use perf", gist(&usual.stderr)))?;
    Ok(Plan { profiler: Profiler::Operf, frequency, event, uses_clock, sees_kernel })
}

/// Events are NAME:COUNT:MASK:KERNEL:USER, and operf reads the count as an `int`.
fn event(usual: &str, count: u64, sees_kernel: bool) -> Option<String> {
    let [name, _, mask, ..] = usual.trim().split(':').collect::<Vec<_>>()[..] else { return None };
    Some(format!("{name}:{}:{mask}:{}:1", count.min(i32::MAX as u64), u8::from(sees_kernel)))
}

fn may_sample_kernel() -> bool {
    kernel_setting("perf_event_paranoid").is_some_and(|level| level < 2)
        || capabilities(None)
            .is_ok_and(|own| own.effective.intersects(CapabilitySet::SYS_ADMIN | CapabilitySet::PERFMON))
}

fn cycles_a_second() -> u64 {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let fastest = || number(&fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").ok()?);
    let current = || {
        let processors = fs::read_to_string("/proc/cpuinfo").ok()?;
        number(processors.lines().find(|line| line.starts_with("cpu MHz"))?.split_once(':')?.1)
    };
    let hertz = fastest().map(|kilo| kilo * 1e3).or_else(|| current().map(|mega| mega * 1e6));
    hertz.map_or(USUAL_HERTZ, |hertz| hertz as u64)
}

/// It is to run in `folder`: opjitconv hands the session's path, unquoted, to `rm -rf` in a shell.
pub fn command(plan: &Plan, pid: u32, folder: &Path) -> Result<Command> {
    let session = folder.join(OPERF_SESSION);
    fs::create_dir(&session).with_context(|| format!("cannot make {}", session.display()))?;
    let mut command = gate::tied("operf");
    command.args(["--session-dir", OPERF_SESSION, "--events", &plan.event]).args(resolve::operf_arguments());
    // Converting as it goes, operf blocks or dies at the first new thread of a process that it has joined.
    command.args(["--lazy-conversion", "--pid", &pid.to_string()]);
    if !plan.uses_clock {
        command.env_remove("LD_PRELOAD");
    }
    Ok(command)
}

pub fn await_start(operf: &mut Sampler) -> bool {
    while operf.is_running() {
        let messages = String::from_utf8_lossy(&operf.messages()).into_owned();
        // Also after the last look: operf misses a signal between saying this and beginning to wait.
        thread::sleep(TICK);
        if messages.contains("Profiler started") && messages.contains("to stop profiling") {
            return true;
        }
    }
    false
}

pub fn stop(operf: &mut Child) -> io::Result<bool> {
    if let Some(status) = operf.try_wait()? {
        return Ok(status.success());
    }
    let _shelter = Shelter::over(Path::new(DUMP_FOLDER));
    kill_process(Pid::from_child(operf), Signal::INT)?;
    operf.wait().map(|status| status.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_event_gets_our_count_and_scope() {
        assert_eq!(
            event("CPU_CLK_UNHALTED:100000:0:1:1\n", 3_000_000, true).unwrap(),
            "CPU_CLK_UNHALTED:3000000:0:1:1"
        );
        assert_eq!(event("CPU_CYCLES:100000:0x1:1:1", 5_000_000_000, false).unwrap(), "CPU_CYCLES:2147483647:0x1:0:1");
        assert_eq!(event("", 1, true), None);
    }
}
