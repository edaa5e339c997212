//! Tells a leak from a cache that has filled, by the bytes that a site has held over time.
//!
//! Ages cannot do that: a cache that evicts has only young objects, and one that was filled once only old ones.

const MIN_POINTS: usize = 4;
/// In standard deviations: how far sampling alone can move a site's bytes.
const CHANCE: f64 = 3.0;
/// A level site has gained so many standard deviations less than a leak of its size would have.
const SHORT_OF_A_LEAK: f64 = 2.0;
/// A change within this part of a site's bytes leaves it level.
const LEVEL_TOLERANCE: f64 = 0.05;
/// As a part of the history: the shortest stretch that shows a site to be level, and one that shows it to grow.
const MIN_LEVEL_STRETCH: f64 = 1.0 / 3.0;
const MIN_GROWING_STRETCH: f64 = 0.1;
/// Growth is steady if each of the last two quarters has this part of their common rate.
const MIN_STEADINESS: f64 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    /// On the samples' clock.
    pub time: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trend {
    /// Steadily, through the later half of the history.
    Grows {
        bytes_per_second: f64,
    },
    Level {
        since: u64,
    },
    /// It has lost more at some time than sampling explains.
    Varies,
    /// The history has too few points for a verdict.
    TooShort,
    /// The samples are too few for a verdict, or the growth too uneven.
    Unclear,
}

/// `history` rises in time. `objects` are the site's samples in the last census, each at the time of its allocation.
/// `origin` is the start of the recording.
pub(crate) fn trend(history: &[Point], objects: &[Point], origin: u64) -> Trend {
    let (&[first, .., end], MIN_POINTS..) = (history, history.len()) else { return Trend::TooShort };
    let sum = |power| objects.iter().map(|object| (object.bytes as f64).powi(power)).sum::<f64>();
    let series = Series { history, objects, end, length: seconds(first.time, end.time), weight: sum(2) / sum(1) };
    (series.growth().map(|bytes_per_second| Trend::Grows { bytes_per_second }))
        .or_else(|| series.level_since(origin).map(|since| Trend::Level { since }))
        .unwrap_or(if series.has_fallen() { Trend::Varies } else { Trend::Unclear })
}

struct Series<'a> {
    history: &'a [Point],
    objects: &'a [Point],
    end: Point,
    /// In seconds.
    length: f64,
    /// Of the sample that a typical byte is in.
    weight: f64,
}

impl Series<'_> {
    /// The variance of the change from `point` to the end. Objects that were held all the while add none.
    fn variance(&self, point: Point) -> f64 {
        let kept: u64 = self.objects.iter().filter(|it| it.time <= point.time).map(|it| it.bytes).sum();
        let kept = kept.min(point.bytes).min(self.end.bytes);
        let [freed, new] = [point, self.end].map(|it| (it.bytes - kept) as f64);
        self.weight * (freed + new)
    }

    fn gain_since(&self, point: Point) -> f64 {
        self.end.bytes as f64 - point.bytes as f64
    }

    /// The place of the point that is nearest to the middle of the time from one place to the end, and before `limit`.
    fn halfway(&self, from: usize, limit: usize) -> Option<usize> {
        let middle = self.history[from].time.midpoint(self.end.time);
        (from + 1..limit).min_by_key(|&place| self.history[place].time.abs_diff(middle))
    }

    /// Dead objects pile up in an old generation until that is collected. So only bytes that never went again count
    /// as steady growth, and the end must be above every earlier peak.
    fn growth(&self) -> Option<f64> {
        let half = self.halfway(0, self.history.len() - 2)?;
        let quarter = self.halfway(half, self.history.len() - 1)?;
        let floor = |place: usize| {
            let bytes = self.history[place..].iter().fold(u64::MAX, |least, it| least.min(it.bytes));
            Point { bytes, ..self.history[place] }
        };
        let rate = |from: Point, to: Point| (to.bytes - from.bytes) as f64 / seconds(from.time, to.time);
        let [start, middle] = [half, quarter].map(floor);
        let is_steady = |(from, to): (Point, Point)| {
            seconds(from.time, to.time) >= MIN_GROWING_STRETCH * self.length
                && rate(from, to) >= MIN_STEADINESS * rate(start, self.end)
        };
        let peak = *self.history[..=half].iter().max_by_key(|it| it.bytes)?;
        let is_real = self.gain_since(peak) > CHANCE * self.variance(peak).sqrt();
        (is_real && [(start, middle), (middle, self.end)].into_iter().all(is_steady)).then(|| rate(start, self.end))
    }

    fn level_since(&self, origin: u64) -> Option<u64> {
        let is_level = |&&point: &&Point| {
            let tolerance = (CHANCE * self.variance(point).sqrt()).max(LEVEL_TOLERANCE * self.end.bytes as f64);
            self.gain_since(point).abs() <= tolerance
        };
        let stretch = &self.history[self.history.len() - self.history.iter().rev().take_while(is_level).count()..];
        // With few samples a leak stays within the tolerance too. The stretch's first point may still be on the slope.
        let rules_out_a_leak = |&point: &Point| {
            let time = seconds(point.time, self.end.time);
            let leaked = self.end.bytes as f64 * time / seconds(origin, self.end.time);
            let deviation = self.variance(point).max(self.weight * leaked).sqrt();
            time >= MIN_LEVEL_STRETCH * self.length
                && leaked - self.gain_since(point).max(0.0) > SHORT_OF_A_LEAK * deviation
        };
        stretch.iter().take(2).any(rules_out_a_leak).then(|| stretch[0].time)
    }

    fn has_fallen(&self) -> bool {
        let mut peak = 0.0_f64;
        self.history.iter().map(|point| point.bytes as f64).any(|bytes| {
            peak = peak.max(bytes);
            peak - bytes > (CHANCE * (self.weight * (peak + bytes)).sqrt()).max(LEVEL_TOLERANCE * peak)
        })
    }
}

fn seconds(from: u64, to: u64) -> f64 {
    to.saturating_sub(from) as f64 / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hash::{DefaultHasher, Hash, Hasher};

    const WEIGHT: u64 = 1 << 19;
    const RUNS: usize = 200;

    /// Twenty seconds with a point in each. `rate` samples are taken in a second, at random moments, and each is held
    /// until the second that `death` gives for its birth.
    fn simulated(seed: usize, rate: f64, death: fn(f64) -> f64) -> Trend {
        let (mut hasher, mut now) = (DefaultHasher::new(), 0);
        let births = std::iter::repeat_with(|| {
            seed.hash(&mut hasher);
            now += (-(hasher.finish() as f64 / u64::MAX as f64).ln() / rate * 1e9) as u64;
            now
        });
        let births: Vec<_> = births.take_while(|&time| time < 20_000_000_000).collect();
        let held = |time: u64| {
            let is_held = move |&&birth: &&u64| birth <= time && death(seconds(0, birth)) > seconds(0, time);
            births.iter().filter(is_held).map(|&time| Point { time, bytes: WEIGHT })
        };
        let times = (1..=20).map(|second| second * 1_000_000_000);
        let history: Vec<_> = times.map(|time| Point { time, bytes: held(time).count() as u64 * WEIGHT }).collect();
        trend(&history, &held(20_000_000_000).collect::<Vec<_>>(), 0)
    }

    /// In how many runs it is said to grow, to be level, and to vary.
    fn verdicts(rate: f64, death: fn(f64) -> f64) -> [usize; 3] {
        let mut counts = [0; 3];
        for seed in 0..RUNS {
            match simulated(seed, rate, death) {
                Trend::Grows { .. } => counts[0] += 1,
                Trend::Level { .. } => counts[1] += 1,
                Trend::Varies => counts[2] += 1,
                Trend::TooShort | Trend::Unclear => {}
            }
        }
        counts
    }

    const LEAK: fn(f64) -> f64 = |_| f64::INFINITY;
    const FILLED_IN_5_SECONDS: fn(f64) -> f64 = |birth| if birth < 5.0 { f64::INFINITY } else { 0.0 };
    const EVICTED_AFTER_2_SECONDS: fn(f64) -> f64 = |birth| birth + 2.0;

    #[test]
    fn a_leak_grows_at_its_rate() {
        assert!(matches!(verdicts(5.0, LEAK), [190..=RUNS, 0, 0]), "{:?}", verdicts(5.0, LEAK));
        let Trend::Grows { bytes_per_second } = simulated(0, 100.0, LEAK) else { panic!("it does not grow") };
        assert!((90.0..110.0).contains(&(bytes_per_second / WEIGHT as f64)), "{bytes_per_second}");
    }

    #[test]
    fn a_cache_is_level_whether_its_objects_are_old_or_young() {
        for (rate, death) in [(10.0, FILLED_IN_5_SECONDS), (30.0, EVICTED_AFTER_2_SECONDS)] {
            assert!(matches!(verdicts(rate, death), [0, 190..=RUNS, _]), "{rate}: {:?}", verdicts(rate, death));
        }
        assert_eq!(simulated(0, 100.0, FILLED_IN_5_SECONDS), Trend::Level { since: 5_000_000_000 });
    }

    #[test]
    fn few_samples_get_no_verdict_rather_than_a_wrong_one() {
        for rate in [0.1, 0.3, 0.6, 1.0, 2.0] {
            assert!(verdicts(rate, LEAK)[1] <= RUNS / 50, "{rate}: {:?}", verdicts(rate, LEAK));
            assert_eq!(verdicts(4.0 * rate, EVICTED_AFTER_2_SECONDS)[0], 0, "{rate}");
        }
    }

    #[test]
    fn garbage_that_waits_for_the_next_collection_of_the_old_generation_is_no_leak() {
        assert_eq!(verdicts(30.0, |birth| (birth / 7.0).ceil() * 7.0), [0, 0, RUNS]);
    }

    #[test]
    fn collections_that_are_few_or_all_at_the_start_show_no_growth() {
        let rising = |times: &[u64]| {
            let history: Vec<_> = (1..).zip(times).map(|(it, &time)| Point { time, bytes: 1000 * it }).collect();
            trend(&history, &[Point { time: 0, bytes: 1 }], 0)
        };
        assert_eq!([rising(&[10, 20, 30]), rising(&[1, 2, 3, 100])], [Trend::TooShort, Trend::Unclear]);
        assert!(matches!(rising(&[10, 20, 30, 40]), Trend::Grows { .. }));
    }
}
