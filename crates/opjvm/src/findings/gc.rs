//! The share of the collector's pauses and the longest, and the code that is behind them.

use super::evidence::{Detector, Evidence, Scope, covered, heaviest, length, merged, sums};
use super::finding::{Command, Finding, Place};
use super::words::{MILLISECOND, counted, percent, ratio, simple_class, time};
use crate::report::labels::bytes;
use profile::{EventType, Kind, Sample};
use std::collections::BTreeMap;
use std::ops::Range;

/// Of the whole time.
const MIN_SHARE: f64 = 0.1;
const MIN_PAUSED: u64 = 200 * MILLISECOND;
/// Fewer do not tell which site allocates the most.
const MIN_ALLOCATION_SAMPLES: u64 = 30;
/// A shorter pause may have no sample in it.
const MIN_SHOWN_PAUSE: u64 = 20 * MILLISECOND;

/// The causes, by process.
#[derive(Default)]
pub struct Pauses(BTreeMap<u32, Cause>);

struct Cause {
    place: Place,
    sentence: String,
    command: Command,
}

impl Detector for Pauses {
    fn wants(&self, event: &str, scope: &Scope) -> bool {
        [EventType::WALL, EventType::ALLOC].contains(&event)
            && troubled(scope).any(|(pid, _)| !self.0.contains_key(&pid))
    }

    fn read(&mut self, evidence: &Evidence, scope: &Scope) {
        for (pid, pauses) in troubled(scope) {
            let samples =
                evidence.selection.samples().filter(|it| evidence.profile.threads[it.thread as usize].pid == pid);
            let cause = match evidence.event {
                _ if self.0.contains_key(&pid) => None,
                EventType::WALL => requests(evidence, samples, &pauses, scope),
                _ => allocations(evidence, samples, scope),
            };
            self.0.extend(cause.map(|cause| (pid, cause)));
        }
    }

    fn findings(&self, scope: &Scope) -> Vec<Finding> {
        let finding = |(pid, pauses): (u32, Vec<Range<u64>>)| {
            let (paused, longest) = (pauses.iter().map(length).sum(), pauses.iter().max_by_key(|it| length(it))?);
            let (share, period, cause) = (ratio(paused, scope.duration()), scope.period(longest), self.0.get(&pid));
            let mut text = format!(
                "{} of the collector{} took {}, {} of the time; the longest took {}.",
                counted(pauses.len() as u64, "pause"),
                scope.in_process(pid),
                time(paused),
                percent(share),
                time(length(longest)),
            );
            match cause {
                Some(cause) => text += &cause.sentence,
                None if scope.has(EventType::ALLOC) => {}
                None => text += " Record with --event alloc to see what fills the heap.",
            }
            let command = match (cause, scope.running_event().filter(|_| length(longest) >= MIN_SHOWN_PAUSE)) {
                (Some(cause), _) => cause.command.clone(),
                (None, Some(event)) if scope.filter.thread.is_none() => scope.command_for_period(event, period),
                _ => scope.command_for_markers(),
            };
            let place = cause.map(|cause| cause.place.clone());
            Some(Finding { kind: "gc", text, share, command, place, period: Some(period), waits: None })
        };
        troubled(scope).filter_map(finding).collect()
    }
}

/// The processes that paused too much, each with its pauses.
fn troubled(scope: &Scope) -> impl Iterator<Item = (u32, Vec<Range<u64>>)> {
    scope.processes.iter().map(|&pid| (pid, scope.pauses(pid))).filter(|(_, pauses)| {
        let paused = pauses.iter().map(length).sum();
        paused >= MIN_PAUSED && ratio(paused, scope.duration()) >= MIN_SHARE
    })
}

/// The caller of `System.gc`, if most of the pauses' time fell into its calls.
fn requests(
    evidence @ Evidence { profile, .. }: &Evidence,
    samples: impl Iterator<Item = Sample>,
    pauses: &[Range<u64>],
    scope: &Scope,
) -> Option<Cause> {
    const METHOD: &str = "java.lang.Runtime.gc";
    let asks = |sample: &Sample| {
        profile.frames(sample.stack).find(|it| it.kind.is_java()).is_some_and(|it| evidence.name(it.function) == METHOD)
    };
    let calls: Vec<_> = samples.filter(asks).collect();
    let times = merged(calls.iter().filter_map(|call| profile.span(call)));
    let share = ratio(pauses.iter().map(|pause| covered(pause, &times)).sum(), pauses.iter().map(length).sum());
    let (place, _) =
        evidence.main_site(calls.iter().map(|it| (it.stack, it.amount.weight))).filter(|_| share >= 0.5)?;
    let sentence = format!(" {} of that was asked for with System.gc, mostly by {place}.", percent(share));
    Some(Cause { place, sentence, command: scope.command("report", EventType::WALL, &[("--callers", METHOD.into())]) })
}

fn allocations(evidence: &Evidence, samples: impl Iterator<Item = Sample>, scope: &Scope) -> Option<Cause> {
    let mut count = 0;
    let stacks = sums(samples.inspect(|it| count += it.amount.samples).map(|it| (it.stack, it.amount.weight)));
    let (place, weight) = evidence.main_site(stacks.iter().copied()).filter(|_| count >= MIN_ALLOCATION_SAMPLES)?;
    let (class, _) = heaviest(stacks.iter().filter_map(|&(stack, weight)| {
        let class = evidence.profile.frames(stack).next().filter(|frame| frame.kind == Kind::Class)?;
        (evidence.name(evidence.sites.method(stack)?.function) == place.method).then_some((class.function, weight))
    }))?;
    let whole = stacks.iter().map(|(_, weight)| weight).sum();
    let sentence = format!(
        " Of the {}/s allocated, {place} has the most: {}, above all {}.",
        bytes((ratio(whole, scope.duration()) * 1e9) as u64),
        percent(ratio(weight, whole)),
        simple_class(evidence.name(class)),
    );
    Some(Cause { place, sentence, command: scope.command("report", EventType::ALLOC, &[]) })
}
