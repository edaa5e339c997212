//! Gathers a copy of the chunk that is being recorded, and hands it to the uploader when it ends.

use super::Uploader;
use profile::{Code, Entry, file};
use std::io;

pub struct Outbox {
    uploader: Uploader,
    /// `None` between two chunks.
    chunk: Option<file::Writer<Vec<u8>>>,
}

impl Outbox {
    pub fn new(uploader: &Uploader) -> Self {
        Self { uploader: uploader.clone(), chunk: None }
    }

    /// Takes each entry of the recording. What OTLP has no place for is left out, as it would only fill the queue.
    pub fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let copy = match entry {
            Entry::CodeDetails(_) | Entry::Marker(_) | Entry::JavaName { .. } => return Ok(()),
            Entry::Code(code) => Entry::Code(Code { name: code.name.clone(), bytes: Vec::new(), ..*code }),
            Entry::Chunk(_) => {
                self.chunk = Some(file::Writer::new(Vec::new())?);
                entry.clone()
            }
            _ => entry.clone(),
        };
        self.chunk.as_mut().map_or(Ok(()), |chunk| chunk.add(copy))
    }

    pub fn end_chunk(&mut self) -> io::Result<()> {
        self.chunk.take().map_or(Ok(()), |chunk| chunk.finish().map(|bytes| self.uploader.send(bytes)))
    }
}
