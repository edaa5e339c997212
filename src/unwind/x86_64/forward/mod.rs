//! Leaves generated code by running it forwards from where it stopped, until it shows where its caller is.

mod emulator;
mod exits;
mod interpreter;
mod library;
mod method;
mod stub;
#[cfg(test)]
mod tests;

use super::X86_64;
use crate::unwind::generated::{Call, FrameState, Owner, Role, Step, Unwinder};
use crate::unwind::{Registers, StackCopy};

impl Unwinder for X86_64 {
    fn leave(&self, frame: &FrameState) -> Step {
        let own = |caller| Step { owner: Owner::Code, caller };
        match frame.code.role {
            Role::Interpreter => interpreter::leave(frame),
            // The intrinsics of method handles only jump on.
            Role::Method(layout) if layout.size == 0 => own(stub::leave(frame, None)),
            Role::Method(layout) => method::leave(frame, layout),
            Role::Library => own(library::leave(frame)),
            Role::Stub(size) => own(stub::leave(frame, size)),
        }
    }

    fn call_ending(&self, code: &[u8]) -> Option<Call> {
        exits::call_ending(code)
    }

    fn returning_through(&self, slot: u64, stack: StackCopy) -> Option<Registers> {
        exits::frame_ending(slot.checked_add(8)?, |address| stack.word(address))
    }

    fn interpreted_frame(&self, frame_pointer: u64, stack: StackCopy) -> Option<Step> {
        interpreter::frame_at(frame_pointer, None, |address| stack.word(address))
    }
}
