//! `malloc` and `native-live`: keeps the hooks in every library for as long as a recording wants them.

use super::allocations::{AllocationSampler, Source};
use super::{IN_USE, hooks, patching};
use crate::agent::sampling::Sink;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wire::format::recorder::AllocationOrder;
use wire::format::samples::Allocator;
use wire::os::clock::{monotonic_nanos, thread_cpu_time};

/// The loader may bind an import at any time, even over a hook. So all are looked at again, in at most this fraction
/// of the time, and in a larger one while some wait to be bound.
const IDLE_SHARE: u32 = 5000;
const WAITING_SHARE: u32 = 200;

struct MallocSource {
    sampler: Arc<AllocationSampler>,
    looked_at: Instant,
    /// The CPU time of the last look.
    cost: Duration,
    has_warned: bool,
}

/// Only requests call it, and those come one at a time.
pub fn start(sink: &Arc<Sink>, order: AllocationOrder) -> Result<Box<dyn Source>, String> {
    if hooks::are_in_use() {
        return Err(IN_USE.into());
    }
    let sampler = Arc::new(AllocationSampler::new(sink, Allocator::Malloc, order));
    hooks::begin(Arc::clone(&sampler));
    patching::begin();
    Ok(Box::new(MallocSource { sampler, looked_at: Instant::now(), cost: Duration::ZERO, has_warned: false }))
}

impl Source for MallocSource {
    fn sampler(&self) -> &AllocationSampler {
        &self.sampler
    }

    fn sweep(&mut self, level: u32) -> (Vec<u64>, u64) {
        let now = monotonic_nanos();
        (hooks::BLOCKS.sweep(level), now)
    }

    fn poll(&mut self) -> Option<String> {
        let share = if patching::has_unbound_imports() { WAITING_SHARE } else { IDLE_SHARE };
        if !patching::has_new_libraries() && self.looked_at.elapsed() < self.cost * share {
            return None;
        }
        let (start, mut missed) = (thread_cpu_time(), Vec::new());
        patching::patch_all(&mut |path| missed.push(path.display().to_string()));
        (self.looked_at, self.cost) = (Instant::now(), thread_cpu_time() - start);
        let first = missed.first().filter(|_| !std::mem::replace(&mut self.has_warned, true))?;
        Some(format!(
            "has libraries whose calls of malloc are not seen, such as {first}: they have an allocator of their own, \
             or another profiler has taken those calls"
        ))
    }
}

impl Drop for MallocSource {
    fn drop(&mut self) {
        patching::end();
        hooks::end();
    }
}
