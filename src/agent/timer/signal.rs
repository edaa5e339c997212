//! The handler of the timer's signal, which is installed only while a timer runs.
//!
//! It copies its own thread's registers and stack into the ring. It waits for no lock and allocates nothing.

use super::heap_frames::HeapFrames;
use super::own_stack::{self, PAGE_SIZE};
use super::signal_stack;
use super::thread::SIGNAL;
use crate::jvm::NativeThread;
use libc::{c_int, c_void, siginfo_t, ucontext_t};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::{mem, ptr};
use wire::format::recorder::TimerOrder;
use wire::format::timer::{Body, CONTEXT_WORDS, Frames, NAME_SIZE, Record, Ticks};
use wire::os::clock::{monotonic_nanos, thread_cpu_time};
use wire::os::ring::Ring;
use wire::unwind::NATIVE;

/// The most recordings that can have a timer in one JVM at once.
const MAX_SINKS: usize = 4;
/// One stack takes at most this fraction of the ring. A deeper one loses its outer frames.
const RING_SHARE: usize = 4;
/// The timers of the whole process's CPU time that another profiler may use, with their signals.
const INTERVAL_TIMERS: [(c_int, c_int); 2] =
    [(libc::ITIMER_PROF, libc::SIGPROF), (libc::ITIMER_VIRTUAL, libc::SIGVTALRM)];

/// Where one recording's samples go.
pub struct Sink {
    pub ring: Ring,
    pub order: TimerOrder,
    pub heap_frames: HeapFrames,
    /// No recent sink has had it, so a late signal cannot reach a later one.
    number: u64,
}

struct SinkSlot {
    sink: AtomicPtr<Sink>,
    /// The handlers that may be using the sink.
    users: AtomicU32,
}

static SLOTS: [SinkSlot; MAX_SINKS] =
    [const { SinkSlot { sink: AtomicPtr::new(ptr::null_mut()), users: AtomicU32::new(0) } }; MAX_SINKS];
/// The count of sinks so far, and what the signal did before the handler was installed. The handler never takes this lock.
static INSTALLATION: Mutex<(u64, libc::sighandler_t)> = Mutex::new((0, libc::SIG_DFL));

/// While it lives, signals with its [`Sink::signal_value`] take samples. Drop it once no more of them can be sent.
pub struct Handler {
    pub sink: Arc<Sink>,
    slot: &'static SinkSlot,
    /// As it was when the handler was last installed.
    running_interval_timers: [bool; 2],
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the timer's signal, SIGSTKFLT, is taken by other code in it: use another --profiler")]
    Taken,
    #[error("{MAX_SINKS} other recordings have a timer in it already: end one of them")]
    Crowded,
}

impl Handler {
    pub fn install(ring: Ring, order: TimerOrder) -> Result<Self, Refusal> {
        let (count, previous) = &mut *INSTALLATION.lock();
        let index = SLOTS.iter().position(|slot| slot.sink.load(SeqCst).is_null()).ok_or(Refusal::Crowded)?;
        match disposition() {
            free @ (libc::SIG_DFL | libc::SIG_IGN) => *previous = free,
            _ if is_installed() => {}
            _ => return Err(Refusal::Taken),
        }
        own_stack::prepare();
        *count += 1;
        let number = (*count * MAX_SINKS as u64 + index as u64) % PAGE_SIZE;
        let (sink, slot) = (Arc::new(Sink { ring, order, heap_frames: HeapFrames::default(), number }), &SLOTS[index]);
        slot.sink.store(Arc::as_ptr(&sink).cast_mut(), SeqCst);
        set_disposition(handler_address());
        Ok(Self { sink, slot, running_interval_timers: running_interval_timers() })
    }

    /// Whether another profiler's signals come on top of ours.
    pub fn hides_program_from_another_profiler(&self) -> bool {
        self.running_interval_timers.contains(&true)
    }

    /// Call it often. Returns false once someone else has taken the signal over.
    pub fn keep_installed(&mut self) -> bool {
        let (_installation, running) = (INSTALLATION.lock(), running_interval_timers());
        let is_ours = is_installed();
        if is_ours && mem::replace(&mut self.running_interval_timers, running) != running {
            set_disposition(handler_address());
        }
        is_ours
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        let (_, previous) = &*INSTALLATION.lock();
        self.slot.sink.store(ptr::null_mut(), SeqCst);
        if is_installed() && SLOTS.iter().all(|slot| slot.sink.load(SeqCst).is_null()) {
            // Ignoring it discards the signals that are still on their way, which would kill the JVM.
            set_disposition(libc::SIG_IGN);
            set_disposition(*previous);
        }
        while self.slot.users.load(SeqCst) > 0 {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    }
}

fn is_installed() -> bool {
    disposition() == handler_address()
}

fn running_interval_timers() -> [bool; 2] {
    INTERVAL_TIMERS.map(|(timer, _)| {
        // SAFETY: zeros are a valid `itimerval`, and the call only fills it in.
        unsafe {
            let mut times: libc::itimerval = mem::zeroed();
            libc::syscall(libc::SYS_getitimer, timer, &raw mut times);
            (times.it_value.tv_sec, times.it_value.tv_usec) != (0, 0)
        }
    })
}

fn handler_address() -> libc::sighandler_t {
    handle as extern "C" fn(_, _, _) as libc::sighandler_t
}

fn disposition() -> libc::sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGNAL, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

fn set_disposition(handler: libc::sighandler_t) {
    // SAFETY: zeros are a valid `sigaction`. The handler is async-signal-safe, and this library is never unloaded.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // Another signal's handler could hold the thread while its record keeps all later ones waiting.
        libc::sigfillset(&raw mut action.sa_mask);
        // Such a timer's signal is for any thread, and comes at the same ticks as ours. If it were blocked here, the
        // kernel would wake another thread for it.
        for ((_, signal), _) in INTERVAL_TIMERS.into_iter().zip(running_interval_timers()).filter(|(_, runs)| *runs) {
            libc::sigdelset(&raw mut action.sa_mask, signal);
        }
        libc::sigaction(SIGNAL, &raw const action, ptr::null_mut());
    }
}

/// How a `siginfo_t` begins if a timer has sent it.
#[repr(C)]
struct TimerSignal {
    number: c_int,
    errno: c_int,
    code: c_int,
    padding: c_int,
    timer: c_int,
    /// The further periods that it stands for.
    overruns: u32,
    value: u64,
}

extern "C" fn handle(_signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let context = context.cast::<ucontext_t>();
    // SAFETY: the kernel passes both. A `ucontext_t` goes on for more than so many words after `uc_mcontext` begins.
    let (info, stack, registers, errno) = unsafe {
        let registers = &raw const (*context).uc_mcontext;
        (&*info.cast::<TimerSignal>(), &mut (*context).uc_stack, &*registers.cast(), *libc::__errno_location())
    };
    if info.code != libc::SI_TIMER {
        return;
    }
    let number = info.value % PAGE_SIZE;
    let slot = &SLOTS[number as usize % MAX_SINKS];
    slot.users.fetch_add(1, SeqCst);
    // SAFETY: a sink is freed only after it has left its slot, and the slot has had no user.
    if let Some(sink) = unsafe { slot.sink.load(SeqCst).as_ref() }.filter(|sink| sink.number == number) {
        // The kernel makes this the thread's stack for signals as the handler returns.
        if let Some(second) = signal_stack::replacing(stack, info.value - number).filter(|_| info.value != number) {
            *stack = second;
        }
        sink.sample((u64::from(info.overruns) + 1) * sink.order.timer_period.get(), registers);
    }
    slot.users.fetch_sub(1, SeqCst);
    // SAFETY: it is this thread's own.
    unsafe { *libc::__errno_location() = errno };
}

impl Sink {
    /// What a signal must carry to take a sample, and to give its thread a stack for later signals.
    pub fn signal_value(&self, signal_stack: Option<u64>) -> libc::sigval {
        libc::sigval { sival_ptr: (signal_stack.unwrap_or(0) | self.number) as *mut c_void }
    }

    pub fn interval(&self) -> u64 {
        self.order.interval.get()
    }

    pub fn max_stack_size(&self) -> usize {
        self.ring.capacity() / RING_SHARE
    }

    /// Returns whether there was room. If not, its samples count as lost.
    pub fn push(&self, time: u64, tid: u32, body: Body) -> bool {
        let is_taken = Record { time, tid, body }.encode(|pieces| self.ring.push(pieces));
        if let Some(ticks) = body.ticks().filter(|_| !is_taken) {
            self.ring.add_lost(ticks.samples, matches!(body, Body::Running { .. }));
        }
        is_taken
    }

    /// `ticked` is the CPU time that the ticks have given the thread since its last signal.
    fn sample(&self, ticked: u64, context: &[u8; 8 * CONTEXT_WORDS]) -> Option<()> {
        let (time, interval) = (monotonic_nanos(), self.order.running_interval.get());
        // A part of an interval counts as a whole one or as none. That goes by chance and not in turn, so that neither a
        // short thread nor a regular one is favoured.
        if scrambled(time) % interval >= ticked {
            return None;
        }
        let (ticks, cpu_time) = (Ticks::of(ticked.max(interval), interval), thread_cpu_time().as_nanos() as u64);
        let (registers, mut name) = (NATIVE?.registers_from_signal(context), [0; NAME_SIZE]);
        // SAFETY: the kernel writes at most so many bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        own_stack::with_used_part(registers.stack_pointer()?, |stack| {
            let stack = &stack[..stack.len().min(self.max_stack_size())];
            self.heap_frames.with(None, |heap| {
                let body = Body::Running { ticks, cpu_time, name: &name, context, frames: Frames { stack, heap } };
                self.push(time, NativeThread::current_id(), body);
            });
        });
        Some(())
    }
}

/// As good as random, if `time` is in nanoseconds.
pub fn scrambled(time: u64) -> u64 {
    time.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16
}
