//! Finds the code logs that might belong to an input.

use crate::sampler::SampledProcess;
use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs;
use std::path::{Path, PathBuf};
use wire::format::names::CODE_LOG;
use wire::options::default_folder;
use wire::os::process::{Process, file_id};

pub struct Search {
    pub folders: Vec<PathBuf>,
    is_chosen: bool,
}

#[derive(Clone)]
pub struct FoundLog {
    pub path: PathBuf,
    /// In its name, or that of the sampled process that has it open.
    pub pid: u32,
    /// A JVM is still writing it.
    pub is_open: bool,
}

impl Search {
    /// `chosen` are the user's folders, and `beside` those around the input.
    pub fn new(chosen: &[PathBuf], beside: Vec<PathBuf>) -> Result<Self> {
        for folder in chosen {
            fs::read_dir(folder)
                .with_context(|| format!("cannot list {}; give --logs the agent's dir=", folder.display()))?;
        }
        let usual = beside.into_iter().chain([default_folder(), "/tmp".into()]);
        let usual = usual.flat_map(|folder| Path::new(".").join(folder).canonicalize());
        let (mut folders, mut seen) =
            (if chosen.is_empty() { usual.collect() } else { chosen.to_vec() }, FxHashSet::default());
        folders.retain(|folder| seen.insert(folder.clone()));
        Ok(Self { folders, is_chosen: !chosen.is_empty() })
    }

    /// Each file once. Unless the user has chosen, they include those that the processes still have open.
    pub fn logs(&self, processes: &[SampledProcess]) -> Vec<FoundLog> {
        let open: Vec<_> = processes.iter().filter(|it| it.is_jvm).flat_map(|it| open_logs(it.pid)).collect();
        let id = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|file| file_id(&file));
        let writers: FxHashMap<_, _> = open.iter().filter_map(|log| Some((id(&log.path)?, log.pid))).collect();
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut logs: Vec<_> = entries
            .filter_map(|entry| {
                let (pid, path) = (CODE_LOG.pid_in(&entry.file_name())?, entry.path());
                let writer = writers.get(&id(&path)?).copied();
                Some(FoundLog { path, pid: writer.unwrap_or(pid), is_open: writer.is_some() })
            })
            .collect();
        logs.sort_by(|one, other| one.path.cmp(&other.path));
        logs.extend(open.into_iter().filter(|_| !self.is_chosen));
        let mut seen = FxHashSet::default();
        logs.retain(|log| id(&log.path).is_some_and(|id| seen.insert(id)));
        logs
    }
}

/// They may lie in a container, or have been deleted. Each recording of the JVM has one beside the user's.
fn open_logs(pid: u32) -> impl Iterator<Item = FoundLog> {
    let descriptors = Process::open(pid).map(|it| it.descriptors_named(|name| CODE_LOG.pid_in(name).is_some()));
    descriptors.unwrap_or_default().into_iter().filter_map(move |descriptor| {
        Some(FoundLog { path: Path::new(&format!("/proc/{pid}/fd")).join(descriptor.file_name()?), pid, is_open: true })
    })
}
