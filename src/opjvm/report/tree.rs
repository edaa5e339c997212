//! The call tree that a flame graph draws. A method's compilations and inlined copies under one caller are one node.

use super::category::{Category, Mix};
use super::scan::{Input, Scan};
use super::stacks::{Stack, Stacks};
use anyhow::Result;
use std::cmp::Reverse;

/// A node with less than this part of the samples is far narrower than a pixel.
const NARROWEST: u64 = 10_000;
/// And one with this part is about a pixel wide.
const A_PIXEL: u64 = 1000;
const DEPTH_OF_A_SCREEN: usize = 36;
/// A browser slows down beyond this.
pub const MOST_NODES: usize = 20_000;
/// inferno takes each node with its whole path, so the sum of their depths decides its memory.
const MOST_PATH_FRAMES: usize = 1_000_000;
/// Parts a packed stack's methods, which are numbered from 1, from their categories.
const DIVIDER: u32 = 0;

pub struct Node {
    pub method: u32,
    pub depth: usize,
    pub mix: Mix,
    /// The samples to its left.
    start: u64,
}

pub struct Tree {
    pub scan: Scan,
    /// The widest nodes. Each is followed by its descendants.
    pub nodes: Vec<Node>,
    /// It does not fit a screen, even without its hairlines.
    pub is_tall: bool,
}

impl Tree {
    pub fn collect(input: &Input) -> Result<Self> {
        let mut stacks = Stacks::default();
        let scan = input.scan(|catalog, sample| {
            // Interpreted methods have no names, so a tower of them would only push the rest off the screen.
            let is_interpreted = |frame: u32| catalog.place(frame).category == Category::Interpreter;
            let runs = sample.stack.chunk_by(move |&outer, &inner| is_interpreted(outer) && is_interpreted(inner));
            let places = runs.map(|run| catalog.place(run[0]));
            let methods = places.clone().map(|place| place.method + 1);
            stacks.add(methods.chain([DIVIDER]).chain(places.map(|place| place.category as u32)), sample.count);
        })?;
        let mut nodes = widest(merge(stacks.into_sorted(), scan.kept.div_ceil(NARROWEST)));
        let is_tall = nodes.iter().any(|node| node.depth > DEPTH_OF_A_SCREEN && node.mix.total() > scan.kept / A_PIXEL);
        nodes.retain(|node| is_tall || node.depth <= DEPTH_OF_A_SCREEN);
        Ok(Self { scan, nodes, is_tall })
    }
}

/// The nodes that have at least `least` samples.
fn merge(stacks: Vec<Stack>, least: u64) -> Vec<Node> {
    let (mut nodes, mut path, mut methods) = (Vec::new(), Vec::<Node>::new(), Vec::new());
    let is_wide = |node: &Node| node.mix.total() >= least;
    let mut start = 0;
    for stack in stacks {
        let mut numbers = stack.numbers();
        methods.clear();
        methods.extend(numbers.by_ref().take_while(|&number| number != DIVIDER).map(|number| number - 1));
        let shared = path.iter().zip(&methods).take_while(|&(node, &method)| node.method == method).count();
        nodes.extend(path.drain(shared..).filter(is_wide));
        let further = methods.iter().enumerate().skip(shared);
        path.extend(further.map(|(depth, &method)| Node { method, depth, mix: Mix::default(), start }));
        for (node, category) in path.iter_mut().zip(numbers) {
            node.mix.add(Category::ALL[category as usize], stack.count);
        }
        start += stack.count;
    }
    nodes.extend(path.into_iter().filter(is_wide));
    nodes
}

fn widest(mut nodes: Vec<Node>) -> Vec<Node> {
    // A parent is at least as wide as its child, so it is never cut before it.
    nodes.sort_by_cached_key(|node| (Reverse(node.mix.total()), node.depth, node.start));
    let mut frames = 0;
    let fits = |node: &Node| {
        frames += node.depth;
        frames <= MOST_PATH_FRAMES
    };
    let mut nodes: Vec<_> = nodes.into_iter().take(MOST_NODES).take_while(fits).collect();
    nodes.sort_unstable_by_key(|node| (node.start, node.depth));
    nodes
}
