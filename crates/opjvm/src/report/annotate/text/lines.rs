//! The hottest source lines among some samples.

use crate::report::annotate::annotator::SampledFrame;
use crate::report::annotate::source::Sources;
use crate::report::labels::{bytes, fitted, grouped, line_label};
use profile::totals::sum_by_key;
use profile::{Amount, CodeId, Selection};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

const MAX_METHOD_WIDTH: usize = 50;

/// Of a table that begins with [`columns`].
pub fn write_table_heading(out: &mut dyn Write, selection: &Selection, title: &str) -> io::Result<()> {
    writeln!(out, "\n share {:>8}  {title}", if selection.profile.weighs_bytes() { "bytes" } else { "samples" })
}

/// The share, and the samples or bytes.
pub fn columns(selection: &Selection, amount: Amount) -> String {
    let count = if selection.profile.weighs_bytes() { bytes(amount.weight) } else { grouped(amount.samples) };
    format!("{:5.1}% {count:>8}", selection.percent(amount))
}

/// Each with its method, and its text if that can be had. A function without lines has one row.
pub fn write_lines<'a>(
    out: &mut dyn Write,
    title: &str,
    sampled: impl Iterator<Item = SampledFrame<'a>>,
    top: usize,
    selection: &Selection<'a>,
    sources: &mut Sources<'a>,
) -> io::Result<()> {
    let profile = selection.profile;
    let mut frames = FxHashMap::default();
    let sums = sum_by_key(sampled.map(|(frame, own_pid, amount)| {
        // Only processes on different JDKs can have different text for one line.
        let version = |pid| profile.jdks.get(&pid).map(|jdk| &jdk.version);
        let pid = profile.jdks.keys().copied().find(|&pid| version(pid) == version(own_pid)).unwrap_or(own_pid);
        let key = (frame.function, frame.line, frame.line.map(|_| pid));
        frames.insert(key, frame);
        (key, amount)
    }));
    let rows = sums.into_iter().take(top).map(|(key @ (function, line, pid), amount)| {
        let line = line.map(|line| &profile.lines[line as usize]);
        let text = pid.and_then(|pid| sources.text(frames[&key], pid)).unwrap_or_default().to_owned();
        (amount, fitted(&profile.label(function), MAX_METHOD_WIDTH), line.map(line_label).unwrap_or_default(), text)
    });
    let rows: Vec<_> = rows.collect();
    let method_width = rows.iter().map(|row| row.1.chars().count()).max().unwrap_or(0);
    let line_width = rows.iter().map(|row| row.2.chars().count()).max().unwrap_or(0);
    write_table_heading(out, selection, title)?;
    rows.iter().try_for_each(|(amount, method, line, text)| {
        let row = format!("{}  {method:method_width$}  {line:line_width$}  {text}", columns(selection, *amount));
        writeln!(out, "{}", row.trim_end())
    })
}

/// The innermost Java callers of the samples in a stub, whose own name says little of the program.
pub fn callers<'a>(selection: &Selection<'a>, stub: CodeId, pid: u32) -> Vec<SampledFrame<'a>> {
    let profile = selection.profile;
    let callers = selection.stacks().filter_map(|(stack, amount)| {
        let mut locations = profile.stacks.locations(stack).map(|id| &profile.locations[id as usize]);
        locations.next().filter(|innermost| innermost.code == Some(stub))?;
        Some((locations.find(|it| it.frames[0].kind.is_java())?.frames.last()?, pid, amount))
    });
    callers.collect()
}
