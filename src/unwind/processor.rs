//! What a stack walker needs to know of a processor, and the state that it carries from frame to frame.

use crate::code::{Register, Rule};
use crate::format::timer::CONTEXT_WORDS;

/// A walk copies them several times for each frame, so there is no room to spare.
const GENERAL_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 16 } else { 32 };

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

    /// A bit for each number that `registers_from_perf` asks for.
    fn perf_register_mask(&self) -> u64;

    /// From the start of a signal's `mcontext_t`. A signal handler may call it.
    fn registers_from_signal(&self, context: &[u8; 8 * CONTEXT_WORDS]) -> Registers;

    /// Whether the signal that gave these registers woke the thread in a system call. A signal handler may call it.
    fn was_asleep(&self, registers: &Registers) -> bool;

    /// The caller's registers, by one of the code log's rules.
    fn apply(&self, rule: Rule, registers: &Registers, stack: StackCopy) -> Option<Registers>;

    /// How much of a copy is the thread's own stack. The kernel copies on into whatever lies above that.
    fn own_stack_size(&self, stack: StackCopy) -> usize;

    /// Whether `sp` points to the registers that the kernel saved for a signal's handler.
    fn is_signal_context(&self, sp: u64, stack: StackCopy) -> bool;
}

/// The instruction pointer of a frame, and those of its general registers that are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    values: [u64; GENERAL_REGISTERS],
    /// A bit for each of the values.
    known: u32,
}

impl Registers {
    pub fn at(pc: u64) -> Self {
        Self { pc, values: [0; GENERAL_REGISTERS], known: 0 }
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
