//! Versions 2 and 3: each record is its length, then an [`Entry`] as the `postcard` crate encodes it.
//!
//! A file of version 2 is one chunk without a header, and has one event.

use super::blocks::{self, Records, number};
use crate::merger::Merger;
use crate::model::{Entry, EventId, Sample};
use crate::tables::Profile;
use std::io::{self, Write};

pub const VERSION: u32 = 3;
/// A block ends with the record that takes it past this size.
pub const BLOCK_SIZE: usize = 64 << 10;
/// The number of [`Entry`]'s variants. A record of a higher type is from a later release, and is skipped.
const KNOWN_TYPES: u64 = 26;

pub struct Writer<W> {
    out: W,
    block: Vec<u8>,
    /// Times are stored as differences, which are shorter.
    last_time: u64,
    samples: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        blocks::write_header(&mut out, VERSION)?;
        Ok(Self { out, block: Vec::new(), last_time: 0, samples: 0 })
    }

    pub fn add(&mut self, mut entry: Entry) -> io::Result<()> {
        if let Entry::Chunk(_) = entry {
            // A chunk is whole blocks, so it can be cut out of the file.
            self.flush()?;
            self.last_time = 0;
        }
        if let Entry::Sample(sample) = &mut entry {
            self.samples = self.samples.wrapping_add(sample.amount.samples);
            sample.time = sample.time.map(|time| time.wrapping_sub(std::mem::replace(&mut self.last_time, time)));
        }
        let record = postcard::to_stdvec(&entry).map_err(io::Error::other)?;
        assert!(u64::from(record[0]) < KNOWN_TYPES, "KNOWN_TYPES must count the new kind of entry");
        leb128::write::unsigned(&mut self.block, record.len() as u64)?;
        self.block.extend(record);
        if self.block.len() >= BLOCK_SIZE { self.flush() } else { Ok(()) }
    }

    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Ends the block, so that a reader of the unfinished file gets all entries so far.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            blocks::write_block(&mut self.out, &self.block)?;
            self.block.clear();
        }
        Ok(())
    }

    /// Writes the end marker, without which the file counts as cut short: a length of 0, and the number of samples.
    pub fn finish(mut self) -> io::Result<W> {
        self.block.push(0);
        leb128::write::unsigned(&mut self.block, self.samples)?;
        blocks::write_block(&mut self.out, &self.block)?;
        Ok(self.out)
    }
}

pub struct Reader {
    /// The name of the event that is read. Without one, the first chunk's first is taken.
    wanted: Option<String>,
    earlier: Merger,
    /// `None` before its first entry.
    chunk: Option<Profile>,
    last_time: u64,
    /// Of all events and chunks.
    samples: u64,
}

impl Reader {
    pub fn new(event: Option<&str>) -> Self {
        Self { wanted: event.map(String::from), earlier: Merger::default(), chunk: None, last_time: 0, samples: 0 }
    }

    pub fn finish(mut self) -> Result<Profile, &'static str> {
        self.end_chunk().and_then(|()| self.earlier.finish())
    }

    /// The last.
    pub fn into_chunk(self) -> Profile {
        self.chunk.unwrap_or_default()
    }

    fn end_chunk(&mut self) -> Result<(), &'static str> {
        self.last_time = 0;
        self.chunk.take().map_or(Ok(()), |chunk| self.earlier.add(chunk))
    }
}

impl Records for Reader {
    fn read(&mut self, block: &mut &[u8]) -> Result<bool, &'static str> {
        let length: usize = number(block)?;
        if length == 0 {
            return (number::<u64>(block)? == self.samples).then_some(true).ok_or("a wrong number of samples");
        }
        let record = block.split_off(..length).ok_or("a record that is too long")?;
        if number::<u64>(&mut &record[..])? >= KNOWN_TYPES {
            return Ok(false);
        }
        let mut entry = postcard::from_bytes(record).map_err(|_| "a bad record")?;
        match &mut entry {
            Entry::Chunk(header) => {
                self.end_chunk()?;
                self.wanted = self.wanted.take().or_else(|| Some(header.events.first()?.name.clone()));
                let place = header.events.iter().position(|event| Some(&event.name) == self.wanted.as_ref());
                self.chunk.insert(Profile::default()).own_event = place.map_or(EventId::MAX, |place| place as EventId);
            }
            Entry::Sample(Sample { time, amount, .. }) => {
                self.samples = self.samples.wrapping_add(amount.samples);
                self.last_time = self.last_time.wrapping_add(time.unwrap_or(0));
                *time = time.map(|_| self.last_time);
            }
            _ => {}
        }
        self.chunk.get_or_insert_default().add(entry).map(|()| false)
    }
}
