//! What a stack walker needs to know of a processor, and the state that it carries from frame to frame.

use crate::code::{Register, Rule};

pub trait Processor: Sync {
    fn stack_pointer(&self) -> Register;

    /// The registers that a C function gives back as it got them.
    fn callee_saved(&self) -> &'static [Register];

    /// Those, the stack pointer and the instruction pointer.
    fn kept_by_call(&self, registers: &Registers) -> Registers {
        registers.only(self.callee_saved().iter().copied().chain([self.stack_pointer()]))
    }

    /// `value` takes a register's number in `perf_event_open`'s list.
    fn registers_from_perf(&self, value: &dyn Fn(u64) -> Option<u64>) -> Option<Registers>;

    /// The caller's registers, by one of the code log's rules.
    fn apply(&self, rule: Rule, registers: &Registers, stack: StackCopy) -> Option<Registers>;

    /// Whether `sp` points to the registers that the kernel saved for a signal's handler.
    fn is_signal_context(&self, sp: u64, stack: StackCopy) -> bool;
}

/// The instruction pointer of a frame, and those of its general registers that are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    values: [u64; 32],
    /// A bit for each of the values.
    known: u32,
}

impl Registers {
    pub fn at(pc: u64) -> Self {
        Self { pc, values: [0; 32], known: 0 }
    }

    pub fn get(&self, Register(number): Register) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 == 1)
    }

    /// The same frame, with all other general registers unknown.
    pub fn only(&self, registers: impl IntoIterator<Item = Register>) -> Self {
        let mut kept = Self::at(self.pc);
        registers.into_iter().for_each(|register| kept.set(register, self.get(register)));
        kept
    }

    /// Ignores all but the general registers.
    pub fn set(&mut self, Register(number): Register, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u32::from(value.is_some()) << number;
        }
    }
}

/// A thread's stack, from the stack pointer of a sample upwards.
#[derive(Clone, Copy, Default)]
pub struct StackCopy<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl StackCopy<'_> {
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.bytes.len() as u64)
    }

    pub fn word(self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        Some(u64::from_ne_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }
}
