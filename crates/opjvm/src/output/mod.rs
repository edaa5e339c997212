//! Sends a report where it belongs: to a file, or to standard output.

pub mod summary;

use crate::recording::Recording;
use crate::report::{Format, Report, unmatched_method, why_empty};
use crate::{sampler, terminal};
use anyhow::{Result, anyhow, ensure};
use profile::escape::Untrusted;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use wire::os::process::same_file;

/// Without `output` it goes to the format's own place. Returns whether there was a sample to report.
pub fn write_report(recording: &Recording, report: &Report, format: &Format, output: Option<&Path>) -> Result<bool> {
    let reasons = why_empty(&report.selection).or_else(|| unmatched_method(report));
    if reasons.is_none() || format.writes_empty {
        let write = |out: &mut dyn Write| {
            let notes = (format.write)(report, out)?;
            out.flush().map(|()| notes.iter().for_each(terminal::warning))
        };
        let path = output.map(Path::to_owned).or_else(|| Some(recording.report_path(format.file?.0)));
        write_output(&[recording], path.as_deref(), format.file.map(|(_, advice)| advice), write)?;
    }
    reasons.iter().flatten().for_each(terminal::message);
    Ok(reasons.is_none())
}

/// Without `path` it goes to standard output. No part of `recordings` is overwritten. `advice` says how to open a file.
pub fn write_output(
    recordings: &[&Recording],
    path: Option<&Path>,
    advice: Option<&str>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let is_file = |path: &&Path| *path != Path::new("-") && !same_file(path.metadata(), fs::metadata("/dev/stdout"));
    let Some(path) = path.filter(is_file) else { return terminal::print(write) };
    let name = Untrusted::path(path);
    for recording in recordings {
        let raw = sampler::driver(&recording.origin.profiler).and_then(|driver| Some(driver.raw?.name));
        ensure!(!recording.holds(path, raw), "{name} is part of the recording; name another file with --output");
    }
    let failed = |error| anyhow!("cannot write {name}: {error}; name another file with --output");
    let file = File::create(path).map_err(failed)?;
    let mut out = BufWriter::new(file);
    write(&mut out).and_then(|()| out.flush()).map_err(|error| {
        // Half a report could pass for a whole one.
        if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            _ = fs::remove_file(path);
        }
        failed(error)
    })?;
    advice.map_or(Ok(()), |advice| terminal::print(|out| writeln!(out, "wrote {name}: {advice}")))
}
