//! The outermost frames of a thread's last walk. While their bytes are the same, they need not be followed again.

use super::frames::SampleContext;
use super::place::Place;
use crate::processor::generated::Role;
use wire::unwind::Registers;

/// Only the frames in so many bytes nearest the root are kept. Further in, a stack seldom stays the same.
const MAX_BYTES: u64 = 8 << 10;

/// A frame as its callee returns to it.
#[derive(Clone, Copy)]
pub struct KeptFrame {
    pub registers: Registers,
    pub place: Place,
}

/// Forget them when their process maps code, since a library's frames are not checked again.
#[derive(Default)]
pub struct OuterFrames {
    /// Innermost first, up to the root.
    callers: Vec<KeptFrame>,
    /// The stack from the first of them on.
    bytes: Vec<u8>,
}

impl KeptFrame {
    /// `None` for a frame that may get another name from the same bytes: an interpreted one, whose method may be
    /// logged late or replaced, and one in code whose instructions have not been read.
    pub fn new(registers: Registers, place: Place, context: SampleContext) -> Option<Self> {
        let frame = Self { registers, place };
        frame.bytes(context).filter(|bytes| bytes.len() as u64 <= MAX_BYTES)?;
        let is_settled = match place {
            Place::Native(..) => true,
            Place::Generated(site) => {
                context.jvm.code.instructions(site).is_some_and(|it| it.role != Role::Interpreter)
            }
            Place::Interpreted(..) | Place::Placeholder(_) => false,
        };
        (is_settled && frame.is_still_loaded(context)).then_some(frame)
    }

    fn bytes<'a>(&self, context: SampleContext<'a>) -> Option<&'a [u8]> {
        context.stack.bytes.get(self.registers.stack_pointer()?.checked_sub(context.stack.start)? as usize..)
    }

    fn is_still_loaded(&self, context: SampleContext) -> bool {
        let Place::Generated(site) = self.place else { return true };
        context.site(self.registers.pc.wrapping_sub(1)) == Some(site)
    }
}

impl OuterFrames {
    /// The frames from the one that a return with these registers leads to, if nothing has changed from there on.
    pub fn unchanged_from(&self, registers: &Registers, context: SampleContext) -> Option<&[KeptFrame]> {
        let callers = &self.callers[self.callers.iter().position(|caller| caller.registers == *registers)?..];
        let (now, first_sp) = (callers[0].bytes(context)?, self.callers[0].registers.stack_pointer()?);
        let then = self.bytes.get(registers.stack_pointer()?.checked_sub(first_sp)? as usize..)?;
        (now == then && callers.iter().all(|caller| caller.is_still_loaded(context))).then_some(callers)
    }

    /// A walk has reached the root by the `new` frames, and then by so many of those that were kept.
    pub fn update(&mut self, new: Vec<KeptFrame>, reused: usize, context: SampleContext) {
        if let Some(bytes) = new.first().and_then(|first| first.bytes(context)) {
            bytes.clone_into(&mut self.bytes);
            self.callers.splice(..self.callers.len() - reused, new);
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::jvm::JvmHistory;
    use crate::testing::{Log, LogFolder};
    use wire::code::{Register, Rule};
    use wire::unwind::StackCopy;

    const TOP: u64 = 0x7000;

    #[test]
    fn frames_are_reused_only_while_their_bytes_registers_and_code_are_the_same() {
        let log = Log::opened(1).stub(1, 0x100, "inner", Rule::Unknown).stub(1, 0x200, "outer", Rule::Unknown);
        let logs = LogFolder::of(&[&log.unload(5, 0x200).stub(5_000_000_000, 0x200, "other", Rule::Unknown).0]);
        let (jvm, process) = (&JvmHistory::read(logs.paths.iter().map(|path| &**path), &mut drop), &Default::default());
        let context = |time, bytes: &'static [u8]| SampleContext {
            process,
            jvm,
            time,
            stack: StackCopy { start: TOP - bytes.len() as u64, bytes },
            heap_frames: &[],
        };
        let first = context(2, b"abcdef");
        let [inner, outer] = [(0x101, TOP - 4), (0x201, TOP - 2)].map(|(pc, sp)| {
            let mut registers = Registers::at(pc);
            registers.set(Register(7), Some(sp));
            KeptFrame { registers, place: Place::Generated(first.site(pc - 1).unwrap()) }
        });
        assert!(KeptFrame::new(outer.registers, outer.place, first).is_none(), "the log has no instructions");
        let mut kept = OuterFrames::default();
        kept.update(vec![outer], 0, first);
        kept.update(vec![inner], 1, first);
        let reused =
            |context| [inner, outer].map(|it| kept.unchanged_from(&it.registers, context).map_or(0, <[_]>::len));
        assert_eq!(reused(context(3, b"deeper cdef")), [2, 1]);
        assert_eq!(reused(context(3, b"abcXef")), [0, 1]);
        assert_eq!(reused(context(3, b"abcdeX")), [0, 0]);
        assert_eq!(reused(context(6_000_000_000, b"abcdef")), [0, 0], "other code is at the outer frame's address");
        let mut other = inner.registers;
        other.set(Register(6), Some(1));
        assert!(kept.unchanged_from(&other, first).is_none());
    }
}
