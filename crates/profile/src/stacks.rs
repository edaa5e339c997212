//! Distinct stacks. Each stores only what it does not share with an earlier one, so memory follows the call tree.

use crate::model::{LocationId, Stack, StackId};
use rustc_hash::FxHashMap;

/// Far deeper than a thread's stack allows. It bounds the work that a damaged file can ask for.
pub const MAX_DEPTH: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Branch {
    base: StackId,
    shared: u32,
    /// Where its own locations end in the list of all. They start where those of the stack before it end.
    end: usize,
}

pub struct Stacks {
    branches: Vec<Branch>,
    locations: Vec<LocationId>,
}

impl Default for Stacks {
    fn default() -> Self {
        Self { branches: vec![Branch { base: 0, shared: 0, end: 0 }], locations: Vec::new() }
    }
}

impl Stacks {
    pub fn len(&self) -> usize {
        self.branches.len()
    }

    /// Whether a stack is neither empty nor too deep, and branches off inside its base's own locations.
    pub fn accepts(&self, stack: &Stack) -> bool {
        let Some(base) = self.branches.get(stack.base as usize) else { return false };
        let (shared, below) = (stack.shared as usize, base.shared as usize);
        let places = below + usize::from(stack.base != 0)..=below + self.own(stack.base).len();
        places.contains(&shared) && (1..=MAX_DEPTH).contains(&(shared + stack.own.len()))
    }

    pub fn push(&mut self, stack: &Stack) -> StackId {
        self.locations.extend_from_slice(&stack.own);
        self.branches.push(Branch { base: stack.base, shared: stack.shared, end: self.locations.len() });
        self.branches.len() as StackId - 1
    }

    /// Innermost first.
    pub fn locations(&self, stack: StackId) -> impl Iterator<Item = LocationId> {
        let runs = std::iter::successors(Some((stack, self.own(stack))), |&(stack, _)| {
            let Branch { base, shared, .. } = self.branches[stack as usize];
            (base != 0).then(|| (base, &self.own(base)[..(shared - self.branches[base as usize].shared) as usize]))
        });
        runs.flat_map(|(_, run)| run.iter().rev().copied())
    }

    fn own(&self, stack: StackId) -> &[LocationId] {
        &self.locations[self.branches[stack.saturating_sub(1) as usize].end..self.branches[stack as usize].end]
    }
}

/// Gives equal stacks one number.
#[derive(Default)]
pub struct StackInterner {
    stacks: Stacks,
    /// The stack that leaves another at a depth, by its location there. One that ends there has none.
    forks: FxHashMap<(StackId, u32, Option<LocationId>), StackId>,
}

impl StackInterner {
    pub fn into_stacks(self) -> Stacks {
        self.stacks
    }

    /// `locations` are outermost first. The stack comes back too if it is new.
    pub fn intern(&mut self, locations: &[LocationId]) -> (StackId, Option<Stack>) {
        let (mut base, mut depth) = (0, 0);
        loop {
            let (own, rest) = (self.stacks.own(base), &locations[depth..]);
            if own == rest {
                return (base, None);
            }
            depth += own.iter().zip(rest).take_while(|(a, b)| a == b).count();
            let fork = (base, depth as u32, locations.get(depth).copied());
            let Some(&next) = self.forks.get(&fork) else {
                let stack = Stack { base, shared: depth as u32, own: locations[depth..].into() };
                let id = self.stacks.push(&stack);
                self.forks.insert(fork, id);
                return (id, Some(stack));
            };
            base = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(wire::testing::seeded::config())]

        #[test]
        fn equal_stacks_get_one_number_and_all_read_back(given in vec(vec(0..3u32, 1..6), 1..40)) {
            let (mut interner, mut read, mut ids) = (StackInterner::default(), Stacks::default(), Vec::new());
            for locations in &given {
                let (id, new) = interner.intern(locations);
                if let Some(stack) = new {
                    prop_assert!(read.accepts(&stack));
                    prop_assert_eq!(read.push(&stack), id);
                }
                prop_assert!(read.locations(id).eq(locations.iter().rev().copied()));
                ids.push(id);
            }
            for (a, id) in given.iter().zip(&ids) {
                prop_assert!(given.iter().zip(&ids).all(|(b, other)| (a == b) == (id == other)));
            }
        }
    }
}
