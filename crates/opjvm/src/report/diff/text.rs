//! The comparison for people: the real changes, then the largest of the other differences.

use super::change::{Change, Shares};
use super::comparison::Comparison;
use super::format::Format;
use crate::report::heading::{WIDTH, describe_samples, period, write_wrapped};
use crate::report::labels::{BYTES_WIDTH, bytes, command, fitted, truncated};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

pub const FORMAT: Format =
    Format { name: "text", help: "What grew and what shrank", suffix: ".txt", file: None, write };

const DEFAULT_ROWS: usize = 10;
const SIDE_WIDTH: usize = "before: ".len();
const COLUMNS: &str = "  self   after  change   total   after  change  ";
const COLUMNS_OF_BYTES: &str = "    self    after    change     total    after    change  ";

fn write(comparison: &Comparison, top: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    write_heading(comparison, out)?;
    let (top, is_by_total) = (top.unwrap_or(DEFAULT_ROWS), comparison.is_by_total);
    let columns = if comparison.is_in_bytes { COLUMNS_OF_BYTES } else { COLUMNS };
    let cells = if comparison.is_in_bytes { cells_of_bytes } else { cells };
    // An overload may be in the other recording.
    let mut namesakes = FxHashMap::<&str, u32>::default();
    comparison.changes.iter().for_each(|change| *namesakes.entry(&change.function.name).or_default() += 1);
    let has_real_change = comparison.changes.iter().any(Change::is_real);
    comparison.no_real_change().iter().try_for_each(|sentence| writeln!(out, "\n{sentence}"))?;
    let titles = [
        ("grew", "grew"),
        ("shrank", "shrank"),
        (
            "indirect",
            if has_real_change { "moved only because others changed" } else { "moved, but in step with most methods" },
        ),
        ("noise", "within the noise"),
    ];
    for (verdict, title) in titles {
        let is_listed = |shares: &Shares| shares.verdict() == verdict && shares.difference().abs() >= 0.05;
        let mut rows: Vec<_> =
            comparison.changes.iter().filter(|it| is_listed(it.ranking_shares(is_by_total))).collect();
        let size = |change: &Change| change.ranking_shares(is_by_total).difference().abs();
        // Or a regression's callers would crowd out the methods that it is in.
        let is_real_as_sorted = |change: &Change| if is_by_total { change.total } else { change.own }.is_real;
        rows.sort_by(|one, other| {
            is_real_as_sorted(other).cmp(&is_real_as_sorted(one)).then(size(other).total_cmp(&size(one)))
        });
        if !rows.is_empty() {
            writeln!(out, "\n{columns}{title}")?;
        }
        for Change { function, own, total } in rows.iter().take(top) {
            let label = fitted(&function.label(namesakes[&*function.name] > 1), WIDTH - columns.len());
            writeln!(out, "{} {} {label}", cells(own), cells(total))?;
        }
        if rows.len() > top && rows[0].is_real() {
            writeln!(out, "{:1$}and {2} more: raise --top", "", columns.len(), rows.len() - top)?;
        }
    }
    Ok(())
}

fn write_heading(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let (sides, width) = ([&comparison.before, &comparison.after], WIDTH - SIDE_WIDTH);
    for (name, side) in ["before:", "after:"].into_iter().zip(sides) {
        writeln!(out, "{name:SIDE_WIDTH$}{}", command(side.profile, width))?;
        writeln!(out, "{:SIDE_WIDTH$}{}", "", truncated(&describe_samples(side), width))?;
        period(side).iter().try_for_each(|period| writeln!(out, "{:SIDE_WIDTH$}{period}", ""))?;
    }
    comparison.totals().iter().try_for_each(|totals| writeln!(out, "{totals}"))?;
    (comparison.warnings.iter()).try_for_each(|text| write_wrapped(out, "warning:", text.split(' ').map(String::from)))
}

fn cells_of_bytes(shares: &Shares) -> String {
    let [before, after, size] = [shares.before, shares.after, shares.difference().abs()].map(|it| bytes(it as u64));
    let change = format!("{}{size}", if shares.after < shares.before { '-' } else { '+' });
    let mark = if shares.is_real { '*' } else { ' ' };
    format!("{before:>BYTES_WIDTH$} {after:>BYTES_WIDTH$} {change:>0$}{mark}", BYTES_WIDTH + 1)
}

fn cells(shares: &Shares) -> String {
    let mark = if shares.is_real { '*' } else { ' ' };
    format!("{:5.1}%  {:5.1}%  {:+6.1}{mark}", shares.before, shares.after, shares.difference())
}
