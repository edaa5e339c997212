//! Follows a copy of a stack from frame to frame. Where the chain has a known kind of break, it searches the rest of
//! the copy for the frame that goes on, and takes that only if it leads to the root.

use super::frames::{self, Arrival, Frame, Moment, Next, Place, stack_pointer};
use super::libraries::Libraries;
use crate::profile::{IN_HEAP, MISSING};
use oprofile_jvmti::unwind::generated::{Call, CodeMap, Role};
use oprofile_jvmti::unwind::{NATIVE, Registers, UNWINDER};

const WORD: u64 = size_of::<usize>() as u64;
/// Frames that a search may try, over all its candidates.
const MAX_TRIED_FRAMES: u32 = 20_000;
/// Every virtual thread is entered from this method.
const CARRIER_METHOD: &str = "jdk.internal.vm.Continuation.run";

/// Places, innermost first, each with its stack pointer.
type Trail = Vec<(Place, u64)>;

/// The places, innermost first, and whether they reach the thread's root.
pub fn walk(
    moment: Moment,
    registers: &Registers,
    libraries: &mut Libraries,
) -> (impl Iterator<Item = Place> + use<>, bool) {
    let first = moment.frame(registers, Arrival::Stopped, libraries);
    let (mut walker, mut trail) = (Walker { moment, libraries, frames_left: None }, Trail::new());
    let is_whole = first.is_some_and(|first| walker.follow(first, &mut trail));
    (trail.into_iter().map(|(place, _)| place), is_whole)
}

struct Walker<'a> {
    moment: Moment<'a>,
    libraries: &'a mut Libraries,
    /// Counts from the start of the first search.
    frames_left: Option<u32>,
}

impl Walker<'_> {
    fn follow(&mut self, mut frame: Frame, trail: &mut Trail) -> bool {
        let (mut sure, mut may_be_empty) = (trail.len(), true);
        let is_whole = loop {
            trail.extend(frame.place.map(|place| (place, frame.sp)));
            if frame.is_sure {
                sure = trail.len();
            }
            let (registers, arrival) = match frame.next {
                Next::Frame(registers, arrival) => (registers, arrival),
                Next::Root => break true,
                Next::Carrier => break self.go_on(trail, IN_HEAP, frame.sp, Self::carrier),
                Next::AfterGap => break self.go_on(trail, MISSING, frame.sp, Self::java_caller),
                Next::Unknown => break false,
            };
            // Only a frame that has called nothing can be empty. So the stack pointer rises, which ends every walk.
            let lowest = frame.sp.saturating_add(u64::from(!may_be_empty || arrival == Arrival::Stopped));
            may_be_empty = arrival == Arrival::Stopped;
            if !(lowest..=self.moment.stack.end()).contains(&stack_pointer(&registers)) || !self.may_try() {
                break false;
            }
            match self.moment.frame(&registers, arrival, self.libraries) {
                Some(caller) if !self.moment.stack.bytes.is_empty() => frame = caller,
                _ => break false,
            }
        };
        if !is_whole {
            trail.truncate(sure);
        }
        is_whole
    }

    fn may_try(&mut self) -> bool {
        self.frames_left = self.frames_left.map(|left| left.saturating_sub(1));
        self.frames_left != Some(0)
    }

    /// Appends a marker for the frames that are skipped, and what `search` finds above them.
    fn go_on(
        &mut self,
        trail: &mut Trail,
        marker: &'static str,
        sp: u64,
        search: fn(&mut Self, u64) -> Option<Trail>,
    ) -> bool {
        self.frames_left.get_or_insert(MAX_TRIED_FRAMES);
        let rest = search(self, sp).filter(|_| self.may_try());
        rest.map(|rest| trail.extend([(Place::Marker(marker), sp)].into_iter().chain(rest))).is_some()
    }

    fn slots(&self, sp: u64) -> impl Iterator<Item = u64> + use<> {
        (sp..self.moment.stack.end()).step_by(WORD as usize)
    }

    fn whole_trail(&mut self, first: Frame) -> Option<Trail> {
        let mut trail = Trail::new();
        self.follow(first, &mut trail).then_some(trail)
    }

    /// The frame that a slot returns to, if that is in generated code.
    fn returned_to(&mut self, slot: u64) -> Option<Frame> {
        let registers = UNWINDER?.returning_through(slot, self.moment.stack)?;
        self.moment.generated(registers.pc)?;
        self.moment.frame(&registers, Arrival::Returned, self.libraries)
    }

    /// The frames from the nearest entry into a virtual thread.
    fn carrier(&mut self, sp: u64) -> Option<Trail> {
        let jvm = self.moment.jvm;
        let is_entry =
            |frame: &Frame| frame.place.and_then(|place| place.method(jvm)).as_deref() == Some(CARRIER_METHOD);
        self.slots(sp)
            .find_map(|slot| self.returned_to(slot).filter(is_entry).and_then(|entry| self.whole_trail(entry)))
    }

    /// The frames from Java's call into native code. What earlier calls left on the stack can look just the same, so
    /// all that lead to the root must agree, apart from those that are on the way there.
    fn java_caller(&mut self, sp: u64) -> Option<Trail> {
        let mut found = Trail::new();
        for slot in self.slots(sp) {
            let frame = self.compiled_native_call(slot).or_else(|| self.interpreted_native_call(slot));
            let is_on_the_way = |frame: &Frame| found.iter().any(|&(place, _)| Some(place) == frame.place);
            match frame.filter(|frame| !is_on_the_way(frame)).and_then(|frame| self.whole_trail(frame)) {
                Some(trail) if found.is_empty() => found = trail,
                Some(trail) if !self.is_same_call(&found, &trail) => return None,
                // A native method that has got a wrapper is never interpreted again.
                Some(trail) if matches!(trail[0].0, Place::Generated(_)) => found = trail,
                _ => {}
            }
        }
        (!found.is_empty()).then_some(found)
    }

    fn is_same_call(&self, one: &Trail, other: &Trail) -> bool {
        let method = |trail: &Trail| trail[0].0.method(self.moment.jvm);
        let callers = |trail: &Trail| trail[1..].iter().map(|&(place, _)| place).collect::<Vec<_>>();
        method(one).is_some() && method(one) == method(other) && callers(one) == callers(other)
    }

    /// A native method's wrapper, or the stub of a foreign call. Other stubs call fixed functions of the JVM's.
    fn compiled_native_call(&mut self, slot: u64) -> Option<Frame> {
        let moment = self.moment;
        let pc = moment.stack.word(slot)?;
        let code = moment.generated(pc)?;
        let calls_native = match code.role {
            Role::Method(_) => moment.jvm.code.is_wrapper(moment.site(pc)?),
            Role::Stub(size) => size.is_some() && UNWINDER?.call_ending(code.before(pc)) == Some(Call::Computed),
            Role::Interpreter | Role::Library => false,
        };
        // What lies below the slot is the library's, and need not be a frame pointer.
        let mut registers = Registers::at(pc);
        registers.set(NATIVE?.stack_pointer(), Some(slot + WORD));
        moment.frame(&Some(registers).filter(|_| calls_native)?, Arrival::Returned, self.libraries)
    }

    fn interpreted_native_call(&self, frame_pointer: u64) -> Option<Frame> {
        let step = UNWINDER?.interpreted_frame(frame_pointer, self.moment.stack)?;
        let place = self.moment.interpreted(step.owner).filter(|place| matches!(place, Place::Interpreted(_, None)))?;
        Some(Frame { place: Some(place), sp: frame_pointer, is_sure: true, next: frames::next(step) })
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::symbolize::jvm::Jvm;
    use crate::testing::{Log, LogFolder, names, profile_of};
    use oprofile_jvmti::code::{Register, Rule};
    use oprofile_jvmti::unwind::StackCopy;

    const STACK: u64 = 0x7000;

    /// Region N lies at N * 0x100, and is named by its number. `fp` is 0x7010, r13 0x7008, and rax 0x201.
    fn walk(rules: &[Rule], pc: u64, words: &[u64]) -> String {
        let stub = |log: Log, (number, rule): (u64, &Rule)| log.stub(1, number * 0x100, &number.to_string(), *rule);
        let logs = LogFolder::of(&[&(1..).zip(rules).fold(Log::opened(1), stub).0]);
        let jvm = &mut Jvm::read(logs.paths.iter().map(|path| &**path), &mut |warning| panic!("{warning}"));
        let mut registers = Registers::at(pc);
        for (number, value) in [(7, STACK), (6, STACK + 16), (13, STACK + 8), (0, 0x201)] {
            registers.set(Register(number), Some(value));
        }
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let (process, libraries, builder) = &mut Default::default();
        let moment = Moment { process, jvm, time: 2, stack: StackCopy { start: STACK, bytes: &bytes } };
        let (places, is_whole) = super::walk(moment, &registers, libraries);
        let locations: Vec<_> = places.map(|place| place.location(jvm, libraries, builder)).collect();
        assert!(!is_whole);
        names(&profile_of(builder), locations)
    }

    #[test]
    fn each_rule_finds_the_caller_even_of_a_call_at_the_end_of_a_region() {
        let saved = Rule::Sized { size: 16, fp_saved: true };
        let rules = [saved, Rule::Interpreter, Rule::FRAMELESS, Rule::FramePointer, Rule::Unknown];
        let words = [0x7018, 0x300, 0x7030, 0x7038, 0x301, 0, 0x401, 0, 0x501];
        assert_eq!(walk(&rules, 0x100, &words), "1;2;3;4;5");
    }

    #[test]
    fn registers_count_only_in_the_sampled_frame() {
        let (r13, rax) = (Register(13), Register(0));
        for rule in [Rule::SpInRegister { sp: r13, pc_at: 0 }, Rule::InRegisters { sp: r13, pc: rax }] {
            assert_eq!(walk(&[rule, Rule::FRAMELESS, rule], 0x100, &[0x201, 0x301, 0x201]), "1;2;3");
        }
    }

    #[test]
    fn a_walk_that_goes_astray_ends_without_invented_frames() {
        assert_eq!(walk(&[Rule::FRAMELESS], 0x100, &[0xdead, 0]), "1");
        assert_eq!(walk(&[Rule::FRAMELESS], 0x100, &[0x101]), "1;1");
        assert_eq!(walk(&[Rule::FramePointer], 0x100, &[0, 0, 0x7010, 0x101]), "1;1");
        assert_eq!(walk(&[], 0x100, &[]), "[unknown]");
    }
}
