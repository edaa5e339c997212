//! The hottest chain of calls through a program's own methods.

use super::merged::merge;
use super::model::FunctionId;
use super::own_code::own_functions;
use super::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// The path ends where it has under this fraction of the samples with which it began.
const MIN_SHARE: u64 = 20;
/// It bounds the search for recursion.
const MAX_LENGTH: usize = 200;

#[derive(Clone, Copy)]
pub struct Step {
    /// In the whole path, from 0.
    pub place: usize,
    pub function: FunctionId,
    /// Under the steps before it, as samples of the average weight.
    pub samples: u64,
}

/// Outermost first. A method that recurs is there once. A long path keeps its ends, and the steps around its forks.
pub fn hottest_path(selection: &Selection, max_steps: usize) -> Vec<Step> {
    let path = whole_path(selection);
    let fall = |at: usize| {
        at.checked_sub(1).zip(path.get(at)).map_or(u64::MAX, |(above, it)| path[above].samples - it.samples)
    };
    let mut places: Vec<_> = (0..path.len()).collect();
    // Of steps that add nothing, the inner ones stay.
    places.sort_by_key(|&at| Reverse((fall(at).max(fall(at + 1) / 2), at)));
    places.truncate(max_steps);
    places.sort_unstable();
    places.into_iter().map(|at| path[at]).collect()
}

fn whole_path(selection: &Selection) -> Vec<Step> {
    let is_own = own_functions(selection.profile);
    let stacks = merge(selection, |frames, key| {
        for frame in frames.iter().filter(|frame| frame.kind.is_java() && is_own[frame.function as usize]) {
            if key.len() < MAX_LENGTH && !key.contains(&frame.function) {
                key.push(frame.function);
            }
        }
    });
    let stacks: Vec<_> = stacks.collect();
    // Those that have followed the path so far, each with its next function.
    let mut followers: Vec<_> = stacks.iter().map(|stack| (stack.key().peekable(), stack.samples)).collect();
    let mut path = Vec::<Step>::new();
    loop {
        let mut sums = FxHashMap::<FunctionId, u64>::default();
        for (functions, samples) in &mut followers {
            functions.peek().inspect(|&&function| *sums.entry(function).or_default() += *samples);
        }
        let hottest = sums.into_iter().max_by_key(|&(function, samples)| (samples, Reverse(function)));
        let least = path.first().map_or(0, |first| first.samples / MIN_SHARE);
        let Some((function, samples)) = hottest.filter(|&(_, samples)| samples > least) else { return path };
        followers.retain_mut(|(functions, _)| functions.next() == Some(function));
        path.push(Step { place: path.len(), function, samples });
    }
}
