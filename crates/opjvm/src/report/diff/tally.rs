//! Each function's share of one selection, and how steady that share was.

use profile::{Function, Kind, Sample, Selection};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A selection is cut into so many stretches of time, of equal weight.
const SLICES: usize = 20;
/// A method that runs in fewer adjacent slices is a burst.
const MIN_PHASE: usize = 4;
/// A slice with a method's fullest one divided by this, or less, is no part of its phase.
pub const STRAY_DIVISOR: u64 = 20;
/// One run cannot show how a phase's length varies, so its relative deviation is taken to be this.
const PHASE_SPREAD: f64 = 0.05;

/// A fraction of a selection.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub share: f64,
    /// From the differences between slices. 0 if the samples have no times.
    pub variance: f64,
    /// Of its bytes, from their sampling alone.
    pub variance_of_bytes: f64,
}

#[derive(Clone, Copy, Default)]
pub struct Row {
    pub own: Estimate,
    pub total: Estimate,
}

pub struct Tally<'a> {
    pub rows: Vec<(&'a Function, Row)>,
    /// As many samples of equal weight would be as precise.
    pub effective_samples: f64,
}

#[derive(Clone, Copy, Default)]
struct Weights {
    own: [u64; SLICES],
    total: [u64; SLICES],
    own_variance: f64,
    total_variance: f64,
    /// What was last added to `total`, so that recursion counts once.
    last_counted: Option<(u32, usize)>,
}

impl<'a> Tally<'a> {
    pub fn of(selection: &Selection<'a>) -> Self {
        let (profile, mut whole) = (selection.profile, [0; SLICES]);
        let mut functions = vec![Weights::default(); profile.functions.len()];
        for (key @ (stack, slice), (weight, variance)) in sliced(selection) {
            whole[slice] += weight;
            let own_height = profile.frames(stack).position(|frame| frame.kind != Kind::Class);
            for (height, frame) in profile.frames(stack).enumerate() {
                let weights = &mut functions[frame.function as usize];
                if Some(height) == own_height {
                    weights.own[slice] += weight;
                    weights.own_variance += variance;
                }
                if weights.last_counted.replace(key) != Some(key) {
                    weights.total[slice] += weight;
                    weights.total_variance += variance;
                }
            }
        }
        let rows = profile.functions.iter().zip(&functions).filter(|(_, weights)| weights.last_counted.is_some());
        let rows = rows.map(|(function, weights)| {
            let own = estimate(&weights.own, &whole, weights.own_variance);
            (function, Row { own, total: estimate(&weights.total, &whole, weights.total_variance) })
        });
        let squares = selection.samples().map(|it| (it.amount.weight as f64).powi(2) / it.amount.samples as f64);
        Self {
            rows: rows.collect(),
            effective_samples: (selection.total.weight as f64).powi(2) / squares.sum::<f64>().max(1.0),
        }
    }
}

/// The weight of each stack in each slice, and the variance of its bytes. Samples without times are all in the first.
fn sliced(selection: &Selection) -> FxHashMap<(u32, usize), (u64, f64)> {
    let mut samples: Vec<Sample> = selection.samples().collect();
    samples.sort_by_key(|sample| sample.time);
    let (mut weights, mut earlier) = (FxHashMap::default(), 0);
    for sample in samples {
        let slice = sample.time.map_or(0, |_| earlier * SLICES as u128 / u128::from(selection.total.weight));
        let (weight, variance) = weights.entry((sample.stack, slice as usize)).or_insert((0, 0.0));
        *weight += sample.amount.weight;
        // An object is sampled with the chance size / weight. So a large one, which is never missed, adds no variance.
        let unseen = sample.amount.weight.saturating_sub(selection.profile.object_size(&sample).unwrap_or(0));
        *variance += sample.amount.weight as f64 * unseen as f64;
        earlier += u128::from(sample.amount.weight);
    }
    weights
}

/// Only neighbours are compared, since a slow drift such as a warm-up is the same in the next run.
fn estimate(part: &[u64; SLICES], whole: &[u64; SLICES], variance_of_bytes: f64) -> Estimate {
    let sum = whole.iter().sum::<u64>() as f64;
    let share = part.iter().sum::<u64>() as f64 / sum;
    let excess = |slice: usize| (part[slice] as f64 - share * whole[slice] as f64) / sum;
    let variance = |steps: Range<usize>| {
        let squares: f64 = steps.map(|slice| (excess(slice) - excess(slice - 1)).powi(2)).sum();
        squares / 2.0 * SLICES as f64 / (SLICES - 1) as f64
    };
    // A phase's start and end are no noise: the next run has them too.
    let of_phase = |slices: Range<usize>| {
        variance(slices.start + 2..slices.end - 1) + (PHASE_SPREAD * share * (1.0 - share)).powi(2)
    };
    Estimate { share, variance: phase(part).map_or_else(|| variance(1..SLICES), of_phase), variance_of_bytes }
}

/// The slices of a method that runs in one long stretch, and hardly at all outside it.
fn phase(part: &[u64; SLICES]) -> Option<Range<usize>> {
    let stray = part.iter().max()? / STRAY_DIVISOR;
    let runs = |&weight: &u64| weight > stray;
    let slices = part.iter().position(runs)?..part.iter().rposition(runs)? + 1;
    ((MIN_PHASE..SLICES).contains(&slices.len()) && part[slices.clone()].iter().all(runs)).then_some(slices)
}
