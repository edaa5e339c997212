//! Walks made-up stacks through a made-up JVM and library. Each piece of their code begins with a call, and its
//! constant here is the address that this call returns to.

use super::*;
use crate::event::{FileVersion, MappedFile, Mapping};
use crate::jvm::JvmHistory;
use crate::tasks::Tasks;
use crate::testing::{Log, LogFolder, names, profile_of};
use Part::{Interpreted, Return};
use wire::code::{ClassMethod, ClassVersion, Register, Rule, Span};
use wire::format::codelog;
use wire::unwind::StackCopy;

const STACK: u64 = 0x7000;
const FIXED_CALL: [u8; 5] = [0xe8, 1, 0, 0, 0];
/// `call rax`, after three `nop`s.
const COMPUTED_CALL: [u8; 5] = [0x90, 0x90, 0x90, 0xff, 0xd0];
/// It ends every path of the emulator.
const HALT: u8 = 0xf4;

const MAIN: u64 = 0x1005;
const CONTINUATION_RUN: u64 = 0x1105;
/// The wrappers of native methods. `write`'s frame has 32 bytes, so it can hide another's, which has 16.
const READ: u64 = 0x1205;
const WRITE: u64 = 0x1305;
const ENTER_SPECIAL: u64 = 0x1405;
const CALL_STUB: u64 = 0x1505;
const DOWNCALL_STUB: u64 = 0x1605;
const INTERPRETER: u64 = 0x1705;
/// This one is returned to at its first byte.
const RETURN_BARRIER: u64 = 0x1900;
/// A wrapper whose frame has 80 bytes, so it can hide an interpreted frame.
const WIDE_READ: u64 = 0x1a05;
const NO_CODE: u64 = 0xdead;

/// The addresses of methods, as interpreted frames hold them.
const JAVA_METHOD: u64 = 8;
const READ_METHOD: u64 = 24;

/// The library has no unwind tables. Its functions are 0x100 bytes apart, after its headers.
const LIBRARY: u64 = 0x10_0000;
const START: u64 = LIBRARY + 0x105;
const GAP: u64 = LIBRARY + 0x205;
const SAVES_FP: u64 = LIBRARY + 0x305;
const KEEPS_FP: u64 = LIBRARY + 0x405;
const NEEDS_FP: u64 = LIBRARY + 0x505;
/// Each with what follows its call.
const FUNCTIONS: [(&str, &[u8]); 5] = [
    ("_start", &[]),
    ("gap", &[]),
    // `pop rbp; ret`
    ("saves_fp", &[0x5d, 0xc3]),
    // `add rsp, 8; ret`
    ("keeps_fp", &[0x48, 0x83, 0xc4, 8, 0xc3]),
    // `leave; ret`
    ("needs_fp", &[0xc9, 0xc3]),
];

/// Every made-up stack ends with these frames.
const OUTERMOST: [Part; 3] = [Return(MAIN), Return(CALL_STUB), Return(START)];

fn code(parts: &[&[u8]]) -> Vec<u8> {
    let mut code = parts.concat();
    code.resize(0x100, HALT);
    code
}

impl Log {
    /// `fields` follow the address of the code that the record is about.
    fn about(self, kind: u32, address: u64, fields: &[u8]) -> Self {
        self.record(kind, 1, &[&(address & !0xff).to_ne_bytes(), fields].concat())
    }

    /// Only a Java method has a handler for deoptimisation.
    fn frame_layout(self, address: u64, size: u8, deopt_handler: u8) -> Self {
        self.about(codelog::FRAME, address, &[size, 0, 0, 0, deopt_handler, 0, 0])
    }

    fn stub_with_code(self, address: u64, name: &str, parts: &[&[u8]]) -> Self {
        self.stub(1, address & !0xff, name, Rule::Unknown).about(codelog::CODE, address, &code(parts))
    }

    /// 64 bytes by C2. `number` counts the methods before it in the log.
    fn compiled(self, number: u8, address: u64, class: &str, name: &str) -> Self {
        self.record(0, 1, format!("{class}\0{name}\0()V\0\0").as_bytes())
            .about(1, address, &[64, 0, 4, number, 64, 0, 1, number, 0])
            .about(codelog::CODE, address, &code(&[&FIXED_CALL])[..64])
    }

    fn class_with_native_method(mut self, class: &str, name: &str, address: u64) -> Self {
        let (bytecodes, lines) = (Span { start: 0, size: 0 }, Vec::new());
        let methods = vec![ClassMethod { address, bytecodes, name: name.into(), descriptor: "()V".into(), lines }];
        let class = ClassVersion { since: 0, name: class, source: "", source_map: &[], methods };
        class.encode(&mut self.0, 0);
        self
    }
}

fn log() -> Log {
    let mut log = Log::opened(1).class(0, "Slow").class_with_native_method("Io", "read", READ_METHOD);
    let methods = [
        (MAIN, "App", "main", 16, 48),
        (CONTINUATION_RUN, "jdk/internal/vm/Continuation", "run", 16, 48),
        (READ, "Io", "read", 16, 0),
        (WIDE_READ, "Io", "read", 80, 0),
        (WRITE, "Io", "write", 32, 0),
        (ENTER_SPECIAL, "jdk/internal/vm/Continuation", "enterSpecial", 16, 0),
    ];
    for (number, (address, class, name, size, deopt_handler)) in (0..).zip(methods) {
        log = log.compiled(number, address, class, name).frame_layout(address, size, deopt_handler);
    }
    for (address, name, call) in [(CALL_STUB, "call_stub", FIXED_CALL), (DOWNCALL_STUB, "downcall", COMPUTED_CALL)] {
        log = log.stub_with_code(address, name, &[&call]).frame_layout(address, 16, 0);
    }
    // `leave`, and `mov rsp, [r15]; ret`
    log.stub_with_code(INTERPRETER, "Interpreter", &[&FIXED_CALL, &[0xc9]]).stub_with_code(
        RETURN_BARRIER,
        "barrier",
        &[&[0x49, 0x8b, 0x27, 0xc3]],
    )
}

/// An ELF file for x86-64 with one executable segment, whose first function is its entry point.
fn library() -> Vec<u8> {
    let size = 0x100 * (1 + FUNCTIONS.len() as u64);
    let headers = code(&[
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
        [libc::ET_DYN, libc::EM_X86_64, 1, 0].map(u16::to_le_bytes).as_flattened(),
        // The entry point, and the offsets of the tables of segments and sections.
        [0x100, 64, 0].map(u64::to_le_bytes).as_flattened(),
        [0, 0, 64, 56, 1, 64, 0, 0].map(u16::to_le_bytes).as_flattened(),
        [libc::PT_LOAD, libc::PF_R | libc::PF_X].map(u32::to_le_bytes).as_flattened(),
        [0, 0, 0, size, size, 0x1000].map(u64::to_le_bytes).as_flattened(),
    ]);
    headers.into_iter().chain(FUNCTIONS.iter().flat_map(|(_, rest)| code(&[&FIXED_CALL, rest]))).collect()
}

#[derive(Clone, Copy)]
enum Part {
    /// The 16 bytes that end a frame: the caller's frame pointer, and this return address.
    Return(u64),
    /// The 64 bytes below an interpreted frame's `Return`. Its locals take so many bytes above that.
    Interpreted { method: u64, locals: u64 },
}

fn stack_of(parts: &[Part]) -> Vec<u8> {
    let mut words = Vec::new();
    for &part in parts.iter().chain(&OUTERMOST) {
        let address = STACK + 8 * words.len() as u64;
        match part {
            Return(pc) => words.extend([if pc == INTERPRETER { address + 80 } else { 0 }, pc]),
            // `Log::class` puts its method's bytecode at 64.
            Interpreted { method, locals } => words.extend([64, 0, 0, 0, 0, method, 0, address + 80 + locals]),
        }
    }
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// The sample shows only `pc` and the stack pointer. The names are innermost first, with `...` for [`OUTERMOST`], and
/// `?` at the end of a walk that does not reach the root. `inspect` sees what the walk has kept for the next.
fn walk_and_inspect(
    pc: u64,
    parts: &[Part],
    anchor: Option<JavaFrame>,
    inspect: impl FnOnce(&OuterFrames, SampleContext),
) -> String {
    let (library, bytes) = (library(), stack_of(parts));
    let files = LogFolder::of(&[&log().0, &library]);
    let jvm = &mut JvmHistory::read([&*files.paths[0]].into_iter(), &mut |warning| panic!("{warning}"));
    let (mut tasks, pid) = (Tasks::default(), std::process::id());
    let file = Some(MappedFile { path: files.paths[1].clone(), version: FileVersion::Unknown });
    tasks.map(pid, Mapping { start: LIBRARY, end: LIBRARY + library.len() as u64, file_offset: 0, file });
    let mut registers = Registers::at(pc);
    registers.set(NATIVE.unwrap().stack_pointer(), Some(STACK));

    let (libraries, outer_frames, builder) = &mut Default::default();
    let stack = StackCopy { start: STACK, bytes: &bytes };
    let context = SampleContext { process: tasks.process(pid), jvm, time: 2, stack, heap_frames: &[] };
    let (places, is_whole) = walk(context, &registers, anchor, libraries, outer_frames);
    inspect(outer_frames, context);

    let locations: Vec<_> = places.iter().map(|place| place.location(jvm, libraries, builder)).collect();
    let profile = profile_of(builder);
    let name = |(place, location): (Place, _)| match place {
        Place::Native(_, address) => FUNCTIONS[address as usize / 0x100 - 1].0.to_owned(),
        Place::Interpreted(..) => format!("interpreted {}", names(&profile, [location])),
        _ => names(&profile, [location]).replace("jdk.internal.vm.", ""),
    };
    let all: Vec<_> = places.into_iter().zip(locations).map(name).chain((!is_whole).then(|| "?".into())).collect();
    all.join(";").replace("App.main;call_stub;_start", "...")
}

fn from(pc: u64, parts: &[Part]) -> String {
    walk_and_inspect(pc, parts, None, |_, _| {})
}

/// The anchor's `sp` and `fp` are offsets in the stack.
fn anchored(pc: u64, parts: &[Part], anchor: JavaFrame) -> String {
    let anchor = JavaFrame { sp: STACK + anchor.sp, fp: STACK + anchor.fp, ..anchor };
    walk_and_inspect(pc, parts, Some(anchor), |_, _| {})
}

#[test]
fn a_stack_without_a_gap_needs_no_search() {
    assert_eq!(from(SAVES_FP, &[Return(READ)]), "saves_fp;Io.read;...");
}

#[test]
fn a_search_finds_each_kind_of_call_into_native_code() {
    assert_eq!(from(GAP, &[Return(NO_CODE), Return(READ)]), "gap;[missing frames];Io.read;...");
    assert_eq!(from(GAP, &[Return(DOWNCALL_STUB)]), "gap;[missing frames];downcall;...");
    let read = Interpreted { method: READ_METHOD, locals: 0 };
    assert_eq!(from(GAP, &[read]), "gap;[missing frames];interpreted Io.read;...");
}

#[test]
fn a_search_takes_no_frame_that_cannot_have_called_a_library() {
    assert_eq!(from(GAP, &[Return(MAIN)]), "gap;?");
    assert_eq!(from(GAP, &[Return(CALL_STUB)]), "gap;?");
    assert_eq!(from(GAP, &[Interpreted { method: JAVA_METHOD, locals: 0 }]), "gap;?");
}

#[test]
fn a_search_passes_over_a_call_that_does_not_lead_to_the_root() {
    let stale = [Return(DOWNCALL_STUB), Return(NO_CODE), Return(READ)];
    assert_eq!(from(GAP, &stale), "gap;[missing frames];Io.read;...");
}

#[test]
fn rivals_that_disagree_give_no_caller() {
    assert_eq!(from(GAP, &[Return(WRITE), Return(NO_CODE)]), "gap;[missing frames];Io.write;...");
    assert_eq!(from(GAP, &[Return(WRITE), Return(READ)]), "gap;?", "two methods with the same callers");
    assert_eq!(from(GAP, &[Return(READ), Return(MAIN), Return(READ)]), "gap;?", "one method with other callers");
}

#[test]
fn a_native_method_s_wrapper_wins_over_its_old_interpreted_frame() {
    let wrapper_above = [Interpreted { method: READ_METHOD, locals: 32 }, Return(MAIN), Return(READ)];
    assert_eq!(from(GAP, &wrapper_above), "gap;[missing frames];Io.read;...");
    let wrapper_below = [Return(WIDE_READ), Interpreted { method: READ_METHOD, locals: 0 }];
    assert_eq!(from(GAP, &wrapper_below), "gap;[missing frames];Io.read;...");
}

#[test]
fn a_search_ends_where_native_code_has_called_java() {
    let upcall = [Return(CALL_STUB), Return(SAVES_FP), Return(READ)];
    assert_eq!(from(GAP, &upcall), "gap;?");
    assert_eq!(
        from(GAP, &[&[Return(DOWNCALL_STUB)], &upcall[..]].concat()),
        "gap;[missing frames];downcall;call_stub;saves_fp;Io.read;..."
    );
}

#[test]
fn a_search_goes_on_past_what_is_left_of_an_earlier_call_into_java() {
    let follows_no_call = SAVES_FP + 0x40;
    let stale = [Return(CALL_STUB), Return(follows_no_call), Return(READ)];
    assert_eq!(from(GAP, &stale), "gap;[missing frames];Io.read;...");
    let called_by_java = [Return(CALL_STUB), Return(MAIN), Return(READ)];
    assert_eq!(from(GAP, &called_by_java), "gap;[missing frames];Io.read;...");
}

#[test]
fn a_search_in_a_virtual_thread_takes_no_call_of_its_carrier_s() {
    let carrier = [Return(RETURN_BARRIER), Return(ENTER_SPECIAL), Return(CONTINUATION_RUN)];
    assert_eq!(from(GAP, &carrier), "gap;?");
    assert_eq!(
        from(GAP, &[&[Return(READ)], &carrier[..]].concat()),
        "gap;[missing frames];Io.read;[frames in heap];Continuation.run;..."
    );
}

#[test]
fn a_carrier_is_the_nearest_entry_into_a_virtual_thread_that_leads_to_the_root() {
    let above_barrier = |parts: &[Part]| from(SAVES_FP, &[&[Return(READ), Return(RETURN_BARRIER)], parts].concat());
    let (run, found) = (Return(CONTINUATION_RUN), "saves_fp;Io.read;[frames in heap];Continuation.run;...");
    assert_eq!(above_barrier(&[Return(MAIN), run]), found);
    assert_eq!(above_barrier(&[run, Return(NO_CODE), run]), found);
    assert_eq!(above_barrier(&[run, run]), "saves_fp;Io.read;[frames in heap];Continuation.run;Continuation.run;...");
    assert_eq!(above_barrier(&[]), "saves_fp;Io.read;?");
}

#[test]
fn a_search_that_its_budget_cuts_short_gives_no_caller() {
    let is_whole = |pc, calls: &[Part], depth: u32| {
        from(pc, &[calls, &vec![Return(MAIN); depth as usize]].concat()).ends_with("...")
    };
    let once = SEARCH_BUDGET * 2 / 3;
    assert!(is_whole(GAP, &[Return(READ)], once));
    assert!(!is_whole(GAP, &[Return(READ)], SEARCH_BUDGET));
    assert!(!is_whole(GAP, &[Return(WRITE), Return(READ)], once), "the budget ends before the rival is refuted");
    assert!(is_whole(SAVES_FP, &[Return(READ)], SEARCH_BUDGET), "only a search has a budget");
}

#[test]
fn nested_searches_share_one_budget() {
    let nested = |count: u32| {
        let entries = [Return(RETURN_BARRIER), Return(CONTINUATION_RUN)].repeat(count as usize);
        from(SAVES_FP, &[vec![Return(READ)], entries].concat())
    };
    assert_eq!(nested(3), format!("saves_fp;Io.read;{}...", "[frames in heap];Continuation.run;".repeat(3)));
    assert_eq!(nested(SEARCH_BUDGET / SEARCH_COST), "saves_fp;Io.read;?");
}

#[test]
fn frames_that_a_search_has_followed_are_not_kept_for_the_next_walk() {
    let root = NATIVE.unwrap().caller(START, STACK + 64, Some(0));
    for (pc, is_kept) in [(SAVES_FP, true), (GAP, false)] {
        let inspect = |kept: &OuterFrames, context: SampleContext| {
            assert_eq!(kept.unchanged_from(&root, context).is_some(), is_kept);
        };
        assert!(walk_and_inspect(pc, &[Return(READ)], None, inspect).ends_with("Io.read;..."));
    }
}

#[test]
fn an_anchor_takes_the_place_of_a_search() {
    let (misleading, read) = ([Return(WRITE), Return(NO_CODE)], JavaFrame { sp: 32, pc: READ, fp: 0 });
    assert_eq!(anchored(GAP, &misleading, read), "gap;[missing frames];Io.read;...");
    assert_eq!(anchored(NO_CODE, &misleading, read), "[missing frames];Io.read;...");
    assert_eq!(anchored(GAP, &misleading, JavaFrame { pc: NO_CODE, ..read }), "gap;?");
}

#[test]
fn a_gap_above_the_anchor_is_still_searched() {
    let parts = [Return(DOWNCALL_STUB), Return(CALL_STUB), Return(GAP), Return(READ)];
    assert_eq!(
        anchored(SAVES_FP, &parts, JavaFrame { sp: 16, pc: DOWNCALL_STUB, fp: 0 }),
        "saves_fp;downcall;call_stub;gap;[missing frames];Io.read;..."
    );
}

#[test]
fn a_walk_that_has_reached_java_does_not_go_back_to_the_anchor() {
    let anchor = JavaFrame { sp: 32, pc: READ, fp: 0 };
    assert_eq!(anchored(SAVES_FP, &[Return(READ), Return(NO_CODE)], anchor), "saves_fp;Io.read;?");
}

#[test]
fn the_anchor_s_frame_pointer_is_only_for_the_last_java_frame_and_only_if_none_is_known() {
    let parts = [Return(INTERPRETER), Interpreted { method: READ_METHOD, locals: 0 }];
    let anchor = JavaFrame { sp: 16, pc: INTERPRETER, fp: 80 };
    assert_eq!(from(KEEPS_FP, &parts), "keeps_fp;?");
    assert_eq!(anchored(KEEPS_FP, &parts, anchor), "keeps_fp;interpreted Io.read;...");
    assert_eq!(anchored(SAVES_FP, &parts, JavaFrame { fp: 0, ..anchor }), "saves_fp;interpreted Io.read;...");
    assert_eq!(anchored(KEEPS_FP, &parts, JavaFrame { sp: 0, pc: NO_CODE, ..anchor }), "keeps_fp;?");
    assert_eq!(
        anchored(KEEPS_FP, &[&[Return(NEEDS_FP)], &parts[..]].concat(), JavaFrame { sp: 32, fp: 96, ..anchor }),
        "keeps_fp;needs_fp;[missing frames];interpreted Io.read;..."
    );
}

/// Region N lies at N * 0x100, and is named by its number. `fp` is 0x7010, r13 0x7008, and rax 0x201.
fn walk_by_rules(rules: &[Rule], pc: u64, words: &[u64]) -> String {
    let stub = |log: Log, (number, rule): (u64, &Rule)| log.stub(1, number * 0x100, &number.to_string(), *rule);
    let logs = LogFolder::of(&[&(1..).zip(rules).fold(Log::opened(1), stub).0]);
    let jvm = &mut JvmHistory::read(logs.paths.iter().map(|path| &**path), &mut |warning| panic!("{warning}"));
    let mut registers = Registers::at(pc);
    for (number, value) in [(7, STACK), (6, STACK + 16), (13, STACK + 8), (0, 0x201)] {
        registers.set(Register(number), Some(value));
    }
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let (process, libraries, builder) = &mut Default::default();
    let context =
        SampleContext { process, jvm, time: 2, stack: StackCopy { start: STACK, bytes: &bytes }, heap_frames: &[] };
    let (places, is_whole) = walk(context, &registers, None, libraries, &mut OuterFrames::default());
    let locations: Vec<_> = places.into_iter().map(|place| place.location(jvm, libraries, builder)).collect();
    assert!(!is_whole);
    names(&profile_of(builder), locations)
}

#[test]
fn each_rule_finds_the_caller_even_of_a_call_at_the_end_of_a_region() {
    let saved = Rule::Sized { size: 16, fp_saved: true };
    let rules = [saved, Rule::Interpreter, Rule::FRAMELESS, Rule::FramePointer, Rule::Unknown];
    let words = [0x7018, 0x300, 0x7030, 0x7038, 0x301, 0, 0x401, 0, 0x501];
    assert_eq!(walk_by_rules(&rules, 0x100, &words), "1;2;3;4;5");
}

#[test]
fn registers_count_only_in_the_sampled_frame() {
    let (r13, rax) = (Register(13), Register(0));
    for rule in [Rule::SpInRegister { sp: r13, pc_at: 0 }, Rule::InRegisters { sp: r13, pc: rax }] {
        assert_eq!(walk_by_rules(&[rule, Rule::FRAMELESS, rule], 0x100, &[0x201, 0x301, 0x201]), "1;2;3");
    }
}

#[test]
fn a_walk_that_goes_astray_ends_without_invented_frames() {
    assert_eq!(walk_by_rules(&[Rule::FRAMELESS], 0x100, &[0xdead, 0]), "1");
    assert_eq!(walk_by_rules(&[Rule::FRAMELESS], 0x100, &[0x101]), "1;1");
    assert_eq!(walk_by_rules(&[Rule::FramePointer], 0x100, &[0, 0, 0x7010, 0x101]), "1;1");
    assert_eq!(walk_by_rules(&[], 0x100, &[]), "[unknown]");
}
