//! What a stack walker needs to know of a processor, and the state that it carries from frame to frame.

use crate::code::{Register, Rule};
use crate::format::samples::CONTEXT_WORDS;

/// A walk copies them several times for each frame, so there is no room to spare. Tests walk any processor's stacks.
const GENERAL_REGISTERS: usize = if cfg!(target_arch = "x86_64") && !cfg!(feature = "testing") { 16 } else { 32 };

pub trait Processor: Sync {
    fn stack_pointer(&self) -> Register;

    fn frame_pointer(&self) -> Register;

    /// Whether a C function that saves it beside its return address goes on to set it, though its table does not say so.
    fn sets_saved_frame_pointer(&self) -> bool;

    /// The registers that a C function gives back as it got them.
    fn callee_saved(&self) -> &'static [Register];

    /// Those, the stack pointer and the instruction pointer.
    fn kept_by_call(&self, registers: &Registers) -> Registers {
        registers.only(self.callee_saved().iter().copied().chain([self.stack_pointer()]))
    }

    /// The rule at a function's first instruction.
    fn frameless(&self) -> Rule;

    /// Code may sign a return address before it saves it.
    fn without_signature(&self, return_address: u64) -> u64 {
        return_address
    }

    /// A frame as its callee returns to it.
    fn caller(&self, return_address: u64, sp: u64, fp: Option<u64>) -> Registers {
        let mut caller = Registers::at(self.without_signature(return_address));
        caller.set(self.stack_pointer(), Some(sp));
        caller.set(self.frame_pointer(), fp);
        caller
    }

    /// `value` takes a register's number in `perf_event_open`'s list.
    fn registers_from_perf(&self, value: &dyn Fn(u64) -> Option<u64>) -> Option<Registers>;

    /// A bit for each number that `registers_from_perf` asks for.
    fn perf_register_mask(&self) -> u64;

    /// From the start of a signal's `mcontext_t`. A signal handler may call it.
    fn registers_from_signal(&self, context: &[u8; 8 * CONTEXT_WORDS]) -> Registers;

    /// The caller's registers, by one of the code log's rules.
    fn apply(&self, rule: Rule, registers: &Registers, stack: StackCopy) -> Option<Registers> {
        let word = |base: Option<u64>, offset: i64| stack.word(base?.checked_add_signed(offset)?);
        let (sp, fp) = (registers.get(self.stack_pointer()), registers.get(self.frame_pointer()));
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
            Rule::PcInRegister { size, pc } => (sp?.checked_add(size.into()), registers.get(pc), fp),
        };
        Some(self.caller(pc?, sp?, fp))
    }

    /// How much of a copy is the thread's own stack. The kernel copies on into whatever lies above that.
    fn own_stack_size(&self, stack: StackCopy) -> usize;

    /// Whether `sp` points to the registers that the kernel saved for a signal's handler.
    fn is_signal_context(&self, sp: u64, stack: StackCopy) -> bool;

    /// Those registers, if `code`, which lies around the frame's address, ends a signal and no table can be relied on.
    fn interrupted_registers(&self, _code: &[u8], _sp: u64, _stack: StackCopy) -> Option<Registers> {
        None
    }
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
