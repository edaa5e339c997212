//! The page's samples, summed by stack, thread, slice of time and instruction. Too many are thinned.

use super::frames::{Frames, Seen};
use super::listings::InstructionIndex;
use profile::Selection;
use profile::call_tree::{CallTree, NodeId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use std::hash::BuildHasher;

/// Nodes, rows and frames together. Each takes up to about 5 bytes of the file, which must stay under 10 MB.
pub const MAX_SIZE: usize = 1_400_000;
/// A function counts for so many of those.
const FUNCTION_SIZE: usize = 6;
const MAX_SLICES: u64 = 400;
/// In nanoseconds. A shorter slice would show the sampler's rhythm, not the program's.
const MIN_SLICE: u64 = 20_000_000;

/// Slices of a round length, counted from the recording's first sample, as `--from` and `--to` are.
#[derive(Clone, Copy, Serialize)]
pub struct Timeline {
    #[serde(skip)]
    origin: u64,
    nanoseconds: u64,
    first: u64,
    slices: u64,
}

impl Timeline {
    /// `None` if the samples have no times.
    pub fn of(selection: &Selection) -> Option<Self> {
        let origin = *selection.profile.times.as_ref()?.start();
        let spans = || selection.samples().filter_map(|sample| selection.profile.span(&sample));
        let start = spans().map(|span| span.start).min()? - origin;
        let end = spans().map(|span| span.end).max()? - origin;
        let mut lengths = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let nanoseconds = lengths.find(|&length| length >= MIN_SLICE && (end - start) / length < MAX_SLICES)?;
        let first = start / nanoseconds;
        Some(Self { origin, nanoseconds, first, slices: end / nanoseconds - first + 1 })
    }

    fn slice(self, time: u64) -> u32 {
        ((time - self.origin) / self.nanoseconds - self.first) as u32
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Row {
    node: NodeId,
    thread: u32,
    slice: u32,
    instruction: u32,
}

/// In the order of their nodes.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rows {
    /// From the node of the row before.
    node_step: Vec<NodeId>,
    /// A second recording's are numbered on from the first one's.
    thread: Vec<u32>,
    slice: Vec<u32>,
    /// 0 for one that the page does not list.
    instruction: Vec<u32>,
    /// In units.
    count: Vec<u64>,
}

#[derive(Default)]
pub struct Samples {
    pub tree: CallTree,
    pub frames: Frames,
    /// One sample in so many is kept, and counts for them all.
    pub stride: u64,
    /// The samples or the bytes that it then stands for.
    pub unit: u64,
    counts: FxHashMap<Row, u64>,
}

pub struct Inputs<'a> {
    pub recordings: &'a [&'a Selection<'a>],
    pub timeline: Option<Timeline>,
    pub instructions: &'a InstructionIndex,
}

impl Samples {
    pub fn within(max_size: usize, inputs: &Inputs) -> Self {
        let mut stride = 1_u64;
        loop {
            let mut samples = Self { stride, unit: inputs.recordings[0].count_of_stride(stride), ..Self::default() };
            let Err(share) = samples.fill(max_size, inputs) else { return samples };
            // The tree grows fastest at first, so this alone would thin too much.
            stride = stride.saturating_add(stride.div_ceil(4)).max((stride as f64 / share.sqrt()) as u64);
        }
    }

    fn size(&self) -> usize {
        let Frames { functions, frames, .. } = &self.frames;
        self.tree.size() + self.counts.len() + frames.len() + FUNCTION_SIZE * functions.len()
    }

    /// The error is the share of the samples that fitted.
    fn fill(&mut self, max_size: usize, Inputs { recordings, timeline, instructions }: &Inputs) -> Result<(), f64> {
        let (mut first_thread, mut done) = (0, 0.0);
        for selection in *recordings {
            let (profile, mut resampler, mut seen) = (selection.profile, selection.resampler(), Seen::default());
            // Each thread begins somewhere within a stride, so that brief ones get their share.
            let mut carried: Vec<_> =
                (0..profile.threads.len()).map(|it| FxBuildHasher.hash_one(it) % self.unit).collect();
            for sample in selection.samples_in_steps(timeline.map_or(u64::MAX, |it| it.nanoseconds)) {
                let carry = &mut carried[sample.thread as usize];
                let due = carry.saturating_add(resampler.samples(sample.amount.weight));
                (*carry, done) = (due % self.unit, done + sample.amount.samples as f64);
                if due < self.unit {
                    continue;
                }
                let row = Row {
                    node: seen.node(profile, sample.stack, &mut self.tree, &mut self.frames),
                    thread: first_thread + sample.thread,
                    slice: timeline.zip(sample.time).map_or(0, |(timeline, time)| timeline.slice(time)),
                    instruction: instructions.number(profile, sample.stack),
                };
                *self.counts.entry(row).or_default() += due / self.unit;
                if self.size() > max_size {
                    return Err(done / recordings.iter().map(|recording| recording.total.samples as f64).sum::<f64>());
                }
            }
            first_thread += profile.threads.len() as u32;
        }
        Ok(())
    }

    /// `numbers` has the page's number for each of the tree's nodes.
    pub fn rows(&self, numbers: &[NodeId]) -> Rows {
        let renumbered = |(row, &count): (&Row, &u64)| (Row { node: numbers[row.node as usize], ..*row }, count);
        let mut sorted: Vec<_> = self.counts.iter().map(renumbered).collect();
        sorted.sort_unstable();
        let (mut rows, mut last_node) = (Rows::default(), 0);
        for (Row { node, thread, slice, instruction }, count) in sorted {
            rows.node_step.push(node - std::mem::replace(&mut last_node, node));
            rows.thread.push(thread);
            rows.slice.push(slice);
            rows.instruction.push(instruction);
            rows.count.push(count);
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::example::{Example, example};

    /// The stride, the size, and the samples that the page would count for each thread.
    fn thinned(example: &Example, max_size: usize) -> (u64, usize, [u64; 2]) {
        example.with(|selection| {
            let (timeline, instructions) = (Timeline::of(&selection), &InstructionIndex::default());
            let samples = Samples::within(max_size, &Inputs { recordings: &[&selection], timeline, instructions });
            let mut sums = [0; 2];
            samples.counts.iter().for_each(|(row, count)| sums[row.thread as usize] += count * samples.stride);
            (samples.stride, samples.size(), sums)
        })
    }

    #[test]
    fn only_what_does_not_fit_is_thinned_and_threads_that_take_turns_keep_their_shares() {
        let stack = |number: u32| (0..6).map(|depth| number / 6_u32.pow(depth) % 6).collect();
        let samples = (0..20_000).map(|it| (it % 2, Some(u64::from(it) * 1_000_000), 1, stack(it))).collect();
        let example = Example { samples, ..example() };
        assert!(matches!(thinned(&example, MAX_SIZE), (1, _, [10_000, 10_000])));
        let (stride, size, sums) = thinned(&example, 2000);
        assert!((1000..=2000).contains(&size), "{size}");
        assert!(sums.iter().all(|sum| sum.abs_diff(10_000) < stride), "{sums:?} by {stride}");
    }

    #[test]
    fn counts_go_by_weight() {
        assert_eq!(thinned(&Example { weights: [3, 17], ..example() }, MAX_SIZE).2, [50, 50]);
    }
}
