//! A library's functions by address, and how names are shown.

use super::parts::{Elf, Parts};
use cpp_demangle::DemangleOptions;
use object::{Object, ObjectSymbol, SymbolKind};

/// Ends the name of an entry in a procedure linkage table.
pub const PLT_SUFFIX: &str = "@plt";
/// Real symbols share a name with a few others at most.
const NAME_BYTES_PER_FILE_BYTE: usize = 4;

pub struct Symbol<'a> {
    pub start: u64,
    /// 0 if its table gives none. It then names nothing.
    pub size: u64,
    pub name: &'a str,
}

#[derive(Default)]
pub struct Symbols {
    /// In order: each one's start, its size, and where its name ends in `names`.
    all: Vec<(u64, u64, usize)>,
    names: String,
}

impl Symbols {
    /// It adds `suffix` to each name.
    pub fn new(mut symbols: Vec<Symbol>, suffix: &str) -> Self {
        let rank = |symbol: &Symbol| obscurity(symbol.name);
        symbols.sort_by(|one, other| one.start.cmp(&other.start).then_with(|| rank(one).cmp(&rank(other))));
        symbols.dedup_by_key(|symbol| symbol.start);
        let mut names = String::with_capacity(symbols.iter().map(|symbol| symbol.name.len() + suffix.len()).sum());
        let all = symbols.iter().map(|symbol| {
            names.extend([symbol.name, suffix]);
            (symbol.start, symbol.size, names.len())
        });
        Self { all: all.collect(), names }
    }

    pub fn at(&self, address: u64) -> Option<&str> {
        self.around(address).map(|symbol| symbol.name)
    }

    pub fn around(&self, address: u64) -> Option<Symbol<'_>> {
        let below = &self.all[..self.all.partition_point(|&(start, ..)| start <= address)];
        let (&(start, size, name_end), earlier) = below.split_last()?;
        let name = &self.names[earlier.last().map_or(0, |&(.., end)| end)..name_end];
        (address - start < size).then_some(Symbol { start, size, name })
    }
}

/// Of several names for one address, the plainest is shown: `read`, not `__libc_read`.
pub fn obscurity(name: &str) -> (bool, usize) {
    (name.starts_with('_'), name.len())
}

pub fn functions_in(file: &Parts) -> Option<Vec<Symbol<'_>>> {
    let elf = Elf::parse(file).ok()?;
    let functions = [elf.symbols(), elf.dynamic_symbols()].into_iter().flat_map(|table| {
        table
            .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
            // A name without an end costs a search of all the names, so the first one ends its table.
            .map_while(|symbol| Some((symbol.address(), symbol.size(), symbol.name_bytes().ok()?)))
    });
    Some(bounded(functions, file.file_size as usize))
}

/// From starts, sizes and names. It stops when the names far outgrow their file, as when all share one long name.
pub fn bounded<'a>(found: impl Iterator<Item = (u64, u64, &'a [u8])>, file_size: usize) -> Vec<Symbol<'a>> {
    let mut room = file_size.saturating_mul(NAME_BYTES_PER_FILE_BYTE);
    found
        .take_while(|(_, _, name)| room.checked_sub(name.len()).map(|left| room = left).is_some())
        .filter_map(|(start, size, name)| Some(Symbol { start, size, name: str::from_utf8(name).ok()? }))
        .collect()
}

/// Demangled, and without parameters, a version, or the suffix of a compiler's clone such as `.cold`.
pub fn readable(symbol: &str) -> String {
    if let Some(target) = symbol.strip_suffix(PLT_SUFFIX) {
        return function_name(target) + PLT_SUFFIX;
    }
    function_name(symbol)
}

fn function_name(symbol: &str) -> String {
    if let Some(rust) = rust_name(symbol) {
        return rust;
    }
    let plain = symbol.split(['.', '@']).next().filter(|plain| !plain.is_empty()).unwrap_or(symbol);
    let options = DemangleOptions::new().no_params().no_return_type();
    // Without the prefix, a C function named `f` would be read as the type `float`.
    let mangled = plain.starts_with("_Z").then(|| cpp_demangle::Symbol::new(plain).ok()).flatten();
    mangled.and_then(|mangled| mangled.demangle_with_options(&options).ok()).unwrap_or_else(|| plain.into())
}

/// The agent's own functions. Rust's older mangling is C++'s with a hash at the end, which tells the two apart.
fn rust_name(symbol: &str) -> Option<String> {
    let demangled = rustc_demangle::try_demangle(symbol).ok()?;
    let without_hash = format!("{demangled:#}");
    (symbol.starts_with("_R") || without_hash != demangled.to_string()).then_some(without_hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_ends_with_its_size_and_the_plainest_alias_wins() {
        let symbols = [(0x30, 0, "sizeless"), (0x10, 8, "__read"), (0x10, 8, "read_alias"), (0x10, 8, "read")];
        let symbols = Symbols::new(symbols.map(|(start, size, name)| Symbol { start, size, name }).into(), "");
        let expected = [None, Some("read"), Some("read"), None, None];
        assert_eq!([0xf, 0x10, 0x17, 0x18, 0x30].map(|address| symbols.at(address)), expected);
    }

    #[test]
    fn names_are_demangled_without_parameters() {
        for (symbol, name) in [
            ("_ZN7Monitor4waitEm", "Monitor::wait"),
            ("_ZN7Monitor4waitEm.part.0", "Monitor::wait"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("memcpy@GLIBC_2.2.5", "memcpy"),
            ("_ZN7Monitor4waitEm@plt", "Monitor::wait@plt"),
            ("f", "f"),
            ("_Znonsense", "_Znonsense"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }

    #[test]
    fn a_damaged_symbol_table_leaves_the_exported_functions() {
        use object::ObjectSection;

        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), "int exported(void) { return 1; }").unwrap();
        let mut compiler = std::process::Command::new("cc");
        assert!(compiler.args(["-shared", "a.c"]).current_dir(&folder).status().unwrap().success());
        let mut bytes = std::fs::read(folder.path().join("a.out")).unwrap();
        let table = object::File::parse(&*bytes).unwrap().section_by_name(".symtab").unwrap().file_range();
        let (start, size) = table.unwrap();
        // Each symbol begins with the offset of its name.
        bytes[start as usize..][..size as usize].chunks_mut(24).for_each(|symbol| symbol[..4].fill(0xff));
        assert!(functions_in(&Parts::whole(bytes.into())).unwrap().iter().any(|function| function.name == "exported"));
    }

    #[test]
    fn one_long_name_is_not_copied_for_every_symbol() {
        let name = [b'x'; 1000];
        assert_eq!(bounded((0..1000).map(|start| (start, 1, &name[..])), 25_000).len(), 100);
    }
}
