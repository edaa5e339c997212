//! A library as the dynamic loader sees it. That is all that a copy from memory has, or a file without sections.

use super::symbols::Symbol;
use object::NativeEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID, Rela64, STT_FUNC, STT_GNU_IFUNC, Sym64};
use object::read::elf::{GnuHashTable, HashTable, NoteIterator, Sym};
use oprofile_jvmti::format::elf::{self, Dynamic, Header, Segment};
use std::ffi::CStr;

type Elf = FileHeader64<NativeEndian>;

pub struct Image<'a> {
    pub header: Header,
    pub segments: Vec<Segment>,
    /// Each with its linked address. A copy may lack parts of its segments.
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
    pub fn of_file(bytes: &'a [u8]) -> Option<Self> {
        let header = Header::decode(bytes)?;
        let segments = Segment::decode_table(bytes.get(header.table.start as usize..header.table.end as usize)?);
        let piece = |it: &Segment| Some((it.address, bytes.get(it.file_offset as usize..)?.get(..it.size as usize)?));
        let pieces = segments.iter().filter(|segment| segment.is_loaded()).filter_map(piece).collect();
        Some(Self { header, segments, pieces, bias: 0 })
    }

    /// `headers` is the ELF header, and straight after it the program headers.
    pub fn of_copy(headers: &[u8], pieces: &'a [(u64, Vec<u8>)], bias: u64) -> Option<Self> {
        let (header, segments) = (Header::decode(headers)?, Segment::decode_table(headers.get(elf::HEADER_SIZE..)?));
        Some(Self { header, segments, pieces: pieces.iter().map(|(at, bytes)| (*at, &bytes[..])).collect(), bias })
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

    pub fn exported_functions(&self) -> Vec<Symbol> {
        // Only a hash table tells how many symbols there are.
        let gnu = GnuHashTable::<Elf>::parse(NativeEndian, self.table(elf::DT_GNU_HASH)).ok();
        let old = || Some(HashTable::<Elf>::parse(NativeEndian, self.table(elf::DT_HASH)).ok()?.symbol_table_length());
        let count = gnu.and_then(|table| table.symbol_table_length(NativeEndian)).or_else(old).unwrap_or(0);
        let names = self.table(elf::DT_STRTAB);
        (records::<Sym64<NativeEndian>>(self.table(elf::DT_SYMTAB)).iter().take(count as usize))
            .filter(|symbol| [STT_FUNC, STT_GNU_IFUNC].contains(&symbol.st_type()))
            .filter(|symbol| !symbol.is_undefined(NativeEndian) && symbol.st_size(NativeEndian) > 0)
            .filter_map(|symbol| {
                let (start, size) = (symbol.st_value(NativeEndian), symbol.st_size(NativeEndian));
                Some(Symbol { start, size, name: name(symbol, names)?.into() })
            })
            .collect()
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

fn records<T: object::Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

fn name<'a>(symbol: &Sym64<NativeEndian>, names: &'a [u8]) -> Option<&'a str> {
    let name = CStr::from_bytes_until_nul(names.get(symbol.st_name(NativeEndian) as usize..)?).ok()?;
    name.to_str().ok().filter(|name| !name.is_empty())
}
