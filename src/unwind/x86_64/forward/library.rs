//! Leaves a native function that has no unwind table, if its way to a `ret` is plain.
//!
//! What follows a call that never returns is the next function. The stack pointer gives that away: it is a multiple of
//! 16 at each call, and 8 off that where a function begins and returns.

use super::emulator::{Emulator, Event};
use super::exits::after_return;
use crate::unwind::generated::{Caller, FrameState};

pub fn leave(frame: &FrameState) -> Caller {
    let mut emulator = Emulator::new(frame);
    while let Some(event) = emulator.next_event() {
        match (event, emulator.path.sp().map(|sp| sp % 16)) {
            (Event::Call, Some(1..)) => emulator.abandon_path(),
            (Event::Return, Some(alignment)) if alignment == 8 || !emulator.path.is_after_call => {
                return after_return(&emulator, frame)
                    .filter(|it| matches!(it, Caller::Returned(_)))
                    .unwrap_or(Caller::Unknown);
            }
            _ => {}
        }
    }
    Caller::Unknown
}
