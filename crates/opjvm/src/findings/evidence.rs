//! What a detector is given: the scope of the report, and then each event that it wants.

use super::finding::{Command, Finding, Period, Place};
use super::words::{MILLISECOND, SECOND, quoted, ratio};
use profile::escape::escape;
use profile::memory::SiteFinder;
use profile::{Amount, EventType, Filter, FunctionId, LineId, Marker, Profile, Selection, StackId, dates};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

/// Looks for one kind of finding. An event is gone once it has been read, so a detector keeps names and no numbers.
pub trait Detector {
    /// It is asked just before that event's turn, so the answer can depend on the earlier ones.
    fn wants(&self, event: &str, scope: &Scope) -> bool;
    fn read(&mut self, evidence: &Evidence, scope: &Scope);
    fn findings(&self, scope: &Scope) -> Vec<Finding>;
}

/// The part of a recording that is reported, with what all its events share.
pub struct Scope<'a> {
    folder: &'a Path,
    shown: &'a Profile,
    pub filter: &'a Filter,
    /// On the samples' clock. It is empty if they have no times.
    pub times: Range<u64>,
    /// Those that have a selected thread.
    pub processes: BTreeSet<u32>,
}

/// One event, within the scope.
pub struct Evidence<'a> {
    pub event: &'a str,
    pub profile: &'a Profile,
    pub selection: Selection<'a>,
    pub sites: SiteFinder<'a>,
    /// What is selected of the threads that ran.
    pub running: Amount,
}

impl<'a> Scope<'a> {
    pub fn new(folder: &'a Path, shown: &'a Profile, filter: &'a Filter) -> Self {
        let (wanted, recorded) = (filter.times(shown), shown.times.clone().unwrap_or(0..=0));
        let start = *wanted.start().max(recorded.start());
        let times = start..start.max(*wanted.end().min(recorded.end()));
        let threads = shown.threads.iter().zip(filter.threads(shown));
        let processes = threads.filter(|(_, is_selected)| *is_selected).map(|(thread, _)| thread.pid).collect();
        Self { folder, shown, filter, times, processes }
    }

    pub fn has(&self, event: &str) -> bool {
        self.shown.events.iter().any(|it| it.name == event)
    }

    /// The event that tells best where threads ran.
    pub fn running_event(&self) -> Option<&'static str> {
        [EventType::CPU, EventType::WALL].into_iter().find(|event| self.has(event))
    }

    pub fn duration(&self) -> u64 {
        self.shown.recorded_time(self.times.clone())
    }

    /// The part of a span that is in the scope, if any is.
    pub fn clip(&self, span: Range<u64>) -> Option<Range<u64>> {
        Some(span.start.max(self.times.start)..span.end.min(self.times.end)).filter(|span| !span.is_empty())
    }

    /// Those of a process that reach into the scope.
    pub fn markers(&self, kind: &'a str, pid: u32) -> impl Iterator<Item = &'a Marker> {
        let is_in_time = |it: &Marker| it.end >= self.times.start && it.start <= self.times.end;
        self.shown.markers.iter().filter(move |it| it.pid == pid && it.kind == kind && is_in_time(it))
    }

    /// Of the collector, cut to the scope.
    pub fn pauses(&self, pid: u32) -> Vec<Range<u64>> {
        merged(self.markers(Marker::PAUSE, pid).filter_map(|it| self.clip(it.start..it.end)))
    }

    /// Widened to whole milliseconds.
    pub fn period(&self, span: &Range<u64>) -> Period {
        let [from, to] = [span.start, span.end].map(|time| self.shown.since_start(time));
        Period { from: ratio(from / MILLISECOND, 1000), to: ratio(to.div_ceil(MILLISECOND), 1000) }
    }

    /// ` in process 7`, if there are others.
    pub fn in_process(&self, pid: u32) -> String {
        let has_others = self.processes.iter().any(|other| *other != pid && self.shown.cpu_time.contains_key(other));
        if has_others { format!(" in process {pid}") } else { String::new() }
    }

    /// A command that shows an event, and keeps to the scope where its own options do not say otherwise.
    pub fn command(&self, name: &str, event: &str, options: &[(&str, String)]) -> Command {
        let Filter { thread, process, from, to, .. } = self.filter.for_event(event);
        let is_first = self.shown.events.first().is_some_and(|first| first.name == event);
        let inherited = [
            ("--event", (!is_first).then(|| event.into())),
            ("--thread", thread),
            ("--process", process.map(|pid| pid.to_string())),
            ("--from", from.map(|time| time.to_string())),
            ("--to", to.map(|time| time.to_string())),
        ];
        let inherited = inherited.into_iter().filter(|(option, _)| options.iter().all(|(own, _)| own != option));
        let inherited = inherited.filter_map(|(option, value)| Some((option, value?)));
        let folder = self.folder.to_string_lossy();
        let mut words = vec![if folder.starts_with('-') { format!("./{folder}") } else { folder.into() }];
        for (option, value) in inherited.chain(options.iter().cloned()) {
            // An argument has no option before it, and a value with a dash would pass for an option.
            match option {
                "" => words.push(value),
                _ if value.starts_with('-') => words.push(format!("{option}={value}")),
                _ => words.extend([option.into(), value]),
            }
        }
        let line = words.iter().fold(format!("opjvm {name}"), |line, word| line + " " + &quoted(&escape(word)));
        Command { line, event: event.into(), period: None }
    }

    /// One that shows what happened in a period.
    pub fn command_for_period(&self, event: &str, period: Period) -> Command {
        let [from, to] = [period.from, period.to].map(|time| self.date_of(time).map_or(time.to_string(), dates::exact));
        Command { period: Some(period), ..self.command("report", event, &[("--from", from), ("--to", to)]) }
    }

    /// `from 3.02 s to 3.23 s`, or in a store `from 14:03:05.02 to 14:03:05.23`.
    pub fn bounds(&self, Period { from, to }: Period) -> String {
        let [from, to] = [from, to].map(|time| self.date_of(time).map_or(format!("{time:.2} s"), dates::time_of_day));
        format!("from {from} to {to}")
    }

    /// Of so many seconds after the first sample, in a store.
    fn date_of(&self, seconds: f64) -> Option<u64> {
        let first = self.shown.times.as_ref().filter(|_| self.shown.is_store)?.start();
        Some((first + (seconds * 1e3).round() as u64 * MILLISECOND) / MILLISECOND * MILLISECOND)
    }

    /// One that lists the markers, for when no event tells more. The page shows them beside the running threads.
    pub fn command_for_markers(&self) -> Command {
        let command = self.command("report", &self.shown.origin.event().name, &[("--format", "json".into())]);
        Command { event: self.running_event().map_or(command.event, String::from), ..command }
    }
}

impl<'a> Evidence<'a> {
    pub fn new(event: &'a str, profile: &'a Profile, filter: &'a Filter) -> Self {
        let selection = Selection::new(profile, filter);
        let running = selection.stacks().filter(|&(stack, _)| profile.is_running(stack)).map(|it| it.1).sum();
        Self { event, profile, selection, sites: SiteFinder::new(profile), running }
    }

    /// In nanoseconds, or 0 if that is not known.
    pub fn time(&self, amount: Amount) -> u64 {
        match self.profile.origin.frequency {
            _ if self.profile.weighs_time() => amount.weight,
            0 => 0,
            frequency => amount.samples.saturating_mul(SECOND / u64::from(frequency)),
        }
    }

    pub fn name(&self, function: FunctionId) -> &'a str {
        &self.profile.function(function).name
    }

    /// The method and line that have most of these stacks' weight, and the method's part of that.
    pub fn main_site(&self, stacks: impl IntoIterator<Item = (StackId, u64)>) -> Option<(Place, u64)> {
        let frames = stacks.into_iter().filter_map(|(stack, weight)| Some((self.sites.method(stack)?, weight)));
        self.main_place(frames.map(|(frame, weight)| ((frame.function, frame.line), weight)))
    }

    /// The same of lines.
    pub fn main_place(&self, lines: impl Iterator<Item = ((FunctionId, Option<LineId>), u64)>) -> Option<(Place, u64)> {
        let lines = sums(lines);
        let (function, weight) = heaviest(lines.iter().map(|&((function, _), weight)| (function, weight)))?;
        let line = lines.iter().find_map(|&((other, line), _)| line.filter(|_| other == function));
        Some((Place::new(self.profile, function, line), weight))
    }
}

/// Largest first.
pub fn sums<K: Ord>(weights: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut sums = BTreeMap::<K, u64>::new();
    weights.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, weight)| Reverse(weight));
    sums
}

pub fn heaviest<K: Ord>(weights: impl IntoIterator<Item = (K, u64)>) -> Option<(K, u64)> {
    sums(weights).into_iter().next()
}

pub fn length(span: &Range<u64>) -> u64 {
    span.end - span.start
}

/// How much of a span the others cover. They are in order and apart.
pub fn covered(span: &Range<u64>, others: &[Range<u64>]) -> u64 {
    let near = others[others.partition_point(|it| it.end <= span.start)..].iter().take_while(|it| it.start < span.end);
    near.map(|it| it.end.min(span.end).saturating_sub(it.start.max(span.start))).fold(0, u64::saturating_add)
}

/// In order, and with those that touch made one.
pub fn merged(spans: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut spans = Vec::from_iter(spans);
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
    spans
}
