//! The names of the running kernel's functions.

use super::catalogue::Catalogue;
use super::symbols::{self, Symbol, Symbols};
use crate::profile::Kind;
use anyhow::Result;
use rustc_hash::FxHashMap;
use std::fs;

const UNNAMED: &str = "[kernel]";

#[derive(Default)]
pub struct Kernel {
    symbols: Symbols,
    /// The symbols from which profilers count the kernel's addresses.
    landmarks: FxHashMap<String, u64>,
    frames: FxHashMap<u64, u32>,
}

impl Kernel {
    /// Without names if the kernel hides its addresses from this user.
    pub fn running() -> Self {
        Self::parse(&fs::read_to_string("/proc/kallsyms").unwrap_or_default())
    }

    fn parse(kallsyms: &str) -> Self {
        let function = |line: &str| {
            let mut words = line.split_ascii_whitespace();
            let start = u64::from_str_radix(words.next()?, 16).ok().filter(|&start| start != 0)?;
            words.next().filter(|kind| matches!(*kind, "t" | "T" | "w" | "W"))?;
            Some(Symbol { start, size: 0, name: words.next()?.into() })
        };
        let symbols: Vec<_> = kallsyms.lines().filter_map(function).collect();
        let landmarks = symbols.iter().filter(|symbol| matches!(&*symbol.name, "_text" | "_stext"));
        let landmarks = landmarks.map(|symbol| (symbol.name.to_string(), symbol.start)).collect();
        Self { symbols: Symbols::new(symbols), landmarks, frames: FxHashMap::default() }
    }

    pub fn landmark(&self, name: &str) -> Option<u64> {
        self.landmarks.get(name).copied()
    }

    /// Forgets all names if the recording is from a kernel that lay elsewhere, as after a reboot.
    pub fn expect_landmark(&mut self, name: &str, address: u64) {
        if self.landmark(name).is_some_and(|here| here != address) {
            *self = Self::default();
        }
    }

    pub fn names(&self, address: u64) -> bool {
        self.symbols.at(address).is_some()
    }

    pub fn frame(&mut self, address: u64, catalogue: &mut Catalogue) -> Result<u32> {
        if let Some(&frame) = self.frames.get(&address) {
            return Ok(frame);
        }
        let name = self.symbols.at(address).map_or_else(|| UNNAMED.into(), symbols::readable);
        let frame = catalogue.function(Kind::Kernel, &name, "")?;
        self.frames.insert(address, frame);
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "ffff1000 T _text\nffff1040 t tick\nffff1060 d data\nffff2000 t poll\t[virtio]\n";

    #[test]
    fn functions_of_the_kernel_and_its_modules_are_named() {
        let mut kernel = Kernel::parse(KALLSYMS);
        kernel.expect_landmark("_text", 0xffff1000);
        assert_eq!([0xffff1070, 0xffff2001].map(|address| kernel.symbols.at(address)), [Some("tick"), Some("poll")]);
    }

    #[test]
    fn hidden_addresses_and_another_boot_give_no_names() {
        assert!(!Kernel::parse("00000000 T _text\n00000000 t tick\n").names(0xffff1040));
        let mut kernel = Kernel::parse(KALLSYMS);
        kernel.expect_landmark("_text", 0xffff0000);
        assert!(!kernel.names(0xffff1040));
    }
}
