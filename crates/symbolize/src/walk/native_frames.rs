//! Names a frame in a library, and finds its caller.

use super::frames::{Arrival, Next, SampleContext, WalkedFrame};
use super::place::Place;
use crate::native::cfi;
use crate::native::elf::Library;
use crate::native::libraries::Libraries;
use crate::processor::UNWINDER;
use crate::processor::generated::{Caller, FrameState, GeneratedCode, Role};
use profile::UNKNOWN;
use wire::unwind::{NATIVE, Registers};

/// How far from a frame's address its function is read, where a library has no table for it.
const MAX_FUNCTION_REACH: usize = 16 << 10;
/// The size of the kernel's code that a signal's handler returns to, at most.
const MAX_SIGNAL_RETURN_SIZE: usize = 12;

impl SampleContext<'_> {
    pub fn native_frame(
        &self,
        address: u64,
        registers: &Registers,
        arrival: Arrival,
        libraries: &mut Libraries,
    ) -> Option<WalkedFrame> {
        let (sp, has_called) = (registers.stack_pointer().unwrap_or(0), arrival != Arrival::Stopped);
        let mapping = self.process.mapping_at(address);
        let found =
            mapping.and_then(|it| libraries.in_mapping(it, address, self.process.pid, &self.jvm.library_copies));
        let Some((id, linked)) = found else {
            // A return address outside all code comes from a wrong step, and is no frame.
            let unknown =
                WalkedFrame { place: Some(Place::Placeholder(UNKNOWN)), sp, is_sure: true, next: Next::Unknown };
            return (!has_called || mapping.is_some() && self.site(registers.pc).is_none()).then_some(unknown);
        };
        let library = libraries.get(id);
        let follows_call = !has_called || library.may_follow_call(linked.wrapping_add(1));
        let completed = with_frame_pointer(library, linked, registers, has_called);
        let registers = completed.as_ref().unwrap_or(registers);
        let step = match has_called && library.is_entry(linked) {
            true => Some(cfi::Step::Root),
            false => self.step_by_table(library, linked, registers, has_called),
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
        Some(WalkedFrame { place: Some(Place::Native(id, linked)), sp, is_sure: true, next })
    }

    fn step_by_table(
        &self,
        library: &mut Library,
        linked: u64,
        registers: &Registers,
        has_called: bool,
    ) -> Option<cfi::Step> {
        let (processor, sp) = (NATIVE?, registers.stack_pointer()?);
        let is_signal_context = processor.is_signal_context(sp, self.stack);
        if is_signal_context
            && let Some((code, _)) = library.code.around(linked, MAX_SIGNAL_RETURN_SIZE)
            && let Some(interrupted) = processor.interrupted_registers(&code, sp, self.stack)
        {
            return Some(cfi::Step::Interrupted(interrupted));
        }
        let mut step_at = |address| library.cfi.step(address, processor, registers, self.stack);
        match step_at(linked) {
            // The system call that ends a signal is the last instruction that the table covers, so a thread in it is
            // just past. The kernel restores sp before pc, and from then on the stack is another.
            None if !has_called && is_signal_context => {
                step_at(linked.checked_sub(1)?).filter(|it| matches!(it, cfi::Step::Interrupted(_)))
            }
            step => step,
        }
    }

    fn caller_without_table(
        &self,
        library: &mut Library,
        linked_pc: u64,
        registers: &Registers,
        has_called: bool,
    ) -> Option<Registers> {
        let (bytes, before) = library.code.around(linked_pc, MAX_FUNCTION_REACH)?;
        let code = &GeneratedCode::new(registers.pc.checked_sub(before as u64)?, bytes, Role::Library);
        match UNWINDER?.leave(&FrameState { code, registers, has_called, stack: self.stack, map: self }).caller {
            Caller::Returned(caller) => Some(caller),
            Caller::Resumed(there) => {
                let linked = linked_pc.wrapping_add(there.pc.wrapping_sub(registers.pc));
                let cfi::Step::Caller(caller) = self.step_by_table(library, linked, &there, false)? else {
                    return None;
                };
                Some(caller)
            }
            _ => None,
        }
    }
}

/// A waiting thread does not show its frame pointer, and the frames below this one may not have saved it.
fn with_frame_pointer(
    library: &mut Library,
    linked: u64,
    registers: &Registers,
    has_called: bool,
) -> Option<Registers> {
    let frame_pointer = Some(NATIVE?.frame_pointer()).filter(|&it| registers.get(it).is_none())?;
    let (start, pc) = (library.cfi.start_if_framed(linked, frame_pointer)?, linked.wrapping_add(has_called.into()));
    let length = usize::try_from(pc.checked_sub(start)?).ok().filter(|&length| length <= MAX_FUNCTION_REACH)?;
    let height = UNWINDER?.frame_pointer_height(&library.code.before(pc, length).unwrap_or_default())?;
    let mut completed = *registers;
    completed.set(frame_pointer, registers.stack_pointer()?.checked_add(height));
    Some(completed)
}
