//! A region's instructions, each run under its inline stack and its source line.

use super::arrows::margins;
use crate::annotate::model::{Instruction, Region};
use crate::annotate::source::Sources;
use crate::profile::{Frame, Profile, Selection};
use crate::report::heading::WIDTH;
use std::io::{self, Write};

/// Of the columns `share` and `samples`.
const AMOUNT_WIDTH: usize = 15;
const TEXT_WIDTH: usize = 22;

pub fn write_region<'a>(
    out: &mut dyn Write,
    region: &Region,
    pid: u32,
    selection: &Selection<'a>,
    sources: &mut Sources<'a>,
) -> io::Result<()> {
    let profile = selection.profile;
    // The rows that are no instruction come with their text.
    let mut rows = Vec::<Result<&Instruction, String>>::new();
    let mut previous: &[Frame] = &[];
    for run in &region.runs {
        if run.frames.is_empty() && !previous.is_empty() {
            rows.push(Err("(method and line unknown)".into()));
        }
        rows.extend(stack_rows(profile, &run.frames, previous).into_iter().map(Err));
        // A generated method, such as a lambda's bridge, has no line of its own.
        let line = run.frames.iter().rev().find_map(|frame| frame.line).map(|line| &profile.lines[line as usize]);
        rows.extend(line.and_then(|line| {
            let file = line.file.rsplit('/').next().unwrap_or_default();
            Some(Err(format!("{file}:{}  {}", line.number, sources.text(line, pid)?)))
        }));
        rows.extend(run.instructions.iter().map(Ok));
        previous = &run.frames;
    }
    let starts: Vec<_> =
        (0..).zip(&rows).filter_map(|(row, it)| Some((it.as_ref().ok()?.addresses.start, row))).collect();
    let row_of = |address| Some(starts[starts.binary_search_by_key(&address, |it| it.0).ok()?].1);
    let jumps = (0..).zip(&rows).filter_map(|(row, it)| Some((row, row_of(it.as_ref().ok()?.jump?)?)));
    for (row, margin) in rows.iter().zip(margins(rows.len(), &jumps.collect::<Vec<_>>())) {
        match row {
            Err(text) => writeln!(out, "{:AMOUNT_WIDTH$} {margin} {text}", ""),
            Ok(Instruction { addresses, text, target, amount, .. }) => {
                let amount = if amount.samples > 0 { super::lines::columns(selection, *amount) } else { String::new() };
                let text =
                    target.as_ref().map_or_else(|| text.clone(), |target| format!("{text:TEXT_WIDTH$} # {target}"));
                writeln!(out, "{amount:AMOUNT_WIDTH$} {margin}     {:x}  {text}", addresses.start)
            }
        }?;
    }
    Ok(())
}

/// `Hot.outer:8 > Mixer.mix:8`. Where that is too long, the outer frames that the run before has too are left out.
fn stack_rows(profile: &Profile, frames: &[Frame], previous: &[Frame]) -> Vec<String> {
    let width = WIDTH - AMOUNT_WIDTH;
    let mut labels: Vec<_> = frames.iter().map(|frame| label(profile, frame)).collect();
    let shared = frames.iter().zip(previous).take_while(|(one, other)| one == other).count();
    let fits = |from: usize| labels[from..].iter().map(|it| it.chars().count() + 3).sum::<usize>() + 6 <= width;
    // The last shared frame stays, to show where the rest goes on.
    let left_out = (0..shared).find(|&from| fits(from)).unwrap_or(shared.saturating_sub(1));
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
    let name = &profile.function(frame.function).name;
    let short = &name[name.rmatch_indices('.').nth(1).map_or(0, |(dot, _)| dot + 1)..];
    frame.line.map_or_else(|| short.into(), |line| format!("{short}:{}", profile.lines[line as usize].number))
}
