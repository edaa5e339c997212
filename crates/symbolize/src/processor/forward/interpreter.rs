//! Leaves the interpreter. The frame pointer points to the frame, but not on the way into and out of a method, nor in
//! an intrinsic.

use super::emulator::{Emulator, Event};
use super::exits::Conventions;
use crate::processor::generated::{Caller, FrameState, Owner, Step};

// Slots of a frame, as distances below the frame pointer.
pub const SENDER_SP: u64 = 8;
pub const METHOD: u64 = 24;

pub fn leave(processor: &impl Conventions, frame: &FrameState) -> Step {
    search(processor, frame).unwrap_or(Step { owner: Owner::Code, caller: Caller::Unknown })
}

/// Code that goes on to use a frame has one, or builds it first. Code that only jumps away has none.
fn search<P: Conventions>(processor: &P, frame: &FrameState) -> Option<Step> {
    let (pc, bytecode) = (frame.registers.pc, frame.registers.get(P::BYTECODE));
    let (sp, fp) = (frame.registers.get(processor.stack_pointer()), frame.registers.get(processor.frame_pointer()));
    if frame.has_called && frame.code.usual_returns.borrow().contains(&pc) {
        return frame_at(processor, fp?, bytecode, |address| frame.stack.word(address));
    }
    let (mut emulator, mut frameless) = (Emulator::stopping_at_frame_pointer(processor, frame), None);
    while let Some(event) = emulator.next_event() {
        match event {
            Event::UsesFramePointer | Event::Dispatch => {
                let built = emulator.fp()?;
                let mut step = frame_at(processor, built, bytecode, |address| emulator.word(address))?;
                let is_being_built = Some(built) != fp || built.wrapping_sub(P::BYTECODE_SLOTS[0]) < sp?;
                match (&mut step.owner, &mut step.caller) {
                    (Owner::Interpreted { bytecodes, .. }, caller) if is_being_built => {
                        *bytecodes = None;
                        // The entry may have taken back room that an interpreted caller does not use.
                        if let Caller::Returned(caller) = caller {
                            caller.set(processor.stack_pointer(), caller.get(processor.stack_pointer()).max(sp));
                        }
                    }
                    _ if frame.has_called => _ = frame.code.usual_returns.borrow_mut().insert(pc),
                    _ => {}
                }
                return Some(step);
            }
            Event::Jump(target) => frameless = frameless.or_else(|| P::after_jump(&emulator, target, frame)),
            Event::Return => frameless = frameless.or_else(|| P::after_jump(&emulator, None, frame)),
            Event::Call | Event::Loop => {}
        }
    }
    let caller = frameless?;
    // The interpreter calls only its own subroutines. It enters methods by a jump.
    let is_subroutine = P::call_at_end(frame.code.before(caller.pc)).is_some();
    let owner = frame.registers.get(P::METHOD).filter(|_| !is_subroutine).map_or(Owner::Nobody, Owner::Entered);
    Some(Step { owner, caller: Caller::Returned(caller) })
}

/// `current` is the bytecode pointer's register, which is newer than its slot but is also used for other things.
pub fn frame_at<P: Conventions>(
    processor: &P,
    fp: u64,
    current: Option<u64>,
    word: impl Fn(u64) -> Option<u64>,
) -> Option<Step> {
    let slot = |distance| word(fp.checked_sub(distance)?);
    let (sender_sp, [stored, stored_by_8]) = (P::sender_sp(slot(SENDER_SP)?, fp)?, P::BYTECODE_SLOTS.map(slot));
    let owner = Owner::Interpreted { method: slot(METHOD)?, bytecodes: Some([current, stored, stored_by_8]) };
    let caller = word(fp.wrapping_add(8)).map(|pc| processor.caller(pc, sender_sp, word(fp)));
    Some(Step { owner, caller: caller.map_or(Caller::Unknown, Caller::Returned) })
}
