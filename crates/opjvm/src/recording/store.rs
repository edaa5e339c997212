//! Writes a store's chunks, and drops the oldest to keep it within its bounds.
//!
//! No trouble ends the recording. The rest of that chunk is lost, and the next one tries again, from making the folder on.

use super::disk::{self, PRIVATE, PUBLIC};
use super::manifest::{self, Manifest};
use crate::{date, terminal};
use anyhow::{Context, Error, Result, bail, ensure};
use profile::store::{ChunkName, Compressor, FOLDER, MILLISECOND, read_times};
use profile::{Date, Origin};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use wire::os::clock::monotonic_nanos;
use wire::os::process::same_file;

/// A file takes whole blocks of the disk.
const BLOCK: u64 = 4096;
/// A chunk ends early once it has this fraction of the size, so that dropping one leaves most of the store.
const MAX_CHUNK_SHARE: u64 = 8;
/// After trouble, the next chunk begins this soon.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// A reader holds the lock for a moment, to see whether a recorder does.
const LOCK_TRIES: u32 = 5;
const LOCK_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Bounds {
    pub size: Option<u64>,
    pub age: Option<Duration>,
}

pub struct StoreWriter {
    /// Absolute.
    folder: PathBuf,
    manifest: String,
    bounds: Bounds,
    /// `None` until this process has got the lock.
    contents: Option<Contents>,
    /// `None` between chunks, and after trouble.
    open: Option<OpenChunk>,
    /// The last that the user has been told of, and when it last happened.
    trouble: Option<(String, Instant)>,
}

/// What is in a store that this process has locked.
struct Contents {
    lock: File,
    run: u32,
    /// A time on the samples' clock, and the same on the store's.
    clocks: (u64, u64),
    /// Oldest first, each with the room that it takes. The open chunk is not among them.
    chunks: VecDeque<(ChunkName, u64)>,
    /// Of those.
    size: u64,
    /// The room that the folders and the manifest may take.
    overhead: u64,
}

struct OpenChunk {
    file: File,
    compressor: Compressor,
    name: ChunkName,
    /// On the samples' clock.
    began: u64,
    size: u64,
}

/// Refuses a folder with other things in it than a store, or a store of a later release.
pub fn check_folder(folder: &Path) -> Result<()> {
    let shown = folder.display();
    // A volume that is mounted for the store has this.
    let is_empty = fs::read_dir(folder)?.flatten().all(|entry| entry.file_name() == "lost+found");
    ensure!(is_empty || is_store(folder), "{shown} is neither empty nor a store; give -o a new folder");
    Manifest::check_version(folder)
}

/// A damaged manifest must not keep a service from starting, so a store is known by its chunks too.
pub fn is_store(folder: &Path) -> bool {
    Manifest::read(folder).map_or_else(
        |_| fs::read_dir(folder.join(FOLDER)).is_ok_and(|mut all| all.next().is_none()) || has_chunks(folder),
        |manifest| manifest.is_store(),
    )
}

fn has_chunks(folder: &Path) -> bool {
    ChunkName::list(&folder.join(FOLDER)).is_ok_and(|chunks| !chunks.is_empty())
}

impl StoreWriter {
    pub fn new(folder: &Path, origin: Origin, bounds: Bounds) -> Result<Self> {
        let manifest = Manifest::of_store(origin).text()?;
        Ok(Self { folder: folder.into(), manifest, bounds, contents: None, open: None, trouble: None })
    }

    /// For a recording that starts no program, and so can fail where another waits for better times.
    pub fn claim(&mut self) -> Result<()> {
        self.contents = Some(Contents::claim(&self.folder).map_err(|it| self.explained(it))?);
        Ok(())
    }

    pub fn begin_chunk(&mut self, date: Date) {
        let opened = self.open_chunk(date);
        self.open = opened.map_err(|error| self.report(error)).ok();
    }

    fn open_chunk(&mut self, date: Date) -> Result<OpenChunk> {
        let (folder, chunks) = (&self.folder, self.folder.join(FOLDER));
        let is_in_place = |it: &Contents| same_file(folder.metadata(), it.lock.metadata()) && chunks.is_dir();
        let contents = match self.contents.take().filter(is_in_place) {
            Some(contents) => contents,
            None => Contents::claim(folder)?,
        };
        let contents = self.contents.insert(contents);
        // The folder of the chunks may grow by a block, and the manifest is there twice while it is replaced.
        let folders = [folder, &chunks].map(|folder| folder.metadata().map_or(0, |it| room(it.len())));
        contents.overhead = folders.iter().sum::<u64>() + BLOCK + 2 * room(self.manifest.len() as u64);
        // That may free the room that the manifest needs.
        contents.make_room(&chunks, self.bounds, 0)?;
        if fs::read_to_string(folder.join(manifest::NAME)).ok().is_none_or(|text| text != self.manifest) {
            disk::replace(folder, manifest::NAME, self.manifest.as_bytes(), PUBLIC, false)?;
        }
        let earliest = contents.chunks.back().map_or(0, |(last, _)| last.position + MILLISECOND);
        let position = contents.position_at(date.time).max(earliest);
        let name = ChunkName { position, run: contents.run, date: date.nanoseconds_since_1970, length: None };
        let file = File::options().write(true).create_new(true).mode(PRIVATE).open(chunks.join(name.to_string()))?;
        disk::give_to_sudo_user(&file);
        Ok(OpenChunk { file, compressor: Compressor::new()?, name, began: date.time, size: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.try_to_write(bytes, false);
    }

    fn try_to_write(&mut self, bytes: &[u8], is_last: bool) {
        let Some((contents, open)) = self.contents.as_mut().zip(self.open.as_mut()) else { return };
        let mut write = || -> Result<()> {
            let compressed = open.compressor.compress(bytes, is_last)?;
            open.size += compressed.len() as u64;
            contents.make_room(&self.folder.join(FOLDER), self.bounds, open.size)?;
            Ok(open.file.write_all(&compressed)?)
        };
        if let Err(error) = write() {
            self.close(None);
            self.report(error);
        }
    }

    /// `end` is on the samples' clock.
    pub fn end_chunk(&mut self, last_bytes: &[u8], end: u64) {
        self.try_to_write(last_bytes, true);
        let length = self.open.as_ref().map(|open| end.saturating_sub(open.began));
        if length.is_some() && self.trouble.take().is_some() {
            terminal::message(format_args!("recording into {} again", self.folder.display()));
        }
        self.close(length);
    }

    fn close(&mut self, length: Option<u64>) {
        let Some((contents, OpenChunk { file, name, size, .. })) = self.contents.as_mut().zip(self.open.take()) else {
            return;
        };
        let (path, ended) =
            (|name: ChunkName| self.folder.join(FOLDER).join(name.to_string()), ChunkName { length, ..name });
        let size = file.metadata().map_or(size, |file| file.len());
        if size == 0 {
            _ = fs::remove_file(path(name));
        } else {
            contents.add(if fs::rename(path(name), path(ended)).is_ok() { ended } else { name }, size);
        }
    }

    /// Whether the chunk should end before its time.
    pub fn wants_new_chunk(&self) -> bool {
        match &self.open {
            Some(open) => self.bounds.size.is_some_and(|size| open.size > size / MAX_CHUNK_SHARE),
            None => self.trouble.as_ref().is_some_and(|(_, when)| when.elapsed() >= RETRY_INTERVAL),
        }
    }

    fn report(&mut self, error: Error) {
        let text = format!("{:#}", self.explained(error));
        if self.trouble.as_ref().is_none_or(|(told, _)| *told != text) {
            terminal::warning(format_args!("{text}. The program goes on, and is recorded again once that is over"));
        }
        self.trouble = Some((text, Instant::now()));
    }

    fn explained(&self, error: Error) -> Error {
        let cause = if disk::is_out_of_room(&error) { Error::msg(disk::full_disk(&self.folder)) } else { error };
        cause.context(format!("cannot record into {}", self.folder.display()))
    }
}

impl Contents {
    fn claim(folder: &Path) -> Result<Self> {
        let chunks_folder = folder.join(FOLDER);
        fs::create_dir_all(&chunks_folder)?;
        let lock = File::open(folder)?;
        let is_taken = |_| {
            let is_taken = flock(&lock, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
            is_taken.then(|| std::thread::sleep(LOCK_INTERVAL)).is_some()
        };
        if (0..LOCK_TRIES).all(is_taken) {
            bail!("another opjvm record is recording there; end that, or give each its own -o");
        }
        let (names, now) = (ChunkName::list(&chunks_folder)?, date::now());
        let since = |last: ChunkName| time_since(last, read_times(&chunks_folder.join(last.to_string())), now);
        let position = names.last().map_or(0, |&last| last.position + since(last));
        let run = names.iter().map(|name| name.run).max().unwrap_or(0).wrapping_add(1);
        let mut contents =
            Self { lock, run, clocks: (now.time, position), chunks: VecDeque::new(), size: 0, overhead: 0 };
        for name in names {
            contents.add(name, chunks_folder.join(name.to_string()).metadata().map_or(0, |file| file.len()));
        }
        Ok(contents)
    }

    fn add(&mut self, name: ChunkName, size: u64) {
        self.chunks.push_back((name, room(size)));
        self.size += room(size);
    }

    fn position_at(&self, time: u64) -> u64 {
        (self.clocks.1 + time).saturating_sub(self.clocks.0)
    }

    /// Drops the chunks that are too old, and so many more that the open one fits.
    fn make_room(&mut self, folder: &Path, bounds: Bounds, open_size: u64) -> Result<()> {
        let left = bounds.size.unwrap_or(u64::MAX).checked_sub(self.overhead + room(open_size));
        let left = left.context("one chunk alone is larger than --max-size; raise that, or lower --frequency")?;
        while let Some(&(oldest, size)) = self.chunks.front() {
            // One that was cut short has no known end, and goes by its start.
            let age = self.position_at(monotonic_nanos()).saturating_sub(oldest.position + oldest.length.unwrap_or(0));
            if self.size <= left && bounds.age.is_none_or(|limit| Duration::from_nanos(age) <= limit) {
                break;
            }
            match fs::remove_file(folder.join(oldest.to_string())) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause).context("an old chunk stays"),
                _ => self.size -= size,
            }
            self.chunks.pop_front();
        }
        Ok(())
    }
}

/// From the start of an earlier run's last chunk, whose `times` are on the samples' clock. The date may have jumped since,
/// and that clock may be another boot's. So it is the lesser of the two, and neither can make the whole store too old.
fn time_since(last: ChunkName, times: Option<Range<u64>>, now: Date) -> u64 {
    let by_clock = times.as_ref().map_or(0, |times| now.time.checked_sub(times.start).unwrap_or(now.time));
    let by_date = now.nanoseconds_since_1970.saturating_sub(last.date);
    by_clock.min(by_date).max(last.length.or(times.map(|times| times.end - times.start)).unwrap_or(0))
}

/// Those that killed recorders have left. A recorder that is running holds the lock.
pub fn remove_old_sockets(folder: &Path) {
    let Ok(lock) = File::open(folder) else { return };
    if flock(&lock, FlockOperation::NonBlockingLockShared).is_ok() {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let sockets = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_socket()));
        let ours = sockets.filter(|entry| entry.file_name().to_string_lossy().starts_with(".opjvm-"));
        ours.for_each(|socket| _ = fs::remove_file(socket.path()));
    }
}

fn room(size: u64) -> u64 {
    size.next_multiple_of(BLOCK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_clock_alone_ages_a_store_and_a_cut_chunk_keeps_its_length() {
        let last = ChunkName { position: 0, run: 1, date: 5000, length: None };
        let since = |time, date| time_since(last, Some(1000..1055), Date { time, nanoseconds_since_1970: date });
        assert_eq!(since(1300, 5300), 300);
        assert_eq!(since(1300, 999_000), 300, "the date has jumped");
        assert_eq!(since(999_000, 4999), 55, "another machine, whose date is a little behind");
        assert_eq!([since(200, 9000), since(15, 9000)], [200, 55], "after a reboot");
    }
}
