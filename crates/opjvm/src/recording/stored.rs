//! A recording as a reader finds it: its manifest, its code logs and its named samples.

use super::disk;
use super::manifest::{self, Manifest};
use anyhow::{Context, Result, anyhow};
use profile::store::{self, Store};
use profile::{Entry, Origin, Profile, file};
use rustix::fs::{Access, FlockOperation, access, flock};
use rustix::io::Errno;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use wire::format::names::CODE_LOG;
use wire::os::process::same_file;

pub const SAMPLES: &str = "samples.bin";

pub struct Recording {
    pub folder: PathBuf,
    pub origin: Origin,
    /// What the raw data does not tell.
    pub entries: Vec<Entry>,
    pub state: State,
    /// The raw data is to go once its samples are named.
    pub removes_raw: bool,
    /// Its chunks, if it is one.
    pub store: Option<Store>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Finished,
    InProgress,
    CutShort,
}

impl Recording {
    pub fn open(folder: &Path) -> Result<Self> {
        // `record` locks the folder until its manifest is final, so the lock is looked at first.
        let lock = |folder| flock(folder, FlockOperation::NonBlockingLockShared);
        let is_locked = File::open(folder.join(".")).is_ok_and(|folder| lock(folder) == Err(Errno::WOULDBLOCK));
        let manifest = Manifest::read(folder)?;
        let store = manifest.is_store().then(|| Store::open(folder.join(store::FOLDER), is_locked)).transpose();
        let store = store.with_context(|| format!("cannot list the chunks of {}", folder.display()))?;
        Ok(Self { store, ..Self::of(folder.to_owned(), manifest, is_locked) })
    }

    pub(super) fn of(folder: PathBuf, manifest: Manifest, is_locked: bool) -> Self {
        let Manifest { origin, unfinished, removes_raw, entries, .. } = manifest;
        let state = match (unfinished, is_locked) {
            (false, _) => State::Finished,
            (true, true) => State::InProgress,
            (true, false) => State::CutShort,
        };
        Self { folder, origin, entries, state, removes_raw, store: None }
    }

    /// Where a report goes by default. In a store it would be outside the bound.
    pub fn report_path(&self, name: &str) -> PathBuf {
        if self.store.is_some() { name.into() } else { self.path(name) }
    }

    /// Of a sampler's raw data.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        fs::remove_file(self.path(name)).with_context(|| format!("cannot remove {}", self.path(name).display()))
    }

    /// Each with the process id that the sampler saw.
    pub fn code_logs(&self) -> Result<Vec<(u32, PathBuf)>> {
        let entries = fs::read_dir(&self.folder).with_context(|| format!("cannot list {}", self.folder.display()))?;
        Ok(entries.flatten().filter_map(|entry| Some((CODE_LOG.pid_in(&entry.file_name())?, entry.path()))).collect())
    }

    /// Whether writing to a path would destroy something that was recorded. `raw` names the sampler's data.
    pub fn holds(&self, path: &Path, raw: Option<&str>) -> bool {
        let logs = self.code_logs().unwrap_or_default().into_iter().map(|(_, log)| log);
        let mut parts = [manifest::NAME, SAMPLES].into_iter().chain(raw).map(|name| self.path(name)).chain(logs);
        let is_among_chunks =
            |file: PathBuf| same_file(file.with_file_name(".").metadata(), self.path(store::FOLDER).metadata());
        parts.any(|part| same_file(part.metadata(), path.metadata()))
            || self.store.is_some() && path.canonicalize().is_ok_and(is_among_chunks)
    }

    /// The date of its manifest, which a copy may have lost.
    pub fn modified(&self) -> Option<SystemTime> {
        self.path(manifest::NAME).metadata().and_then(|file| file.modified()).ok()
    }

    pub fn has_samples(&self) -> bool {
        self.path(SAMPLES).exists()
    }

    pub fn is_writable(&self) -> bool {
        access(&self.folder, Access::WRITE_OK).is_ok()
    }

    /// The raw data may be deleted next.
    pub fn write_samples(&self, bytes: &[u8]) -> Result<()> {
        disk::replace(&self.folder, SAMPLES, bytes, disk::PRIVATE, true)
            .with_context(|| format!("cannot make {}", self.path(SAMPLES).display()))
    }

    /// It needs nothing of this machine or of the profiler.
    pub fn read_samples(&self, event: Option<&str>) -> Result<Profile> {
        let path = self.path(SAMPLES);
        // Opening a FIFO would wait for ever.
        let file =
            if path.is_file() { File::open(&path).map_err(file::ReadError::Io) } else { Err(file::ReadError::Foreign) };
        let read = if self.state == State::Finished { file::read } else { file::read_unfinished };
        file.and_then(|file| read(BufReader::new(file), event)).map_err(|fault| anyhow!("{} {fault}", path.display()))
    }
}
