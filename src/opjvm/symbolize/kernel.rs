//! The names of the running kernel's functions.

use super::symbols::{self, Symbol, Symbols};
use crate::profile::{Builder, Code, CodeId, Function, Kind, LocationId};
use std::cell::OnceCell;
use std::fs;

const UNNAMED: &str = "[kernel]";

#[derive(Default)]
pub struct Kernel {
    /// Where the sampled kernel had one of its symbols.
    sampled_base: Option<(String, u64)>,
    /// Read when a sample first needs it.
    table: OnceCell<Table>,
    code: Option<CodeId>,
}

#[derive(Default)]
struct Table {
    symbols: Symbols,
    /// The start of the kernel's code, from which OProfile counts.
    start: Option<u64>,
}

impl Kernel {
    pub fn expect_base(&mut self, symbol: String, address: u64) {
        self.sampled_base = Some((symbol, address));
    }

    /// Appends a call chain, innermost first. Where the kernel has no names, one frame stands for all of it.
    pub fn push_chain(&mut self, chain: &[u64], builder: &mut Builder, stack: &mut Vec<LocationId>) {
        for (depth, &address) in chain.iter().enumerate() {
            let address = address.wrapping_sub((depth > 0).into());
            if depth == 0 || self.table().symbols.at(address).is_some() {
                stack.push(self.location(address, builder));
            }
        }
    }

    pub fn location_at_offset(&mut self, offset: Option<u64>, builder: &mut Builder) -> LocationId {
        self.location(self.table().start.zip(offset).map_or(0, |(start, offset)| start.wrapping_add(offset)), builder)
    }

    fn location(&mut self, address: u64, builder: &mut Builder) -> LocationId {
        let code = *self.code.get_or_insert_with(|| builder.code(Code { name: UNNAMED.into(), ..Code::default() }));
        builder.location(code, address, |builder| {
            let name = self.table().symbols.at(address).map_or_else(|| UNNAMED.into(), symbols::readable);
            vec![builder.frame(Function { name, ..Function::default() }, Kind::Kernel)]
        })
    }

    fn table(&self) -> &Table {
        self.table
            .get_or_init(|| Table::parse(&fs::read_to_string("/proc/kallsyms").unwrap_or_default(), &self.sampled_base))
    }
}

impl Table {
    /// Empty if the kernel hides its addresses from this user, or has moved since it was sampled, as at a reboot.
    fn parse(kallsyms: &str, sampled_base: &Option<(String, u64)>) -> Self {
        let function = |line: &str| {
            let mut words = line.split_ascii_whitespace();
            let start = u64::from_str_radix(words.next()?, 16).ok().filter(|&start| start != 0)?;
            words.next().filter(|kind| matches!(*kind, "t" | "T" | "w" | "W"))?;
            Some(Symbol { start, size: 0, name: words.next()?.into() })
        };
        let symbols: Vec<_> = kallsyms.lines().filter_map(function).collect();
        let address_of = |name: &str| symbols.iter().find(|symbol| *symbol.name == *name).map(|symbol| symbol.start);
        if sampled_base.as_ref().is_some_and(|(name, then)| address_of(name).is_some_and(|now| now != *then)) {
            return Self::default();
        }
        Self { start: address_of("_stext").or_else(|| address_of("_text")), symbols: Symbols::new(symbols) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "ffff1000 T _text\nffff1040 t tick\nffff1060 d data\nffff2000 t poll\t[virtio]\n";

    #[test]
    fn functions_of_the_kernel_and_its_modules_are_named() {
        let table = Table::parse(KALLSYMS, &Some(("_text".into(), 0xffff1000)));
        assert_eq!([0xffff1070, 0xffff2001].map(|address| table.symbols.at(address)), [Some("tick"), Some("poll")]);
    }

    #[test]
    fn hidden_addresses_and_another_boot_give_no_names() {
        assert_eq!(Table::parse("00000000 T _text\n00000000 t tick\n", &None).symbols.at(0xffff1040), None);
        assert_eq!(Table::parse(KALLSYMS, &Some(("_text".into(), 0xffff0000))).symbols.at(0xffff1040), None);
    }
}
