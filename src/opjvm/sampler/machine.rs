//! The one probe of what this machine lets this user sample. Every sampler goes by it, and `doctor` prints it.

use crate::problem::Problem;
use crate::process::parse;
use libloading::os::unix::Library;
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use procfs_core::CpuInfo;
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use std::ffi::c_long;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::FromRawFd;
use std::str::FromStr;

/// For a machine that does not tell its speed.
const USUAL_HERTZ: f64 = 2.5e9;

pub struct Machine {
    pub access: Access,
    /// `kernel.perf_event_paranoid`. A kernel without perf events has none.
    pub paranoid: Option<i32>,
    /// The processor's cycles can be sampled.
    pub has_counters: bool,
    /// `/proc/kallsyms` shows its addresses.
    pub has_kernel_symbols: bool,
    pub max_frequency: u32,
    /// How much memory this user may lock, which limits the sample buffers.
    pub lockable_bytes: u64,
    /// Those that are online, whichever of them this process may run on.
    pub cpus: u64,
    pub cycles_a_second: u64,
}

/// What `perf_event_open` allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Denied,
    UserCode,
    KernelToo,
}

impl Machine {
    pub fn probe() -> Self {
        let clock =
            |with_kernel| open_event(sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_CPU_CLOCK, with_kernel).is_ok();
        let cpus = parse::<CpuInfo>("/proc/cpuinfo").ok();
        let top_speed = number::<f64>("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").map(|kilo| kilo * 1e3);
        let speed = || Some(cpus.as_ref()?.get_field(0, "cpu MHz")?.parse::<f64>().ok()? * 1e6);
        Self {
            access: match (clock(true), clock(false)) {
                (true, _) => Access::KernelToo,
                (false, true) => Access::UserCode,
                (false, false) => Access::Denied,
            },
            paranoid: number("/proc/sys/kernel/perf_event_paranoid"),
            has_counters: counts_cycles().unwrap_or(false),
            has_kernel_symbols: has_kernel_symbols(),
            max_frequency: number("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or(u32::MAX).max(1),
            lockable_bytes: lockable_bytes(),
            cycles_a_second: top_speed.or_else(speed).unwrap_or(USUAL_HERTZ) as u64,
            cpus: cpus.map_or(1, |cpus| cpus.num_cores().max(1) as u64),
        }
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
                Problem::new(format!("{setting}, so profiles leave out the time spent in the kernel"), lower_it)
            }
            Access::Denied if level > 2 => Problem::new(format!("{setting}, which lets only root sample"), lower_it),
            Access::Denied => Problem::new(
                "a seccomp filter or a security module forbids perf_event_open, as in most containers",
                "give the container CAP_PERFMON, or record from the host with --pid",
            ),
        })
    }
}

fn number<T: FromStr>(path: &str) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// A sampling event on this thread, which starts counting at once.
#[allow(unsafe_code)]
fn open_event(kind: u32, config: u32, with_kernel: bool) -> io::Result<File> {
    let mut event = perf_event_attr::default();
    (event.type_, event.size, event.config) = (kind, size_of::<perf_event_attr>() as u32, config.into());
    event.sample_period = 1 << 30;
    event.set_exclude_kernel((!with_kernel).into());
    event.set_exclude_hv(1);
    let (this_thread, any_cpu, no_group): (c_long, c_long, c_long) = (0, -1, -1);
    // SAFETY: libc is loaded already, `syscall` has this type, and the kernel reads only `event`.
    unsafe {
        // The shim that operf needs without counters replaces `syscall`, and passes the clock off as cycles.
        let libc = Library::new("libc.so.6").map_err(io::Error::other)?;
        let syscall = libc.get::<unsafe extern "C" fn(c_long, ...) -> c_long>("syscall").map_err(io::Error::other)?;
        let flags = c_long::from(sys::PERF_FLAG_FD_CLOEXEC);
        match syscall(libc::SYS_perf_event_open, &raw mut event, this_thread, any_cpu, no_group, flags) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as i32)),
        }
    }
}

/// Some virtual machines offer a counter that never moves.
fn counts_cycles() -> io::Result<bool> {
    let mut count = [0; 8];
    open_event(sys::PERF_TYPE_HARDWARE, sys::PERF_COUNT_HW_CPU_CYCLES, false)?.read_exact(&mut count)?;
    Ok(count != [0; 8])
}

/// Those who may not know the addresses are shown zeros.
fn has_kernel_symbols() -> bool {
    let lines = File::open("/proc/kallsyms").into_iter().flat_map(|file| BufReader::new(file).lines());
    let function = lines.map_while(Result::ok).find(|line| line.contains(" T "));
    function.is_some_and(|line| !line.trim_start_matches('0').starts_with(' '))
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
