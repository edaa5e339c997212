//! Counts of distinct stacks. Each is kept as packed numbers, which takes less room than a tree whose branches are rare.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Stacks {
    counts: FxHashMap<Box<[u8]>, u64>,
    key: Vec<u8>,
}

pub struct Stack {
    packed: Box<[u8]>,
    pub count: u64,
}

impl Stacks {
    pub fn add(&mut self, numbers: impl Iterator<Item = u32>, count: u64) {
        self.key.clear();
        // Writing to a vector cannot fail.
        numbers.for_each(|number| _ = leb128::write::unsigned(&mut self.key, number.into()));
        match self.counts.get_mut(self.key.as_slice()) {
            Some(sum) => *sum += count,
            None => _ = self.counts.insert(self.key.as_slice().into(), count),
        }
    }

    /// Stacks that begin alike come together, in an order that is the same each time.
    pub fn into_sorted(self) -> Vec<Stack> {
        let mut stacks: Vec<_> = self.counts.into_iter().map(|(packed, count)| Stack { packed, count }).collect();
        stacks.sort_unstable_by(|a, b| a.packed.cmp(&b.packed));
        stacks
    }
}

impl Stack {
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        let mut rest = &*self.packed;
        std::iter::from_fn(move || leb128::read::unsigned(&mut rest).ok().map(|number| number as u32))
    }
}
