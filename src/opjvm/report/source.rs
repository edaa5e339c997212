//! Where a recording's samples come from: `samples.bin`, made from the profiler's data on first use.

use crate::profile::Sink;
use crate::profile::store::{self, Fault};
use crate::recording::Recording;
use crate::resolve::resolve;
use anyhow::{Context, Result, anyhow, ensure};
use rustix::fs::{Access, access};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

/// Resolves the profiler's data into `samples.bin`, unless that exists. The file appears whole or not at all.
pub fn ensure_resolved(recording: &Recording) -> Result<()> {
    let path = recording.samples();
    if path.exists() {
        return Ok(());
    }
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let file = File::create_new(&partial).with_context(|| format!("cannot write {}", partial.display()))?;
    let fill = || {
        let mut writer = store::Writer::new(file)?;
        resolve(recording, &mut writer)?;
        // The profiler's data may be deleted next, and then this is the only copy.
        writer.finish()?.sync_all()?;
        anyhow::Ok(fs::rename(&partial, &path)?)
    };
    fill().inspect_err(|_| _ = fs::remove_file(&partial)).with_context(|| format!("cannot make {}", path.display()))
}

/// Gives `sink` the whole recording. One that is read-only and not yet resolved is resolved each time.
pub fn feed(recording: &Recording, sink: &mut dyn Sink) -> Result<()> {
    let path = recording.samples();
    if !path.exists() && access(&recording.folder, Access::WRITE_OK).is_err() {
        return resolve(recording, sink);
    }
    ensure_resolved(recording)?;
    read(&path, sink).map_err(|error| match error.downcast::<Fault>() {
        Ok(fault) => anyhow!("{} {fault}", path.display()),
        Err(error) => error.context(format!("cannot read {}", path.display())),
    })
}

fn read(path: &Path, sink: &mut dyn Sink) -> Result<()> {
    ensure!(path.is_file(), Fault::Foreign);
    store::read(BufReader::new(File::open(path)?), sink)
}
