//! Leaves generated code by running it forwards from where it stopped, until it shows where its caller is.

pub(super) mod emulator;
pub(super) mod exits;
mod interpreter;
mod library;
mod method;
#[cfg(test)]
pub(super) mod scene;
mod stub;

use super::generated::{Call, CodeMap, FrameState, InterpreterSlots, Owner, Role, Step, Unwinder};
use exits::Conventions;
use wire::unwind::{Registers, StackCopy};

impl<P: Conventions> Unwinder for P {
    fn leave(&self, frame: &FrameState) -> Step {
        let own = |caller| Step { owner: Owner::Code, caller };
        match frame.code.role {
            Role::Interpreter => interpreter::leave(self, frame),
            // The intrinsics of method handles only jump on.
            Role::Method(layout) if layout.size == 0 => own(stub::leave(self, frame, None)),
            Role::Method(layout) => method::leave(self, frame, layout),
            Role::Library => own(library::leave(self, frame)),
            Role::Stub(size) => own(stub::leave(self, frame, size)),
        }
    }

    fn call_ending(&self, code: &[u8]) -> Option<Call> {
        P::call_at_end(code)
    }

    fn returning_through(&self, slot: u64, stack: StackCopy, map: &dyn CodeMap) -> Option<Registers> {
        self.caller_after_record(slot.checked_add(8)?, stack, map)
    }

    fn interpreted_frame(&self, frame_pointer: u64, stack: StackCopy) -> Option<Step> {
        interpreter::frame_at(self, frame_pointer, None, |address| stack.word(address))
    }

    fn interpreter_slots(&self) -> InterpreterSlots {
        let [bytecode, _] = P::BYTECODE_SLOTS;
        InterpreterSlots {
            sender_sp: interpreter::SENDER_SP,
            method: interpreter::METHOD,
            locals: bytecode - 8,
            bytecode,
        }
    }

    fn frame_pointer_height(&self, code: &[u8]) -> Option<u64> {
        P::frame_pointer_height(code)
    }
}
