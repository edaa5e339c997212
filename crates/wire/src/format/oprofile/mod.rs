//! OProfile's JIT dump, as libopagent writes it and opjitconv reads it. `docs/oprofile.md` has the layout.
//!
//! Fields are in native byte order, records are padded to a multiple of 8, and times are wall-clock seconds.

use super::cursor::{Cursor, Put, put_timed_record};
use super::{Fault, FaultKind, LineEntries};
use std::ffi::CStr;

/// Fixed in libopagent and opjitconv alike.
pub const DUMP_FOLDER: &str = "/tmp/.oprofile/jitdump";
pub const MAGIC: u32 = 0x4F74_496A;
pub const CLOSE_SIZE: usize = 16;
pub const UNLOAD_SIZE: usize = 24;
/// What precedes a load's name, a line record's entries, and an entry's file.
const LOAD_HEADER_SIZE: usize = 40;
const LINES_HEADER_SIZE: usize = 32;
const ENTRY_HEADER_SIZE: usize = 12;
/// Where the header holds `Target::arch`.
pub const ARCH_OFFSET: usize = 12;
/// Where each record holds its time.
const TIME_OFFSET: usize = 8;

const VERSION: u32 = 1;
const LOAD: u32 = 0;
const UNLOAD: u32 = 1;
const CLOSE: u32 = 2;
const LINES: u32 = 3;

pub fn dump_name(pid: u32) -> String {
    super::names::OPROFILE_DUMP.of(pid)
}

/// The machine, in libbfd's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target<'a> {
    pub arch: u32,
    pub mach: u32,
    pub name: &'a CStr,
}

impl Target<'static> {
    /// The values of binutils 2.40. libbfd's enum shifts between releases, so libopagent or `bfdarch=` knows better.
    pub const NATIVE: Option<Self> = if cfg!(target_arch = "x86_64") {
        Some(Self { arch: 8, mach: 8, name: c"elf64-x86-64" })
    } else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
        Some(Self { arch: 78, mach: 0, name: c"elf64-littleaarch64" })
    } else {
        None
    };
}

pub fn encode_header(out: &mut Vec<u8>, time: u64, target: Target) {
    let start = out.len();
    for field in [MAGIC, VERSION, 0, target.arch, target.mach, 0] {
        out.put_u32(field);
    }
    out.put_u64(time);
    out.extend_from_slice(target.name.to_bytes_with_nul());
    let size = (out.len() - start).next_multiple_of(8);
    out.resize(start + size, 0);
    out.patch_u32(start + 8, size as u32);
}

/// `dump` starts with a whole header.
pub fn set_arch(dump: &mut [u8], arch: u32) {
    dump[ARCH_OFFSET..][..4].copy_from_slice(&arch.to_ne_bytes());
}

pub fn set_time(record: &mut [u8], time: u64) {
    record[TIME_OFFSET..][..8].copy_from_slice(&time.to_ne_bytes());
}

pub fn encode_load(out: &mut Vec<u8>, time: u64, address: u64, name: &str, code: &[u8]) {
    record(out, LOAD, time, |out| {
        out.put_u64(address);
        out.put_u64(address);
        out.put_u32(code.len() as u32);
        out.put_u32(0);
        out.put_c_str(name);
        out.extend_from_slice(code);
    });
}

/// Each entry is the address where a line starts, the line and its file. The last entry only closes the table.
pub fn encode_lines<'a>(out: &mut Vec<u8>, time: u64, address: u64, lines: impl Iterator<Item = (u64, u32, &'a str)>) {
    record(out, LINES, time, |out| {
        out.put_u64(address);
        let count_at = out.len();
        out.put_u64(0);
        let mut count = 0;
        for (address, line, file) in lines {
            out.put_u64(address);
            out.put_u32(line);
            out.put_c_str(file);
            count += 1;
        }
        out.patch_u32(count_at, count);
    });
}

/// The size of what [`encode_load`] appends.
pub fn load_size(name: &str, code: &[u8]) -> usize {
    (LOAD_HEADER_SIZE + name.len() + 1 + code.len()).next_multiple_of(8)
}

/// The size of what [`encode_lines`] appends, for entries with these files.
pub fn lines_size<'a>(files: impl Iterator<Item = &'a str>) -> usize {
    (LINES_HEADER_SIZE + files.map(|file| ENTRY_HEADER_SIZE + file.len() + 1).sum::<usize>()).next_multiple_of(8)
}

pub fn encode_unload(out: &mut Vec<u8>, time: u64, address: u64) {
    record(out, UNLOAD, time, |out| out.put_u64(address));
}

pub fn encode_close(out: &mut Vec<u8>, time: u64) {
    record(out, CLOSE, time, |_| {});
}

fn record(out: &mut Vec<u8>, id: u32, time: u64, body: impl FnOnce(&mut Vec<u8>)) {
    put_timed_record(out, id, time, 8, body);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub time: u64,
    pub target: Target<'a>,
}

#[derive(Clone, Debug)]
pub struct Record<'a> {
    pub offset: usize,
    pub size: usize,
    pub time: u64,
    pub body: Body<'a>,
}

#[derive(Clone, Debug)]
pub enum Body<'a> {
    /// `code` is empty where the writer left the bytes out.
    Load {
        address: u64,
        size: u32,
        name: &'a CStr,
        code: &'a [u8],
    },
    Lines {
        address: u64,
        entries: LineEntries<'a>,
    },
    Unload {
        address: u64,
    },
    Close,
}

/// Splits a dump into its header and its records.
pub fn decode(dump: &[u8]) -> Result<(Header<'_>, Records<'_>), Fault> {
    let torn = || FaultKind::TornHeader.at(0);
    let mut fields = Cursor(dump);
    fields.magic_and_version(MAGIC, VERSION)?;
    let size = fields.u32().ok_or_else(torn)? as usize;
    let header = dump.get(12..size).and_then(header_fields).ok_or_else(torn)?;
    Ok((header, Records { dump, offset: size }))
}

fn header_fields(bytes: &[u8]) -> Option<Header<'_>> {
    let mut fields = Cursor(bytes);
    let (arch, mach, _padding, time) = (fields.u32()?, fields.u32()?, fields.u32()?, fields.u64()?);
    Some(Header { time, target: Target { arch, mach, name: fields.c_str()? } })
}

/// Ends after the first fault.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    dump: &'a [u8],
    offset: usize,
}

impl<'a> Records<'a> {
    /// Records that follow no header.
    pub fn bare(records: &'a [u8]) -> Self {
        Self { dump: records, offset: 0 }
    }

    /// Where the next record starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    fn read(&self) -> Result<Record<'a>, FaultKind> {
        let (id, size, time, mut fields) = Cursor(&self.dump[self.offset..]).timed_record()?;
        let body = match id {
            LOAD => load_body(&mut fields),
            LINES => lines_body(&mut fields),
            UNLOAD => fields.u64().map(|address| Body::Unload { address }),
            CLOSE => Some(Body::Close),
            other => return Err(FaultKind::UnknownRecord(other)),
        };
        let only_padding_is_left = size.is_multiple_of(8) && fields.0.len() < 8;
        let body = body.filter(|_| only_padding_is_left).ok_or(FaultKind::Malformed)?;
        Ok(Record { offset: self.offset, size, time, body })
    }
}

fn load_body<'a>(fields: &mut Cursor<'a>) -> Option<Body<'a>> {
    let (address, code_address, size, _padding) = (fields.u64()?, fields.u64()?, fields.u32()?, fields.u32()?);
    let name = fields.c_str()?;
    let code = fields.bytes(if code_address == 0 { 0 } else { size as usize })?;
    Some(Body::Load { address, size, name, code })
}

fn lines_body<'a>(fields: &mut Cursor<'a>) -> Option<Body<'a>> {
    let (address, count, _padding) = (fields.u64()?, fields.u32()?, fields.u32()?);
    Some(Body::Lines { address, entries: LineEntries::take(fields, count.into(), 0)? })
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.offset == self.dump.len() {
            return None;
        }
        let record = self.read().map_err(|kind| kind.at(self.offset));
        self.offset = record.as_ref().map_or(self.dump.len(), |record| record.offset + record.size);
        Some(record)
    }
}

#[cfg(test)]
mod tests;
