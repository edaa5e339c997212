//! What the kernel lets a profiler sample.

use super::{Finding, ask};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Command;

const CAP_SYS_ADMIN: u64 = 1 << 21;
const CAP_PERFMON: u64 = 1 << 38;

pub fn permissions() -> Finding {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    judge_permissions(level.trim().parse().ok(), is_privileged())
}

fn judge_permissions(paranoia: Option<i32>, privileged: bool) -> Finding {
    let Some(level) = paranoia else {
        return Finding::problem("this kernel has no perf events", "use a kernel built with CONFIG_PERF_EVENTS");
    };
    let setting = format!("kernel.perf_event_paranoid is {level}");
    let cure = "sudo sysctl kernel.perf_event_paranoid=1";
    match level {
        _ if privileged => Finding::Fine(format!("{setting}, and this user is exempt")),
        ..=1 => Finding::Fine(format!("{setting}: you may sample your processes, in the kernel too")),
        2 => Finding::problem(format!("{setting}, so profiles leave out the time spent in the kernel"), cure),
        _ => Finding::problem(format!("{setting}, which on Debian, Ubuntu and their kin lets only root sample"), cure),
    }
}

fn is_privileged() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    effective.is_some_and(|capabilities| capabilities & (CAP_SYS_ADMIN | CAP_PERFMON) != 0)
}

pub fn symbols() -> Finding {
    let lines = File::open("/proc/kallsyms").into_iter().flat_map(|file| BufReader::new(file).lines());
    // Those who may not know the addresses are shown zeros.
    match lines.map_while(Result::ok).find(|line| line.contains(" T ")) {
        Some(line) if !line.trim_start_matches('0').starts_with(' ') => Finding::Fine("readable".into()),
        _ => Finding::problem(
            "/proc/kallsyms shows you no addresses, so kernel frames have no names",
            "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
        ),
    }
}

pub fn counters() -> Finding {
    if perf_counts_cycles().unwrap_or_else(has_processor_unit) {
        return Finding::Fine("present".into());
    }
    Finding::problem(
        "there are none, as in most virtual machines; operf needs them",
        "use perf, which samples the CPU clock instead, or turn on the hypervisor's virtual PMU",
    )
}

/// `None` if perf cannot tell. A virtual machine may list a unit that counts nothing, so this is asked first.
fn perf_counts_cycles() -> Option<bool> {
    let output = ask(Command::new("perf").args(["stat", "-x,", "-e", "cycles:u", "true"])).ok()?;
    let counts_some = |line: &str| line.split(',').next().and_then(|count| count.parse::<u64>().ok()) > Some(0);
    output.status.success().then(|| String::from_utf8_lossy(&output.stderr).lines().any(counts_some))
}

/// x86 calls it `cpu`; other processors' units, and those of hybrid ones, have a list of `cpus`.
fn has_processor_unit() -> bool {
    let mut units = fs::read_dir("/sys/bus/event_source/devices").into_iter().flatten().flatten();
    units.any(|unit| unit.file_name() == "cpu" || unit.path().join("cpus").exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paranoia_above_1_limits_all_but_the_privileged() {
        let fine = |privileged| [-1, 1, 2, 4].map(|level| judge_permissions(Some(level), privileged).is_fine());
        assert_eq!(fine(false), [true, true, false, false]);
        assert_eq!(fine(true), [true; 4]);
        assert!(!judge_permissions(None, true).is_fine());
    }
}
