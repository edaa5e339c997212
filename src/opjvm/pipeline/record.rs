//! One recording, from choosing a sampler to its first reports.

use super::capture::{Capture, Outcome};
use super::output::write_report;
use super::signals::Signals;
use super::{join, launch, naming};
use crate::attach::Target;
use crate::process::is_runnable;
use crate::profile::{Filter, Origin, Selection};
use crate::recording::{Draft, Recording};
use crate::report::{AFTER_RECORDING, Report};
use crate::sampler::{self, Driver, Machine};
use crate::symbolize::KeptFiles;
use crate::{progress, terminal};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub struct Request {
    pub subject: Subject,
    pub folder: Option<PathBuf>,
    /// `None` for the first that works.
    pub driver: Option<&'static Driver>,
    pub frequency: u32,
    pub keep_raw: bool,
}

pub enum Subject {
    Command(Vec<OsString>),
    Jvm(Target, Option<Duration>),
}

/// Returns the command's exit status, with what came of the recording once the command had started.
pub fn record(request: Request) -> Result<(u8, Result<()>)> {
    if let Subject::Command(command) = &request.subject {
        let program = &command[0];
        ensure!(
            is_runnable(program),
            "cannot run {}: no such program; check its name, its permissions and PATH",
            program.display()
        );
    }
    let machine = Machine::probe();
    let frequency = request.frequency.min(machine.max_frequency);
    if frequency < request.frequency {
        terminal::message(format_args!(
            "the kernel allows {frequency} Hz at most (sysctl kernel.perf_event_max_sample_rate)"
        ));
    }
    let (driver, sampler) = sampler::choose(request.driver, &machine, frequency)?;
    let frequency = sampler.frequency();
    let signals = Signals::catch().context("cannot catch signals")?;
    let draft = Draft::claim(request.folder.as_deref())?;
    let mut capture = Capture { driver, sampler, draft, signals, kept_files: KeptFiles::default() };
    let Outcome { command, status, entries, has_jvm } = match &request.subject {
        Subject::Command(command) => launch::record(&mut capture, command)?,
        Subject::Jvm(target, duration) => join::record(&mut capture, target, *duration)?,
    };
    if !has_jvm {
        let error = anyhow!(
            "{} ran no JVM with the agent, so nothing was recorded. If it hands its work to a daemon or a container, \
             or clears JAVA_TOOL_OPTIONS, record that JVM with --pid",
            command[0]
        );
        return Ok((status, Err(error)));
    }
    let recording = capture.draft.keep(Origin { profiler: driver.name.into(), frequency, command }, entries);
    capture.signals.release();
    let raw_to_remove = (driver.is_raw_large && !request.keep_raw).then_some(driver.raw);
    Ok((status, recording.and_then(|recording| finish(&recording, capture.kept_files, raw_to_remove))))
}

fn finish(recording: &Recording, kept_files: KeptFiles, raw_to_remove: Option<&str>) -> Result<()> {
    let spinner = progress::spinner("Naming the samples");
    let failed = || format!("{} is recorded, but its samples could not be named", recording.folder.display());
    let profile = naming::load_with(recording, kept_files).with_context(failed)?;
    drop(spinner);
    raw_to_remove.map(|raw| recording.remove(raw)).transpose()?;
    let filter = Filter::default();
    let report = Report { selection: Selection::new(&profile, &filter), top: None };
    for format in AFTER_RECORDING {
        terminal::print(|out| writeln!(out))?;
        if !write_report(recording, &report, format, None)? {
            break;
        }
    }
    Ok(())
}
