//! One piece of code, decoded: each instruction's inline stack, and where its calls and jumps lead.

use super::call_sites::CallSites;
use super::model::{Instruction, Run};
use crate::report::labels::line_label;
use profile::totals::sum_by_key;
use profile::{Amount, Code, CodeDetails, CodeId, Frame, Profile};
use rustc_hash::FxHashMap;
use std::ops::Range;
use symbolize::processor::disassembly::{Decoded, Disassembler, Flow};

const MAX_CALLEES: usize = 3;
/// How many instructions of a path that is not shown are searched for its call.
const MAX_PATH_LENGTH: usize = 24;
/// Deeper than HotSpot inlines by default. It bounds the work that a damaged file can ask for.
const MAX_INLINE_DEPTH: usize = 128;
/// Parts of the names of the stubs that a call of a Java method leads to for a while, until the JVM patches it.
const LINKING_STUBS: [&str; 7] = [
    "resolve_static_call",
    "resolve_opt_virtual_call",
    "resolve_virtual_call",
    "InlineCacheBuffer",
    "vtable",
    "itable",
    "C2I",
];
const UNKNOWN_METHOD: &str = "a Java method that no sample names";

pub struct Listing<'a> {
    profile: &'a Profile,
    call_sites: &'a CallSites,
    disassembler: &'a dyn Disassembler,
    id: CodeId,
    code: &'a Code,
    details: Option<&'a CodeDetails>,
    targets: FxHashMap<u64, Frame>,
    pub instructions: Vec<Decoded>,
}

impl<'a> Listing<'a> {
    pub fn new(
        profile: &'a Profile,
        call_sites: &'a CallSites,
        disassembler: &'a dyn Disassembler,
        id: CodeId,
    ) -> Self {
        let (code, details) = (&profile.codes[id as usize], profile.code_details.get(&id));
        let instructions = disassembler.decode(&code.bytes, code.start);
        let targets = details.iter().flat_map(|details| details.targets.iter().copied()).collect();
        Self { profile, call_sites, disassembler, id, code, details, targets, instructions }
    }

    /// The index of the instruction that holds an address.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        let index = self.instructions.partition_point(|it| it.addresses.end <= address);
        self.instructions.get(index)?.addresses.contains(&address).then_some(index)
    }

    /// From the target of each jump back, to that jump.
    pub fn loops(&self) -> Vec<Range<usize>> {
        let jumps = (0..self.instructions.len()).filter_map(|at| Some(self.jump(at)?..at + 1));
        jumps.filter(|range| !range.is_empty()).collect()
    }

    /// `amounts` has one for each instruction. `shown` are all the regions that the reader gets.
    pub fn runs(&self, region: Range<usize>, amounts: &[Amount], shown: &[Range<usize>]) -> Vec<Run> {
        let mut runs = Vec::<Run>::new();
        for at in region {
            let addresses = self.instructions[at].addresses.clone();
            let offset = |address| (address - self.code.start) as usize;
            let text = self
                .disassembler
                .text(&self.code.bytes[offset(addresses.start)..offset(addresses.end)], addresses.start);
            let jump = self.jump(at).and(self.instructions[at].target);
            let instruction =
                Instruction { addresses, text, target: self.target(at, shown), jump, amount: amounts[at] };
            match (runs.last_mut(), self.frames(at)) {
                (Some(run), frames) if run.frames == frames => run.instructions.push(instruction),
                (_, frames) => runs.push(Run { frames, instructions: vec![instruction] }),
            }
        }
        runs
    }

    /// Outermost first. They are those of the instruction's last byte, as a caller's are.
    fn frames(&self, at: usize) -> Vec<Frame> {
        let addresses = &self.instructions[at].addresses;
        let recorded = self.details.and_then(|CodeDetails { scopes, stretches, .. }| {
            let passed = stretches.partition_point(|&(end, _)| u64::from(end) < addresses.end - self.code.start);
            let innermost = scopes[stretches.get(passed)?.1 as usize];
            let outwards = std::iter::successors(Some(innermost), |(_, outer)| Some(scopes[(*outer)? as usize]));
            let mut frames: Vec<_> = outwards.map(|(frame, _)| frame).take(MAX_INLINE_DEPTH).collect();
            frames.reverse();
            // A poll's position is its start, so the line there is not that of the instruction before it.
            if self.profile.lines_only_at_safepoints.contains(&self.id) && self.instructions[at].flow != Flow::Call {
                frames.iter_mut().for_each(|frame| frame.line = None);
            }
            Some(frames)
        });
        let sampled = || {
            let (_, site) = self.call_sites.within(self.id, addresses).next()?;
            let frames = &self.profile.locations[site.location as usize].frames;
            // A stub's one frame is only its name.
            frames[0].kind.is_java().then(|| frames[frames.len().saturating_sub(MAX_INLINE_DEPTH)..].to_vec())
        };
        recorded.or_else(sampled).unwrap_or_default()
    }

    /// The instruction of this code that one jumps to.
    fn jump(&self, at: usize) -> Option<usize> {
        let Decoded { flow, target, .. } = self.instructions[at];
        self.index_of(target.filter(|_| flow != Flow::Call)?)
    }

    fn target(&self, at: usize, shown: &[Range<usize>]) -> Option<String> {
        let Some(to) = self.jump(at) else { return self.callee(at) };
        let line = self.frames(to).last().and_then(|frame| frame.line).map(|line| &self.profile.lines[line as usize]);
        let line = line.map(line_label);
        if shown.iter().any(|region| region.contains(&to)) {
            return line;
        }
        // The line of a slow path says little, and what it calls says what it is for.
        let mut path = (to..self.instructions.len()).take(MAX_PATH_LENGTH);
        let exit = path.find(|&at| self.instructions[at].flow != Flow::Next).filter(|&at| self.jump(at).is_none());
        Some(match (exit.and_then(|at| self.callee(at)), line) {
            (Some(callee), _) => format!("not shown, then {callee}"),
            (None, Some(line)) => format!("not shown, {line}"),
            (None, None) => "not shown".into(),
        })
    }

    /// The bytes are from before the code ran, and the JVM links each call of a Java method later. So for such a call
    /// the samples' stacks come first.
    fn callee(&self, at: usize) -> Option<String> {
        let Decoded { addresses, flow, target } = &self.instructions[at];
        let written = target.and_then(|address| self.targets.get(&address));
        let label = written.map(|frame| self.profile.label(frame.function));
        let is_method = written.is_some_and(|frame| frame.kind.is_java());
        let is_unlinked =
            !is_method && label.as_ref().is_some_and(|it| LINKING_STUBS.iter().any(|stub| it.contains(stub)));
        if *flow != Flow::Call || written.is_some() && !is_method && !is_unlinked {
            return label;
        }
        let seen = self.call_sites.within(self.id, addresses).flat_map(|(_, site)| &site.callees);
        let seen = sum_by_key(seen.map(|(&function, &weight)| (function, Amount { samples: 0, weight })));
        let name = |id| if seen.len() == 1 { self.profile.label(id) } else { self.profile.function(id).name.clone() };
        let mut names: Vec<_> = seen.iter().take(MAX_CALLEES).map(|&(id, _)| name(id)).collect();
        names.extend((seen.len() > MAX_CALLEES).then(|| format!("{} more", seen.len() - MAX_CALLEES)));
        match label {
            _ if !names.is_empty() => Some(names.join(", ")),
            _ if is_unlinked => Some(UNKNOWN_METHOD.into()),
            _ if *target == Some(addresses.end) => Some("the next instruction, to get its address".into()),
            label => Some(format!("at first {}", label?)),
        }
    }
}
