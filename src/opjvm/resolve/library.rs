//! Native code: the symbols and unwind tables of ELF files, each read when a sample first needs it.

use super::catalogue::Catalogue;
use super::symbols::{self, Symbol, Symbols};
use crate::profile::Kind;
use crate::terminal;
use anyhow::Result;
use framehop::x86_64::UnwinderX86_64;
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

pub const VDSO: &str = "[vdso]";
/// The code at a file's entry point, which nothing calls, is no longer than this.
const ENTRY_BYTES: u64 = 64;

/// A file as a process mapped it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedFile {
    pub path: PathBuf,
    pub inode: Option<u64>,
}

#[derive(Default)]
pub struct Libraries(FxHashMap<MappedFile, Library>);

impl Libraries {
    pub fn get(&mut self, file: &MappedFile, pid: u32) -> &mut Library {
        if !self.0.contains_key(file) {
            self.0.insert(file.clone(), Library::open(file, pid));
        }
        self.0.get_mut(file).expect("it was just put there")
    }

    /// One message for all the files that had samples and could not be read.
    pub fn complain_of_missing(&self) {
        let missing = self.0.iter().filter(|(_, library)| library.segments.is_empty());
        let mut names: Vec<_> = missing.map(|(_, library)| &*library.name).collect();
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            terminal::complain(format_args!(
                "cannot read {} any more, so functions there have no names and stacks may end there; \
                 if the JVM is in a container, end the recording while it still runs",
                names.join(", ")
            ));
        }
    }
}

/// Addresses are those that the file was linked at. A file that cannot be read has no symbols and no tables.
#[derive(Default)]
pub struct Library {
    name: String,
    /// Each segment's range in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    symbols: Symbols,
    pub unwinder: UnwinderX86_64<Vec<u8>>,
    frames: FxHashMap<u64, u32>,
}

impl Library {
    fn open(file: &MappedFile, pid: u32) -> Self {
        let bytes = if file.path == Path::new(VDSO) { own_vdso() } else { read_mapped(file, pid) };
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(" (deleted)").trim_matches(['[', ']']).into();
        Self { name, ..bytes.and_then(|bytes| Self::parse(&bytes)).unwrap_or_default() }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let elf = object::File::parse(bytes).ok()?;
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (offset..offset.saturating_add(size), segment.address())
        });
        let mut symbols = functions(&elf);
        symbols.extend(separate_functions(&elf).unwrap_or_default());
        let (segments, symbols) = (segments.collect(), Symbols::new(symbols));
        Some(Self { segments, entry: elf.entry(), symbols, unwinder: unwinder(&elf), ..Self::default() })
    }

    pub fn address_of(&self, file_offset: u64) -> u64 {
        let segment = self.segments.iter().find(|(range, _)| range.contains(&file_offset));
        segment.map_or(file_offset, |(range, address)| address.wrapping_add(file_offset - range.start))
    }

    pub fn is_entry(&self, address: u64) -> bool {
        self.entry != 0 && address.wrapping_sub(self.entry) < ENTRY_BYTES
    }

    pub fn frame(&mut self, address: u64, catalogue: &mut Catalogue) -> Result<u32> {
        if let Some(&frame) = self.frames.get(&address) {
            return Ok(frame);
        }
        let kind = if self.name == "libjvm.so" { Kind::Jvm } else { Kind::Native };
        let name = self.symbols.at(address).map_or_else(|| format!("[{}]", self.name), symbols::readable);
        let frame = catalogue.function(kind, &name, &self.name)?;
        self.frames.insert(address, frame);
        Ok(frame)
    }
}

/// The path is the process's own, so in a container, or after an upgrade, ours may lead to another file.
fn read_mapped(file: &MappedFile, pid: u32) -> Option<Vec<u8>> {
    let through_process = Path::new(&format!("/proc/{pid}/root")).join(file.path.strip_prefix("/").ok()?);
    // An overlay file system may put its layer's number into the upper bits.
    let is_it =
        |found: fs::Metadata| found.is_file() && file.inode.is_none_or(|inode| inode as u32 == found.ino() as u32);
    [&through_process, &file.path]
        .into_iter()
        .filter(|path| fs::metadata(path).is_ok_and(is_it))
        .find_map(|path| fs::read(path).ok())
}

/// Every process has the same one, which is in no file.
fn own_vdso() -> Option<Vec<u8>> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let (start, end) = maps.lines().find(|line| line.ends_with(VDSO))?.split(' ').next()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    let mut bytes = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(bytes)
}

/// One without a size is left out: in a stripped file it would lend its name to all that follows.
fn functions(elf: &object::File) -> Vec<Symbol> {
    (elf.symbols().chain(elf.dynamic_symbols()))
        .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined() && symbol.size() > 0)
        .filter_map(|symbol| {
            Some(Symbol { start: symbol.address(), size: symbol.size(), name: symbol.name().ok()?.into() })
        })
        .collect()
}

/// Those of a stripped file, from the distribution's debug package.
fn separate_functions(elf: &object::File) -> Option<Vec<Symbol>> {
    let (first, rest) = elf.build_id().ok()??.split_first().filter(|_| elf.symbols().next().is_none())?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let bytes = fs::read(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug")).ok()?;
    Some(functions(&object::File::parse(&*bytes).ok()?))
}

fn unwinder(elf: &object::File) -> UnwinderX86_64<Vec<u8>> {
    let range = |name| elf.section_by_name(name).map(|it| it.address()..it.address().saturating_add(it.size()));
    let data = |name| Some(elf.section_by_name(name)?.data().ok()?.to_vec());
    let sections = ExplicitModuleSectionInfo {
        text_svma: range(".text"),
        got_svma: range(".got"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: data(".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        ..Default::default()
    };
    let mut unwinder = UnwinderX86_64::new();
    unwinder.add_module(Module::new(String::new(), 0..u64::MAX, 0, sections));
    unwinder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_file_at_the_same_path_is_not_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let inode = file.as_file().metadata().unwrap().ino();
        let read = |inode| read_mapped(&MappedFile { path: file.path().into(), inode }, std::process::id());
        assert_eq!([None, Some(inode), Some(inode + 1)].map(|inode| read(inode).is_some()), [true, true, false]);
    }
}
