//! Runs code on a sample's own registers and stack, as far as the stack pointer needs it.
//!
//! It takes both ways at each branch, steps over calls, and forgets each register whose new value it cannot work out.

use crate::code::Register;
use crate::unwind::generated::{CodeMap, FrameState, GeneratedCode, Role};
use crate::unwind::x86_64::processor::{DWARF_NUMBERS, RBP, RSP, X86_64};
use crate::unwind::{Processor, Registers, StackCopy};
use iced_x86::{Code, Decoder, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions};
use iced_x86::{Mnemonic, OpAccess, OpKind};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The longest stubs, with their rounds of a digest unrolled, have a few thousand instructions.
const MAX_STEPS: u32 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The path goes on after it.
    Call,
    /// The next instruction takes rbp for a frame pointer. Only for [`Emulator::stopping_at_frame_pointer`].
    UsesFramePointer,
    /// The path ends at a branch that has been tried already, by itself or by another path.
    Loop,
    Return,
    /// Out of the code, to this address if it is known.
    Jump(Option<u64>),
    /// Through a table.
    Dispatch,
}

/// One way through the code, as it stands before the instruction of the last event.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub registers: Registers,
    pub code: &'a GeneratedCode,
    /// The call may never return, and then what follows it is some other code.
    pub is_after_call: bool,
    /// Then the frame is gone, unless rbp was only a temporary.
    pub has_popped_rbp: bool,
    has_jumped: bool,
    last_store: Option<usize>,
}

impl Path<'_> {
    pub fn sp(&self) -> Option<u64> {
        self.registers.get(RSP)
    }
}

/// A word that a path has written to the stack.
struct Store {
    address: u64,
    value: Option<u64>,
    previous: Option<usize>,
}

pub struct Emulator<'a> {
    pub path: Path<'a>,
    stack: StackCopy<'a>,
    /// With it, jumps into other stubs are followed.
    map: Option<&'a dyn CodeMap>,
    stops_at_frame_pointer: bool,
    last_event: Option<Event>,
    untried: Vec<Path<'a>>,
    stores: Vec<Store>,
    branches: FxHashSet<u64>,
    steps: u32,
    /// Some path has set the stack pointer by more than a push, a pop or a constant step.
    has_computed_sp: bool,
    /// It is slow to make, so it stays while the path goes straight on.
    decoder: Option<Decoder<'a>>,
    info: InstructionInfoFactory,
}

impl<'a> Emulator<'a> {
    pub fn new(frame: &FrameState<'a>) -> Self {
        let (registers, code, is_after_call) = (*frame.registers, frame.code, frame.has_called);
        Self {
            path: Path { registers, code, is_after_call, has_popped_rbp: false, has_jumped: false, last_store: None },
            stack: frame.stack,
            map: None,
            stops_at_frame_pointer: false,
            last_event: None,
            untried: Vec::new(),
            stores: Vec::new(),
            branches: FxHashSet::default(),
            steps: 0,
            has_computed_sp: false,
            decoder: None,
            info: InstructionInfoFactory::new(),
        }
    }

    pub fn following_jumps(frame: &FrameState<'a>) -> Self {
        Self { map: Some(frame.map), ..Self::new(frame) }
    }

    pub fn stopping_at_frame_pointer(frame: &FrameState<'a>) -> Self {
        Self { stops_at_frame_pointer: true, ..Self::new(frame) }
    }

    /// A word of the stack, as the current path has left it.
    pub fn word(&self, address: u64) -> Option<u64> {
        let store = |index: usize| &self.stores[index];
        let mut stores = std::iter::successors(self.path.last_store.map(store), |it| it.previous.map(store));
        stores.find(|store| store.address == address).map_or_else(|| self.stack.word(address), |store| store.value)
    }

    /// Whether it would find the same frame in any sample at this address, and leave these words of it untouched.
    pub fn holds_for_any_values(&self, words: Range<u64>) -> bool {
        !self.has_computed_sp && self.stores.iter().all(|store| !words.contains(&store.address))
    }

    pub fn abandon_path(&mut self) {
        // Only a call lets a path go on.
        self.last_event = Some(Event::Loop);
    }

    /// `None` once every path has ended.
    pub fn next_event(&mut self) -> Option<Event> {
        match self.last_event {
            None => {}
            Some(Event::Call) => {
                self.path.registers = X86_64.kept_by_call(&self.path.registers);
                self.path.is_after_call = true;
            }
            Some(_) => self.path = self.untried.pop()?,
        }
        while self.steps < MAX_STEPS {
            self.steps += 1;
            match self.step() {
                Flow::Next => {}
                Flow::End => self.path = self.untried.pop()?,
                Flow::Event(event) => return Some(*self.last_event.insert(event)),
            }
        }
        None
    }

    fn step(&mut self) -> Flow {
        let (pc, has_jumped) = (self.path.registers.pc, std::mem::take(&mut self.path.has_jumped));
        if self.path.code.from(pc).is_empty() {
            match self.map.and_then(|map| map.generated(pc)).filter(|code| matches!(code.role, Role::Stub(_))) {
                _ if !has_jumped => return Flow::End,
                Some(stub) => self.path.code = stub,
                None => return Flow::Event(Event::Jump(Some(pc))),
            }
        }
        let bytes = self.path.code.from(pc);
        // A buffer that was filled after it was logged. What HotSpot puts there has no frame.
        if self.steps == 1 && bytes.starts_with(&[0, 0]) {
            return Flow::Event(Event::Jump(None));
        }
        // Deoptimisation puts a trap into the 8-byte nop after each call. The sample may be older than that.
        if bytes.starts_with(&[0x0f, 0xff]) {
            self.path.registers.pc = pc.wrapping_add(8);
            return Flow::Next;
        }
        self.decoder
            .take_if(|decoder| decoder.ip() != pc || decoder.max_position() - decoder.position() != bytes.len());
        let instruction = self.decoder.get_or_insert_with(|| Decoder::with_ip(64, bytes, pc, 0)).decode();
        if self.stops_at_frame_pointer && uses_frame_pointer(&instruction) {
            return Flow::Event(Event::UsesFramePointer);
        }
        self.path.registers.pc = instruction.next_ip();
        match instruction.flow_control() {
            FlowControl::Next if instruction.mnemonic() != Mnemonic::Hlt => self.execute(&instruction),
            // This is how code reads its own address.
            FlowControl::Call if instruction.near_branch_target() == instruction.next_ip() => {
                self.push(Some(instruction.next_ip()));
            }
            FlowControl::Call | FlowControl::IndirectCall => return Flow::Event(Event::Call),
            FlowControl::Return => return Flow::Event(Event::Return),
            FlowControl::IndirectBranch if instruction.memory_index() != iced_x86::Register::None => {
                return Flow::Event(Event::Dispatch);
            }
            FlowControl::IndirectBranch => return Flow::Event(Event::Jump(self.operand(&instruction, 0))),
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => return self.branch(&instruction),
            FlowControl::XbeginXabortXend => {}
            _ => return Flow::End,
        }
        Flow::Next
    }

    fn branch(&mut self, instruction: &Instruction) -> Flow {
        if !self.branches.insert(instruction.ip()) {
            return Flow::Event(Event::Loop);
        }
        let mut taken = Path { has_jumped: true, ..self.path };
        taken.registers.pc = instruction.near_branch_target();
        if instruction.flow_control() == FlowControl::ConditionalBranch {
            self.untried.push(taken);
        } else {
            self.path = taken;
        }
        Flow::Next
    }

    fn execute(&mut self, instruction: &Instruction) {
        let binary = |combine: fn(u64, u64) -> u64| {
            self.operand(instruction, 0).zip(self.operand(instruction, 1)).map(|(left, right)| combine(left, right))
        };
        let writes_register = instruction.op0_register().is_gpr64();
        let value = match instruction.mnemonic() {
            Mnemonic::Push => return self.push(self.operand(instruction, 0)),
            Mnemonic::Pushfq => return self.push(None),
            Mnemonic::Popfq => return self.path.registers.set(RSP, self.path.sp().map(|sp| sp.wrapping_add(8))),
            Mnemonic::Pop => {
                self.path.has_popped_rbp |= general(instruction.op0_register()) == Some(RBP);
                self.pop()
            }
            Mnemonic::Leave => {
                (self.path.has_popped_rbp, self.has_computed_sp) = (true, true);
                self.path.registers.set(RSP, self.path.registers.get(RBP));
                let saved = self.pop();
                return self.path.registers.set(RBP, saved);
            }
            Mnemonic::Mov if writes_register || instruction.code() == Code::Mov_rm64_r64 => {
                self.operand(instruction, 1)
            }
            Mnemonic::Lea if writes_register => self.address(instruction),
            Mnemonic::Add if writes_register => binary(u64::wrapping_add),
            Mnemonic::Sub if writes_register => binary(u64::wrapping_sub),
            Mnemonic::And if writes_register => binary(|left, right| left & right),
            _ => return self.forget_results(instruction),
        };
        let is_constant_step =
            matches!(instruction.mnemonic(), Mnemonic::Add | Mnemonic::Sub) && instruction.try_immediate(1).is_ok();
        self.has_computed_sp |= general(instruction.op0_register()) == Some(RSP) && !is_constant_step;
        match general(instruction.op0_register()) {
            Some(register) => self.path.registers.set(register, value),
            None => self.address(instruction).into_iter().for_each(|address| self.store(address, value)),
        }
    }

    fn forget_results(&mut self, instruction: &Instruction) {
        let info = self.info.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
        let written =
            info.used_registers().iter().filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
        written
            .filter_map(|used| general(used.register().full_register()))
            .for_each(|it| self.path.registers.set(it, None));
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Option<u64> {
        match instruction.op_kind(index) {
            OpKind::Register => self.path.registers.get(general(instruction.op_register(index))?),
            OpKind::Memory => self.word(self.address(instruction)?),
            _ => instruction.try_immediate(index).ok(),
        }
    }

    /// An index may be a loop's counter, which does not count here, so it makes the address unknown.
    fn address(&self, instruction: &Instruction) -> Option<u64> {
        let base =
            general(instruction.memory_base()).filter(|_| instruction.memory_index() == iced_x86::Register::None);
        Some(self.path.registers.get(base?)?.wrapping_add(instruction.memory_displacement64()))
    }

    fn push(&mut self, value: Option<u64>) {
        let sp = self.path.sp().map(|sp| sp.wrapping_sub(8));
        self.path.registers.set(RSP, sp);
        sp.into_iter().for_each(|sp| self.store(sp, value));
    }

    fn pop(&mut self) -> Option<u64> {
        let sp = self.path.sp()?;
        self.path.registers.set(RSP, Some(sp.wrapping_add(8)));
        self.word(sp)
    }

    fn store(&mut self, address: u64, value: Option<u64>) {
        let previous = self.path.last_store.replace(self.stores.len());
        self.stores.push(Store { address, value, previous });
    }
}

enum Flow {
    Next,
    End,
    Event(Event),
}

/// One of the 16 general registers, at its full width.
fn general(register: iced_x86::Register) -> Option<Register> {
    DWARF_NUMBERS.get(register.number()).filter(|_| register.is_gpr64()).map(|&number| Register(number))
}

fn uses_frame_pointer(instruction: &Instruction) -> bool {
    instruction.memory_base() == iced_x86::Register::RBP || instruction.mnemonic() == Mnemonic::Leave
}
