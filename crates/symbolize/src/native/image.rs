//! A library as the dynamic loader sees it. That is all that a copy from memory has, or a file without sections.

use super::parts::Parts;
use super::symbols::{self, Symbol};
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID, Rela64, STT_FUNC, STT_GNU_IFUNC, Sym64};
use object::read::elf::{GnuHashTable, HashTable, NoteIterator, Sym};
use object::{NativeEndian, ReadRef};
use std::ffi::CStr;
use wire::format::elf::{self, Dynamic, Header, Segment};

type Elf = FileHeader64<NativeEndian>;

/// Real libraries have about a dozen.
const MAX_SEGMENTS: usize = 256;
/// It bounds the search for a name's end.
const MAX_NAME_SIZE: usize = 16 << 10;

pub struct Image<'a> {
    pub header: Header,
    pub segments: Vec<Segment>,
    /// Each with its linked address. Parts of the segments may be missing.
    pieces: Vec<(u64, &'a [u8])>,
    bias: u64,
}

/// What the loader fills a word with.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Symbol(&'a str),
    /// A place in this library: a function, or the one that chooses a function for this processor.
    Own(u64),
}

impl<'a> Image<'a> {
    pub fn of_file(file: &'a Parts) -> Option<Self> {
        let header = Header::decode(file.read_bytes_at(0, elf::HEADER_SIZE as u64).ok()?)?;
        let table = file.read_bytes_at(header.table.start, header.table.end.checked_sub(header.table.start)?);
        let segments = segments(table.ok()?)?;
        let is_in_file = |it: &Segment| it.file_offset.checked_add(it.size).is_some_and(|end| end <= file.file_size);
        let loaded = segments.iter().filter(|segment| segment.is_loaded() && is_in_file(segment));
        // Segments may share a few bytes of the file. Many that share them all would each be copied.
        (loaded.clone().map(|segment| segment.size).sum::<u64>() <= 2 * file.file_size).then_some(())?;
        let pieces = loaded.flat_map(|it| {
            let pieces = file.within(it.file_offset..it.file_offset + it.size);
            pieces.map(|(offset, bytes)| (it.address.wrapping_add(offset - it.file_offset), bytes))
        });
        Some(Self { header, pieces: pieces.collect(), segments, bias: 0 })
    }

    /// `headers` is the ELF header, and straight after it the program headers.
    pub fn of_copy(headers: &[u8], pieces: &'a [(u64, Vec<u8>)], bias: u64) -> Option<Self> {
        let (header, segments) = (Header::decode(headers)?, segments(headers.get(elf::HEADER_SIZE..)?)?);
        Some(Self { header, segments, pieces: pieces.iter().map(|(at, bytes)| (*at, &bytes[..])).collect(), bias })
    }

    pub fn size(&self) -> usize {
        self.pieces.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    /// As far as they go without a gap.
    pub fn bytes_from(&self, address: u64) -> &'a [u8] {
        let within = |&(start, bytes): &(u64, &'a [u8])| bytes.get(address.checked_sub(start)? as usize..);
        self.pieces.iter().filter_map(within).find(|bytes| !bytes.is_empty()).unwrap_or_default()
    }

    /// The segments of one type, each with its bytes.
    pub fn of_kind(&self, kind: u32) -> impl Iterator<Item = (&Segment, &'a [u8])> {
        let segments = self.segments.iter().filter(move |segment| segment.kind == kind);
        segments.filter_map(|it| Some((it, self.bytes_from(it.address).get(..it.size as usize)?)))
    }

    /// What there is of the executable segments, each part with its address.
    pub fn code(&self) -> impl Iterator<Item = (u64, &'a [u8])> {
        self.segments.iter().filter(|segment| segment.is_code()).flat_map(|segment| {
            self.pieces.iter().filter_map(|&(at, bytes)| {
                let start = at.max(segment.address);
                let end = at.checked_add(bytes.len() as u64)?.min(segment.addresses().end);
                (start < end).then(|| (start, &bytes[(start - at) as usize..(end - at) as usize]))
            })
        })
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        let notes = |(segment, bytes): (&Segment, _)| NoteIterator::<Elf>::new(NativeEndian, segment.alignment, bytes);
        let mut notes = self.of_kind(libc::PT_NOTE).flat_map(notes).flat_map(|notes| notes.map_while(Result::ok));
        let note = notes.find(|note| note.name() == ELF_NOTE_GNU && note.n_type(NativeEndian) == NT_GNU_BUILD_ID)?;
        Some(note.desc())
    }

    pub fn exported_functions(&self) -> Vec<Symbol<'a>> {
        // Only a hash table tells how many symbols there are.
        let gnu = GnuHashTable::<Elf>::parse(NativeEndian, self.table(elf::DT_GNU_HASH)).ok();
        let old = || Some(HashTable::<Elf>::parse(NativeEndian, self.table(elf::DT_HASH)).ok()?.symbol_table_length());
        let count = gnu.and_then(|table| table.symbol_table_length(NativeEndian)).or_else(old).unwrap_or(0);
        let names = self.table(elf::DT_STRTAB);
        let functions = (records::<Sym64<NativeEndian>>(self.table(elf::DT_SYMTAB)).iter().take(count as usize))
            .filter(|symbol| [STT_FUNC, STT_GNU_IFUNC].contains(&symbol.st_type()))
            .filter(|symbol| !symbol.is_undefined(NativeEndian))
            .filter_map(|symbol| {
                let (start, size) = (symbol.st_value(NativeEndian), symbol.st_size(NativeEndian));
                Some((start, size, name(symbol, names)?.as_bytes()))
            });
        symbols::bounded(functions, self.size())
    }

    /// The words that a table of relocations fills, by their addresses. The tags are of its address and its size.
    pub fn relocations(&self, address: u64, size: u64) -> impl Iterator<Item = (u64, Target<'a>)> + use<'a> {
        let table = self.table(address).get(..self.dynamic().value(size).unwrap_or(0) as usize).unwrap_or_default();
        let (symbols, names) = (records(self.table(elf::DT_SYMTAB)), self.table(elf::DT_STRTAB));
        records::<Rela64<NativeEndian>>(table).iter().filter_map(move |relocation| {
            let target = match relocation.r_sym(NativeEndian, false) {
                0 => Target::Own(relocation.r_addend.get(NativeEndian) as u64),
                index => Target::Symbol(name(symbols.get(index as usize)?, names)?),
            };
            Some((relocation.r_offset.get(NativeEndian), target))
        })
    }

    fn dynamic(&self) -> Dynamic<'a> {
        Dynamic { bytes: self.of_kind(libc::PT_DYNAMIC).next().map_or(&[], |(_, bytes)| bytes), bias: self.bias }
    }

    /// From its start on, since its end is not always told.
    fn table(&self, tag: u64) -> &'a [u8] {
        self.dynamic().address(tag).map_or(&[], |address| self.bytes_from(address))
    }
}

/// `None` if there are too many, or if loaded ones overlap, as no linker's do.
fn segments(table: &[u8]) -> Option<Vec<Segment>> {
    let segments = Some(Segment::decode_table(table)).filter(|segments| segments.len() <= MAX_SEGMENTS)?;
    let mut loaded: Vec<_> = segments.iter().filter(|segment| segment.is_loaded()).map(Segment::addresses).collect();
    loaded.sort_unstable_by_key(|range| range.start);
    loaded.windows(2).all(|pair| pair[0].end <= pair[1].start).then_some(segments)
}

fn records<T: object::Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

fn name<'a>(symbol: &Sym64<NativeEndian>, names: &'a [u8]) -> Option<&'a str> {
    let rest = names.get(symbol.st_name(NativeEndian) as usize..)?;
    let name = CStr::from_bytes_until_nul(&rest[..rest.len().min(MAX_NAME_SIZE)]).ok()?;
    name.to_str().ok().filter(|name| !name.is_empty())
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    /// A file of 64 KiB, whose executable segments all hold its first `size` bytes.
    fn file(count: u16, distance: u64, size: u64) -> Vec<u8> {
        let mut bytes = b"\x7fELF\x02\x01".to_vec();
        bytes.resize(elf::HEADER_SIZE, 0);
        (bytes[32], bytes[54]) = (64, 56);
        bytes[56..58].copy_from_slice(&count.to_le_bytes());
        let kind = u64::from(libc::PT_LOAD) | u64::from(libc::PF_X) << 32;
        let segments = (0..u64::from(count)).flat_map(|index| [kind, 0, index * distance, 0, size, size, 0]);
        bytes.extend(segments.flat_map(u64::to_le_bytes));
        bytes.resize(64 << 10, 0);
        bytes
    }

    #[test]
    fn segments_that_would_multiply_the_code_are_refused() {
        let parts = |bytes: Vec<u8>| Image::of_file(&Parts::whole(bytes.into())).map(|image| image.code().count());
        assert_eq!(parts(file(3, 16, 16)), Some(3));
        assert_eq!(parts(file(3, 15, 16)), None, "the same addresses");
        assert_eq!(parts(file(3, 1 << 20, 64 << 10)), None, "the same bytes");
        assert_eq!(parts(file(1100, 16, 16)), None, "too many");
        let is_copy = |distance| Image::of_copy(&file(3, distance, 16)[..64 + 3 * 56], &[], 0).is_some();
        assert_eq!([16, 15].map(is_copy), [true, false]);
    }
}
