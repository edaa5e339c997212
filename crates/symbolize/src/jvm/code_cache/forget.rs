//! Forgets the code that has been unloaded, and the methods that only such code has named.

use super::{CodeCache, Content, Site};
use rustc_hash::FxHashSet;
use wire::format::codelog::RECENT_METHODS;

impl CodeCache {
    /// A dead region that is in use keeps its names, but no address leads to it. Returns how many regions are left.
    pub fn forget_until(&mut self, time: u64, in_use: &FxHashSet<Site>) -> usize {
        self.forgotten_until = self.forgotten_until.max(time);
        let regions = &mut self.regions;
        self.blocks.retain(|_, block| {
            let dead: Vec<_> = block.extract_if(.., |number| regions[*number as usize].unloaded <= time).collect();
            for number in dead {
                let (span, unloaded) = (regions[number as usize].span, regions[number as usize].unloaded);
                for &number in &*block {
                    let later = &mut regions[number as usize];
                    if later.span.start < span.end() && span.start < later.span.end() {
                        later.preceded_until = later.preceded_until.max(unloaded);
                    }
                }
            }
            block.shrink_to(2 * block.len());
            !block.is_empty()
        });
        let in_use: FxHashSet<_> = in_use.iter().chain(&self.continuation_entry).map(|site| site.region).collect();
        regions.retain(|number, region| region.unloaded > time || in_use.contains(&number));
        self.forget_methods();
        self.regions.len()
    }

    fn forget_methods(&mut self) {
        let recent = self.methods_before_load.saturating_sub(RECENT_METHODS);
        let mut named = FxHashSet::default();
        for region in self.regions.iter().filter(|_| recent > 0) {
            if let Content::Method { compiled, first_method } = &region.content {
                named.extend(compiled.methods().map(|number| first_method + number as usize));
            }
        }
        self.methods.retain(|number, _| *number >= recent || named.contains(number));
    }
}
