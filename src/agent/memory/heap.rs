//! `alloc` and `live`: the objects that HotSpot samples, each held by a weak reference.
//!
//! A collector's events do not tell what it has looked at, and some pauses free nothing. But once an object has been
//! collected, each older one that is still there has survived a collection.

use super::IN_USE;
use super::allocations::{AllocationSampler, Source, rank};
use super::heap_weights::HeapWeights;
use crate::agent::code_log::continuations;
use crate::agent::sampling::{Sink, Slot};
use crate::jvm::{self, HeapSampling, Jvm, SampledObject, WeakObject};
use parking_lot::Mutex;
use std::sync::Arc;
use wire::format::recorder::AllocationOrder;
use wire::format::samples::{Allocation, Allocator};
use wire::os::clock::monotonic_nanos;

/// How often a thread tries to copy its frames in the heap, which a collector may be moving.
const ATTEMPTS: u32 = 3;

static CURRENT: Slot<Heap> = Slot::new();

/// What the callback needs.
struct Heap {
    jvm: &'static Jvm,
    sampler: AllocationSampler,
    weights: HeapWeights,
    /// Since the last sweep, oldest first.
    new: Mutex<Vec<TrackedObject>>,
}

struct TrackedObject {
    id: u64,
    allocated: u64,
    reference: WeakObject,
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
    let heap = Arc::new(Heap { jvm, sampler, weights, new: Mutex::default() });
    CURRENT.fill(Arc::clone(&heap));
    Ok(Box::new(HeapSource { heap, sampling, tracked: Vec::new(), examined_until: 0 }))
}

/// ThreadStart, on that thread.
pub fn thread_started() {
    CURRENT.with(|heap| heap.weights.thread_started());
}

/// SampledObjectAlloc, on the allocating thread.
pub fn object_sampled(object: &SampledObject) {
    CURRENT.with(|heap| _ = heap.sample(object));
}

impl Heap {
    fn sample(&self, object: &SampledObject) -> Option<()> {
        let allocation @ Allocation { id, .. } = self.sampler.admit(object.size, self.weights.weigh(object.size)?)?;
        let class = object.class_signature().map_err(jvm::Error::report).ok()?;
        if let Some(reference) = (id != 0).then(|| object.downgrade(self.jvm)).flatten() {
            self.new.lock().push(TrackedObject { id, allocated: monotonic_nanos(), reference });
        }
        let heap_frames = &self.sampler.sink.heap_frames;
        let send = |frames: &[u8]| self.sampler.send(allocation, class.bytes(), frames);
        for _ in 0..ATTEMPTS {
            if heap_frames.with(None, |frames| frames.map(send)).is_some() {
                return Some(());
            }
            // Unlike a signal handler, a callback can do something about it. A call into the JVM waits for a pause's end.
            heap_frames.prepare_if_needed();
            _ = object.class_signature();
            if let Some(continuations) = continuations::in_use().filter(|it| it.references_go_stale()) {
                self.jvm.with_local_frame(|| continuations.refresh_references(self.jvm));
            }
        }
        send(&[]);
        Some(())
    }
}

impl Source for HeapSource {
    fn sampler(&self) -> &AllocationSampler {
        &self.heap.sampler
    }

    fn sweep(&mut self, level: u32) -> (Vec<u64>, u64) {
        let mut new = std::mem::take(&mut *self.heap.new.lock());
        // The samples may all stay alive, so one object of the agent's own is there to be collected after them.
        if let Some(reference) = new.last().and_then(|_| WeakObject::of_garbage(self.heap.jvm)) {
            new.push(TrackedObject { id: level.into(), allocated: monotonic_nanos(), reference });
        }
        self.tracked.append(&mut new);
        // The newest come first, so that a collection in the midst of this cannot make garbage pass for survivors.
        self.tracked.reverse();
        self.tracked.retain(|object| {
            let is_collected = object.reference.is_cleared();
            if is_collected {
                self.examined_until = self.examined_until.max(object.allocated);
            }
            !is_collected && rank(object.id) >= level
        });
        self.tracked.reverse();
        (self.tracked.iter().map(|object| object.id).collect(), self.examined_until)
    }
}

impl Drop for HeapSource {
    fn drop(&mut self) {
        self.sampling = None;
        CURRENT.clear();
    }
}
