//! Follows a copy of an x86-64 stack: through generated code by the log's rules, and native code by `.eh_frame`.

use super::catalogue::Catalogue;
use super::library::{Libraries, Library};
use super::process::{Mapping, Process};
use anyhow::Result;
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64};
use framehop::{FrameAddress, Unwinder};
use oprofile_jvmti::code::{Register, Rule};

const FP: usize = 6;
const SP: usize = 7;

/// A thread in user space at the moment of a sample.
pub struct Snapshot<'a> {
    pub time: u64,
    pub pc: u64,
    /// By their DWARF numbers.
    pub registers: [u64; 16],
    /// From the stack pointer upwards. If it is empty, only the sampled frame is named.
    pub stack: &'a [u8],
}

impl Snapshot<'_> {
    fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers[SP])?).ok()?;
        Some(u64::from_ne_bytes(*self.stack.get(offset..)?.first_chunk()?))
    }
}

#[derive(Clone, Copy)]
struct Position {
    pc: u64,
    sp: u64,
    fp: u64,
    is_sampled: bool,
}

enum Step {
    Caller(Position),
    Root,
    Lost,
}

#[derive(Default)]
pub struct Walker {
    pub libraries: Libraries,
    cache: CacheX86_64,
}

impl Walker {
    /// Appends the frames to `stack`, innermost first. One that does not reach its root ends in a marker.
    pub fn walk(
        &mut self,
        process: &Process,
        snapshot: &Snapshot,
        catalogue: &mut Catalogue,
        stack: &mut Vec<u32>,
    ) -> Result<()> {
        let mut history = process.history.borrow_mut();
        let (sp, fp) = (snapshot.registers[SP], snapshot.registers[FP]);
        let mut here = Position { pc: snapshot.pc, sp, fp, is_sampled: true };
        loop {
            // A return address may be the first byte after its function.
            let address = here.pc.wrapping_sub((!here.is_sampled).into());
            let mapping = process.mapping_at(address);
            let step = if let Some(site) = history.at(address, snapshot.time) {
                stack.extend(history.frames(site, catalogue)?);
                leave_generated(history.rule(site), here, snapshot).map_or(Step::Lost, Step::Caller)
            } else if let Some(Mapping { start, file_offset, file: Some(file), .. }) = mapping {
                let library = self.libraries.get(file, process.pid);
                let linked = library.address_of(file_offset.wrapping_add(address - start));
                stack.push(library.frame(linked, catalogue)?);
                leave_native(library, linked, here, snapshot, &mut self.cache)
            } else {
                // A return address outside all code comes from a wrong step, and is no frame.
                if here.is_sampled || mapping.is_some() {
                    stack.push(catalogue.unknown()?);
                }
                Step::Lost
            };
            // The stack pointer must rise within the copy, which ends every walk.
            let above =
                here.sp.saturating_add((!here.is_sampled).into())..=sp.saturating_add(snapshot.stack.len() as u64);
            match step {
                Step::Root => return Ok(()),
                Step::Caller(caller) if above.contains(&caller.sp) => here = caller,
                Step::Caller(_) | Step::Lost => break,
            }
        }
        stack.push(catalogue.incomplete()?);
        Ok(())
    }
}

fn leave_generated(rule: Rule, here: Position, snapshot: &Snapshot) -> Option<Position> {
    let word = |base: u64, offset: i64| snapshot.word(base.checked_add_signed(offset)?);
    let register = |Register(number)| snapshot.registers.get(usize::from(number)).copied().filter(|_| here.is_sampled);
    let (sp, pc, fp) = match rule {
        Rule::Unknown => return None,
        Rule::Sized { size, fp_saved } => {
            let sp = here.sp.checked_add(size.into())?;
            (sp, word(sp, -8)?, if fp_saved { word(sp, -16)? } else { here.fp })
        }
        Rule::FramePointer => (here.fp.checked_add(16)?, word(here.fp, 8)?, word(here.fp, 0)?),
        Rule::Interpreter => (word(here.fp, -8)?, word(here.fp, 8)?, word(here.fp, 0)?),
        Rule::SpInRegister { sp, pc_at } => (register(sp)?, word(here.sp, pc_at.into())?, here.fp),
        Rule::InRegisters { sp, pc } => (register(sp)?, register(pc)?, here.fp),
    };
    Some(Position { pc, sp, fp, is_sampled: false })
}

fn leave_native(library: &Library, linked: u64, here: Position, snapshot: &Snapshot, cache: &mut CacheX86_64) -> Step {
    if library.is_entry(linked) && !here.is_sampled {
        return Step::Root;
    }
    let address = match FrameAddress::from_return_address(linked.wrapping_add(1)) {
        Some(address) if !here.is_sampled => address,
        _ => FrameAddress::from_instruction_pointer(linked),
    };
    // framehop also takes a zero frame pointer or return address for the root, but compiled Java leaves zeros
    // anywhere. Only a table's word counts, which it gives without reading the stack.
    let mut registers = UnwindRegsX86_64::new(address.address(), here.sp, here.fp.max(1));
    let mut has_read = false;
    let mut read = |address| {
        has_read = true;
        snapshot.word(address).ok_or(())
    };
    match library.unwinder.unwind_frame(address, &mut registers, cache, &mut read) {
        Ok(Some(pc)) => Step::Caller(Position { pc, sp: registers.sp(), fp: registers.bp(), is_sampled: false }),
        Ok(None) if !has_read => Step::Root,
        Ok(None) | Err(_) => Step::Lost,
    }
}

#[cfg(test)]
mod tests {
    use super::super::history::History;
    use super::super::testing::{Collected, Log};
    use super::*;

    const STACK: u64 = 0x7000;

    /// Region N lies at N * 0x100, and is named by its number. `fp` is 0x7010, r13 0x7008, and rax 0x201.
    fn walk(rules: &[Rule], pc: u64, words: &[u64]) -> String {
        let stub = |log: Log, (number, rule): (u64, &Rule)| log.stub(1, number * 0x100, &number.to_string(), *rule);
        let mut history = History::default();
        history.add_log(&(1..).zip(rules).fold(Log::opened(1), stub).0).unwrap();
        let mut registers = [0; 16];
        (registers[SP], registers[FP], registers[13], registers[0]) = (STACK, STACK + 16, STACK + 8, 0x201);
        let stack: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let (snapshot, mut sink, mut frames) =
            (Snapshot { time: 2, pc, registers, stack: &stack }, Collected::default(), Vec::new());
        Walker::default()
            .walk(&Process::new(7, history), &snapshot, &mut Catalogue::new(&mut sink), &mut frames)
            .unwrap();
        sink.names(&frames)
    }

    #[test]
    fn each_rule_finds_the_caller_even_of_a_call_at_the_end_of_a_region() {
        let saved = Rule::Sized { size: 16, fp_saved: true };
        let rules = [saved, Rule::Interpreter, Rule::FRAMELESS, Rule::FramePointer, Rule::Unknown];
        let words = [0x7018, 0x300, 0x7030, 0x7038, 0x301, 0, 0x401, 0, 0x501];
        assert_eq!(walk(&rules, 0x100, &words), "1;2;3;4;5;[incomplete]");
    }

    #[test]
    fn registers_count_only_in_the_sampled_frame() {
        let (r13, rax) = (Register(13), Register(0));
        for rule in [Rule::SpInRegister { sp: r13, pc_at: 0 }, Rule::InRegisters { sp: r13, pc: rax }] {
            assert_eq!(walk(&[rule, Rule::FRAMELESS, rule], 0x100, &[0x201, 0x301, 0x201]), "1;2;3;[incomplete]");
        }
    }

    #[test]
    fn a_walk_that_goes_astray_ends_without_invented_frames() {
        assert_eq!(walk(&[Rule::FRAMELESS], 0x100, &[0xdead, 0]), "1;[incomplete]");
        assert_eq!(walk(&[Rule::FRAMELESS], 0x100, &[0x101]), "1;1;[incomplete]");
        assert_eq!(walk(&[Rule::FramePointer], 0x100, &[0, 0, 0x7010, 0x101]), "1;1;[incomplete]");
        assert_eq!(walk(&[], 0x100, &[]), "[unknown];[incomplete]");
    }
}
