//! The JVM's own code, told apart by name. A name that is not listed gets no rule.

use super::{
    ENTER, GAP_AFTER_BLOB, LEAVE, POP_RBP, RBP_PUSHED, SENDER_IN_R13, Sketch, Surroundings, compiled, from,
    interpreter, sub_rsp,
};
use crate::code::Rule;
use memchr::{memchr2_iter, memmem};
use std::ops::Range;

#[derive(Clone, Copy)]
enum Kind {
    Interpreter,
    Adapters,
    Dispatch,
    /// A blob of code that never touches the stack.
    Frameless,
    /// C2's way into the runtime, compiled like a method.
    Compiled,
    /// A blob of its own with an rbp frame.
    Runtime,
    /// One of the StubRoutines, with an rbp frame.
    Routine,
    Other,
}

/// Parts of the names of StubRoutines that leave rbp alone once they have set it.
const ROUTINES: &[&str] = &[
    "arraycopy",
    "_fill",
    "call_stub",
    "setmemory",
    "vectorizedMismatch",
    "updateBytes",
    "aescrypt_",
    "cipherBlockChaining_",
    "ghash_processBlocks",
    "md5_impl",
    "sha1_impl",
    "sha256_impl",
    "multiplyToLen",
    "squareToLen",
    "mulAdd",
    "bigInteger",
    "libm",
];

fn kind(name: &str) -> Kind {
    // JDK 26 puts a stub's group before its name, and 27 after it.
    let routine = name.strip_prefix("Stub Generator ").or_else(|| name.strip_suffix(" (stub gen)"));
    let name = routine.and_then(|routine| routine.strip_suffix("_stub")).unwrap_or(name);
    match name {
        "Interpreter" => Kind::Interpreter,
        "vtable stub" | "itable stub" => Kind::Dispatch,
        "InlineCacheBuffer" | "native signature handlers" => Kind::Frameless,
        "dsin" | "dcos" | "dtan" | "dexp" | "dpow" | "dlog" | "dlog10" => Kind::Routine,
        "wrong_method_stub" | "ic_miss_stub" | "g1_pre_barrier_slow" | "g1_post_barrier_slow" => Kind::Runtime,
        _ if name.starts_with("flush_icache_") || name.starts_with("jni_fast_Get") => Kind::Frameless,
        _ if name.starts_with("I2C/C2I adapters") => Kind::Adapters,
        // These replace their return address, or remove their caller's frame.
        _ if name.contains("rethrow") || name.contains("_exception") && !name.contains("throw_") => Kind::Other,
        // Called SafepointBlob up to JDK 26. They make their own return address.
        _ if name.starts_with("polling_page_") => Kind::Other,
        _ if name.ends_with("_Java") || name.starts_with("C2 Runtime ") => Kind::Compiled,
        _ if name.ends_with(" (C2 runtime)") => Kind::Compiled,
        _ if name.ends_with(" (C1 runtime)") || name.ends_with(" (shared runtime)") => Kind::Runtime,
        _ if name.ends_with(" Runtime1 stub") || name.ends_with(" throw_exception") => Kind::Runtime,
        _ if ["C1 Runtime ", "Shared Runtime ", "resolve_"].iter().any(|start| name.starts_with(start)) => {
            Kind::Runtime
        }
        _ if ROUTINES.iter().any(|part| name.contains(part)) => Kind::Routine,
        _ => Kind::Other,
    }
}

pub(super) fn read(name: &str, code: &[u8], sketch: &mut Sketch) -> Rule {
    match kind(name) {
        Kind::Interpreter => interpreter::read(code, sketch),
        Kind::Adapters => adapters(code, sketch),
        Kind::Dispatch | Kind::Frameless => Rule::FRAMELESS,
        Kind::Compiled => compiled::read(code, sketch),
        Kind::Runtime | Kind::Routine => rbp_frame(code, sketch),
        Kind::Other => Rule::Unknown,
    }
}

pub(super) fn surroundings(name: &str) -> Surroundings {
    match kind(name) {
        Kind::Interpreter => Surroundings::ColdTail,
        Kind::Dispatch => Surroundings::Dispatch,
        Kind::Adapters | Kind::Frameless | Kind::Compiled | Kind::Runtime => Surroundings::Gap(GAP_AFTER_BLOB),
        Kind::Other if name == "get_cpu_info_stub" => Surroundings::Spent,
        Kind::Routine | Kind::Other => Surroundings::Packed,
    }
}

fn rbp_frame(code: &[u8], sketch: &mut Sketch) -> Rule {
    let Some(enter) = memmem::find(code, ENTER) else { return Rule::Unknown };
    let body = enter + ENTER.len();
    // A second frame inside the first, as in SHA-256 for AVX2, moves rbp.
    if memmem::find(&code[body..], &ENTER[1..]).is_some_and(|at| code[body + at - 1] != ENTER[0]) {
        return Rule::Unknown;
    }
    // A fast path before the frame may push registers. One move between registers cannot.
    let first = if matches!(code[..enter], [0x48 | 0x4c, 0x8b, 0xc0..=0xdf]) { 0 } else { enter };
    sketch.mark(0..first, Rule::Unknown);
    sketch.mark(first..enter + 1, Rule::FRAMELESS);
    sketch.mark(enter + 1..body, RBP_PUSHED);
    // Copying stubs have further entries, for callers that have made no frame.
    for again in memmem::find_iter(&code[body..], ENTER).map(|at| body + at) {
        sketch.mark(again..again + 1, Rule::FRAMELESS);
        sketch.mark(again + 1..again + ENTER.len(), RBP_PUSHED);
    }
    for after in memchr2_iter(LEAVE, POP_RBP, &code[body..]).map(|at| body + at + 1) {
        if let [0xc3, ..] | [0xff, 0xe0, ..] = code[after..] {
            sketch.mark(after..after + 1, Rule::FRAMELESS);
        }
    }
    Rule::FramePointer
}

/// From the interpreter to compiled code, then the other way. The slow paths between them have no rule.
fn adapters(code: &[u8], sketch: &mut Sketch) -> Rule {
    /// `and rsp, -16; push rax`
    const REALIGN: &[u8] = &[0x48, 0x83, 0xe4, 0xf0, 0x50];
    const JMP_R11: &[u8] = &[0x41, 0xff, 0xe3];
    let untouched = match code {
        [0x48, 0x8b, 0x04, 0x24, 0x4c, 0x8b, 0xdc, ..] => 8,
        [0x4c, 0x8b, 0xdc, 0x58, ..] => 4,
        _ => return Rule::Unknown,
    };
    if let Some((realign, jump)) = memmem::find(code, REALIGN).zip(memmem::find(code, JMP_R11)) {
        // The inline cache check follows, and ends with `je; jmp`.
        let is_end = |at: &usize| matches!(from(code, *at), [0x0f, 0x84, _, _, _, _, 0xe9, ..]);
        let end = (jump..jump + 64).rfind(is_end).map_or(jump + JMP_R11.len(), |at| at + 7);
        // From JDK 21, so does a check that the class is alive: `cmp [r10 + holds], 0; jg`.
        let is_alive = |at: &usize| matches!(from(code, *at), [0x41, 0x83, 0x7a, _, 0, 0x0f, 0x8f, ..]);
        let end = (end..end + 128).find(is_alive).map_or(end, |at| at + 11);
        sketch.mark(0..untouched, Rule::FRAMELESS);
        sketch.mark(realign + REALIGN.len()..end, Rule::FRAMELESS);
    }
    if let Some(check) = compiled_since_check(code) {
        sketch.mark(check, Rule::FRAMELESS);
    }
    if let Some(start) = arguments_for_interpreter(code) {
        sketch.mark(start..code.len(), SENDER_IN_R13);
    }
    Rule::Unknown
}

/// `cmp [rbx + code], 0; je`, which skips the slow path that starts with `mov r13, rsp`.
fn compiled_since_check(code: &[u8]) -> Option<Range<usize>> {
    let end = memmem::find(code, &[0x4c, 0x8b, 0xec])?;
    match code[..end] {
        [.., 0x48, 0x83, 0x7b, _, 0, 0x0f, 0x84, _, _, _, _] => Some(end - 11..end),
        [.., 0x48, 0x81, 0x7b, _, 0, 0, 0, 0, 0x0f, 0x84, _, _, _, _] => Some(end - 14..end),
        _ => None,
    }
}

/// Where the return address is back on top of the stack, above it the room for the interpreter's arguments.
fn arguments_for_interpreter(code: &[u8]) -> Option<usize> {
    /// `pop rax; mov r13, rsp`, up to JDK 17
    const POP_FIRST: &[u8] = &[0x58, 0x4c, 0x8b, 0xec];
    /// `lea r13, [rsp + 8]`
    const LEA_FIRST: &[u8] = &[0x4c, 0x8d, 0x6c, 0x24, 0x08];
    let after_sub = |at: usize| at + sub_rsp(from(code, at)).map_or(0, |(_, length)| length);
    if let Some(at) = memmem::rfind(code, POP_FIRST) {
        let store = after_sub(at + POP_FIRST.len());
        return from(code, store).starts_with(&[0x48, 0x89, 0x04, 0x24]).then_some(store + 4);
    }
    let next = memmem::rfind(code, LEA_FIRST)? + LEA_FIRST.len();
    if code.get(next) != Some(&0x58) {
        return Some(next);
    }
    let push = after_sub(next + 1);
    (code.get(push) == Some(&0x50)).then_some(push + 1)
}
