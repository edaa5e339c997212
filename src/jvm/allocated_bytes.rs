//! HotSpot's exact count of the bytes that a thread has allocated on the heap.

use super::Jvm;
use super::thread_key::ThreadKey;
use super::vm_structs::{UnknownLayout, VmStructs, read};

/// Offsets in a `JavaThread`.
pub struct AllocatedBytes {
    threads: ThreadKey,
    /// It lacks those in the thread's current buffer.
    count: usize,
    buffer_start: usize,
    buffer_top: usize,
}

/// The offset in a `JavaThread` of one of its buffer's pointers.
pub(super) fn buffer_pointer(structs: &VmStructs, name: &str) -> Result<usize, UnknownLayout> {
    Ok(structs.location(&["Thread::_tlab"], "ThreadLocalAllocBuffer")? + structs.location(&[name], "HeapWord*")?)
}

impl AllocatedBytes {
    /// Call it on a thread of the JVM's.
    pub fn new(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let structs = jvm.structs()?;
        Ok(Self {
            threads: ThreadKey::of(jvm)?,
            count: structs.location(&["Thread::_allocated_bytes"], "jlong")?,
            buffer_start: buffer_pointer(structs, "ThreadLocalAllocBuffer::_start")?,
            buffer_top: buffer_pointer(structs, "ThreadLocalAllocBuffer::_top")?,
        })
    }

    /// A pause that retires the buffer meanwhile can make one reading wrong by that buffer's size.
    pub fn of_this_thread(&self) -> Option<u64> {
        let thread = self.threads.current()? as usize;
        // SAFETY: these are fields of the calling thread's own structure.
        let [count, start, top] =
            [self.count, self.buffer_start, self.buffer_top].map(|offset| unsafe { read::<u64>(thread + offset) });
        (start != 0).then(|| count + top.saturating_sub(start))
    }
}
