//! Leaves the interpreter. rbp points to the frame, but not on the way into and out of a method, nor in an intrinsic.

use super::emulator::{Emulator, Event};
use super::exits::after_jump;
use crate::unwind::generated::{Caller, FrameState, Owner, Step};
use crate::unwind::x86_64::processor::{R13, RBP, RBX, RSP, caller};

// Slots of a frame, as distances below rbp.
const SENDER_SP: u64 = 8;
const METHOD: u64 = 24;
/// The second is JDK 8's. What the other slot holds never points into a method.
const BYTECODE: [u64; 2] = [64, 56];

pub fn leave(frame: &FrameState) -> Step {
    search(frame).unwrap_or(Step { owner: Owner::Code, caller: Caller::Unknown })
}

/// Code that goes on to use a frame has one, or builds it first. Code that only jumps away has none.
fn search(frame: &FrameState) -> Option<Step> {
    let (pc, fp, bytecode) = (frame.registers.pc, frame.registers.get(RBP), frame.registers.get(R13));
    if frame.has_called && frame.code.usual_returns.borrow().contains(&pc) {
        return frame_at(fp?, bytecode, |address| frame.stack.word(address));
    }
    let (mut emulator, mut frameless) = (Emulator::stopping_at_frame_pointer(frame), None);
    while let Some(event) = emulator.next_event() {
        match event {
            Event::UsesFramePointer | Event::Dispatch => {
                let built = emulator.path.registers.get(RBP)?;
                let mut step = frame_at(built, bytecode, |address| emulator.word(address))?;
                let is_being_built = Some(built) != fp || built.wrapping_sub(BYTECODE[0]) < frame.registers.get(RSP)?;
                match step.owner {
                    Owner::Interpreted { method, .. } if is_being_built => {
                        step.owner = Owner::Interpreted { method, bytecodes: None }
                    }
                    _ if frame.has_called => _ = frame.code.usual_returns.borrow_mut().insert(pc),
                    _ => {}
                }
                return Some(step);
            }
            Event::Jump(target) => frameless = frameless.or_else(|| after_jump(&emulator, target, frame)),
            Event::Return => frameless = frameless.or_else(|| after_jump(&emulator, None, frame)),
            Event::Call | Event::Loop => {}
        }
    }
    // rbx holds a method while that is being entered.
    let owner = frame.registers.get(RBX).map_or(Owner::Nobody, Owner::Entered);
    Some(Step { owner, caller: Caller::Returned(frameless?) })
}

/// `current` is the bytecode pointer's register, which is newer than its slot but is also used for other things.
pub fn frame_at(fp: u64, current: Option<u64>, word: impl Fn(u64) -> Option<u64>) -> Option<Step> {
    let slot = |distance| word(fp.checked_sub(distance)?);
    let sender_sp = slot(SENDER_SP).filter(|&sender_sp| sender_sp > fp)?;
    let owner =
        Owner::Interpreted { method: slot(METHOD)?, bytecodes: Some([current, slot(BYTECODE[0]), slot(BYTECODE[1])]) };
    let caller = word(fp.wrapping_add(8)).map(|pc| caller(pc, sender_sp, word(fp)));
    Some(Step { owner, caller: caller.map_or(Caller::Unknown, Caller::Returned) })
}
