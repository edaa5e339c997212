//! A recording whose sampling has ended: its manifest, its code logs and its named samples.

use crate::process::same_file;
use crate::profile::{Entry, Origin, Profile, file};
use anyhow::{Context, Result, anyhow, ensure};
use oprofile_jvmti::format::names::CODE_LOG;
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, Permissions};
use std::io::BufReader;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const MANIFEST: &str = "recording.json";
const SAMPLES: &str = "samples.bin";

#[derive(Serialize, Deserialize)]
struct Manifest<T> {
    version: u32,
    #[serde(flatten)]
    origin: T,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    entries: Vec<Entry>,
}

pub struct Recording {
    pub folder: PathBuf,
    pub origin: Origin,
    /// What the samples themselves do not tell. It is kept in the manifest, in case naming them is cut short.
    pub entries: Vec<Entry>,
}

impl Recording {
    pub(super) fn create(folder: PathBuf, origin: Origin, entries: Vec<Entry>) -> Result<Self> {
        let manifest = Manifest { version: VERSION, origin: &origin, entries };
        let (path, text) = (folder.join(MANIFEST), serde_json::to_string_pretty(&manifest)?);
        fs::write(&path, text + "\n").with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { folder, entries: manifest.entries, origin })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let (path, shown) = (folder.join(MANIFEST), folder.display());
        let text = fs::read(&path)
            .with_context(|| format!("{shown} is not a recording; give a folder that `opjvm record` made"))?;
        let damaged = || format!("{} is damaged; restore it from a copy, or record again", path.display());
        let Manifest::<serde_json::Value> { version, origin, entries } =
            serde_json::from_slice(&text).with_context(damaged)?;
        ensure!(version <= VERSION, "{shown} is a recording of version {version}, newer than this opjvm; upgrade it");
        Ok(Self { folder: folder.to_owned(), origin: serde_json::from_value(origin).with_context(damaged)?, entries })
    }

    /// Of a sampler's raw data, or of a report.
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
        let mut parts = [MANIFEST, SAMPLES].into_iter().chain(raw).map(|name| self.path(name)).chain(logs);
        parts.any(|part| same_file(part.metadata(), path.metadata()))
    }

    pub fn has_samples(&self) -> bool {
        self.path(SAMPLES).exists()
    }

    pub fn is_writable(&self) -> bool {
        access(&self.folder, Access::WRITE_OK).is_ok()
    }

    /// Saves the entries that `fill` gives. The file appears whole or not at all.
    pub fn write_samples(&self, fill: impl FnOnce(&mut dyn FnMut(Entry) -> Result<()>) -> Result<()>) -> Result<()> {
        let write = || {
            let draft =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&self.folder)?;
            let mut writer = file::Writer::new(draft.as_file())?;
            fill(&mut |entry| Ok(writer.add(entry)?))?;
            // The raw data may be deleted next, and then this is the only copy.
            writer.finish()?.sync_all()?;
            anyhow::Ok(draft.persist(self.path(SAMPLES)).map(drop)?)
        };
        write().with_context(|| format!("cannot make {}", self.path(SAMPLES).display()))
    }

    /// It needs nothing of this machine or of the profiler.
    pub fn read_samples(&self) -> Result<Profile> {
        let path = self.path(SAMPLES);
        // Opening a FIFO would wait for ever.
        let file =
            if path.is_file() { File::open(&path).map_err(file::ReadError::Io) } else { Err(file::ReadError::Foreign) };
        file.and_then(|file| file::read(BufReader::new(file))).map_err(|fault| anyhow!("{} {fault}", path.display()))
    }
}
