//! Decides whether a thread can take the timer's signal unharmed. HotSpot's own can, but one that native code has
//! started may not, for two reasons.
//!
//! The kernel puts some kilobytes of registers on a thread's stack for a handler, and kills the process if they do not
//! fit. So such a thread gets a stack for signals. Only the thread itself can take one, which it does in its first
//! signal, so that signal goes only to a thread that has been at work for a while without coming near its stack's end.
//!
//! A thread may also block signals while it works, and unblock them only to wait. Ours would end each of those waits.

use super::{signal_stack, thread};
use crate::jvm::{self, NativeThread};
use crate::os::own_memory::OwnMemory;
use crate::os::task;
use std::ops::Range;

/// The nanoseconds of CPU time after which a thread has shown how deep its work goes.
const TRIAL_TIME: u64 = 10_000_000;
/// What the handler itself takes of a stack, with room to spare, and the least that the kernel is taken to need.
const HANDLER_SIZE: u64 = 4096;
/// So much of glibc's control block holds the thread's first function and the bounds of its stack.
const CONTROL_BLOCK_SIZE: u64 = 1280;
/// Only thread-local variables lie between that block and the top of the stack.
const MAX_ABOVE_CONTROL_BLOCK: u64 = 1 << 20;
/// In these a thread may have another signal mask than it has when it runs.
const CALLS_WITH_A_MASK: [libc::c_long; 7] = [
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_io_uring_enter,
    libc::SYS_rt_sigsuspend,
    libc::SYS_rt_sigtimedwait,
];

pub enum Verdict {
    /// With the address of the stack that it is to take in its first signal.
    Admitted(Option<u64>),
    /// Ask again later.
    Open,
    /// With the reason, as it follows "they".
    Refused(&'static str),
}

const BLOCKS_SIGNAL: Verdict = Verdict::Refused("block the timer's signal");
const LACKS_ROOM: Verdict = Verdict::Refused("have too little room on their stacks for a signal");

/// What the last look at a thread has found.
#[derive(Default)]
pub struct Trial {
    cpu_time: u64,
    was_running: bool,
    blocked_signal: bool,
}

/// For a thread that is in the JVM's code, and so has room on its stack for now.
pub fn judge_current_thread(memory: &OwnMemory) -> Verdict {
    let tid = NativeThread::current_id();
    if ControlBlock::of(tid, memory).is_hotspots() {
        return Verdict::Admitted(None);
    }
    if task::status(tid).is_some_and(|status| status.blocks(thread::SIGNAL)) {
        return BLOCKS_SIGNAL;
    }
    signal_stack::of(tid).map(signal_stack::take).map_or(LACKS_ROOM, |()| Verdict::Admitted(None))
}

/// For the first look at another thread.
pub fn is_hotspots(tid: u32, memory: &OwnMemory) -> bool {
    ControlBlock::of(tid, memory).is_hotspots()
}

impl Trial {
    /// For a thread that native code has started. One that `is_attached` to the JVM has room on its stack for now.
    pub fn judge(&mut self, tid: u32, is_attached: impl FnOnce() -> bool, memory: &OwnMemory) -> Verdict {
        let Some(cpu_time) = thread::cpu_time(tid).filter(|&time| time != self.cpu_time) else { return Verdict::Open };
        let Some(status) = task::status(tid) else { return Verdict::Open };
        let blocked_signal = status.blocks(thread::SIGNAL);
        let was_running = status.is_runnable && !blocked_signal;
        let last = std::mem::replace(self, Self { cpu_time, was_running, blocked_signal });
        let is_attached = is_attached();
        // A thread begins with all signals blocked.
        if cpu_time < TRIAL_TIME && !is_attached {
            return Verdict::Open;
        }
        // So does one that is starting another, or ending.
        if blocked_signal {
            return if last.blocked_signal { BLOCKS_SIGNAL } else { Verdict::Open };
        }
        // One that has been woken from such a call shows that call's mask until it gets a CPU, so one look is too few.
        let shows_own_mask = match task::blocked_call(tid) {
            _ if status.is_runnable => last.was_running,
            call => call.is_some_and(|call| !CALLS_WITH_A_MASK.contains(&call.number)),
        };
        if !shows_own_mask || !status.is_runnable && thread::cpu_time(tid) != Some(cpu_time) {
            return Verdict::Open;
        }
        if !is_attached && ControlBlock::of(tid, memory).stack().is_some_and(|stack| has_used_its_end(&stack)) {
            return LACKS_ROOM;
        }
        signal_stack::of(tid).map_or(LACKS_ROOM, |stack| Verdict::Admitted(Some(stack)))
    }
}

/// A part of what glibc keeps for a thread. The places of its fields differ between releases.
struct ControlBlock {
    address: u64,
    words: Vec<u64>,
}

impl ControlBlock {
    fn of(tid: u32, memory: &OwnMemory) -> Self {
        let address = thread::control_block(tid).unwrap_or(0);
        let bytes = memory.read(address..address.saturating_add(CONTROL_BLOCK_SIZE));
        Self { address, words: bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect() }
    }

    /// By the function that the thread began with.
    fn is_hotspots(&self) -> bool {
        self.words.iter().any(|&word| jvm::is_hotspots_code(word))
    }

    /// Its start, its size and its guard's size lie side by side. The process's first thread has none, and a stack that grows.
    fn stack(&self) -> Option<Range<u64>> {
        self.words.windows(3).find_map(|fields| {
            let (start, end) = (fields[0].checked_add(fields[2])?, fields[0].checked_add(fields[1])?);
            let is_at_top = end.checked_sub(self.address).is_some_and(|above| above <= MAX_ABOVE_CONTROL_BLOCK);
            (fields[0] != 0 && start < self.address && is_at_top).then_some(start..end)
        })
    }
}

/// A page of a stack is in memory only once it has been used.
fn has_used_its_end(stack: &Range<u64>) -> bool {
    const AT_MINSIGSTKSZ: libc::c_ulong = 51;
    // SAFETY: it takes any number.
    let needed = unsafe { libc::getauxval(AT_MINSIGSTKSZ) }.max(HANDLER_SIZE) + HANDLER_SIZE;
    let page_size = rustix::param::page_size() as u64;
    let pages = stack.start / page_size..(stack.start + needed).div_ceil(page_size);
    let mut states = vec![0_u8; (pages.end - pages.start) as usize];
    // SAFETY: the kernel checks the addresses, and writes a byte for each page.
    unsafe {
        libc::mincore((pages.start * page_size) as *mut _, states.len() * page_size as usize, states.as_mut_ptr())
    };
    states.iter().any(|state| state & 1 == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_of_a_stack_are_those_that_the_thread_itself_is_told() {
        let check = || {
            let block = ControlBlock::of(NativeThread::current_id(), &OwnMemory::open().unwrap());
            assert_eq!(block.stack(), Some(NativeThread::current().stack));
        };
        std::thread::spawn(check).join().unwrap();
    }
}
