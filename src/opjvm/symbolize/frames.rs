//! Finds out whose one frame of a sampled stack is, and where its caller is.

use super::cfi;
use super::classes::MethodId;
use super::code_cache::Site;
use super::elf::Library;
use super::jvm::Jvm;
use super::libraries::{Libraries, LibraryId};
use super::tasks::AddressSpace;
use crate::profile::{Builder, LocationId, UNKNOWN};
use crate::sampler::event::Snapshot;
use oprofile_jvmti::unwind::generated::{self, Caller, CodeMap, GeneratedCode, Owner, Role, Step, Stopped};
use oprofile_jvmti::unwind::{NATIVE, Registers, StackCopy, UNWINDER};

/// How far from a frame's address its function is read, where a library has no table for it.
const MAX_FUNCTION_REACH: usize = 16 << 10;

/// Where a frame is. Only the places of the final stack become locations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Generated(Site),
    /// With the index of its bytecode.
    Interpreted(MethodId, Option<u16>),
    Native(LibraryId, u64),
    Marker(&'static str),
}

impl Place {
    /// The name of the innermost Java method here.
    pub fn method(self, jvm: &Jvm) -> Option<String> {
        match self {
            Self::Generated(site) => jvm.code.innermost_method(site).map(String::from),
            Self::Interpreted(id, _) => jvm.classes.name(id),
            Self::Native(..) | Self::Marker(_) => None,
        }
    }

    pub fn location(self, jvm: &mut Jvm, libraries: &mut Libraries, builder: &mut Builder) -> LocationId {
        match self {
            Self::Generated(site) => jvm.code.location(site, builder),
            Self::Interpreted(id, index) => jvm.classes.location(id, index, builder),
            Self::Native(id, address) => libraries.get(id).location(address, builder),
            Self::Marker(name) => builder.marker(name),
        }
    }
}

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

pub struct Frame {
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
    Carrier,
    /// A library has no table for the frame.
    AfterGap,
    Unknown,
}

/// One sample's process, at that moment.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub process: &'a AddressSpace,
    pub jvm: &'a Jvm,
    pub time: u64,
    pub stack: StackCopy<'a>,
}

impl CodeMap for Moment<'_> {
    fn generated(&self, address: u64) -> Option<&GeneratedCode> {
        self.jvm.code.instructions(self.site(address)?)
    }

    fn is_native(&self, address: u64) -> bool {
        self.process.mapping_at(address).is_some_and(|(mapping, _)| mapping.file.is_some())
    }
}

pub fn stack_pointer(registers: &Registers) -> u64 {
    NATIVE.and_then(|processor| registers.get(processor.stack_pointer())).unwrap_or(0)
}

impl<'a> Moment<'a> {
    pub fn of(snapshot: &'a Snapshot, time: u64, process: &'a AddressSpace, jvm: &'a Jvm) -> Self {
        Self {
            process,
            jvm,
            time,
            stack: StackCopy { start: stack_pointer(&snapshot.registers), bytes: &snapshot.stack },
        }
    }

    pub fn site(&self, address: u64) -> Option<Site> {
        self.jvm.code.at(address, self.time)
    }

    /// `None` if the address cannot be a frame's, which means that the step before went wrong.
    pub fn frame(&self, registers: &Registers, arrival: Arrival, libraries: &mut Libraries) -> Option<Frame> {
        // A return address may be the first byte after its function.
        let address = registers.pc.wrapping_sub((arrival != Arrival::Stopped).into());
        match self.site(address) {
            Some(site) => self.generated_frame(site, *registers, arrival),
            None => self.native_frame(address, registers, arrival, libraries),
        }
        .or_else(|| self.return_barrier(registers))
    }

    fn generated_frame(&self, mut site: Site, mut registers: Registers, arrival: Arrival) -> Option<Frame> {
        let (sp, has_called) = (stack_pointer(&registers), arrival != Arrival::Stopped);
        let Some((code, unwinder)) = self.jvm.code.instructions(site).zip(UNWINDER) else {
            // The log is from an agent that copied no instructions.
            let caller = NATIVE.and_then(|processor| processor.apply(self.jvm.code.rule(site), &registers, self.stack));
            let next = caller.map_or(Next::Unknown, |caller| Next::Frame(caller, Arrival::Returned));
            return Some(Frame { place: Some(Place::Generated(site)), sp, is_sure: true, next });
        };
        let mut is_sure = !has_called || code.role == Role::Interpreter;
        let is_deoptimised = code.original_pc_offset(registers.pc).filter(|_| has_called);
        if let Some(offset) = is_deoptimised {
            registers.pc = self.stack.word(sp.wrapping_add(offset.into())).filter(|&pc| !code.before(pc).is_empty())?;
            site = self.site(registers.pc - 1)?;
            is_sure = true;
        }
        is_sure = is_sure || unwinder.call_ending(code.before(registers.pc)).is_some();
        if !is_sure && arrival == Arrival::Returned {
            return None;
        }
        let step = unwinder.leave(&Stopped { code, registers: &registers, has_called, stack: self.stack, map: self });
        let (place, is_known) = match step.owner {
            Owner::Code => (Some(Place::Generated(site)), code.role != Role::Interpreter),
            Owner::Interpreted { .. } => {
                self.interpreted(step.owner).map_or((Some(Place::Generated(site)), false), |place| (Some(place), true))
            }
            Owner::Entered(_) | Owner::Nobody => (self.interpreted(step.owner), true),
        };
        Some(Frame { place, sp, is_sure: is_sure && (is_known || !has_called), next: next(step) })
    }

    /// The method of an interpreted frame, if the log has it and the frame's bytecode pointer agrees.
    pub fn interpreted(&self, owner: Owner) -> Option<Place> {
        let (Owner::Interpreted { method, .. } | Owner::Entered(method)) = owner else { return None };
        let method = self.jvm.classes.method(method, self.time)?;
        let index = match owner {
            _ if method.bytecodes.size == 0 => None,
            Owner::Interpreted { bytecodes, .. } => {
                let mut indices = bytecodes.into_iter().flatten().map(|it| it.wrapping_sub(method.bytecodes.start));
                Some(indices.find(|&index| index < method.bytecodes.size.into())? as u16)
            }
            _ => Some(0),
        };
        Some(Place::Interpreted(method.id, index))
    }

    /// A virtual thread's outermost frame on the stack returns to the start of a stub, which fetches the next ones.
    fn return_barrier(&self, registers: &Registers) -> Option<Frame> {
        let code = self.generated(registers.pc).filter(|code| code.start == registers.pc)?;
        let step = UNWINDER?.leave(&Stopped { code, registers, has_called: false, stack: self.stack, map: self });
        let frame = Frame { place: None, sp: stack_pointer(registers), is_sure: false, next: Next::Carrier };
        (step.caller == Caller::OnAnotherStack).then_some(frame)
    }

    fn native_frame(
        &self,
        address: u64,
        registers: &Registers,
        arrival: Arrival,
        libraries: &mut Libraries,
    ) -> Option<Frame> {
        let (sp, has_called) = (stack_pointer(registers), arrival != Arrival::Stopped);
        let mapping = self.process.mapping_at(address);
        let found =
            mapping.and_then(|it| libraries.in_mapping(it, address, self.process.pid, &self.jvm.library_copies));
        let Some((id, linked)) = found else {
            // A return address outside all code comes from a wrong step, and is no frame.
            let unknown = Frame { place: Some(Place::Marker(UNKNOWN)), sp, is_sure: true, next: Next::Unknown };
            return (!has_called || mapping.is_some() && self.site(registers.pc).is_none()).then_some(unknown);
        };
        let library = libraries.get(id);
        let call = library.code_before(linked.wrapping_add(1), generated::MAX_CALL_SIZE);
        let follows_call = !has_called || call.is_empty() || UNWINDER?.call_ending(call).is_some();
        let step = match has_called && library.is_entry(linked) {
            true => Some(cfi::Step::Root),
            false => NATIVE.and_then(|processor| library.cfi.step(linked, processor, registers, self.stack)),
        };
        let next = match step {
            // A signal's handler returns to code that never called it.
            Some(cfi::Step::Interrupted(interrupted)) => Next::Frame(interrupted, Arrival::Stopped),
            _ if !follows_call => return None,
            Some(cfi::Step::Caller(caller)) => Next::Frame(caller, Arrival::Returned),
            Some(cfi::Step::Root) => Next::Root,
            None => {
                match self.caller_without_table(library, linked.wrapping_add(has_called.into()), registers, has_called)
                {
                    Some(caller) => Next::Frame(caller, Arrival::Returned),
                    None => Next::AfterGap,
                }
            }
        };
        Some(Frame { place: Some(Place::Native(id, linked)), sp, is_sure: true, next })
    }

    fn caller_without_table(
        &self,
        library: &Library,
        linked_pc: u64,
        registers: &Registers,
        has_called: bool,
    ) -> Option<Registers> {
        let (bytes, before) = library.code_around(linked_pc, MAX_FUNCTION_REACH)?;
        let code = &GeneratedCode::new(registers.pc.checked_sub(before as u64)?, bytes.into(), Role::Library);
        match UNWINDER?.leave(&Stopped { code, registers, has_called, stack: self.stack, map: self }).caller {
            Caller::Returned(caller) => Some(caller),
            _ => None,
        }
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
