//! Where named samples go: into the one `samples.bin`, or in a store into a file for each chunk.

use crate::recording::StoreWriter;
use profile::{ChunkHeader, Date, Entry, file};
use std::fs::File;
use std::io::{self, Write};
use wire::os::clock::monotonic_nanos;

pub enum Destination {
    File(File),
    Store(Box<StoreWriter>),
}

pub struct Chunks {
    writer: file::Writer<Vec<u8>>,
    destination: Destination,
}

impl Chunks {
    pub fn new(destination: Destination, first: ChunkHeader) -> io::Result<Self> {
        let mut chunks = Self { writer: file::Writer::new(Vec::new())?, destination };
        chunks.begin_chunk(first)?;
        chunks.flush().map(|()| chunks)
    }

    pub fn add(&mut self, entry: Entry) -> io::Result<()> {
        match entry {
            Entry::Chunk(header) => {
                self.end_chunk(header.date)?;
                self.begin_chunk(header)?;
            }
            entry => self.writer.add(entry)?,
        }
        self.write_blocks()
    }

    fn begin_chunk(&mut self, header: ChunkHeader) -> io::Result<()> {
        if let (Destination::Store(store), Some(date)) = (&mut self.destination, header.date) {
            store.begin_chunk(date);
        }
        self.writer.add(Entry::Chunk(header))
    }

    /// `next` is the date of the chunk that follows, if one does.
    fn end_chunk(&mut self, next: Option<Date>) -> io::Result<()> {
        match &mut self.destination {
            Destination::File(_) if next.is_some() => Ok(()),
            Destination::File(file) => file.write_all(&finish(&mut self.writer)?),
            Destination::Store(store) => {
                let now = monotonic_nanos();
                store.write(&finish(&mut self.writer)?, now);
                store.end_chunk(next.map_or(now, |date| date.time));
                Ok(())
            }
        }
    }

    /// A reader of the unfinished recording gets all entries so far.
    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().and_then(|()| self.write_blocks())
    }

    fn write_blocks(&mut self) -> io::Result<()> {
        let blocks = std::mem::take(self.writer.get_mut());
        match &mut self.destination {
            _ if blocks.is_empty() => {}
            Destination::File(file) => file.write_all(&blocks)?,
            Destination::Store(store) => store.write(&blocks, monotonic_nanos()),
        }
        Ok(())
    }

    pub fn wants_new_chunk(&self) -> bool {
        matches!(&self.destination, Destination::Store(store) if store.wants_new_chunk())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_chunk(None)
    }
}

/// Returns the file's last bytes, and leaves a writer for the next file.
fn finish(writer: &mut file::Writer<Vec<u8>>) -> io::Result<Vec<u8>> {
    std::mem::replace(writer, file::Writer::new(Vec::new())?).finish()
}
