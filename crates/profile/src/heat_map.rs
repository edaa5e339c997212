//! An event's weight in short cells of time, set in columns of a round length, so that what recurs makes a pattern.

use crate::model::Sample;
use crate::selection::Selection;
use crate::tables::Profile;
use std::ops::Range;

const MILLISECOND: u64 = 1_000_000;
/// The milliseconds of a cell and the cells of a column, for columns of 1 s, 5 s, 15 s, a minute, 10 minutes and an hour.
const LAYOUTS: [(u64, u64); 6] = [(20, 50), (100, 50), (250, 60), (1000, 60), (10_000, 60), (60_000, 60)];
/// A day's minutes fit.
const MAX_COLUMNS: u64 = 1500;

#[derive(Clone)]
pub struct HeatMap {
    /// Of the first cell, on the samples' clock.
    pub start: u64,
    /// Of each cell, in nanoseconds.
    pub cell_length: u64,
    pub cells_in_column: u64,
    /// In the order of time. By the wall clock they are only of threads that were held up, since all threads together
    /// always have the same.
    pub weights: Vec<u64>,
}

impl HeatMap {
    /// `None` if the samples have no times.
    pub fn of(selection @ Selection { profile, filter, .. }: &Selection) -> Option<Self> {
        if let Some(exact) = profile.unthinned_heat_map.as_ref().filter(|_| filter.limits_only_time()) {
            return Some(exact.clone());
        }
        let origin = if profile.is_store { 0 } else { *profile.times.as_ref()?.start() };
        let mut map = Self::empty(selection.period()?, origin);
        map.add(profile, selection.samples());
        Some(map)
    }

    /// Its columns begin a whole number of their lengths after `origin`.
    pub(crate) fn empty(period: Range<u64>, origin: u64) -> Self {
        let length = period.end.saturating_sub(period.start);
        let mut layouts = LAYOUTS.into_iter().map(|(cell, cells)| (cell * MILLISECOND, cells));
        let (cell_length, cells_in_column) = layouts
            .find(|(cell, cells)| length / (cell * cells) < MAX_COLUMNS)
            .unwrap_or((length / MAX_COLUMNS / 60, 60));
        let start = period.start - period.start.saturating_sub(origin) % (cell_length * cells_in_column);
        let cells = period.end.saturating_sub(start) / cell_length + 1;
        Self { start, cell_length, cells_in_column, weights: vec![0; cells as usize] }
    }

    pub(crate) fn add(&mut self, profile: &Profile, samples: impl Iterator<Item = Sample>) {
        let is_held_up = |it: &Sample| !profile.is_running(it.stack) && !profile.is_asleep(it.stack);
        for sample in samples.filter(|sample| !profile.is_by_wall_clock() || is_held_up(sample)) {
            let Some(span) = profile.span(&sample) else { continue };
            let [start, end] = [span.start, span.end].map(|time| time.saturating_sub(self.start));
            let (first, last) = (start / self.cell_length, end / self.cell_length);
            for (cell, weight) in (first..=last).zip(self.weights.iter_mut().skip(first as usize)) {
                let overlap = end.min((cell + 1).saturating_mul(self.cell_length)) - start.max(cell * self.cell_length);
                let part = if span.is_empty() { sample.amount.weight } else { overlap * profile.thread_count(&sample) };
                *weight = weight.saturating_add(part);
            }
        }
    }
}
