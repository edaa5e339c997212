//! The timer sampler's part inside the JVM: it copies threads' stacks for `opjvm`, which names them.

#[allow(unsafe_code)]
mod admission;
#[allow(unsafe_code)]
mod signal;
#[allow(unsafe_code)]
mod signal_stack;
mod state;
mod table;
#[allow(unsafe_code)]
mod thread;
mod waits;
mod wall;

use super::code_log;
use super::sampling::Sink;
use crate::jvm::NativeThread;
use crate::os::own_memory::OwnMemory;
use crate::os::task::{self, TASKS};
use admission::{Trial, Verdict};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use signal::Handler;
use state::TimerState;
use std::fs;
use std::num::NonZeroU64;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wall::WallClock;
use wire::format::recorder::{Clock, TimerOrder};
use wire::format::samples::Body;
use wire::os::clock::{monotonic_nanos, thread_cpu_time};

/// It looks for new libraries, and for the threads that JVMTI does not announce, once in so many of a running thread's
/// samples, but within these intervals.
const SAMPLES_FOR_A_POLL: u64 = 5;
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The threads are listed when their number has changed. One can also take another's place, so that is done at least this often.
const LISTING_INTERVAL: Duration = Duration::from_secs(1);
/// With many threads, listings and ticks come less often, so that they take at most these fractions of a CPU.
const LISTING_SHARE: u32 = 100;
const UNPROMPTED_LISTING_SHARE: u32 = 1000;
const TICK_SHARE: u32 = 4;

/// Those of the running timers.
static STATES: Mutex<Vec<Arc<TimerState>>> = Mutex::new(Vec::new());

pub struct Timer {
    state: Arc<TimerState>,
    /// `None` under the CPU clock.
    wall: Option<WallClock>,
    /// Of the threads of native code that may yet get a timer.
    trials: FxHashMap<u32, Trial>,
    thread_count: u64,
    /// The earliest and the latest time for the next listing.
    next_listing: (Instant, Instant),
    /// It comes last, so that it stays until the timers have gone.
    handler: Handler,
}

/// ThreadStart, on that thread. A poll would miss one that lives for less than its interval.
pub fn thread_started() {
    let states = STATES.lock().clone();
    states.iter().for_each(|state| state.add_current_thread());
}

/// ThreadEnd, on that thread. Its CPU time cannot be had later.
pub fn thread_ended() {
    for state in STATES.lock().iter() {
        let cpu_time = thread_cpu_time().as_nanos() as u64;
        state.sink.push(monotonic_nanos(), NativeThread::current_id(), Body::LeftJava { cpu_time });
    }
}

/// The JVM's exit ends the timers' threads wherever they are, so this sends what they have not.
pub fn at_exit() {
    let states = STATES.lock().clone();
    states.iter().for_each(|state| state.flush());
}

impl Timer {
    /// The error has the cause and the cure.
    pub fn new(order: TimerOrder, sink: Arc<Sink>) -> Result<Self, String> {
        let own_id = NativeThread::current_id();
        if fs::metadata(format!("{TASKS}/{own_id}")).is_err() {
            return Err("its /proc is not that of its PID namespace: mount one, or use another --profiler".into());
        }
        let no_pipe = |cause| format!("it cannot make a pipe ({cause}): raise its `ulimit -n`");
        let memory = OwnMemory::open().map_err(no_pipe)?;
        let handler = Handler::install(sink, order).map_err(|refusal| refusal.to_string())?;
        let wall = (order.clock == Clock::Wall).then(|| WallClock::new(Arc::clone(&handler.sink))).transpose();
        let wall = wall
            .map_err(|cause| format!("it cannot make a pipe or a thread ({cause}): raise its `ulimit -n` and `-u`"))?;
        let shortfall = (wall.is_some() && task::run_delay(own_id).is_none()).then(|| {
            "runs on a kernel that does not count waits for a CPU, so those are missing, or part of the wait before"
                .into()
        });
        let state = Arc::new(TimerState::new(Arc::clone(&handler.sink), memory));
        state.shortfalls.lock().extend(shortfall);
        // A sample that came before them could not be named.
        state.sink.poll();
        STATES.lock().push(Arc::clone(&state));
        // At launch this is the main thread, which is not a Java thread yet.
        state.add_current_thread();
        let next_listing = (Instant::now(), Instant::now());
        Ok(Self { state, wall, trials: FxHashMap::default(), thread_count: 0, next_listing, handler })
    }

    /// Samples until `rest`, which waits for at most so long, returns false. `warn` learns what the samples lack.
    pub fn run(mut self, mut rest: impl FnMut(Duration) -> bool, warn: impl Fn(String)) {
        // Otherwise the kernel would move its ticks to when other threads wake, and find fewer of them waiting.
        _ = rustix::thread::set_current_timer_slack(Some(NonZeroU64::MIN));
        let (state, own_id) = (Arc::clone(&self.state), NativeThread::current_id());
        let sink = &state.sink;
        let poll_interval = Duration::from_nanos(sink.order.running_interval.get().saturating_mul(SAMPLES_FOR_A_POLL));
        let poll_interval = poll_interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        let interval = if self.wall.is_some() { Duration::from_nanos(sink.interval()) } else { poll_interval };
        let (mut warnings, mut due) = (FxHashSet::default(), Instant::now() + interval);
        let mut warn_once = |text: String| warnings.insert(text.clone()).then(|| warn(text));
        loop {
            if !self.handler.keep_installed() {
                warn("lost the timer's signal, SIGSTKFLT, to other code, and has no timer from then on".into());
                sink.push(monotonic_nanos(), 0, Body::Stopped);
                break;
            }
            if self.handler.hides_program_from_another_profiler() {
                let text = "is also sampled through setitimer, and that profiler sees only this one's signal handler: \
                            give it another timer, such as async-profiler's ctimer, or use --profiler kernel";
                warn_once(text.into());
            }
            sink.poll();
            self.list_threads_if_due();
            let now = Instant::now();
            if now >= due {
                let start = thread_cpu_time();
                self.trials.retain(|&tid, trial| {
                    let verdict =
                        trial.judge(tid, || code_log::threads::java_thread(tid).is_some(), &state.memory.lock());
                    state.apply(tid, &verdict);
                    matches!(verdict, Verdict::Open)
                });
                if let Some(wall) = &mut self.wall {
                    wall.tick(sink, state.threads.watch_all().into_iter().filter(|&(tid, _)| tid != own_id));
                }
                due = (due + interval).max(now + (thread_cpu_time() - start) * TICK_SHARE).max(now + interval / 2);
            }
            let shortfalls = std::mem::take(&mut *state.shortfalls.lock());
            shortfalls.into_iter().for_each(|text| _ = warn_once(text));
            if !rest(due.saturating_duration_since(Instant::now()).min(poll_interval)) {
                break;
            }
        }
        state.flush();
    }

    fn list_threads_if_due(&mut self) {
        // The folder has a link for each thread.
        let (count, now) = (fs::metadata(TASKS).map_or(0, |folder| folder.nlink()), Instant::now());
        let has_news = count != self.thread_count || self.state.threads.len() as u64 > count;
        if now < if has_news { self.next_listing.0 } else { self.next_listing.1 } {
            return;
        }
        let start = thread_cpu_time();
        let (known, listed): (FxHashSet<_>, FxHashSet<_>) =
            (self.state.threads.ids().into_iter().collect(), task::ids().collect());
        listed.difference(&known).for_each(|&tid| self.add(tid));
        // A listing can skip a thread while others end.
        for &tid in known.difference(&listed).filter(|&&tid| thread::cpu_time(tid).is_none()) {
            self.trials.remove(&tid);
            self.state.remove(tid);
        }
        signal_stack::free_those_of_ended_threads();
        let cost = thread_cpu_time() - start;
        let earliest = now + cost.saturating_mul(LISTING_SHARE).min(LISTING_INTERVAL / 4);
        let latest = now + cost.saturating_mul(UNPROMPTED_LISTING_SHARE).min(LISTING_INTERVAL);
        (self.thread_count, self.next_listing) = (count, (earliest, latest));
    }

    /// For a thread that has had no ThreadStart since the timer began.
    fn add(&mut self, tid: u32) {
        let is_hotspots = admission::is_hotspots(tid, &self.state.memory.lock());
        self.state.apply(tid, &if is_hotspots { Verdict::Admitted(None) } else { Verdict::Open });
        self.trials.extend((!is_hotspots).then(|| (tid, Trial::default())));
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        STATES.lock().retain(|state| !Arc::ptr_eq(state, &self.state));
        self.state.threads.close();
    }
}
