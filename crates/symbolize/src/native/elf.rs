//! A library or program: its symbols, its code and its unwind tables. Addresses are those that it was linked at.

use super::cfi::Cfi;
use super::debug_file::{DebugFile, debug_functions, first_matching, mini_debug_functions, with_host_debug_file};
use super::extents::with_sizes;
use super::image::Image;
use super::jdk_version::jdk_version;
use super::plt::Plt;
use super::symbols::{self, Symbols};
use object::{Object, ObjectSegment};
use profile::{Builder, Code, CodeKey, Entry, Frame, Function, Kind, Location, LocationId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

pub const JVM_LIBRARY: &str = "libjvm.so";
/// The code at a file's entry point, which nothing calls, is no longer than this.
const MAX_ENTRY_SIZE: u64 = 64;
/// A larger file is mostly debug information, which is not worth keeping to save a copy of its code.
const MAX_SHARED_FILE: usize = 32 << 20;

#[derive(Default)]
pub struct Library {
    name: String,
    /// Each segment's range in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    symbols: Symbols,
    /// The executable segments, each with its address.
    machine_code: Vec<(u64, Range<usize>)>,
    /// What those are ranges of.
    bytes: Rc<Vec<u8>>,
    /// The functions' readable names, by the start of their symbols.
    names: FxHashMap<Option<u64>, String>,
    pub cfi: Cfi,
    key: CodeKey,
    build_id: Option<Vec<u8>>,
    is_copy: bool,
    has_unnamed_frames: bool,
    jdk_version: Option<String>,
}

impl Library {
    pub fn missing(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// `None` if the bytes are no ELF file.
    pub fn of_file(name: &str, file: Rc<Vec<u8>>, debug_files: &[DebugFile]) -> Option<Self> {
        let bytes = &file[..];
        let (elf, image) = (object::File::parse(bytes).ok()?, Image::of_file(bytes));
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        let debug_files = with_host_debug_file(debug_files, elf.build_id().ok().flatten());
        let mut symbols = symbols::functions_in(bytes)?;
        if elf.symbols().next().is_none() {
            symbols.extend(debug_functions(&debug_files).or_else(|| mini_debug_functions(&elf)).unwrap_or_default());
        }
        if elf.dynamic_symbols().next().is_none() {
            symbols.extend(image.iter().flat_map(Image::exported_functions));
        }
        let cfi = Cfi::new(Some(&elf), image.as_ref(), Box::new(move || first_matching(&debug_files)));
        let mut library = Self {
            segments: segments.collect(),
            entry: elf.entry(),
            build_id: elf.build_id().ok().flatten().map(Vec::from),
            jdk_version: (name == JVM_LIBRARY).then(|| jdk_version(&elf)).flatten(),
            symbols: Symbols::new(with_sizes(symbols, image.as_ref(), &cfi)),
            cfi,
            ..Self::missing(name.into())
        };
        if let Some(image) = &image {
            library.add_plt(image, Some(&elf));
            let offset = |byte: *const u8| byte.addr() - bytes.as_ptr().addr();
            let range = |code: &[u8]| offset(code.as_ptr())..offset(code.as_ptr_range().end);
            library.machine_code = image.code().map(|(address, code)| (address, range(code))).collect();
            library.bytes = Rc::clone(&file);
            if bytes.len() > MAX_SHARED_FILE {
                library.copy_code(image);
            }
        }
        Some(library)
    }

    /// From a process's memory, which has the names of the exported functions only.
    pub fn of_copy(name: &str, image: &Image) -> Self {
        let loaded = image.segments.iter().filter(|segment| segment.is_loaded());
        let debug_files = with_host_debug_file(&[], image.build_id());
        let symbols = image.exported_functions().into_iter().chain(debug_functions(&debug_files).unwrap_or_default());
        let cfi = Cfi::new(None, Some(image), Box::new(move || first_matching(&debug_files)));
        let mut library = Self {
            segments: loaded.map(|it| (it.file_offset..it.file_offset.saturating_add(it.size), it.address)).collect(),
            entry: image.header.entry,
            build_id: image.build_id().map(Vec::from),
            symbols: Symbols::new(with_sizes(symbols.collect(), Some(image), &cfi)),
            cfi,
            is_copy: true,
            ..Self::missing(name.into())
        };
        library.add_plt(image, None);
        library.copy_code(image);
        library
    }

    fn copy_code(&mut self, image: &Image) {
        let mut bytes = Vec::new();
        self.machine_code.clear();
        for (address, code) in image.code() {
            self.machine_code.push((address, bytes.len()..bytes.len() + code.len()));
            bytes.extend(code);
        }
        self.bytes = bytes.into();
    }

    fn add_plt(&mut self, image: &Image, elf: Option<&object::File>) {
        let plt = Plt::of(image, elf, &self.symbols);
        self.symbols.add(plt.symbols);
        self.cfi.frameless = plt.frameless;
    }

    fn machine_code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.machine_code.iter().map(|(address, range)| (*address, &self.bytes[range.clone()]))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_missing(&self) -> bool {
        self.segments.is_empty()
    }

    /// Whether frames lack names that the file might have had.
    pub fn misses_its_file(&self) -> bool {
        self.is_copy && self.has_unnamed_frames
    }

    pub fn address_of(&self, file_offset: u64) -> u64 {
        let segment = self.segments.iter().find(|(range, _)| range.contains(&file_offset));
        segment.map_or(file_offset, |(range, address)| address.wrapping_add(file_offset - range.start))
    }

    pub fn is_entry(&self, address: u64) -> bool {
        self.entry != 0 && address.wrapping_sub(self.entry) < MAX_ENTRY_SIZE
    }

    /// The machine code that ends at `address`: `length` bytes, or fewer at the start of a segment.
    /// It is empty if the code is not known.
    pub fn code_before(&self, address: u64, length: usize) -> &[u8] {
        let parts = self.machine_code().filter(|(start, _)| *start < address);
        let code = parts.filter_map(|(start, code)| code.get(..(address - start) as usize)).next().unwrap_or_default();
        &code[code.len().saturating_sub(length)..]
    }

    /// The machine code within `reach` bytes of `address`, and how much of it comes before that.
    pub fn code_around(&self, address: u64, reach: usize) -> Option<(&[u8], usize)> {
        self.machine_code().find_map(|(start, code)| {
            let at = usize::try_from(address.checked_sub(start)?).ok().filter(|&at| at < code.len())?;
            Some((&code[at.saturating_sub(reach)..code.len().min(at + reach)], at.min(reach)))
        })
    }

    pub fn location(&mut self, address: u64, builder: &mut Builder) -> LocationId {
        builder.location(self.key, (address, 0), |builder| {
            let code = builder.code_by_key(self.key, |builder| {
                let code = builder.code(Code { name: self.name.clone(), ..Code::default() });
                self.build_id.iter().for_each(|id| builder.push(Entry::BuildId { code, id: id.clone() }));
                code
            });
            Location { code: Some(code), address, frames: vec![self.frame(address, builder)] }
        })
    }

    /// `None` unless a symbol starts there.
    pub fn function_at(&mut self, address: u64, builder: &mut Builder) -> Option<Frame> {
        (self.symbols.around(address)?.start == address).then(|| self.frame(address, builder))
    }

    fn frame(&mut self, address: u64, builder: &mut Builder) -> Frame {
        let kind = if self.name == JVM_LIBRARY { Kind::Jvm } else { Kind::Native };
        let symbol = self.symbols.around(address);
        self.has_unnamed_frames |= symbol.is_none();
        let name = self.names.entry(symbol.map(|symbol| symbol.start)).or_insert_with(|| {
            symbol.map_or_else(|| format!("[{}]", self.name), |symbol| symbols::readable(&symbol.name))
        });
        builder.frame(Function { name: name.clone(), parameters: String::new(), library: self.name.clone() }, kind)
    }

    pub fn jdk_version(&self) -> Option<String> {
        self.jdk_version.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wire::os::libraries;
    use wire::os::library_memory::Memory;

    /// The C library of this process: from its file and from memory, and the linked address of `getpid`.
    fn libc() -> (Vec<u8>, Library, u64) {
        let getpid = libc::getpid as unsafe extern "C" fn() -> _ as usize as u64;
        let mapped = libraries::read("/proc/self".as_ref());
        let mapped = mapped.iter().find(|library| library.presence.code.contains(&getpid)).unwrap();
        let memory = Memory::open().unwrap();
        let loaded = memory.library(mapped).unwrap();
        let read = |it: &Range<u64>| (it.start, memory.read(it.start + loaded.bias, it.end - it.start).unwrap());
        let pieces: Vec<_> = loaded.ranges.iter().map(read).collect();
        let copy = Library::of_copy("libc", &Image::of_copy(&loaded.headers, &pieces, loaded.bias).unwrap());
        (std::fs::read(&mapped.path).unwrap(), copy, getpid - loaded.bias)
    }

    #[test]
    fn a_file_and_its_copy_have_the_same_names_and_code() {
        let (bytes, copy, getpid) = libc();
        let file = Library::of_file("libc", bytes.clone().into(), &[]).unwrap();
        let (offsets, start) = file.segments.iter().rfind(|(_, start)| *start <= getpid).unwrap();
        let offset = (getpid - start + offsets.start) as usize;
        for library in [&file, &copy] {
            assert_eq!((library.symbols.at(getpid), library.address_of(offset as u64)), (Some("getpid"), getpid));
            assert_eq!(library.code_before(getpid, 8), &bytes[offset - 8..offset]);
            assert_eq!([*start, start + 3, u64::MAX].map(|at| library.code_before(at, 8).len()), [0, 3, 0]);
        }
    }

    #[test]
    fn damaged_headers_and_tables_do_not_panic() {
        let mut bytes = libc().0;
        let image = Image::of_file(&bytes).unwrap();
        let dynamic = *image.of_kind(libc::PT_DYNAMIC).next().unwrap().0;
        let places = (16..image.header.table.end).chain(dynamic.file_offset..dynamic.file_offset + dynamic.size);
        let mut read = 0;
        for at in places.step_by(40).map(|at| at as usize) {
            let sound = bytes[at..at + 8].to_vec();
            bytes[at..at + 8].fill(0xff);
            read += usize::from(Image::of_file(&bytes).is_some_and(|it| !Library::of_copy("", &it).is_missing()));
            bytes[at..at + 8].copy_from_slice(&sound);
        }
        assert!(read > 10, "{read}");
    }
}
