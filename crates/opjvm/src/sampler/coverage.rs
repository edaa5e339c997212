//! Checks the samples of one JVM against the CPU time that it has really used.

use std::collections::VecDeque;

/// A JVM may lack so many thousandths of its samples, and have so many with a stack that is cut off.
const MISSING_PER_MILLE: i64 = 20;
const CUT_OFF_PER_MILLE: i64 = 5;
/// Beyond that, so many samples. Each thread has a part of a period outstanding on each CPU.
const MISSING_SAMPLES: i64 = 20;
const CUT_OFF_SAMPLES: i64 = 10;
/// In nanoseconds. The real CPU time is known only in hundredths of a second.
const MIN_MISSING: i64 = 50_000_000;
/// However long all has gone well, a fault counts once it is this many times as large as it would have to be at first.
const MAX_CREDIT: i64 = 10;
/// In nanoseconds. The timer's sample of a system call comes only at its end, so time is given up as missing this late.
const PATIENCE: u64 = 3_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    MissingSamples,
    CutOffStacks,
}

/// All times are in nanoseconds.
pub struct Coverage {
    /// The time of each look at the JVM, and its CPU time then. The first has been compared with the samples.
    polls: VecDeque<(u64, u64)>,
    /// The time and the weight of each that has not been compared.
    samples: Vec<(u64, u64)>,
    has_compared: bool,
    missing: Allowance,
    cut_off: Allowance,
    /// Since when too much has been missing, and the least that has been since.
    overdue: Option<(u64, i64)>,
    /// The CPU time beyond all samples, with no allowance.
    unsampled: i64,
    /// When time went missing, and how much. Its samples may yet come.
    gaps: Vec<(u64, u64)>,
    /// The weight of the gaps that have been taken, which no sample may stand for again.
    written_off: u64,
    /// They stand for nothing after this time.
    written_off_until: u64,
}

/// How much of a fault is borne: a share of all the time, and a fixed amount.
struct Allowance {
    per_mille: i64,
    fixed: i64,
    /// The faulty time beyond that share.
    excess: i64,
    /// The share itself, since there last was no excess.
    borne: i64,
}

impl Allowance {
    fn add(&mut self, faulty: i64, all: u64) {
        let share = all as i64 / 1000 * self.per_mille;
        self.excess = (self.excess + faulty - share).max(-MAX_CREDIT * self.fixed);
        self.borne = if self.excess > 0 { self.borne + share } else { 0 };
    }

    fn is_used_up(&self) -> bool {
        self.excess > self.fixed
    }
}

impl Coverage {
    /// `period` is what one sample stands for.
    pub fn new(period: u64) -> Self {
        let allowance = |per_mille, fixed| Allowance { per_mille, fixed, excess: 0, borne: 0 };
        Self {
            polls: VecDeque::new(),
            samples: Vec::new(),
            has_compared: false,
            overdue: None,
            unsampled: 0,
            gaps: Vec::new(),
            written_off: 0,
            written_off_until: 0,
            missing: allowance(MISSING_PER_MILLE, (MISSING_SAMPLES * period as i64).max(MIN_MISSING)),
            cut_off: allowance(CUT_OFF_PER_MILLE, CUT_OFF_SAMPLES * period as i64),
        }
    }

    pub fn add_poll(&mut self, time: u64, cpu_time: u64) {
        self.polls.push_back((time, cpu_time));
    }

    /// Returns the sample's weight, less what an earlier chunk has counted.
    pub fn add_sample(&mut self, time: u64, weight: u64, is_cut_off: bool) -> u64 {
        let weight = weight - self.take_written_off(time, weight);
        self.samples.push((time, weight));
        self.cut_off.add(if is_cut_off { weight as i64 } else { 0 }, weight);
        weight
    }

    /// The part of a long system call's sample that was a gap at the end of an earlier chunk.
    fn take_written_off(&mut self, time: u64, weight: u64) -> u64 {
        let is_long = |weight: u64| weight as i64 > self.missing.fixed;
        if !is_long(weight) || self.unsampled <= 0 {
            return 0;
        }
        let compared = self.polls.front().map_or(0, |&(time, _)| time);
        let before = |moment: u64, time: u64, weight: u64| weight.saturating_sub(time.saturating_sub(moment));
        let other_calls = self.samples.iter().filter(|&&(_, weight)| is_long(weight));
        let explained: u64 = other_calls.map(|&(time, weight)| before(compared, time, weight)).sum();
        // It is what must lie before the gaps' end, or else what is no longer missing though it has been compared.
        let surplus = before(compared, time, weight).saturating_sub((self.unsampled as u64).saturating_sub(explained));
        let part = surplus.max(before(self.written_off_until, time, weight)).min(self.written_off);
        self.written_off -= part;
        part
    }

    /// For time that is accounted for in another way, as that of lost samples is.
    pub fn excuse(&mut self, time: u64) {
        self.add_missing(-(time as i64), 0);
    }

    fn add_missing(&mut self, missing: i64, all: u64) {
        self.unsampled += missing;
        self.missing.add(missing, all);
    }

    /// All samples up to `complete_until` have been added.
    pub fn compare(&mut self, complete_until: u64) {
        while let Some(&(end, after)) = self.polls.get(1).filter(|&&(time, _)| time <= complete_until) {
            let (start, before) = self.polls.pop_front().unwrap_or_default();
            let due = self.samples.extract_if(.., |&mut (time, _)| time <= end);
            let is_first = !std::mem::replace(&mut self.has_compared, true);
            let sampled: u64 = due.filter(|&(time, _)| time > start || !is_first).map(|(_, weight)| weight).sum();
            let real = after.saturating_sub(before);
            self.add_missing(real as i64 - sampled as i64, real);
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        let cut_off = self.cut_off.is_used_up().then_some(Fault::CutOffStacks);
        cut_off.or(self.missing.is_used_up().then_some(Fault::MissingSamples))
    }

    /// Call it often.
    pub fn settle(&mut self, is_last: bool) {
        let new = self.take_missing(is_last);
        self.gaps.extend(new);
    }

    /// When the JVM used time that no sample stands for, and how much. A system call can last any time, and its sample
    /// would undo a gap, so call it as late as can be.
    pub fn take_gaps(&mut self) -> Vec<(u64, u64)> {
        let all: u64 = self.gaps.iter().map(|&(_, weight)| weight).sum();
        let part = (self.unsampled.max(0) as f64 / all as f64).min(1.0);
        let gaps = self.gaps.drain(..).map(|(time, weight)| (time, (weight as f64 * part) as u64));
        let gaps = Vec::from_iter(gaps.filter(|&(_, weight)| weight > 0));
        for &(time, weight) in &gaps {
            self.unsampled -= weight as i64;
            self.written_off += weight;
            self.written_off_until = time.saturating_sub(PATIENCE);
        }
        gaps
    }

    /// The time of the last look that has been compared, and the CPU time that was missing then, once that is clearly
    /// more than chance and no sample is expected for it. It then counts as sampled.
    fn take_missing(&mut self, is_last: bool) -> Option<(u64, u64)> {
        if is_last {
            self.compare(u64::MAX);
            // A sample from after the last look may stand for a long system call before it.
            let later = self.samples.drain(..).map(|(_, weight)| weight).sum();
            self.excuse(later);
        }
        let (now, missing) = (self.polls.front()?.0, self.missing.excess + self.missing.borne);
        let overdue = self.overdue.take().filter(|_| !is_last).unwrap_or((now, missing));
        let (since, least) = self.missing.is_used_up().then_some((overdue.0, overdue.1.min(missing)))?;
        if !is_last && now - since < PATIENCE {
            self.overdue = Some((since, least));
            return None;
        }
        (self.missing.excess, self.missing.borne) = (missing - least, 0);
        Some((now, least as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    /// A thread runs for a minute. `sample` says whether each millisecond has one, and whether that is cut off. Samples
    /// arrive 200 ms late. Returns the first fault, with its time in milliseconds.
    fn first_fault(sample: impl Fn(u64) -> Option<bool>) -> Option<(Fault, u64)> {
        let mut coverage = Coverage::new(MILLISECOND);
        (0..60_000_u64).find_map(|now| {
            if now % 50 == 0 {
                coverage.add_poll(now * MILLISECOND, now * MILLISECOND);
            }
            let time = now.checked_sub(200)?;
            sample(time).inspect(|&is_cut_off| _ = coverage.add_sample(time * MILLISECOND, MILLISECOND, is_cut_off));
            coverage.compare(time * MILLISECOND);
            Some((coverage.fault()?, time))
        })
    }

    #[test]
    fn late_samples_and_small_faults_are_borne() {
        assert_eq!(first_fault(|time| (time % 60 != 0).then_some(time % 300 == 1)), None);
    }

    /// A thread runs for ten seconds, and `sampled` gives the milliseconds of each tenth's sample. Returns those given up.
    fn given_up(sampled: impl Fn(u64) -> u64) -> u64 {
        let mut coverage = Coverage::new(MILLISECOND);
        coverage.add_poll(0, 0);
        let step = |tenth| {
            let now = tenth * 100 * MILLISECOND;
            coverage.add_sample(now, sampled(tenth) * MILLISECOND, false);
            coverage.add_poll(now, now);
            coverage.compare(now);
            coverage.take_missing(tenth == 100).map_or(0, |(_, missing)| missing)
        };
        (1..=100).map(step).sum::<u64>() / MILLISECOND
    }

    #[test]
    fn missing_time_is_given_up_once_but_not_that_of_a_long_system_call() {
        assert_eq!([given_up(|_| 70), given_up(|_| 99)], [3000, 0]);
        assert_eq!(given_up(|tenth| if tenth.is_multiple_of(20) { 2000 } else { 0 }), 0);
    }

    #[test]
    fn a_system_call_of_any_length_is_counted_once() {
        let settled = |call: u64| {
            let mut coverage = Coverage::new(MILLISECOND);
            let step = |second: u64| {
                let now = second * 1000 * MILLISECOND;
                coverage.add_poll(now, now);
                coverage.add_sample(now, if second == 10 { call * MILLISECOND } else { 0 }, false);
                coverage.compare(now);
                coverage.settle(second == 10);
            };
            (0..=10).for_each(step);
            let total: u64 = coverage.take_gaps().iter().map(|(_, weight)| weight).sum();
            (total + MILLISECOND / 2) / MILLISECOND
        };
        assert_eq!([10_000, 6000, 0].map(settled), [0, 4000, 10_000]);
    }

    /// Each call has the given part of a CPU for 20 s, and a chunk ends every 7 s.
    #[test]
    fn a_system_call_across_the_ends_of_chunks_is_counted_once() {
        for (calls, percent) in [(1, 100), (1, 30), (2, 100), (2, 30)] {
            let (mut coverage, mut gaps) = (Coverage::new(MILLISECOND), 0);
            let used = |tenth: u64| tenth * percent * MILLISECOND;
            for tenth in 0..=200 {
                coverage.add_poll(tenth * 100 * MILLISECOND, calls * used(tenth));
                coverage.compare(tenth * 100 * MILLISECOND);
                coverage.settle(false);
                if tenth % 70 == 0 {
                    gaps += coverage.take_gaps().iter().map(|(_, weight)| weight).sum::<u64>();
                }
            }
            let end = 20_100 * MILLISECOND;
            let weights = Vec::from_iter((0..calls).map(|_| coverage.add_sample(end, used(201), false)));
            assert!(gaps > used(70), "{gaps}");
            // A call without a CPU of its own has used less than is allowed for since the last comparison.
            let excess = (gaps + weights.iter().sum::<u64>()) as i64 - (calls * used(201)) as i64;
            assert!((0..=(calls * (100 - percent) * MILLISECOND) as i64).contains(&excess), "{excess}");
            assert!(
                percent < 100 || weights[0].abs_diff(weights[weights.len() - 1]) <= 200 * MILLISECOND,
                "{weights:?}"
            );
        }
    }

    #[test]
    fn a_system_call_that_ends_after_the_last_look_is_not_missing() {
        let mut coverage = Coverage::new(MILLISECOND);
        [0, 2000 * MILLISECOND].into_iter().for_each(|time| coverage.add_poll(time, time));
        coverage.add_sample(2010 * MILLISECOND, 2010 * MILLISECOND, false);
        assert_eq!(coverage.take_missing(true), None);
    }

    #[test]
    fn a_fault_is_found_soon_even_after_a_long_good_time() {
        assert_eq!(first_fault(|_| None), Some((Fault::MissingSamples, 100)));
        assert_eq!(first_fault(|_| Some(true)), Some((Fault::CutOffStacks, 10)));
        assert_eq!(first_fault(|time| (time <= 50_000).then_some(false)), Some((Fault::MissingSamples, 50_600)));
        assert_eq!(first_fault(|time| Some(time >= 50_000)), Some((Fault::CutOffStacks, 50_110)));
    }
}
