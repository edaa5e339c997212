//! Tells whether a compilation has positions only at its safepoints, as do those made while no agent took code events.
//!
//! No flag or time says so of each one: other agents come and go, and a compiler may be at work during an attach. But a
//! safepoint has an oop map, and no other position has.

use super::Jvm;
use super::code_heap::CodeHeaps;
use super::vm_structs::{UnknownLayout, VmStructs, read};
use std::sync::OnceLock;
use wire::code::Span;

/// For a CompiledMethodLoad event that is still running, and has so many positions. False if it cannot be told.
pub fn has_only_safepoints(jvm: &Jvm, code: Span, positions: usize) -> bool {
    static LAYOUT: OnceLock<Option<Layout>> = OnceLock::new();
    // SAFETY: the tables are this JVM's, and it has made its code heaps, since it has compiled something.
    let layout = LAYOUT.get_or_init(|| unsafe { Layout::new(jvm.structs().ok()?).ok() });
    layout.as_ref().and_then(|layout| layout.oop_maps(code)).is_some_and(|maps| positions <= maps)
}

struct Layout {
    heaps: CodeHeaps,
    blob_size: usize,
    oop_maps: usize,
    count: usize,
}

impl Layout {
    /// # Safety
    /// As for [`CodeHeaps::new`].
    unsafe fn new(structs: &VmStructs) -> Result<Self, UnknownLayout> {
        let fields = |set: &str, count: &str| {
            let maps =
                structs.offset_in("CodeBlob", &["CodeBlob::_oop_maps"], &format!("{set}*"), size_of::<usize>())?;
            Ok::<_, UnknownLayout>((maps, structs.offset_in(set, &[&format!("{set}::{count}")], "int", 4)?))
        };
        let (oop_maps, count) = fields("ImmutableOopMapSet", "_count").or_else(|_| fields("OopMapSet", "_om_count"))?;
        // SAFETY: the caller's promise.
        Ok(Self { heaps: unsafe { CodeHeaps::new(structs) }?, blob_size: structs.size("CodeBlob")?, oop_maps, count })
    }

    fn oop_maps(&self, code: Span) -> Option<usize> {
        let blob = self.heaps.blob(code, self.blob_size).ok()?.start;
        // SAFETY: `blob` found the header in committed memory. The maps go with the code, which the event keeps.
        unsafe {
            match read::<usize>(blob + self.oop_maps) {
                0 => Some(0),
                maps => read::<i32>(maps + self.count).try_into().ok(),
            }
        }
    }
}
