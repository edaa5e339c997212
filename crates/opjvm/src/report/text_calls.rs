//! The tables of `--callers` and `--callees`.

use super::format::Report;
use super::heading::{SHARE_WIDTH, WIDTH};
use super::labels::{fitted, line_label};
use profile::calls::{Calls, Neighbour, Neighbours};
use profile::{Amount, Selection};
use std::io::{self, Write};

const MAX_MATCHES_SHOWN: usize = 3;

pub fn write(out: &mut dyn Write, Report { selection, tables, .. }: &Report, top: usize) -> io::Result<()> {
    if let Some(text) = &tables.callers {
        let calls = Calls::of(selection, text);
        write_methods(out, selection, &calls)?;
        write_tables(out, selection, "called from", &calls.callers, top)?;
    }
    if let Some(text) = &tables.callees {
        let calls = Calls::of(selection, text);
        if tables.callers != tables.callees {
            write_methods(out, selection, &calls)?;
        }
        write_tables(out, selection, "calls", &calls.callees, top)?;
    }
    Ok(())
}

fn write_methods(out: &mut dyn Write, selection: &Selection, calls: &Calls) -> io::Result<()> {
    let [own, total] = [calls.own, calls.total].map(|amount| selection.percent(amount));
    writeln!(out, "\n{total:.1}% in total, and {own:.1}% as self, is in")?;
    for &function in calls.methods.iter().take(MAX_MATCHES_SHOWN) {
        writeln!(out, "  {}", fitted(&selection.profile.label(function), WIDTH - 2))?;
    }
    match calls.methods.len().saturating_sub(MAX_MATCHES_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more"),
    }
}

fn write_tables(
    out: &mut dyn Write,
    selection: &Selection,
    heading: &str,
    neighbours: &Neighbours,
    top: usize,
) -> io::Result<()> {
    let Neighbours { direct, in_program } = neighbours;
    write_table(out, selection, heading, direct, top)?;
    if !in_program.is_empty() && in_program != direct {
        write_table(out, selection, "the nearest of the program's own methods", in_program, top)?;
    }
    Ok(())
}

fn write_table(
    out: &mut dyn Write,
    selection: &Selection,
    heading: &str,
    rows: &[(Neighbour, Amount)],
    top: usize,
) -> io::Result<()> {
    let profile = selection.profile;
    writeln!(out, "\n total  {heading}{}", if rows.is_empty() { " nothing that was sampled" } else { "" })?;
    for &((function, line), amount) in rows.iter().take(top) {
        let line = line.map(|line| format!(" at {}", line_label(&profile.lines[line as usize]))).unwrap_or_default();
        let label = fitted(&profile.label(function), WIDTH - SHARE_WIDTH - line.chars().count());
        writeln!(out, "{:5.1}%  {label}{line}", selection.percent(amount))?;
    }
    Ok(())
}
