//! Reads methods from HotSpot's `InstanceKlass`, and finds the versions of a class that redefinitions have replaced.

use super::line_table;
use super::vm_structs::{UnknownLayout, VmStructs, require};
use crate::os::own_memory::OwnMemory;
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wire::code::text::from_modified_utf8;
use wire::code::{ClassMethod, Span};

const WORD: usize = size_of::<usize>();
const HAS_LINE_TABLE: u32 = 1;
/// A class file holds no more. HotSpot adds a few of its own.
const MAX_METHODS: u32 = 1 << 17;
/// A line takes up to seven bytes, and a method has up to 65,535.
const MAX_LINE_TABLE: usize = 512 << 10;
const MAX_VERSIONS: usize = 256;

pub(super) trait Memory {
    fn slice(&self, address: usize, length: usize) -> Option<Cow<'static, [u8]>>;

    fn array<const N: usize>(&self, address: usize, offset: usize) -> Option<[u8; N]> {
        (*self.slice(address.wrapping_add(offset), N)?).try_into().ok()
    }

    fn pointer(&self, address: usize, offset: usize) -> Option<usize> {
        self.array(address, offset).map(usize::from_ne_bytes)
    }
}

/// Memory that stays, and so is read in place.
pub(super) struct Held(());

impl Held {
    /// # Safety
    /// It is used only on an `InstanceKlass` whose methods stay for as long as anything that was read.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Held {
    #[inline]
    fn slice(&self, address: usize, length: usize) -> Option<Cow<'static, [u8]>> {
        // SAFETY: the promise that `new` was given.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, length) }.into())
    }
}

impl Memory for OwnMemory {
    fn slice(&self, address: usize, length: usize) -> Option<Cow<'static, [u8]>> {
        let bytes = self.read(address as u64..address.checked_add(length)? as u64);
        (bytes.len() == length).then(|| bytes.into())
    }
}

pub(super) struct EarlierVersion {
    /// `None` if it is not known.
    pub source_file: Option<Cow<'static, str>>,
    pub methods: Vec<ClassMethod<'static>>,
}

/// Offsets within HotSpot's structures, and the sizes of those that have data after them.
pub(super) struct ClassLayout {
    /// For each word of an `InstanceKlass`, whether it has been seen to hold something other than an earlier version.
    is_no_link: Box<[AtomicBool]>,
    methods: usize,
    klass_name: usize,
    klass_pool: usize,
    array_length: usize,
    array_data: usize,
    const_method: usize,
    const_method_size: usize,
    total_words: usize,
    constants: usize,
    flags: usize,
    flags_are_wide: bool,
    code_size: usize,
    name_index: usize,
    descriptor_index: usize,
    pool_size: usize,
    pool_holder: usize,
    /// Up to JDK 14 the class has it instead, and a redefinition overwrites that.
    pool_source_index: Option<usize>,
    symbol_length: usize,
    symbol_body: usize,
    lines_avoid_zero: bool,
}

impl ClassLayout {
    pub fn new(structs: &VmStructs, feature: u32) -> Result<Self, UnknownLayout> {
        let in_const_method = |name, type_name, width| structs.offset_in("ConstMethod", &[name], type_name, width);
        let wide_flags = in_const_method("ConstMethod::_flags._flags", "u4", 4);
        let symbol_length = structs.field(&["Symbol::_length"])?;
        require(matches!(symbol_length.type_name, "u2" | "unsigned short"), "a symbol's length is not 16 bits wide")?;
        Ok(Self {
            is_no_link: (0..structs.size("InstanceKlass")? / WORD).map(|_| AtomicBool::new(false)).collect(),
            klass_name: structs.location(&["Klass::_name"], "Symbol*")?,
            klass_pool: structs.location(&["InstanceKlass::_constants"], "ConstantPool*")?,
            methods: structs.location(&["InstanceKlass::_methods"], "Array<Method*>*")?,
            array_length: structs.location(&["Array<int>::_length"], "int")?,
            array_data: structs.field(&["Array<Method*>::_data"])?.location,
            const_method: structs.offset_in("Method", &["Method::_constMethod"], "ConstMethod*", WORD)?,
            const_method_size: structs.size("ConstMethod")?,
            total_words: in_const_method("ConstMethod::_constMethod_size", "int", 4)?,
            constants: in_const_method("ConstMethod::_constants", "ConstantPool*", WORD)?,
            flags_are_wide: wide_flags.is_ok(),
            flags: wide_flags.or_else(|_| in_const_method("ConstMethod::_flags", "u2", 2))?,
            code_size: in_const_method("ConstMethod::_code_size", "u2", 2)?,
            name_index: in_const_method("ConstMethod::_name_index", "u2", 2)?,
            descriptor_index: in_const_method("ConstMethod::_signature_index", "u2", 2)?,
            pool_size: structs.size("ConstantPool")?,
            pool_holder: structs.location(&["ConstantPool::_pool_holder"], "InstanceKlass*")?,
            pool_source_index: structs.location(&["ConstantPool::_source_file_name_index"], "u2").ok(),
            symbol_length: symbol_length.location,
            symbol_body: structs.field(&["Symbol::_body"])?.location,
            lines_avoid_zero: feature >= 20,
        })
    }

    /// With a `holder`, it fails unless each method says that it is of that class.
    pub fn methods(
        &self,
        klass: usize,
        holder: Option<usize>,
        memory: &impl Memory,
    ) -> Option<Vec<ClassMethod<'static>>> {
        let array = memory.pointer(klass, self.methods)?;
        let count = memory.array(array, self.array_length).map(u32::from_ne_bytes).filter(|&it| it <= MAX_METHODS)?;
        let mut methods = Vec::with_capacity(count as usize);
        for index in 0..count as usize {
            methods.push(self.method(memory.pointer(array, self.array_data + index * WORD)?, holder, memory)?);
        }
        Some(methods)
    }

    /// HotSpot keeps a replaced version while any frame or compiled code uses it, and a collection may free it at any time.
    pub fn earlier_versions(&self, klass: usize, memory: &OwnMemory) -> Vec<EarlierVersion> {
        let read = |version: usize| {
            let source_file = self.pool_source_index.and_then(|field| {
                let pool = memory.pointer(version, self.klass_pool)?;
                let index = memory.array(pool, field).map(u16::from_ne_bytes).filter(|&index| index != 0)?;
                self.symbol(pool, index, memory)
            });
            Some((version, EarlierVersion { source_file, methods: self.methods(version, Some(klass), memory)? }))
        };
        let copies: Vec<_> = self.linked_versions(klass, memory).into_iter().filter_map(read).collect();
        // A version is unlinked before it is freed, so one that is still linked was whole as it was read.
        let linked = if copies.is_empty() { Vec::new() } else { self.linked_versions(klass, memory) };
        copies.into_iter().filter(|(version, _)| linked.contains(version)).map(|(_, copy)| copy).collect()
    }

    /// The words that may lead to an earlier version, each with its index. A redefinition of `Object` counts as one of
    /// every class, so this must soon be empty for a class that has none.
    pub fn possible_links(&self, version: usize, memory: &impl Memory) -> Vec<(usize, usize)> {
        let bytes = memory.slice(version, self.is_no_link.len() * WORD).unwrap_or_default();
        let words = bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).enumerate();
        words.filter(|&(index, word)| word != 0 && word != version && !self.is_no_link[index].load(Relaxed)).collect()
    }

    /// No JDK exports the field that links each version to the one before, so every word is tried. A version has the
    /// same name, and a constant pool that still names `klass` as its holder.
    fn linked_versions(&self, klass: usize, memory: &OwnMemory) -> Vec<usize> {
        let (mut found, mut searched) = (vec![klass], 0);
        let name = memory.pointer(klass, self.klass_name);
        while searched < found.len().min(MAX_VERSIONS) {
            for (index, other) in self.possible_links(found[searched], memory) {
                let holder = || memory.pointer(memory.pointer(other, self.klass_pool)?, self.pool_holder);
                if memory.pointer(other, self.klass_name) == name && holder() == Some(klass) {
                    found.extend((!found.contains(&other)).then_some(other));
                // Otherwise it may have been a version that has just been unlinked and freed.
                } else if searched == 0 && memory.pointer(klass, index * WORD) == Some(other) {
                    self.is_no_link[index].store(true, Relaxed);
                }
            }
            searched += 1;
        }
        found.split_off(1)
    }

    /// The bytecodes and then the line table follow the `ConstMethod`, within its size.
    fn method(&self, method: usize, holder: Option<usize>, memory: &impl Memory) -> Option<ClassMethod<'static>> {
        let const_method = memory.pointer(method, self.const_method)?;
        let short = |field| memory.array(const_method, field).map(u16::from_ne_bytes);
        let int = |field| memory.array(const_method, field).map(u32::from_ne_bytes);
        let pool = memory.pointer(const_method, self.constants)?;
        if holder.is_some() && memory.pointer(pool, self.pool_holder) != holder {
            return None;
        }
        let (start, size) = (const_method + self.const_method_size, short(self.code_size)?);
        let flags = if self.flags_are_wide { int(self.flags)? } else { short(self.flags)?.into() };
        let (table, end) = (start + usize::from(size), const_method + int(self.total_words)? as usize * WORD);
        let length = if flags & HAS_LINE_TABLE == 0 { 0 } else { end.saturating_sub(table).min(MAX_LINE_TABLE) };
        Some(ClassMethod {
            address: method as u64,
            bytecodes: Span { start: start as u64, size: size.into() },
            name: self.symbol(pool, short(self.name_index)?, memory)?,
            descriptor: self.symbol(pool, short(self.descriptor_index)?, memory)?,
            lines: line_table::decode(&memory.slice(table, length)?, self.lines_avoid_zero).collect(),
        })
    }

    /// The entries follow the pool, and older JDKs use their lowest bit as a tag.
    fn symbol(&self, pool: usize, index: u16, memory: &impl Memory) -> Option<Cow<'static, str>> {
        let symbol = memory.pointer(pool, self.pool_size + usize::from(index) * WORD)? & !1;
        let length = memory.array(symbol, self.symbol_length).map(u16::from_ne_bytes)?;
        Some(match memory.slice(symbol + self.symbol_body, length.into())? {
            Cow::Borrowed(bytes) => from_modified_utf8(bytes),
            Cow::Owned(bytes) => from_modified_utf8(&bytes).into_owned().into(),
        })
    }
}
