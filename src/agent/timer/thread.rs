//! What the timer asks of the kernel about one of the JVM's threads.

use super::own_stack::PAGE_SIZE;
use crate::os::library_memory::Memory;
use libc::{SIGPROF, c_int, sigval};
use std::{fs, io, mem, ptr};

/// As much as the kernel copies for perf.
const MAX_OUTSIDE_COPY: u64 = 64 << 10;

/// Where a thread waits in the kernel.
pub struct BlockedCall {
    /// -1 outside a system call, as in a page fault.
    pub number: libc::c_long,
    pub sp: u64,
    pub pc: u64,
}

/// Signals a thread at each of the kernel's ticks that finds it running. The signal comes as the thread returns to
/// user code, so from about Linux 5.10 on it ends no system call early.
///
/// A longer interval would never be reached by a thread that lives for less, and would be rounded to ticks anyway.
pub struct CpuTimer(c_int);

impl CpuTimer {
    pub fn start(tid: u32, value: sigval) -> io::Result<Self> {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 1000 };
        let (mut id, times) = (0, libc::itimerspec { it_interval: at_once, it_value: at_once });
        // SAFETY: zeros are a valid `sigevent`, and the kernel keeps none of these pointers.
        // They are plain system calls, because older glibc has its wrappers in another library.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGPROF);
            (event.sigev_value, event.sigev_notify_thread_id) = (value, tid as c_int);
            check(libc::syscall(libc::SYS_timer_create, cpu_clock(tid), &raw const event, &raw mut id))?;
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
    let status = unsafe { libc::clock_gettime(cpu_clock(tid), &raw mut time) };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// How often it has gone to sleep, if it is asleep now.
pub fn sleeps_if_asleep(tid: u32) -> Option<u64> {
    let status = fs::read(format!("/proc/self/task/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    field("State:").filter(|state| state.starts_with('S')).and(field("voluntary_ctxt_switches:")?.parse().ok())
}

/// `None` if it runs, or could.
pub fn blocked_call(tid: u32) -> Option<BlockedCall> {
    let line = fs::read_to_string(format!("/proc/self/task/{tid}/syscall")).ok()?;
    let mut words = line.split_ascii_whitespace();
    let number = words.next()?.parse().ok()?;
    let mut last = || u64::from_str_radix(words.next_back()?.strip_prefix("0x")?, 16).ok();
    let (pc, sp) = (last()?, last()?);
    Some(BlockedCall { number, sp, pc })
}

/// Another thread's, up to the first page that is not mapped. The kernel does the reading, so nothing can fault.
pub fn copy_stack(sp: u64) -> Vec<u8> {
    let Ok(memory) = Memory::open() else { return Vec::new() };
    let pages = (sp & !(PAGE_SIZE - 1)..sp.saturating_add(MAX_OUTSIDE_COPY)).step_by(PAGE_SIZE as usize);
    pages.map_while(|page| memory.read(page.max(sp), PAGE_SIZE - sp.saturating_sub(page))).collect::<Vec<_>>().concat()
}

pub fn signal(tid: u32, value: sigval) {
    /// The fields of a `siginfo_t` that `sigqueue` fills in, and the rest of its 128 bytes.
    #[repr(C)]
    struct Queued {
        signal: c_int,
        errno: c_int,
        code: c_int,
        sender: [c_int; 3],
        value: sigval,
        rest: [u64; 12],
    }
    let info = Queued { signal: SIGPROF, errno: 0, code: libc::SI_QUEUE, sender: [0; 3], value, rest: [0; 12] };
    // SAFETY: the kernel only reads it. A thread that has gone needs no sample.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), tid, SIGPROF, &raw const info) };
}

/// The kernel's encoding of "this thread's time on a CPU, by the scheduler's count".
fn cpu_clock(tid: u32) -> libc::clockid_t {
    !(tid as libc::clockid_t) << 3 | 6
}

fn check(status: libc::c_long) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
