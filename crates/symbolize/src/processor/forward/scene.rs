//! For tests: a piece of code, with a caller of each kind and a stack.

use super::exits::Conventions;
use crate::processor::generated::{Caller, CodeMap, FrameState, GeneratedCode, Role, Step, Unwinder};
use wire::code::{FrameLayout, Register};
use wire::unwind::{Registers, StackCopy};

pub const CODE: u64 = 0x1000;
/// It follows a call in a compiled method.
pub const COMPILED: u64 = 0x2010;
pub const INTERPRETED: u64 = 0x3008;
pub const NATIVE: u64 = 0x4000;
pub const BARRIER: u64 = 0x5000;
/// The caller's stack pointer and frame pointer, in every test.
pub const TOP: u64 = 0x8000;
pub const FP: u64 = 0x9990;
pub const METHOD: Role =
    Role::Method(FrameLayout { size: 48, original_pc: 0, stubs: 0, exception_handler: 0, deopt_handlers: [0, 0] });

pub struct Map(pub Vec<GeneratedCode>);

impl CodeMap for Map {
    fn generated(&self, address: u64) -> Option<&GeneratedCode> {
        self.0.iter().find(|code| !code.from(address).is_empty())
    }

    fn is_native(&self, address: u64) -> bool {
        address == NATIVE
    }

    fn is_return_barrier(&self, address: u64) -> bool {
        address == BARRIER
    }
}

pub struct Scene<P> {
    pub processor: P,
    /// Turns hexadecimal instructions into their bytes.
    pub assemble: fn(&str) -> Vec<u8>,
    pub call: &'static str,
}

impl<P: Conventions> Scene<P> {
    pub fn map(&self) -> Map {
        let call = (self.assemble)(self.call);
        let compiled = GeneratedCode::new(COMPILED - call.len() as u64, call.repeat(2), METHOD);
        Map(vec![compiled, GeneratedCode::new(INTERPRETED - 8, vec![0x90; 16], Role::Interpreter)])
    }

    /// From [`CODE`]. `words` end at [`TOP`].
    pub fn leave(&self, code: &GeneratedCode, has_called: bool, words: &[u64], given: &[(u8, u64)]) -> Step {
        let (mut registers, start) = (Registers::at(CODE), TOP - 8 * words.len() as u64);
        registers.set(self.processor.stack_pointer(), Some(start));
        given.iter().for_each(|&(number, value)| registers.set(Register(number), Some(value)));
        let bytes = &words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>();
        let (stack, mut map) = (StackCopy { start, bytes }, self.map());
        map.0.push(GeneratedCode::new(code.start, code.bytes.clone(), code.role));
        let frame = FrameState { code, registers: &registers, has_called, stack, map: &map };
        let step = self.processor.leave(&frame);
        assert_eq!(self.processor.leave(&frame), step, "what is remembered of a return address");
        step
    }

    pub fn step(&self, role: Role, code: Vec<u8>, has_called: bool, words: &[u64], given: &[(u8, u64)]) -> Step {
        self.leave(&GeneratedCode::new(CODE, code, role), has_called, words, given)
    }

    pub fn caller(&self, step: Step) -> Option<[u64; 3]> {
        let Caller::Returned(it) = step.caller else { return None };
        Some([it.pc, it.get(self.processor.stack_pointer())?, it.get(self.processor.frame_pointer())?])
    }

    #[track_caller]
    pub fn assert_leaves(&self, role: Role, code: &[&str], has_called: bool, words: &[u64], given: &[(u8, u64)]) {
        let step = self.step(role, (self.assemble)(&code.join(" ")), has_called, words, given);
        assert_eq!(self.caller(step), Some([COMPILED, TOP, FP]));
    }
}

/// A whole frame, below which lie `pushed`. Its other slots hold what earlier calls left there.
pub fn frame(pushed: &[u64]) -> Vec<u64> {
    [pushed, &[INTERPRETED; 4], &[FP, COMPILED]].concat()
}
