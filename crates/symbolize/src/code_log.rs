//! Reads a code log's file, as far as the JVM has written it.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;
use wire::format::codelog::{self, Body, Decoder, Record};
use wire::format::{Fault, FaultKind};

const CHUNK_SIZE: u64 = 1 << 20;
/// Far beyond any real record. It bounds the memory that a damaged size can take.
const MAX_RECORD_SIZE: usize = 128 << 20;

/// Worded to follow the log's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot be read ({0})")]
    Io(#[from] io::Error),
    #[error("is a code log of version {0}, newer than this opjvm")]
    Newer(u32),
    #[error("is damaged ({0})")]
    Damaged(Fault),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault.kind {
            FaultKind::Version(version) if version > codelog::VERSION => Self::Newer(version),
            _ => Self::Damaged(fault),
        }
    }
}

/// A log that is read while its JVM writes it. The recorder and the symbolizer share this.
pub struct FollowedLog {
    pub file: Rc<File>,
    /// From this offset on, the recorder destroys what has been read. `None` if the log stays whole.
    pub released_from: Option<u64>,
    /// The symbolizer has no more need of the file between `released_from` and this offset.
    pub read_until: Cell<u64>,
    /// The JVM has left the recording.
    pub has_ended: Cell<bool>,
}

impl FollowedLog {
    pub fn new(file: Rc<File>, released_from: Option<u64>) -> Self {
        Self { file, released_from, read_until: 0.into(), has_ended: false.into() }
    }

    /// Whether it can still be read from its start.
    pub fn is_whole(&self) -> bool {
        self.released_from.is_none_or(|offset| self.read_until.get() <= offset)
    }

    /// The bytes that only wait to be read before they can be released.
    pub(crate) fn unreleased(&self) -> u64 {
        let start = self.released_from.map(|offset| offset.max(self.read_until.get()));
        start.map_or(0, |start| self.file.metadata().map_or(0, |file| file.len().saturating_sub(start)))
    }
}

pub struct CodeLog {
    file: Rc<File>,
    /// As in [`FollowedLog`].
    pub(crate) released_from: Option<u64>,
    pub decoder: Decoder,
    /// What has been read, from the decoder's offset on.
    pending: Vec<u8>,
}

impl CodeLog {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (file, mut pending) = (File::open(path)?, Vec::new());
        (&file).take(CHUNK_SIZE).read_to_end(&mut pending)?;
        let decoder = Decoder::new(&pending)?;
        pending.drain(..decoder.offset());
        Ok(Self { file: file.into(), released_from: None, decoder, pending })
    }

    /// Gives `each` the whole records that are new since the last call, and where each is stored.
    pub fn read_new(&mut self, mut each: impl FnMut(Record, Stored) -> Result<(), Fault>) -> Result<(), Error> {
        loop {
            let start = self.decoder.offset();
            let fault = loop {
                match self.decoder.record(&self.pending[self.decoder.offset() - start..]) {
                    Ok(record) => {
                        let (offset, end) = (record.offset, self.decoder.offset());
                        let is_read_again =
                            matches!(record.body, Body::Bytes { .. } | Body::Class { .. } | Body::Library(_));
                        let stored = if is_read_again && self.released_from.is_some_and(|it| end as u64 > it) {
                            Stored::InMemory(self.pending[offset - start..end - start].into())
                        } else {
                            Stored::InFile { file: Rc::clone(&self.file), offset: offset as u64, size: end - offset }
                        };
                        each(record, stored)?;
                    }
                    Err(fault) => break fault,
                }
            };
            self.pending.drain(..self.decoder.offset() - start);
            if fault.kind != FaultKind::Torn || self.pending.len() > MAX_RECORD_SIZE {
                return Err(fault.into());
            }
            if (&*self.file).take(CHUNK_SIZE).read_to_end(&mut self.pending)? == 0 {
                return Ok(());
            }
        }
    }

    /// Whether the file ends inside a record.
    pub fn is_torn(&self) -> bool {
        !self.pending.is_empty()
    }
}

/// Bytes of a log that a sample may need later.
pub enum Stored {
    InFile {
        file: Rc<File>,
        offset: u64,
        size: usize,
    },
    /// Their part of the file is to be released.
    InMemory(Box<[u8]>),
}

impl Stored {
    /// Only the last `count` of them.
    pub fn last(self, count: usize) -> Self {
        match self {
            Self::InFile { file, offset, size } => {
                Self::InFile { file, offset: offset + size.saturating_sub(count) as u64, size: size.min(count) }
            }
            Self::InMemory(bytes) => Self::InMemory(bytes[bytes.len().saturating_sub(count)..].into()),
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::InFile { file, offset, size } => {
                let mut bytes = vec![0; *size];
                file.read_exact_at(&mut bytes, *offset).map(|()| bytes)
            }
            Self::InMemory(bytes) => Ok(bytes.to_vec()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Log, LogFolder};
    use std::io::Write;

    #[test]
    fn each_record_comes_once_as_soon_as_it_is_whole() {
        let whole = Log::opened(1).unload(2, 0).record(99, 3, &[0; 3 << 20]).unload(4, 0).0;
        let logs = LogFolder::of(&[&whole[..30]]);
        let (mut log, mut file) =
            (CodeLog::open(&logs.paths[0]).unwrap(), File::options().append(true).open(&logs.paths[0]).unwrap());
        let steps = [&[], &whole[30..48], &whole[48..whole.len() - 1], &whole[whole.len() - 1..]].map(|more| {
            let mut times = Vec::new();
            file.write_all(more).unwrap();
            log.read_new(|record, _| {
                times.push(record.time);
                Ok(())
            })
            .unwrap();
            (times, log.is_torn())
        });
        assert_eq!(steps, [(vec![], true), (vec![2], false), (vec![3], true), (vec![4], false)]);
    }
}
