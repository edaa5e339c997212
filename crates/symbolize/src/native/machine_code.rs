//! A library's instructions. A walk needs only a few of them, so they may stay in the file.

use super::contents::Contents;
use super::image::Image;
use std::ops::Range;

#[derive(Default)]
pub struct MachineCode {
    /// The addresses of each executable segment, and where it starts in `contents`.
    segments: Vec<(Range<u64>, u64)>,
    contents: Contents,
}

impl MachineCode {
    pub fn in_file(image: &Image, contents: Contents) -> Self {
        let code = image.segments.iter().filter(|segment| segment.is_code());
        let whole = code.filter(|it| it.file_offset.checked_add(it.size).is_some_and(|end| end <= contents.size()));
        Self { segments: whole.map(|segment| (segment.addresses(), segment.file_offset)).collect(), contents }
    }

    /// From pieces, each with its address.
    pub fn of(pieces: impl Iterator<Item = (u64, Vec<u8>)>) -> Self {
        let (mut segments, mut bytes) = (Vec::new(), Vec::new());
        for (address, code) in pieces {
            segments.push((address..address + code.len() as u64, bytes.len() as u64));
            if bytes.is_empty() { bytes = code } else { bytes.extend(code) }
        }
        Self { segments, contents: Contents::Read(bytes.into()) }
    }

    /// A copy that no longer needs the file.
    pub fn in_memory(&self) -> Self {
        Self::of(self.segments.iter().filter_map(|(all, _)| Some((all.start, self.starting_at(all.start, u64::MAX)?))))
    }

    /// The code that ends at `address`: `length` bytes, or fewer at the start of a segment.
    pub fn before(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        Some(self.read(address.checked_sub(1)?, address.saturating_sub(length as u64)..address)?.1)
    }

    /// `length` bytes, or fewer at the end of a segment.
    pub fn starting_at(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        Some(self.read(address, address..address.saturating_add(length))?.1)
    }

    /// The code within `reach` bytes of `address`, and how much of it comes before that.
    pub fn around(&self, address: u64, reach: usize) -> Option<(Vec<u8>, usize)> {
        let wanted = address.saturating_sub(reach as u64)..address.saturating_add(reach as u64);
        self.read(address, wanted).map(|(start, code)| (code, (address - start) as usize))
    }

    /// As much of `wanted` as the segment of `address` has, and where that starts. `None` if the code is not known.
    fn read(&self, address: u64, wanted: Range<u64>) -> Option<(u64, Vec<u8>)> {
        let (segment, offset) = self.segments.iter().find(|(segment, _)| segment.contains(&address))?;
        let (start, end) = (wanted.start.max(segment.start), wanted.end.min(segment.end));
        Some((start, self.contents.read(offset + (start - segment.start)..offset + (end - segment.start))?))
    }
}
