//! AArch64's registers, and what the kernel and glibc do with them.

use crate::code::{Register, Rule};
use crate::format::samples::CONTEXT_WORDS;
use crate::os::auxv;
use crate::unwind::processor::{Processor, Registers, StackCopy};

pub const FP: Register = Register(29);
pub const LR: Register = Register(30);
pub const SP: Register = Register(31);
/// The return address is in the link register, and nothing is on the stack.
pub const FRAMELESS: Rule = Rule::InRegisters { sp: SP, pc: LR };
/// perf and a signal's context number the registers as DWARF does, and this comes after them.
const PC: u64 = 32;
/// In the frame that the kernel builds for a signal: the offset of `mcontext_t`, and of the record of vector registers.
const SIGNAL_CONTEXT: u64 = 304;
const VECTOR_RECORD: u64 = 592;
/// That record's magic number and size.
const VECTOR_HEADER: u64 = 528 << 32 | 0x4650_8001;
/// `mov x8, #139; svc #0`
const SIGRETURN: &[u8] = &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4];
/// From a robust mutex's link back to its lock word.
const FUTEX_OFFSET: i64 = -32;

pub struct Aarch64;

impl Processor for Aarch64 {
    fn stack_pointer(&self) -> Register {
        SP
    }

    fn frame_pointer(&self) -> Register {
        FP
    }

    #[rustfmt::skip]
    fn callee_saved(&self) -> &'static [Register] {
        &[
            Register(19), Register(20), Register(21), Register(22), Register(23), Register(24), Register(25),
            Register(26), Register(27), Register(28), FP,
        ]
    }

    fn sets_saved_frame_pointer(&self) -> bool {
        true
    }

    fn frameless(&self) -> Rule {
        FRAMELESS
    }

    /// The signature takes the bits above the address space, whose size is the kernel's choice. A program's name lies
    /// at the very top of it.
    fn without_signature(&self, return_address: u64) -> u64 {
        return_address & address_mask(auxv::program_name_address())
    }

    fn registers_from_perf(&self, value: &dyn Fn(u64) -> Option<u64>) -> Option<Registers> {
        let mut registers = Registers::at(value(PC)?);
        (0..=SP.0).for_each(|number| registers.set(Register(number), value(number.into())));
        Some(registers)
    }

    fn perf_register_mask(&self) -> u64 {
        (2 << PC) - 1
    }

    fn registers_from_signal(&self, context: &[u8; 8 * CONTEXT_WORDS]) -> Registers {
        // The address of a fault comes first.
        let word = |number: u64| u64::from_ne_bytes(context.as_chunks().0[1 + number as usize]);
        let mut registers = Registers::at(word(PC));
        (0..=SP.0).for_each(|number| registers.set(Register(number), Some(word(number.into()))));
        registers
    }

    /// glibc puts a thread's control block at the top of its stack. In it, an empty list of mutexes points to itself.
    fn own_stack_size(&self, stack: StackCopy) -> usize {
        let is_list = |&at: &u64| stack.word(at) == Some(at) && stack.word(at + 8) == Some(FUTEX_OFFSET as u64);
        let top = (stack.start..stack.end().saturating_sub(8)).step_by(16).find(is_list);
        top.map_or(stack.bytes.len(), |top| (top - stack.start) as usize)
    }

    fn is_signal_context(&self, sp: u64, stack: StackCopy) -> bool {
        stack.word(sp.wrapping_add(VECTOR_RECORD)) == Some(VECTOR_HEADER)
    }

    /// The kernel's code for the return from a signal has no table, or one that restores only two registers.
    fn interrupted_registers(&self, code: &[u8], sp: u64, stack: StackCopy) -> Option<Registers> {
        memchr::memmem::find(code, SIGRETURN)?;
        let offset = sp.wrapping_add(SIGNAL_CONTEXT).checked_sub(stack.start)?;
        Some(self.registers_from_signal(stack.bytes.get(offset as usize..)?.first_chunk()?))
    }
}

/// The bits that an address up to `highest` can have. If that is 0, it is unknown, and no bit is taken for a signature.
fn address_mask(highest: u64) -> u64 {
    u64::MAX.checked_shr(highest.leading_zeros()).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_stack<T>(words: &[u64], read: impl FnOnce(StackCopy) -> T) -> T {
        read(StackCopy { start: 0x1000, bytes: &words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>() })
    }

    #[test]
    fn a_signature_lies_above_the_address_space_if_its_size_is_known() {
        assert_eq!([0xffff_f123_4567, 0x7f_f123_4567, 0].map(address_mask), [(1 << 48) - 1, (1 << 39) - 1, u64::MAX]);
    }

    #[test]
    fn a_copy_ends_at_the_thread_s_control_block_but_not_at_another_empty_list() {
        let size = |after| with_stack(&[0, 0, 0x1010, after, 0, 0], |stack| Aarch64.own_stack_size(stack));
        assert_eq!([FUTEX_OFFSET as u64, 0x1010].map(size), [16, 48]);
    }

    #[test]
    fn a_signal_s_frame_gives_every_register_but_only_at_the_kernel_s_return() {
        let words: Vec<_> = (0..74).chain([VECTOR_HEADER]).collect();
        with_stack(&words, |stack| {
            assert_eq!([0x1000, 0xff0].map(|sp| Aarch64.is_signal_context(sp, stack)), [true, false]);
            let saved = Aarch64.interrupted_registers(SIGRETURN, 0x1000, stack).unwrap();
            assert_eq!((saved.get(Register(0)), saved.get(LR), saved.pc), (Some(39), Some(69), 71));
            assert_eq!(Aarch64.interrupted_registers(&SIGRETURN[4..], 0x1000, stack), None);
        });
    }
}
