//! Reads libbfd's own list of processors out of an ELF file that holds it.
//!
//! Calling libbfd would not do: a copy that is linked into a stripped program has no functions to call. Asking
//! libopagent would not either: it may be missing, and it answers only by making a dump.

use object::{Object, ObjectSegment};
use std::ffi::CStr;

/// The BFD target that a dump names, and its processor's `printable_name`.
const PROCESSORS: [(&CStr, &CStr); 2] = [(c"elf64-x86-64", c"i386:x86-64"), (c"elf64-littleaarch64", c"aarch64")];

/// `struct bfd_arch_info` starts with the bits in a word, an address and a byte. Then come `arch`, `mach`, `arch_name`
/// and `printable_name`.
const BITS: [u32; 3] = [64, 64, 8];
const ARCH_AT: u64 = 12;
const PRINTABLE_NAME_AT: u64 = 32;

/// The value of `enum bfd_architecture` for a target.
pub fn arch_of(file: &[u8], target: &CStr) -> Option<u32> {
    let name = PROCESSORS.iter().find(|(known, _)| *known == target)?.1.to_bytes_with_nul();
    let elf = object::File::parse(file).ok()?;
    let bytes = |address, size: usize| elf.segments().find_map(|it| it.data_range(address, size as u64).ok()?);
    // A linker leaves a pointer's value in its relocation, or in its place, or in both.
    let pointer = |address| {
        let mut relocations = elf.dynamic_relocations().into_iter().flatten();
        match relocations.find(|(place, relocation)| *place == address && !relocation.has_implicit_addend()) {
            Some((_, relocation)) => Some(relocation.addend().cast_unsigned()),
            None => Some(u64::from_ne_bytes(bytes(address, 8)?.try_into().ok()?)),
        }
    };
    let arch_at = |entry: u64| {
        let is_wanted = bytes(pointer(entry.checked_add(PRINTABLE_NAME_AT)?)?, name.len())? == name;
        is_wanted.then_some(u32::from_ne_bytes(bytes(entry + ARCH_AT, 4)?.try_into().ok()?))
    };
    let start = BITS.map(u32::to_ne_bytes);
    elf.segments().find_map(|segment| {
        let mut entries = memchr::memmem::find_iter(segment.data().ok()?, start.as_flattened());
        entries.find_map(|offset| arch_at(segment.address().checked_add(offset as u64)?))
    })
}
