//! The hot instructions of the hottest compilations. The page counts their samples, since it can narrow them.

use super::constants::without_constants;
use super::frames::Frames;
use crate::report::annotate::{self, Compilation};
use profile::{CodeId, Profile, Selection, StackId};
use serde::Serialize;
use std::collections::BTreeMap;

const MAX_COMPILATIONS: usize = 100;
const MAX_INSTRUCTIONS: usize = 20_000;

#[derive(Serialize)]
pub struct Listing {
    name: String,
    tier: String,
    runs: Vec<Run>,
}

/// Consecutive instructions with one inline stack.
#[derive(Serialize)]
struct Run {
    /// Outermost first.
    frames: Vec<u32>,
    instructions: Vec<Instruction>,
}

#[derive(Serialize)]
struct Instruction {
    number: u32,
    /// As text, since JavaScript's numbers are too short.
    address: String,
    text: String,
    target: Option<String>,
}

/// Where each listed instruction ends, and its number from 1, by its code and its start.
#[derive(Default)]
pub struct InstructionIndex(BTreeMap<(CodeId, u64), (u64, u32)>);

impl InstructionIndex {
    pub fn of(compilations: &[Compilation]) -> Self {
        let instructions = compilations.iter().flat_map(|it| addresses(it).map(|addresses| (it.code, addresses)));
        Self(instructions.zip(1..).map(|((code, it), number)| ((code, it.start), (it.end, number))).collect())
    }

    /// Of the instruction at which a stack was sampled, or 0.
    pub fn number(&self, profile: &Profile, stack: StackId) -> u32 {
        let location = profile.sampled_location(stack).map(|id| &profile.locations[id as usize]);
        location.and_then(|it| self.at(it.code?, it.address)).unwrap_or(0)
    }

    fn at(&self, code: CodeId, address: u64) -> Option<u32> {
        let (_, &(end, number)) = self.0.range((code, 0)..=(code, address)).next_back()?;
        (address < end).then_some(number)
    }
}

fn addresses(compilation: &Compilation) -> impl Iterator<Item = &std::ops::Range<u64>> {
    let runs = compilation.regions.iter().flat_map(|region| &region.runs);
    runs.flat_map(|run| &run.instructions).map(|instruction| &instruction.addresses)
}

/// As many as the page has room for.
pub fn hottest(selection: &Selection) -> Vec<Compilation> {
    let mut room = MAX_INSTRUCTIONS;
    let fits = |it: &Compilation| room.checked_sub(addresses(it).count()).map(|left| room = left).is_some();
    annotate::compilations(selection).take(MAX_COMPILATIONS).filter(fits).collect()
}

impl Listing {
    pub fn of(compilation: Compilation, index: &InstructionIndex, profile: &Profile, frames: &mut Frames) -> Self {
        let Compilation { code, name, tier, regions, .. } = compilation;
        let instruction = |annotate::Instruction { addresses, text, target, .. }| Instruction {
            number: index.at(code, addresses.start).unwrap_or(0),
            address: format!("{:x}", addresses.start),
            text: if profile.origin.keep_command { text } else { without_constants(&text) },
            target,
        };
        let runs = regions.into_iter().flat_map(|region| region.runs).map(|run| Run {
            frames: run.frames.iter().map(|frame| frames.frame(profile, frame)).collect(),
            instructions: run.instructions.into_iter().map(instruction).collect(),
        });
        Self { name, tier, runs: runs.collect() }
    }
}
