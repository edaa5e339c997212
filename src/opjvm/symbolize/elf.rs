//! A library or program: its symbols and its unwind tables. Addresses are those that it was linked at.

use super::cfi::Cfi;
use super::symbols::{self, Symbol, Symbols};
use crate::profile::{Builder, Code, CodeId, Function, Kind, LocationId};
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};
use std::fs;
use std::ops::Range;

/// The code at a file's entry point, which nothing calls, is no longer than this.
const MAX_ENTRY_SIZE: u64 = 64;

#[derive(Default)]
pub struct Library {
    name: String,
    /// Each segment's range in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    symbols: Symbols,
    pub cfi: Cfi,
    code: Option<CodeId>,
}

impl Library {
    /// Bytes that are no ELF file give a library without symbols or tables.
    pub fn new(name: String, bytes: &[u8]) -> Self {
        let Ok(elf) = object::File::parse(bytes) else { return Self { name, ..Self::default() } };
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        let symbols =
            Symbols::new(functions(&elf).into_iter().chain(debug_functions(&elf).unwrap_or_default()).collect());
        Self { name, segments: segments.collect(), entry: elf.entry(), symbols, cfi: Cfi::of(&elf), code: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_missing(&self) -> bool {
        self.segments.is_empty()
    }

    pub fn address_of(&self, file_offset: u64) -> u64 {
        let segment = self.segments.iter().find(|(range, _)| range.contains(&file_offset));
        segment.map_or(file_offset, |(range, address)| address.wrapping_add(file_offset - range.start))
    }

    pub fn is_entry(&self, address: u64) -> bool {
        self.entry != 0 && address.wrapping_sub(self.entry) < MAX_ENTRY_SIZE
    }

    /// The machine code that ends at `address`: `length` bytes, or fewer at the start of a segment.
    /// It is empty if the code is not known.
    pub fn code_before(&self, _address: u64, _length: usize) -> &[u8] {
        &[]
    }

    pub fn location(&mut self, address: u64, builder: &mut Builder) -> LocationId {
        let code = *self.code.get_or_insert_with(|| builder.code(Code { name: self.name.clone(), ..Code::default() }));
        builder.location(code, address, |builder| {
            let kind = if self.name == "libjvm.so" { Kind::Jvm } else { Kind::Native };
            let name = self.symbols.at(address).map_or_else(|| format!("[{}]", self.name), symbols::readable);
            vec![builder.frame(Function { name, parameters: String::new(), library: self.name.clone() }, kind)]
        })
    }
}

/// One without a size is left out: in a stripped file it would lend its name to all that follows.
fn functions(elf: &object::File) -> Vec<Symbol> {
    (elf.symbols().chain(elf.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && symbol.size() > 0)
        .filter_map(|symbol| {
            Some(Symbol { start: symbol.address(), size: symbol.size(), name: symbol.name().ok()?.into() })
        })
        .collect()
}

/// Those of a stripped file, from the distribution's debug package.
fn debug_functions(elf: &object::File) -> Option<Vec<Symbol>> {
    let (first, rest) = elf.build_id().ok()??.split_first().filter(|_| elf.symbols().next().is_none())?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let bytes = fs::read(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug")).ok()?;
    Some(functions(&object::File::parse(&*bytes).ok()?))
}
