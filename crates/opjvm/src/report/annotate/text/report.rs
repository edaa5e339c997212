//! The whole text: where the time is, each hot compilation, and then the time that has no instructions.

use super::instructions::{write_hottest, write_region};
use super::lines::{callers, write_lines};
use crate::report::annotate::annotator::{Annotator, SampledLocation};
use crate::report::annotate::model::Compilation;
use crate::report::annotate::source::Sources;
use crate::report::heading::{write_heading, write_wrapped};
use crate::report::labels::{counted, grouped};
use crate::report::missing_lines;
use profile::totals::sum_by_key;
use profile::{Amount, Kind, Selection};
use std::io::{self, Write};
use wire::format::machine::machine_name;

const LINES_OF_COMPILATION: usize = 5;
const INSTRUCTIONS_OF_COMPILATION: usize = 5;
const MIN_OTHER_LINES: usize = 8;

pub struct TextReport<'a, 'b> {
    pub selection: &'b Selection<'a>,
    pub annotator: &'b Annotator<'a>,
    pub sources: Sources<'a>,
    /// How many compilations are shown.
    pub top: usize,
    pub is_whole: bool,
}

impl<'a> TextReport<'a, '_> {
    pub fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        write_heading(out, self.selection)?;
        let ranking = self.annotator.ranking();
        let (shown, rest) = ranking.split_at(self.top.min(ranking.len()));
        let others: Vec<_> = self.annotator.locations(None).iter().filter(|sampled| sampled.is_wanted).collect();

        if !self.annotator.sites.is_empty() {
            let (sites, top) = (self.annotator.sites.iter().copied(), self.top.max(MIN_OTHER_LINES));
            let title = "the program's own lines, with what the JDK and libraries allocate for them";
            write_lines(out, title, sites, top, self.selection, &mut self.sources)?;
        }
        writeln!(out)?;
        for (codes, label, advice) in
            [(shown, "shown:    ", ""), (rest, "not shown:", "; raise --top, or name a method")]
        {
            let (amount, plural) = (codes.iter().map(|it| it.1).sum(), if codes.len() == 1 { "" } else { "s" });
            if !codes.is_empty() {
                let (share, count) = (self.selection.percent(amount), grouped(codes.len() as u64));
                writeln!(out, "{label} {share:.1}% in {count} compilation{plural} or stub{plural}{advice}")?;
            }
        }
        let kinds = sum_by_key(others.iter().map(|sampled| (kind(sampled).name(), sampled.amount)));
        let shares = kinds.iter().enumerate().map(|(index, &(name, amount))| {
            format!("{name} {:.1}%{}", self.selection.percent(amount), if index + 1 < kinds.len() { "," } else { "" })
        });
        if !kinds.is_empty() {
            write_wrapped(out, "no instructions:", shares)?;
        }

        for &(code, _) in shown {
            self.write_compilation(out, &self.annotator.compilation(code, self.is_whole))?;
        }
        self.write_others(out, &others)?;

        let mut notes: Vec<_> = others.iter().filter_map(|sampled| self.why_no_bytes(sampled)).collect();
        notes.sort();
        notes.dedup();
        if self.selection.profile.origin.profiler == "operf"
            && others.iter().any(|sampled| kind(sampled) == Kind::Interpreter)
        {
            notes.push(
                "operf cannot tell interpreted methods apart; for their lines, record with --profiler kernel".into(),
            );
        }
        let sampled =
            shown.iter().flat_map(|&(code, _)| self.annotator.locations(Some(code))).filter(|it| it.is_wanted);
        notes.extend(missing_lines::note(self.selection, sampled.map(|it| (it.location, it.amount))));
        notes.extend(self.sources.notes());
        if !notes.is_empty() || self.sources.used().next().is_some() {
            writeln!(out)?;
        }
        notes.iter().try_for_each(|note| write_note(out, note))?;
        self.sources.used().try_for_each(|folder| writeln!(out, "source: {folder}"))
    }

    fn write_compilation(&mut self, out: &mut dyn Write, compilation: &Compilation) -> io::Result<()> {
        let Compilation { code, pid, name, tier, amount, has_details, regions } = compilation;
        let (selection, locations) = (self.selection, self.annotator.locations(Some(*code)));
        let piece = &selection.profile.codes[*code as usize];
        let process = if selection.profile.jdks.len() > 1 { format!(" in process {pid}") } else { String::new() };
        writeln!(out, "\n==== {name}, {tier}: {}", self.share(*amount))?;
        writeln!(out, "{} bytes at {:x}{process}", grouped(piece.bytes.len() as u64), piece.start)?;
        if locations.iter().any(|sampled| !sampled.is_wanted) {
            let wanted = locations.iter().filter(|it| it.is_wanted).map(|it| it.amount).sum();
            writeln!(out, "in the methods that match: {}", self.share(wanted))?;
        }
        if !has_details {
            write_note(
                out,
                "the recording has the lines only of its sampled instructions, and few of its calls' targets; record again, for longer",
            )?;
        }
        if locations.iter().any(|sampled| sampled.location.frames.iter().any(|frame| frame.line.is_some())) {
            let wanted = locations.iter().filter(|sampled| sampled.is_wanted).map(SampledLocation::innermost);
            write_lines(out, "hottest lines", wanted, LINES_OF_COMPILATION, selection, &mut self.sources)?;
        }
        let callers = if kind(&locations[0]) == Kind::Stub { callers(selection, *code, *pid) } else { vec![] };
        if !callers.is_empty() {
            write_lines(out, "called from", callers.into_iter(), LINES_OF_COMPILATION, selection, &mut self.sources)?;
        }
        write_hottest(out, regions, INSTRUCTIONS_OF_COMPILATION, selection)?;
        for (number, region) in (1..).zip(regions) {
            writeln!(out, "\n---- region {number} of {}: {}", regions.len(), self.share(region.amount))?;
            write_region(out, region, *pid, selection, &mut self.sources)?;
        }
        let within: Amount = regions.iter().map(|region| region.amount).sum();
        let rest = Amount { samples: amount.samples - within.samples, weight: amount.weight - within.weight };
        if rest.samples > 0 {
            writeln!(out, "\n---- elsewhere in it: {}; --whole shows all of it", self.share(rest))?;
        }
        Ok(())
    }

    fn write_others(&mut self, out: &mut dyn Write, others: &[&SampledLocation<'a>]) -> io::Result<()> {
        let group = |sampled: &SampledLocation| match kind(sampled) {
            Kind::Interpreter => 0,
            kind if kind.is_java() || kind == Kind::Stub => 1,
            _ => 2,
        };
        let titles = ["interpreted", "compiled, but without instructions", "outside generated code"];
        for (number, title) in titles.iter().enumerate() {
            let locations = others.iter().copied().filter(|sampled| group(sampled) == number);
            let amount: Amount = locations.clone().map(|it| it.amount).sum();
            if amount.samples > 0 {
                writeln!(out, "\n==== {title}: {}", self.share(amount))?;
                let (frames, top) = (locations.map(SampledLocation::innermost), self.top.max(MIN_OTHER_LINES));
                write_lines(out, "hottest", frames, top, self.selection, &mut self.sources)?;
            }
        }
        Ok(())
    }

    fn why_no_bytes(&self, sampled: &SampledLocation) -> Option<String> {
        let kind = kind(sampled);
        (kind != Kind::Interpreter && kind.is_java()).then(|| {
            match sampled.location.code.map(|code| &self.selection.profile.codes[code as usize]) {
                Some(code) if !code.bytes.is_empty() => {
                    let processor = machine_name(code.machine).unwrap_or("an unknown processor");
                    format!("this opjvm cannot disassemble code for {processor}")
                }
                _ => "the recording lacks the machine code, as the oldest recordings and code logs do; record again"
                    .into(),
            }
        })
    }

    /// `96.1%, 1,972 samples`
    fn share(&self, amount: Amount) -> String {
        let profile = self.selection.profile;
        let count = if profile.weighs_bytes() { amount.weight } else { amount.samples };
        format!("{:.1}%, {}", self.selection.percent(amount), counted(profile, count))
    }
}

fn kind(sampled: &SampledLocation) -> Kind {
    sampled.location.frames[0].kind
}

fn write_note(out: &mut dyn Write, note: &str) -> io::Result<()> {
    write_wrapped(out, "note:", note.split(' ').map(String::from))
}
