//! Where the caller is, once a path has reached the end of its code.

use super::emulator::Emulator;
use crate::unwind::generated::{Call, Caller, CodeMap, FrameState, Role};
use crate::unwind::x86_64::processor::{R13, RBP, RDX, RSP, X86_64, caller};
use crate::unwind::{Processor, Registers};
use iced_x86::{Decoder, FlowControl};
use memchr::memmem;

/// An adapter puts up to 255 arguments between the two frames.
const MAX_ARGUMENTS_SIZE: u64 = 4096;

pub fn call_ending(code: &[u8]) -> Option<Call> {
    // `call rel32`, and `mov r10, imm64; call r10`
    if let [.., 0xe8, _, _, _, _] | [.., 0x49, 0xba, _, _, _, _, _, _, _, _, 0x41, 0xff, 0xd2] = code {
        return Some(Call::Fixed);
    }
    let mut endings = (2..=8).filter_map(|length| code.get(code.len().checked_sub(length)?..));
    let is_call = |bytes: &[u8]| {
        let instruction = Decoder::new(64, bytes, 0).decode();
        instruction.flow_control() == FlowControl::IndirectCall && instruction.len() == bytes.len()
    };
    // The decoder is slow to set up, and every such call has this opcode.
    endings.any(|bytes| bytes[..bytes.len() - 1].contains(&0xff) && is_call(bytes)).then_some(Call::Computed)
}

/// The interpreter makes its return addresses by hand, so any of its own is one.
fn is_generated_return(address: u64, map: &dyn CodeMap) -> bool {
    map.generated(address.wrapping_sub(1)).is_some_and(|code| {
        code.role == Role::Interpreter
            || call_ending(code.before(address)).is_some()
            || code.original_pc_offset(address).is_some()
    })
}

fn is_compiled(address: u64, map: &dyn CodeMap) -> bool {
    map.generated(address).is_some_and(|code| matches!(code.role, Role::Method(_)))
}

/// The caller of a whole frame, whose last two words are rbp and the return address.
pub fn frame_ending(end: u64, word: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
    Some(caller(word(end.wrapping_sub(8))?, end, word(end.wrapping_sub(16))))
}

pub fn after_return(emulator: &Emulator, frame: &FrameState) -> Option<Caller> {
    let (mut caller, sp) = (X86_64.kept_by_call(&emulator.path.registers), emulator.path.sp()?);
    // A stub that is about to change its return address was still called from the old one.
    caller.pc = frame.stack.word(sp).or_else(|| emulator.word(sp))?;
    caller.set(RSP, sp.checked_add(8));
    if is_generated_return(caller.pc, frame.map) || frame.map.is_native(caller.pc) {
        return Some(Caller::Returned(caller));
    }
    // A safepoint's handler makes room for the address first, and stores it later.
    caller.pc = [caller.pc].into_iter().chain(emulator.word(sp)).find(|&pc| is_compiled(pc, frame.map))?;
    Some(Caller::Resumed(caller))
}

/// The caller of code that has removed its frame, and jumps to `target`.
///
/// The return address is still on the stack if the jump goes on into a method. Otherwise it has just been popped, and
/// may be only in a register: the jump's own, or rdx after an exception.
/// Compiled frames are aligned to 16 bytes, which tells the two apart. Interpreted frames
/// are not, but rbp finds those, so there a wrong stack pointer does no harm.
pub fn after_jump(emulator: &Emulator, target: Option<u64>, frame: &FrameState) -> Option<Registers> {
    let (registers, sp) = (emulator.path.registers, emulator.path.sp()?);
    let on_top = (emulator.word(sp), sender_sp(emulator).unwrap_or(sp.wrapping_add(8)));
    let below = sp.wrapping_sub(8);
    let popped = [emulator.word(below), frame.stack.word(below), target, registers.get(RDX), frame.registers.get(RDX)];
    let candidates = [on_top].into_iter().chain(popped.map(|pc| (pc, sp))).filter_map(|(pc, sp)| Some((pc?, sp)));
    let (pc, sp) = (candidates.clone().filter(|&(_, sp)| sp.is_multiple_of(16)))
        .chain(candidates.filter(|&(pc, _)| !is_compiled(pc, frame.map)))
        .find(|&(pc, _)| is_generated_return(pc, frame.map))?;
    // An adapter out of the interpreter pushes its return address again, further down.
    Some(caller(
        pc,
        if is_compiled(pc, frame.map) { sp } else { sp.max(frame.registers.get(RSP)?) },
        registers.get(RBP),
    ))
}

/// Code that goes on into the interpreter moves the return address, and keeps the caller's stack pointer in r13.
fn sender_sp(emulator: &Emulator) -> Option<u64> {
    let (code, sp, r13) = (emulator.path.code, emulator.path.sp()?, emulator.path.registers.get(R13)?);
    // `mov r13, rsp`, and `lea r13, [rsp + N]`
    let sets_r13 = || {
        [&[0x4c, 0x8b, 0xec][..], &[0x4c, 0x8d, 0x6c, 0x24]].iter().any(|it| memmem::find(&code.bytes, it).is_some())
    };
    (matches!(code.role, Role::Stub(_)) && (8..MAX_ARGUMENTS_SIZE).contains(&r13.wrapping_sub(sp)) && sets_r13())
        .then_some(r13)
}
