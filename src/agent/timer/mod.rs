//! The timer sampler's part inside the JVM: it has each thread copy its own stack for `opjvm`, which names it.

#[allow(unsafe_code)]
mod own_stack;
#[allow(unsafe_code)]
mod signal;
#[allow(unsafe_code)]
mod thread;
mod wall;

use crate::format::recorder::{Clock, TimerOrder};
use crate::format::timer::Body;
use crate::jvm::NativeThread;
use crate::os::clock::{monotonic_nanos, thread_cpu_time};
use crate::os::libraries::{self, load_count};
use crate::os::library_memory::Memory;
use crate::os::maps::MapsLine;
use crate::os::process::numbers_in;
use crate::os::ring::Ring;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use signal::{Handler, Sink};
use std::fs;
use std::hash::BuildHasher;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use thread::CpuTimer;
use wall::WallClock;

const THREADS: &str = "/proc/self/task";
/// How often it looks for new libraries, and for the threads that JVMTI does not announce.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The threads are listed when their number has changed, and otherwise this often.
const LISTING_INTERVAL: Duration = Duration::from_secs(1);
/// With many threads, listings and ticks come less often, so that they take at most these fractions of a CPU.
const LISTING_SHARE: u32 = 100;
const TICK_SHARE: u32 = 4;

/// Those of the running timers.
static ROSTERS: Mutex<Vec<Arc<Roster>>> = Mutex::new(Vec::new());

/// What a timer knows of the process. The JVM's threads add to it, so no lock here is held for long.
struct Roster {
    sink: Arc<Sink>,
    /// `None` once the timer has stopped. Under the CPU clock each thread has a timer, if the kernel gave it one.
    threads: Mutex<Option<FxHashMap<u32, Option<CpuTimer>>>>,
    /// How many libraries had been loaded when the mappings were last sent, and the time of the last look.
    libraries: Mutex<(u64, u64)>,
    /// Why a thread has no timer.
    trouble: Mutex<Option<std::io::Error>>,
    /// `None` under the CPU clock. Only the JVM's exit competes for it with the timer's own thread.
    wall: Option<Mutex<WallClock>>,
}

pub struct Timer {
    roster: Arc<Roster>,
    thread_count: u64,
    /// The earliest and the latest time for the next listing.
    next_listing: (Instant, Instant),
    /// It comes last, so that it stays until the timers have gone.
    _handler: Handler,
}

/// ThreadStart, on that thread. A poll would miss one that lives for less than its interval.
pub fn thread_started() {
    let rosters = ROSTERS.lock().clone();
    rosters.iter().for_each(|roster| roster.add(NativeThread::current_id(), true));
}

/// The JVM's exit ends the timers' threads wherever they are, so this sends what they have not.
pub fn at_exit() {
    let rosters = ROSTERS.lock().clone();
    rosters.iter().for_each(|roster| roster.flush());
}

impl Timer {
    /// The error has the cause and the cure.
    pub fn new(order: TimerOrder, memory: OwnedFd) -> Result<Self, String> {
        if fs::metadata(format!("{THREADS}/{}", NativeThread::current_id())).is_err() {
            return Err("its /proc is not that of its PID namespace: mount one, or use another --profiler".into());
        }
        // Each one's signal would look to the other as if a sleeping thread had run.
        if order.clock == Clock::Wall && ROSTERS.lock().iter().any(|roster| roster.wall.is_some()) {
            return Err("another recording samples it by the wall clock: wait for that one's end".into());
        }
        let ring = Ring::open(memory).map_err(|cause| format!("it cannot map the samples' memory: {cause}"))?;
        let handler = Handler::install(ring, order).map_err(|refusal| refusal.to_string())?;
        let (libraries, trouble) = Default::default();
        let threads = Mutex::new(Some(FxHashMap::default()));
        let wall = (order.clock == Clock::Wall).then(Mutex::default);
        let roster = Arc::new(Roster { sink: Arc::clone(&handler.sink), threads, libraries, trouble, wall });
        ROSTERS.lock().push(Arc::clone(&roster));
        Ok(Self { roster, thread_count: 0, next_listing: (Instant::now(), Instant::now()), _handler: handler })
    }

    /// Samples until `rest`, which waits for at most so long, returns false. `warn` learns what the samples lack.
    pub fn run(mut self, mut rest: impl FnMut(Duration) -> bool, warn: impl Fn(String)) {
        let roster = Arc::clone(&self.roster);
        let (sink, wall) = (&roster.sink, roster.wall.as_ref());
        let interval = if wall.is_some() { Duration::from_nanos(sink.order.interval.get()) } else { POLL_INTERVAL };
        let (mut has_warned, mut last_tick, mut due) = (false, Instant::now(), Instant::now() + interval);
        loop {
            if !signal::is_installed() {
                warn("lost SIGPROF to another profiler, and has no samples from then on".into());
                break;
            }
            roster.send_mappings();
            self.list_threads_if_due();
            let (now, mut cost) = (Instant::now(), Duration::ZERO);
            if let Some(mut wall) = wall.filter(|_| now >= due).map(Mutex::lock) {
                let (start, own_id) = (thread_cpu_time(), NativeThread::current_id());
                roster.ids().into_iter().filter(|&tid| tid != own_id).for_each(|tid| wall.add(tid));
                wall.tick(sink, (now - std::mem::replace(&mut last_tick, now)).as_nanos() as u64);
                cost = thread_cpu_time() - start;
            }
            if now >= due {
                due = (due + interval).max(now + cost * TICK_SHARE).max(now + interval / 2);
            }
            has_warned = has_warned || roster.why_threads_are_missed().map(&warn).is_some();
            if !rest(due.saturating_duration_since(Instant::now()).min(POLL_INTERVAL)) {
                break;
            }
        }
        roster.flush();
    }

    fn list_threads_if_due(&mut self) {
        // The folder has a link for each thread.
        let (count, now) = (fs::metadata(THREADS).map_or(0, |folder| folder.nlink()), Instant::now());
        let has_news = count != self.thread_count || self.roster.len() as u64 > count;
        if now < if has_news { self.next_listing.0 } else { self.next_listing.1 } {
            return;
        }
        let (start, known) = (thread_cpu_time(), self.roster.ids());
        let listed: FxHashSet<_> = numbers_in(THREADS).into_iter().flatten().collect();
        listed.iter().for_each(|&tid| self.roster.add(tid, false));
        // A listing can skip a thread while others end.
        for tid in known.into_iter().filter(|tid| !listed.contains(tid) && thread::cpu_time(*tid).is_none()) {
            let _timer = self.roster.threads.lock().as_mut().map(|threads| threads.remove(&tid));
            self.roster.wall.iter().for_each(|wall| wall.lock().remove(tid, &self.roster.sink));
            self.roster.sink.push(monotonic_nanos(), tid, Body::Exit);
        }
        let earliest = now + (thread_cpu_time() - start).saturating_mul(LISTING_SHARE).min(LISTING_INTERVAL / 4);
        (self.thread_count, self.next_listing) = (count, (earliest, now + LISTING_INTERVAL));
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        ROSTERS.lock().retain(|roster| !Arc::ptr_eq(roster, &self.roster));
        let _timers = self.roster.threads.lock().take();
    }
}

impl Roster {
    /// A thread that `is_new` may have the id of one that has ended, whose timer is of no more use.
    fn add(&self, tid: u32, is_new: bool) {
        let mut threads = self.threads.lock();
        let Some(threads) = threads.as_mut().filter(|threads| is_new || !threads.contains_key(&tid)) else { return };
        let timer = match self.sink.order.clock {
            Clock::Cpu { .. } => CpuTimer::start(tid, self.sink.signal_value(0)).map(Some),
            Clock::Wall => Ok(None),
        };
        let timer = timer.unwrap_or_else(|cause| {
            if thread::cpu_time(tid).is_some() && cause.raw_os_error() != Some(libc::ESRCH) {
                *self.trouble.lock() = Some(cause);
            }
            None
        });
        threads.insert(tid, timer);
    }

    fn why_threads_are_missed(&self) -> Option<String> {
        match &self.wall {
            Some(wall) => wall.lock().has_missed_threads.then(|| {
                format!(
                    "has threads without samples: they block SIGPROF, or there are over {}",
                    signal::MAX_WALL_THREADS
                )
            }),
            None => (self.trouble.lock().as_ref())
                .map(|cause| format!("has threads that got no timer ({cause}): raise `ulimit -i`")),
        }
    }

    fn flush(&self) {
        self.send_mappings();
        self.wall.iter().for_each(|wall| wall.lock().report_sleeps(&self.sink));
    }

    fn len(&self) -> usize {
        self.threads.lock().as_ref().map_or(0, FxHashMap::len)
    }

    fn ids(&self) -> Vec<u32> {
        self.threads.lock().iter().flat_map(FxHashMap::keys).copied().collect()
    }

    /// Only if a library has been loaded since the last call.
    fn send_mappings(&self) {
        let (sent_count, looked_at) = &mut *self.libraries.lock();
        let (now, count) = (monotonic_nanos(), load_count());
        if count != *sent_count {
            let Ok(all) = fs::read("/proc/self/maps") else { return };
            let lines = &code_lines(&all);
            if !self.sink.push(monotonic_nanos(), 0, Body::Mappings { since: *looked_at, lines }) {
                return;
            }
        }
        (*sent_count, *looked_at) = (count, now);
    }
}

/// The lines of `/proc/self/maps` that are of code, each after a digest of its library's headers. Only that tells a
/// library from one that has taken its path, its inode and its address.
fn code_lines(maps: &[u8]) -> Vec<u8> {
    let (libraries, memory) = (libraries::parse(maps), Memory::open().ok());
    let line = |line: &[u8]| {
        let start = MapsLine::parse(line).filter(|line| line.is_code)?.addresses.start;
        let library = libraries.iter().find(|library| library.presence.code.contains(&start));
        let headers = library.zip(memory.as_ref()).and_then(|(library, memory)| memory.first_page(library));
        Some([format!("{:x} ", FxBuildHasher.hash_one(headers)).as_bytes(), line].concat())
    };
    maps.split_inclusive(|&byte| byte == b'\n').filter_map(line).flatten().collect()
}
