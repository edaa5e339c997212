//! From when to when threads that usually move stood still, how often that recurs, and what held them up.

mod standstills;

use super::evidence::{Detector, Evidence, Scope, covered, heaviest, length};
use super::finding::{Finding, Place, Waiting};
use super::holders::{Holder, Holders};
use super::waits::Obstacle;
use super::words::{SECOND, counted, percent, ratio, time};
use profile::EventType;
use standstills::{MIN_LENGTH, Series, Standstill};
use std::cmp::Reverse;
use std::ops::Range;

/// Of the whole time, unless one stall is as long as [`ALWAYS_TOLD`].
const MIN_SHARE: f64 = 0.01;
const ALWAYS_TOLD: u64 = SECOND;
/// One thread alone must stand still so many times.
const MIN_TIMES_ALONE: usize = 3;
/// Of the waiting. With less, the holder is not named.
const MIN_HOLDER_SHARE: f64 = 0.5;
/// How far most gaps between stalls may be from the middle one, for that to be called their period.
const MAX_JITTER: f64 = 0.2;

#[derive(Default)]
pub struct Stalls(Vec<Stall>);

struct Stall {
    pid: u32,
    obstacle: Obstacle,
    /// In order, and cut to the scope.
    spans: Vec<Range<u64>>,
    /// The most in one of them.
    threads: u64,
    waiting: u64,
    waiter: Option<Place>,
    is_anonymous: bool,
    holders: Holders,
    /// What the JVM was doing, if it was the obstacle.
    operation: Option<String>,
}

impl Detector for Stalls {
    fn wants(&self, event: &str, _: &Scope) -> bool {
        event == EventType::WALL || event == EventType::HOLDERS && self.0.iter().any(|it| it.obstacle.class().is_some())
    }

    fn read(&mut self, evidence: &Evidence, scope: &Scope) {
        if evidence.event == EventType::WALL {
            self.0 = standstills::find(evidence).into_iter().filter_map(|it| Stall::of(it, evidence, scope)).collect();
            return self.0.sort_by_key(|stall| Reverse(stall.waiting));
        }
        for stall in &mut self.0 {
            if let Some(class) = stall.obstacle.class() {
                stall.holders = Holders::of(evidence, stall.pid, class, &stall.spans, stall.waiting);
            }
        }
    }

    fn findings(&self, scope: &Scope) -> Vec<Finding> {
        let mut told: Vec<&Stall> = Vec::new();
        for stall in self.0.iter().filter(|stall| stall.is_certain()) {
            // One cause stops threads in several methods, and those that wait for them in turn.
            if !told.iter().any(|earlier| earlier.pid == stall.pid && is_mostly_within(&stall.spans, &earlier.spans)) {
                told.push(stall);
            }
        }
        let pauses = scope.processes.iter().filter_map(|&pid| long_pauses(pid, scope));
        told.into_iter().map(|stall| stall.finding(scope)).chain(pauses).collect()
    }
}

impl Stall {
    fn of(Series { pid, obstacle, mut standstills }: Series, evidence: &Evidence, scope: &Scope) -> Option<Self> {
        let pauses = scope.pauses(pid);
        let is_pause = |span: &Range<u64>| 2 * covered(span, &pauses) >= length(span);
        standstills.retain_mut(|Standstill { span, .. }| {
            let part = scope.clip(span.clone()).filter(|part| length(part) >= MIN_LENGTH && !is_pause(part));
            part.map(|part| *span = part).is_some()
        });
        let spans: Vec<_> = standstills.iter().map(|it| it.span.clone()).collect();
        let threads = standstills.iter().map(|it| it.threads).max()?;
        if !matters(&spans, scope) || threads < 2 && spans.len() < MIN_TIMES_ALONE {
            return None;
        }
        let stacks = || standstills.iter().flat_map(|it| it.stacks.iter().copied());
        let is_jvm = obstacle == Obstacle::Jvm;
        Some(Self {
            waiting: stacks().map(|(_, weight)| weight).sum(),
            waiter: evidence.main_site(stacks()).filter(|_| !is_jvm).map(|(place, _)| place),
            is_anonymous: standstills.iter().all(|it| it.is_anonymous),
            holders: Holders::default(),
            operation: is_jvm.then(|| operation(evidence, pid, &spans)).flatten(),
            pid,
            obstacle,
            spans,
            threads,
        })
    }

    fn holder(&self) -> Option<&Holder> {
        self.holders.main.as_ref().filter(|holder| holder.share >= MIN_HOLDER_SHARE)
    }

    /// Virtual threads were not taking turns if one thread held the lock throughout, or other code than their own.
    fn is_certain(&self) -> bool {
        let is_other_code = |holder: &Holder| self.waiter.as_ref().is_some_and(|it| it.method != holder.place.method);
        !self.is_anonymous || self.holder().is_some_and(|holder| holder.is_one_thread || is_other_code(holder))
    }

    fn finding(&self, scope: &Scope) -> Finding {
        let up_to = if self.spans.len() > 1 && self.threads > 1 { "Up to " } else { "" };
        let (threads, process) = (counted(self.threads, "thread"), scope.in_process(self.pid));
        let place = self.waiter.as_ref().map_or(String::new(), |place| format!(" in {place}"));
        let (when, obstacle) = (when(&self.spans, scope), &self.obstacle);
        let mut text = format!("{up_to}{threads}{process} stood still {when}, waiting for {obstacle}{place}.");
        if let Some(Holder { place, activity, .. }) = self.holder() {
            text += &format!(" The holder was in {place}, mostly {activity}.");
        } else if self.holders.without_single_owner >= MIN_HOLDER_SHARE {
            text += " It had no single owner, as when readers hold it.";
        }
        text.extend(self.operation.iter().map(|operation| format!(" It was mostly in {operation}.")));
        let period = scope.period(longest(&self.spans));
        let event = if self.holder().is_some() { EventType::HOLDERS } else { EventType::WALL };
        Finding {
            kind: "stall",
            text,
            share: share(&self.spans, scope),
            command: scope.command_for_period(event, period),
            place: self.holder().map(|holder| &holder.place).or(self.waiter.as_ref()).cloned(),
            period: Some(period),
            waits: Some(Waiting { pid: self.pid, obstacle: obstacle.clone(), time: self.waiting }),
        }
    }
}

/// The markers time them exactly, under any event.
fn long_pauses(pid: u32, scope: &Scope) -> Option<Finding> {
    let mut spans = scope.pauses(pid);
    spans.retain(|pause| length(pause) >= MIN_LENGTH);
    (matters(&spans, scope) && total(&spans) >= 2 * MIN_LENGTH).then(|| {
        let (period, share, process) = (scope.period(longest(&spans)), share(&spans, scope), scope.in_process(pid));
        let (when, part) = (when(&spans, scope), percent(share));
        let text = format!("The collector stopped all Java threads{process} {when}, which is {part} of the time.");
        let event = [EventType::WALL, EventType::CPU].into_iter().find(|event| scope.has(event));
        let command = event.map_or_else(|| scope.command_for_markers(), |it| scope.command_for_period(it, period));
        Finding { kind: "stall", text, share, command, place: None, period: Some(period), waits: None }
    })
}

/// The innermost of HotSpot's operations that took up most of these times.
fn operation(evidence: &Evidence, pid: u32, spans: &[Range<u64>]) -> Option<String> {
    let profile = evidence.profile;
    let is_operation =
        |name: &&str| *name == "SafepointSynchronize::begin" || name.starts_with("VM_") && name.ends_with("::doit");
    let samples = profile.samples.iter().filter(|sample| profile.threads[sample.thread as usize].pid == pid);
    let (name, weight) = heaviest(samples.filter_map(|sample| {
        let weight = Some(covered(&profile.span(sample)?, spans)).filter(|&weight| weight > 0)?;
        Some((profile.frames(sample.stack).map(|frame| evidence.name(frame.function)).find(is_operation)?, weight))
    }))?;
    (weight >= total(spans) / 2).then(|| name.into())
}

/// `for 205 ms, from 3.02 s to 3.23 s`, or `3 times for about 205 ms, every 3.0 s (the longest from 3.02 s to 3.23 s)`.
fn when(spans: &[Range<u64>], scope: &Scope) -> String {
    let bounds = scope.bounds(scope.period(longest(spans)));
    let usual = time(median(spans.iter().map(length).collect()));
    if spans.len() == 1 {
        return format!("for {usual}, {bounds}");
    }
    let gaps: Vec<_> = spans.windows(2).map(|pair| pair[1].start - pair[0].start).collect();
    let gap = median(gaps.clone());
    let regular = gaps.iter().filter(|other| ratio(other.abs_diff(gap), gap) <= MAX_JITTER).count();
    let rhythm = match gaps.len() {
        1 => format!(", {} apart", time(gap)),
        count if 4 * regular >= 3 * count => format!(", every {}", time(gap)),
        _ => String::new(),
    };
    format!("{} times for about {usual}{rhythm} (the longest {bounds})", spans.len())
}

fn matters(spans: &[Range<u64>], scope: &Scope) -> bool {
    share(spans, scope) >= MIN_SHARE || spans.iter().any(|span| length(span) >= ALWAYS_TOLD)
}

fn is_mostly_within(spans: &[Range<u64>], others: &[Range<u64>]) -> bool {
    spans.iter().map(|span| covered(span, others)).sum::<u64>() >= total(spans) / 2
}

fn share(spans: &[Range<u64>], scope: &Scope) -> f64 {
    ratio(total(spans), scope.duration())
}

fn total(spans: &[Range<u64>]) -> u64 {
    spans.iter().map(length).fold(0, u64::saturating_add)
}

fn longest(spans: &[Range<u64>]) -> &Range<u64> {
    spans.iter().max_by_key(|span| length(span)).expect("a stall has a span")
}

fn median(mut values: Vec<u64>) -> u64 {
    values.sort_unstable();
    values[(values.len() - 1) / 2]
}
