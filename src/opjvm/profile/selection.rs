//! The samples of a profile that pass the user's filter.

use super::model::{Amount, Function, INCOMPLETE, Sample, StackId, ThreadId};
use super::tables::Profile;
use crate::escape::escape;

/// Texts are matched against names as reports show them, so that any part of a report can be pasted in.
#[derive(Clone, Default)]
pub struct Filter {
    /// Part of a thread's name or of the kernel's name for it, or its id.
    pub thread: Option<String>,
    /// Part of the name of a function on the stack.
    pub function: Option<String>,
}

pub struct Selection<'a> {
    pub profile: &'a Profile,
    pub filter: &'a Filter,
    pub total: Amount,
    /// The part of `total` whose stacks do not reach their root.
    pub incomplete: Amount,
    /// Whether each thread passes the filter.
    threads: Vec<bool>,
    /// What is selected of each stack.
    stacks: Vec<Amount>,
}

impl<'a> Selection<'a> {
    pub fn new(profile: &'a Profile, filter: &'a Filter) -> Self {
        let threads =
            matches(0..profile.threads.len() as ThreadId, &filter.thread, |id, text| thread_matches(profile, id, text));
        let functions = matches(profile.functions.iter(), &filter.function, function_matches);
        let mut stacks = vec![Amount::default(); profile.stacks.len()];
        for sample in profile.samples.iter().filter(|sample| threads[sample.thread as usize]) {
            stacks[sample.stack as usize] += sample.amount;
        }
        let (mut total, mut incomplete) = Default::default();
        for (stack, amount) in (0..).zip(&mut stacks).filter(|(_, amount)| amount.samples > 0) {
            if !profile.frames(stack).any(|frame| functions[frame.function as usize]) {
                *amount = Amount::default();
            }
            total += *amount;
            let outermost = profile.locations[profile.stacks.outermost(stack) as usize].frames[0];
            if profile.function(outermost.function).name == INCOMPLETE {
                incomplete += *amount;
            }
        }
        Self { profile, filter, total, incomplete, threads, stacks }
    }

    /// In the order of the recording.
    pub fn samples(&self) -> impl Iterator<Item = &'a Sample> {
        let is_selected =
            |sample: &&Sample| self.threads[sample.thread as usize] && self.stacks[sample.stack as usize].samples > 0;
        self.profile.samples.iter().filter(is_selected)
    }

    /// Each distinct stack once.
    pub fn stacks(&self) -> impl Iterator<Item = (StackId, Amount)> {
        (0..).zip(self.stacks.iter().copied()).filter(|(_, amount)| amount.samples > 0)
    }

    pub fn has_threads(&self) -> bool {
        self.threads.contains(&true)
    }

    /// An amount's share of the selection.
    pub fn percent(&self, part: Amount) -> f64 {
        100.0 * part.weight as f64 / self.total.weight.max(1) as f64
    }

    pub fn resampler(&self) -> Resampler {
        Resampler { total: self.total, remainder: u128::from(self.total.weight / 2) }
    }
}

fn matches<T>(items: impl Iterator<Item = T>, text: &Option<String>, is_match: impl Fn(T, &str) -> bool) -> Vec<bool> {
    let text = text.as_deref().map(escape);
    items.map(|item| text.as_ref().is_none_or(|text| is_match(item, text))).collect()
}

fn thread_matches(profile: &Profile, id: ThreadId, text: &str) -> bool {
    let thread = &profile.threads[id as usize];
    thread.name.contains(text) || profile.kernel_name(id).contains(text) || text.parse() == Ok(thread.tid)
}

/// Parameters count only when asked for: `String` must not match every method that takes one.
fn function_matches(function: &Function, text: &str) -> bool {
    function.name.contains(text) || text.contains('(') && (function.name.clone() + &function.parameters).contains(text)
}

/// Turns weights into whole samples of the average weight, for formats that have only counts.
///
/// What is rounded off is carried to the next call, so the counts add up to the selection's samples. Where all
/// samples weigh the same, they are the true counts.
pub struct Resampler {
    total: Amount,
    remainder: u128,
}

impl Resampler {
    pub fn samples(&mut self, weight: u64) -> u64 {
        let scaled = self.remainder + u128::from(weight) * u128::from(self.total.samples);
        self.remainder = scaled % u128::from(self.total.weight);
        (scaled / u128::from(self.total.weight)) as u64
    }
}
