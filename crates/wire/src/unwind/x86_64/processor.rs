//! x86-64's registers, and what the kernel and glibc do with them.

use crate::code::{Register, Rule};
use crate::format::samples::CONTEXT_WORDS;
use crate::unwind::processor::{Processor, Registers, StackCopy};

pub const RAX: Register = Register(0);
pub const RDX: Register = Register(1);
pub const RBX: Register = Register(3);
pub const RBP: Register = Register(6);
pub const RSP: Register = Register(7);
pub const R13: Register = Register(13);
/// The DWARF number of each register, in the order of the instruction encoding.
pub const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
/// perf's number for each register, in DWARF's order.
const PERF_NUMBERS: [u64; 16] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23];
const PERF_RIP: u64 = 8;
/// The same for their places in a signal's context.
const SIGNAL_PLACES: [usize; 16] = [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7];
const SIGNAL_RIP: usize = 16;
const CONTROL_BLOCK_ALIGNMENT: u64 = 64;
/// Its offset in the control block, where every function with a stack protector reads it.
const CANARY: u64 = 0x28;
/// The offset of `cs` in a `ucontext_t`, and its value in every 64-bit process.
const SAVED_CS: u64 = 184;
const USER_CS: u16 = 0x33;

pub struct X86_64;

impl Processor for X86_64 {
    fn stack_pointer(&self) -> Register {
        RSP
    }

    fn frame_pointer(&self) -> Register {
        RBP
    }

    fn callee_saved(&self) -> &'static [Register] {
        &[RBX, RBP, Register(12), R13, Register(14), Register(15)]
    }

    fn sets_saved_frame_pointer(&self) -> bool {
        false
    }

    fn frameless(&self) -> Rule {
        Rule::FRAMELESS
    }

    fn registers_from_perf(&self, value: &dyn Fn(u64) -> Option<u64>) -> Option<Registers> {
        let mut registers = Registers::at(value(PERF_RIP)?);
        (0..).zip(PERF_NUMBERS).for_each(|(dwarf, perf)| registers.set(Register(dwarf), value(perf)));
        Some(registers)
    }

    fn perf_register_mask(&self) -> u64 {
        PERF_NUMBERS.iter().fold(1 << PERF_RIP, |mask, number| mask | 1 << number)
    }

    fn registers_from_signal(&self, context: &[u8; 8 * CONTEXT_WORDS]) -> Registers {
        let word = |place: usize| u64::from_ne_bytes(context.as_chunks().0[place]);
        let mut registers = Registers::at(word(SIGNAL_RIP));
        (0..).zip(SIGNAL_PLACES).for_each(|(dwarf, place)| registers.set(Register(dwarf), Some(word(place))));
        registers
    }

    /// glibc puts a thread's control block at the top of its stack. Its first and third words are its own address.
    /// Old frames can hold their own addresses too, so the canary must follow, which is random above its lowest byte.
    fn own_stack_size(&self, stack: StackCopy) -> usize {
        let is_canary = |word: u64| word as u8 == 0 && word >> 48 != 0;
        let is_control_block = |&at: &u64| {
            stack.word(at) == Some(at)
                && stack.word(at + 16) == Some(at)
                && stack.word(at + 8) != Some(at)
                && stack.word(at.wrapping_add(CANARY)).is_some_and(is_canary)
        };
        let first = stack.start.checked_next_multiple_of(CONTROL_BLOCK_ALIGNMENT).unwrap_or(u64::MAX);
        let top =
            (first..stack.end().saturating_sub(16)).step_by(CONTROL_BLOCK_ALIGNMENT as usize).find(is_control_block);
        top.map_or(stack.bytes.len(), |top| (top - stack.start) as usize)
    }

    fn is_signal_context(&self, sp: u64, stack: StackCopy) -> bool {
        stack.word(sp.wrapping_add(SAVED_CS)).is_some_and(|segments| segments as u16 == USER_CS)
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn a_copy_ends_at_the_thread_s_control_block_but_not_at_a_list_or_at_old_frames() {
        let size = |third: [u64; 6]| {
            let words = [&[0; 7][..], &[0x1040; 8], &third, &[0; 3]].concat();
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
            X86_64.own_stack_size(StackCopy { start: 0x1008, bytes: &bytes })
        };
        let canary = 0x5c3a_91e7_0b42_d600;
        let blocks = [
            [0x1080, 1, 0x1080, 0, 0, canary],
            [0x1080, 1, 0, 0, 0, canary],
            [0x1080, 0x1080, 0x1080, 0, 0, canary],
            [0x1080, 1, 0x1080, 0, 0, 0x7f00_1200],
        ];
        assert_eq!(blocks.map(size), [0x78, 24 * 8, 24 * 8, 24 * 8]);
    }
}
