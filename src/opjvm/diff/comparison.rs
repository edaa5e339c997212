//! Matches the methods of two selections, and judges each.

use super::change::Change;
use super::noise::{Noise, Pair};
use super::tally::{Row, Tally};
use crate::profile::{Function, Selection};
use indexmap::IndexMap;

pub struct Comparison<'a> {
    pub before: Selection<'a>,
    pub after: Selection<'a>,
    /// Every method of either side, with the largest change first.
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}

impl<'a> Comparison<'a> {
    pub fn new(before: Selection<'a>, after: Selection<'a>) -> Self {
        let (tallies, mut methods) = ([&before, &after].map(Tally::of), IndexMap::<&Function, Pair<Row>>::new());
        for (side, tally) in tallies.iter().enumerate() {
            tally.rows.iter().for_each(|&(function, row)| methods.entry(function).or_default()[side] = row);
        }
        let noise = Noise::of(&methods.values().copied().collect::<Vec<_>>(), tallies.each_ref().map(|it| it.samples));
        let changes = methods.into_iter().map(|(function, rows)| Change {
            function: function.clone(),
            own: noise.judge(rows.map(|row| row.own)),
            total: noise.judge(rows.map(|row| row.total)),
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by(|one, other| other.own.difference().abs().total_cmp(&one.own.difference().abs()));
        Self { before, after, changes, warnings: Vec::new() }
    }
}
