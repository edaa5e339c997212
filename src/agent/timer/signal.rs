//! SIGPROF's handler, which is installed only while a timer runs.
//!
//! It copies its own thread's registers and stack into the ring. It takes no lock and allocates nothing.

use super::own_stack;
use crate::format::recorder::{Clock, TimerOrder};
use crate::format::timer::{Body, CONTEXT_WORDS, NAME_SIZE, Record, Ticks};
use crate::jvm::NativeThread;
use crate::os::clock::{monotonic_nanos, thread_cpu_time};
use crate::os::ring::Ring;
use crate::unwind::NATIVE;
use libc::{SIGPROF, c_int, c_void, siginfo_t};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use std::{mem, ptr};

/// The most recordings that can have a timer in one JVM at once.
const MAX_SINKS: usize = 4;
/// One stack takes at most this fraction of the ring. A deeper one loses its outer frames.
const RING_SHARE: usize = 4;
/// The most threads that the wall clock samples.
pub const MAX_WALL_THREADS: usize = 16_384;

/// Where one recording's samples go.
pub struct Sink {
    pub ring: Ring,
    pub order: TimerOrder,
    /// One for each thread that the wall clock samples.
    pub mailboxes: Box<[Mailbox]>,
    /// No other sink has had it, so a late signal cannot reach a later one.
    number: u32,
}

/// What the wall clock and one thread's handler tell each other.
#[derive(Default)]
pub struct Mailbox {
    /// The ticks that the next sample stands for.
    pub samples: AtomicU64,
    pub nanoseconds: AtomicU64,
    /// The return address of the system call that the thread was last seen in.
    pub syscall_return: AtomicU64,
    /// If the last sample woke the thread: how often it will have slept once it is back in that sleep. Otherwise 0.
    pub sleeps: AtomicU64,
    /// The thread's CPU time at the end of that sample.
    pub cpu_time: AtomicU64,
}

struct Port {
    sink: AtomicPtr<Sink>,
    /// The handlers that may be using the sink.
    users: AtomicU32,
}

static PORTS: [Port; MAX_SINKS] =
    [const { Port { sink: AtomicPtr::new(ptr::null_mut()), users: AtomicU32::new(0) } }; MAX_SINKS];
/// The last sink's number, and what SIGPROF did before the handler was installed. The handler never takes this lock.
static INSTALLATION: Mutex<(u32, libc::sighandler_t)> = Mutex::new((0, libc::SIG_DFL));

/// While it lives, signals with its [`Sink::signal_value`] take samples. Drop it once no more of them can be sent.
pub struct Handler {
    pub sink: Arc<Sink>,
    port: &'static Port,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("SIGPROF is taken, as by another profiler: stop that one, or use another --profiler")]
    Taken,
    #[error("{MAX_SINKS} other recordings have a timer in it already: end one of them")]
    Crowded,
}

impl Handler {
    pub fn install(ring: Ring, order: TimerOrder) -> Result<Self, Refusal> {
        let (last_number, previous) = &mut *INSTALLATION.lock();
        let port = PORTS.iter().find(|port| port.sink.load(SeqCst).is_null()).ok_or(Refusal::Crowded)?;
        match disposition() {
            free @ (libc::SIG_DFL | libc::SIG_IGN) => *previous = free,
            _ if is_installed() => {}
            _ => return Err(Refusal::Taken),
        }
        own_stack::prepare();
        *last_number += 1;
        let count = if order.clock == Clock::Wall { MAX_WALL_THREADS } else { 0 };
        let mailboxes = (0..count).map(|_| Mailbox::default()).collect();
        let sink = Arc::new(Sink { ring, order, mailboxes, number: *last_number });
        port.sink.store(Arc::as_ptr(&sink).cast_mut(), SeqCst);
        set_disposition(handler_address());
        Ok(Self { sink, port })
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        let (_, previous) = &*INSTALLATION.lock();
        self.port.sink.store(ptr::null_mut(), SeqCst);
        if is_installed() && PORTS.iter().all(|port| port.sink.load(SeqCst).is_null()) {
            // Ignoring it discards the signals that are still on their way, which would kill the JVM.
            set_disposition(libc::SIG_IGN);
            set_disposition(*previous);
        }
        while self.port.users.load(SeqCst) > 0 {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    }
}

/// False once someone else has taken the signal over.
pub fn is_installed() -> bool {
    disposition() == handler_address()
}

fn handler_address() -> libc::sighandler_t {
    handle as extern "C" fn(_, _, _) as libc::sighandler_t
}

fn disposition() -> libc::sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGPROF, ptr::null(), &raw mut action);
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
        libc::sigaction(SIGPROF, &raw const action, ptr::null_mut());
    }
}

extern "C" fn handle(_signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both. A `ucontext_t` goes on for more than so many words after `uc_mcontext` begins.
    let (code, value, context, errno) = unsafe {
        let registers = &raw const (*context.cast::<libc::ucontext_t>()).uc_mcontext;
        ((*info).si_code, (*info).si_value().sival_ptr as u64, &*registers.cast(), *libc::__errno_location())
    };
    for port in PORTS.iter().filter(|port| !port.sink.load(SeqCst).is_null()) {
        port.users.fetch_add(1, SeqCst);
        // SAFETY: a sink is freed only after it has left its port, and the port has had no user.
        if let Some(sink) = unsafe { port.sink.load(SeqCst).as_ref() }
            && matches!(code, libc::SI_TIMER | libc::SI_QUEUE)
            && value >> 32 == u64::from(sink.number)
        {
            sink.sample(value as u32, context);
        }
        port.users.fetch_sub(1, SeqCst);
    }
    // SAFETY: it is this thread's own.
    unsafe { *libc::__errno_location() = errno };
}

impl Sink {
    /// What a signal must carry to take a sample.
    pub fn signal_value(&self, mailbox: u32) -> libc::sigval {
        libc::sigval { sival_ptr: (u64::from(self.number) << 32 | u64::from(mailbox)) as *mut c_void }
    }

    /// Returns whether there was room. If not, its samples count as lost.
    pub fn push(&self, time: u64, tid: u32, body: Body) -> bool {
        let is_taken = Record { time, tid, body }.encode(|pieces| self.ring.push(pieces));
        if let (Body::Sample { ticks, .. } | Body::Blocked { ticks, .. } | Body::Unchanged(ticks), false) =
            (body, is_taken)
        {
            self.ring.add_lost(ticks.samples);
        }
        is_taken
    }

    fn sample(&self, mailbox: u32, context: &[u8; 8 * CONTEXT_WORDS]) -> Option<()> {
        let (time, mailbox) = (monotonic_nanos(), self.mailboxes.get(mailbox as usize));
        let ticks = match self.order.clock {
            // By chance and not in turn, so that neither a short thread nor a regular one is favoured.
            Clock::Cpu { stride } if (time.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % stride != 0 => return None,
            Clock::Cpu { .. } => Ticks { samples: 1, nanoseconds: self.order.interval.get() },
            Clock::Wall => mailbox?.take_ticks()?,
        };
        let (registers, mut name) = (NATIVE?.registers_from_signal(context), [0; NAME_SIZE]);
        // SAFETY: the kernel writes at most so many bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        let was_asleep =
            self.order.clock == Clock::Wall && NATIVE?.was_asleep(&registers, mailbox?.syscall_return.load(SeqCst));
        let is_taken = own_stack::with_used_part(registers.stack_pointer()?, |stack| {
            let stack = &stack[..stack.len().min(self.ring.capacity() / RING_SHARE)];
            self.push(time, NativeThread::current_id(), Body::Sample { ticks, was_asleep, name: &name, context, stack })
        });
        if is_taken && was_asleep {
            mailbox?.cpu_time.store(thread_cpu_time().as_nanos() as u64, SeqCst);
            mailbox?.sleeps.store(own_sleeps() + 1, SeqCst);
        }
        Some(())
    }
}

impl Mailbox {
    pub fn add_tick(&self, nanoseconds: u64) {
        self.nanoseconds.fetch_add(nanoseconds, SeqCst);
        self.samples.fetch_add(1, SeqCst);
    }

    pub fn take_ticks(&self) -> Option<Ticks> {
        let samples = Some(self.samples.swap(0, SeqCst)).filter(|&samples| samples > 0)?;
        Some(Ticks { samples, nanoseconds: self.nanoseconds.swap(0, SeqCst) })
    }
}

/// How often this thread has given up its CPU of its own accord.
fn own_sleeps() -> u64 {
    // SAFETY: zeros are a valid `rusage`, and the call only fills it in.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
        usage.ru_nvcsw as u64
    }
}
