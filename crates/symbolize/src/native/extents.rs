//! Finds the end of a function whose symbol has no size, as is usual in assembly language.
//!
//! The next symbol only bounds it, since a stripped file has functions without names in between.

use super::cfi::Cfi;
use super::image::Image;
use super::machine_code::MachineCode;
use super::symbols::Symbol;
use crate::processor::disassembler;
use crate::processor::disassembly::{Decoded, Disassembler, Flow};

/// So many bytes of a function are decoded at most.
const MAX_SIZE: u64 = 16 << 10;
/// Compilers start functions at multiples of this.
const ALIGNMENT: u64 = 16;

/// Leaves out each symbol whose size cannot be found, and any that is only a label inside another.
pub fn with_sizes<'a>(
    mut symbols: Vec<Symbol<'a>>,
    image: Option<&Image>,
    code: &MachineCode,
    cfi: &Cfi,
) -> Vec<Symbol<'a>> {
    if let Some(image) = image.filter(|_| symbols.iter().any(|symbol| symbol.size == 0)) {
        symbols.sort_by_key(|symbol| symbol.start);
        let (tables, mut covered) = (cfi.functions(), 0);
        let mut groups = symbols.chunk_by_mut(|one, other| one.start == other.start).peekable();
        while let Some(aliases) = groups.next() {
            let (start, next) = (aliases[0].start, groups.peek().map_or(u64::MAX, |next| next[0].start));
            if start >= covered && aliases.iter().all(|symbol| symbol.size == 0) {
                let (earlier, later) = tables.split_at(tables.partition_point(|code| code.start <= start));
                let next = later.first().map_or(next, |code| code.start.min(next));
                let end = match earlier.last().filter(|code| code.contains(&start)) {
                    Some(own) if own.start == start => own.end.min(next),
                    around => {
                        end_by_code(image, code, start, around.map_or(next, |code| code.end.min(next))).unwrap_or(start)
                    }
                };
                aliases.iter_mut().for_each(|symbol| symbol.size = end - start);
            }
            covered = aliases.iter().map(|symbol| start.saturating_add(symbol.size)).fold(covered, u64::max);
        }
    }
    symbols.retain(|symbol| symbol.size > 0);
    symbols
}

/// The end of the last instruction before `limit` that its own jumps lead to.
fn end_by_code(image: &Image, code: &MachineCode, start: u64, limit: u64) -> Option<u64> {
    let code = &code.starting_at(start, (limit - start).min(MAX_SIZE))?;
    let disassembler = disassembler(image.header.machine.into())?;
    let instructions = disassembler.decode(code, start);
    let index_of = |address| instructions.binary_search_by_key(&address, |it| it.addresses.start).ok();
    let mut furthest = 0;
    for (at, instruction) in instructions.iter().enumerate() {
        let target = instruction.target.and_then(index_of).filter(|&target| target > furthest.max(at));
        furthest = match (instruction.flow, target) {
            (Flow::Branch, Some(target)) => target,
            (Flow::Jump, Some(target)) if comes_back(&instructions[target..], start) => target,
            _ => furthest,
        };
        let goes_on = match instruction.flow {
            Flow::Next | Flow::Branch => true,
            // A call may never return.
            Flow::Call => {
                instructions.get(at + 1).is_some_and(|next| !may_end_function(disassembler, code, start, next))
            }
            Flow::Jump | Flow::End => false,
        };
        if !goes_on && at >= furthest {
            return Some(instruction.addresses.end);
        }
    }
    Some(instructions.last()?.addresses.end)
}

/// Whether a jump's target soon branches back, as the test of a loop does. Otherwise the jump may be a tail call.
fn comes_back(from_target: &[Decoded], start: u64) -> bool {
    const MAX_INSTRUCTIONS: usize = 64;
    let before = start..from_target[0].addresses.start;
    let mut straight =
        from_target.iter().take(MAX_INSTRUCTIONS).take_while(|it| !matches!(it.flow, Flow::Jump | Flow::End));
    straight.any(|it| it.flow == Flow::Branch && it.target.is_some_and(|target| before.contains(&target)))
}

/// Whether it may be padding, or the start of the next function.
fn may_end_function(disassembler: &dyn Disassembler, code: &[u8], start: u64, instruction: &Decoded) -> bool {
    let addresses = &instruction.addresses;
    let text =
        disassembler.text(&code[(addresses.start - start) as usize..(addresses.end - start) as usize], addresses.start);
    addresses.start.is_multiple_of(ALIGNMENT) || text.contains("nop") || text.starts_with("xchg")
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::super::contents::Contents;
    use super::super::symbols::functions_in;
    use super::*;

    /// Labels that start with `.L` get no symbols, so they stand for stripped functions.
    const SOURCE: &str = r"
        .macro function name; .p2align 4; .globl \name; .type \name, @function; \name:
        .endm
        function plain;     pause; ret
        .Lafter_plain:      nop; ret
        function two_exits; jz 1f; ret; 1: nop; ret
        .Lafter_exits:      ret
        function rotated;   jmp 2f; 1: nop; 2: jnz 1b; ret
        function tail_call; jmp .Lcallee
        .Lcallee:           1: jnz 1b; ret
        function returning; call .Lcallee; ret
        function aborting;  call .Lcallee
        .p2align 4;         ret
        function falling;   nop
        .cfi_startproc;     ret; .cfi_endproc
        function described; .cfi_startproc; jmp *%rax; nop; ret; .cfi_endproc
        .Lafter_described:  ret
        function sized;     nop; .type label, @function; label: nop; ret; .size sized, 3
    ";

    #[test]
    fn a_function_without_a_size_ends_before_the_unnamed_code_after_it() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.s"), SOURCE).unwrap();
        let mut compiler = std::process::Command::new("cc");
        assert!(compiler.args(["-shared", "-nostdlib", "a.s"]).current_dir(&folder).status().unwrap().success());
        let contents = Contents::open(std::fs::File::open(folder.path().join("a.out")).unwrap()).unwrap();
        let parts = contents.parts().unwrap();
        let image = Image::of_file(&parts).unwrap();
        let code = MachineCode::in_file(&image, contents);
        let cfi = Cfi::new(None, Some(&image), Box::new(|| None));
        for symbols in [functions_in(&parts).unwrap(), image.exported_functions()] {
            let symbols = with_sizes(symbols, Some(&image), &code, &cfi);
            let mut sizes: Vec<_> = symbols.iter().map(|symbol| format!("{} {}", symbol.name, symbol.size)).collect();
            sizes.dedup();
            let expected = "plain 3, two_exits 5, rotated 6, tail_call 2, returning 6, aborting 5, falling 1, described 4, sized 3";
            assert_eq!(sizes.join(", "), expected);
        }
    }
}
