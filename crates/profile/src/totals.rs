//! A selection summed by function, source line, tier and thread.

use crate::kind::Mix;
use crate::model::{Amount, Thread};
use crate::selection::Selection;
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A function or a line.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub id: u32,
    /// Where it is the innermost frame, not counting an allocated class.
    pub own: Amount,
    /// Where it is anywhere on the stack.
    pub total: Amount,
    pub own_mix: Mix,
    /// By the innermost of its frames.
    pub total_mix: Mix,
    /// The last stack that was added to `total`, so that recursion counts once.
    last_stack: u32,
}

pub struct ThreadRow<'a> {
    pub thread: &'a Thread,
    /// The one that had most of its samples.
    pub kernel_name: &'a str,
    pub amount: Amount,
}

/// Each list has the hottest first, and only what has samples.
pub struct Totals<'a> {
    pub functions: Vec<Row>,
    pub lines: Vec<Row>,
    pub tiers: Vec<(String, Amount)>,
    pub threads: Vec<ThreadRow<'a>>,
}

impl<'a> Totals<'a> {
    pub fn of(selection: &Selection<'a>) -> Self {
        let profile = selection.profile;
        let rows = |count: usize| (0..count as u32).map(|id| Row { id, ..Row::default() }).collect::<Vec<_>>();
        let (mut functions, mut lines) = (rows(profile.functions.len()), rows(profile.lines.len()));
        for (stack, amount) in selection.stacks() {
            for (height, frame) in profile.code_frames(stack).enumerate() {
                let line = frame.line.map(|line| &mut lines[line as usize]);
                for row in [Some(&mut functions[frame.function as usize]), line].into_iter().flatten() {
                    if height == 0 {
                        row.own += amount;
                        row.own_mix.add(frame.kind, amount.samples);
                    }
                    if std::mem::replace(&mut row.last_stack, stack) != stack {
                        row.total += amount;
                        row.total_mix.add(frame.kind, amount.samples);
                    }
                }
            }
        }
        let tiers = sum_by_key(
            selection.stacks().filter_map(|(stack, amount)| Some((profile.code_frames(stack).next()?.tier(), amount))),
        );
        Self {
            functions: ranked(functions, |id| &profile.function(id).name),
            lines: ranked(lines, |id| (&profile.lines[id as usize].file, profile.lines[id as usize].number)),
            tiers: tiers.into_iter().map(|(tier, amount)| (tier.into(), amount)).collect(),
            threads: threads(selection),
        }
    }

    /// Of equal totals, the one with more of its own comes first.
    pub fn sort_by_total(&mut self) {
        for rows in [&mut self.functions, &mut self.lines] {
            rows.sort_by_key(|row| Reverse(row.total.weight));
        }
    }
}

fn threads<'a>(selection: &Selection<'a>) -> Vec<ThreadRow<'a>> {
    let (profile, mut rows) = (selection.profile, IndexMap::new());
    for (id, amount) in sum_by_key(selection.samples().map(|sample| (sample.thread, sample.amount))) {
        let (thread, kernel_name) = (&profile.threads[id as usize], profile.kernel_name(id));
        rows.entry(thread).or_insert(ThreadRow { thread, kernel_name, amount: Amount::default() }).amount += amount;
    }
    rows.sorted_by(|_, one, _, other| other.amount.weight.cmp(&one.amount.weight)).map(|(_, row)| row).collect()
}

fn ranked<K: Ord>(mut rows: Vec<Row>, tie_breaker: impl Fn(u32) -> K) -> Vec<Row> {
    rows.retain(|row| row.total.samples > 0);
    rows.sort_by_cached_key(|row| (Reverse((row.own.weight, row.total.weight)), tie_breaker(row.id)));
    rows
}

/// Largest first.
pub fn sum_by_key<K: Ord>(amounts: impl Iterator<Item = (K, Amount)>) -> Vec<(K, Amount)> {
    let mut sums = BTreeMap::<K, Amount>::new();
    amounts.for_each(|(key, amount)| *sums.entry(key).or_default() += amount);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, amount)| Reverse(amount.weight));
    sums
}
