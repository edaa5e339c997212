//! Safe views of what the code events bring, the inline records of `jvmticmlr.h` included.

use super::metadata::MethodId;
use super::raw_jni::array;
use jni::sys::{jint, jmethodID};
use jvmti_sys::jvmtiAddrLocationMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use wire::code::{Identity, Span};

const INLINE_INFO: c_int = 2;

#[repr(C)]
struct RecordHeader {
    kind: c_int,
    major_version: jint,
    minor_version: jint,
    next: *const RecordHeader,
}

#[repr(C)]
struct InlineRecord {
    header: RecordHeader,
    count: jint,
    stacks: *const PcStack,
}

#[repr(C)]
struct PcStack {
    pc: *const c_void,
    depth: jint,
    methods: *const jmethodID,
    bytecode_indices: *const jint,
}

/// A CompiledMethodLoad event.
pub struct CompiledMethod<'event> {
    pub method: MethodId<'event>,
    pub code: &'event [u8],
    stacks: &'event [PcStack],
    map: &'event [jvmtiAddrLocationMap],
}

impl<'event> CompiledMethod<'event> {
    /// # Safety
    /// The arguments are those of a callback that lasts for `'event`.
    #[inline]
    pub unsafe fn from_raw(
        method: jmethodID,
        (code, size): (*const c_void, jint),
        (map, map_length): (*const jvmtiAddrLocationMap, jint),
        compile_info: *const c_void,
    ) -> Self {
        // SAFETY: the caller's promise; `compile_info` is null or a list of records, each typed by its header.
        unsafe {
            let mut header = compile_info.cast::<RecordHeader>();
            while !header.is_null() && (*header).kind != INLINE_INFO {
                header = (*header).next;
            }
            let stacks =
                header.cast::<InlineRecord>().as_ref().map_or(&[][..], |record| array(record.stacks, record.count));
            Self {
                method: MethodId::from_raw(method),
                code: array(code.cast(), size),
                stacks,
                map: array(map, map_length),
            }
        }
    }

    #[inline]
    pub fn identity(&self) -> Identity {
        Identity { span: Span::of(self.code), method: Some(self.method.key()) }
    }

    /// How many offsets the compiler has recorded.
    pub fn position_count(&self) -> usize {
        self.stacks.len().max(self.map.len())
    }

    /// Each recorded offset, which is the END of the code that it describes, with its frames, innermost first.
    #[inline]
    pub fn stacks(&self) -> impl Iterator<Item = (u32, impl Iterator<Item = (MethodId<'event>, i32)>)> {
        self.stacks.iter().map(|stack| {
            // SAFETY: both arrays have `depth` entries, and last as long as the event.
            let (methods, indices) =
                unsafe { (array(stack.methods, stack.depth), array(stack.bytecode_indices, stack.depth)) };
            // SAFETY: the ids came with the event.
            let methods = methods.iter().map(|&raw| unsafe { MethodId::from_raw(raw) });
            (self.offset_of(stack.pc), methods.zip(indices.iter().copied()))
        })
    }

    /// Each end offset with the outermost bytecode index, from the address map. Empty if there are inline records.
    /// Despite its name, `start_address` is the end of a range.
    #[inline]
    pub fn fallback_locations(&self) -> impl Iterator<Item = (u32, i32)> {
        let map = if self.stacks.is_empty() { self.map } else { &[] };
        map.iter().map(|entry| (self.offset_of(entry.start_address), entry.location as i32))
    }

    #[inline]
    fn offset_of(&self, address: *const c_void) -> u32 {
        (address as usize).saturating_sub(self.code.as_ptr() as usize).min(self.code.len()) as u32
    }
}

/// The name, in modified UTF-8, and the code of a DynamicCodeGenerated event. An unfinished stub has no code yet.
///
/// # Safety
/// The arguments are those of a callback that lasts for `'event`.
pub unsafe fn generated_code<'event>(
    name: *const c_char,
    code: *const c_void,
    size: jint,
) -> (&'event [u8], &'event [u8]) {
    // A replay also lists the stub that a compiler's thread is in the middle of. Its end is still null, so its size is
    // the low half of 0 - start. Its live event follows.
    let size = if (code as usize as u32).wrapping_add_signed(size) == 0 { 0 } else { size };
    // SAFETY: the caller's promise.
    let (name, code) = unsafe { ((!name.is_null()).then(|| CStr::from_ptr(name)), array(code.cast(), size)) };
    (name.filter(|name| !name.is_empty()).unwrap_or(c"unnamed stub").to_bytes(), code)
}
