//! JVMTI does not say which compiler made a method, so this reads it from the method's header in the code cache.

use super::Jvm;
use super::vm_structs::{UnknownLayout, VmStructs, read};
use crate::code::{Compiler, Span, Tier};
use crate::logging::warn_once;
use std::ops::Range;
use std::sync::OnceLock;

/// Marks a free segment in a segment map. Any other value is how many segments to go back; 0 starts a block.
const FREE_SEGMENT: u8 = 0xff;
/// A sanity check: HotSpot has one code heap or three.
const MAX_HEAPS: i32 = 64;
/// The `_entry_bci` of code that is not for OSR. JDK 8 gives -2 to OSR code that it has retired.
const METHOD_ENTRY: i32 = -1;

/// The tier of the code of a CompiledMethodLoad event that is still running, which keeps that code in place.
pub(super) fn tier_of(jvm: &Jvm, code: Span) -> Option<Tier> {
    static LAYOUT: OnceLock<Result<Layout, UnknownLayout>> = OnceLock::new();
    // SAFETY: the tables are this JVM's, and it has made its code heaps, since it has compiled something.
    let layout = LAYOUT.get_or_init(|| unsafe { Layout::new(&VmStructs::of(jvm.vm.get_raw().cast())?) });
    let no_tier = |cause: &UnknownLayout| {
        warn_once!("cannot read compile tiers from this JVM ({cause}), so names stay plain: use HotSpot 8 to 25");
        None
    };
    layout.as_ref().map_or_else(no_tier, |layout| layout.tier(code).unwrap_or_else(|cause| no_tier(&cause)))
}

/// Where a blob says that its code begins.
#[derive(Clone, Copy)]
enum CodeStart {
    Offset(usize),
    Address(usize),
}

/// The addresses of the CodeHeaps, and offsets within HotSpot's structures.
struct Layout {
    heaps: Vec<usize>,
    memory: usize,
    segment_map: usize,
    segment_shift: usize,
    low: usize,
    high: usize,
    block_size: usize,
    block_used: usize,
    nmethod_size: usize,
    blob_size: usize,
    code_start: CodeStart,
    entry: usize,
    level: usize,
    level_is_byte: bool,
    top_compiler: Compiler,
}

impl Layout {
    /// # Safety
    /// The tables describe this process, whose code heaps exist and are never freed.
    unsafe fn new(structs: &VmStructs) -> Result<Self, UnknownLayout> {
        let (nmethod_size, block_size) = (structs.size("nmethod")?, structs.size("HeapBlock")?);
        let in_nmethod = |name: &str, type_name: &str, width: usize| {
            let offset = structs.location(&[name], type_name)?;
            let fits = offset < nmethod_size && width <= nmethod_size - offset && offset.is_multiple_of(width);
            require(fits, "a field lies outside its nmethod").map(|()| offset)
        };
        let level_type = structs.field(&["nmethod::_comp_level"])?.type_name;
        let level_width = structs.size(level_type)?;
        require(matches!(level_width, 1 | 4), "nmethod::_comp_level is neither a byte nor an int")?;
        let block_used = structs.location(&["HeapBlock::Header::_used"], "bool")?;
        require(block_used < block_size && block_size.is_multiple_of(8), "HeapBlock has an unknown shape")?;
        // SAFETY: the caller's promise.
        let (heaps, is_jvmci) = unsafe { (heaps(structs)?, structs.is_flag_on("UseJVMCICompiler")?) };
        Ok(Self {
            heaps,
            memory: structs.location(&["CodeHeap::_memory"], "VirtualSpace")?,
            segment_map: structs.location(&["CodeHeap::_segmap"], "VirtualSpace")?,
            segment_shift: structs.location(&["CodeHeap::_log2_segment_size"], "int")?,
            low: structs.location(&["VirtualSpace::_low"], "char*")?,
            high: structs.location(&["VirtualSpace::_high"], "char*")?,
            block_size,
            block_used,
            nmethod_size,
            blob_size: in_nmethod("CodeBlob::_size", "int", 4)?,
            code_start: in_nmethod("CodeBlob::_code_begin", "address", 8)
                .map(CodeStart::Address)
                .or_else(|_| in_nmethod("CodeBlob::_code_offset", "int", 4).map(CodeStart::Offset))?,
            entry: in_nmethod("nmethod::_entry_bci", "int", 4)?,
            level: in_nmethod("nmethod::_comp_level", level_type, level_width)?,
            level_is_byte: level_width == 1,
            top_compiler: if is_jvmci { Compiler::Jvmci } else { Compiler::C2 },
        })
    }

    fn tier(&self, code: Span) -> Result<Option<Tier>, UnknownLayout> {
        let nmethod = self.nmethod(code.start as usize..code.end() as usize)?;
        // SAFETY: `nmethod` found the whole header in committed memory, and `new` found these fields in the header.
        let (level, entry) = unsafe {
            let at = nmethod + self.level;
            (
                if self.level_is_byte { read::<i8>(at).into() } else { read::<i32>(at) },
                read::<i32>(nmethod + self.entry),
            )
        };
        require((-2..=0xffff).contains(&entry), "an nmethod's entry is no bytecode index")?;
        let compiler = match level {
            0 => return Ok(None),
            1..=3 => Compiler::C1,
            4 => self.top_compiler,
            _ => return Err(UnknownLayout(format!("an nmethod has the level {level}"))),
        };
        Ok(Some(Tier { compiler, is_osr: entry != METHOD_ENTRY }))
    }

    /// The address of the header that belongs to this code.
    fn nmethod(&self, code: Range<usize>) -> Result<usize, UnknownLayout> {
        let block = self.block(&code)?;
        let blob = block + self.block_size;
        require(blob + self.nmethod_size <= code.start, "there is no room for an nmethod before its code")?;
        // SAFETY: the block is aligned, and all from there to the code is committed.
        let (is_used, size, start) = unsafe {
            let start = match self.code_start {
                CodeStart::Offset(field) => blob + read::<u32>(blob + field) as usize,
                CodeStart::Address(field) => read(blob + field),
            };
            (read::<u8>(block + self.block_used) == 1, read::<u32>(blob + self.blob_size) as usize, start)
        };
        require(is_used && start == code.start && code.end <= blob + size, "a blob does not hold its code")?;
        Ok(blob)
    }

    /// Follows the segment map back to the start of the code's block, within the heap's committed memory.
    fn block(&self, code: &Range<usize>) -> Result<usize, UnknownLayout> {
        // SAFETY: `space` is a VirtualSpace in a CodeHeap. What it has committed only ever grows.
        let committed = |space: usize| unsafe { read::<usize>(space + self.low)..read(space + self.high) };
        let mut heaps = self.heaps.iter().map(|&heap| (heap, committed(heap + self.memory)));
        let (heap, memory) = heaps
            .find(|(_, memory)| memory.contains(&code.start) && code.end <= memory.end)
            .ok_or_else(|| UnknownLayout("a method lies outside the code heaps".into()))?;
        // SAFETY: a field of the CodeHeap.
        let shift = unsafe { read::<u32>(heap + self.segment_shift) };
        require((3..=20).contains(&shift) && memory.start.is_multiple_of(8), "a code heap has odd segments")?;
        let map = committed(heap + self.segment_map);
        let mut segment = (code.start - memory.start) >> shift;
        require(segment < map.len(), "a segment map is shorter than its heap")?;
        loop {
            // SAFETY: `segment` began inside the map, and only falls.
            match unsafe { read::<u8>(map.start + segment) } {
                0 => return Ok(memory.start + (segment << shift)),
                back if back != FREE_SEGMENT && usize::from(back) <= segment => segment -= usize::from(back),
                _ => return Err(UnknownLayout("a segment map leads to no block".into())),
            }
        }
    }
}

/// # Safety
/// As for [`Layout::new`].
unsafe fn heaps(structs: &VmStructs) -> Result<Vec<usize>, UnknownLayout> {
    let follow = |address: usize| {
        require(address != 0, "it has no code heap")?;
        // SAFETY: the caller's promise; only fields that the tables give as pointers come here.
        let pointer = unsafe { read::<usize>(address) };
        require(pointer != 0 && pointer.is_multiple_of(8), "it has no code heap").map(|()| pointer)
    };
    if let Ok(only) = structs.location(&["CodeCache::_heap"], "CodeHeap*") {
        return Ok(vec![follow(only)?]);
    }
    let list = follow(structs.location(&["CodeCache::_heaps"], "GrowableArray<CodeHeap*>*")?)?;
    let length = structs.location(&["GrowableArrayBase::_len", "GenericGrowableArray::_len"], "int")?;
    // SAFETY: a field of the list.
    let length = unsafe { read::<i32>(list + length) };
    require((1..=MAX_HEAPS).contains(&length), "its list of code heaps has an odd length")?;
    let items = follow(list + structs.location(&["GrowableArray<int>::_data"], "int*")?)?;
    (0..length as usize).map(|index| follow(items + index * size_of::<usize>())).collect()
}

fn require(condition: bool, otherwise: &str) -> Result<(), UnknownLayout> {
    if condition { Ok(()) } else { Err(UnknownLayout(otherwise.into())) }
}

#[cfg(test)]
mod tests;
