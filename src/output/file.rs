//! An output that is a file: an encoder, a spool and a safely created file. Every file format shares this code.

use super::spool::{Drain, Groups, Spool, SpoolConfig};
use super::{Delivery, Health, LoadEvent, OpenError, Output, Setup};
use crate::os::fork::NotInherited;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::time::Instant;
use wire::code::{Depth, Span};
use wire::os::place::{CreatedFile, PlaceError};

/// Turns events into one format's records. What one call appends reaches the file whole or not at all.
pub trait Encoder: Send + 'static {
    fn depth(&self) -> Depth {
        Depth::Innermost
    }

    fn wants_frames(&self) -> bool {
        false
    }

    fn load(&mut self, out: &mut Vec<u8>, event: LoadEvent);

    fn unload(&mut self, _out: &mut Vec<u8>, _time: u64, _span: Span) {}

    fn trailer(_out: &mut Vec<u8>) {}

    /// What one or more calls have appended may be only the instructions for writing the file.
    fn size_in_file(appended: &[u8]) -> u64 {
        appended.len() as u64
    }
}

pub struct FileOutput<E> {
    encoder: E,
    pub spool: Spool,
    path: PathBuf,
    /// `None` for a file that someone else has made.
    place: Option<CreatedFile>,
}

/// Starts the output on a new file. `prepare` writes its header, and returns the drain and the header's length.
/// If that fails, no file is left.
pub fn start<E: Encoder, D: Drain + 'static>(
    setup: &Setup,
    place: CreatedFile,
    encoder: E,
    prepare: impl FnOnce() -> io::Result<(D, u64)>,
) -> Result<Box<dyn Output>, OpenError> {
    Ok(Box::new(start_at(setup, place.path().to_owned(), Some(place), encoder, prepare)?))
}

/// The same for any file. Without a place it is never removed.
pub fn start_at<E: Encoder, D: Drain + 'static>(
    setup: &Setup,
    path: PathBuf,
    place: Option<CreatedFile>,
    encoder: E,
    prepare: impl FnOnce() -> io::Result<(D, u64)>,
) -> Result<FileOutput<E>, OpenError> {
    let spool = prepare().and_then(|(drain, length)| {
        let (path, limit) = (path.clone(), setup.options.limit);
        Spool::start(
            Box::new(drain),
            SpoolConfig {
                path,
                limit,
                length,
                trailer: E::trailer,
                size_in_file: E::size_in_file,
                request_replay: setup.request_replay,
            },
        )
    });
    match spool {
        Ok(spool) => Ok(FileOutput { encoder, spool, path, place }),
        Err(cause) => {
            place.iter().for_each(CreatedFile::remove);
            Err(PlaceError::io(&path, cause).into())
        }
    }
}

impl<E: Encoder> Output for FileOutput<E> {
    fn depth(&self) -> Depth {
        self.encoder.depth()
    }

    fn wants_frames(&self) -> bool {
        self.encoder.wants_frames()
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn load(&mut self, event: LoadEvent) -> Delivery {
        self.spool.push_unless_behind(|out| self.encoder.load(out, event))
    }

    fn unload(&mut self, time: u64, span: Span) {
        self.spool.push_always(|out| self.encoder.unload(out, time, span));
    }

    fn ask_to_fetch(&self, fetch: fn()) {
        self.spool.ask_to_fetch(fetch);
    }

    fn health(&self) -> Health {
        self.spool.health()
    }

    fn close(self: Box<Self>, deadline: Instant) {
        self.spool.close(deadline);
    }

    fn discard(self: Box<Self>) {
        self.place.iter().for_each(CreatedFile::remove);
        self.spool.close(Instant::now());
    }
}

/// Takes the file's `flock` if it is free. On a file system without locks, it counts as taken.
pub fn try_lock(file: impl AsFd) -> bool {
    flock(file, FlockOperation::NonBlockingLockExclusive) != Err(Errno::WOULDBLOCK)
}

/// Appends to a file under its `flock`, so that a reader who takes the lock sees only whole records.
pub struct Appender {
    _not_inherited: NotInherited,
    pub(super) file: File,
    pub(super) length: u64,
}

impl Appender {
    pub fn with_header(file: File, header: &[u8]) -> io::Result<(Self, u64)> {
        let mut appender = Self { _not_inherited: NotInherited::new(file.as_raw_fd()), file, length: 0 };
        if appender.write(Groups::single(header))? < header.len() {
            return Err(Errno::WOULDBLOCK.into());
        }
        Ok((appender, header.len() as u64))
    }

    fn append(&mut self, groups: Groups) -> io::Result<()> {
        if let Err(cause) = self.file.write_all(groups.bytes) {
            let written = self.file.metadata().map_or(0, |metadata| metadata.len().saturating_sub(self.length));
            self.file.set_len(self.length + groups.whole_within(written as usize) as u64)?;
            return Err(cause);
        }
        self.length += groups.bytes.len() as u64;
        Ok(())
    }
}

impl Drain for Appender {
    fn write(&mut self, groups: Groups) -> io::Result<usize> {
        if !try_lock(&self.file) {
            return Ok(0);
        }
        let appended = self.append(groups);
        _ = flock(&self.file, FlockOperation::Unlock);
        appended.map(|()| groups.bytes.len())
    }
}
