//! What the wall clock can learn only on a thread of the JVM's: who holds the locks that threads wait for, and where the
//! virtual threads wait that are on no carrier.
//!
//! Such a thread stands still at a safepoint, which the wall clock must not. So `opjvm-waits` follows each tick.

mod holders;
mod locks;
mod parked;
mod watched;

pub use watched::WatchedLocks;

use super::signal::TimerSink;
use crate::agent::state::{connection, has_started};
use crate::jvm::{Jvm, NativeThread};
use crate::logging::warn_once;
use locks::Locks;
use parked::ParkedThreads;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use wire::os::clock::thread_cpu_time;

/// The looks at locks and the rounds of virtual threads each take at most this fraction of a CPU.
const LOCKS_SHARE: u32 = 50;
const PARKED_SHARE: u32 = 70;
/// A rest is the mean of about so many that the looks have asked for, none of which counts for more than so many rests.
const SMOOTHING: u64 = 8;
const MAX_JUMP: u64 = 16;

/// A platform thread whose stack the wall clock has copied, and that has not run since.
#[derive(Clone, Copy)]
pub struct WaitingThread {
    pub tid: u32,
    pub cpu_time: u64,
    pub copied_at: u64,
}

/// With the tick's time.
type Tick = (u64, Vec<WaitingThread>);

/// The thread ends when this is dropped. Nobody waits for that, since the JVM may be holding it.
pub struct WaitsThread {
    ticks: SyncSender<Tick>,
    tid: Arc<AtomicU32>,
}

/// Spaces some work out so that it keeps within its share of a CPU.
struct Pace {
    share: u32,
    last: u64,
    rest: u64,
}

impl WaitsThread {
    pub fn start(sink: Arc<TimerSink>) -> std::io::Result<Self> {
        let ((ticks, received), tid) = (mpsc::sync_channel(1), Arc::new(AtomicU32::new(0)));
        let own_id = Arc::clone(&tid);
        std::thread::Builder::new().name("opjvm-waits".into()).spawn(move || {
            own_id.store(NativeThread::current_id(), Relaxed);
            if let Some(((time, _), connection)) = received.iter().find(|_| has_started()).zip(connection()) {
                connection.jvm.daemon(c"opjvm-waits", || follow(&connection.jvm, &sink, time, &received))();
            }
        })?;
        Ok(Self { ticks, tid })
    }

    pub fn id(&self) -> u32 {
        self.tid.load(Relaxed)
    }

    /// A tick that finds the thread busy is left out, and the next one stands for its time.
    pub fn tick(&self, time: u64, waiting: Vec<WaitingThread>) {
        _ = self.ticks.try_send((time, waiting));
    }
}

fn follow(jvm: &'static Jvm, sink: &TimerSink, start: u64, ticks: &Receiver<Tick>) {
    let warn = |cause: String| warn_once!("cannot read this JVM's locks ({cause}), so waits have no holders");
    let Ok(mut locks) = Locks::new(jvm, sink).map_err(warn) else { return };
    let mut parked = ParkedThreads::new(jvm, sink);
    let [mut locks_pace, mut parked_pace] =
        [LOCKS_SHARE, PARKED_SHARE].map(|share| Pace { share, last: start, rest: 0 });
    for (time, waiting) in ticks {
        locks.name_awaited(&waiting);
        locks_pace.if_due(time, |elapsed| locks.report_holders(time, elapsed, &waiting, &mut parked));
        if time - parked_pace.last >= parked::MIN_INTERVAL {
            parked_pace.if_due(time, |elapsed| parked.sample(time, elapsed, &mut locks));
        }
    }
}

impl Pace {
    /// `work` gets the nanoseconds since it last ran, which its samples stand for.
    fn if_due(&mut self, time: u64, work: impl FnOnce(u64)) {
        if time - self.last >= self.rest.max(1) {
            let start = thread_cpu_time();
            work(time - std::mem::replace(&mut self.last, time));
            let rest = ((thread_cpu_time() - start) * self.share).as_nanos() as u64;
            // One costly look, as when classes are loaded, says little about the next.
            let rest = rest.min(MAX_JUMP * self.rest.max(parked::MIN_INTERVAL));
            // If the rest followed each look's own cost, then what is cheap to look at would be seen too often.
            self.rest = (self.rest * (SMOOTHING - 1) + rest) / SMOOTHING;
        }
    }
}
