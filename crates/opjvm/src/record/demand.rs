//! Notes how much of the processors a JVM wanted and got, which tells one that is idle from one that is starved.

use super::cpu_limit::{CpuLimit, Quota, Throttling};
use profile::{Label, Marker};
use rustc_hash::FxHashMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};
use wire::os::clock::monotonic_nanos;
use wire::os::process::Process;

pub const IDLE_HINT: &str = "the JVM was mostly idle; to see what it waits for, record it with --event wall";

/// A JVM that ran for this share of the time was busy.
const MIN_BUSY_SHARE: f64 = 0.25;
const MIN_TIME_TO_TELL: Duration = Duration::from_secs(1);
/// A look reads a file for each thread, so the rest after it is this many times as long.
const REST_FACTOR: u32 = 500;
const MIN_REST: Duration = Duration::from_millis(250);
/// Nor is it shorter than so many of the recording's ticks.
const MIN_REST_TICKS: u32 = 2;
/// Past so many readings every other one is dropped, so that a long recording has longer markers and no more of them.
const MAX_READINGS: usize = 512;

pub struct Demand {
    limit: Option<CpuLimit>,
    /// The kernel forgets the run delay of a thread as it ends, so each one's growth is added up.
    delays_by_thread: FxHashMap<OsString, Duration>,
    /// Oldest first.
    readings: Vec<Reading>,
    latest: Reading,
    /// The least time between two of `readings`, in nanoseconds.
    spacing: u64,
    min_rest: Duration,
    next_look: Instant,
}

/// The running totals at one time.
#[derive(Clone, Copy, Default)]
struct Reading {
    time: u64,
    cpus: u32,
    cpu_time: Duration,
    run_delay: Duration,
    limit: Option<(Quota, Throttling)>,
}

impl Demand {
    pub fn new(process: &Process, tick: Duration) -> Self {
        Self {
            limit: CpuLimit::of(process),
            delays_by_thread: FxHashMap::default(),
            readings: Vec::new(),
            latest: Reading::default(),
            spacing: MIN_REST.as_nanos() as u64,
            min_rest: MIN_REST.max(tick * MIN_REST_TICKS),
            next_look: Instant::now(),
        }
    }

    /// `cpu_time` is all that the process has used.
    pub fn poll(&mut self, process: &Process, cpu_time: Duration, is_forced: bool) {
        let start = Instant::now();
        if !is_forced && start < self.next_look {
            return;
        }
        let before = std::mem::replace(&mut self.delays_by_thread, process.run_delays().collect());
        let growth = |(tid, now): (_, &Duration)| now.saturating_sub(before.get(tid).copied().unwrap_or_default());
        let run_delay = self.latest.run_delay + self.delays_by_thread.iter().map(growth).sum();
        // The delays of a process that has gone cannot be read, and its last stretch would seem to have had none.
        if let Some(status) = process.status().filter(|_| !process.has_ended()) {
            let cpus = status.cpus_allowed_list.iter().flatten().map(|(first, last)| last - first + 1).sum();
            let limit = self.limit.as_ref().and_then(CpuLimit::read);
            self.add(Reading { time: monotonic_nanos(), cpus, cpu_time, run_delay, limit });
        }
        self.next_look = Instant::now() + (start.elapsed() * REST_FACTOR).clamp(self.min_rest, self.max_rest());
    }

    /// A look that was itself kept from a CPU seems slow, just when the next one matters.
    fn max_rest(&self) -> Duration {
        self.min_rest + Duration::from_millis(10) * self.delays_by_thread.len() as u32
    }

    fn add(&mut self, reading: Reading) {
        self.latest = reading;
        if self.readings.last().is_none_or(|last| reading.time - last.time >= self.spacing) {
            self.readings.push(reading);
        }
        if self.readings.len() > MAX_READINGS {
            self.readings = self.readings.iter().copied().step_by(2).collect();
            self.spacing = (reading.time - self.readings[0].time) / self.readings.len() as u64;
        }
    }

    /// Only what comes after the last poll counts.
    pub fn forget_the_past(&mut self) {
        self.readings = Vec::from_iter(self.readings.last().map(|_| self.latest));
    }

    /// `None` if the time was too brief to tell.
    pub fn was_idle(&self, cpu_time: Duration, elapsed: Duration) -> Option<bool> {
        let run_delay = self.readings.first().map_or(Duration::ZERO, |first| self.latest.run_delay - first.run_delay);
        let is_idle = cpu_time < elapsed.mul_f64(MIN_BUSY_SHARE) && cpu_time + run_delay < elapsed / 2;
        (elapsed >= MIN_TIME_TO_TELL).then_some(is_idle)
    }

    pub fn markers(&self, pid: u32) -> Vec<Marker> {
        let ends = self.readings.iter().skip(1).chain([&self.latest]);
        let stretches = self.readings.iter().zip(ends).filter(|(before, after)| before.time < after.time);
        stretches.flat_map(|(before, after)| markers_between(pid, before, after)).collect()
    }
}

fn markers_between(pid: u32, before: &Reading, after: &Reading) -> impl Iterator<Item = Marker> + use<> {
    let marker = |kind: &str, labels| Marker { kind: kind.into(), pid, start: before.time, end: after.time, labels };
    let scheduling = vec![
        Label::new("cpus", after.cpus),
        Label::new("cpu_time", after.cpu_time.saturating_sub(before.cpu_time).as_nanos()),
        Label::new("run_delay", after.run_delay.saturating_sub(before.run_delay).as_nanos()),
    ];
    let limit = before.limit.zip(after.limit).map(|((_, before), (quota, after))| {
        vec![
            Label::new("quota", quota.time.as_nanos()),
            Label::new("period", quota.period.as_nanos()),
            Label::new("throttled_periods", after.periods.saturating_sub(before.periods)),
            Label::new("throttled_time", after.time.saturating_sub(before.time).as_nanos()),
        ]
    });
    [marker(Marker::SCHEDULING, scheduling)].into_iter().chain(limit.map(|labels| marker(Marker::CPU_LIMIT, labels)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_recording_has_few_markers_which_leave_out_no_time() {
        let mut demand = Demand::new(&Process::open(std::process::id()).unwrap(), Duration::ZERO);
        for step in 0..=10_001 {
            demand.add(Reading {
                time: step * 250_000_000,
                run_delay: Duration::from_nanos(step),
                ..Reading::default()
            });
        }
        let markers = demand.markers(1);
        assert!((MAX_READINGS / 2..=MAX_READINGS).contains(&markers.len()), "{}", markers.len());
        assert!(markers.windows(2).all(|pair| pair[0].end == pair[1].start));
        assert_eq!(markers.iter().map(|marker| marker.number("run_delay")).sum::<u64>(), 10_001);
    }
}
