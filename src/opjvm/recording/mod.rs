//! A recording: the folder that `record` makes and `report` reads. No file in it names the folder's own path.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const MANIFEST: &str = "recording.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profiler {
    Perf,
    Operf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub profiler: Profiler,
    /// Samples for each second of a thread's CPU time.
    pub frequency: u32,
    /// What was run, or the command line of the JVM that was joined.
    pub command: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    rest: T,
}

pub struct Recording {
    pub folder: PathBuf,
    pub manifest: Manifest,
}

impl Recording {
    /// `folder` exists, and holds no recording.
    pub fn create(folder: &Path, manifest: Manifest) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let text = serde_json::to_string_pretty(&Versioned { version: VERSION, rest: &manifest })?;
        fs::write(&path, text + "\n").with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { folder: folder.to_owned(), manifest })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let text = fs::read(&path).with_context(|| {
            format!("{} is not a recording; give a folder that `opjvm record` made", folder.display())
        })?;
        let damaged = || format!("{} is damaged; restore it from a copy, or record again", path.display());
        let Versioned::<serde_json::Value> { version, rest } = serde_json::from_slice(&text).with_context(damaged)?;
        ensure!(
            version <= VERSION,
            "{} is a recording of version {version}, newer than this opjvm; upgrade it",
            folder.display()
        );
        Ok(Self { folder: folder.to_owned(), manifest: serde_json::from_value(rest).with_context(damaged)? })
    }

    pub fn manifest_file(&self) -> PathBuf {
        self.folder.join(MANIFEST)
    }

    /// The resolved samples. With this file, a report needs nothing else of the machine or the profiler.
    pub fn samples(&self) -> PathBuf {
        self.folder.join("samples.bin")
    }

    pub fn perf_data(&self) -> PathBuf {
        self.folder.join("perf.data")
    }

    pub fn operf_session(&self) -> PathBuf {
        self.folder.join("oprofile_data")
    }
}
