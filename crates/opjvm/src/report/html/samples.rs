//! The page's samples. They keep their times and weights, so that any range has `report`'s figures. Too many are thinned.

use super::frames::{Frames, Seen};
use super::listings::InstructionIndex;
use super::time::Clock;
use indexmap::IndexSet;
use profile::call_tree::{CallTree, NodeId};
use profile::own_code::own_functions;
use profile::parts::Parts;
use profile::{Amount, Sample, Selection, ThreadId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use std::hash::BuildHasher;

/// Nodes, rows and frames together. Each takes up to about 5 bytes of the file, which must stay under 10 MB.
pub const MAX_SIZE: usize = 1_400_000;
/// A row and a function count for so many of those.
const ROW_SIZE: usize = 2;
const FUNCTION_SIZE: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Row {
    node: NodeId,
    thread: u32,
    start: i64,
    length: i64,
    part: u8,
    instruction: u32,
}

/// In the order of their nodes.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rows {
    /// From the node of the row before.
    node_step: Vec<NodeId>,
    thread: Vec<u32>,
    /// From the start of the row before, in ticks.
    start_step: Vec<i64>,
    /// Only by the wall clock is it not 0.
    length: Vec<i64>,
    /// 0 for the program's work, 1 for an idle thread, and 2 for one of the JVM's.
    part: Vec<u8>,
    /// 0 for one that the page does not list.
    instruction: Vec<u32>,
    samples: Vec<u64>,
    weight: Vec<u64>,
}

#[derive(Default)]
pub struct Samples {
    pub tree: CallTree,
    pub frames: Frames,
    /// Those that have a row, each with its recording.
    pub threads: IndexSet<(usize, ThreadId), FxBuildHasher>,
    /// One in so many samples of the average weight is kept, and counts for them all.
    pub stride: u64,
    amounts: FxHashMap<Row, Amount>,
}

pub struct Inputs<'a> {
    /// Each with its samples, by their parts.
    recordings: Vec<(&'a Selection<'a>, [Vec<Sample>; 3])>,
    clock: Option<&'a Clock>,
    instructions: &'a InstructionIndex,
}

impl<'a> Inputs<'a> {
    pub fn new(recordings: &[&'a Selection<'a>], clock: Option<&'a Clock>, instructions: &'a InstructionIndex) -> Self {
        let with_samples = |&selection: &&'a Selection<'a>| {
            let Parts { program, idle, jvm } = Parts::of(selection, &own_functions(selection.profile));
            (selection, [program, idle, jvm].map(|part| selection.profile.with_long_waits_joined(part.samples())))
        };
        Self { recordings: recordings.iter().map(with_samples).collect(), clock, instructions }
    }
}

impl Samples {
    pub fn within(max_size: usize, inputs: &Inputs) -> Self {
        let mut stride = 1_u64;
        loop {
            let mut samples = Self { stride, ..Self::default() };
            let Err(share) = samples.fill(max_size, inputs) else { return samples };
            // The tree grows fastest at first, so this alone would thin too much.
            stride = stride.saturating_add(stride.div_ceil(4)).max((stride as f64 / share.sqrt()) as u64);
        }
    }

    fn size(&self) -> usize {
        let Frames { functions, frames, .. } = &self.frames;
        self.tree.size() + ROW_SIZE * self.amounts.len() + frames.len() + FUNCTION_SIZE * functions.len()
    }

    /// The error is the share of the samples that fitted.
    fn fill(&mut self, max_size: usize, Inputs { recordings, clock, instructions }: &Inputs) -> Result<(), f64> {
        let (all, mut done) = (recordings.iter().flat_map(|it| &it.1).map(Vec::len).sum::<usize>(), 0);
        for (recording, (selection, parts)) in recordings.iter().enumerate() {
            let (profile, mut seen) = (selection.profile, Seen::default());
            // In a thinned store a sleeper's sample weighs far more than others, and a common unit would leave few of those.
            let mut thinners = [false, true].map(|is_asleep| Thinner::new(selection, is_asleep, self.stride));
            for (part, sample) in (0..).zip(parts).flat_map(|(part, all)| all.iter().map(move |it| (part, it))) {
                done += 1;
                let Some(amount) = thinners[usize::from(profile.is_asleep(sample.stack))].keep(sample) else {
                    continue;
                };
                let ticks = clock
                    .zip(profile.span(sample))
                    .map(|(clock, span)| [span.start, span.end].map(|it| clock.ticks(it)));
                let [start, end] = ticks.unwrap_or_default();
                let row = Row {
                    node: seen.node(profile, sample.stack, &mut self.tree, &mut self.frames),
                    thread: self.threads.insert_full((recording, sample.thread)).0 as u32,
                    start,
                    length: end - start,
                    part,
                    instruction: instructions.number(profile, sample.stack),
                };
                *self.amounts.entry(row).or_default() += amount;
                if self.size() > max_size {
                    return Err(f64::from(done) / all as f64);
                }
            }
        }
        Ok(())
    }

    /// `numbers` has the page's number for each of the tree's nodes.
    pub fn rows(&self, numbers: &[NodeId]) -> Rows {
        let renumbered = |(row, &amount): (&Row, &Amount)| (Row { node: numbers[row.node as usize], ..*row }, amount);
        let mut sorted: Vec<_> = self.amounts.iter().map(renumbered).collect();
        sorted.sort_unstable_by_key(|&(row, _)| row);
        let (mut rows, mut last_node, mut last_start) = (Rows::default(), 0, 0);
        for (Row { node, thread, start, length, part, instruction }, amount) in sorted {
            rows.node_step.push(node - std::mem::replace(&mut last_node, node));
            rows.thread.push(thread);
            rows.start_step.push(start - std::mem::replace(&mut last_start, start));
            rows.length.push(length);
            rows.part.push(part);
            rows.instruction.push(instruction);
            rows.samples.push(amount.samples);
            rows.weight.push(amount.weight);
        }
        rows
    }
}

/// Keeps a sample each time that a thread's weight has added up to a unit. A heavier one stays as it is.
struct Thinner {
    unit: Amount,
    /// For each thread.
    carried: Vec<u64>,
}

impl Thinner {
    fn new(selection @ Selection { profile, .. }: &Selection, is_asleep: bool, stride: u64) -> Self {
        let stacks = selection.stacks().filter(|&(stack, _)| profile.is_asleep(stack) == is_asleep);
        let total: Amount = stacks.map(|(_, amount)| amount).sum();
        let average = (total.weight / total.samples.max(1)).max(1);
        let weight = if stride > 1 { average.saturating_mul(stride) } else { 1 };
        // Each thread begins somewhere within a unit, so that brief ones get their share.
        let carried = (0..profile.threads.len()).map(|thread| FxBuildHasher.hash_one(thread) % weight).collect();
        Self { unit: Amount { samples: stride, weight }, carried }
    }

    /// What the sample then stands for.
    fn keep(&mut self, &Sample { thread, amount, .. }: &Sample) -> Option<Amount> {
        if amount.weight >= self.unit.weight {
            return Some(amount);
        }
        let due = self.carried[thread as usize].saturating_add(amount.weight);
        self.carried[thread as usize] = due % self.unit.weight;
        (due >= self.unit.weight).then_some(self.unit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::example::{Example, example};
    use profile::{Builder, Filter, Kind, Thread};
    use symbolize::testing::profile_of;

    /// The stride, the size, and the samples that the page would count for each thread.
    fn thinned(example: &Example, max_size: usize) -> (u64, usize, [u64; 2]) {
        example.with(|selection| {
            let (clock, instructions) = (Clock::of(&selection), &InstructionIndex::default());
            let samples = Samples::within(max_size, &Inputs::new(&[&selection], clock.as_ref(), instructions));
            let mut sums = [0; 2];
            for (row, amount) in &samples.amounts {
                sums[samples.threads[row.thread as usize].1 as usize] += amount.samples;
            }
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
    fn heavy_samples_of_sleepers_leave_the_others_their_part() {
        let mut builder = Builder::default();
        let thread = builder.thread(Thread { pid: 1, tid: 1, name: "main".into() });
        for (time, (state, weight)) in (0..4000).zip([(Kind::Sleep, 1000), (Kind::LockWait, 1)].into_iter().cycle()) {
            let stack = [builder.state(state)];
            builder.sample(thread, &stack, Some(time * 1_000_000), Amount { samples: 1, weight });
        }
        let (profile, filter, instructions) =
            (profile_of(&mut builder), Filter::default(), InstructionIndex::default());
        let selection = Selection::new(&profile, &filter);
        let samples = Samples::within(2000, &Inputs::new(&[&selection], Clock::of(&selection).as_ref(), &instructions));
        let waits = samples.amounts.values().filter(|amount| amount.weight < 1000).count() as u64;
        assert!(samples.stride > 1 && waits.abs_diff(2000 / samples.stride) <= 1, "{waits} by {}", samples.stride);
    }
}
