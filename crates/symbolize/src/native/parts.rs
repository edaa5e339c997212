//! What is read of an ELF file to name and unwind its code. The code, the data and most debug information, which
//! make up the bulk of a file, are left out.

use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{NativeEndian, ReadRef};
use std::ops::Range;
use std::rc::Rc;

pub type Elf<'a> = object::File<'a, &'a Parts>;

const BULK: [&[u8]; 5] = [b".text", b".rodata", b".data", b".data.rel.ro", b".gcc_except_table"];
/// A part starts at a multiple of this, which keeps its tables aligned.
const ALIGNMENT: u64 = 4096;
/// Real files have about a dozen such sections.
const MAX_GAPS: usize = 64;

/// To read what was left out is an error, as it is past the file's end.
pub struct Parts {
    pub file_size: u64,
    /// In order, each with its offset in the file.
    all: Vec<(u64, Rc<Vec<u8>>)>,
}

impl Parts {
    pub fn whole(bytes: Rc<Vec<u8>>) -> Self {
        Self { file_size: bytes.len() as u64, all: vec![(0, bytes)] }
    }

    /// It takes only the headers from `file`. One without sections is read whole.
    pub fn read<'a>(file: impl ReadRef<'a>, read: impl Fn(Range<u64>) -> Option<Vec<u8>>) -> Option<Self> {
        let (file_size, mut gaps) = (file.len().ok()?, bulk_of(file).unwrap_or_default());
        gaps.retain(|gap| gap.start < gap.end && gap.end <= file_size);
        gaps.truncate(MAX_GAPS);
        gaps.sort_unstable_by_key(|gap| gap.start);
        let (mut all, mut start) = (Vec::new(), 0);
        for gap in gaps.into_iter().chain(std::iter::once(file_size..file_size)) {
            if start < gap.start {
                all.push((start, read(start..gap.start)?.into()));
            }
            start = start.max(gap.end);
        }
        Some(Self { file_size, all })
    }

    /// What there is of a range, each piece with its offset.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &[u8])> {
        self.all.iter().filter_map(move |(offset, bytes)| {
            let (start, end) = (range.start.max(*offset), range.end.min(offset + bytes.len() as u64));
            (start < end).then(|| (start, &bytes[(start - offset) as usize..(end - offset) as usize]))
        })
    }
}

fn bulk_of<'a>(file: impl ReadRef<'a>) -> Option<Vec<Range<u64>>> {
    let sections = FileHeader64::<NativeEndian>::parse(file).ok()?.sections(NativeEndian, file).ok()?;
    let is_bulk = |name: &[u8]| BULK.contains(&name) || name.starts_with(b".debug_") && name != b".debug_frame";
    let bulk = sections.iter().filter(|section| sections.section_name(NativeEndian, section).is_ok_and(is_bulk));
    let range = |(start, size): (u64, u64)| Some(start..start.checked_add(size)? / ALIGNMENT * ALIGNMENT);
    Some(bulk.filter_map(|section| range(section.file_range(NativeEndian)?)).collect())
}

impl<'a> ReadRef<'a> for &'a Parts {
    fn len(self) -> Result<u64, ()> {
        Ok(self.file_size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        let first = self.within(offset..offset.checked_add(size).ok_or(())?).next();
        Some(first.map_or(&[][..], |(_, bytes)| bytes)).filter(|bytes| bytes.len() as u64 == size).ok_or(())
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let bytes = self.read_bytes_at(range.start, range.end.checked_sub(range.start).ok_or(())?)?;
        Ok(&bytes[..memchr::memchr(delimiter, bytes).ok_or(())?])
    }
}
