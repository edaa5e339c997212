//! The part of a listing that the user asked to see.

use crate::dump::{Damage, Kind, Listing, Symbol};
use crate::terminal::Untrusted;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Summary,
    Symbols,
    Lines,
}

pub struct View<'a> {
    pub detail: Detail,
    pub summary: Summary<'a>,
    /// Those that pass the filter.
    pub symbols: Vec<&'a Symbol<'a>>,
    pub damage: &'a [Damage],
}

/// Of the whole dump, whatever the filter.
#[derive(serde::Serialize)]
pub struct Summary<'a> {
    pub format: &'static str,
    pub architecture: Option<Untrusted<'a>>,
    pub methods: usize,
    pub stubs: usize,
    pub live: usize,
    pub unloads: usize,
    pub with_lines: usize,
    pub closed: bool,
}

impl<'a> View<'a> {
    pub fn new(listing: &'a Listing, detail: Detail, filter: Option<&str>) -> Self {
        let count = |test: fn(&&Symbol) -> bool| listing.symbols.iter().filter(test).count();
        let summary = Summary {
            format: listing.format,
            architecture: listing.architecture,
            methods: count(|symbol| symbol.kind() == Kind::Method),
            stubs: count(|symbol| symbol.kind() == Kind::Stub),
            live: count(|symbol| symbol.live),
            unloads: listing.unloads,
            with_lines: count(|symbol| !symbol.lines.is_empty()),
            closed: listing.closed,
        };
        // Against the name as it is shown, so that any part of a listing can be pasted in.
        let passes = |symbol: &&Symbol| filter.is_none_or(|text| Untrusted(&symbol.name).to_string().contains(text));
        Self { detail, summary, symbols: listing.symbols.iter().filter(passes).collect(), damage: &listing.damage }
    }
}

/// An unloaded stub with a hostile name, a live method with one line, and a fault.
#[cfg(test)]
pub fn sample() -> Listing<'static> {
    let line = crate::dump::Line { start: 0x100, end: 0x105, file: Untrusted(b"a/B.java"), line: 3 };
    let mut listing = Listing::default();
    listing.format = "oprofile";
    listing.unloads = 1;
    listing.symbols = vec![
        Symbol { name: b"stub\"\x1b\xff".into(), address: 0x10, size: 16, live: false, lines: vec![] },
        Symbol { name: b"La/B;c()V".into(), address: 0x100, size: 5, live: true, lines: vec![line] },
    ];
    listing.damage = vec![Damage { offset: 48, what: "torn record".into() }];
    listing
}
