//! Sends a report where it belongs: to a file, or to standard output.

use crate::escape::Untrusted;
use crate::process::same_file;
use crate::recording::Recording;
use crate::report::{Format, Report, unmatched_method, why_empty};
use crate::{sampler, terminal};
use anyhow::{Result, anyhow, ensure};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Without `output` it goes to the format's own place. Returns whether there was a sample to report.
pub fn write_report(recording: &Recording, report: &Report, format: &Format, output: Option<&Path>) -> Result<bool> {
    let reasons = why_empty(&report.selection).or_else(|| unmatched_method(report));
    if reasons.is_none() || format.writes_empty {
        let write = |out: &mut dyn Write| {
            let notes = (format.write)(report, out)?;
            out.flush().map(|()| notes.iter().for_each(terminal::warning))
        };
        let path = output.map(Path::to_owned).or_else(|| Some(recording.path(format.file?.0)));
        match path.filter(|path| path != Path::new("-") && !same_file(path.metadata(), fs::metadata("/dev/stdout"))) {
            Some(path) => save(recording, &path, format, write)?,
            None => terminal::print(write)?,
        }
    }
    reasons.iter().flatten().for_each(terminal::message);
    Ok(reasons.is_none())
}

fn save(
    recording: &Recording,
    path: &Path,
    format: &Format,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let name = Untrusted::path(path);
    let raw = sampler::driver(&recording.origin.profiler).and_then(|driver| Some(driver.raw?.name));
    ensure!(!recording.holds(path, raw), "{name} is part of the recording; name another file with --output");
    let failed = |error| anyhow!("cannot write {name}: {error}; name another file with --output");
    let file = File::create(path).map_err(failed)?;
    write(&mut BufWriter::new(file)).map_err(|error| {
        // Half a report could pass for a whole one.
        if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            _ = fs::remove_file(path);
        }
        failed(error)
    })?;
    format.file.map_or(Ok(()), |(_, advice)| terminal::print(|out| writeln!(out, "wrote {name}: {advice}")))
}
