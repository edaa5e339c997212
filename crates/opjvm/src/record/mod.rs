//! One recording, from choosing a sampler to its first reports.

mod capture;
mod census;
mod chunks;
mod cpu_limit;
mod demand;
mod join;
mod jvm;
mod late_attach;
mod launch;
mod live;
mod orphans;
mod outcomes;
mod own_packages;
mod rendezvous;

use crate::attach::Target;
use crate::load;
use crate::output::summary::summarise;
use crate::programs::is_runnable;
use crate::recording::Bounds;
use crate::sampler::{self, Driver, Rates, Samplers};
use crate::signals::Signals;
use crate::{progress, terminal};
use anyhow::{Context, Result, anyhow, ensure};
use capture::{Capture, Captured};
use launch::Progress;
use profile::{HIDDEN, Origin};
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

pub struct Request {
    pub subject: Subject,
    pub folder: Option<PathBuf>,
    /// `None` for `auto`.
    pub driver: Option<&'static Driver>,
    /// As they were typed.
    pub events: String,
    /// `None` for each event's default.
    pub frequency: Option<u32>,
    pub alloc_interval: Option<NonZeroU64>,
    pub chunk_length: Duration,
    /// If it is to be one.
    pub store: Option<Bounds>,
    pub keep_raw: bool,
    pub keep_command: bool,
}

/// Each with how long it is to be recorded.
pub enum Subject {
    Command(Vec<OsString>, Option<Duration>),
    Jvm(Target, Option<Duration>),
}

/// Returns the command's exit status, with what came of the recording once the command had started.
pub fn record(request: Request) -> Result<(u8, Result<()>)> {
    let Request {
        subject,
        folder,
        driver,
        events,
        frequency,
        alloc_interval,
        chunk_length,
        store,
        keep_raw,
        keep_command,
    } = request;
    let (command, jvm) = match &subject {
        Subject::Command(command, _) => {
            // It may be a whole line for a shell, or a variable with its value.
            let mut program = command[0].display().to_string();
            if let Some(end) = program.find([' ', '=']) {
                program.replace_range(end + 1.., HIDDEN);
            }
            ensure!(
                is_runnable(&command[0]),
                "cannot run {program}: no such program; check its name, its permissions and PATH"
            );
            (command.iter().map(|word| word.to_string_lossy().into_owned()).collect(), None)
        }
        Subject::Jvm(Target { process, .. }, _) => (process.words("cmdline"), Some(process)),
    };
    let rates = Rates { frequency, alloc_interval, is_for_store: store.is_some() };
    let samplers = Samplers::choose(driver, keep_raw, &sampler::event_names(&events)?, rates, jvm)?;
    let origin = Origin { command, keep_command, ..Origin::default() }.with_event(samplers.events().swap_remove(0));
    let has_large_raw_data = samplers.first_driver().raw.is_some_and(|raw| raw.is_large);
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let capture = Capture::new(samplers, folder.as_deref(), origin, chunk_length, store, jvm.is_some()).and_then(
        |mut capture| {
            if has_large_raw_data && !keep_raw {
                capture.draft.remove_raw_once_named()?;
            }
            Ok(capture)
        },
    );
    let (command, capture) = match &subject {
        Subject::Command(command, duration) => launch::record(capture, command, *duration, &mut signals)?,
        Subject::Jvm(target, duration) => {
            (Progress::Ended(0), Ok(join::record(capture?, target, *duration, &mut signals)?))
        }
    };
    let spinner = progress::spinner("Naming the samples");
    let captured = capture.and_then(Capture::keep);
    let report = || captured.and_then(|captured| finish(captured, spinner));
    match command {
        Progress::Ended(status) => {
            signals.release();
            Ok((status, report()))
        }
        Progress::Running(command) => {
            // A service may never end, so a failure cannot wait until then.
            let result = report().map_err(|error| {
                terminal::message(format_args!("{error:#}"));
                anyhow!("the command has ended, and its recording had failed")
            });
            terminal::message(format_args!(
                "the recording has ended, and the command, process {}, goes on",
                command.pid()
            ));
            Ok((command.wait(&mut signals)?, result))
        }
    }
}

fn finish(captured: Captured, spinner: indicatif::ProgressBar) -> Result<()> {
    let Captured { recording, is_store, symbolizer, failure, notes, has_small_buffers } = captured;
    // A service that is being restarted must not wait for a report of a week.
    if is_store {
        drop(spinner);
        notes.into_iter().for_each(terminal::message);
        let folder = recording.folder.display();
        terminal::message(format_args!("for the last five minutes, run: opjvm report {folder} --from -5m"));
        return failure.map_or(Ok(()), Err);
    }
    let failed = || format!("{} is recorded, but its samples could not be named", recording.folder.display());
    let profile = load::load_with(&recording, None, symbolizer).with_context(failed)?;
    drop(spinner);
    // A disk that has had no room for the samples has none for a report's file.
    summarise(&recording, &profile, failure.is_none())?;
    notes.into_iter().for_each(terminal::message);
    if has_small_buffers && profile.lost.is_some_and(|lost| lost > 0) {
        terminal::message("a higher `ulimit -l` would give the samples larger buffers, and lose fewer");
    }
    failure.map_or(Ok(()), Err)
}
