//! Each shape of code, stopped at each of its instructions where that can be set up. Real ones are in StacksIT.

use crate::processor::forward::scene::{BARRIER, CODE, COMPILED, FP, METHOD, NATIVE, Scene, TOP, frame};
use crate::processor::generated::{Call, Caller, GeneratedCode, Owner, Role, Unwinder};
use proptest::collection::vec;
use proptest::prelude::*;
use wire::unwind::x86_64::processor::{RSP, X86_64};

const RAX: u8 = 0;
const RBX: u8 = 3;
const RBP: u8 = 6;
const R13: u8 = 13;

const CALL: &str = "e800f00000";
/// For a frame of 48 bytes: `push rbp; sub rsp, 32`, and `add rsp, 32; pop rbp; ret`.
const PROLOGUE: &str = "55 4883ec20";
const EPILOGUE: &str = "4883c420 5d c3";
const SCENE: Scene<X86_64> = Scene { processor: X86_64, assemble: bytes, call: CALL };

fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn a_method_is_left_from_its_prologue_its_body_and_its_epilogue() {
    SCENE.assert_leaves(METHOD, &[PROLOGUE, CALL], false, &[COMPILED], &[(RBP, FP)]);
    SCENE.assert_leaves(METHOD, &["4883ec20", CALL], false, &[FP, COMPILED], &[]);
    SCENE.assert_leaves(METHOD, &["4883ec28 48896c2420", CALL], false, &[COMPILED], &[(RBP, FP)]);
    SCENE.assert_leaves(METHOD, &[EPILOGUE], false, &frame(&[]), &[]);
    SCENE.assert_leaves(METHOD, &["5d c3"], false, &[FP, COMPILED], &[]);
    SCENE.assert_leaves(METHOD, &["e900f00000"], false, &[COMPILED], &[(RBP, FP)]);
    SCENE.assert_leaves(METHOD, &["90 ebfd"], false, &frame(&[]), &[]);
}

#[test]
fn a_method_is_left_while_an_intrinsic_or_a_barrier_has_moved_the_stack_pointer() {
    // `pop rsp`, as String.indexOf ends.
    SCENE.assert_leaves(METHOD, &["5c", CALL], false, &frame(&[TOP - 48, 0, 0]), &[]);
    SCENE.assert_leaves(METHOD, &[CALL, "58 59", CALL], false, &frame(&[0, 0]), &[]);
    SCENE.assert_leaves(METHOD, &["58 59", EPILOGUE], true, &frame(&[0, 0]), &[]);
}

#[test]
fn a_stop_is_remembered_only_if_no_value_has_decided_it() {
    // A poll's `cmp rsp, [r15]`, then `mov rsp, rbx`, and a prologue that has yet to save rbp.
    for (start, is_remembered) in [("493b27", true), ("488be3", false), ("48896c2420", false)] {
        let code = &GeneratedCode::new(CODE, bytes(&[start, EPILOGUE].concat()), METHOD);
        let step = SCENE.leave(code, false, &frame(&[]), &[(RBX, TOP - 48), (RBP, FP)]);
        assert_eq!(
            (SCENE.caller(step), code.usual_stops.borrow().contains(&CODE)),
            (Some([COMPILED, TOP, FP]), is_remembered),
            "{start}"
        );
    }
}

#[test]
fn what_follows_a_call_does_not_mislead() {
    // A trap never returns, and the stub of a return's poll, which expects no frame, comes next.
    SCENE.assert_leaves(METHOD, &["e900f00000"], true, &frame(&[]), &[]);
    // The check of the reserved zone calls after the epilogue.
    SCENE.assert_leaves(METHOD, &["4883c420 5d 7205", CALL, "c3"], true, &frame(&[]), &[]);
    // Deoptimisation has patched the nop.
    SCENE.assert_leaves(METHOD, &["0fff0000a9180100", EPILOGUE], false, &frame(&[]), &[]);
}

#[test]
fn a_stub_is_left_by_its_return_or_its_jump_or_its_size() {
    let stub = Role::Stub(None);
    // Its frame is aligned, and it leaves by rbp.
    SCENE.assert_leaves(stub, &["55 488bec 4883e4c0 7401 50 c9 c3"], false, &[COMPILED], &[(RBP, FP)]);
    SCENE.assert_leaves(stub, &["ff6340"], false, &[COMPILED], &[(RBP, FP)]);
    SCENE.assert_leaves(stub, &["00000000"], false, &[COMPILED], &[(RBP, FP)]);
    // An exception's: it pops the return address, and jumps to the handler.
    SCENE.assert_leaves(stub, &["5d 5a ffe3"], true, &[FP, COMPILED], &[]);
    // An adapter into the interpreter, halfway through moving the return address.
    SCENE.assert_leaves(stub, &["50 ffe1 4c8bec"], false, &[0, 0, 0], &[(RAX, COMPILED), (R13, TOP), (RBP, FP)]);
    // Deoptimisation's: `add rsp, rcx`.
    SCENE.assert_leaves(Role::Stub(Some(48)), &["4801cc c3"], true, &frame(&[]), &[]);
}

#[test]
fn an_exception_that_leaves_a_virtual_thread_s_last_frame_is_not_taken_for_that_frame() {
    // `pop rdx; jmp rbx`, while rdx still has the address at which the frame that has gone threw it.
    let step = SCENE.step(Role::Stub(None), bytes("5a ffe3"), false, &[BARRIER], &[(RBP, FP), (1, COMPILED)]);
    assert_eq!(SCENE.caller(step), Some([BARRIER, TOP, FP]));
}

#[test]
fn a_stub_that_cannot_be_left_says_why() {
    let leave = |code, words: &[u64]| SCENE.step(Role::Stub(None), bytes(code), false, words, &[(RBP, FP)]).caller;
    assert_eq!(leave("498ba718060000 c3", &[COMPILED]), Caller::OnAnotherStack);
    assert_eq!(leave("c3", &[0xdead]), Caller::Unknown);
    assert_eq!(leave("ffe0", &[COMPILED, 0]), Caller::Unknown, "it lies where no compiled caller's can");
    assert!(matches!(leave("c3", &[COMPILED - 1]), Caller::Resumed(_)));
}

#[test]
fn a_stub_resumes_at_the_lowest_address_that_it_may_store() {
    // mov [rbp + 8], rbx; call; jne end; add rbx, 2; mov [rbp + 8], rbx; end: leave; ret
    let code = bytes(&["48895d08", CALL, "7508 4883c302 48895d08 c9 c3"].concat());
    let step = SCENE.step(Role::Stub(None), code, false, &[FP, 7], &[(RBP, TOP - 16), (RBX, COMPILED - 3)]);
    assert!(matches!(step.caller, Caller::Resumed(it) if it.pc == COMPILED - 3), "{step:?}");
}

#[test]
fn the_interpreter_is_left_with_or_without_a_frame() {
    let leave = |code, words: &[u64], given: &[_]| {
        let step = SCENE.step(Role::Interpreter, bytes(code), false, words, given);
        assert_eq!(SCENE.caller(step), Some([COMPILED, TOP, FP]), "{code}");
        step.owner
    };
    let whole = [0xb64, 0xb56, 0, 0, 0, 0x77, 0, TOP, FP, COMPILED, 0, 0];
    let bytecodes = Some([Some(0xb13), Some(0xb64), Some(0xb56)]);
    for code in ["41ff24da", "488b5df8", "c9"] {
        assert_eq!(
            leave(code, &whole, &[(RBP, TOP - 32), (R13, 0xb13)]),
            Owner::Interpreted { method: 0x77, bytecodes }
        );
    }
    // pop rax; push 0; push rax; push rbp; mov rbp, rsp; push r13; push 0; push rbx; mov [rbp - 16], rsp
    let entry = "58 6a00 50 55 488bec 4155 6a00 53 488965f0";
    assert_eq!(
        leave(entry, &[COMPILED, 0], &[(RBP, FP), (R13, TOP), (RBX, 0x77)]),
        Owner::Interpreted { method: 0x77, bytecodes: None }
    );
    // After `leave`: pop r13; mov rsp, rbx; jmp r13
    assert_eq!(leave("415d 488be3 41ffe5", &[COMPILED, 0, 0], &[(RBP, FP), (RBX, TOP)]), Owner::Entered(TOP));
}

#[test]
fn a_library_s_function_is_left_by_its_own_return_and_not_by_the_next_one_s() {
    SCENE.assert_leaves(Role::Library, &["7406", CALL, "c3", EPILOGUE], false, &frame(&[]), &[]);
    let next = [CALL, PROLOGUE, CALL, PROLOGUE, EPILOGUE].concat();
    assert_eq!(SCENE.step(Role::Library, bytes(&next), false, &[NATIVE; 6], &[]).caller, Caller::Unknown);
}

#[test]
fn a_library_s_tail_call_is_left_where_it_jumps_to() {
    // pop rbx; jmp
    let step = SCENE.step(Role::Library, bytes("5b e900f00000"), false, &[0, NATIVE], &[]);
    assert!(matches!(step.caller, Caller::Resumed(at) if at.pc == 0x10006 && at.get(RSP) == Some(TOP - 8)), "{step:?}");
}

#[test]
fn only_a_call_ends_in_a_return_address() {
    let endings = ["90e801020304", "49ba010203040506070841ffd2", "90ffd0", "41ff9540010000", "9090909090", "ffe0", ""];
    let (fixed, computed) = (Some(Call::Fixed), Some(Call::Computed));
    assert_eq!(endings.map(|it| X86_64.call_ending(&bytes(it))), [fixed, fixed, computed, computed, None, None, None]);
}

proptest! {
    #![proptest_config(wire::testing::seeded::config())]

    #[test]
    fn any_code_on_any_stack_ends_without_a_panic(
        code in vec(prop_oneof![any::<u8>(), 0x48..0x60u8, Just(0xc9), Just(0xc3), Just(0x8b), Just(0xe5)], 0..60),
        words in vec(prop_oneof![any::<u64>(), Just(u64::MAX), Just(COMPILED), TOP - 64..TOP], 0..8),
        fp in prop_oneof![any::<u64>(), Just(u64::MAX), TOP - 64..TOP],
        has_called: bool,
    ) {
        for role in [METHOD, Role::Stub(None), Role::Stub(Some(u32::MAX)), Role::Interpreter, Role::Library] {
            SCENE.step(role, code.clone(), has_called, &words, &[(RBP, fp)]);
        }
    }
}
