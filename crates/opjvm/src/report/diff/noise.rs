//! How far two runs of one program may differ. `docs/performance.md` has the measurements behind the constants.

use super::change::Shares;
use super::tally::{Estimate, Row, STRAY_DIVISOR};
use std::f64::consts::FRAC_PI_2;

/// How often a whole comparison may find a change where there is none.
const FALSE_ALARMS: f64 = 0.05;
/// A smaller difference of shares is never real.
const MIN_DIFFERENCE: f64 = 0.01;
/// A smaller burst, such as one of the collector or the JIT, may fall into one run and miss the other by chance.
const MIN_SHARE_IN_ONE_RUN: f64 = 0.05;
/// The relative variance that no number of samples removes from a method's vote on the scale.
const VOTE_VARIANCE: f64 = 0.01;
/// The scatter is measured on methods with so many samples of their own, if there are so many of them.
const MIN_SCATTER_SAMPLES: f64 = 20.0;
const MIN_SCATTER_METHODS: usize = 12;
/// Scatter has long tails.
const SCATTER_MARGIN: f64 = 3.0;
/// The JIT can move a whole hot spot to the smallest method, which therefore scatters like one with this share.
const HOT_SPOT: f64 = 0.1;
/// Counting noise can hide it, but time that is spread over many methods always has this much.
const MIN_SCATTER: f64 = 0.0003;
/// However unlike the runs are, a very large change must show.
const MAX_SCATTER: f64 = 0.005;
/// The JIT's escape analysis sets in at another moment in each run, so a method's bytes may differ by this part.
pub const MIN_CHANGE_OF_BYTES: f64 = 0.05;

/// Before and after.
pub type Pair<T> = [T; 2];

pub struct Noise {
    samples: Pair<f64>,
    /// In standard deviations.
    threshold: f64,
    /// The factor by which the share of a method that did not change has moved.
    pub scale: f64,
    /// The furthest from 1 that it may truly be.
    far_scale: f64,
    /// The variance between runs, as a multiple of `share * (1 - share)`.
    scatter: f64,
}

impl Noise {
    /// `growth` is the later selection's weight over the earlier one's, if they have one unit.
    pub fn of(rows: &[Pair<Row>], samples: Pair<f64>, growth: Option<f64>) -> Self {
        let own: Vec<_> = rows.iter().map(|pair| pair.map(|row| row.own)).collect();
        let totals = rows.iter().map(|pair| pair.map(|row| row.total));
        let can_be_real = |pair: &Pair<Estimate>| pair.iter().any(|it| it.share >= MIN_DIFFERENCE);
        let tests = own.iter().copied().chain(totals).filter(can_be_real).count().max(1);
        // Bonferroni's correction, with exp(-z²/2) as a bound on both tails of the normal distribution.
        let threshold = (2.0 * (tests as f64 / FALSE_ALARMS).ln()).sqrt();
        let (scale, error) = scale(&own, samples, growth);
        let far_scale = scale * scale.ln().clamp(-2.0 * error, 2.0 * error).exp();
        let noise = Self { samples, threshold, scale, far_scale, scatter: 0.0 };
        Self { scatter: noise.measure_scatter(&own), ..noise }
    }

    /// A change is real if it is so both as it stands and beside what became of the other methods.
    pub fn judge(&self, pair: Pair<Estimate>) -> Shares {
        let [before, after] = pair.map(|it| it.share);
        let between_runs = self.scatter * binomial_variance(((before + after) / 2.0).clamp(HOT_SPOT, 1.0 - HOT_SPOT));
        let noise = (self.threshold * (self.within_runs(pair) + between_runs).sqrt()).max(MIN_DIFFERENCE);
        let unchanged = before * self.far_scale;
        let is_real = after > before.max(unchanged) + noise || after < before.min(unchanged) - noise;
        Shares { before: 100.0 * before, after: 100.0 * after, is_real, noise: 100.0 * noise }
    }

    /// Bytes are compared as they are, since a leak that doubles may keep its share. `totals` are the selections' bytes.
    pub fn judge_bytes(&self, pair: Pair<Estimate>, totals: Pair<f64>) -> Shares {
        let [before, after] = [0, 1].map(|side| (pair[side].share * totals[side]).round());
        let least = (MIN_CHANGE_OF_BYTES * before.max(after)).max(MIN_DIFFERENCE * totals[0].max(totals[1]));
        let noise = (self.threshold * (pair[0].variance_of_bytes + pair[1].variance_of_bytes).sqrt()).max(least);
        Shares { before, after, is_real: (after - before).abs() > noise, noise }
    }

    /// The variance of a difference: that of counting, or more where samples came in bursts.
    fn within_runs(&self, [before, after]: Pair<Estimate>) -> f64 {
        let [n, m] = self.samples;
        let (less, more) = (before.share.min(after.share), before.share.max(after.share));
        // Bursts explain why a method has more or less, but not why it is all but absent from one run.
        let is_in_one_run = more >= MIN_SHARE_IN_ONE_RUN && less <= more / STRAY_DIVISOR as f64;
        let of_bursts = |it: Estimate| if is_in_one_run { 0.0 } else { it.variance };
        let apart = (binomial_variance(before.share) / n).max(of_bursts(before))
            + (binomial_variance(after.share) / m).max(of_bursts(after));
        // A share of 0 in a few samples is not known exactly.
        apart.max(binomial_variance((before.share * n + after.share * m) / (n + m)) * (1.0 / n + 1.0 / m))
    }

    /// The JIT's choices move time both ways, and a change in the program mostly one way. So the quieter way counts.
    fn measure_scatter(&self, own: &[Pair<Estimate>]) -> f64 {
        let ([n, m], mut by_direction) = (self.samples, [Vec::new(), Vec::new()]);
        for [before, after] in own {
            if before.share * n + after.share * m >= MIN_SCATTER_SAMPLES {
                let moved = after.share - before.share * self.scale;
                let excess = moved.powi(2) / ((before.share + after.share) / 2.0) - (1.0 / n + 1.0 / m);
                by_direction[usize::from(moved > 0.0)].push(excess);
            }
        }
        let methods = by_direction[0].len() + by_direction[1].len();
        if methods < MIN_SCATTER_METHODS {
            return 0.0;
        }
        let [down, up] = by_direction.map(|mut excesses| {
            excesses.sort_by(|one, other| other.total_cmp(one));
            // The largest may be real, as when a method is renamed, so it counts as the second does.
            let limit = excesses.get(1).copied().unwrap_or(0.0);
            excesses.iter().map(|excess| excess.min(limit)).sum::<f64>()
        });
        (SCATTER_MARGIN * 2.0 * down.min(up) / methods as f64).clamp(MIN_SCATTER * tail(own), MAX_SCATTER)
    }
}

/// The share that lies outside the few hottest methods.
fn tail(own: &[Pair<Estimate>]) -> f64 {
    let mut shares: Vec<_> = own.iter().map(|[before, after]| (before.share + after.share) / 2.0).collect();
    shares.sort_by(|one, other| other.total_cmp(one));
    shares.iter().skip(MIN_SCATTER_METHODS).sum()
}

fn binomial_variance(share: f64) -> f64 {
    share * (1.0 - share)
}

/// The median of the methods' ratios, and its relative error. No single method has votes enough to decide.
fn scale(own: &[Pair<Estimate>], [n, m]: Pair<f64>, growth: Option<f64>) -> (f64, f64) {
    let shares = own.iter().map(|pair| pair.map(|it| it.share)).filter(|pair| pair.iter().all(|&share| share > 0.0));
    let mut ratios: Vec<_> =
        shares.map(|[before, after]| (after / before, 1.0 / (before * n) + 1.0 / (after * m))).collect();
    // A median varies more than a mean, by this factor.
    let error = (FRAC_PI_2 / ratios.iter().fold(f64::MIN_POSITIVE, |sum, (_, variance)| sum + 1.0 / variance)).sqrt();
    // Half a vote is for a method that takes as long as it did. Between two methods, nothing else could tell.
    ratios.extend(growth.map(|growth| (1.0 / growth, VOTE_VARIANCE)));
    ratios.sort_by(|one, other| one.0.total_cmp(&other.0));
    let vote = |&(_, variance): &(f64, f64)| 1.0 / (variance + VOTE_VARIANCE);
    let mut rest = ratios.iter().map(vote).sum::<f64>() / 2.0;
    let median = ratios.iter().find(|ratio| {
        rest -= vote(ratio);
        rest <= 0.0
    });
    (median.map_or(1.0, |&(ratio, _)| ratio), error)
}
