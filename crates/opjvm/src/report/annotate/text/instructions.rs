//! A region's instructions, each run under its inline stack and its source line.

use super::arrows::margins;
use super::lines::{columns, write_table_heading};
use crate::report::annotate::model::{HotRegion, Instruction};
use crate::report::annotate::source::Sources;
use crate::report::heading::WIDTH;
use crate::report::labels::{line_label, without_package};
use profile::{Frame, Profile, Selection};
use std::cmp::Reverse;
use std::io::{self, Write};

/// Of the columns `share` and `samples`.
const AMOUNT_WIDTH: usize = 15;
const TEXT_WIDTH: usize = 22;

enum Row<'a> {
    /// An inline stack or a source line.
    Heading(String),
    Instruction(&'a Instruction),
}

impl Row<'_> {
    fn instruction(&self) -> Option<&Instruction> {
        if let Self::Instruction(instruction) = self { Some(instruction) } else { None }
    }
}

pub fn write_region<'a>(
    out: &mut dyn Write,
    region: &HotRegion,
    pid: u32,
    selection: &Selection<'a>,
    sources: &mut Sources<'a>,
) -> io::Result<()> {
    let profile = selection.profile;
    let mut rows = Vec::new();
    let mut previous: &[Frame] = &[];
    for run in &region.runs {
        if run.frames.is_empty() && !previous.is_empty() {
            rows.push(Row::Heading("(method and line unknown)".into()));
        }
        rows.extend(stack_rows(profile, &run.frames, previous).into_iter().map(Row::Heading));
        let line = innermost_line(profile, &run.frames);
        rows.extend(
            line.and_then(|(frame, line)| Some(Row::Heading(format!("{line}  {}", sources.text(frame, pid)?)))),
        );
        rows.extend(run.instructions.iter().map(Row::Instruction));
        previous = &run.frames;
    }
    let starts: Vec<_> =
        (0..).zip(&rows).filter_map(|(row, it)| Some((it.instruction()?.addresses.start, row))).collect();
    let row_of = |address| Some(starts[starts.binary_search_by_key(&address, |it| it.0).ok()?].1);
    let jumps = (0..).zip(&rows).filter_map(|(row, it)| Some((row, row_of(it.instruction()?.jump?)?)));
    for (row, margin) in rows.iter().zip(margins(rows.len(), &jumps.collect::<Vec<_>>())) {
        match row {
            Row::Heading(text) => writeln!(out, "{:AMOUNT_WIDTH$} {margin} {text}", ""),
            Row::Instruction(Instruction { addresses, text, target, amount, .. }) => {
                let amount = if amount.samples > 0 { columns(selection, *amount) } else { String::new() };
                let text =
                    target.as_ref().map_or_else(|| text.clone(), |target| format!("{text:TEXT_WIDTH$} # {target}"));
                writeln!(out, "{amount:AMOUNT_WIDTH$} {margin}     {:x}  {text}", addresses.start)
            }
        }?;
    }
    Ok(())
}

/// With its frame. A generated method, such as a lambda's bridge, has no line of its own.
fn innermost_line<'a>(profile: &Profile, frames: &'a [Frame]) -> Option<(&'a Frame, String)> {
    frames.iter().rev().find_map(|frame| Some((frame, line_label(&profile.lines[frame.line? as usize]))))
}

/// `Hot.outer:8 > Mixer.mix:8`. Where that is too long, the outer frames that the run before has too are left out.
fn stack_rows(profile: &Profile, frames: &[Frame], previous: &[Frame]) -> Vec<String> {
    let width = WIDTH - AMOUNT_WIDTH;
    let mut labels: Vec<_> = frames.iter().map(|frame| label(profile, frame)).collect();
    let shared = frames.iter().zip(previous).take_while(|(one, other)| one == other).count();
    let length = |label: &String| label.chars().count() + 3;
    let (mut left_out, mut rest) = (0, labels.iter().map(length).sum::<usize>());
    // The last shared frame stays, to show where the rest goes on.
    while left_out + 1 < shared && rest + 6 > width {
        rest -= length(&labels[left_out]);
        left_out += 1;
    }
    if left_out > 0 {
        labels.splice(..left_out, ["...".into()]);
    }
    let mut rows = Vec::<String>::new();
    for label in labels {
        match rows.last_mut() {
            None => rows.push(label),
            Some(row) if row.chars().count() + 3 + label.chars().count() <= width => row.extend([" > ", &label]),
            Some(_) => rows.push(format!("  > {label}")),
        }
    }
    rows
}

/// Without the package.
fn label(profile: &Profile, frame: &Frame) -> String {
    let short = without_package(&profile.function(frame.function).name);
    frame.line.map_or_else(|| short.into(), |line| format!("{short}:{}", profile.lines[line as usize].number))
}

/// Each with its innermost line, and its address, by which to find it in the regions.
pub fn write_hottest(out: &mut dyn Write, regions: &[HotRegion], top: usize, selection: &Selection) -> io::Result<()> {
    let runs = regions.iter().flat_map(|region| &region.runs);
    let instructions = runs.flat_map(|run| run.instructions.iter().map(move |instruction| (instruction, run)));
    let mut sampled: Vec<_> = instructions.filter(|(instruction, _)| instruction.amount.samples > 0).collect();
    sampled.sort_by_key(|(instruction, _)| Reverse(instruction.amount.weight));
    sampled.truncate(top);
    let Some(width) = sampled.iter().map(|(instruction, _)| instruction.text.len()).max() else { return Ok(()) };
    write_table_heading(out, selection, "hottest instructions in the regions below")?;
    sampled.into_iter().try_for_each(|(Instruction { addresses, text, target, amount, .. }, run)| {
        let place =
            innermost_line(selection.profile, &run.frames).map(|(_, line)| format!(", {line}")).unwrap_or_default();
        let target = target.as_ref().map(|target| format!("  # {target}")).unwrap_or_default();
        writeln!(out, "{}  {text:width$}  at {:x}{place}{target}", columns(selection, *amount), addresses.start)
    })
}
