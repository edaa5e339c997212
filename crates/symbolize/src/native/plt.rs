//! Names each entry of a library's procedure linkage table after the function that it leads to: `strlen@plt`.

use super::image::{Image, Target};
use super::parts::Elf;
use super::symbols::{self, PLT_SUFFIX, Symbols};
use crate::processor::plt;
use object::{Object, ObjectSection};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use wire::format::elf::{DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

#[derive(Default)]
pub struct Plt {
    pub symbols: Symbols,
    /// Where an entry has not touched the stack yet. Not every linker gives its entries an unwind table.
    pub frameless: Vec<Range<u64>>,
}

impl Plt {
    pub fn of(image: &Image, elf: Option<&Elf>, functions: &Symbols) -> Self {
        let section = |name| elf?.section_by_name(name).and_then(|it| Some((it.address(), it.data().ok()?)));
        let mut code: Vec<_> = SECTIONS.into_iter().filter_map(section).collect();
        // Only the table's entries jump through its own slots. Any function may jump through the others.
        let others = (!code.is_empty()).then(|| image.relocations(DT_RELA, DT_RELASZ));
        if code.is_empty() {
            code.extend(image.code());
        }
        let entries = code.into_iter().flat_map(|(address, code)| plt::entries(image.header.machine, code, address));
        let entries: Vec<_> = entries.collect();
        let used: FxHashSet<_> = entries.iter().map(|entry| entry.slot).collect();
        let slots = image.relocations(DT_JMPREL, DT_PLTRELSZ).chain(others.into_iter().flatten());
        let slots: FxHashMap<_, _> = slots.filter(|(slot, _)| used.contains(slot)).collect();
        let (mut named, mut frameless) = (Vec::new(), Vec::new());
        for entry in entries {
            let Some(&target) = slots.get(&entry.slot).filter(|_| functions.at(entry.start).is_none()) else {
                continue;
            };
            let name = match target {
                Target::Symbol(name) => Some(name),
                Target::Own(address) => functions.at(address),
            };
            named.extend(name.map(|name| (entry.start, entry.size, name.as_bytes())));
            frameless.push(entry.start..entry.jump_end);
        }
        Self { symbols: Symbols::new(symbols::bounded(named.into_iter(), image.size()), PLT_SUFFIX), frameless }
    }
}
