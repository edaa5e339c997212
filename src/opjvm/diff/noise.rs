//! How far two runs of one program may differ. `docs/diff.md` gives the reasons.

use super::change::Shares;
use super::tally::{Estimate, Row};

/// How often a whole comparison may find a change where there is none.
const FALSE_ALARMS: f64 = 0.05;
/// A smaller difference of shares is never real.
const MIN_DIFFERENCE: f64 = 0.005;

/// Before and after.
pub type Pair<T> = [T; 2];

pub struct Noise {
    samples: Pair<f64>,
    /// In standard deviations.
    threshold: f64,
    /// What became of the share of a method that did not change.
    pub scale: f64,
}

impl Noise {
    pub fn of(rows: &[Pair<Row>], samples: Pair<f64>) -> Self {
        let pairs = rows.iter().flat_map(|pair| [pair.map(|row| row.own), pair.map(|row| row.total)]);
        let tests = pairs.filter(|pair| pair.iter().any(|it| it.share >= MIN_DIFFERENCE)).count().max(1);
        let threshold = (2.0 * (tests as f64 / FALSE_ALARMS).ln()).sqrt();
        let mut ratios: Vec<_> = (rows.iter().map(|pair| pair.map(|row| row.own.share)))
            .filter(|[before, after]| *before > 0.0 && *after > 0.0)
            .map(|[before, after]| {
                (after / before, 1.0 / (1.0 / (before * samples[0]) + 1.0 / (after * samples[1]) + 0.01))
            })
            .collect();
        ratios.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut rest = ratios.iter().map(|it| it.1).sum::<f64>() / 2.0;
        let scale = ratios
            .iter()
            .find(|it| {
                rest -= it.1;
                rest <= 0.0
            })
            .map_or(1.0, |it| it.0);
        Self { samples, threshold, scale }
    }

    pub fn judge(&self, pair: Pair<Estimate>) -> Shares {
        let ([before, after], [n, m]) = (pair.map(|it| it.share), self.samples);
        let binomial = |share: f64, samples: f64| share * (1.0 - share) / samples;
        let pooled = (before * n + after * m) / (n + m);
        let apart = binomial(before, n).max(pair[0].variance) + binomial(after, m).max(pair[1].variance);
        let variance = apart.max(binomial(pooled, n) + binomial(pooled, m));
        let noise = (self.threshold * variance.sqrt()).max(MIN_DIFFERENCE);
        let displaced = before * self.scale;
        let is_real = after > before.max(displaced) + noise || after < before.min(displaced) - noise;
        Shares { before: 100.0 * before, after: 100.0 * after, is_real, noise: 100.0 * noise }
    }
}
