//! The report for people: one screen, 100 columns wide.

use super::format::{Format, Notes, Report};
use super::heading::{SHARE_WIDTH, WIDTH, write_heading, write_wrapped};
use super::labels::{fitted, line_label, percent, thread_label};
use super::{missing_lines, sites, text_calls};
use profile::hot_path::hottest_path;
use profile::roles::Role;
use profile::totals::{Row, sum_by_key};
use profile::{Amount, FunctionId, Selection};
use profile::{memory, waits};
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
/// The sites take the rest of the screen.
const DEFAULT_ROWS_OF_BYTES: usize = 5;
/// Unless `--top` allows more.
const PATH_STEPS: usize = 8;
const MAX_SHARES: usize = 4;

fn write(report @ Report { selection, tables, findings }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let profile = selection.profile;
    write_heading(out, selection)?;
    if tables.callers.is_some() || tables.callees.is_some() {
        return text_calls::write(out, report, tables.top.unwrap_or(DEFAULT_ROWS)).map(|()| Notes::new());
    }
    super::text_findings::write(out, findings, tables.top)?;
    let top = tables.top.unwrap_or(if profile.weighs_bytes() { DEFAULT_ROWS_OF_BYTES } else { DEFAULT_ROWS });
    if profile.is_of_held_bytes() {
        sites::write_held(out, selection, top)?;
    } else if profile.weighs_bytes() {
        sites::write_allocated(out, selection, top)?;
    }
    let totals = report.totals();

    // Few functions call an allocator, and the frames that start a thread would fill the rest of the table.
    let is_listed = |row: &&Row| !profile.weighs_bytes() || tables.is_by_total || row.own.samples > 0;
    let functions = totals.functions.iter().take_while(is_listed).take(top).map(|row| {
        let mix = if row.own.samples > 0 { row.own_mix } else { row.total_mix };
        (row, mix.largest().name().to_owned(), row.id)
    });
    write_table(out, selection, "mostly as", functions.collect())?;

    let lines = totals.lines.iter().take_while(|row| tables.is_by_total || row.own.samples > 0).take(top).map(|row| {
        let line = &profile.lines[row.id as usize];
        (row, line_label(line), line.function)
    });
    write_table(out, selection, "line", lines.collect())?;
    let innermost = selection
        .stacks()
        .filter_map(|(stack, amount)| Some((&profile.locations[profile.sampled_location(stack)? as usize], amount)));
    if let Some(note) = missing_lines::note(selection, innermost) {
        write_wrapped(out, "note:", note.split(' ').map(String::from))?;
    }
    write_path(out, selection, tables.top.unwrap_or(0).max(PATH_STEPS))?;
    if profile.is_by_wall_clock() { write_states(out, selection, top) } else { writeln!(out) }?;
    let threads = sum_by_key(totals.threads.iter().map(|row| (row.thread.name.clone(), row.amount)));
    if !profile.weighs_bytes() {
        write_shares(out, selection, "tiers:  ", &totals.tiers)?;
    } else if profile.is_of_held_bytes() && profile.has_classes() {
        let classes = memory::subjects(selection).into_iter().map(|(class, amount)| (profile.label(class), amount));
        write_shares(out, selection, "classes:", &largest(classes.collect()))?;
    }
    write_shares(out, selection, "threads:", &largest(threads.clone()))?;
    // In a short run the JIT's own functions crowd the program's out of the table.
    let is_compiler = |name: &str| Role::of_thread(name) == Some(Role::Compiler);
    let compiling = threads.iter().filter(|(name, _)| is_compiler(name));
    let share: f64 = compiling.map(|&(_, amount)| selection.percent(amount)).sum();
    if share >= 25.0 && !profile.weighs_bytes() && !threads.iter().all(|(name, _)| is_compiler(name)) {
        writeln!(
            out,
            "\nThe JIT compilers took {share:.0}%. To leave them out: opjvm report DIR --java, or --thread NAME"
        )?;
    }
    Ok(Notes::new())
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
        let label = fitted(&selection.profile.label(function), WIDTH - 2 * SHARE_WIDTH - width - 2);
        writeln!(out, "{own:5.1}%  {total:5.1}%  {cell:width$}  {label}")?;
    }
    Ok(())
}

fn write_path(out: &mut dyn Write, selection: &Selection, max_steps: usize) -> io::Result<()> {
    let path = hottest_path(selection, max_steps);
    if !path.is_empty() {
        writeln!(out, "\n total  the hottest path through the program's own methods")?;
    }
    let mut next = 0;
    path.iter().try_for_each(|step| {
        let skipped = step.place - std::mem::replace(&mut next, step.place + 1);
        let gap = if skipped > 0 { format!(" (through {skipped} more)") } else { String::new() };
        let label = fitted(&selection.profile.label(step.function), WIDTH - SHARE_WIDTH - gap.len());
        writeln!(out, "{:5.1}%  {label}{gap}", selection.percent(step.amount))
    })
}

fn write_states(out: &mut dyn Write, selection: &Selection, top: usize) -> io::Result<()> {
    let rows = waits::states_by_method(selection);
    let whole = rows.iter().map(|(_, amount)| amount.weight).sum();
    if let Some(width) = rows.iter().take(top).map(|((_, state), _)| state.len()).max() {
        writeln!(out, "\n share  {:width$}  of the time in the program's own methods", "state")?;
        for ((function, state), amount) in rows.into_iter().take(top) {
            let label = fitted(&selection.profile.label(function), WIDTH - SHARE_WIDTH - width - 2);
            writeln!(out, "{:5.1}%  {state:width$}  {label}", percent(amount.weight, whole))?;
        }
    }
    writeln!(out)?;
    write_shares(out, selection, "states: ", &waits::states(selection))
}

/// The first few, and the rest as one.
fn largest(mut shares: Vec<(String, Amount)>) -> Vec<(String, Amount)> {
    if shares.len() > MAX_SHARES + 1 {
        let rest = shares.drain(MAX_SHARES..).map(|(_, amount)| amount).sum();
        shares.push(("others".into(), rest));
    }
    shares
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
