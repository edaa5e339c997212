//! Names a frame in generated code, and finds its caller.

use super::place::Place;
use crate::event::{ParkedFrames, Snapshot};
use crate::jvm::JvmHistory;
use crate::jvm::code_cache::Site;
use crate::processor::UNWINDER;
use crate::processor::generated::{Caller, CodeMap, FrameState, GeneratedCode, Owner, Role, Step};
use crate::tasks::AddressSpace;
use wire::unwind::{NATIVE, Registers, StackCopy};

/// How a thread came to be at an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// A sample or a signal stopped it there.
    Stopped,
    /// It is a return address, so it must follow a call.
    Returned,
    /// A stub will go on there.
    Resumed,
}

pub struct WalkedFrame {
    pub place: Option<Place>,
    pub sp: u64,
    /// If not, it counts only once a frame above it is sure.
    pub is_sure: bool,
    pub next: Next,
}

#[allow(clippy::large_enum_variant, reason = "it is returned and used at once")]
pub enum Next {
    Frame(Registers, Arrival),
    Root,
    /// The callers are a virtual thread's, in the heap, and then its carrier's.
    Heap,
    /// The same, but frames are on their way from the heap to the stack, so only the carrier's can be had.
    Carrier,
    /// A library has no table for the frame.
    AfterGap,
    Unknown,
}

/// One sample's process, at that moment.
#[derive(Clone, Copy)]
pub struct SampleContext<'a> {
    pub process: &'a AddressSpace,
    pub jvm: &'a JvmHistory,
    pub time: u64,
    pub stack: StackCopy<'a>,
    pub heap_frames: &'a [u8],
}

impl CodeMap for SampleContext<'_> {
    fn generated(&self, address: u64) -> Option<&GeneratedCode> {
        self.jvm.code.instructions(self.site(address)?)
    }

    fn is_native(&self, address: u64) -> bool {
        self.process.mapping_at(address).is_some_and(|(mapping, _)| mapping.file.is_some())
    }

    fn is_return_barrier(&self, address: u64) -> bool {
        self.site(address).is_some_and(|site| self.jvm.code.is_return_barrier(site))
    }
}

impl<'a> SampleContext<'a> {
    pub fn of(snapshot: &'a Snapshot, time: u64, process: &'a AddressSpace, jvm: &'a JvmHistory) -> Self {
        Self {
            process,
            jvm,
            time,
            stack: StackCopy { start: snapshot.registers.stack_pointer().unwrap_or(0), bytes: &snapshot.stack },
            heap_frames: &snapshot.heap_frames,
        }
    }

    pub fn of_parked(frames: &'a ParkedFrames, time: u64, process: &'a AddressSpace, jvm: &'a JvmHistory) -> Self {
        Self { process, jvm, time, stack: StackCopy::default(), heap_frames: &frames.heap }
    }

    pub fn site(&self, address: u64) -> Option<Site> {
        self.jvm.code.at(address, self.time)
    }

    pub fn generated_frame(&self, mut site: Site, mut registers: Registers, arrival: Arrival) -> Option<WalkedFrame> {
        let (sp, has_called) = (registers.stack_pointer().unwrap_or(0), arrival != Arrival::Stopped);
        let Some((code, unwinder)) = self.jvm.code.instructions(site).zip(UNWINDER) else {
            // The log is from an agent that copied no instructions.
            let caller = NATIVE.and_then(|processor| processor.apply(self.jvm.code.rule(site), &registers, self.stack));
            let next = caller.map_or(Next::Unknown, |caller| Next::Frame(caller, Arrival::Returned));
            return Some(WalkedFrame { place: Some(Place::Generated(site)), sp, is_sure: true, next });
        };
        let mut is_sure = !has_called || code.role == Role::Interpreter;
        if let Some(offset) = code.original_pc_offset(registers.pc).filter(|_| has_called) {
            registers.pc = self.stack.word(sp.wrapping_add(offset.into())).filter(|&pc| !code.before(pc).is_empty())?;
            site = self.site(registers.pc - 1)?;
            is_sure = true;
        }
        is_sure = is_sure || unwinder.call_ending(code.before(registers.pc)).is_some();
        if !is_sure && arrival == Arrival::Returned {
            return None;
        }
        let step =
            unwinder.leave(&FrameState { code, registers: &registers, has_called, stack: self.stack, map: self });
        let (place, is_known) = match step.owner {
            Owner::Code => (Some(Place::Generated(site)), code.role != Role::Interpreter),
            Owner::Interpreted { .. } => {
                self.interpreted(step.owner).map_or((Some(Place::Generated(site)), false), |place| (Some(place), true))
            }
            Owner::Entered(_) | Owner::Nobody => (self.interpreted(step.owner), true),
        };
        Some(WalkedFrame { place, sp, is_sure: is_sure && (is_known || !has_called), next: next(step) })
    }

    /// The method of an interpreted frame, if the log has it and the frame's bytecode pointer agrees.
    pub fn interpreted(&self, owner: Owner) -> Option<Place> {
        let (Owner::Interpreted { method, .. } | Owner::Entered(method)) = owner else { return None };
        let method = self.jvm.classes.method(method, self.time)?;
        let index = match owner {
            _ if method.bytecodes.size == 0 => None,
            Owner::Interpreted { bytecodes: Some(bytecodes), .. } => {
                let mut indices = bytecodes.into_iter().flatten().map(|it| it.wrapping_sub(method.bytecodes.start));
                Some(indices.find(|&index| index < method.bytecodes.size.into())? as u16)
            }
            _ => Some(0),
        };
        Some(Place::Interpreted(method.id, index))
    }

    /// A virtual thread's outermost frame on the stack returns to the start of a stub, which fetches the next ones.
    pub fn return_barrier(&self, registers: &Registers) -> Option<WalkedFrame> {
        let code = self.generated(registers.pc).filter(|code| code.start == registers.pc)?;
        let step = UNWINDER?.leave(&FrameState { code, registers, has_called: false, stack: self.stack, map: self });
        let frame =
            WalkedFrame { place: None, sp: registers.stack_pointer().unwrap_or(0), is_sure: false, next: Next::Heap };
        (step.caller == Caller::OnAnotherStack).then_some(frame)
    }
}

pub fn next(step: Step) -> Next {
    match step.caller {
        Caller::Returned(caller) => Next::Frame(caller, Arrival::Returned),
        Caller::Resumed(caller) => Next::Frame(caller, Arrival::Resumed),
        Caller::OnAnotherStack => Next::Carrier,
        Caller::Unknown => Next::Unknown,
    }
}
