//! The flags of `perf record` that give samples which can be unwound and named.

use rustix::process::{Resource, geteuid, getrlimit};
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

/// The most that the kernel copies.
const LARGEST_STACK_COPY: u64 = 65528;
/// Each sample takes the whole size of the copy in its CPU's buffer, however little of it is filled.
const FEWEST_SAMPLES_IN_BUFFER: u64 = 16;
const LARGEST_BUFFER: u64 = 16 << 20;
/// `resolve` holds up to twice this while it puts the samples in order.
const ALL_BUFFERS: u64 = 128 << 20;
/// What the kernel lets every user lock for each CPU.
const SMALLEST_BUFFER: u64 = 512 << 10;

/// Those besides the event, the frequency, the output and the target.
pub fn perf_arguments() -> Vec<String> {
    static CHOSEN: LazyLock<Vec<String>> = LazyLock::new(choose);
    CHOSEN.clone()
}

fn choose() -> Vec<String> {
    let buffer = buffer_size(lockable_bytes(), online_cpus());
    let stack_copy = LARGEST_STACK_COPY.min(buffer / FEWEST_SAMPLES_IN_BUFFER);
    let call_graph = if cfg!(target_arch = "x86_64") { format!("dwarf,{stack_copy}") } else { "fp".into() };
    let mut arguments = vec![
        "--clockid=monotonic".into(),
        format!("--mmap-pages={}K", buffer >> 10),
        // Else perf reads all samples again when it ends, and copies libraries to ~/.debug.
        "--no-buildid".into(),
        "--no-buildid-cache".into(),
    ];
    let call_graph = format!("--call-graph={call_graph}");
    if geteuid().is_root() || perf_takes(&call_graph) {
        arguments.push(call_graph);
    }
    if perf_compresses() {
        arguments.push("--compression-level=1".into());
    }
    arguments
}

/// For each CPU, a power of two. Half of what may be locked is left to others of the user's programs.
fn buffer_size(lockable: u64, cpus: u64) -> u64 {
    1 << (ALL_BUFFERS.min(lockable / 2) / cpus).clamp(SMALLEST_BUFFER, LARGEST_BUFFER).ilog2()
}

fn lockable_bytes() -> u64 {
    const CAP_IPC_LOCK: u32 = 14;
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let status = read("/proc/self/status");
    let capabilities =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    // A capability in a user namespace does not lift the limit.
    let is_first_namespace = read("/proc/self/uid_map").split_whitespace().eq(["0", "0", "4294967295"]);
    let is_exempt = is_first_namespace && capabilities.is_some_and(|set| set >> CAP_IPC_LOCK & 1 == 1);
    getrlimit(Resource::Memlock).current.filter(|_| !is_exempt).unwrap_or(u64::MAX)
}

/// perf has a buffer for each, whichever of them this process may run on.
fn online_cpus() -> u64 {
    let statistics = fs::read_to_string("/proc/stat").unwrap_or_default();
    statistics.lines().filter(|line| line.starts_with("cpu") && !line.starts_with("cpu ")).count().max(1) as u64
}

/// Some kernels let users sample, but refuse them call graphs.
fn perf_takes(flag: &str) -> bool {
    let trial = ["record", "--no-buildid", "--no-buildid-cache", "-e", "cpu-clock:u", flag, "-o", "/dev/null", "true"];
    Command::new("perf").args(trial).env("PERF_CONFIG", "/dev/null").output().is_ok_and(|trial| trial.status.success())
}

fn perf_compresses() -> bool {
    Command::new("perf").args(["version", "--build-options"]).output().is_ok_and(|output| {
        String::from_utf8_lossy(&output.stdout).lines().any(|line| line.contains("zstd:") && line.contains(" on "))
    })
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
}
