//! What HotSpot's own record of a thread says while that thread waits.

use super::Jvm;
use super::vm_structs::UnknownLayout;
use crate::os::own_memory::OwnMemory;
use wire::format::samples::{JavaFrame, JavaState};

/// Offsets in a `JavaThread`.
pub struct ThreadStateReader {
    state: usize,
    /// The value of that field in a native method.
    in_native: i32,
    pending_monitor: usize,
    last_java_sp: usize,
    last_java_pc: usize,
    last_java_fp: usize,
}

impl ThreadStateReader {
    pub fn new(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let structs = jvm.structs()?;
        let offset = |names: &[&str]| structs.field(names).map(|field| field.location);
        let anchor = structs.location(&["JavaThread::_anchor"], "JavaFrameAnchor")?;
        Ok(Self {
            state: offset(&["JavaThread::_thread_state"])?,
            in_native: structs.constant("_thread_in_native")?,
            pending_monitor: offset(&["JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"])?,
            last_java_sp: anchor + offset(&["JavaFrameAnchor::_last_Java_sp"])?,
            last_java_pc: anchor + offset(&["JavaFrameAnchor::_last_Java_pc"])?,
            last_java_fp: anchor + offset(&["JavaFrameAnchor::_last_Java_fp"])?,
        })
    }

    /// `None` if the thread has no Java frames. The answer is true only if the thread has not run meanwhile.
    pub fn read(&self, java_thread: u64, memory: &OwnMemory) -> Option<JavaState> {
        let offsets = [self.state, self.pending_monitor, self.last_java_sp, self.last_java_pc, self.last_java_fp];
        let size = offsets.into_iter().max()? + size_of::<u64>();
        let bytes = memory.read(java_thread..java_thread.checked_add(size as u64)?);
        let word = |offset| Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?));
        let sp = word(self.last_java_sp).filter(|&sp| sp != 0)?;
        // HotSpot leaves it out where the return address just below the frame tells it.
        let pc = word(self.last_java_pc).filter(|&pc| pc != 0).or_else(|| memory.word(sp.wrapping_sub(8)))?;
        Some(JavaState {
            last_frame: JavaFrame { sp, pc, fp: word(self.last_java_fp)? },
            is_in_jvm: i32::from_ne_bytes(*bytes.get(self.state..)?.first_chunk()?) != self.in_native,
            awaits_monitor: word(self.pending_monitor)? != 0,
        })
    }
}
