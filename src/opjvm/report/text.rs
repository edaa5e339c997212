//! The report for people: one screen, 100 columns wide.

use super::caveats::caveats;
use super::format::{Format, Notes, Report};
use super::labels::{command, fitted, grouped, percent, thread_label, truncated};
use crate::escape::escape;
use crate::profile::totals::{Row, Totals, sum_by_key};
use crate::profile::waits;
use crate::profile::{Amount, EventType, FunctionId, Selection};
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "text",
    help: "The hottest methods and lines, tiers and threads",
    suffixes: &[".txt"],
    file: None,
    has_tables: true,
    writes_empty: false,
    write,
};

const DEFAULT_ROWS: usize = 10;
const WIDTH: usize = 100;
/// Of the columns `self` and `total`, with their gaps.
const SHARES_WIDTH: usize = 16;
const MAX_LINE_WIDTH: usize = 36;
const MAX_THREADS: usize = 4;

fn write(Report { selection, top }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let (profile, totals, top) = (selection.profile, Totals::of(selection), top.unwrap_or(DEFAULT_ROWS));
    writeln!(out, "{}\n{}", command(profile, WIDTH), truncated(&describe(selection), WIDTH))?;
    for caveat in caveats(selection) {
        write_wrapped(out, "warning:", caveat.sentence.split(' ').map(String::from))?;
    }

    let functions = totals.functions.iter().take(top).map(|row| {
        let mix = if row.own.samples > 0 { row.own_mix } else { row.total_mix };
        (row, mix.largest().name().to_owned(), row.id)
    });
    write_table(out, selection, "mostly as", functions.collect())?;

    let lines = totals.lines.iter().take_while(|row| row.own.samples > 0).take(top).map(|row| {
        let line = &profile.lines[row.id as usize];
        // The method beside it names the package.
        let (file, number) = (line.file.rsplit('/').next().unwrap_or_default(), format!(":{}", line.number));
        (row, truncated(file, MAX_LINE_WIDTH - number.len()) + &number, line.function)
    });
    write_table(out, selection, "line", lines.collect())?;
    if profile.is_by_wall_clock() { write_states(out, selection, top) } else { writeln!(out) }?;
    let threads = sum_by_key(totals.threads.iter().map(|row| (row.thread.name.clone(), row.amount)));
    write_shares(out, selection, "tiers:  ", &totals.tiers)?;
    write_shares(out, selection, "threads:", &busiest(threads.clone()))?;
    // In a short run the JIT's own functions crowd the program's out of the table.
    let compiling = threads.iter().filter(|(name, _)| is_compiler_thread(name));
    let share: f64 = compiling.map(|&(_, amount)| selection.percent(amount)).sum();
    if share >= 25.0 && !threads.iter().all(|(name, _)| is_compiler_thread(name)) {
        writeln!(out, "\nThe JIT compilers took {share:.0}%. To see one thread alone: opjvm report DIR --thread NAME")?;
    }
    Ok(Notes::new())
}

/// The kernel keeps at least this much of `C2 CompilerThread0`. A program's own thread may be a compiler too.
fn is_compiler_thread(name: &str) -> bool {
    ["C1 Comp", "C2 Comp", "JVMCI C"].iter().any(|start| name.starts_with(start))
}

/// `2,013 samples by perf at 999 Hz, about 2.0 s of CPU time`
fn describe(Selection { profile, filter, total, .. }: &Selection) -> String {
    let mut text = grouped(total.samples);
    if *total != profile.total {
        text += &format!(" of {}", grouped(profile.total.samples));
    }
    let plural = if profile.total.samples == 1 { "" } else { "s" };
    text += &format!(" sample{plural} by {}", escape(&profile.origin.profiler));
    if profile.origin.frequency > 0 {
        text += &format!(" at {} Hz", grouped(profile.origin.frequency.into()));
    }
    let time = |seconds: f64, what| format!(", about {seconds:.0$} s of {what}", if seconds < 1.0 { 3 } else { 1 });
    text += &match profile.event.as_ref().filter(|_| profile.origin.chosen_event.is_some()) {
        Some(EventType { name, unit }) if unit == EventType::NANOSECONDS => {
            time(total.weight as f64 / 1e9, if profile.is_by_wall_clock() { "thread time" } else { name })
        }
        Some(EventType { name, unit }) if unit == EventType::EVENTS => {
            format!(", about {} {name}", grouped(total.weight))
        }
        Some(EventType { name, .. }) => format!(", of {name}"),
        None if profile.origin.frequency > 0 => {
            time(total.samples as f64 / f64::from(profile.origin.frequency), "CPU time")
        }
        None => String::new(),
    };
    for (option, value) in [("thread", &filter.thread), ("filter", &filter.function)] {
        text.extend(value.iter().map(|value| format!(", --{option} {}", escape(value))));
    }
    text
}

/// Each row comes with its cell under `heading`, and its function.
fn write_table(
    out: &mut dyn Write,
    selection: &Selection,
    heading: &str,
    rows: Vec<(&Row, String, FunctionId)>,
) -> io::Result<()> {
    let Some(widest) = rows.iter().map(|(_, cell, _)| cell.chars().count()).max() else { return Ok(()) };
    let width = widest.max(heading.len());
    writeln!(out, "\n  self   total  {heading:width$}  method")?;
    for (row, cell, function) in rows {
        let [own, total] = [row.own, row.total].map(|amount| selection.percent(amount));
        let label = fitted(&selection.profile.label(function), WIDTH - SHARES_WIDTH - width - 2);
        writeln!(out, "{own:5.1}%  {total:5.1}%  {cell:width$}  {label}")?;
    }
    Ok(())
}

fn write_states(out: &mut dyn Write, selection: &Selection, top: usize) -> io::Result<()> {
    let rows = waits::states_by_method(selection);
    let whole = rows.iter().map(|(_, amount)| amount.weight).sum();
    if let Some(width) = rows.iter().take(top).map(|((_, state), _)| state.len()).max() {
        writeln!(out, "\n share  {:width$}  of the time in the program's own methods", "state")?;
        for ((function, state), amount) in rows.into_iter().take(top) {
            let label = fitted(&selection.profile.label(function), WIDTH - SHARES_WIDTH / 2 - width - 2);
            writeln!(out, "{:5.1}%  {state:width$}  {label}", percent(amount.weight, whole))?;
        }
    }
    writeln!(out)?;
    write_shares(out, selection, "states: ", &waits::states(selection))
}

/// The first few, and the rest as one.
fn busiest(mut threads: Vec<(String, Amount)>) -> Vec<(String, Amount)> {
    if threads.len() > MAX_THREADS + 1 {
        let mut rest = Amount::default();
        threads.drain(MAX_THREADS..).for_each(|(_, amount)| rest += amount);
        threads.push(("others".into(), rest));
    }
    threads
}

fn write_shares(
    out: &mut dyn Write,
    selection: &Selection,
    heading: &str,
    shares: &[(String, Amount)],
) -> io::Result<()> {
    let items = shares.iter().enumerate().map(|(index, (name, amount))| {
        let comma = if index + 1 < shares.len() { "," } else { "" };
        format!("{} {:.1}%{comma}", thread_label(name), selection.percent(*amount))
    });
    write_wrapped(out, heading, items)
}

fn write_wrapped(out: &mut dyn Write, heading: &str, items: impl Iterator<Item = String>) -> io::Result<()> {
    let mut line = heading.to_owned();
    for item in items {
        if line.chars().count() + 1 + item.chars().count() > WIDTH {
            writeln!(out, "{line}")?;
            line = " ".repeat(heading.len());
        }
        line.extend([" ", &item]);
    }
    writeln!(out, "{line}")
}
