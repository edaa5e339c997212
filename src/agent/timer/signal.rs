//! The handler of the timer's signal, which is installed only while a timer runs.
//!
//! It copies its own thread's registers and stack into the ring. It waits for no lock and allocates nothing.

use super::signal_stack;
use super::thread::SIGNAL;
use super::waits::WatchedLocks;
use crate::agent::sampling::own_stack::PAGE_SIZE;
use crate::agent::sampling::{Context, Sink, Slot, keeping_errno, scrambled, thread_name};
use crate::jvm::NativeThread;
use libc::{c_int, c_void, siginfo_t, ucontext_t};
use parking_lot::Mutex;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{mem, ptr};
use wire::format::recorder::TimerOrder;
use wire::format::samples::{Body, Frames, Ticks};
use wire::os::clock::{monotonic_nanos, thread_cpu_time};

/// The most recordings that can have a timer in one JVM at once.
const MAX_SINKS: usize = 4;
/// The timers of the whole process's CPU time that another profiler may use, with their signals.
const INTERVAL_TIMERS: [(c_int, c_int); 2] =
    [(libc::ITIMER_PROF, libc::SIGPROF), (libc::ITIMER_VIRTUAL, libc::SIGVTALRM)];

/// Where one recording's timer sends its samples.
pub struct TimerSink {
    sink: Arc<Sink>,
    pub order: TimerOrder,
    pub watched_locks: WatchedLocks,
    /// No recent sink has had it, so a late signal cannot reach a later one.
    number: u64,
}

static SLOTS: [Slot<TimerSink>; MAX_SINKS] = [const { Slot::new() }; MAX_SINKS];
/// The count of sinks so far, and what the signal did before the handler was installed. The handler never takes this lock.
static INSTALLATION: Mutex<(u64, libc::sighandler_t)> = Mutex::new((0, libc::SIG_DFL));

/// While it lives, signals with its [`TimerSink::signal_value`] take samples. Drop it once no more of them can be sent.
pub struct Handler {
    pub sink: Arc<TimerSink>,
    slot: &'static Slot<TimerSink>,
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
    pub fn install(sink: Arc<Sink>, order: TimerOrder) -> Result<Self, Refusal> {
        let (count, previous) = &mut *INSTALLATION.lock();
        let index = SLOTS.iter().position(Slot::is_empty).ok_or(Refusal::Crowded)?;
        match disposition() {
            free @ (libc::SIG_DFL | libc::SIG_IGN) => *previous = free,
            _ if is_installed() => {}
            _ => return Err(Refusal::Taken),
        }
        *count += 1;
        let number = (*count * MAX_SINKS as u64 + index as u64) % PAGE_SIZE;
        let (sink, slot) =
            (Arc::new(TimerSink { sink, order, watched_locks: WatchedLocks::default(), number }), &SLOTS[index]);
        slot.fill(Arc::clone(&sink));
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
        self.slot.clear();
        if is_installed() && SLOTS.iter().all(Slot::is_empty) {
            // Ignoring it discards the signals that are still on their way, which would kill the JVM.
            set_disposition(libc::SIG_IGN);
            set_disposition(*previous);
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
    let (info, stack, registers) = unsafe {
        let registers = &raw const (*context).uc_mcontext;
        (&*info.cast::<TimerSignal>(), &mut (*context).uc_stack, &*registers.cast())
    };
    if info.code != libc::SI_TIMER {
        return;
    }
    let number = info.value % PAGE_SIZE;
    SLOTS[number as usize % MAX_SINKS].with(|sink| {
        if sink.number != number {
            return;
        }
        // The kernel makes this the thread's stack for signals as the handler returns.
        if let Some(second) = signal_stack::replacing(stack, info.value - number).filter(|_| info.value != number) {
            *stack = second;
        }
        keeping_errno(|| sink.sample((u64::from(info.overruns) + 1) * sink.order.timer_period.get(), registers));
    });
}

impl Deref for TimerSink {
    type Target = Sink;

    fn deref(&self) -> &Sink {
        &self.sink
    }
}

impl TimerSink {
    /// What a signal must carry to take a sample, and to give its thread a stack for later signals.
    pub fn signal_value(&self, signal_stack: Option<u64>) -> libc::sigval {
        libc::sigval { sival_ptr: (signal_stack.unwrap_or(0) | self.number) as *mut c_void }
    }

    pub fn interval(&self) -> u64 {
        self.order.interval.get()
    }

    /// `ticked` is the CPU time that the ticks have given the thread since its last signal.
    fn sample(&self, ticked: u64, context: &Context) {
        let (time, interval) = (monotonic_nanos(), self.order.running_interval.get());
        // A part of an interval counts as a whole one or as none. That goes by chance and not in turn, so that neither a
        // short thread nor a regular one is favoured.
        if scrambled(time) % interval >= ticked {
            return;
        }
        let (ticks, cpu_time) = (Ticks::of(ticked.max(interval), interval), thread_cpu_time().as_nanos() as u64);
        self.with_own_stack(context, |stack| {
            let (Range { start, end }, mut ids) = (stack.as_ptr_range(), Default::default());
            let held = |memory: &_| self.watched_locks.held(&(start as u64..end as u64), memory, &mut ids);
            let count = (!self.watched_locks.is_empty()).then(|| self.heap_frames.with_memory(held)?).flatten();
            let locks = &ids[..count.unwrap_or(0)];
            self.heap_frames.with(None, |heap| {
                let (name, frames) = (&thread_name(), Frames { stack, heap: heap.unwrap_or_default() });
                self.push(
                    time,
                    NativeThread::current_id(),
                    Body::Running { ticks, cpu_time, name, context, locks, frames },
                );
            });
        });
    }
}
