//! Leaves a native frame by its library's call frame information, in `.eh_frame` or `.debug_frame`.
//! Without an entry there is no guess.

use super::image::Image;
use super::parts::{Elf, Parts};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Encoding, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, NativeEndian, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Value, Vendor,
};
use object::{CompressedData, Object, ObjectSection};
use rustc_hash::FxHashMap;
use std::ops::Range;
use wire::code::Register;
use wire::unwind::{Processor, Registers, StackCopy};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
/// Reads the file that holds what was stripped from a library. It may be large, and is seldom needed.
pub type ReadDebugFile = Box<dyn FnOnce() -> Option<Parts>>;

/// It only adds the instruction that says whether the return address is signed, which other processors never use.
const VENDOR: Vendor = Vendor::AArch64;
/// Real expressions have a dozen operations. A damaged one may loop.
const MAX_OPERATIONS: u32 = 256;
/// Far beyond any real one. A small file can inflate to any size.
const MAX_DEBUG_FRAME: u64 = 64 << 20;
/// So many rows are kept, which take about 3 MiB. A long recording meets ever more addresses.
const MAX_ROWS: usize = 7000;

#[allow(clippy::large_enum_variant, reason = "it is returned and used at once")]
pub enum Step {
    Caller(Registers),
    /// The frame was a signal's, so the next one was stopped at `pc`, and has not called anything.
    Interrupted(Registers),
    /// The table says that the frame has no caller.
    Root,
}

#[derive(Default)]
pub struct Cfi {
    tables: Tables,
    rows: FxHashMap<u64, Option<Row>>,
    /// Code that is known to have no frame, even if no table says so.
    pub frameless: Vec<Range<u64>>,
}

#[derive(Default)]
struct Tables {
    eh_frame: Vec<u8>,
    eh_frame_hdr: Vec<u8>,
    bases: BaseAddresses,
    debug_frame: Vec<u8>,
    /// The first address and the offset of each entry of `debug_frame`, in order. It has no index of its own.
    debug_entries: Vec<(u64, usize)>,
    debug_file: Option<ReadDebugFile>,
}

/// How to find the caller from one address.
struct Row {
    function_start: u64,
    cfa: CfaRule<usize>,
    rules: Vec<(gimli::Register, RegisterRule<usize>)>,
    return_address: gimli::Register,
    is_signal_frame: bool,
    encoding: Encoding,
    is_in_debug_frame: bool,
}

impl Cfi {
    pub fn new(elf: Option<&Elf>, image: Option<&Image>, debug_file: ReadDebugFile) -> Self {
        let found = elf.and_then(Tables::of_sections).or_else(|| Tables::of_segments(image?));
        let mut tables = found.unwrap_or_default();
        elf.inspect(|elf| tables.add_debug_frame(elf));
        tables.debug_file = tables.debug_entries.is_empty().then_some(debug_file);
        Self { tables, ..Self::default() }
    }

    /// The code of each entry in `.eh_frame`, in order.
    pub fn functions(&self) -> Vec<Range<u64>> {
        let (section, mut found) = (self.tables.eh_frame(), Vec::new());
        let (mut entries, mut last_common) = (section.entries(&self.tables.bases), None);
        while let Ok(Some(entry)) = entries.next() {
            let CieOrFde::Fde(entry) = entry else { continue };
            // Nearly all entries have the same common part as the one before.
            let entry = entry.parse(|section, bases, offset| match &last_common {
                Some((last, common)) if *last == offset => Clone::clone(common),
                _ => last_common.insert((offset, section.cie_from_offset(bases, offset))).1.clone(),
            });
            found.extend(entry.map(|entry| entry.initial_address()..entry.end_address()));
        }
        found.sort_unstable_by_key(|code| code.start);
        found
    }

    /// The start of the function, if its caller can be found from this address only by the frame pointer.
    pub fn start_if_framed(&mut self, address: u64, frame_pointer: Register) -> Option<u64> {
        let row = self.tables.cached_row(address, &mut self.rows)?;
        matches!(row.cfa, CfaRule::RegisterAndOffset { register, .. } if register.0 == u16::from(frame_pointer.0))
            .then_some(row.function_start)
    }

    pub fn step(
        &mut self,
        address: u64,
        processor: &dyn Processor,
        registers: &Registers,
        stack: StackCopy,
    ) -> Option<Step> {
        let Some(row) = self.tables.cached_row(address, &mut self.rows) else {
            self.frameless.iter().find(|range| range.contains(&address))?;
            let mut caller = processor.apply(processor.frameless(), registers, stack)?;
            processor.callee_saved().iter().for_each(|&register| caller.set(register, registers.get(register)));
            return Some(Step::Caller(caller));
        };
        let evaluate = |expression, cfa| self.tables.evaluate(expression, row, cfa, registers, stack);
        let cfa = match row.cfa {
            CfaRule::RegisterAndOffset { register, offset } => get(registers, register)?.wrapping_add_signed(offset),
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let mut caller = processor.kept_by_call(registers);
        caller.set(processor.stack_pointer(), Some(cfa));
        let mut pc = get(registers, row.return_address);
        for (register, rule) in &row.rules {
            let value = match *rule {
                RegisterRule::Undefined if *register == row.return_address => return Some(Step::Root),
                RegisterRule::SameValue => get(registers, *register),
                // After an epilogue's pop the rule still names the slot, which is now below the stack pointer.
                RegisterRule::Offset(offset) if cfa.wrapping_add_signed(offset) < stack.start => {
                    get(registers, *register)
                }
                RegisterRule::Offset(offset) => stack.word(cfa.wrapping_add_signed(offset)),
                RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(offset)),
                RegisterRule::Register(other) => get(registers, other),
                RegisterRule::Expression(expression) => evaluate(expression, Some(cfa)).and_then(|at| stack.word(at)),
                RegisterRule::ValExpression(expression) => evaluate(expression, Some(cfa)),
                _ => None,
            };
            if *register == row.return_address {
                pc = value;
            } else if let Ok(number) = register.0.try_into() {
                caller.set(Register(number), value);
            }
        }
        caller.pc = processor.without_signature(pc?);
        Some(if row.is_signal_frame { Step::Interrupted(caller) } else { Step::Caller(caller) })
    }
}

impl Tables {
    fn of_sections(elf: &Elf) -> Option<Self> {
        let address = |name| elf.section_by_name(name).map_or(0, |section| section.address());
        let data = |name| elf.section_by_name(name).and_then(|section| section.data().ok()).map(Vec::from);
        let bases = (BaseAddresses::default().set_eh_frame(address(".eh_frame")))
            .set_eh_frame_hdr(address(".eh_frame_hdr"))
            .set_text(address(".text"))
            .set_got(address(".got"));
        let (eh_frame, eh_frame_hdr) = (data(".eh_frame")?, data(".eh_frame_hdr").unwrap_or_default());
        Some(Self { eh_frame, eh_frame_hdr, bases, ..Self::default() })
    }

    /// The index has a segment of its own, and points to the table.
    fn of_segments(image: &Image) -> Option<Self> {
        let (segment, index) = image.of_kind(libc::PT_GNU_EH_FRAME).next()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(segment.address);
        let address = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?.eh_frame_ptr().direct().ok()?;
        let (eh_frame, bases) = (image.bytes_from(address).into(), bases.set_eh_frame(address));
        Some(Self { eh_frame, eh_frame_hdr: index.into(), bases, ..Self::default() })
    }

    fn add_debug_frame(&mut self, elf: &Elf) {
        let Some(bytes) = elf.section_by_name(".debug_frame").and_then(|it| inflated(it.compressed_data().ok()?))
        else {
            return;
        };
        self.debug_frame = bytes;
        let (section, mut found) = (self.debug_frame(), Vec::new());
        let mut entries = section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            // The linker leaves the entries of functions that it has dropped at address 0.
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(DebugFrame::cie_from_offset)
                && entry.initial_address() != 0
            {
                found.push((entry.initial_address(), entry.offset()));
            }
        }
        found.sort_unstable();
        self.debug_entries = found;
    }

    fn debug_frame(&self) -> DebugFrame<Bytes<'_>> {
        let mut section = DebugFrame::new(&self.debug_frame, NativeEndian);
        section.set_vendor(VENDOR);
        section
    }

    fn eh_frame(&self) -> EhFrame<Bytes<'_>> {
        let mut section = EhFrame::new(&self.eh_frame, NativeEndian);
        section.set_vendor(VENDOR);
        section
    }

    fn cached_row<'a>(&mut self, address: u64, rows: &'a mut FxHashMap<u64, Option<Row>>) -> Option<&'a Row> {
        if rows.len() >= MAX_ROWS {
            rows.clear();
        }
        rows.entry(address)
            .or_insert_with(|| self.eh_frame_row(address).or_else(|| self.debug_frame_row(address)))
            .as_ref()
    }

    fn eh_frame_row(&self, address: u64) -> Option<Row> {
        let (section, bases) = (self.eh_frame(), &self.bases);
        let header = EhFrameHdr::new(&self.eh_frame_hdr, NativeEndian).parse(bases, 8).ok();
        let entry = match header.as_ref().and_then(|header| header.table()) {
            Some(index) => index.fde_for_address(&section, bases, address, EhFrame::cie_from_offset),
            None => section.fde_for_address(bases, address, EhFrame::cie_from_offset),
        };
        self.row_in(&section, &entry.ok()?, address)
    }

    fn debug_frame_row(&mut self, address: u64) -> Option<Row> {
        if let Some(file) = self.debug_file.take().and_then(|read| read()) {
            self.add_debug_frame(&Elf::parse(&file).ok()?);
        }
        let (section, entries) = (self.debug_frame(), &self.debug_entries);
        let &(_, offset) = entries[..entries.partition_point(|&(start, _)| start <= address)].last()?;
        let entry = section.fde_from_offset(&self.bases, offset.into(), DebugFrame::cie_from_offset).ok()?;
        let row = self.row_in(&section, &Some(entry).filter(|entry| entry.contains(address))?, address)?;
        Some(Row { is_in_debug_frame: true, ..row })
    }

    fn row_in<'a>(
        &self,
        section: &impl UnwindSection<Bytes<'a>>,
        entry: &FrameDescriptionEntry<Bytes<'a>>,
        address: u64,
    ) -> Option<Row> {
        let mut context = Box::new(UnwindContext::new());
        let row = entry.unwind_info_for_address(section, &self.bases, &mut context, address).ok()?;
        Some(Row {
            function_start: entry.initial_address(),
            cfa: row.cfa().clone(),
            rules: row.registers().cloned().collect(),
            return_address: entry.cie().return_address_register(),
            is_signal_frame: entry.is_signal_trampoline(),
            encoding: entry.cie().encoding(),
            is_in_debug_frame: false,
        })
    }

    fn evaluate(
        &self,
        expression: UnwindExpression<usize>,
        row: &Row,
        cfa: Option<u64>,
        registers: &Registers,
        stack: StackCopy,
    ) -> Option<u64> {
        let expression =
            if row.is_in_debug_frame { expression.get(&self.debug_frame()) } else { expression.get(&self.eh_frame()) };
        let mut evaluation = expression.ok()?.evaluation(row.encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(stack.word(address)?))
                }
                // A PLT's entry asks for the instruction pointer, by the number of the return address.
                EvaluationResult::RequiresRegister { register, .. } => {
                    let value = get(registers, register).or((register == row.return_address).then_some(registers.pc))?;
                    evaluation.resume_with_register(Value::Generic(value))
                }
                _ => return None,
            };
        }
    }
}

fn inflated(section: CompressedData) -> Option<Vec<u8>> {
    (section.uncompressed_size <= MAX_DEBUG_FRAME).then(|| section.decompress().ok())?.map(Vec::from)
}

fn get(registers: &Registers, register: gimli::Register) -> Option<u64> {
    registers.get(Register(register.0.try_into().ok()?))
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use wire::unwind::NATIVE;

    /// The step from a function at 0x100 with these instructions, as `KIND PC SP`. Word N of the stack is 0x7100 + N.
    fn step(augmentation: &[u8], instructions: &[u8]) -> Option<String> {
        let sized = |entry: Vec<u8>| [&(entry.len() as u32).to_ne_bytes(), &entry[..]].concat();
        // The return address is register 16, at the top of a frame of 8 bytes.
        let cie = sized([&[0, 0, 0, 0, 1], augmentation, &[0, 1, 0x78, 16, 0, 0x0c, 7, 8, 0x90, 1]].concat());
        let range = [0x100_u64, 0x10].map(u64::to_ne_bytes).concat();
        let fde = sized([&(cie.len() as u32 + 4).to_ne_bytes()[..], &range, &[0], instructions].concat());
        let mut cfi = Cfi { tables: Tables { eh_frame: [cie, fde].concat(), ..Tables::default() }, ..Cfi::default() };
        let (mut registers, bytes) = (Registers::at(0x108), [0x7100, 0x7101, 0x7102].map(u64::to_ne_bytes).concat());
        registers.set(Register(7), Some(0x7000));
        let show = |kind, at: Registers| format!("{kind} {:x} {:x}", at.pc, at.get(Register(7)).unwrap());
        Some(match cfi.step(0x108, NATIVE?, &registers, StackCopy { start: 0x7000, bytes: &bytes })? {
            Step::Caller(caller) => show("caller", caller),
            Step::Interrupted(frame) => show("interrupted", frame),
            Step::Root => "root".into(),
        })
    }

    #[test]
    fn a_row_gives_a_caller_an_interrupted_frame_or_the_root() {
        assert_eq!(step(b"z", &[0x0e, 24]).unwrap(), "caller 7102 7018");
        assert_eq!(step(b"z", &[0x0f, 2, 0x77, 16]).unwrap(), "caller 7101 7010", "an expression: rsp + 16");
        assert_eq!(step(b"zS", &[]).unwrap(), "interrupted 7100 7008");
        assert_eq!(step(b"z", &[0x07, 16]).unwrap(), "root");
    }

    #[test]
    fn what_cannot_be_computed_is_not_guessed() {
        assert_eq!(step(b"z", &[0x0e, 32]), None, "past the copy");
        assert_eq!(step(b"z", &[0x0d, 6]), None, "an unknown register");
        assert_eq!(step(b"z", &[0x0f, 3, 0x2f, 0xfd, 0xff]), None, "an endless expression");
    }

    #[test]
    fn a_table_is_inflated_only_up_to_a_limit() {
        let size_of = |uncompressed_size| {
            let data = &zstd::encode_all(&vec![0; uncompressed_size as usize][..], 1).unwrap();
            let format = object::CompressionFormat::Zstandard;
            inflated(CompressedData { format, data, uncompressed_size }).map(|bytes| bytes.len())
        };
        assert_eq!([100, MAX_DEBUG_FRAME + 1].map(size_of), [Some(100), None]);
    }
}
