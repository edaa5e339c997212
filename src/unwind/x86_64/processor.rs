//! x86-64's registers, and how each rule finds the caller's.

use crate::code::{Register, Rule};
use crate::unwind::processor::{Processor, Registers, StackCopy};

pub const RAX: Register = Register(0);
#[cfg(feature = "cli")]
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
/// The offset of `cs` in a `ucontext_t`, and its value in every 64-bit process.
const SAVED_CS: u64 = 184;
const USER_CS: u16 = 0x33;

pub struct X86_64;

impl Processor for X86_64 {
    fn stack_pointer(&self) -> Register {
        RSP
    }

    fn callee_saved(&self) -> &'static [Register] {
        &[RBX, RBP, Register(12), R13, Register(14), Register(15)]
    }

    fn registers_from_perf(&self, value: &dyn Fn(u64) -> Option<u64>) -> Option<Registers> {
        let mut registers = Registers::at(value(PERF_RIP)?);
        (0..).zip(PERF_NUMBERS).for_each(|(dwarf, perf)| registers.set(Register(dwarf), value(perf)));
        Some(registers)
    }

    fn apply(&self, rule: Rule, registers: &Registers, stack: StackCopy) -> Option<Registers> {
        let word = |base: Option<u64>, offset: i64| stack.word(base?.checked_add_signed(offset)?);
        let (sp, fp) = (registers.get(RSP), registers.get(RBP));
        let (sp, pc, fp) = match rule {
            Rule::Unknown => return None,
            Rule::Sized { size, fp_saved } => {
                let sp = sp?.checked_add(size.into());
                (sp, word(sp, -8), if fp_saved { word(sp, -16) } else { fp })
            }
            Rule::FramePointer => (fp?.checked_add(16), word(fp, 8), word(fp, 0)),
            Rule::Interpreter => (word(fp, -8), word(fp, 8), word(fp, 0)),
            Rule::SpInRegister { sp: register, pc_at } => (registers.get(register), word(sp, pc_at.into()), fp),
            Rule::InRegisters { sp, pc } => (registers.get(sp), registers.get(pc), fp),
        };
        Some(caller(pc?, sp?, fp))
    }

    fn is_signal_context(&self, sp: u64, stack: StackCopy) -> bool {
        stack.word(sp.wrapping_add(SAVED_CS)).is_some_and(|segments| segments as u16 == USER_CS)
    }
}

pub fn caller(pc: u64, sp: u64, fp: Option<u64>) -> Registers {
    let mut caller = Registers::at(pc);
    caller.set(RSP, Some(sp));
    caller.set(RBP, fp);
    caller
}
