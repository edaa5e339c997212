//! The boxes of a flame graph: the call tree by function. A method's compilations and inlined copies under one caller
//! are one node.

use crate::kind::{Kind, Mix};
use crate::merged::merge;
use crate::model::{Frame, FunctionId};
use crate::selection::Selection;

/// In a stack's key it follows the functions, which are numbered from 1 there, and comes before their kinds.
const DIVIDER: u32 = 0;

pub struct Node {
    /// In the order of these, each node is followed by its descendants.
    pub id: usize,
    pub function: FunctionId,
    /// An outermost frame has 0.
    pub depth: usize,
    pub mix: Mix,
}

/// The nodes that have at least `min_samples`, in the order of their ids.
pub fn nodes(selection: &Selection, min_samples: u64) -> Vec<Node> {
    // A tower of frames that are all called `Interpreter` would only push the rest off the screen.
    let is_nameless = |frame: &Frame| {
        frame.kind == Kind::Interpreter && selection.profile.function(frame.function).parameters.is_empty()
    };
    let merged = merge(selection, |frames, key| {
        let frames = frames.chunk_by(|outer, inner| is_nameless(outer) && is_nameless(inner)).map(|run| run[0]);
        let frames: Vec<_> = frames.collect();
        key.extend(frames.iter().map(|frame| frame.function + 1).chain([DIVIDER]));
        key.extend(frames.iter().map(|frame| frame.kind as u32));
    });

    // Stacks that begin alike come together, so a node is whole once a stack has parted from it.
    let (mut nodes, mut path, mut ids) = (Vec::new(), Vec::<Node>::new(), 0..);
    let is_wide = |node: &Node| node.mix.total() >= min_samples;
    for stack in merged {
        let mut key = stack.key();
        let functions = Vec::from_iter(key.by_ref().take_while(|&number| number != DIVIDER).map(|number| number - 1));
        let shared = path.iter().zip(&functions).take_while(|&(node, &function)| node.function == function).count();
        nodes.extend(path.drain(shared..).filter(is_wide));
        let new = (shared..functions.len()).zip(&mut ids);
        path.extend(new.map(|(depth, id)| Node { id, function: functions[depth], depth, mix: Mix::default() }));
        path.iter_mut().zip(key).for_each(|(node, kind)| node.mix.add(kind.into(), stack.samples));
    }
    nodes.extend(path.into_iter().filter(is_wide));
    nodes.sort_unstable_by_key(|node| node.id);
    nodes
}
