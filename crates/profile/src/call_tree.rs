//! The call tree: stacks that begin with the same frames share those frames' nodes.
//!
//! A node holds a key for its frame. Whoever builds the tree chooses the keys, and so which frames count as the same.

use rustc_hash::FxHashMap;

/// Nodes are numbered as they are added, so a node's number is higher than its parent's.
pub type NodeId = u32;
/// The root stands for no frame. Its children are the outermost ones.
pub const ROOT: NodeId = 0;

pub struct CallTree {
    /// Each node's parent and key.
    nodes: Vec<(NodeId, u32)>,
    /// The nodes that do not directly follow their parents in `nodes`. Most nodes do, and so cost no hashing.
    forks: FxHashMap<(NodeId, u32), NodeId>,
}

/// The nodes, each followed by its descendants. Siblings are in the order in which they were added.
pub struct Preorder {
    /// In that order, from the root, which has depth 0.
    pub keys: Vec<u32>,
    pub depths: Vec<u32>,
    /// Where each of the tree's nodes is in that order.
    pub positions: Vec<NodeId>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self { nodes: vec![(ROOT, 0)], forks: FxHashMap::default() }
    }
}

impl CallTree {
    /// How many nodes it has besides the root.
    pub fn size(&self) -> usize {
        self.nodes.len() - 1
    }

    /// Adds a stack by its keys, outermost first, and returns the node of its innermost frame.
    pub fn add(&mut self, keys: impl IntoIterator<Item = u32>) -> NodeId {
        keys.into_iter().fold(ROOT, |parent, key| self.child(parent, key))
    }

    fn child(&mut self, parent: NodeId, key: u32) -> NodeId {
        let new = self.nodes.len() as NodeId;
        let child = match self.nodes.get(parent as usize + 1) {
            Some(&next) if next != (parent, key) => *self.forks.entry((parent, key)).or_insert(new),
            _ => parent + 1,
        };
        if child == new {
            self.nodes.push((parent, key));
        }
        child
    }

    /// Takes a value for each node, the root's first, and adds to each the values of all its descendants.
    fn totals<T: Copy + std::ops::AddAssign>(&self, mut values: Vec<T>) -> Vec<T> {
        for (node, &(parent, _)) in self.nodes.iter().enumerate().skip(1).rev() {
            let total = values[node];
            values[parent as usize] += total;
        }
        values
    }

    pub fn preorder(&self) -> Preorder {
        let count = self.nodes.len();
        let sizes = self.totals(vec![1; count]);
        let (mut keys, mut depths, mut positions) = (vec![0; count], vec![0; count], vec![ROOT; count]);
        // For each node, the position of its next child.
        let mut next_child = vec![1; count];
        for (node, &(parent, key)) in self.nodes.iter().enumerate().skip(1) {
            let (parent, position) = (parent as usize, next_child[parent as usize]);
            (positions[node], next_child[node], next_child[parent]) = (position, position + 1, position + sizes[node]);
            (keys[position as usize], depths[position as usize]) = (key, depths[positions[parent] as usize] + 1);
        }
        Preorder { keys, depths, positions }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    #[test]
    fn siblings_stay_in_the_order_of_their_arrival() {
        let mut tree = CallTree::default();
        let leaves = [&[7, 9][..], &[5], &[7, 8, 6], &[7]].map(|keys| tree.add(keys.iter().copied()));
        let Preorder { keys, depths, positions } = tree.preorder();
        assert_eq!((&keys[1..], &depths[1..]), (&[7, 9, 8, 6, 5][..], &[1, 2, 2, 3, 1][..]));
        assert_eq!(leaves.map(|leaf| positions[leaf as usize]), [2, 5, 4, 1]);
    }

    proptest! {
        #![proptest_config(wire::testing::seeded::config())]

        #[test]
        fn each_beginning_of_a_stack_is_one_node_that_counts_the_stacks_under_it(
            stacks in vec(vec(0..3u32, 1..6), 1..40),
        ) {
            let mut tree = CallTree::default();
            let leaves: Vec<_> = stacks.iter().map(|keys| tree.add(keys.iter().copied())).collect();
            let beginnings = stacks.iter().flat_map(|keys| (1..=keys.len()).map(|length| &keys[..length]));
            prop_assert_eq!(tree.size(), beginnings.collect::<BTreeSet<_>>().len());
            let mut own = vec![0; tree.size() + 1];
            leaves.iter().for_each(|&leaf| own[leaf as usize] += 1);
            let totals = tree.totals(own);
            for (keys, &leaf) in stacks.iter().zip(&leaves) {
                let path = std::iter::successors(Some(leaf), |&node| Some(tree.nodes[node as usize].0));
                let path = path.take_while(|&node| node != ROOT).map(|node| tree.nodes[node as usize].1);
                prop_assert!(path.eq(keys.iter().rev().copied()));
                prop_assert_eq!(totals[leaf as usize], stacks.iter().filter(|other| other.starts_with(keys)).count());
            }
        }
    }
}
