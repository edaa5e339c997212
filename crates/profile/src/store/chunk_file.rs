//! A chunk's file is a `samples.bin` in one frame of zstd, which takes a third of the room.

use crate::file::{self, ReadError};
use crate::tables::Profile;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::ops::Range;
use std::path::Path;

/// Higher ones take several times the memory, for a tenth less.
const LEVEL: i32 = 1;

/// Each piece can be read as soon as it is written, so a kill loses none of them.
pub struct Compressor(zstd::Encoder<'static, Vec<u8>>);

impl Compressor {
    pub fn new() -> io::Result<Self> {
        zstd::Encoder::new(Vec::new(), LEVEL).map(Self)
    }

    /// Returns the file's next bytes.
    pub fn compress(&mut self, piece: &[u8], is_last: bool) -> io::Result<Vec<u8>> {
        self.0.write_all(piece)?;
        if is_last { self.0.do_finish() } else { self.0.flush() }?;
        Ok(std::mem::take(self.0.get_mut()))
    }
}

/// As much as can be read of one event, as it is before a merger has had it.
pub(super) fn read(path: &Path, event: &str) -> (Profile, Result<(), ReadError>) {
    // Opening a FIFO would wait for ever.
    let file =
        path.metadata().and_then(|it| if it.is_file() { File::open(path) } else { Err(ErrorKind::InvalidData.into()) });
    match file.and_then(zstd::Decoder::new).map(|input| file::read_chunk(BufReader::new(input), event)) {
        Ok((chunk, Err(ReadError::Io(cause)))) if cause.kind() == ErrorKind::UnexpectedEof => {
            (chunk, Err(ReadError::Cut))
        }
        Ok(read) => read,
        Err(cause) => (Profile::default(), Err(cause.into())),
    }
}

/// From its start to the last thing in it, on the samples' clock.
pub fn read_times(path: &Path) -> Option<Range<u64>> {
    let chunk = read(path, "").0;
    let start = chunk.date?.time;
    Some(start..chunk.times.map_or(0, |times| *times.end()).max(start))
}
