//! What both allocators do with a sample: thin it if need be, send it, and list it in censuses.
//!
//! All thinning goes by one rule, which keeps the sum of the weights true. A sample that weighs less than a threshold is
//! kept with a chance of its weight divided by the threshold, and then weighs the threshold.

use crate::agent::sampling::{Sink, scrambled, thread_name, with_context};
use crate::jvm::NativeThread;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use wire::format::recorder::AllocationOrder;
use wire::format::samples::{Allocation, Allocator, Body, Frames};
use wire::os::clock::monotonic_nanos;

/// The most samples that a census lists. So many give a site with a tenth of the bytes to within 3%.
pub const MAX_TRACKED: usize = 16_384;
const SECOND: u64 = 1_000_000_000;
/// The pressure is the ring's fill, or the seconds by which the samples are ahead of their rate. Above this, the
/// interval doubles with each step, which leaves the timer's samples most of the ring.
const HARMLESS_PRESSURE: f64 = 0.25;
const PRESSURE_STEP: f64 = 1.0 / 24.0;
/// A ring that is fuller is not being read. A few huge samples would then say nothing, so they count as lost instead.
const MAX_FILL: f64 = 0.5;
/// An id ends in its rank.
const RANK_BITS: u32 = 6;

/// One allocator's sampling, which ends when it is dropped.
pub trait Source: Send {
    fn sampler(&self) -> &AllocationSampler;

    /// Forgets what has been freed, and what ranks below `level`. Returns the ids of the rest, and up to which time of
    /// allocation they are known to be in use.
    fn sweep(&mut self, level: u32) -> (Vec<u64>, u64);

    /// Returns what the samples have come to lack, once.
    fn poll(&mut self) -> Option<String> {
        None
    }
}

/// A hook may call all its methods.
pub struct AllocationSampler {
    pub sink: Arc<Sink>,
    pub order: AllocationOrder,
    pub allocator: Allocator,
    /// The time by which the highest rate would have allowed the samples so far.
    allowed_at: AtomicU64,
    count: AtomicU64,
    /// The table's threshold is 2 to this power. It holds no sample of a lower rank.
    level: AtomicU32,
}

/// The highest level at which a sample stays in the table. It is drawn once, so that the table needs no weights.
pub fn rank(id: u64) -> u32 {
    (id % (1 << RANK_BITS)) as u32
}

/// Above 0, and at most 1.
fn random_fraction(seed: u64) -> f64 {
    (scrambled(seed) as f64 + 1.0) / (u64::MAX as f64 + 1.0)
}

/// The sample's new weight, if it is kept.
fn thinned(weight: f64, threshold: f64, fraction: f64) -> Option<f64> {
    (weight >= threshold * fraction).then(|| weight.max(threshold))
}

fn draw_rank(weight: f64, fraction: f64) -> u32 {
    ((weight / fraction) as u64).max(1).ilog2()
}

impl AllocationSampler {
    pub fn new(sink: &Arc<Sink>, allocator: Allocator, order: AllocationOrder) -> Self {
        let (allowed_at, count, level) = Default::default();
        Self { sink: Arc::clone(sink), order, allocator, allowed_at, count, level }
    }

    /// Takes an allocation that was sampled at no more than the order's interval, and stands for `weight` bytes. `None`
    /// if it is thinned away. One with an id must be in the table before it is sent.
    pub fn admit(&self, size: u64, weight: f64) -> Option<Allocation> {
        let now = monotonic_nanos();
        let ahead = self.allowed_at.load(Relaxed).saturating_sub(now) as f64 / SECOND as f64;
        let fill = self.sink.ring.fill();
        let steps = (fill.min(MAX_FILL).max(ahead) - HARMLESS_PRESSURE).max(0.0) / PRESSURE_STEP;
        let threshold = self.order.interval.get() as f64 * (1_u64 << (steps as u32).min(32)) as f64;
        let weight = thinned(weight, threshold, random_fraction(now))?;
        self.allowed_at.fetch_max(now, Relaxed);
        self.allowed_at.fetch_add(SECOND / self.order.max_rate, Relaxed);
        if fill > MAX_FILL {
            self.sink.ring.add_lost(self.allocator.loss(), 1);
            return None;
        }
        let rank = draw_rank(weight, random_fraction(!now));
        let is_tracked = self.order.is_tracked && rank >= self.level();
        let id = if is_tracked { (self.count.fetch_add(1, Relaxed) + 1) << RANK_BITS | u64::from(rank) } else { 0 };
        Some(Allocation { allocator: self.allocator, id, size, weight: weight.round() as u64 })
    }

    pub fn level(&self) -> u32 {
        self.level.load(Relaxed)
    }

    /// With the calling thread's stack. `heap` is as [`Frames::heap`].
    pub fn send(&self, allocation: Allocation, class: &[u8], heap: &[u8]) {
        with_context(|context| {
            self.sink.with_own_stack(context, |stack| {
                let (name, frames) = (&thread_name(), Frames { stack, heap });
                let body = Body::Allocated { allocation, class, name, context, frames };
                self.sink.push(monotonic_nanos(), NativeThread::current_id(), body);
            });
        });
    }
}

/// Returns whether the ring had room. Each census is whole by itself, so the next makes up for one that is lost.
pub fn take_census(source: &mut dyn Source) -> bool {
    if !source.sampler().order.is_tracked {
        return true;
    }
    // Every sample that has an earlier time is in the table by now.
    let time = monotonic_nanos();
    let (mut level, (mut ids, mut examined_until)) = (source.sampler().level(), source.sweep(source.sampler().level()));
    while ids.len() > MAX_TRACKED && level < u64::BITS - 1 {
        level = ids.iter().map(|&id| rank(id) + 1).min().unwrap_or(0).min(u64::BITS - 1);
        source.sampler().level.store(level, Relaxed);
        (ids, examined_until) = source.sweep(level);
    }
    let (sampler, ids) = (source.sampler(), &Vec::from_iter(ids.into_iter().map(u64::to_ne_bytes)));
    let census = Body::Census { allocator: sampler.allocator, examined_until, least_weight: 1 << level, ids };
    // `opjvm` must have learnt of a level before it falls, since the survivors keep its weight.
    let is_sent = sampler.sink.push(time, 0, census);
    if is_sent && ids.len() < MAX_TRACKED / 4 {
        sampler.level.store(level.saturating_sub(1), Relaxed);
    }
    is_sent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_sum_of_any_weight() {
        const COUNT: u64 = 200_000;
        for weight in [100.0, 3000.0, 4096.0, 1e6] {
            let fractions = || (0..COUNT).map(random_fraction);
            let by_threshold: f64 = fractions().filter_map(|it| thinned(weight, 4096.0, it)).sum();
            let by_rank = fractions().filter(|&it| draw_rank(weight, it) >= 12).count() as f64 * weight.max(4096.0);
            for sum in [by_threshold, by_rank] {
                assert!((sum / (weight * COUNT as f64) - 1.0).abs() < 0.04, "{weight}: {sum}");
            }
        }
    }
}
