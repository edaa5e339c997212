//! Where the caller is, once a path has reached the end of its code.

use super::emulator::{Emulator, InstructionSet};
use crate::processor::generated::{Call, Caller, CodeMap, FrameState, Role};
use wire::code::Register;
use wire::unwind::{Processor, Registers, StackCopy};

/// An adapter puts up to 255 arguments between the two frames.
pub const MAX_ARGUMENTS_SIZE: u64 = 4096;

/// How HotSpot's code calls and returns on a processor.
pub trait Conventions: InstructionSet {
    /// The bytes that a call pushes.
    const CALL_PUSHES: u64;
    /// It holds a method while that is being entered.
    const METHOD: Register;
    /// The interpreter's bytecode pointer.
    const BYTECODE: Register;
    /// How far below the frame pointer that is stored. The second is JDK 8's. What the other slot holds never points
    /// into a method.
    const BYTECODE_SLOTS: [u64; 2];

    fn call_at_end(code: &[u8]) -> Option<Call>;

    /// Of code that has no frame.
    fn return_address(registers: &Registers, word: impl Fn(u64) -> Option<u64>) -> Option<u64>;

    /// The caller of code that has removed its frame, and jumps to `target`.
    fn after_jump(emulator: &Emulator<Self>, target: Option<u64>, frame: &FrameState) -> Option<Registers>;

    /// The stack pointer of an interpreted frame's caller, if the one that is stored for it makes sense.
    fn sender_sp(stored: u64, fp: u64) -> Option<u64>;

    /// As [`Unwinder`](crate::processor::generated::Unwinder)'s. Where tables go by the stack pointer, it is not needed.
    fn frame_pointer_height(_code: &[u8]) -> Option<u64> {
        None
    }

    /// The frame that a saved frame pointer and return address lead to, if they end at `end`. They may be a C function's.
    fn caller_after_record(&self, end: u64, stack: StackCopy, _map: &dyn CodeMap) -> Option<Registers> {
        frame_ending(self, end, |address| stack.word(address))
    }
}

/// The interpreter makes its return addresses by hand, so any of its own is one. So is a return barrier's start.
pub fn is_generated_return<P: Conventions>(address: u64, map: &dyn CodeMap) -> bool {
    map.generated(address.wrapping_sub(1)).is_some_and(|code| {
        code.role == Role::Interpreter
            || P::call_at_end(code.before(address)).is_some()
            || code.original_pc_offset(address).is_some()
    }) || map.is_return_barrier(address)
}

pub fn is_compiled(address: u64, map: &dyn CodeMap) -> bool {
    map.generated(address).is_some_and(|code| matches!(code.role, Role::Method(_)))
}

/// The caller of a whole frame, whose last two words are the frame pointer and the return address.
pub fn frame_ending(processor: &impl Processor, end: u64, word: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
    Some(processor.caller(word(end.wrapping_sub(8))?, end, word(end.wrapping_sub(16))))
}

impl<P: Conventions> Emulator<'_, P> {
    /// Where the path would return to now.
    pub fn return_address(&self) -> Option<u64> {
        P::return_address(&self.path.registers, |address| self.word(address))
    }

    /// The stack pointer after that return.
    pub fn sp_after_return(&self) -> Option<u64> {
        self.sp()?.checked_add(P::CALL_PUSHES)
    }

    pub fn frameless_caller(&self) -> Option<Registers> {
        Some(self.processor.caller(self.return_address()?, self.sp_after_return()?, self.fp()))
    }

    /// The caller, if the stack pointer is at the start of a whole frame of this size.
    pub fn caller_above(&self, size: u64) -> Option<Registers> {
        frame_ending(self.processor, self.sp()?.checked_add(size)?, |address| self.word(address))
    }

    pub fn after_return(&self, frame: &FrameState) -> Option<Caller> {
        let mut caller = self.processor.kept_by_call(&self.path.registers);
        // A stub that is about to change the return address on the stack was still called from the old one.
        let old = P::return_address(&self.path.registers, |address| frame.stack.word(address));
        caller.pc = old.or_else(|| self.return_address())?;
        caller.set(self.processor.stack_pointer(), Some(self.sp_after_return()?));
        if is_generated_return::<P>(caller.pc, frame.map) || frame.map.is_native(caller.pc) {
            return Some(Caller::Returned(caller));
        }
        // A safepoint's handler makes room for the address first, and stores it later.
        caller.pc = [caller.pc].into_iter().chain(self.return_address()).find(|&pc| is_compiled(pc, frame.map))?;
        Some(Caller::Resumed(caller))
    }
}
