//! Reads and changes the addresses that the loader has given the loaded libraries for other libraries' functions.
//!
//! Nothing here allocates.

use libc::{Elf64_Sym, dl_phdr_info};
use rustix::mm::{MprotectFlags, mprotect};
use std::ffi::{OsStr, c_char};
use std::mem::MaybeUninit;
use std::ops::{ControlFlow, Range};
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use wire::os::loader::for_each_object;
pub use wire::os::loader::load_count;

// Tags in the dynamic section.
const DT_PLTRELSZ: u64 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_RELACOUNT: u64 = 0x6fff_fff9;

/// The processor's types of relocation for a pointer among data, for an entry of the GOT, and for one of the PLT's.
const RELOCATION_TYPES: Option<[u32; 3]> = if cfg!(target_arch = "x86_64") {
    Some([1, 6, 7])
} else if cfg!(target_arch = "aarch64") {
    Some([257, 1025, 1026])
} else {
    None
};

#[repr(C)]
struct Relocation {
    offset: u64,
    /// The symbol's index in the upper half, and the type in the lower.
    info: u64,
    addend: i64,
}

/// A program or library that the loader has relocated, and cannot unload while this lives.
pub struct LoadedObject<'a> {
    pub path: &'a OsStr,
    info: &'a dl_phdr_info,
    /// Tags and their values.
    dynamic: &'a [[u64; 2]],
    symbols: *const Elf64_Sym,
    strings: *const c_char,
}

/// One place in an object that holds a symbol's address.
pub struct Import<'a> {
    object: &'a LoadedObject<'a>,
    relocation: &'a Relocation,
    symbol: &'a Elf64_Sym,
}

/// Visits all objects, with the loader's lock held, and returns its count of loads. It visits none, and returns `None`, if
/// one has been added meanwhile: the loader lists an object before it has relocated it.
pub fn for_each_settled_object(mut visit: impl FnMut(&LoadedObject)) -> Option<u64> {
    let (count, mut is_settled) = (load_count(), true);
    // SAFETY: the call only fills the structure in. It waits for a lock that a `dlopen` holds from its start to its end.
    unsafe { libc::dladdr(std::ptr::null(), MaybeUninit::uninit().as_mut_ptr()) };
    for_each_object(|path, info| {
        is_settled = info.dlpi_adds == count;
        if !is_settled {
            return ControlFlow::Break(());
        }
        LoadedObject::new(path, info).inspect(&mut visit);
        ControlFlow::Continue(())
    });
    is_settled.then_some(count)
}

/// The variables of the object that has one at this address.
pub fn writable_segment_at(address: usize) -> Option<Range<usize>> {
    let mut found = None;
    for_each_object(|_, info| {
        found = segment_at(info, address, libc::PF_W);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

fn segment_at(info: &dl_phdr_info, address: usize, rights: u32) -> Option<Range<usize>> {
    let is_it = |(kind, flags, at): &(u32, u32, Range<usize>)| {
        *kind == libc::PT_LOAD && flags & rights == rights && at.contains(&address)
    };
    segments(info).find(is_it).map(|(.., at)| at)
}

fn segments(info: &dl_phdr_info) -> impl Iterator<Item = (u32, u32, Range<usize>)> {
    // SAFETY: the loader describes a mapped object.
    unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) }.iter().map(|it| {
        let start = info.dlpi_addr.wrapping_add(it.p_vaddr) as usize;
        (it.p_type, it.p_flags, start..start + it.p_memsz as usize)
    })
}

impl<'a> LoadedObject<'a> {
    fn new(path: &'a OsStr, info: &'a dl_phdr_info) -> Option<Self> {
        let (.., section) =
            segments(info).find(|(kind, ..)| *kind == libc::PT_DYNAMIC && RELOCATION_TYPES.is_some())?;
        // SAFETY: the segment is mapped, and holds pairs of words.
        let dynamic = unsafe { slice::from_raw_parts(section.start as *const [u64; 2], section.len() / 16) };
        let object = Self { path, info, dynamic, symbols: std::ptr::null(), strings: std::ptr::null() };
        Some(Self { symbols: object.table(DT_SYMTAB)?, strings: object.table(DT_STRTAB)?, ..object })
    }

    pub fn load_count(&self) -> u64 {
        self.info.dlpi_adds
    }

    pub fn contains(&self, address: usize) -> bool {
        self.has_at(address, 0)
    }

    fn has_at(&self, address: usize, rights: u32) -> bool {
        segment_at(self.info, address, rights).is_some()
    }

    pub fn is_loader(&self) -> bool {
        self.defines(b"_r_debug") && self.defines(b"__tls_get_addr")
    }

    fn value(&self, tag: u64) -> Option<u64> {
        self.dynamic.iter().take_while(|[tag, _]| *tag != 0).find(|entry| entry[0] == tag).map(|[_, value]| *value)
    }

    /// glibc adds the object's address to such a value, unless the section is read-only.
    fn table<T>(&self, tag: u64) -> Option<*const T> {
        let value = self.value(tag)?;
        let mut addresses = [value, value.wrapping_add(self.info.dlpi_addr)].into_iter();
        addresses.find(|&address| self.contains(address as usize)).map(|address| address as *const T)
    }

    fn relocations(&self, table: u64, size: u64) -> &'a [Relocation] {
        let count = self.value(size).unwrap_or(0) as usize / size_of::<Relocation>();
        // SAFETY: the loader has worked through the same table.
        self.table(table).map_or(&[], |start| unsafe { slice::from_raw_parts(start, count) })
    }

    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        // Those without a symbol come first, and are nearly all.
        let relative = self.value(DT_RELACOUNT).unwrap_or(0) as usize;
        let all =
            self.relocations(DT_RELA, DT_RELASZ).iter().skip(relative).chain(self.relocations(DT_JMPREL, DT_PLTRELSZ));
        let is_address =
            |it: &&Relocation| it.addend == 0 && RELOCATION_TYPES.is_some_and(|all| all.contains(&(it.info as u32)));
        all.filter(is_address)
            .map(|relocation| Import { object: self, relocation, symbol: self.symbol((relocation.info >> 32) as u32) })
            // Such a symbol's address is this program's own stub, so a hook that called it would call itself.
            .filter(|import| import.is_defined_here() || import.symbol.st_value == 0)
    }

    fn symbol(&self, index: u32) -> &'a Elf64_Sym {
        // SAFETY: each index is from the object's own relocations or hash table.
        unsafe { &*self.symbols.add(index as usize) }
    }

    fn is_named(&self, symbol: &Elf64_Sym, name: &[u8]) -> bool {
        // SAFETY: the string ends with a NUL, and the comparison ends there at the latest.
        let byte = |at: usize| unsafe { *self.strings.add(symbol.st_name as usize + at).cast::<u8>() };
        name.iter().chain(&[0]).enumerate().all(|(at, &wanted)| byte(at) == wanted)
    }

    /// Whether it exports such a symbol.
    pub fn defines(&self, name: &[u8]) -> bool {
        let is_it = |index: u32| self.symbol(index).st_shndx != 0 && self.is_named(self.symbol(index), name);
        let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
            // SAFETY: the second word of the older table is the number of symbols.
            return self.table::<u32>(DT_HASH).is_some_and(|table| (0..unsafe { *table.add(1) }).any(is_it));
        };
        // SAFETY: the table has four numbers, a filter of 64-bit words, the buckets, and a word for each hashed symbol,
        // whose lowest bit ends a bucket's chain.
        let word = |index: u32| unsafe { *table.add(index as usize) };
        let (bucket_count, first_hashed, buckets) = (word(0), word(1), 4 + 2 * word(2));
        let hash = name.iter().fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let first = hash.checked_rem(bucket_count).map(|bucket| word(buckets + bucket)).filter(|&index| index != 0);
        let next = |&index: &u32| (word(buckets + bucket_count + index - first_hashed) & 1 == 0).then_some(index + 1);
        std::iter::successors(first, next).any(is_it)
    }
}

impl Import<'_> {
    pub fn is_called(&self, name: &[u8]) -> bool {
        self.object.is_named(self.symbol, name)
    }

    pub fn is_defined_here(&self) -> bool {
        self.symbol.st_shndx != 0
    }

    /// It is no variable, which the library itself may change.
    pub fn is_call(&self) -> bool {
        RELOCATION_TYPES.is_some_and(|[in_data, ..]| self.relocation.info as u32 != in_data)
    }

    /// Until its first call, it may lead to a stub in its own object.
    pub fn is_lazy(&self) -> bool {
        RELOCATION_TYPES.is_some_and(|[.., of_plt]| self.relocation.info as u32 == of_plt)
    }

    /// `None` for one in the midst of code or of a packed structure.
    fn place(&self) -> Option<&AtomicUsize> {
        let address = self.object.info.dlpi_addr.wrapping_add(self.relocation.offset) as usize;
        // SAFETY: it is an aligned word of the object's.
        (address.is_multiple_of(8) && self.object.has_at(address, libc::PF_W))
            .then(|| unsafe { AtomicUsize::from_ptr(address as _) })
    }

    pub fn target(&self) -> usize {
        self.place().map_or(0, |place| place.load(SeqCst))
    }

    /// Returns whether it held `old`, and now holds `new`. The page's protection ends as it was, since another tool may
    /// have made it writable for good.
    pub fn replace(&self, old: usize, new: usize) -> bool {
        let Some(place) = self.place().filter(|place| place.load(SeqCst) == old) else { return false };
        let (size, Some(was_writable)) = (rustix::param::page_size(), is_writable(place)) else { return false };
        // SAFETY: the page holds data that the loader has made read-only, and stays readable.
        let protect = |rights| unsafe { mprotect((place.as_ptr() as usize / size * size) as _, size, rights) }.is_ok();
        if !was_writable && !protect(MprotectFlags::READ | MprotectFlags::WRITE) {
            return false;
        }
        let is_replaced = place.compare_exchange(old, new, SeqCst, SeqCst).is_ok();
        if !was_writable {
            protect(MprotectFlags::READ);
        }
        is_replaced
    }
}

/// Has the kernel add 0 to it, which fails where a write would fault. `None` if a sandbox has refused that.
fn is_writable(word: &AtomicUsize) -> Option<bool> {
    let (address, add_nothing) = (word.as_ptr(), libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0));
    let operation = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the addition is atomic, and nobody waits on this word.
    let has_added =
        unsafe { libc::syscall(libc::SYS_futex, address, operation, 0, 0_usize, address, add_nothing) } >= 0;
    (has_added || std::io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)).then_some(has_added)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_c_library_defines_malloc_and_this_program_imports_it() {
        let (mut definers, mut loaders, mut targets) = (Vec::new(), 0, Vec::new());
        let mut visit = |object: &LoadedObject| {
            loaders += u32::from(object.is_loader());
            definers.extend(object.defines(b"gnu_get_libc_version").then(|| object.defines(b"malloc")));
            assert!(!object.defines(b"mallo"));
            if object.contains(is_writable as *const () as usize) {
                targets.extend(object.imports().filter(|it| it.is_called(b"malloc")).map(|it| it.target()));
            }
        };
        while for_each_settled_object(&mut visit).is_none() {}
        assert_eq!((definers, loaders), (vec![true], 1));
        assert!(targets.contains(&(libc::malloc as *const () as usize)), "{targets:x?}");
    }

    #[test]
    fn a_constant_is_not_writable() {
        static CONSTANT: usize = 7;
        // SAFETY: nothing but the kernel's check touches it.
        let constant = unsafe { AtomicUsize::from_ptr((&raw const CONSTANT).cast_mut()) };
        assert_eq!([constant, &AtomicUsize::new(7)].map(is_writable), [Some(false), Some(true)]);
    }
}
