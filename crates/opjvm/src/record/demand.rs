//! Tells a JVM that has little to do from one that gets little of a CPU.

use rustc_hash::FxHashMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};
use wire::os::process::Process;

/// A JVM that ran for this share of the time was busy.
const MIN_BUSY_SHARE: f64 = 0.25;
const MIN_TIME_TO_TELL: Duration = Duration::from_secs(1);
/// A look reads a file for each thread, so the rest after it is this many times as long.
const REST_FACTOR: u32 = 500;
const MIN_REST: Duration = Duration::from_millis(250);

/// In rising order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    Idle,
    /// It used little CPU time, but wanted a CPU for most of the time.
    Starved,
    Busy,
}

/// Adds up the time that a JVM's threads wait for a CPU. The kernel forgets that of a thread as it ends.
pub struct RunDelays {
    pub total: Duration,
    by_thread: FxHashMap<OsString, Duration>,
    next_look: Instant,
}

impl RunDelays {
    pub fn new() -> Self {
        Self { total: Duration::ZERO, by_thread: FxHashMap::default(), next_look: Instant::now() + MIN_REST }
    }

    pub fn poll(&mut self, process: &Process, is_forced: bool) {
        let start = Instant::now();
        if is_forced || start >= self.next_look {
            let before = std::mem::replace(&mut self.by_thread, process.run_delays().collect());
            let growth = |(tid, now): (_, &Duration)| now.saturating_sub(before.get(tid).copied().unwrap_or_default());
            self.total += self.by_thread.iter().map(growth).sum();
            self.next_look = Instant::now() + (start.elapsed() * REST_FACTOR).max(MIN_REST);
        }
    }
}

impl Demand {
    /// `None` if the time was too brief to tell.
    pub fn of(cpu_time: Duration, run_delay: Duration, elapsed: Duration) -> Option<Self> {
        let little = elapsed.mul_f64(MIN_BUSY_SHARE);
        let when_unbusy = if cpu_time + run_delay >= elapsed / 2 { Self::Starved } else { Self::Idle };
        (elapsed >= MIN_TIME_TO_TELL).then_some(if cpu_time >= little { Self::Busy } else { when_unbusy })
    }

    pub fn hint(self) -> Option<&'static str> {
        match self {
            Self::Idle => Some("the JVM was mostly idle; to see what it waits for, record it with --event wall"),
            Self::Starved => Some(
                "the JVM mostly waited for a CPU, because the machine is busy or its CPU limit is low; --event wall \
                 shows where",
            ),
            Self::Busy => None,
        }
    }
}
