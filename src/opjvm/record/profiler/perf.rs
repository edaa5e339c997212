//! `perf record -p PID -- cat`. perf starts its workload once it samples, and ends with it: so an echo from `cat`
//! means "ready", and the end of its input means "stop", even if this process is killed. Every release can do that.

use super::{Plan, attempt, gist, kernel_setting};
use crate::record::folder::PERF_DATA;
use crate::recording::Profiler;
use crate::resolve;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::LazyLock;

const PACKAGE: &str = "the package linux-perf (Debian), linux-tools-generic (Ubuntu) or perf";

/// Tells which flags this release has.
static HELP: LazyLock<String> = LazyLock::new(|| {
    let help = attempt(perf().args(["record", "-h"]), PACKAGE);
    help.map(|help| String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned()).unwrap_or_default()
});

pub fn plan(frequency: u32) -> Result<Plan, String> {
    // `perf record` would fall back by itself, but not say to what.
    let counted = attempt(perf().args(["stat", "-x,", "-e", "cycles,cpu-clock", "--", "true"]), PACKAGE)?;
    let (has_counters, sees_kernel) = abilities(&String::from_utf8_lossy(&counted.stderr));
    let mut complaint = Vec::new();
    // Some virtual machines can count cycles, but not sample them.
    for uses_clock in [false, true].into_iter().filter(|&uses_clock| uses_clock || has_counters) {
        let event = [if uses_clock { "cpu-clock" } else { "cycles" }, if sees_kernel { "" } else { ":u" }].concat();
        let plan = Plan { profiler: Profiler::Perf, frequency, event, uses_clock, sees_kernel };
        let trial = attempt(record(&plan).args(["-o", "/dev/null", "--", "true"]), PACKAGE)?;
        if trial.status.success() {
            return Ok(plan);
        }
        complaint = trial.stderr;
    }
    let complaint = gist(&complaint);
    let is_forbidden = ["ermission", "not permitted", "is limited"].iter().any(|words| complaint.contains(words));
    let cure = match kernel_setting("perf_event_paranoid") {
        Some(3..) if is_forbidden => "as root, run: sysctl kernel.perf_event_paranoid=2",
        _ if is_forbidden => "run as root, and give a container CAP_PERFMON",
        _ => "install a newer perf, or the one made for this kernel",
    };
    Err(format!("perf cannot sample here ({complaint}); {cure}"))
}

/// From `perf stat`'s rows of count, unit and event: whether cycles were counted, and whether the kernel's share was.
fn abilities(rows: &str) -> (bool, bool) {
    let counted = || {
        let fields = rows.lines().map(|row| row.split(',').collect::<Vec<_>>());
        fields.filter(|row| row.len() > 2 && row[0].parse::<f64>().is_ok_and(|count| count > 0.0)).map(|row| row[2])
    };
    (counted().any(|event| event.contains("cycles")), counted().any(|event| event == "cpu-clock"))
}

fn perf() -> Command {
    let mut command = Command::new("perf");
    // The user's ~/.perfconfig could change what is recorded, and a locale the spelling of numbers.
    command.env("PERF_CONFIG", "/dev/null").env("LC_ALL", "C").env("DEBUGINFOD_URLS", "");
    // operf's shim would pass the clock off as cycles.
    command.env_remove("LD_PRELOAD");
    command
}

fn record(plan: &Plan) -> Command {
    let mut command = perf();
    command.args(["record", "-e", &plan.event, "-F", &plan.frequency.to_string()]);
    command.args(resolve::perf_arguments());
    // perf watches BPF on a thread that takes a second to end. Newer kernels refuse an event that asks for their
    // call chains without the right to them, even if it samples only user code.
    let wanted = [Some("--no-bpf-event"), (!plan.sees_kernel).then_some("--user-callchains")];
    command.args(wanted.into_iter().flatten().filter(|flag| HELP.contains(flag)));
    command
}

pub fn command(plan: &Plan, pid: u32) -> Command {
    let mut command = record(plan);
    command.args(["-o", PERF_DATA, "-p", &pid.to_string(), "--", "cat"]);
    command
}

pub fn await_start(perf: &mut Child) -> bool {
    let (Some(input), Some(output)) = (&mut perf.stdin, &mut perf.stdout) else { return false };
    input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0])).is_ok()
}

pub fn stop(perf: &mut Child) -> io::Result<bool> {
    // `wait` closes the input. If the sampled process has ended first, perf ends `cat`, and then itself, by SIGTERM.
    perf.wait().map(|status| status.success() || status.signal() == Some(libc::SIGTERM))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perf_stat_tells_of_counters_and_of_the_kernel() {
        let clock = "0.31,msec,cpu-clock,310000,100.00,0.5,CPUs utilized\n";
        assert_eq!(abilities(&format!("<not supported>,,cycles,0,100.00,,\n{clock}")), (false, true));
        assert_eq!(
            abilities(&format!("<not counted>,,cpu_atom/cycles/,0\n9,,cpu_core/cycles/,3\n{clock}")),
            (true, true)
        );
        assert_eq!(abilities("812,,cycles:u,3,100.00,,\n0.31,msec,cpu-clock:u,3,100.00,,\n"), (true, false));
        assert_eq!(abilities("Error:\nAccess is limited, see, for example, the manual"), (false, false));
    }
}
