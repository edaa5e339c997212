//! The bytes that each of HotSpot's samples stands for, with its known errors taken out.

use crate::jvm::{AllocatedBytes, HeapSampling, Jvm};
use crate::logging::warn_once;
use std::cell::Cell;
use std::sync::OnceLock;
use wire::os::clock::monotonic_nanos;

/// HotSpot errs by about one of its intervals for each thread, and before JDK 25 for each object that is too large for
/// its thread's buffer too. So it gets no longer one than this, and its samples are thinned afterwards.
const MAX_INTERVAL: u64 = 128 << 10;
/// Where it skips bytes too, the two errors would add up.
const MAX_INTERVAL_IF_SKIPPING: u64 = 48 << 10;
/// A thread's missing bytes are spread over about so many of its next samples.
const SPREAD: f64 = 32.0;

thread_local! {
    /// The sampling that this thread has last started in or had a sample in, and the thread's count of bytes as far as
    /// that one's samples stand for them.
    static THREAD: Cell<(u64, Option<f64>)> = const { Cell::new((0, None)) };
}

pub struct HeapWeights {
    jvm: &'static Jvm,
    /// What to ask of HotSpot.
    pub interval: u64,
    /// It tells this sampling from earlier ones.
    began: u64,
    /// The first sample of a thread that was there before then stands only for its own object.
    counts_earlier_bytes: bool,
}

impl HeapWeights {
    pub fn new(jvm: &'static Jvm, wanted_interval: u64) -> Self {
        let longest = if HeapSampling::skips_bytes(jvm) { MAX_INTERVAL_IF_SKIPPING } else { MAX_INTERVAL };
        let (interval, counts_earlier_bytes) = (wanted_interval.min(longest), HeapSampling::counts_earlier_bytes(jvm));
        Self { jvm, interval, began: monotonic_nanos(), counts_earlier_bytes }
    }

    pub fn thread_started(&self) {
        THREAD.set((self.began, None));
    }

    /// For an object of the calling thread's.
    pub fn weigh(&self, size: u64) -> f64 {
        if THREAD.get().0 != self.began {
            self.thread_started();
            if self.counts_earlier_bytes {
                return size as f64;
            }
        }
        // HotSpot draws the bytes between two samples from an exponential distribution.
        let (size, interval) = (size as f64, self.interval as f64);
        let weight = size / -(-size / interval).exp_m1();
        let Some(exact) = self.exact_count() else { return weight };
        let covered = THREAD.get().1.unwrap_or(exact - weight);
        // The bytes that were skipped are of the objects that fit into a buffer.
        let missing = if size < 2.0 * interval { exact - covered - weight } else { 0.0 };
        let weight = weight * (1.0 + missing / (SPREAD * interval)).clamp(0.5, 2.0);
        THREAD.set((self.began, Some(covered + weight)));
        weight
    }

    /// Only where HotSpot's samples fall short of it.
    fn exact_count(&self) -> Option<f64> {
        static READER: OnceLock<Option<AllocatedBytes>> = OnceLock::new();
        let warn = |cause| warn_once!("cannot read this JVM's counts of bytes ({cause}), so alloc may be too low");
        let open = || HeapSampling::skips_bytes(self.jvm).then(|| AllocatedBytes::new(self.jvm).map_err(warn).ok())?;
        Some(READER.get_or_init(open).as_ref()?.of_this_thread()? as f64)
    }
}
