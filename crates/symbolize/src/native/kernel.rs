//! Frames in the running kernel.

use super::kernel_names::Table;
use super::symbols;
use profile::{Builder, Code, CodeKey, Function, Kind, Location, LocationId};
use std::cell::OnceCell;

const UNNAMED: &str = "[kernel]";

#[derive(Default)]
pub struct Kernel {
    /// Where the sampled kernel had one of its symbols.
    sampled_base: Option<(String, u64)>,
    /// Each is read when a sample first needs it. The saved one lacks the modules.
    saved: OnceCell<Option<Table>>,
    whole: OnceCell<Table>,
    start: OnceCell<Option<u64>>,
    key: CodeKey,
}

impl Kernel {
    pub fn expect_base(&mut self, symbol: String, address: u64) {
        self.sampled_base = Some((symbol, address));
    }

    /// Appends a call chain, innermost first. Where the kernel has no names, one frame stands for all of it.
    pub fn push_chain(&mut self, chain: &[u64], builder: &mut Builder, stack: &mut Vec<LocationId>) {
        if self.whole.get().is_some() {
            self.saved.take();
        }
        for (depth, &address) in chain.iter().enumerate() {
            let address = address.wrapping_sub((depth > 0).into());
            if depth == 0 || self.table(address).has(address) {
                stack.push(self.location(address, builder));
            }
        }
    }

    pub fn location_at_offset(&mut self, offset: Option<u64>, builder: &mut Builder) -> LocationId {
        let start = *self.start.get_or_init(|| self.whole().start());
        self.location(start.zip(offset).map_or(0, |(start, offset)| start.wrapping_add(offset)), builder)
    }

    fn location(&mut self, address: u64, builder: &mut Builder) -> LocationId {
        builder.location(self.key, (address, 0), |builder| {
            let code = builder.code_by_key(self.key, |it| it.code(Code { name: UNNAMED.into(), ..Code::default() }));
            let name = self.table(address).at(address).map_or_else(|| UNNAMED.into(), symbols::readable);
            let frames = vec![builder.frame(Function { name, ..Function::default() }, Kind::Kernel)];
            Location { code: Some(code), address, frames }
        })
    }

    fn table(&self, address: u64) -> &Table {
        let saved = || self.saved.get_or_init(|| Table::saved().filter(|table| table.suits(&self.sampled_base)));
        self.whole
            .get()
            .or_else(|| saved().as_ref().filter(|table| table.spans(address)))
            .unwrap_or_else(|| self.whole())
    }

    fn whole(&self) -> &Table {
        self.whole.get_or_init(|| {
            let table = Table::read();
            if matches!(self.saved.get(), Some(None)) {
                table.save();
            }
            Some(table).filter(|table| table.suits(&self.sampled_base)).unwrap_or_default()
        })
    }
}
