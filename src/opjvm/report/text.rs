//! The report for people: one screen, 100 columns wide.

use super::scan::Input;
use super::tables::{Row, Tables};
use super::words::{fitted, head, percent};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

pub const DEFAULT_ROWS: usize = 10;
const WIDTH: usize = 100;
/// Of the columns `self` and `total`, with their gaps.
const SHARES_WIDTH: usize = 16;
const WIDEST_PLACE: usize = 36;
const THREADS_SHOWN: usize = 4;

pub fn write(out: &mut dyn Write, input: &Input, tables: &Tables, top: usize) -> io::Result<()> {
    let catalog = &tables.scan.catalog;
    writeln!(out, "{}", head(&input.command(), WIDTH))?;
    writeln!(out, "{}", head(&input.describe(&tables.scan), WIDTH))?;

    let methods = tables.methods.iter().take(top).map(|row| {
        let mix = if row.own > 0 { row.own_mix } else { row.mix };
        (row, mix.largest().name().to_owned(), row.number)
    });
    write_table(out, tables, "mostly as", methods.collect())?;

    let lines = tables.lines.iter().take_while(|row| row.own > 0).take(top).map(|row| {
        let line = catalog.lines.get(row.number);
        // The method beside it names the package.
        let (file, number) = (line.file.rsplit('/').next().unwrap_or_default(), format!(":{}", line.number));
        (row, head(file, WIDEST_PLACE - number.len()) + &number, line.method)
    });
    write_table(out, tables, "line", lines.collect())?;

    writeln!(out)?;
    write_shares(out, "tiers:  ", &tables.tiers, tables.scan.kept)?;
    write_shares(out, "threads:", &threads_by_name(tables), tables.scan.kept)?;
    write_warm_up_hint(out, tables)
}

/// In a short run the JIT's own functions crowd the program's out of the table.
fn write_warm_up_hint(out: &mut dyn Write, tables: &Tables) -> io::Result<()> {
    let name_of = |thread: u32| &tables.scan.catalog.threads[thread as usize].name;
    let compiling = tables.threads.iter().filter(|&&(thread, _)| name_of(thread).contains(" Compiler"));
    let share = percent(compiling.map(|&(_, count)| count).sum(), tables.scan.kept);
    if (25.0..100.0).contains(&share) {
        writeln!(out, "\nThe JIT compilers took {share:.0}%. To see one thread alone: opjvm report DIR --thread NAME")?;
    }
    Ok(())
}

/// Each row comes with its cell under `heading`, and its method.
fn write_table(out: &mut dyn Write, tables: &Tables, heading: &str, rows: Vec<(&Row, String, u32)>) -> io::Result<()> {
    let Some(widest) = rows.iter().map(|(_, cell, _)| cell.chars().count()).max() else { return Ok(()) };
    let width = widest.max(heading.len());
    writeln!(out, "\n  self   total  {heading:width$}  method")?;
    for (row, cell, method) in rows {
        let [own, total] = [row.own, row.total].map(|count| percent(count, tables.scan.kept));
        let label = fitted(&tables.scan.catalog.label(method), WIDTH - SHARES_WIDTH - width - 2);
        writeln!(out, "{own:5.1}%  {total:5.1}%  {cell:width$}  {label}")?;
    }
    Ok(())
}

/// The busiest few names, and the rest as one.
fn threads_by_name(tables: &Tables) -> Vec<(&str, u64)> {
    let mut sums = BTreeMap::<&str, u64>::new();
    for &(thread, count) in &tables.threads {
        *sums.entry(&tables.scan.catalog.threads[thread as usize].name).or_default() += count;
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, count)| Reverse(count));
    if sums.len() > THREADS_SHOWN + 1 {
        let rest = sums.drain(THREADS_SHOWN..).map(|(_, count)| count).sum();
        sums.push(("others", rest));
    }
    sums
}

fn write_shares(out: &mut dyn Write, heading: &str, shares: &[(&str, u64)], whole: u64) -> io::Result<()> {
    let mut line = heading.to_owned();
    for (index, &(name, count)) in shares.iter().enumerate() {
        let comma = if index + 1 < shares.len() { "," } else { "" };
        let item = format!(" {} {:.1}%{comma}", head(name, WIDTH / 2), percent(count, whole));
        if line.chars().count() + item.chars().count() > WIDTH {
            writeln!(out, "{line}")?;
            line = " ".repeat(heading.len());
        }
        line += &item;
    }
    writeln!(out, "{line}")
}
