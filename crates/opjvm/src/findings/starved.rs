//! The time that threads lose waiting for a CPU or for a carrier, or to their cgroup's CPU limit.

use super::evidence::{Detector, Evidence, Scope, length, sums};
use super::finding::{Finding, Place};
use super::waits::{has_java, state, working_time};
use super::words::{MILLISECOND, counted, percent, ratio, time};
use profile::{EventType, Kind, Marker, StackId};
use std::collections::BTreeMap;

/// Of the time that threads wanted a CPU. A JVM's compilers alone can take it to a third on a small machine.
const MIN_SHARE: f64 = 0.5;
const MIN_LOST: u64 = 500 * MILLISECOND;
/// On average over the whole time. Waking up takes a while too, which is all that an idle program does.
const MIN_WAITERS: f64 = 0.25;
/// Of the limit's periods, and of the time that the JVM ran or was stopped.
const MIN_THROTTLED_SHARE: f64 = 0.1;
/// A JVM that uses less of its cgroup's limit, and does not wait either, only shares the cgroup with the culprit.
const MIN_USE_OF_LIMIT: f64 = 0.25;
/// Of the waiting. A method with less is not named.
const MIN_PLACE_SHARE: f64 = 0.5;

/// What the wall clock has seen of each process's Java threads.
#[derive(Default)]
pub struct Starvation(BTreeMap<u32, Seen>);

struct Seen {
    running: u64,
    for_cpu: Lost,
    for_carrier: Lost,
}

struct Lost {
    time: u64,
    /// Of the working time. Threads that seldom want a CPU lose little, however long each waits for it.
    share: f64,
    place: Option<Place>,
}

impl Detector for Starvation {
    fn wants(&self, event: &str, _: &Scope) -> bool {
        event == EventType::WALL
    }

    fn read(&mut self, evidence @ Evidence { profile, selection, .. }: &Evidence, _: &Scope) {
        let mut by_process = BTreeMap::<u32, [Vec<(StackId, u64)>; 3]>::new();
        let weights = selection.samples().map(|sample| {
            let thread = &profile.threads[sample.thread as usize];
            ((thread.pid, thread.tid == 0, sample.stack), sample.amount.weight)
        });
        for ((pid, is_parked, stack), weight) in sums(weights).into_iter().filter(|it| has_java(profile, it.0.2)) {
            let [running, for_cpu, for_carrier] = by_process.entry(pid).or_default();
            match state(profile, stack) {
                None => running.push((stack, weight)),
                Some(Kind::CpuWait) => if is_parked { for_carrier } else { for_cpu }.push((stack, weight)),
                _ => {}
            }
        }
        let lost = |stacks: Vec<(StackId, u64)>, working| {
            let time = stacks.iter().map(|(_, weight)| weight).sum();
            let site = evidence.main_site(stacks).filter(|&(_, weight)| ratio(weight, time) >= MIN_PLACE_SHARE);
            Lost { time, share: ratio(time, working), place: site.map(|(place, _)| place) }
        };
        for (pid, [running, for_cpu, for_carrier]) in by_process {
            let lost = |stacks| lost(stacks, working_time(evidence, pid));
            let running = running.iter().map(|(_, weight)| weight).sum();
            self.0.insert(pid, Seen { running, for_cpu: lost(for_cpu), for_carrier: lost(for_carrier) });
        }
    }

    fn findings(&self, scope: &Scope) -> Vec<Finding> {
        let of_process = |&pid: &u32| {
            let seen = self.0.get(&pid);
            let for_cpu = throttled(pid, seen, scope).or_else(|| delayed(pid, seen, scope));
            // Carriers that are short of a CPU keep their virtual threads waiting, which is the same trouble.
            for_cpu.or_else(|| without_carrier(pid, seen?, scope))
        };
        scope.processes.iter().filter_map(of_process).collect()
    }
}

fn throttled(pid: u32, seen: Option<&Seen>, scope: &Scope) -> Option<Finding> {
    let last = scope.markers(Marker::CPU_LIMIT, pid).last()?;
    let (limit, period) = (ratio(last.number("quota"), last.number("period")), last.number("period"));
    let ([periods, stopped], watched) = totals(scope, Marker::CPU_LIMIT, pid, ["throttled_periods", "throttled_time"]);
    let ([cpu_time, delay], _) = totals(scope, Marker::SCHEDULING, pid, ["cpu_time", "run_delay"]);
    let often = ratio(periods.saturating_mul(period), watched).min(1.0);
    let share = ratio(stopped, stopped.saturating_add(cpu_time));
    let is_affected = ratio(cpu_time, watched) >= MIN_USE_OF_LIMIT * limit || ratio(delay, watched) >= MIN_WAITERS;
    (is_affected && stopped >= MIN_LOST && often.min(share) >= MIN_THROTTLED_SHARE).then(|| {
        let text = format!(
            "The cgroup's limit of {limit:.2} CPUs stopped the threads{} in {} of its {} periods, for {} summed over the \
             CPUs, while the JVM ran for {}",
            scope.in_process(pid),
            percent(often),
            time(period),
            time(stopped),
            time(cpu_time),
        );
        finding(text, share, seen.map(|seen| &seen.for_cpu), scope)
    })
}

fn delayed(pid: u32, seen: Option<&Seen>, scope: &Scope) -> Option<Finding> {
    let ([cpu_time, delay], watched) = totals(scope, Marker::SCHEDULING, pid, ["cpu_time", "run_delay"]);
    let (running, lost) = match seen {
        Some(seen) => (seen.running, seen.for_cpu.time),
        // The markers are of all threads.
        None if scope.filter.thread.is_some() || scope.has(EventType::WALL) => return None,
        None => (cpu_time, delay),
    };
    let share = share_if_starved(running, lost, scope)?;
    let mut text = format!(
        "Threads{} waited for a CPU for {}, {} of the time that they wanted one",
        scope.in_process(pid),
        time(lost),
        percent(share),
    );
    if let Some(last) = scope.markers(Marker::SCHEDULING, pid).last().filter(|_| watched > 0) {
        let (got, cpus) = (ratio(cpu_time, watched), counted(last.number("cpus"), "CPU"));
        text += &format!(", while the JVM used {got:.1} of {cpus}");
    }
    Some(finding(text, share, seen.map(|seen| &seen.for_cpu), scope))
}

fn without_carrier(pid: u32, seen: &Seen, scope: &Scope) -> Option<Finding> {
    let (lost, process) = (seen.for_carrier.time, scope.in_process(pid));
    // With a filter the carriers can be left out, and their running time with them.
    let share = share_if_starved(seen.running, lost, scope).filter(|_| scope.filter.thread.is_none())?;
    let text = format!(
        "Virtual threads{process} waited for a carrier for {}, {:.1} at once on average, while Java code ran for {}",
        time(lost),
        ratio(lost, scope.duration()),
        time(seen.running),
    );
    Some(finding(text, share, Some(&seen.for_carrier), scope))
}

fn share_if_starved(running: u64, lost: u64, scope: &Scope) -> Option<f64> {
    let share = ratio(lost, lost.saturating_add(running));
    (lost >= MIN_LOST && share >= MIN_SHARE && ratio(lost, scope.duration()) >= MIN_WAITERS).then_some(share)
}

fn finding(mut text: String, share: f64, lost: Option<&Lost>, scope: &Scope) -> Finding {
    let place = lost.and_then(|lost| lost.place.clone());
    text += &match &place {
        Some(place) => format!(". Most of the waiting was in {place}."),
        None if scope.has(EventType::WALL) => ".".into(),
        None => ". Record with --event wall to see where they wait.".into(),
    };
    let lost = lost.filter(|lost| lost.time > 0);
    let share = lost.map_or(share, |lost| lost.share);
    let command = match lost {
        Some(_) => scope.command("report", EventType::WALL, &[("--filter", Kind::CpuWait.name().into())]),
        None => scope.command_for_markers(),
    };
    Finding { kind: "starved", text, share, command, place, period: None, waits: None }
}

/// The sums of some labels, and the time that their markers cover. A marker that is partly in the scope counts in part.
fn totals<const N: usize>(scope: &Scope, kind: &'static str, pid: u32, keys: [&str; N]) -> ([u64; N], u64) {
    let (mut sums, mut watched) = ([0.0; N], 0_u64);
    for marker in scope.markers(kind, pid) {
        let part = scope.clip(marker.start..marker.end).map_or(0, |part| length(&part));
        watched = watched.saturating_add(part);
        for (sum, key) in sums.iter_mut().zip(keys) {
            *sum += marker.number(key) as f64 * ratio(part, marker.end - marker.start);
        }
    }
    (sums.map(|sum| sum.round() as u64), watched)
}
