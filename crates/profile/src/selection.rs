//! The samples of a profile that pass the user's filter.

use crate::escape::escape;
use crate::filter::{Filter, matching_functions};
use crate::marker::{Label, Marker};
use crate::model::{Amount, Frame, IN_HEAP, INCOMPLETE, Sample, StackId, ThreadId};
use crate::tables::Profile;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// It bounds the work that a damaged file can ask for with one sample.
const MAX_PIECES: u64 = 4096;

pub struct Selection<'a> {
    pub profile: &'a Profile,
    pub filter: &'a Filter,
    pub total: Amount,
    /// The part of `total` whose stacks do not reach their root, or lack a virtual thread's outer frames.
    pub incomplete: Amount,
    /// Whether each thread passes the filter.
    threads: Vec<bool>,
    times: RangeInclusive<u64>,
    /// Whether each function is one that a stack must have, and one that it must not.
    wanted: Vec<bool>,
    excluded: Vec<bool>,
    /// What is selected of each stack.
    stacks: Vec<Amount>,
}

impl<'a> Selection<'a> {
    pub fn new(profile: &'a Profile, filter: &'a Filter) -> Self {
        let (threads, times, (total, incomplete)) =
            (filter.threads(profile), filter.times(profile), Default::default());
        let (wanted, excluded) =
            (matching_functions(profile, &filter.function), matching_functions(profile, &filter.excluded));
        let mut selection =
            Self { profile, filter, total, incomplete, threads, times, wanted, excluded, stacks: Vec::new() };
        let mut stacks = vec![Amount::default(); profile.stacks.len()];
        for sample in profile.samples.iter().filter_map(|sample| selection.part_of(sample)) {
            stacks[sample.stack as usize] += sample.amount;
        }
        let marks_gap: Vec<_> = profile.functions.iter().map(|it| [INCOMPLETE, IN_HEAP].contains(&&*it.name)).collect();
        for (stack, amount) in (0..).zip(&mut stacks).filter(|(_, amount)| amount.samples > 0) {
            if !selection.keeps_stack(stack) {
                *amount = Amount::default();
            }
            selection.total += *amount;
            if profile.frames(stack).any(|frame| marks_gap[frame.function as usize]) {
                selection.incomplete += *amount;
            }
        }
        Self { stacks, ..selection }
    }

    /// The part of it that is in these threads and has these stacks. `incomplete` is not counted for it.
    pub fn narrowed(&self, has_thread: impl Fn(ThreadId) -> bool, has_stack: impl Fn(StackId) -> bool) -> Self {
        let mut stacks = vec![Amount::default(); self.stacks.len()];
        for sample in self.samples().filter(|sample| has_thread(sample.thread) && has_stack(sample.stack)) {
            stacks[sample.stack as usize] += sample.amount;
        }
        Self {
            total: stacks.iter().copied().sum(),
            incomplete: Amount::default(),
            threads: (0..).zip(&self.threads).map(|(id, &is_kept)| is_kept && has_thread(id)).collect(),
            times: self.times.clone(),
            wanted: self.wanted.clone(),
            excluded: self.excluded.clone(),
            stacks,
            ..*self
        }
    }

    pub(crate) fn keeps_stack(&self, stack: StackId) -> bool {
        let has = |is_it: &dyn Fn(&Frame) -> bool| self.profile.frames(stack).any(is_it);
        (self.filter.function.is_none() || has(&|frame| self.wanted[frame.function as usize]))
            && (self.filter.excluded.is_empty() || !has(&|frame| self.excluded[frame.function as usize]))
            && (!self.filter.java_only || has(&|frame| frame.kind.is_java()))
    }

    pub(crate) fn has_stack(&self, stack: StackId) -> bool {
        self.stacks[stack as usize].samples > 0
    }

    pub(crate) fn keeps_thread(&self, thread: ThreadId) -> bool {
        self.threads[thread as usize]
    }

    /// The part of a sample that is in the selected threads and times.
    fn part_of(&self, sample: &Sample) -> Option<Sample> {
        self.keeps_thread(sample.thread).then(|| self.profile.clip(sample, &self.times))?
    }

    /// In the order of the recording.
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let parts = self.profile.samples.iter().filter_map(|sample| self.part_of(sample));
        parts.filter(|sample| self.has_stack(sample.stack))
    }

    /// The same for a timeline, whose steps count from the recording's start. A sample that spans several is cut into a
    /// piece for each, dated by its start. A piece can have weight and a count of 0.
    pub fn samples_in_steps(&self, step: u64) -> impl Iterator<Item = Sample> {
        let origin = self.profile.times.as_ref().map_or(0, |times| *times.start());
        self.samples().flat_map(move |sample| {
            let span = self.profile.span(&sample).unwrap_or_default();
            let threads = self.profile.thread_count(&sample);
            let is_span = (span.end - span.start) * threads == sample.amount.weight;
            let step = step.max((span.end - span.start) / MAX_PIECES).max(1);
            let piece_at = move |start: u64| {
                let end = start.saturating_add(step - start.saturating_sub(origin) % step).min(span.end);
                let [before, after] =
                    [start, end].map(|time| sample.amount.samples_within((time - span.start) * threads));
                Sample {
                    time: Some(start),
                    amount: Amount { samples: after - before, weight: (end - start) * threads },
                    ..sample
                }
            };
            let next = move |piece: &Sample| {
                Some(piece.time? + piece.amount.weight / threads).filter(|&start| start < span.end).map(piece_at)
            };
            std::iter::successors(Some(if is_span { piece_at(span.start) } else { sample }), move |piece| {
                is_span.then(|| next(piece))?
            })
        })
    }

    /// Those of the selected process that reach into the selected times.
    pub fn markers(&self) -> impl Iterator<Item = &'a Marker> {
        let is_in_time = |marker: &&Marker| marker.end >= *self.times.start() && marker.start <= *self.times.end();
        self.profile.markers.iter().filter(is_in_time).filter(|it| self.filter.process.is_none_or(|pid| pid == it.pid))
    }

    /// What each sampler has taken, the largest part first. Never empty.
    pub fn samplers(&self) -> Vec<(&'a str, Amount)> {
        let (own, mut parts) = (&*self.profile.origin.profiler, BTreeMap::<_, Amount>::new());
        for sample in self.samples() {
            let label = self.profile.labels(&sample).iter().find(|label| label.key == Label::SAMPLER);
            *parts.entry(label.map_or(own, |label| &label.value)).or_default() += sample.amount;
        }
        let mut parts = if parts.is_empty() { vec![(own, Amount::default())] } else { Vec::from_iter(parts) };
        parts.sort_by_key(|(_, amount)| Reverse(amount.weight));
        parts
    }

    /// Each distinct stack once.
    pub fn stacks(&self) -> impl Iterator<Item = (StackId, Amount)> {
        (0..).zip(self.stacks.iter().copied()).filter(|(_, amount)| amount.samples > 0)
    }

    /// Whether each function has samples, and is what the text means: a whole name, with or without its package, or
    /// if it is none of those a part of one.
    pub fn named_functions(&self, text: &String) -> Vec<bool> {
        let (matching, name) = (matching_functions(self.profile, [text]), escape(text));
        let mut sampled = vec![false; matching.len()];
        for frame in self.stacks().flat_map(|(stack, _)| self.profile.frames(stack)) {
            sampled[frame.function as usize] = matching[frame.function as usize];
        }
        let is_whole = |rest: &str| rest.is_empty() || rest.ends_with(['.', ':']);
        let functions = self.profile.functions.iter().zip(&sampled);
        let named: Vec<_> = functions
            .map(|(it, &has_samples)| has_samples && it.name.strip_suffix(&name).is_some_and(is_whole))
            .collect();
        if named.contains(&true) { named } else { sampled }
    }

    /// An amount's share of the selection.
    pub fn percent(&self, part: Amount) -> f64 {
        100.0 * part.weight as f64 / self.total.weight.max(1) as f64
    }

    /// Of the part of the recording that `--from` and `--to` leave, in nanoseconds. 0 if the samples have no times.
    pub fn duration(&self) -> u64 {
        self.period().map_or(0, |period| self.profile.recorded_time(period))
    }

    /// That part, on the samples' clock.
    pub fn period(&self) -> Option<Range<u64>> {
        let recorded = self.profile.times.as_ref()?;
        Some(*recorded.start().max(self.times.start())..*recorded.end().min(self.times.end()))
    }

    /// In bytes a second. Bytes that are still held have none.
    pub fn allocation_rate(&self) -> Option<f64> {
        let has_rate = self.profile.weighs_bytes() && !self.profile.is_of_held_bytes() && self.duration() > 0;
        has_rate.then(|| self.total.weight as f64 * 1e9 / self.duration() as f64)
    }

    /// Its total in a format that has only counts, which are of samples or of bytes.
    pub fn count(&self) -> u64 {
        if self.profile.weighs_bytes() { self.total.weight } else { self.total.samples }
    }

    /// The count that a kept sample stands for, if such a format has room for only one in `stride`.
    pub fn count_of_stride(&self, stride: u64) -> u64 {
        if stride > 1 { stride.saturating_mul((self.count() / self.total.samples.max(1)).max(1)) } else { 1 }
    }

    pub fn resampler(&self) -> Resampler {
        Resampler {
            total: Amount { samples: self.count(), ..self.total },
            remainder: u128::from(self.total.weight / 2),
        }
    }
}

/// Turns weights into whole samples of the average weight, for formats that have only counts.
///
/// What is rounded off is carried to the next call, so the counts add up to the selection's samples. Where all
/// samples weigh the same, they are the true counts. Bytes stay as they are.
pub struct Resampler {
    total: Amount,
    remainder: u128,
}

impl Resampler {
    pub fn samples(&mut self, weight: u64) -> u64 {
        let scaled = self.remainder + u128::from(weight) * u128::from(self.total.samples);
        self.remainder = scaled % u128::from(self.total.weight);
        (scaled / u128::from(self.total.weight)) as u64
    }
}
