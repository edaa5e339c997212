//! Names a chain that the kernel has found by frame pointers, as far as each frame is known to keep one.
//!
//! Above any other frame the chain skips callers, or is made of whatever the register pointed to.

use super::frames::{Arrival, Next, SampleContext, WalkedFrame};
use super::place::Place;
use crate::jvm::JvmHistory;
use crate::native::libraries::Libraries;
use crate::processor::UNWINDER;
use crate::processor::generated::Role;
use crate::tasks::AddressSpace;
use profile::{Builder, LocationId, MISSING};
use wire::code::Rule;
use wire::unwind::{NATIVE, StackCopy};

/// A prologue that has saved the frame pointer sets it within so many bytes.
const MAX_PROLOGUE_REST: u64 = 16;
/// Most C libraries keep no frame pointers, so a whole chain ends in one of these, or in the function that calls it.
const THREAD_STARTS: [&str; 7] =
    ["start_thread", "__libc_start_main", "main", "thread_native_entry", "java_start", "ThreadJavaMain", "JavaMain"];
// A made-up stack of frame records. The frame pointer points to the last.
const PROBE_START: u64 = 1 << 20;
const PROBE_RECORDS: usize = 32;
const PROBE_RECORD: [u64; 2] = [0xf00d, 0x5eed];

pub struct Chain<'a> {
    pub process: &'a AddressSpace,
    pub jvm: &'a mut JvmHistory,
    pub libraries: &'a mut Libraries,
    pub builder: &'a mut Builder,
    pub time: u64,
    /// Whether the JVM runs with `-XX:+PreserveFramePointer`.
    pub keeps_frame_pointers: bool,
}

/// What the next address in the chain is to a frame.
#[derive(PartialEq, Eq)]
enum Link {
    Caller,
    Root,
    /// The frame is native and keeps no frame pointer. If it has left the register alone, only callers are skipped.
    Gap,
    Unknown,
}

impl Chain<'_> {
    /// Appends the locations, innermost first. Returns whether they reach the thread's root.
    pub fn follow(mut self, addresses: &[u64], stack: &mut Vec<LocationId>) -> bool {
        let (first, mut gap) = (stack.len(), None);
        for (depth, &pc) in addresses.iter().enumerate() {
            let Some((place, link)) = self.frame(pc, depth > 0) else { break };
            stack.push(place.location(self.jvm, self.libraries, self.builder));
            let last_two = &stack[stack.len().saturating_sub(2).max(first)..];
            let is_start = || depth > 0 && self.builder.function_names(last_two).any(|it| THREAD_STARTS.contains(&it));
            match link {
                Link::Caller => {}
                Link::Root => return true,
                Link::Gap if is_start() => return true,
                Link::Gap if gap.is_none() => {
                    gap = Some(stack.len());
                    stack.push(self.builder.placeholder(MISSING));
                }
                Link::Gap | Link::Unknown => break,
            }
        }
        // What follows a gap counts only if it leads to the root.
        stack.truncate(gap.unwrap_or(stack.len()));
        false
    }

    /// `None` if no call returns to the address.
    fn frame(&mut self, pc: u64, has_called: bool) -> Option<(Place, Link)> {
        let processor = NATIVE?;
        let mut records = [if processor.sets_saved_frame_pointer() { PROBE_RECORD } else { [0; 2] }; PROBE_RECORDS];
        records[PROBE_RECORDS - 1] = PROBE_RECORD;
        let bytes = records.map(|record| record.map(u64::to_ne_bytes));
        let stack = StackCopy { start: PROBE_START, bytes: bytes.as_flattened().as_flattened() };
        let context = SampleContext { process: self.process, jvm: self.jvm, time: self.time, stack, heap_frames: &[] };
        let address = pc.wrapping_sub(has_called.into());
        if let Some(site) = context.site(address) {
            let (code, rule) = (self.jvm.code.instructions(site), self.jvm.code.rule(site));
            if has_called && let Some(code) = code.filter(|code| code.role != Role::Interpreter) {
                UNWINDER?.call_ending(code.before(pc))?;
            }
            let is_past_prologue = || {
                context.site(address.wrapping_sub(MAX_PROLOGUE_REST)).is_some_and(|it| self.jvm.code.rule(it) == rule)
            };
            let keeps_it = match rule {
                Rule::FramePointer | Rule::Interpreter => true,
                Rule::Sized { fp_saved: true, .. } => {
                    self.keeps_frame_pointers
                        && self.jvm.code.innermost_method(site).is_some()
                        && (has_called || is_past_prologue())
                }
                _ => false,
            };
            return Some((Place::Generated(site), if keeps_it { Link::Caller } else { Link::Unknown }));
        }
        // A library's table tells: on the made-up stack, only a frame record leads to a return address.
        let registers = processor.caller(pc, PROBE_START, Some(stack.end() - 16));
        let arrival = if has_called { Arrival::Returned } else { Arrival::Stopped };
        let mut frame_at = |address| context.native_frame(address, &registers, arrival, self.libraries);
        let has_record = |frame: &WalkedFrame| {
            matches!(frame.next, Next::Frame(caller, Arrival::Returned)
                if [caller.get(processor.frame_pointer()), Some(caller.pc)] == PROBE_RECORD.map(Some))
        };
        let frame = frame_at(address)?;
        // A function's first instruction has no record, so this never looks at the function before.
        let reach = if !has_called && processor.sets_saved_frame_pointer() { MAX_PROLOGUE_REST } else { 0 };
        let keeps_it = has_record(&frame)
            && (1..=reach).all(|back| frame_at(address.wrapping_sub(back)).is_some_and(|it| has_record(&it)));
        let link = match (frame.next, frame.place?) {
            _ if keeps_it => Link::Caller,
            (Next::Root, _) => Link::Root,
            (_, Place::Native(..)) => Link::Gap,
            _ => Link::Unknown,
        };
        Some((frame.place?, link))
    }
}
