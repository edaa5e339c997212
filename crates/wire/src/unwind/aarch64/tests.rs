//! Each listing is one instruction a line, and the rule that holds when it is about to run.

use super::*;
use crate::code::{Compilation, Content, Depth, Method, Register, UnwindTable};
use crate::testing::counting_allocator::allocated_during;
use crate::unwind::FrameReader;
use proptest::prelude::*;

const NONE: Rule = FRAMELESS;
const LOST: Rule = Rule::Unknown;
const BY_FP: Rule = Rule::FramePointer;
const BODY: Rule = saved(64);

const fn saved(size: u32) -> Rule {
    Rule::Sized { size, fp_saved: true }
}

const fn unsaved(size: u32) -> Rule {
    Rule::PcInRegister { size, pc: LR }
}

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn table(stub: Option<&str>, code: &[u8]) -> UnwindTable {
    let compilation = Compilation::example(&[Method::example(1, "A", "a", &[])], 1, Depth::Innermost, &[]);
    let region = Region { start: 0, code, content: stub.map_or(Content::Method(&compilation), Content::Stub) };
    let mut reader = FrameReader::default();
    let table = reader.read_with(read, &region).clone();
    assert_eq!(allocated_during(|| reader.read_with(read, &region).rows().len()).1, 0, "the buffers are reused");
    table
}

#[track_caller]
fn check(stub: Option<&str>, listing: &[(u32, Rule)]) {
    let table = table(stub, &bytes(listing.iter().map(|line| line.0)));
    for (offset, (word, rule)) in (0..).step_by(SIZE).zip(listing) {
        assert_eq!(table.rule_at(offset), *rule, "{word:08x} at {offset}");
    }
}

#[test]
fn a_method_with_a_return_poll_an_osr_entry_and_a_rethrow() {
    let listing = [
        (0x5400_0040, NONE),        // b.eq 1f
        (0x1400_0400, NONE),        // b .+4096
        (0xd140_53e9, NONE),        // 1: sub x9, sp, 0x14000
        (0xf900_013f, NONE),        // str xzr, [x9]
        (0xd101_03ff, NONE),        // sub sp, sp, 64
        (0xa903_7bfd, unsaved(64)), // stp x29, x30, [sp, 48]
        (0xaa01_03fd, BODY),        // mov x29, x1
        (0xa943_7bfd, BODY),        // ldp x29, x30, [sp, 48]
        (0x9101_03ff, unsaved(64)), // add sp, sp, 64
        (0xeb28_63ff, NONE),        // cmp sp, x8
        (0x5400_0068, NONE),        // b.hi 2f
        (0xd65f_03c0, NONE),        // ret
        (0x9400_0400, BODY),        // bl .+4096
        (0xf901_af88, NONE),        // 2: str x8, [x28, 856]
        (0x1400_0400, NONE),        // b .+4096
        (0x9400_0400, BODY),        // bl .+4096
        (0xd140_53e9, NONE),        // sub x9, sp, 0x14000
        (0xf900_013f, NONE),        // str xzr, [x9]
        (0xd101_03ff, NONE),        // sub sp, sp, 64
        (0xa903_7bfd, unsaved(64)), // stp x29, x30, [sp, 48]
        (0xa943_7bfd, BODY),        // ldp x29, x30, [sp, 48]
        (0x9101_03ff, unsaved(64)), // add sp, sp, 64
        (0x1400_0400, NONE),        // b .+4096
        (0xd503_201f, BODY),        // nop
    ];
    check(None, &listing);
}

#[test]
fn what_a_method_pushes_counts_until_it_is_popped() {
    let listing = [
        (0xd101_03ff, NONE),        // sub sp, sp, 64
        (0xa903_7bfd, unsaved(64)), // stp x29, x30, [sp, 48]
        (0xa9bf_27ff, BODY),        // stp xzr, x9, [sp, -16]!
        (0xd63f_0100, saved(80)),   // blr x8
        (0xb400_0060, saved(80)),   // cbz x0, 1f
        (0x9100_43ff, saved(80)),   // add sp, sp, 16
        (0x1400_0002, BODY),        // b 2f
        (0xa8c1_17e2, saved(80)),   // 1: ldp x2, x5, [sp], 16
        (0xa9bf_7bfd, BODY),        // 2: stp x29, x30, [sp, -16]!
        (0x9100_03fd, saved(80)),   // mov x29, sp
        (0x0c88_2fe0, saved(80)),   // st1 {v0.1d-v3.1d}, [sp], x8
        (0x9100_03bf, LOST),        // mov sp, x29
        (0xa8c1_7bfd, saved(80)),   // ldp x29, x30, [sp], 16
        (0xd503_201f, BODY),        // nop
    ];
    check(None, &listing);
}

#[test]
fn a_large_frame_with_a_signed_return_address() {
    let listing = [
        (0xd503_231f, NONE),        // paciaz
        (0xa9bf_7bfd, NONE),        // stp x29, x30, [sp, -16]!
        (0xd282_7208, saved(16)),   // mov x8, 5008
        (0xcb28_63ff, saved(16)),   // sub sp, sp, x8
        (0xd282_7208, saved(5024)), // mov x8, 5008
        (0x8b28_63ff, saved(5024)), // add sp, sp, x8
        (0xa8c1_7bfd, saved(16)),   // ldp x29, x30, [sp], 16
        (0xd503_239f, NONE),        // autiaz
        (0xd65f_03c0, NONE),        // ret
        (0xd503_201f, saved(5024)), // nop
    ];
    check(None, &listing);
}

#[test]
fn a_method_with_a_frame_pointer_that_is_not_entrant() {
    let listing = [
        (0x1400_0400, NONE),        // b .+4096
        (0xd101_03ff, NONE),        // sub sp, sp, 64
        (0xa903_7bfd, unsaved(64)), // stp x29, x30, [sp, 48]
        (0x9100_c3fd, BODY),        // add x29, sp, 48
        (0xa9bf_7bfd, BY_FP),       // stp x29, x30, [sp, -16]!
        (0x9100_03fd, BY_FP),       // mov x29, sp
        (0x9100_03bf, saved(80)),   // mov sp, x29
        (0xa8c1_7bfd, saved(80)),   // ldp x29, x30, [sp], 16
        (0xa943_7bfd, BY_FP),       // ldp x29, x30, [sp, 48]
        (0x9101_03ff, unsaved(64)), // add sp, sp, 64
        (0xd65f_03c0, NONE),        // ret
        (0xd503_201f, BY_FP),       // nop
    ];
    check(None, &listing);
}

#[test]
fn a_native_wrapper() {
    let listing = [
        (0xa9bf_7bfd, NONE),      // stp x29, x30, [sp, -16]!
        (0x9100_03fd, saved(16)), // mov x29, sp
        (0xd101_43ff, BY_FP),     // sub sp, sp, 80
        (0xd63f_0100, BY_FP),     // blr x8
        (0x9100_03bf, BY_FP),     // mov sp, x29
        (0xa8c1_7bfd, BY_FP),     // ldp x29, x30, [sp], 16
        (0xb500_0048, NONE),      // cbnz x8, 1f
        (0xd65f_03c0, NONE),      // ret
        (0x1400_0400, NONE),      // 1: b .+4096
        (0xd63f_0100, BY_FP),     // blr x8
    ];
    check(None, &listing);
}

const OWN: Rule = Rule::Interpreter;

fn sender(number: u8) -> Rule {
    Rule::InRegisters { sp: Register(number), pc: LR }
}

#[test]
fn the_interpreter_s_way_in_and_out() {
    let listing = [
        (0x0000_0040, OWN),        // .word 64
        (0x0000_0000, OWN),        // .word 0
        (0x9561_b470, OWN),        // .word 0x9561b470, half of a pointer
        (0x0000_ffff, OWN),        // .word 0xffff
        (0xd503_201f, sender(19)), // nop
        (0xf940_0583, sender(19)), // ldr x3, [x12, 8]
        (0xa9ba_5bf4, sender(19)), // stp x20, x22, [sp, -96]!
        (0xa905_7bfd, sender(19)), // stp x29, x30, [sp, 80]
        (0x9101_43fd, sender(19)), // add x29, sp, 80
        (0xf940_04ab, LOST),       // ldr x11, [x5, 8]
        (0xa904_4fff, LOST),       // stp xzr, x19, [sp, 64]
        (0xa9bf_7bfd, OWN),        // stp x29, x30, [sp, -16]!
        (0x9100_03fd, OWN),        // mov x29, sp
        (0xd63f_0100, LOST),       // blr x8
        (0xa8c1_7bfd, LOST),       // ldp x29, x30, [sp], 16
        (0xd61f_0120, OWN),        // br x9
        (0x0000_0020, OWN),        // .word 32
        (0x0000_0000, OWN),        // .word 0
        (0x9561_b470, OWN),        // .word 0x9561b470, half of a pointer
        (0x0000_ffff, OWN),        // .word 0xffff
        (0xd503_201f, sender(19)), // nop
        (0x9100_027f, sender(19)), // mov sp, x19
        (0xd63f_0100, sender(19)), // blr x8
        (0xd61f_02e0, LOST),       // br x23
        (0x0000_0038, OWN),        // .word 56
        (0x0000_0000, OWN),        // .word 0
        (0x9561_b470, OWN),        // .word 0x9561b470, half of a pointer
        (0x0000_ffff, OWN),        // .word 0xffff
        (0xd503_201f, OWN),        // nop
        (0xf869_5aa9, OWN),        // ldr x9, [x21, w9, uxtw 3]
        (0xd61f_0120, OWN),        // br x9
        (0x9100_03bf, OWN),        // mov sp, x29
        (0xa8c1_7bfd, OWN),        // ldp x29, x30, [sp], 16
        (0x390f_1b9f, sender(9)),  // strb wzr, [x28, 966]
        (0xaa09_03f4, sender(9)),  // mov x20, x9
        (0x927c_ee9f, sender(20)), // and sp, x20, -16
        (0xd65f_03c0, NONE),       // ret
        (0xd503_201f, OWN),        // nop
    ];
    check(Some("Interpreter"), &listing);
}

#[test]
fn the_interpreter_s_inner_frames_nest_and_end_with_their_codelet() {
    let listing = [
        (0x0000_0020, OWN),        // .word 32
        (0x0000_0000, OWN),        // .word 0
        (0x9561_b470, OWN),        // .word 0x9561b470, half of a pointer
        (0x0000_ffff, OWN),        // .word 0xffff
        (0xd503_201f, sender(19)), // nop
        (0xa905_7bfd, sender(19)), // stp x29, x30, [sp, 80]
        (0xa904_4fff, sender(19)), // stp xzr, x19, [sp, 64]
        (0xd61f_0120, OWN),        // br x9
        (0x0000_0038, OWN),        // .word 56
        (0x0000_0000, OWN),        // .word 0
        (0x9561_b470, OWN),        // .word 0x9561b470, half of a pointer
        (0x0000_ffff, OWN),        // .word 0xffff
        (0xd503_201f, OWN),        // nop
        (0xf869_5aa9, OWN),        // ldr x9, [x21, w9, uxtw 3]
        (0xa9bf_7bfd, OWN),        // stp x29, x30, [sp, -16]!
        (0x9100_03fd, OWN),        // mov x29, sp
        (0xa9bf_7bfd, LOST),       // stp x29, x30, [sp, -16]!
        (0xa8c1_7bfd, LOST),       // ldp x29, x30, [sp], 16
        (0xa8c1_7bfd, LOST),       // ldp x29, x30, [sp], 16
        (0xd503_201f, OWN),        // nop
        (0xa9bf_7bfd, OWN),        // stp x29, x30, [sp, -16]!
        (0xd61f_0120, OWN),        // br x9
        (0x0000_0030, OWN),        // .word 48
        (0x0000_0000, OWN),        // .word 0
        (0x9561_b470, OWN),        // .word 0x9561b470, half of a pointer
        (0x0000_ffff, OWN),        // .word 0xffff
        (0xd503_201f, OWN),        // nop
        (0xa8c1_7bfd, OWN),        // ldp x29, x30, [sp], 16
        (0xf940_0429, LOST),       // ldr x9, [x1, 8]
        (0xf940_0434, sender(9)),  // ldr x20, [x1, 8]
        (0xaa09_03f4, sender(9)),  // mov x20, x9
        (0x927c_ee9f, sender(20)), // and sp, x20, -16
        (0xd65f_03c0, NONE),       // ret
        (0xd503_201f, OWN),        // nop
    ];
    check(Some("Interpreter"), &listing);
}

#[test]
fn adapters() {
    let listing = [
        (0x927c_ed1f, NONE),        // and sp, x8, -16
        (0xd61f_0100, NONE),        // br x8
        (0xb400_00e8, NONE),        // cbz x8, 1f
        (0xa9bf_7bfd, NONE),        // stp x29, x30, [sp, -16]!
        (0x9100_03fd, saved(16)),   // mov x29, sp
        (0x0c88_2fe0, BY_FP),       // st1 {v0.1d-v3.1d}, [sp], x8
        (0xa945_77fc, BY_FP),       // ldp x28, x29, [sp, 80]
        (0x9100_03bf, BY_FP),       // mov sp, x29
        (0xa8c1_7bfd, BY_FP),       // ldp x29, x30, [sp], 16
        (0x9100_03ed, NONE),        // 1: mov x13, sp
        (0xd100_83ff, NONE),        // sub sp, sp, 32
        (0xd61f_0100, unsaved(32)), // br x8
    ];
    check(Some("I2C/C2I adapters(0xb)"), &listing);
}

#[test]
fn a_stub_with_a_table_of_jumps_and_a_second_entry() {
    let listing = [
        (0xa9bf_7bfd, NONE),      // stp x29, x30, [sp, -16]!
        (0x9100_03fd, saved(16)), // mov x29, sp
        (0xd61f_0120, BY_FP),     // br x9
        (0x927c_ed1f, BY_FP),     // and sp, x8, -16
        (0xa8c1_7bfd, BY_FP),     // ldp x29, x30, [sp], 16
        (0xd65f_03c0, NONE),      // ret
        (0xd503_201f, NONE),      // nop
        (0xa9bf_7bfd, NONE),      // stp x29, x30, [sp, -16]!
        (0xa8c1_7bfd, saved(16)), // ldp x29, x30, [sp], 16
        (0xd65f_03c0, NONE),      // ret
        (0xaa01_03e0, LOST),      // mov x0, x1
    ];
    check(Some("count_positives"), &listing);
}

#[test]
fn a_leaf_has_a_rule_until_it_overwrites_the_link_register() {
    let listing = [
        (0xa9be_57f4, NONE),        // stp x20, x21, [sp, -32]!
        (0xb400_0060, unsaved(32)), // cbz x0, 1f
        (0xd63f_0100, unsaved(32)), // blr x8
        (0xd61f_0260, LOST),        // br x19
        (0xa8c2_57f4, unsaved(32)), // 1: ldp x20, x21, [sp], 32
        (0xd65f_03c0, NONE),        // ret
    ];
    check(Some("string_indexof_linear_ll"), &listing);
}

#[test]
fn code_that_is_not_called_or_has_no_known_prologue_has_no_rows() {
    let code = bytes([ENTER, 0x9100_03fd, 0xd65f_03c0]);
    assert_eq!(table(Some("jbyte_fill"), &code).rule_at(8), BY_FP);
    for name in ["DeoptimizationBlob", "forward exception", "Stub Generator cont_thaw_stub", "adapters"] {
        assert_eq!(table(Some(name), &code).rows(), [], "{name}");
    }
    assert_eq!(table(None, &code[SIZE..]).rows(), []);
}

#[test]
fn only_code_that_signs_has_its_return_address_cleared() {
    assert_eq!(dialect(&bytes([ENTER])).signature_bits, 0);
    assert!((12..32).contains(&dialect(&bytes([SIGN[0], ENTER])).signature_bits));
}

/// Mostly words from the listings, with any register or operand.
fn word() -> impl Strategy<Value = u32> {
    #[rustfmt::skip]
    let known = prop::sample::select(&[
        ENTER, 0xa8c1_7bfd, 0x9100_03fd, 0x9100_03bf, 0xd101_03ff, 0x9101_03ff, 0xa903_7bfd, 0xa943_7bfd, 0xa902_4fff,
        0xcb28_63ff, 0x9280_0008, 0xd2f0_0008, 0x927c_ee9f, 0x5400_0068, 0x1400_0002, 0xd61f_0100, 0xd65f_03c0, 16, 48,
    ][..]);
    (known, prop_oneof![4 => Just(0), 1 => 0..1_u32 << 22, 1 => any::<u32>()]).prop_map(|(word, noise)| word ^ noise)
}

/// Any operation, mostly with the stack pointer or the frame's record for operands.
fn word_about_the_stack() -> impl Strategy<Value = u32> {
    // As masks and values: none; to `sp`; from `sp`; the record at `sp`; and at x29, with an offset of 0.
    let operands = [(0, 0), (0x1f, 0x1f), (0x3e0, 0x3e0), (0x7fff, 0x7bfd), (0x3f_ffff, 0x7bbd)];
    let any_operation = (any::<u32>(), prop::sample::select(operands.to_vec()));
    prop_oneof![word(), any_operation.prop_map(|(word, (mask, value))| word & !mask | value)]
}

proptest! {
    #![proptest_config(crate::testing::seeded::config())]

    #[test]
    fn a_word_that_is_skipped_leaves_the_body_as_it_is(words in prop::collection::vec(word_about_the_stack(), 200)) {
        // `sub sp, sp, 64; stp x29, x30, [sp, 48]`, without and with `add x29, sp, 48`
        for prologue in [&[0xd101_03ff, 0xa903_7bfd][..], &[0xd101_03ff, 0xa903_7bfd, 0x9100_c3fd]] {
            let mut body = frame::StackState::ENTRY;
            instructions(&bytes(prologue.iter().copied()), 0).for_each(|(_, instruction)| body.run(instruction, &[]));
            for &word in words.iter().filter(|&&word| !flow::may_change_body(word)) {
                let mut frame = body;
                frame.run(Instruction::first(&word.to_le_bytes(), 0).unwrap(), &[]);
                prop_assert_eq!((frame.sp_depth, frame.is_saved()), (Some(64), true), "{:08x}", word);
            }
        }
    }

    #[test]
    fn any_code_gives_a_sound_table(words in prop::collection::vec(word(), 0..60), torn in 0..SIZE) {
        // The first codelet of an interpreter builds a frame.
        for start in [&[][..], &[16, 0xa903_7bfd, 0xa902_4fff, 0]] {
            let mut code = bytes(start.iter().chain(&words).copied());
            code.truncate(code.len().saturating_sub(torn));
            for name in [None, Some("Interpreter"), Some("I2C/C2I adapters"), Some("call_stub")] {
                let table = table(name, &code);
                prop_assert!(table.rows().is_sorted_by(|a, b| a.offset < b.offset && a.rule != b.rule));
                prop_assert!(table.rows().iter().all(|row| (row.offset as usize) < code.len() && row.offset % 4 == 0));
            }
        }
    }
}
