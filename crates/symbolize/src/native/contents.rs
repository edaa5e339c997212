//! The bytes of a library or a debug file, in memory or still on disk.

use super::parts::Parts;
use object::{Object, ReadCache, ReadCacheOps, ReadRef};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::Rc;

/// A larger file is not read. It costs its owner nothing if it is sparse.
const MAX_FILE_SIZE: u64 = 2 << 30;
const CHUNK_SIZE: u64 = 256 << 10;

/// Tells files apart, and one file from itself after it has been written to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    id: (u64, u64),
    pub size: u64,
    modified: (i64, i64),
}

impl Stamp {
    /// `None` for a file that is too large.
    pub fn of(file: &File) -> Option<Self> {
        let file = file.metadata().ok().filter(|file| file.len() <= MAX_FILE_SIZE)?;
        Some(Self { id: (file.dev(), file.ino()), size: file.len(), modified: (file.mtime(), file.mtime_nsec()) })
    }
}

#[derive(Clone)]
pub enum Contents {
    Read(Rc<Vec<u8>>),
    Open(Rc<File>, Stamp),
}

impl Default for Contents {
    fn default() -> Self {
        Self::Read(Rc::default())
    }
}

impl Contents {
    pub fn open(file: File) -> Option<Self> {
        Stamp::of(&file).map(|stamp| Self::Open(file.into(), stamp))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Read(bytes) => bytes.len() as u64,
            Self::Open(_, stamp) => stamp.size,
        }
    }

    /// `None` past the end, or if the file has been written to since it was opened.
    pub fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let (file, stamp) = match self {
            Self::Read(bytes) => return bytes.get(range.start as usize..range.end as usize).map(Vec::from),
            Self::Open(file, stamp) => (file, *stamp),
        };
        let (mut bytes, size) = (Vec::new(), range.end.checked_sub(range.start)? as usize);
        bytes.try_reserve_exact(size).ok()?;
        bytes.resize(size, 0);
        file.read_exact_at(&mut bytes, range.start).ok()?;
        (Stamp::of(file)? == stamp).then_some(bytes)
    }

    pub fn parts(&self) -> Option<Parts> {
        match self {
            Self::Read(bytes) => Some(Parts::whole(Rc::clone(bytes))),
            Self::Open(file, _) => Parts::read(&on_demand(file)?, |range| self.read(range)),
        }
    }

    pub fn crc(&self) -> Option<u32> {
        let (file, size) = match self {
            Self::Read(bytes) => return Some(crc32fast::hash(bytes)),
            Self::Open(file, stamp) => (file, stamp.size),
        };
        let (mut crc, mut chunk) = (crc32fast::Hasher::new(), vec![0; CHUNK_SIZE as usize]);
        for offset in (0..size).step_by(chunk.len()) {
            let chunk = &mut chunk[..CHUNK_SIZE.min(size - offset) as usize];
            file.read_exact_at(chunk, offset).ok()?;
            crc.update(chunk);
        }
        Some(crc.finalize())
    }

    pub fn has_build_id(&self, id: &[u8]) -> bool {
        match self {
            Self::Read(bytes) => is_build(&bytes[..], id),
            Self::Open(file, _) => has_build_id(file, id),
        }
    }
}

pub fn has_build_id(file: &File, id: &[u8]) -> bool {
    on_demand(file).is_some_and(|cache| is_build(&cache, id))
}

fn is_build<'a>(bytes: impl ReadRef<'a>, id: &[u8]) -> bool {
    object::File::parse(bytes).is_ok_and(|elf| elf.build_id() == Ok(Some(id)))
}

/// Reads only the parts that are asked for. `None` for a file that is too large.
pub fn on_demand(file: &File) -> Option<ReadCache<impl ReadCacheOps>> {
    Some(ReadCache::new(FixedSize { file, size: Stamp::of(file)?.size, position: 0 }))
}

/// The file's owner could make it grow after its size was checked.
struct FixedSize<'a> {
    file: &'a File,
    size: u64,
    position: u64,
}

impl ReadCacheOps for FixedSize<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        self.position = position;
        Ok(position)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, ()> {
        self.file.read_at(bytes, self.position).map_err(drop).inspect(|&length| self.position += length as u64)
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> Result<(), ()> {
        self.file.read_exact_at(bytes, self.position).map_err(drop).map(|()| self.position += bytes.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_too_large_is_not_read() {
        let file = tempfile::tempfile().unwrap();
        let before = on_demand(&file).unwrap();
        file.set_len(MAX_FILE_SIZE + 1).unwrap();
        assert_eq!(before.len(), Ok(0));
        assert!(on_demand(&file).is_none() && Contents::open(file.try_clone().unwrap()).is_none());
    }

    #[test]
    fn the_crc_of_the_chunks_is_that_of_the_whole() {
        let (file, bytes) = (tempfile::tempfile().unwrap(), b"odd".repeat(CHUNK_SIZE as usize - 1));
        file.write_all_at(&bytes, 0).unwrap();
        assert_eq!(Contents::open(file).unwrap().crc(), Some(crc32fast::hash(&bytes)));
    }
}
