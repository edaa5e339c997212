//! Follows a copy of a stack from frame to frame. Where the chain has a known kind of break, it searches the rest of
//! the copy for the frame that goes on, and takes that only if it leads to the root.

pub mod frame_pointers;
pub mod frames;
mod heap_frames;
mod native_frames;
pub mod outer_frames;
pub mod place;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

use crate::native::libraries::Libraries;
use crate::processor::UNWINDER;
use crate::processor::generated::{Call, CodeMap, Role};
use frames::{Arrival, Next, SampleContext, WalkedFrame};
use outer_frames::{KeptFrame, OuterFrames};
use place::Place;
use profile::{IN_HEAP, MISSING};
use wire::format::samples::JavaFrame;
use wire::unwind::{NATIVE, Registers};

/// The frames that one sample's searches may try, over all their candidates.
const SEARCH_BUDGET: u32 = 40_000;
/// What a search itself counts for. It bounds how deeply they nest.
const SEARCH_COST: u32 = 1_000;
/// Every virtual thread is entered from this method.
const CARRIER_METHOD: &str = "jdk.internal.vm.Continuation.run";

/// The places, innermost first, and whether they reach the thread's root.
///
/// A waiting thread shows few registers, so its native frames can end early. Its `anchor` is where the Java frames begin.
pub fn walk(
    context: SampleContext,
    registers: &Registers,
    anchor: Option<JavaFrame>,
    libraries: &mut Libraries,
    outer_frames: &mut OuterFrames,
) -> (Vec<Place>, bool) {
    let mut walker = Walker { context, anchor, libraries, outer_frames, budget: None };
    let mut places = Vec::with_capacity(64);
    let is_whole = walker.frame(registers, Arrival::Stopped).is_some_and(|first| walker.follow(first, &mut places));
    let is_whole = is_whole || walker.resume_at_anchor(&mut places).unwrap_or(false);
    (places, is_whole)
}

fn is_carrier(place: Place, context: SampleContext) -> bool {
    place.method(context.jvm).as_deref() == Some(CARRIER_METHOD)
}

struct Walker<'a> {
    context: SampleContext<'a>,
    anchor: Option<JavaFrame>,
    libraries: &'a mut Libraries,
    outer_frames: &'a mut OuterFrames,
    /// There is none before the first search.
    budget: Option<u32>,
}

impl Walker<'_> {
    /// `None` if the address cannot be a frame's, which means that the step before went wrong.
    fn frame(&mut self, registers: &Registers, arrival: Arrival) -> Option<WalkedFrame> {
        self.spend(1)?;
        // A return address may be the first byte after its function.
        let address = registers.pc.wrapping_sub((arrival != Arrival::Stopped).into());
        let frame = match self.context.site(address) {
            Some(site) => self.context.generated_frame(site, *registers, arrival),
            None => self.context.native_frame(address, registers, arrival, self.libraries),
        };
        frame.or_else(|| self.context.return_barrier(registers))
    }

    /// Appends the places from this frame on. Returns whether they reach the root.
    fn follow(&mut self, mut frame: WalkedFrame, places: &mut Vec<Place>) -> bool {
        let (mut sure, mut may_be_empty) = (places.len(), true);
        // The latest frames, as far back as all can be kept.
        let mut callers = Vec::new();
        let is_whole = loop {
            places.extend(frame.place);
            if frame.is_sure {
                sure = places.len();
            }
            let (mut registers, arrival) = match frame.next {
                Next::Frame(registers, arrival) => (registers, arrival),
                Next::Root => {
                    self.keep(callers, 0);
                    break true;
                }
                Next::Heap | Next::Carrier => {
                    let in_heap =
                        matches!(frame.next, Next::Heap).then(|| self.context.frames_in_heap(places)).flatten();
                    let between = in_heap.unwrap_or_else(|| vec![Place::Placeholder(IN_HEAP)]);
                    break self.resume_above(places, &between, frame.sp, Self::carrier);
                }
                Next::AfterGap if self.anchor.is_some_and(|anchor| frame.sp < anchor.sp) => break false,
                Next::AfterGap => {
                    break self.resume_above(places, &[Place::Placeholder(MISSING)], frame.sp, Self::java_caller);
                }
                Next::Unknown => break false,
            };
            self.restore_frame_pointer(&mut registers);
            // Only a frame that has called nothing can be empty. So the stack pointer rises, which ends every walk.
            let lowest = frame.sp.saturating_add(u64::from(!may_be_empty || arrival == Arrival::Stopped));
            may_be_empty = arrival == Arrival::Stopped;
            let stack = self.context.stack;
            let is_in_copy = registers.stack_pointer().is_some_and(|sp| (lowest..=stack.end()).contains(&sp));
            if !is_in_copy || stack.bytes.is_empty() {
                break false;
            }
            let has_returned = arrival == Arrival::Returned;
            if has_returned
                && self.budget.is_none()
                && let Some(known) = self.outer_frames.unchanged_from(&registers, self.context)
            {
                places.extend(known.iter().map(|caller| caller.place));
                self.keep(callers, known.len());
                break true;
            }
            let Some(next) = self.frame(&registers, arrival) else { break false };
            match next.place.filter(|_| has_returned).and_then(|place| KeptFrame::new(registers, place, self.context)) {
                Some(caller) => callers.push(caller),
                None => callers.clear(),
            }
            frame = next;
        };
        if !is_whole {
            places.truncate(sure);
        }
        is_whole
    }

    /// If no native frame has saved the frame pointer, it is still the one that Java left.
    fn restore_frame_pointer(&self, registers: &mut Registers) -> Option<()> {
        let (anchor, frame_pointer) = (self.anchor?, NATIVE?.frame_pointer());
        let is_last_java_frame = registers.stack_pointer()? <= anchor.sp && self.context.site(registers.pc).is_some();
        (is_last_java_frame && registers.get(frame_pointer).is_none())
            .then(|| registers.set(frame_pointer, Some(anchor.fp)))
    }

    /// Appends the Java frames to a walk that has ended before them. Returns whether they reach the root.
    fn resume_at_anchor(&mut self, places: &mut Vec<Place>) -> Option<bool> {
        let has_java_frames = places.iter().any(|place| matches!(place, Place::Generated(_) | Place::Interpreted(..)));
        let JavaFrame { sp, pc, fp } = self.anchor.take().filter(|_| !has_java_frames)?;
        let first = self.frame(&NATIVE?.caller(pc, sp, Some(fp)), Arrival::Resumed)?;
        places.retain(|place| matches!(place, Place::Native(..)));
        places.push(Place::Placeholder(MISSING));
        Some(self.follow(first, places))
    }

    /// What a search has followed may yet be refused, so it is not kept.
    fn keep(&mut self, new: Vec<KeptFrame>, reused: usize) {
        if self.budget.is_none() {
            self.outer_frames.update(new, reused, self.context);
        }
    }

    /// `None` once the budget is used up.
    fn spend(&mut self, amount: u32) -> Option<()> {
        self.budget = self.budget.map(|left| left.saturating_sub(amount));
        (self.budget != Some(0)).then_some(())
    }

    /// Appends what stands for the frames that are not on the way, and what `search` finds above them.
    fn resume_above(
        &mut self,
        places: &mut Vec<Place>,
        between: &[Place],
        sp: u64,
        search: fn(&mut Self, u64) -> Option<Vec<Place>>,
    ) -> bool {
        self.budget.get_or_insert(SEARCH_BUDGET);
        // A search that was cut short may have missed a rival.
        let rest = self.spend(SEARCH_COST).and_then(|()| search(self, sp)).filter(|_| self.spend(0).is_some());
        rest.map(|rest| places.extend(between.iter().copied().chain(rest))).is_some()
    }

    fn slots(&self, sp: u64) -> impl Iterator<Item = u64> + use<> {
        (sp..self.context.stack.end()).step_by(size_of::<usize>())
    }

    fn way_to_root(&mut self, first: WalkedFrame) -> Option<Vec<Place>> {
        let mut places = Vec::new();
        self.follow(first, &mut places).then_some(places)
    }

    /// The frame that a slot returns to, if that is in such generated code.
    fn returned_to(&mut self, slot: u64, is_wanted: fn(Role) -> bool) -> Option<WalkedFrame> {
        let registers = UNWINDER?.returning_through(slot, self.context.stack, &self.context)?;
        self.context.generated(registers.pc).filter(|code| is_wanted(code.role))?;
        self.frame(&registers, Arrival::Returned)
    }

    /// The frames from the nearest entry into a virtual thread. The room for frames that are being fetched from the heap
    /// still holds those of earlier calls, so Java must have called it, and the way to the root must have no gap.
    fn carrier(&mut self, sp: u64) -> Option<Vec<Place>> {
        let context = self.context;
        let is_entry = |frame: &WalkedFrame| frame.place.is_some_and(|place| is_carrier(place, context));
        let is_sound = |places: &Vec<Place>| {
            !matches!(places.get(1), Some(Place::Native(..))) && !places.contains(&Place::Placeholder(MISSING))
        };
        self.slots(sp).find_map(|slot| {
            let entry = self.returned_to(slot, |_| true).filter(is_entry)?;
            self.way_to_root(entry).filter(is_sound)
        })
    }

    /// The frames from Java's call into native code. What earlier calls left on the stack can look just the same, so
    /// all that lead to the root must agree.
    fn java_caller(&mut self, sp: u64) -> Option<Vec<Place>> {
        let mut found: Option<Vec<Place>> = None;
        for slot in self.slots(sp) {
            // Any call above this has Java frames between itself and the gap.
            if self.is_entry_into_java(slot) {
                break;
            }
            let frame = self.compiled_native_call(slot).or_else(|| self.interpreted_native_call(slot));
            match (frame.and_then(|frame| self.way_to_root(frame)), &found) {
                // This call entered a virtual thread, and any above it is its carrier's.
                (Some(places), _) if places.get(1).is_some_and(|&caller| is_carrier(caller, self.context)) => break,
                (Some(places), Some(other)) if !self.is_same_call(&places, other) => return None,
                // A native method that has got a wrapper is never interpreted again.
                (Some(places), other) if other.is_none() || matches!(places[0], Place::Generated(_)) => {
                    found = Some(places)
                }
                _ => {}
            }
        }
        found
    }

    /// Whether the slot returns to a stub that native code has called.
    fn is_entry_into_java(&mut self, slot: u64) -> bool {
        let context = self.context;
        let has_native_caller =
            |frame: &WalkedFrame| matches!(frame.next, Next::Frame(caller, _) if context.is_native(caller.pc));
        let stub = self.returned_to(slot, |role| matches!(role, Role::Stub(_))).filter(has_native_caller);
        stub.and_then(|stub| self.way_to_root(stub)).is_some()
    }

    fn is_same_call(&self, one: &[Place], other: &[Place]) -> bool {
        let method = one[0].method(self.context.jvm);
        method.is_some() && method == other[0].method(self.context.jvm) && one[1..] == other[1..]
    }

    /// A native method's wrapper, or the stub of a foreign call.
    fn compiled_native_call(&mut self, slot: u64) -> Option<WalkedFrame> {
        let registers = UNWINDER?.returning_through(slot, self.context.stack, &self.context)?;
        let code = self.context.generated(registers.pc)?;
        let calls_native = match code.role {
            Role::Method(layout) => layout.is_wrapper(),
            // Other stubs call fixed functions of the JVM's.
            Role::Stub(size) => {
                size.is_some() && UNWINDER?.call_ending(code.before(registers.pc)) == Some(Call::Computed)
            }
            Role::Interpreter | Role::Library => false,
        };
        // What the library's function has saved there need not be the frame pointer.
        let registers = registers.only([NATIVE?.stack_pointer()]);
        calls_native.then(|| self.frame(&registers, Arrival::Returned))?
    }

    fn interpreted_native_call(&self, frame_pointer: u64) -> Option<WalkedFrame> {
        let step = UNWINDER?.interpreted_frame(frame_pointer, self.context.stack)?;
        let place =
            self.context.interpreted(step.owner).filter(|place| matches!(place, Place::Interpreted(_, None)))?;
        Some(WalkedFrame { place: Some(place), sp: frame_pointer, is_sure: true, next: frames::next(step) })
    }
}
