//! The one probe of what this machine lets this user sample. Every sampler goes by it, and `doctor` prints it.

use super::perf_event::{self, Counter};
use crate::problem::Problem;
use crate::terminal;
use procfs_core::CpuInfo;
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities, sched_getcpu};
use rustix::time::{ClockId, clock_getres};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::str::FromStr;
use wire::os::process::parse;

/// For a machine that does not tell its speed.
const USUAL_HERTZ: f64 = 2.5e9;
/// Kernels tick at 100 to 1,000 Hz.
const SHORTEST_TICK: u64 = 1_000_000;
const MAX_BUFFER: u64 = 16 << 20;
/// perf's reader holds up to twice this while it puts the samples in order.
const ALL_BUFFERS: u64 = 128 << 20;

/// What is slow to find out, and seldom needed, is a method.
pub struct Machine {
    pub access: Access,
    /// `kernel.perf_event_paranoid`. A kernel without perf events has none.
    pub paranoid: Option<i32>,
    pub max_frequency: u32,
    /// How much memory this user may lock, which limits the sample buffers.
    pub lockable_bytes: u64,
    /// Whichever of them this process may run on.
    pub online_cpus: usize,
    /// The nanoseconds from one of the kernel's ticks to the next. A sandbox's own kernel may not tell.
    pub tick: Option<u64>,
}

/// What `perf_event_open` allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Denied,
    UserCode,
    KernelToo,
}

impl Machine {
    pub const LONGEST_TICK: u64 = 10_000_000;
    /// The most of a stack that the kernel copies.
    pub const MAX_STACK_COPY: u64 = 65528;
    /// What the kernel lets every user lock for each CPU.
    pub const MIN_BUFFER: u64 = 512 << 10;

    pub fn probe() -> Self {
        let may_sample = |with_kernel| open_event(Counter::CPU_CLOCK, with_kernel, None).is_ok();
        let tick = clock_getres(ClockId::MonotonicCoarse).tv_nsec as u64;
        Self {
            access: match (may_sample(true), may_sample(false)) {
                (true, _) => Access::KernelToo,
                (false, true) => Access::UserCode,
                (false, false) => Access::Denied,
            },
            paranoid: number("/proc/sys/kernel/perf_event_paranoid"),
            max_frequency: number("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or(u32::MAX).max(1),
            lockable_bytes: lockable_bytes(),
            online_cpus: online_cpus().unwrap_or_else(|| cpu_info().map_or(1, |cpus| cpus.num_cores())).max(1),
            tick: (SHORTEST_TICK..=Self::LONGEST_TICK).contains(&tick).then_some(tick),
        }
    }

    /// Whether the processor's cycles can be sampled.
    pub fn has_counters(&self) -> bool {
        // This thread may be moved to another CPU in between.
        (0..3).any(|_| counts_cycles().unwrap_or(false))
    }

    /// Those who may not know the addresses in `/proc/kallsyms` are shown zeros.
    pub fn has_kernel_symbols(&self) -> bool {
        let lines = File::open("/proc/kallsyms").into_iter().flat_map(|file| BufReader::new(file).lines());
        let function = lines.map_while(Result::ok).find(|line| line.contains(" T "));
        function.is_some_and(|line| !line.trim_start_matches('0').starts_with(' '))
    }

    pub fn cycles_a_second(&self) -> u64 {
        let top_speed = number::<f64>("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").map(|kilo| kilo * 1e3);
        let speed = || Some(cpu_info()?.get_field(0, "cpu MHz")?.parse::<f64>().ok()? * 1e6);
        top_speed.or_else(speed).unwrap_or(USUAL_HERTZ) as u64
    }

    /// For perf events. It says so if that is less than was wanted.
    pub fn allowed_frequency(&self, wanted: u32) -> u32 {
        let most = self.max_frequency;
        if wanted > most {
            terminal::message(format_args!(
                "the kernel allows {most} Hz at most (sysctl kernel.perf_event_max_sample_rate)"
            ));
        }
        wanted.min(most)
    }

    /// The largest for each of so many CPUs, a power of two. Half of what may be locked is left to the user's other programs.
    pub fn buffer_size(&self, cpus: usize) -> u64 {
        1 << (ALL_BUFFERS.min(self.lockable_bytes / 2) / cpus as u64).clamp(Self::MIN_BUFFER, MAX_BUFFER).ilog2()
    }

    /// Whether a higher `ulimit -l` would give the samples larger buffers.
    pub fn limits_buffers(&self) -> bool {
        self.lockable_bytes / 2 < ALL_BUFFERS.min(MAX_BUFFER * self.online_cpus as u64)
    }

    /// Why the access is less than whole, if it is.
    pub fn restriction(&self) -> Option<Problem> {
        let Some(level) = self.paranoid else {
            return Some(Problem::new("this kernel has no perf events", "use a kernel built with CONFIG_PERF_EVENTS"));
        };
        let (setting, lower_it) =
            (format!("kernel.perf_event_paranoid is {level}"), "sudo sysctl kernel.perf_event_paranoid=1");
        Some(match self.access {
            Access::KernelToo => return None,
            Access::UserCode => {
                Problem::new(format!("{setting}, so profiles leave out the kernel's own frames"), lower_it)
            }
            Access::Denied if level > 2 => Problem::new(format!("{setting}, which lets only root sample"), lower_it),
            Access::Denied => Problem::new(
                "a seccomp filter or a security module forbids perf_event_open, as in most containers",
                "give the container CAP_PERFMON, or record from the host with --pid",
            ),
        })
    }
}

fn cpu_info() -> Option<CpuInfo> {
    parse("/proc/cpuinfo").ok()
}

fn number<T: FromStr>(path: &str) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// A sampling event on this thread, which starts counting at once.
fn open_event(counter: Counter, with_kernel: bool, cpu: Option<u32>) -> io::Result<File> {
    let mut event = counter.attributes(with_kernel);
    event.sample_period = 1 << 30;
    perf_event::open(&event, 0, cpu)
}

/// From a list such as `0-3,8`.
fn online_cpus() -> Option<usize> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some((first.parse::<u32>().ok()?..=last.parse().ok()?).count())
    };
    fs::read_to_string("/sys/devices/system/cpu/online").ok()?.trim().split(',').map(range).sum()
}

/// Some virtual machines offer a counter that never moves. On a hybrid processor, an event that names no CPU counts
/// only on the larger cores.
fn counts_cycles() -> io::Result<bool> {
    let mut count = [0; 8];
    open_event(Counter::CYCLES, false, Some(sched_getcpu() as u32))?.read_exact(&mut count)?;
    Ok(count != [0; 8])
}

fn lockable_bytes() -> u64 {
    // A capability in a user namespace does not lift the limit.
    let users = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    let is_exempt = users.split_whitespace().eq(["0", "0", "4294967295"])
        && capabilities(None).is_ok_and(|own| own.effective.contains(CapabilitySet::IPC_LOCK));
    getrlimit(Resource::Memlock).current.filter(|_| !is_exempt).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_fit_what_may_be_locked() {
        let size = |lockable_bytes, cpus| Machine { lockable_bytes, ..Machine::probe() }.buffer_size(cpus);
        assert_eq!(size(u64::MAX, 2), 16 << 20);
        assert_eq!(size(u64::MAX, 48), 2 << 20);
        assert_eq!(size(8 << 20, 3), 1 << 20);
        assert_eq!(size(64 << 10, 2), 512 << 10);
    }

    #[test]
    fn each_restriction_is_blamed_on_its_own_cause() {
        let cause =
            |access, paranoid| Machine { access, paranoid, ..Machine::probe() }.restriction().map(|it| it.cause);
        assert_eq!([-1, 1, 2, 4].map(|level| cause(Access::KernelToo, Some(level))), [None, None, None, None]);
        for (access, paranoid, expected) in [
            (Access::UserCode, Some(2), "is 2, so profiles leave out"),
            (Access::Denied, Some(4), "is 4, which lets only root"),
            (Access::Denied, Some(2), "as in most containers"),
            (Access::Denied, None, "has no perf events"),
        ] {
            assert!(cause(access, paranoid).unwrap().contains(expected), "{expected}");
        }
    }
}
