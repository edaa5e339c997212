//! `recording.json`. A command passes through here on its way to the disk and to any report, and loses its secrets.

use anyhow::{Context, Result, ensure};
use profile::{Entry, Origin};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::{fs, io};

pub const NAME: &str = "recording.json";
const VERSION: u32 = 1;
/// The chunks are files of their own, and there is no `samples.bin`.
const STORE_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    #[serde(flatten)]
    pub origin: Origin,
    /// `record` has not come to its end, so `samples.bin` may have none either.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The raw data has copies of the threads' stacks, and is to go once its samples are named, whoever names them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removes_raw: bool,
    /// What raw data does not tell. It is kept here in case naming that data is cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct AnyVersion {
    version: u32,
}

impl Manifest {
    pub fn new(mut origin: Origin) -> Self {
        origin.hide_secrets();
        Self { version: VERSION, origin, unfinished: true, removes_raw: false, entries: Vec::new() }
    }

    pub fn of_store(origin: Origin) -> Self {
        Self { version: STORE_VERSION, unfinished: false, ..Self::new(origin) }
    }

    pub fn is_store(&self) -> bool {
        self.version == STORE_VERSION
    }

    /// One that is missing or damaged passes.
    pub fn check_version(folder: &Path) -> Result<()> {
        let text = fs::read(folder.join(NAME)).unwrap_or_default();
        let (version, shown) = (serde_json::from_slice(&text).map_or(0, |it: AnyVersion| it.version), folder.display());
        ensure!(
            version <= STORE_VERSION,
            "{shown} is a recording of version {version}, newer than this opjvm; upgrade it"
        );
        Ok(())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let (path, shown) = (folder.join(NAME), folder.display());
        let text = fs::read(&path)
            .with_context(|| format!("{shown} is not a recording; give a folder that `opjvm record` made"))?;
        let damaged = || format!("{} is damaged; restore it from a copy, or record again", path.display());
        Self::check_version(folder)?;
        let mut manifest: Self = serde_json::from_slice(&text).with_context(damaged)?;
        manifest.origin.hide_secrets();
        Ok(manifest)
    }

    pub fn text(&self) -> io::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}
