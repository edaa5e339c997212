//! What the timer asks of the kernel about one of the process's threads, by system calls.

use libc::{c_int, sigval};
use std::time::Duration;
use std::{io, mem, ptr};
use wire::format::recorder::TimerOrder;

/// Linux never sends it, and other profilers take SIGPROF, which some of them never give back. Its number is lower
/// than theirs, so where both come at one tick it is handled first, and neither handler samples the other.
pub const SIGNAL: c_int = libc::SIGSTKFLT;

/// The clock that the kernel's ticks advance, each for the thread that it finds running.
const TICKED_CLOCK: libc::clockid_t = 4;
/// The same for the ticks that find it in user code.
const USER_CLOCK: libc::clockid_t = 5;
/// The scheduler's own count, which is exact.
const EXACT_CLOCK: libc::clockid_t = 6;

/// Signals a thread at each of the kernel's ticks that finds it running. The signal comes as the thread returns to
/// user code, so it ends no system call early. It tells how many periods it stands for.
pub struct CpuTimer(c_int);

impl CpuTimer {
    pub fn start(tid: u32, value: sigval, order: &TimerOrder) -> io::Result<Self> {
        let clock = clock(tid, if order.counts_system_time { TICKED_CLOCK } else { USER_CLOCK });
        let period = Duration::from_nanos(order.timer_period.get());
        let period = libc::timespec { tv_sec: period.as_secs() as _, tv_nsec: period.subsec_nanos().into() };
        let (mut id, times) = (0, libc::itimerspec { it_interval: period, it_value: period });
        // SAFETY: zeros are a valid `sigevent`, and the kernel keeps none of these pointers.
        // They are plain system calls, because older glibc has its wrappers in another library.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            (event.sigev_value, event.sigev_notify_thread_id) = (value, tid as c_int);
            check(libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut id))?;
            let timer = Self(id);
            check(libc::syscall(libc::SYS_timer_settime, id, 0, &raw const times, ptr::null_mut::<u8>()))
                .map(|()| timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is this value's own.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// In nanoseconds. `None` once the thread has gone.
pub fn cpu_time(tid: u32) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills it in.
    let status = unsafe { libc::clock_gettime(clock(tid, EXACT_CLOCK), &raw mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// An address in the block that glibc keeps for a thread, at the top of its stack: that of its list of robust mutexes.
pub fn control_block(tid: u32) -> Option<u64> {
    let (mut list, mut size) = (0_usize, 0_usize);
    // SAFETY: the call only fills them in.
    check(unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut list, &raw mut size) }).ok()?;
    (list != 0).then_some(list as u64)
}

/// The kernel's encoding of one of a thread's CPU clocks.
fn clock(tid: u32, kind: libc::clockid_t) -> libc::clockid_t {
    !(tid as libc::clockid_t) << 3 | kind
}

fn check(status: libc::c_long) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
