//! Gives the profile what `annotate` needs of warm code: every inline stack, and the names of its calls' targets.

use super::{CodeCache, Content, INTERPRETER, MAX_LOAD_DELAY, Region, Site};
use crate::jvm::frame_kind::compiled_kind;
use crate::processor::disassembler;
use profile::{Builder, CodeDetails, Entry, Frame};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use wire::format::codelog::Compiled;

/// Most code that has a sample has fewer, and so costs nothing here.
const WARM_SAMPLES: u64 = 5;

/// Names the library function at an address.
type NativeNames<'a> = dyn FnMut(u64, &mut Builder) -> Option<Frame> + 'a;

impl CodeCache {
    pub fn is_method(&self, site: Site) -> bool {
        matches!(self.regions[site.region].content, Content::Method { .. })
    }

    /// Call it for the innermost code of each sample and its innermost Java code, once they have their locations.
    pub fn count_samples(&mut self, site: Site, samples: u64, builder: &mut Builder, native: &mut NativeNames) {
        let count = &mut self.regions[site.region].samples;
        *count = count.saturating_add(samples);
        let region = &self.regions[site.region];
        let Some(code) = (region.samples >= WARM_SAMPLES).then(|| builder.needs_details(region.key)).flatten() else {
            return;
        };
        let mut details = CodeDetails { code, ..CodeDetails::default() };
        match &region.content {
            Content::Stub(name) if name == INTERPRETER => return,
            Content::Stub(_) => {}
            Content::Method { compiled, first_method } => {
                self.add_stacks(region, compiled, *first_method, &mut details, builder)
            }
        }
        for address in self.targets(region) {
            let frame = match self.sole_holder(address, region.loaded) {
                Some(holder) => Some(Frame { line: None, ..self.frames(holder, u32::MAX, builder)[0] }),
                None => native(address, builder),
            };
            details.targets.extend(frame.map(|frame| (address, frame)));
        }
        builder.push(Entry::CodeDetails(details));
    }

    fn add_stacks(
        &self,
        region: &Region,
        compiled: &Compiled,
        first_method: usize,
        details: &mut CodeDetails,
        builder: &mut Builder,
    ) {
        let is_osr = compiled.tier.is_some_and(|tier| tier.is_osr);
        let (mut scopes, mut stack, mut start) = (FxHashMap::default(), Vec::new(), 0);
        // The last byte before a safepoint is a stretch of its own, since only it has a line.
        let cuts = region.safepoints.iter().flatten().flat_map(|&end| [end.saturating_sub(1), end]);
        let ends: BTreeSet<_> = compiled.stretch_ends().chain(cuts.filter(|&cut| cut > 0)).collect();
        for end in ends {
            let has_line = region.has_line_at(start);
            stack.extend(compiled.stack_at(start).map(|(method, line)| (method, if has_line { line } else { 0 })));
            let innermost = stack.drain(..).rev().fold(None, |outer: Option<u32>, (method, line)| {
                Some(*scopes.entry((outer, method, line)).or_insert_with(|| {
                    let kind = compiled_kind(compiled.tier, outer.is_some());
                    let frame = self.method(first_method + method as usize).frame(line, kind, builder);
                    details.scopes.push((Frame { is_osr, ..frame }, outer));
                    details.scopes.len() as u32 - 1
                }))
            });
            details.stretches.extend(innermost.map(|scope| (end, scope)));
            start = end;
        }
    }

    /// The addresses outside a region that it calls or jumps to.
    fn targets(&self, region: &Region) -> BTreeSet<u64> {
        let Some((disassembler, bytes)) = disassembler(self.machine).zip(region.read_bytes()) else { return [].into() };
        let own = region.span.start..region.span.end();
        let instructions = disassembler.decode(&bytes, own.start);
        instructions.iter().filter_map(|it| it.target).filter(|target| !own.contains(target)).collect()
    }

    /// The log does not say just when a caller's bytes were copied, so no other code may have been there since its load.
    fn sole_holder(&self, address: u64, since: u64) -> Option<&Region> {
        let mut holders = self.holders(address).map(|(_, region)| region).filter(|region| region.unloaded > since);
        let first = holders.next().filter(|first| first.loaded.saturating_sub(since) <= MAX_LOAD_DELAY)?;
        (first.preceded_until <= since && holders.next().is_none()).then_some(first)
    }
}
