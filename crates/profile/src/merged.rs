//! A selection's stacks, merged where a report does not tell them apart.

use crate::model::Frame;
use crate::selection::Selection;
use std::collections::BTreeMap;

pub struct MergedStack {
    /// In LEB128, which halves the memory of a large profile.
    key: Box<[u8]>,
    /// Its weight, as a number of samples of the average weight, or of bytes.
    pub samples: u64,
}

impl MergedStack {
    pub fn key(&self) -> impl Iterator<Item = u32> {
        let mut rest = &*self.key;
        std::iter::from_fn(move || leb128::read::unsigned(&mut rest).ok().map(|number| number as u32))
    }
}

/// `key` turns a stack's frames, outermost first, into the numbers that tell it from others.
/// Stacks whose keys begin alike come together, in an order that is the same each time.
pub fn merge(selection: &Selection, key: impl Fn(&[Frame], &mut Vec<u32>)) -> impl Iterator<Item = MergedStack> {
    let mut weights = BTreeMap::<Box<[u8]>, u64>::new();
    let (mut frames, mut numbers, mut packed) = (Vec::new(), Vec::new(), Vec::new());
    for (stack, amount) in selection.stacks() {
        frames.clear();
        frames.extend(selection.profile.frames(stack));
        frames.reverse();
        key(&frames, &mut numbers);
        packed.clear();
        // Writing to a vector cannot fail.
        numbers.drain(..).for_each(|number| _ = leb128::write::unsigned(&mut packed, number.into()));
        *weights.entry(packed.as_slice().into()).or_default() += amount.weight;
    }
    let mut resampler = selection.resampler();
    let stacks = weights.into_iter().map(move |(key, weight)| MergedStack { key, samples: resampler.samples(weight) });
    stacks.filter(|stack| stack.samples > 0)
}
