//! Follows a copy of a stack: through generated code by the log's rules, and through libraries by their tables.

use super::cfi::Step;
use super::jvm::Jvm;
use super::libraries::Libraries;
use super::tasks::AddressSpace;
use crate::profile::{Builder, LocationId, UNKNOWN};
use crate::sampler::event::Snapshot;
use oprofile_jvmti::unwind::{self, Registers, StackCopy};

pub struct Walker<'a> {
    pub process: &'a AddressSpace,
    pub jvm: &'a mut Jvm,
    pub libraries: &'a mut Libraries,
    pub builder: &'a mut Builder,
}

impl Walker<'_> {
    /// Appends the locations, innermost first. Returns whether they reach the thread's root.
    pub fn walk(&mut self, snapshot: &Snapshot, time: u64, locations: &mut Vec<LocationId>) -> bool {
        let sp = |registers: &Registers| unwind::NATIVE.and_then(|it| registers.get(it.stack_pointer())).unwrap_or(0);
        let stack = StackCopy { start: sp(&snapshot.registers), bytes: &snapshot.stack };
        let (mut registers, mut has_called) = (snapshot.registers, false);
        // Only the sampled frame can be empty. After it the stack pointer must rise, which ends every walk.
        let mut lowest = stack.start;
        loop {
            (registers, has_called) = match self.step(&registers, has_called, time, stack, locations) {
                Some(Step::Root) => return true,
                Some(Step::Caller(caller)) => (caller, true),
                Some(Step::Interrupted(interrupted)) => (interrupted, false),
                None => return false,
            };
            if !(lowest..=stack.end()).contains(&sp(&registers)) || stack.bytes.is_empty() {
                return false;
            }
            lowest = sp(&registers).saturating_add(1);
        }
    }

    /// Appends one frame's location, and finds its caller.
    fn step(
        &mut self,
        registers: &Registers,
        has_called: bool,
        time: u64,
        stack: StackCopy,
        locations: &mut Vec<LocationId>,
    ) -> Option<Step> {
        // A return address may be the first byte after its function.
        let address = registers.pc.wrapping_sub(has_called.into());
        if let Some(site) = self.jvm.code.at(address, time) {
            locations.push(self.jvm.code.location(site, self.builder));
            return unwind::NATIVE?.apply(self.jvm.code.rule(site), registers, stack).map(Step::Caller);
        }
        let found = self.process.mapping_at(address);
        let copies = &self.jvm.library_copies;
        let Some((id, linked)) = found.and_then(|it| self.libraries.in_mapping(it, address, self.process.pid, copies))
        else {
            // A return address outside all code comes from a wrong step, and is no frame.
            locations.extend((!has_called || found.is_some()).then(|| self.builder.marker(UNKNOWN)));
            return None;
        };
        let library = self.libraries.get(id);
        locations.push(library.location(linked, self.builder));
        if has_called && library.is_entry(linked) {
            return Some(Step::Root);
        }
        library.cfi.step(linked, unwind::NATIVE?, registers, stack)
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::testing::{Log, LogFolder, names, profile_of};
    use oprofile_jvmti::code::{Register, Rule};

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
        let snapshot = Snapshot { registers, stack: words.iter().flat_map(|word| word.to_ne_bytes()).collect() };
        let (process, libraries, builder) = &mut Default::default();
        let mut locations = Vec::new();
        assert!(!Walker { process, jvm, libraries, builder }.walk(&snapshot, 2, &mut locations));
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
