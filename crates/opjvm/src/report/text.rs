//! The report for people: one screen, 100 columns wide.

use super::format::{Format, Notes, Report, Tables, Writer};
use super::heading::{SHARE_WIDTH, WIDTH, write_heading, write_wrapped};
use super::labels::{fitted, line_label, thread_label};
use super::{missing_lines, sites, text_calls, text_own};
use profile::hot_path::hottest_path;
use profile::own_code::own_functions;
use profile::parts::Parts;
use profile::pools::pools;
use profile::totals::{Row, Totals};
use profile::{Amount, FunctionId, Kind, Selection};
use profile::{memory, waits};
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "text",
    help: "The program's own methods, the hottest methods and lines, tiers and threads",
    suffixes: &[".txt"],
    file: None,
    has_tables: true,
    writes_empty: false,
    write: Writer::OneEvent(write),
};

const DEFAULT_ROWS: usize = 10;
/// Of the tables that share the screen with a more important one.
const FEW_ROWS: usize = 5;
const MANY_ROWS: usize = 8;
/// Unless `--top` allows more.
const PATH_STEPS: usize = 8;
const MAX_SHARES: usize = 4;

fn write(report @ Report { selection, tables, findings, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let profile = selection.profile;
    write_heading(out, selection)?;
    if tables.callers.is_some() || tables.callees.is_some() {
        return text_calls::write(out, report, tables.top.unwrap_or(DEFAULT_ROWS)).map(|()| Notes::new());
    }
    super::text_findings::write(out, findings, tables.top)?;
    let is_own = own_functions(profile);
    let parts = Parts::of(selection, &is_own);
    text_own::write_scope(out, selection, &parts, &is_own)?;
    let (selection, top) = (&parts.program, |default| tables.top.unwrap_or(default));
    let has_waits = profile.is_by_wall_clock() || profile.is_of_holders();
    if profile.is_of_held_bytes() {
        sites::write_held(out, selection, top(FEW_ROWS))?;
    } else if profile.weighs_bytes() {
        sites::write_allocated(out, selection, top(FEW_ROWS))?;
    } else if profile.is_of_holders() {
        text_own::write_holders(out, selection, &is_own, top(MANY_ROWS))?;
    } else {
        text_own::write_methods(out, selection, &is_own, top(if has_waits { MANY_ROWS } else { FEW_ROWS + 1 }))?;
    }
    // All waits end in the same few functions, so only what runs is ranked by its own samples.
    let runs = |stack| profile.is_running(stack) && !profile.lacks_holder(stack);
    let running = (has_waits && !tables.is_by_total).then(|| selection.narrowed(|_| true, runs));
    let totals = Totals::of(running.as_ref().unwrap_or(selection));
    let tiers = totals.tiers.clone();
    write_hottest(out, selection, totals, tables, has_waits)?;
    write_path(out, selection, top(0).max(PATH_STEPS))?;
    writeln!(out)?;
    if has_waits {
        write_shares(out, selection, "states: ", &waits::states(selection))?;
    } else if !profile.weighs_bytes() {
        write_shares(out, selection, "tiers:  ", &tiers)?;
    } else if profile.is_of_held_bytes() && profile.has_classes() {
        let classes = memory::subjects(selection).into_iter().map(|(class, amount)| (profile.label(class), amount));
        write_shares(out, selection, "classes:", &largest(classes.collect()))?;
    }
    let threads = pools(selection).into_iter().map(|pool| (text_own::pool_label(&pool), pool.amount));
    write_shares(out, selection, "threads:", &largest(threads.collect()))?;
    Ok(Notes::new())
}

/// The tables of methods and of lines, whoever's they are.
fn write_hottest(
    out: &mut dyn Write,
    selection: &Selection,
    mut totals: Totals,
    &Tables { top, is_by_total, .. }: &Tables,
    has_waits: bool,
) -> io::Result<()> {
    let profile = selection.profile;
    if is_by_total {
        totals.sort_by_total();
    }
    // Few functions call an allocator, and the frames that start a thread would fill the rest of the table.
    let is_brief = has_waits || profile.weighs_bytes();
    let least = if has_waits && top.is_none() { text_own::MIN_PERCENT } else { f64::MIN_POSITIVE };
    let is_listed = |row: &&Row| !is_brief || is_by_total || selection.percent(row.own) >= least;
    let functions = totals.functions.iter().take_while(is_listed).filter_map(|row| {
        let kind = if row.own.samples > 0 { row.own_mix } else { row.total_mix }.largest();
        (!kind.is_wait() && kind != Kind::Lock).then(|| (row, kind.name().to_owned(), row.id))
    });
    let functions = functions.take(top.unwrap_or(if is_brief { FEW_ROWS } else { MANY_ROWS }));
    let title = if has_waits && !is_by_total { "method, while it runs" } else { "method" };
    write_table(out, selection, ["mostly as", title], functions.collect())?;

    let lines = totals.lines.iter().take_while(|row| is_by_total || row.own.samples > 0).map(|row| {
        let line = &profile.lines[row.id as usize];
        (row, line_label(line), line.function)
    });
    let lines = lines.take(top.unwrap_or(if has_waits && !is_by_total { 0 } else { FEW_ROWS }));
    write_table(out, selection, ["line", title], lines.collect())?;
    let innermost = selection
        .stacks()
        .filter_map(|(stack, amount)| Some((&profile.locations[profile.sampled_location(stack)? as usize], amount)));
    let note = missing_lines::note(selection, innermost);
    note.map_or(Ok(()), |note| write_wrapped(out, "note:", note.split(' ').map(String::from)))
}

/// Each row comes with its cell under `heading`, and its function.
fn write_table(
    out: &mut dyn Write,
    selection: &Selection,
    [heading, title]: [&str; 2],
    rows: Vec<(&Row, String, FunctionId)>,
) -> io::Result<()> {
    let Some(widest) = rows.iter().map(|(_, cell, _)| cell.chars().count()).max() else { return Ok(()) };
    let width = widest.max(heading.len());
    writeln!(out, "\n  self   total  {heading:width$}  {title}")?;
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
