//! Makes a chunk smaller before it is merged, so that a long range fits in memory.

use crate::model::{Amount, Sample};
use crate::tables::Profile;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::RangeInclusive;

impl Profile {
    /// Joins the pieces in which the agent has reported each long wait. That loses nothing.
    pub fn with_long_waits_joined(&self, samples: impl Iterator<Item = Sample>) -> Vec<Sample> {
        let (mut joined, mut last_pieces) = (Vec::<Sample>::new(), FxHashMap::<_, usize>::default());
        for sample in samples {
            // The thread 0 stands for many.
            let is_one_thread = self.threads[sample.thread as usize].tid != 0;
            let Some(span) = self.span(&sample).filter(|it| is_one_thread && it.end - it.start >= Self::FULL_PIECE)
            else {
                joined.push(sample);
                continue;
            };
            let goes_on =
                |it: &Sample| (it.stack, it.labels, it.time) == (sample.stack, sample.labels, Some(span.start));
            if let Some(last) = last_pieces.get(&sample.thread).map(|&at| &mut joined[at]).filter(|it| goes_on(it)) {
                last.amount += sample.amount;
                last.time = sample.time;
            } else {
                last_pieces.insert(sample.thread, joined.len());
                joined.push(sample);
            }
        }
        joined
    }

    /// Leaves at most so many samples within `times`, each a moment, and so many of each kind's longest markers.
    ///
    /// The weight is cut into equal parts, and a random point in each picks the sample that stands for that part. So the
    /// total stays exact, and no regular pattern of threads is favoured.
    pub(super) fn thin(&mut self, times: &RangeInclusive<u64>, max_samples: usize, max_markers: usize) {
        self.markers.sort_by_key(|marker| Reverse(marker.end - marker.start));
        let mut counts = FxHashMap::<String, usize>::default();
        self.markers.retain(|marker| {
            *counts.entry(marker.kind.clone()).and_modify(|count| *count += 1).or_insert(1) <= max_markers
        });
        self.markers.sort_by_key(|marker| marker.end);
        let mut samples = Vec::from_iter(self.samples.iter().filter_map(|sample| self.clip(sample, times)));
        if samples.len() > max_samples || self.is_by_wall_clock() {
            // Idle threads have most of the wall clock, and would leave the others hardly a sample.
            let (sleeping, others): (Vec<_>, Vec<_>) = samples.into_iter().partition(|it| self.is_asleep(it.stack));
            samples = self.picked(&others, if sleeping.is_empty() { max_samples } else { max_samples.div_ceil(2) });
            samples.extend(self.picked(&sleeping, (max_samples - samples.len()).max(1)));
        }
        let kept: Amount = samples.iter().map(|sample| sample.amount).sum();
        let part_of = |lost: u64| (lost as f64 * kept.samples as f64 / self.total.samples as f64).ceil() as u64;
        self.lost = self.lost.map(|lost| if kept.samples > 0 { part_of(lost) } else { lost });
        (self.samples, self.total, self.is_thinned) = (samples, kept, true);
    }

    fn picked(&self, samples: &[Sample], max_count: usize) -> Vec<Sample> {
        let Amount { samples: all, weight } = samples.iter().map(|sample| sample.amount).sum();
        let count = all.min(weight).min(max_count as u64);
        let scaled = |value: u64, by: u64, of: u64| (u128::from(value) * u128::from(by) / u128::from(of)) as u64;
        let (mut place, mut passed) = (0, 0);
        let pick = |part: u64| {
            let [start, end] = [part, part + 1].map(|part| scaled(weight, part, count));
            let chance = BuildHasherDefault::<DefaultHasher>::default().hash_one((samples[0].time, part));
            let point = start + chance % (end - start);
            while passed + samples[place].amount.weight <= point {
                (passed, place) = (passed + samples[place].amount.weight, place + 1);
            }
            let sample = &samples[place];
            let within = |span: std::ops::Range<u64>| {
                span.start + scaled(span.end - span.start, point - passed, sample.amount.weight)
            };
            Sample {
                time: self.span(sample).map(within),
                amount: Amount { samples: 1, weight: end - start },
                ..*sample
            }
        };
        (0..count).map(pick).collect()
    }
}
