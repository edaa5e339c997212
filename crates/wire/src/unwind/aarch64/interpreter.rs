//! The template interpreter: one frame shape, except on the way into and out of a method.

use super::frame::{RECORD, StackState};
use super::instruction::{Access, Instruction, SIZE};
use super::processor::{FP, LR, SP};
use super::{ENTER, Sketch, instructions, words};
use crate::code::{Register, Rule};
use std::ops::Range;

/// `ldp x29, x30, [sp], 16`
const LEAVE: u32 = 0xa8c1_7bfd;
/// It points to the table of the bytecodes' templates.
const DISPATCH_TABLE: Register = Register(21);
/// No entry takes more instructions to store the caller's stack pointer, and no exit to restore it.
const MAX_DELAY: usize = 16;
/// The part of a codelet's header that holds a pointer. Its value differs from run to run, and may read as a call.
const HEADER_SIZE: usize = 16;

pub(super) fn read(code: &[u8], sketch: &mut Sketch) -> Rule {
    // The method entries lie together, from the ordinary one up to the first bytecode's template.
    let mut entries = codelets(code).skip_while(|codelet| build(&code[..codelet.end], codelet.start).is_none());
    let Some(first) = entries.next() else { return Rule::Unknown };
    let Some((_, sender)) = build(&code[..first.end], first.start) else { return Rule::Unknown };
    for Range { start, end } in std::iter::once(first).chain(entries) {
        let code = &code[..end];
        let built = build(code, start).map(|(built, _)| built);
        if built.is_none() && instructions(code, start).any(|(_, it)| dispatches(it)) {
            break;
        }
        // Entries such as `Math.sqrt`'s build no frame, so the frame pointer is still their caller's.
        mark_frameless(&code[..built.unwrap_or(end)], start, sender, sketch);
    }
    let mut done = 0;
    for codelet in codelets(code) {
        done = codelet.end;
        mark_pops(code, codelet, sketch);
    }
    mark_pops(code, done..code.len(), sketch);
    Rule::Interpreter
}

/// A pop of a frame's record ends the method, unless the codelet has pushed one itself, as a collector's barrier does
/// around a call. In such an inner frame, the frame pointer is not the method's.
fn mark_pops(code: &[u8], codelet: Range<usize>, sketch: &mut Sketch) {
    let (mut depth, mut outermost) = (0_usize, 0);
    for (at, word) in codelet.clone().step_by(SIZE).zip(words(code, codelet.start)) {
        match (word, depth) {
            (ENTER, 0) => (depth, outermost) = (1, at),
            (ENTER, _) => depth += 1,
            (LEAVE, 0) => mark_exit(code, at + SIZE, sketch),
            (LEAVE, 1) => {
                sketch.mark(outermost + 2 * SIZE..at + SIZE, Rule::Unknown);
                depth = 0;
            }
            (LEAVE, _) => depth -= 1,
            _ => {}
        }
    }
}

/// Each without its header, which holds its size: first, or after the pointer.
fn codelets(code: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let size_at = |at: usize| {
        let size = words(code, at).next()? as usize;
        (size >= HEADER_SIZE && size.is_multiple_of(8) && size <= code.len()).then_some(size)
    };
    let field = if size_at(0).is_some() { 0 } else { 8 };
    let at = move |start: usize| Some(start..start + size_at(start + field)?).filter(|it| it.end <= code.len());
    std::iter::successors(at(0), move |before| at(before.end)).map(|whole| whole.start + HEADER_SIZE..whole.end)
}

/// `stp x29, x30, [sp, N]; add x29, sp, N; ...; stp xzr, SENDER, [sp, N - 16]`: where that ends, and the register.
fn build(code: &[u8], start: usize) -> Option<(usize, Register)> {
    let store = |instruction| match instruction {
        Instruction::Store(Access { registers, base: SP, offset, step: Some(0), .. }) => Some((registers, offset?)),
        _ => None,
    };
    let (at, record) =
        instructions(code, start).find_map(|(at, it)| Some((at, store(it).filter(|it| it.0 == RECORD)?.1)))?;
    instructions(code, at).take(MAX_DELAY).find_map(|(at, instruction)| match store(instruction)? {
        ([None, Some(sender)], offset) if offset == record - 16 => Some((at + SIZE, sender)),
        _ => None,
    })
}

fn dispatches(instruction: Instruction) -> bool {
    matches!(instruction, Instruction::Load(Access { base: DISPATCH_TABLE, offset: None, .. }))
}

/// From `start` to the end of `code`, the caller's stack pointer is in `sender` until a register of the rule changes.
fn mark_frameless(code: &[u8], start: usize, sender: Register, sketch: &mut Sketch) {
    let changes = |instruction: Instruction| [sender, FP, LR].into_iter().any(|register| writes(instruction, register));
    let end = instructions(code, start).find(|&(_, it)| changes(it)).map_or(code.len(), |(at, _)| at + SIZE);
    sketch.mark(start..end, Rule::InRegisters { sp: sender, pc: LR });
    sketch.mark(end..code.len(), Rule::Unknown);
}

/// After the frame's record is popped, the stack pointer is set from a register. A return or a jump follows.
fn mark_exit(code: &[u8], start: usize, sketch: &mut Sketch) {
    let restores = |(at, instruction)| match instruction {
        Instruction::Add { to: SP, from, amount: 0 } | Instruction::Align { to: SP, from, .. } => Some((at, from)),
        _ => None,
    };
    let Some((restore, sender)) = instructions(code, start).take(MAX_DELAY).find_map(restores) else {
        return sketch.mark(start..start + MAX_DELAY * SIZE, Rule::Unknown);
    };
    // From JDK 25, the value first moves there from another register.
    let mut holder = Some(sender);
    for at in (start..=restore).rev().step_by(SIZE) {
        holder = holder.and_then(|register| match Instruction::first(&code[at..], 0)? {
            Instruction::Add { to, from, amount: 0 } if to == register => Some(from),
            instruction => (!writes(instruction, register)).then_some(register),
        });
        sketch.mark(at..at + SIZE, holder.map_or(Rule::Unknown, |sp| Rule::InRegisters { sp, pc: LR }));
    }
    let mut frame = StackState::ENTRY;
    for (at, instruction) in instructions(code, restore + SIZE) {
        sketch.extend(at..at + SIZE, frame.rule());
        frame.run(instruction, &code[..at]);
        if let Instruction::Jump(_) | Instruction::Return(_) | Instruction::Trap = instruction {
            break;
        }
    }
}

fn writes(instruction: Instruction, register: Register) -> bool {
    match instruction {
        Instruction::Load(access) => access.registers.contains(&Some(register)),
        Instruction::Call(_) => true,
        _ => instruction.destination() == Some(register),
    }
}
