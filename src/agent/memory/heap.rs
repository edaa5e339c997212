//! `alloc` and `live`: the objects that HotSpot samples, each held by a weak reference.
//!
//! A collector's events do not tell what it has looked at, and some pauses free nothing. But once an object has been
//! collected, a collection has begun after it. Each object from before the next pause has then survived that.

use super::IN_USE;
use super::allocations::{AllocationSampler, Source, rank};
use super::heap_seeds::Seeder;
use super::heap_weights::HeapWeights;
use crate::agent::code_log::continuations;
use crate::agent::pauses;
use crate::agent::sampling::{Sink, Slot};
use crate::jvm::{self, HeapSampling, Jvm, SampledObject, WeakObject};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use wire::format::recorder::AllocationOrder;
use wire::format::samples::{Allocation, Allocator};
use wire::os::clock::monotonic_nanos;

/// How often a thread tries again to copy its frames in the heap, which a collector may be moving.
const RETRIES: u32 = 2;

static CURRENT: Slot<Heap> = Slot::new();

/// What the callback needs.
struct Heap {
    jvm: &'static Jvm,
    sampler: AllocationSampler,
    weights: HeapWeights,
    seeder: Seeder,
    /// The collector's phase when a callback last brought ZGC's references up to date.
    refreshed_in: AtomicU64,
    /// The same for when the agent last made garbage of its own.
    littered_in: AtomicU64,
    /// Since the last sweep, oldest first.
    new: Mutex<Vec<TrackedObject>>,
}

struct TrackedObject {
    id: u64,
    allocated: u64,
    /// The collector's, at that time.
    phase: u64,
    reference: WeakObject,
}

impl TrackedObject {
    fn new(id: u64, reference: WeakObject) -> Self {
        Self { id, allocated: monotonic_nanos(), phase: pauses::phase(), reference }
    }
}

struct HeapSource {
    heap: Arc<Heap>,
    sampling: Option<HeapSampling>,
    /// Oldest first.
    tracked: Vec<TrackedObject>,
    examined_until: u64,
}

/// Only requests call it, and those come one at a time.
pub fn start(jvm: &'static Jvm, sink: &Arc<Sink>, order: AllocationOrder) -> Result<Box<dyn Source>, String> {
    if !CURRENT.is_empty() {
        return Err(IN_USE.into());
    }
    let weights = HeapWeights::new(jvm, order.interval.get());
    let sampling = Some(HeapSampling::start(jvm, weights.interval as i32).map_err(|refusal| refusal.to_string())?);
    let sampler = AllocationSampler::new(sink, Allocator::Heap, order);
    let heap = Arc::new(Heap {
        jvm,
        sampler,
        weights,
        seeder: Seeder::default(),
        refreshed_in: AtomicU64::new(0),
        littered_in: AtomicU64::new(u64::MAX),
        new: Mutex::default(),
    });
    CURRENT.fill(Arc::clone(&heap));
    Ok(Box::new(HeapSource { heap, sampling, tracked: Vec::new(), examined_until: 0 }))
}

/// ThreadStart, on that thread.
pub fn thread_started() {
    CURRENT.with(|heap| {
        heap.seeder.reseed(heap.jvm, heap.weights.interval);
        heap.weights.thread_started();
    });
}

/// SampledObjectAlloc, on the allocating thread.
pub fn object_sampled(object: &SampledObject) {
    CURRENT.with(|heap| _ = heap.sample(object));
}

impl Heap {
    /// The samples may all stay alive, so each stretch between two pauses gets one object that will not.
    fn make_garbage(&self) {
        let phase = pauses::phase();
        if self.sampler.order.is_tracked
            && self.littered_in.load(Relaxed) != phase
            && let Some(garbage) = WeakObject::of_garbage(self.jvm)
        {
            self.littered_in.store(phase, Relaxed);
            // This id is no sample's, and has the lowest rank that the table holds.
            self.new.lock().push(TrackedObject::new(self.sampler.level().into(), garbage));
        }
    }

    fn sample(&self, object: &SampledObject) -> Option<()> {
        let allocation @ Allocation { id, .. } = self.sampler.admit(object.size, self.weights.weigh(object.size))?;
        let class = object.class_signature().map_err(jvm::Error::report).ok()?;
        if let Some(reference) = (id != 0).then(|| object.downgrade(self.jvm)).flatten() {
            self.new.lock().push(TrackedObject::new(id, reference));
            self.make_garbage();
        }
        let heap_frames = &self.sampler.sink.heap_frames;
        let send = |frames: &[u8]| self.sampler.send(allocation, class.bytes(), frames);
        for retry in 1..=RETRIES {
            if heap_frames.with(None, |frames| frames.map(send)).is_some() {
                return Some(());
            }
            // Unlike a signal handler, a callback can do something about it. A call into the JVM waits for a pause's end.
            heap_frames.prepare_if_needed();
            _ = object.class_signature();
            // That takes a look at every thread, and as a rule holds for all until the next pause.
            let is_due = || self.refreshed_in.swap(pauses::phase(), Relaxed) != pauses::phase() || retry == RETRIES;
            if let Some(continuations) = continuations::in_use().filter(|it| it.references_go_stale() && is_due()) {
                self.jvm.with_local_frame(|| continuations.refresh_references(self.jvm));
            }
        }
        heap_frames.with(None, |frames| send(frames.unwrap_or_default()));
        Some(())
    }
}

impl Source for HeapSource {
    fn sampler(&self) -> &AllocationSampler {
        &self.heap.sampler
    }

    fn sweep(&mut self, level: u32) -> (Vec<u64>, u64) {
        let (now, mut collected_phase) = (monotonic_nanos(), None);
        self.tracked.append(&mut self.heap.new.lock());
        // The newest come first, so that a collection in the midst of this cannot make garbage pass for survivors.
        self.tracked.reverse();
        self.tracked.retain(|object| {
            let is_collected = object.reference.is_cleared();
            collected_phase = collected_phase.max(is_collected.then_some(object.phase));
            !is_collected && rank(object.id) >= level
        });
        self.tracked.reverse();
        if let Some(phase) = collected_phase {
            let later = self.tracked.iter().filter(|object| object.phase > phase).map(|object| object.allocated - 1);
            self.examined_until = self.examined_until.max(later.fold(now, u64::min));
        }
        (self.tracked.iter().map(|object| object.id).collect(), self.examined_until)
    }

    /// A program that has gone quiet has no samples that would show a collection.
    fn poll(&mut self) -> Option<String> {
        self.heap.make_garbage();
        None
    }
}

impl Drop for HeapSource {
    fn drop(&mut self) {
        self.sampling = None;
        CURRENT.clear();
    }
}
