//! A library or program: its symbols, its code and its unwind tables. Addresses are those that it was linked at.

use super::cfi::Cfi;
use super::contents::Contents;
use super::debug_file::{DebugFile, first_matching, mini_debug_file, with_host_debug_file};
use super::extents::with_sizes;
use super::image::Image;
use super::jdk_version::jdk_version;
use super::machine_code::MachineCode;
use super::parts::Elf;
use super::plt::Plt;
use super::symbols::{self, Symbol, Symbols, functions_in};
use crate::processor::UNWINDER;
use crate::processor::generated::MAX_CALL_SIZE;
use object::{Object, ObjectSegment};
use profile::{Builder, Code, CodeKey, Entry, Frame, Function, Kind, Location, LocationId};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub const JVM_LIBRARY: &str = "libjvm.so";
/// The code at a file's entry point, which nothing calls, is no longer than this.
const MAX_ENTRY_SIZE: u64 = 64;

#[derive(Default)]
pub struct Library {
    name: String,
    /// Each segment's range in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    symbols: Symbols,
    plt_symbols: Symbols,
    pub code: MachineCode,
    /// What `may_follow_call` has found.
    return_addresses: FxHashMap<u64, bool>,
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

    /// `None` if it is no ELF file. Code is read from `contents` when it is needed.
    pub fn of_file(name: &str, contents: &Contents, debug_files: &[DebugFile]) -> Option<Self> {
        let file = contents.parts()?;
        let (elf, image) = (Elf::parse(&file).ok()?, Image::of_file(&file));
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        let debug_files = with_host_debug_file(debug_files, elf.build_id().ok().flatten());
        let mut symbols = functions_in(&file)?;
        let is_stripped = elf.symbols().next().is_none();
        let debug_file = is_stripped.then(|| first_matching(&debug_files).or_else(|| mini_debug_file(&elf))).flatten();
        symbols.extend(debug_file.iter().filter_map(functions_in).flatten());
        if elf.dynamic_symbols().next().is_none() {
            symbols.extend(image.iter().flat_map(Image::exported_functions));
        }
        let cfi = Cfi::new(Some(&elf), image.as_ref(), Box::new(move || first_matching(&debug_files)));
        let code = image.as_ref().map(|image| MachineCode::in_file(image, contents.clone())).unwrap_or_default();
        let mut library = Self {
            segments: segments.collect(),
            entry: elf.entry(),
            build_id: elf.build_id().ok().flatten().map(Vec::from),
            jdk_version: (name == JVM_LIBRARY).then(|| jdk_version(&elf, contents)).flatten(),
            symbols: Symbols::new(with_sizes(symbols, image.as_ref(), &code, &cfi), ""),
            code,
            cfi,
            ..Self::missing(name.into())
        };
        if let Some(image) = &image {
            library.add_plt(image, Some(&elf));
        }
        Some(library)
    }

    /// From a process's memory, which has the names of the exported functions only.
    pub fn of_copy(name: &str, image: &Image) -> Self {
        let loaded = image.segments.iter().filter(|segment| segment.is_loaded());
        let debug_files = with_host_debug_file(&[], image.build_id());
        let debug_file = first_matching(&debug_files);
        let mut symbols = image.exported_functions();
        symbols.extend(debug_file.iter().filter_map(functions_in).flatten());
        let code = MachineCode::of(image.code().map(|(address, code)| (address, code.into())));
        let cfi = Cfi::new(None, Some(image), Box::new(move || first_matching(&debug_files)));
        let mut library = Self {
            segments: loaded.map(|it| (it.file_offset..it.file_offset.saturating_add(it.size), it.address)).collect(),
            entry: image.header.entry,
            build_id: image.build_id().map(Vec::from),
            symbols: Symbols::new(with_sizes(symbols, Some(image), &code, &cfi), ""),
            code,
            cfi,
            is_copy: true,
            ..Self::missing(name.into())
        };
        library.add_plt(image, None);
        library
    }

    fn add_plt(&mut self, image: &Image, elf: Option<&Elf>) {
        Plt { symbols: self.plt_symbols, frameless: self.cfi.frameless } = Plt::of(image, elf, &self.symbols);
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

    /// False if the code that ends at `address` is known, and is no call.
    pub fn may_follow_call(&mut self, address: u64) -> bool {
        *self.return_addresses.entry(address).or_insert_with(|| {
            let code = self.code.before(address, MAX_CALL_SIZE);
            code.is_none_or(|code| UNWINDER.is_some_and(|unwinder| unwinder.call_ending(&code).is_some()))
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
        let Symbol { start, .. } = self.symbols.around(address).or_else(|| self.plt_symbols.around(address))?;
        (start == address).then(|| self.frame(address, builder))
    }

    fn frame(&mut self, address: u64, builder: &mut Builder) -> Frame {
        let kind = if self.name == JVM_LIBRARY { Kind::Jvm } else { Kind::Native };
        let symbol = self.symbols.around(address).or_else(|| self.plt_symbols.around(address));
        self.has_unnamed_frames |= symbol.is_none();
        let name = self.names.entry(symbol.as_ref().map(|symbol| symbol.start)).or_insert_with(|| {
            symbol.map_or_else(|| format!("[{}]", self.name), |symbol| symbols::readable(symbol.name))
        });
        builder.frame(Function { name: name.clone(), parameters: String::new(), library: self.name.clone() }, kind)
    }

    pub fn jdk_version(&self) -> Option<String> {
        self.jdk_version.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::super::parts::Parts;
    use super::*;
    use std::os::unix::fs::FileExt;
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
        let on_disk = tempfile::tempfile().unwrap();
        on_disk.write_all_at(&bytes, 0).unwrap();
        let open = Contents::open(on_disk.try_clone().unwrap()).unwrap();
        assert!(open.parts().unwrap().within(0..u64::MAX).map(|(_, part)| part.len()).sum::<usize>() < bytes.len() / 2);
        let [file, mut open] =
            [Contents::Read(bytes.clone().into()), open].map(|it| Library::of_file("libc", &it, &[]).unwrap());
        let (offsets, start) = file.segments.iter().rfind(|(_, start)| *start <= getpid).unwrap();
        let offset = (getpid - start + offsets.start) as usize;
        for library in [&file, &open, &copy] {
            assert_eq!((library.symbols.at(getpid), library.address_of(offset as u64)), (Some("getpid"), getpid));
            assert_eq!(library.code.before(getpid, 8).unwrap(), &bytes[offset - 8..offset]);
            let lengths = [*start, start + 3, u64::MAX].map(|at| library.code.before(at, 8).map(|code| code.len()));
            assert_eq!(lengths, [None, Some(3), None]);
        }

        // The code of a file that has been cut short or overwritten is no longer known.
        let copied = open.code.in_memory();
        on_disk.set_len(offset as u64).unwrap();
        assert_eq!((open.code.before(getpid, 8), open.symbols.at(getpid)), (None, Some("getpid")));
        assert!(open.may_follow_call(getpid));
        assert_eq!(copied.around(getpid, 8).unwrap(), (bytes[offset - 8..offset + 8].into(), 8));
    }

    #[test]
    fn damaged_headers_and_tables_do_not_panic() {
        let mut bytes = libc().0;
        let whole = Parts::whole(bytes.clone().into());
        let image = Image::of_file(&whole).unwrap();
        let dynamic = *image.of_kind(libc::PT_DYNAMIC).next().unwrap().0;
        let places = (16..image.header.table.end).chain(dynamic.file_offset..dynamic.file_offset + dynamic.size);
        let mut read = 0;
        for at in places.step_by(40).map(|at| at as usize) {
            let sound = bytes[at..at + 8].to_vec();
            bytes[at..at + 8].fill(0xff);
            let damaged = Parts::whole(bytes.clone().into());
            read += usize::from(Image::of_file(&damaged).is_some_and(|it| !Library::of_copy("", &it).is_missing()));
            bytes[at..at + 8].copy_from_slice(&sound);
        }
        assert!(read > 10, "{read}");
    }
}
