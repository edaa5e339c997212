//! Follows the frames that a virtual thread has left in the heap, from the agent's copy of its `StackChunk`s.
//!
//! A chunk holds frames as a stack does, but it can move, so their links count words from where they are stored.

use super::frames::SampleContext;
use super::place::{Place, Walk};
use crate::processor::UNWINDER;
use crate::processor::generated::{CodeMap, Owner, Role};
use wire::format::samples::{WORDS_BELOW_FRAMES, chunks_of};
use wire::unwind::NATIVE;

/// The outermost frame in the heap.
const FIRST_METHOD: &str = "jdk.internal.vm.Continuation.enter";
/// It has the innermost frame of a thread that parks.
const YIELD_METHOD: &str = "jdk.internal.vm.Continuation.yield0";
const RECORD_SIZE: usize = WORDS_BELOW_FRAMES as usize;

/// A frame's position in its chunk, in words.
#[derive(Clone, Copy)]
struct Cursor {
    /// Its return address is just below this.
    sp: usize,
    /// Where a compiled frame begins. An interpreted callee puts its arguments in between.
    unextended_sp: usize,
}

/// Whether the innermost frame in the heap may be a copy of an interpreted one on the stack. A monitor takes a thread off its
/// carrier inside a call of the JVM, and nothing in the copy tells such a frame from one that has called a method.
fn is_preempted(in_heap: Place, on_stack: &[Place]) -> bool {
    let Place::Interpreted(method, index) = in_heap else { return false };
    let is_native_method = index.is_none();
    let innermost = on_stack.iter().position(|place| matches!(place, Place::Interpreted(..)));
    let has_called_jvm = |at: usize| on_stack[..at].iter().any(|place| matches!(place, Place::Native(..)));
    is_native_method
        || innermost.is_some_and(|at| {
            on_stack[at] == in_heap
                || has_called_jvm(at) && matches!(on_stack[at], Place::Interpreted(it, _) if it == method)
        })
}

impl SampleContext<'_> {
    /// The callers of the outermost frame on the stack, innermost first and up to the entry from the carrier. `None`
    /// unless every one of them is certain. `on_stack` is innermost first too.
    pub fn frames_in_heap(&self, on_stack: &[Place]) -> Option<Vec<Place>> {
        let places = self.all_frames_in_chunks(false)?;
        // A thread that is parking has its frames in both places.
        let is_parking = places.first()?.method(self.jvm)? == YIELD_METHOD || is_preempted(places[0], on_stack);
        (!is_parking).then_some(places)
    }

    /// The whole stack of a virtual thread that is on no carrier, or nothing.
    pub fn parked_frames(&self) -> Walk {
        let places = self.all_frames_in_chunks(true);
        Walk { is_whole: places.is_some(), places: places.unwrap_or_default() }
    }

    fn all_frames_in_chunks(&self, is_unmounted: bool) -> Option<Vec<Place>> {
        let mut places = Vec::new();
        for chunk in chunks_of(self.heap_frames) {
            let mut cursor = Some(Cursor { sp: RECORD_SIZE, unextended_sp: RECORD_SIZE });
            while let Some(frame) = cursor {
                // A monitor takes a thread off its carrier inside a call of the JVM, which a stub may have made.
                let may_be_preempted = is_unmounted && places.is_empty();
                let (place, caller) = self.frame_in_chunk(chunk, frame, may_be_preempted)?;
                places.push(place);
                cursor = caller;
            }
        }
        let is_whole = match *places.last()? {
            Place::Generated(site) => self.jvm.code.compiled_method(site)?.0 == FIRST_METHOD,
            place => place.method(self.jvm)? == FIRST_METHOD,
        };
        places.push(Place::Generated(self.jvm.code.continuation_entry()?));
        is_whole.then_some(places)
    }

    /// Returns its place, and its caller unless that is in the next chunk.
    ///
    /// `None` also for a stub or a native method, unless it `may_be_preempted`. In a running thread, a monitor has then
    /// just taken it off its carrier, and the frames are still on the stack too.
    fn frame_in_chunk(
        &self,
        chunk: &[[u8; 8]],
        frame: Cursor,
        may_be_preempted: bool,
    ) -> Option<(Place, Option<Cursor>)> {
        let word = |index: usize| chunk.get(index).copied().map(u64::from_ne_bytes);
        let link = |base: usize, index: usize| base.checked_add_signed(word(index)? as isize);
        let (unwinder, processor) = (UNWINDER?, NATIVE?);
        let mut pc = processor.without_signature(word(frame.sp - 1)?);
        let code = self.generated(pc.wrapping_sub(1))?;
        let sized_caller = |size: u32| {
            let sp = Some(frame.unextended_sp + size as usize / 8).filter(|&sp| sp > frame.sp)?;
            Some((sp + RECORD_SIZE < chunk.len()).then_some(Cursor { sp, unextended_sp: sp }))
        };
        match code.role {
            Role::Stub(Some(size)) if may_be_preempted => {
                Some((Place::Generated(self.site(pc - 1)?), sized_caller(size)?))
            }
            Role::Method(layout) if layout.is_wrapper() && may_be_preempted => {
                Some((Place::Generated(self.site(pc - 1)?), sized_caller(layout.size)?))
            }
            Role::Method(layout) if layout.size > 0 && !layout.is_wrapper() => {
                if let Some(offset) = code.original_pc_offset(pc) {
                    pc = processor.without_signature(word(frame.unextended_sp + offset as usize / 8)?);
                }
                unwinder.call_ending(code.before(pc))?;
                Some((Place::Generated(self.site(pc - 1)?), sized_caller(layout.size)?))
            }
            // The interpreter enters a method by a jump.
            Role::Interpreter if may_be_preempted || unwinder.call_ending(code.before(pc)).is_none() => {
                let (saved_fp, slots) = (frame.sp - RECORD_SIZE, unwinder.interpreter_slots());
                let fp = link(saved_fp, saved_fp).filter(|&fp| fp > frame.sp)?;
                let slot = |distance: u64| fp.checked_sub(distance as usize / 8);
                let bytecodes = Some([word(slot(slots.bytecode)?), None, None]);
                let place = self.interpreted(Owner::Interpreted { method: word(slot(slots.method)?)?, bytecodes })?;
                let caller = Cursor { sp: fp + RECORD_SIZE, unextended_sp: link(fp, slot(slots.sender_sp)?)? };
                Some((place, (link(fp, slot(slots.locals)?)? + 1 < chunk.len()).then_some(caller)))
            }
            _ => None,
        }
    }
}
