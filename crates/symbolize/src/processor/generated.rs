//! Generated code as a stack walker sees it, and what leaving one of its frames gives.

use rustc_hash::FxHashSet;
use std::cell::RefCell;
use wire::code::FrameLayout;
use wire::unwind::{Registers, StackCopy};

/// Leaves generated code by reading its instructions. Only the tool does so, and only where samples fell.
pub trait Unwinder: Sync {
    fn leave(&self, frame: &FrameState) -> Step;

    /// The call that these bytes end with.
    fn call_ending(&self, code: &[u8]) -> Option<Call>;

    /// What a word on the stack would return to, if it were the return address of a frame that saved its caller's
    /// frame pointer.
    fn returning_through(&self, slot: u64, stack: StackCopy, map: &dyn CodeMap) -> Option<Registers>;

    /// The interpreted frame that has this frame pointer, if its slots make sense.
    fn interpreted_frame(&self, frame_pointer: u64, stack: StackCopy) -> Option<Step>;

    fn interpreter_slots(&self) -> InterpreterSlots;

    /// How far a native function's frame pointer is above its stack pointer. `code` goes from its start to where it is.
    fn frame_pointer_height(&self, code: &[u8]) -> Option<u64>;
}

/// Of an interpreted frame on a JDK with virtual threads, as distances below its frame pointer.
pub struct InterpreterSlots {
    pub sender_sp: u64,
    pub method: u64,
    pub locals: u64,
    pub bytecode: u64,
}

/// As many bytes as [`Unwinder::call_ending`] looks at.
pub const MAX_CALL_SIZE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// Its target is written in the code.
    Fixed,
    Computed,
}

pub struct GeneratedCode {
    pub start: u64,
    pub bytes: Vec<u8>,
    pub role: Role,
    /// Return addresses at which the frame has been found to have its usual shape. Most callers are left by this.
    pub(super) usual_returns: RefCell<FxHashSet<u64>>,
    /// The same for the addresses at which samples have stopped it.
    pub(super) usual_stops: RefCell<FxHashSet<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Interpreter,
    Method(FrameLayout),
    /// Only a stub with a blob of its own has a known frame size.
    Stub(Option<u32>),
    /// Not generated at all: the code around a place for which a library has no unwind table.
    Library,
}

impl GeneratedCode {
    pub fn new(start: u64, bytes: Vec<u8>, role: Role) -> Self {
        Self { start, bytes, role, usual_returns: RefCell::default(), usual_stops: RefCell::default() }
    }

    /// Empty unless the address is in the code, or just past it.
    pub fn before(&self, address: u64) -> &[u8] {
        self.bytes.get(..address.wrapping_sub(self.start) as usize).unwrap_or_default()
    }

    /// Empty unless the address is in the code.
    pub fn from(&self, address: u64) -> &[u8] {
        self.bytes.get(address.wrapping_sub(self.start) as usize..).unwrap_or_default()
    }

    /// A deoptimised frame returns to a handler. This is then where in the frame its own return address is kept.
    pub fn original_pc_offset(&self, return_address: u64) -> Option<u32> {
        let Role::Method(layout) = self.role else { return None };
        let is_handler = |&offset: &u32| offset != 0 && self.start.wrapping_add(offset.into()) == return_address;
        layout.deopt_handlers.iter().any(is_handler).then_some(layout.original_pc)
    }
}

/// A process's code at the moment of a sample.
pub trait CodeMap {
    fn generated(&self, address: u64) -> Option<&GeneratedCode>;

    fn is_native(&self, address: u64) -> bool;

    /// Whether it is what a virtual thread's outermost frame on the stack returns to.
    fn is_return_barrier(&self, address: u64) -> bool;
}

/// A frame in generated code, which was sampled or has called another.
#[derive(Clone, Copy)]
pub struct FrameState<'a> {
    pub code: &'a GeneratedCode,
    pub registers: &'a Registers,
    pub has_called: bool,
    pub stack: StackCopy<'a>,
    pub map: &'a dyn CodeMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub owner: Owner,
    pub caller: Caller,
}

/// Whose frame it was. A method is HotSpot's `Method*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// That of the code itself.
    Code,
    /// One of `bytecodes` points into the method, and the first such is the current one. A frame that is still being
    /// built has none.
    Interpreted { method: u64, bytecodes: Option<[Option<u64>; 3]> },
    /// The interpreter has no frame. It is in this method's entry, if this is a method at all.
    Entered(u64),
    /// The code was on its way from one frame to another.
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Returned(Registers),
    /// It goes on at an address that follows no call, such as a safepoint poll, an exception handler, or where a
    /// library's code jumps to.
    Resumed(Registers),
    /// The code takes its stack pointer from elsewhere, as at the bottom of a virtual thread's frames.
    OnAnotherStack,
    Unknown,
}
