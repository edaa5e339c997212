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
    pub function: FunctionId,
    /// Under the steps before it, as samples of the average weight.
    pub samples: u64,
}

/// Outermost first. A method that recurs is there once. A long path keeps its ends, and the steps at which it forks.
pub fn hottest_path(selection: &Selection, max_steps: usize) -> Vec<Step> {
    let mut path = whole_path(selection);
    while path.len() > max_steps.max(2) {
        let fall = |at: usize| path[at - 1].samples - path[at].samples;
        // Of steps that add nothing, the outer ones go first.
        path.remove((1..path.len() - 1).min_by_key(|&at| fall(at)).unwrap_or(1));
    }
    path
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
        path.push(Step { function, samples });
    }
}
