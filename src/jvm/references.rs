//! Follows references in the Java heap without the JVM's help, as a signal handler must.
//!
//! A collector may move an object at any time, so every read goes through the kernel. A reference is followed only if
//! it is known to be current, and the result holds only if no pause of the collector has come in between.

use super::vm_structs::{UnknownLayout, VmStructs, read};
use crate::os::own_memory::OwnMemory;

/// The low bits of an object's header once Shenandoah has copied it. The rest is then the copy's address.
const FORWARDED: u64 = 0b11;
/// Where a compact header has the class.
const COMPACT_CLASS_SHIFT: u32 = 42;
/// ZGC's null has a colour too, in so many low bits.
const COLOUR_BITS: u32 = 16;

pub(super) struct References {
    encoding: Encoding,
    /// `None` if headers hold whole addresses.
    classes: Option<Compression>,
    has_compact_headers: bool,
    takes_stale: bool,
}

enum Encoding {
    Plain,
    Compressed(Compression),
    /// ZGC's. Both are addresses of variables that change in its pauses. With one generation, nothing is shifted.
    Coloured {
        bad_mask: usize,
        shift: Option<usize>,
    },
}

#[derive(Clone, Copy)]
struct Compression {
    base: u64,
    shift: i32,
}

impl References {
    /// Call it in the live phase, with this JVM's tables.
    pub fn new(structs: &VmStructs) -> Result<Self, UnknownLayout> {
        // SAFETY: the tables describe this process.
        let is_on = |flag| unsafe { structs.is_flag_on(flag) };
        let encoding = if is_on("UseZGC")? {
            // JDK 21 to 23 have both kinds, and call the older one X.
            let older =
                zgc_variable(structs, 'X', "AddressBadMask").or_else(|_| zgc_variable(structs, 'Z', "AddressBadMask"));
            match older {
                Ok(bad_mask) if !is_on("ZGenerational")? => Encoding::Coloured { bad_mask, shift: None },
                _ => Encoding::Coloured {
                    bad_mask: zgc_variable(structs, 'Z', "PointerLoadBadMask")?,
                    shift: Some(zgc_variable(structs, 'Z', "PointerLoadShift")?),
                },
            }
        } else if is_on("UseCompressedOops")? {
            Encoding::Compressed(Compression::of(structs, "CompressedOops", "_narrow_oop")?)
        } else {
            Encoding::Plain
        };
        // The JDKs that have no whole addresses in their headers lack the flag too.
        let has_whole = structs.field(&["oopDesc::_metadata._klass"]).is_ok() && !is_on("UseCompressedClassPointers")?;
        let classes = (!has_whole).then(|| Compression::of(structs, "CompressedKlassPointers", "_narrow_klass"));
        Ok(Self {
            encoding,
            classes: classes.transpose()?,
            has_compact_headers: is_on("UseCompactObjectHeaders")?,
            takes_stale: false,
        })
    }

    /// For callers that only compare addresses, or check what they find. A stale reference is right unless its object has moved.
    pub fn even_if_stale(self) -> Self {
        Self { takes_stale: true, ..self }
    }

    /// Whether a reference goes stale in a pause, until some thread of the JVM's loads it.
    pub fn go_stale(&self) -> bool {
        matches!(self.encoding, Encoding::Coloured { .. })
    }

    /// The object that a field refers to, or 0 for null. `None` if that cannot be had for certain.
    pub fn in_field(&self, field: u64, memory: &OwnMemory) -> Option<u64> {
        match self.encoding {
            Encoding::Compressed(compression) => {
                current_copy(compression.expand(u32::from_ne_bytes(memory.bytes(field)?).into()), memory)
            }
            _ => self.in_handle(field, memory),
        }
    }

    /// The same for a reference outside the heap, which is never compressed.
    pub fn in_handle(&self, slot: u64, memory: &OwnMemory) -> Option<u64> {
        let word = memory.word(slot)?;
        let Encoding::Coloured { bad_mask, shift } = self.encoding else { return current_copy(word, memory) };
        // SAFETY: both are static variables of the JVM's, of this width.
        let (bad_mask, shift) = unsafe { (read::<u64>(bad_mask), shift.map_or(0, |it| read::<u64>(it))) };
        match word & bad_mask {
            _ if word >> COLOUR_BITS == 0 => Some(0),
            0 => word.checked_shr(shift as u32),
            _ if !self.takes_stale => None,
            // On x86-64 the address begins just above the colour's highest bit that is set.
            _ if shift != 0 && cfg!(target_arch = "x86_64") => {
                Some(word >> (u16::BITS - (word as u16).leading_zeros()))
            }
            _ => word.checked_shr(shift as u32),
        }
    }

    /// The address of the `Klass` of the object that begins with these words.
    pub fn class(&self, [mark, second]: [u64; 2]) -> u64 {
        let narrow = if self.has_compact_headers { mark >> COMPACT_CLASS_SHIFT } else { (second as u32).into() };
        self.classes.map_or(second, |compression| compression.expand(narrow))
    }
}

impl Compression {
    /// Up to JDK 21 the two variables are parts of a third, `group`, which up to JDK 11 has another owner.
    fn of(structs: &VmStructs, owner: &str, group: &str) -> Result<Self, UnknownLayout> {
        let variable = |name: &str, type_name| {
            let names =
                [format!("{owner}::{name}"), format!("{owner}::{group}.{name}"), format!("Universe::{group}.{name}")];
            structs.location(&names.each_ref().map(String::as_str), type_name)
        };
        let (base, shift) = (variable("_base", "address")?, variable("_shift", "int")?);
        // SAFETY: both are static variables of these types.
        Ok(unsafe { Self { base: read(base), shift: read(shift) } })
    }

    fn expand(self, narrow: u64) -> u64 {
        if narrow == 0 { 0 } else { self.base.wrapping_add(narrow.wrapping_shl(self.shift as u32)) }
    }
}

fn current_copy(object: u64, memory: &OwnMemory) -> Option<u64> {
    let mark = if object == 0 { 0 } else { memory.word(object)? };
    Some(if mark & FORWARDED == FORWARDED { mark & !FORWARDED } else { object })
}

/// The tables lead to ZGC's variables through a structure of their addresses.
fn zgc_variable(structs: &VmStructs, prefix: char, name: &str) -> Result<usize, UnknownLayout> {
    let owner = format!("{prefix}GlobalsForVMStructs");
    let instance = structs.location(&[&format!("{owner}::_instance_p")], &format!("{owner}*"))?;
    let offset = structs.field(&[&format!("{owner}::_{prefix}{name}")])?.location;
    // SAFETY: the first is a static pointer to a static structure, and the second the offset of a pointer in that.
    Ok(unsafe { read(read::<usize>(instance) + offset) })
}
