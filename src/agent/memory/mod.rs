//! Samples allocations, on the heap and from malloc, and tells `opjvm` which of them are still there.
//!
//! An allocating thread copies its own stack into the ring. The thread `opjvm-memory` does the rest.

mod allocations;
mod blocks;
mod heap;
mod heap_seeds;
mod heap_weights;
#[allow(unsafe_code)]
mod hooks;
mod malloc;
#[allow(unsafe_code)]
mod patching;

pub use heap::{object_sampled, thread_started};

use super::sampling::Sink;
use super::state;
use crate::jvm::Jvm;
use allocations::Source;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};
use wire::format::recorder::AllocationOrder;
use wire::format::samples::{Allocator, Body};
use wire::os::clock::monotonic_nanos;

/// How often it looks for new libraries.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const CENSUS_INTERVAL: Duration = Duration::from_millis(250);
/// How long the JVM's exit waits for a census that is under way.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const IN_USE: &str = "another recording has them: end that one first";

/// Those of the recordings that sample memory.
static RUNNING: Mutex<Vec<Arc<Mutex<Sources>>>> = Mutex::new(Vec::new());

pub struct MemorySampler {
    jvm: &'static Jvm,
    /// Its lock is held across calls into the JVM, so no callback takes it.
    sources: Arc<Mutex<Sources>>,
}

struct Sources {
    sink: Arc<Sink>,
    all: Vec<Box<dyn Source>>,
}

/// VMDeath. What the JVM frees after this would hide what the program has held.
pub fn at_exit() {
    let running = RUNNING.lock().clone();
    running.iter().filter_map(|sources| sources.try_lock_for(EXIT_TIMEOUT)).for_each(|mut sources| sources.end());
}

impl MemorySampler {
    /// `warn` learns why an event cannot be had. `None` if none can.
    pub fn start(
        jvm: &'static Jvm,
        sink: Arc<Sink>,
        [heap, malloc]: [Option<AllocationOrder>; 2],
        warn: impl Fn(String),
    ) -> Option<Self> {
        sink.poll();
        sink.push(monotonic_nanos(), 0, Body::Heartbeat);
        let started = [
            (heap.map(|order| heap::start(jvm, &sink, order)), "alloc and live"),
            (malloc.map(|order| malloc::start(&sink, order)), "malloc and native-live"),
        ];
        let refuse = |events, cause| warn(format!("cannot give the events {events}, since {cause}"));
        let all = started.into_iter().filter_map(|(source, events)| source?.map_err(|it| refuse(events, it)).ok());
        let all = Some(Vec::from_iter(all)).filter(|all| !all.is_empty())?;
        let sources = Arc::new(Mutex::new(Sources { sink, all }));
        RUNNING.lock().push(Arc::clone(&sources));
        Some(Self { jvm, sources })
    }

    /// Returns once the sender of `stopped` has gone. `warn` learns what the samples lack.
    pub fn run(self, stopped: &Receiver<()>, warn: impl Fn(String)) {
        // A thread cannot join a JVM that is still starting.
        while !state::has_started() {
            std::thread::sleep(POLL_INTERVAL / 5);
            let mut sources = self.sources.lock();
            if stopped.try_recv() == Err(TryRecvError::Disconnected) {
                // Only a thread of the JVM's can end the other.
                sources.all.retain(|source| source.sampler().allocator == Allocator::Heap);
            }
            sources.poll(&warn);
        }
        self.jvm.daemon(c"opjvm-memory", move || {
            let mut next_census = Instant::now() + CENSUS_INTERVAL;
            while stopped.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let mut sources = self.sources.lock();
                sources.poll(&warn);
                if Instant::now() >= next_census {
                    sources.take_censuses();
                    next_census = Instant::now() + CENSUS_INTERVAL;
                }
            }
            drop(self);
        })();
    }
}

impl Drop for MemorySampler {
    fn drop(&mut self) {
        self.sources.lock().end();
        RUNNING.lock().retain(|sources| !Arc::ptr_eq(sources, &self.sources));
    }
}

impl Sources {
    fn poll(&mut self, warn: &impl Fn(String)) {
        self.sink.poll();
        self.all.iter_mut().filter_map(|source| source.poll()).for_each(warn);
    }

    /// Returns whether all have found room.
    fn take_censuses(&mut self) -> bool {
        let lost = self.all.iter_mut().map(|source| allocations::take_census(&mut **source)).filter(|is_sent| !is_sent);
        lost.count() == 0 && self.sink.push(monotonic_nanos(), 0, Body::Heartbeat)
    }

    fn end(&mut self) {
        self.sink.poll();
        // No later census will make up for this one.
        let deadline = Instant::now() + CENSUS_INTERVAL;
        while !self.take_censuses() && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
        }
        self.all.clear();
    }
}
