//! Matches the methods of two selections, and judges each.

use super::change::Change;
use super::mismatch::mismatches;
use super::noise::{Noise, Pair};
use super::tally::{Row, Tally};
use crate::report::caveats::caveats;
use crate::report::labels::bytes;
use indexmap::IndexMap;
use profile::{Function, Selection};

pub struct Comparison<'a> {
    pub before: Selection<'a>,
    pub after: Selection<'a>,
    /// Every method of either side, real changes first, each group by size.
    pub changes: Vec<Change>,
    /// How the recordings differ in their making, then each side's caveats.
    pub warnings: Vec<String>,
    /// The factor by which the share of a typical method moved, because others changed.
    pub scale: f64,
    pub is_by_total: bool,
    /// If not, the changes are of shares.
    pub is_in_bytes: bool,
}

impl<'a> Comparison<'a> {
    /// Neither selection may be empty.
    pub fn new(before: Selection<'a>, after: Selection<'a>, is_by_total: bool) -> Self {
        let (tallies, mut methods) = ([&before, &after].map(Tally::of), IndexMap::<&Function, Pair<Row>>::new());
        for (side, tally) in tallies.iter().enumerate() {
            tally.rows.iter().for_each(|&(function, row)| methods.entry(function).or_default()[side] = row);
        }
        let has_one_unit = before.profile.event.is_some() && before.profile.event == after.profile.event;
        let growth = has_one_unit.then(|| after.total.weight as f64 / before.total.weight as f64);
        let rows: Vec<_> = methods.values().copied().collect();
        let noise = Noise::of(&rows, tallies.each_ref().map(|tally| tally.effective_samples), growth);
        let is_in_bytes = before.profile.weighs_bytes() && after.profile.weighs_bytes();
        let totals = [&before, &after].map(|side| side.total.weight as f64);
        let judge = |pair| if is_in_bytes { noise.judge_bytes(pair, totals) } else { noise.judge(pair) };
        let changes = methods.into_iter().map(|(function, rows)| Change {
            function: function.clone(),
            own: judge(rows.map(|row| row.own)),
            total: judge(rows.map(|row| row.total)),
        });
        let mut changes: Vec<_> = changes.collect();
        let size = |change: &Change| if is_by_total { change.total } else { change.own }.difference().abs();
        changes.sort_by(|one, other| other.is_real().cmp(&one.is_real()).then(size(other).total_cmp(&size(one))));

        let mut warnings = mismatches([&before, &after]);
        for (side, selection) in [("before", &before), ("after", &after)] {
            warnings.extend(caveats(selection).into_iter().map(|caveat| format!("{side}: {}", caveat.sentence)));
        }
        Self {
            before,
            after,
            changes,
            warnings,
            scale: if is_in_bytes { 1.0 } else { noise.scale },
            is_by_total,
            is_in_bytes,
        }
    }

    /// `CPU time of the whole JVMs: 7.83 s, then 8.56 s (+9.3%)`, or the bytes in all.
    pub fn totals(&self) -> Option<String> {
        let sides = [&self.before, &self.after];
        let growth = |before: f64, after: f64| format!("({:+.1}%)", 100.0 * (after / before - 1.0));
        if self.is_in_bytes {
            let [before, after] = sides.map(|side| side.total.weight);
            return Some(format!(
                "in all: {}, then {} {}",
                bytes(before),
                bytes(after),
                growth(before as f64, after as f64)
            ));
        }
        // It is not that of a range.
        let is_whole = sides.iter().all(|side| side.filter.from.or(side.filter.to).is_none());
        let [before, after] = sides.map(|side| side.profile.total_cpu_time().filter(|it| is_whole && !it.is_zero()));
        let (before, after) = (before?.as_secs_f64(), after?.as_secs_f64());
        Some(format!("CPU time of the whole JVMs: {before:.2} s, then {after:.2} s {}", growth(before, after)))
    }

    /// Says that no change is real, if that is so.
    pub fn no_real_change(&self) -> Option<String> {
        let noise = self.changes.iter().map(|it| it.own.noise.max(it.total.noise)).fold(0.0, f64::max);
        let reach = match self.is_in_bytes {
            true => format!("a method's bytes by up to {}", bytes(noise as u64)),
            false => format!("a share by up to {:.1} points", noise.min(100.0)),
        };
        (!self.changes.iter().any(Change::is_real))
            .then(|| format!("No real change. Noise can move {reach} in these runs."))
    }
}
