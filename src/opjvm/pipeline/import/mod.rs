//! Makes a recording of what a user's own perf or operf has sampled, and of the code logs of that run.

mod costs;
mod matching;
mod outline;
mod search;
#[cfg(test)]
mod tests;
mod timeless;

use super::naming;
use super::signals::Signals;
use super::summary::summarise;
use crate::process::descriptor_path;
use crate::profile::{Entry, Origin, file};
use crate::recording::Draft;
use crate::sampler::input::{Clock, Input, Survey};
use crate::sampler::{self, event::Event};
use crate::symbolize::{LogFile, Symbolizer};
use crate::{progress, terminal};
use anyhow::{Context, Result, ensure};
use costs::Costs;
use matching::LoggedJvm;
use oprofile_jvmti::format::codelog::{self, Header};
use search::Search;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A look for signals is a system call, so there is one for so many events.
const EVENTS_PER_LOOK: u32 = 1024;

/// `logs` are the folders to search, if not the usual ones. The input and the logs are only read.
pub fn import(path: &Path, event: Option<&str>, logs: &[PathBuf], folder: Option<&Path>) -> Result<()> {
    let mut input = sampler::open_input(path)?;
    let search = Search::new(logs, input.neighbourhood())?;
    // Ended by a signal, this process could not remove its draft.
    let (mut signals, mut events) = (Signals::catch().context("cannot catch signals")?, 0u32);
    let mut go_on = || {
        events = (events + 1) % EVENTS_PER_LOOK;
        ensure!(events != 1 || !signals.is_pending(), "interrupted, so nothing is imported");
        Ok(())
    };
    let mut draft = Draft::claim(folder, Origin::default())?;
    let spinner = progress::spinner("Naming the samples");
    let survey = input.survey(event, &mut go_on)?;
    draft.origin = survey.origin.clone();
    let (jvms, warnings) = matching::assign(&survey, &search);
    name_samples(&*input, &survey, &jvms, warnings, &mut draft, &mut go_on)?;
    let recording = draft.finish()?;
    signals.release();
    let profile = naming::load_with(&recording, Symbolizer::default())?;
    drop(spinner);
    let logs = match jvms.iter().flat_map(|jvm| &jvm.logs).collect::<Vec<_>>()[..] {
        [] => "no code log".into(),
        [only] => {
            let (path, here) = (&only.found.path, std::env::current_dir().unwrap_or_default());
            path.strip_prefix(here).unwrap_or(path).display().to_string()
        }
        ref all => format!("{} code logs", all.len()),
    };
    let (event, folder) = (&survey.event, recording.folder.display());
    terminal::message(format_args!("imported {event} from {} into {folder}, with {logs}", path.display()));
    summarise(&recording, &profile, true)
}

fn name_samples(
    input: &dyn Input,
    survey: &Survey,
    jvms: &[LoggedJvm],
    warnings: Vec<String>,
    draft: &mut Draft,
    go_on: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    let (mut symbolizer, mut costs, mut scratch) = (Symbolizer::default(), Costs::new(survey, jvms), Vec::new());
    for jvm in jvms {
        add_logs(jvm, survey.clock, draft, &mut symbolizer, &mut scratch).map_err(|cause| draft.cannot_write(cause))?;
    }
    let mut writer = draft.create_samples().and_then(file::Writer::new).map_err(|cause| draft.cannot_write(cause))?;
    let mut write = |entry| writer.add(entry).map_err(|cause| draft.cannot_write(cause));
    warnings.into_iter().chain(survey.warnings.iter().cloned()).map(Entry::Warning).try_for_each(&mut write)?;
    input.read(&mut |event| {
        let is_cut = matches!(&event, Event::Sample(sample) if costs.add(sample));
        let broken = symbolizer.broken_walks;
        symbolizer.handle(event).try_for_each(&mut write)?;
        costs.cut_stacks += u64::from(is_cut && symbolizer.broken_walks > broken);
        go_on()
    })?;
    costs.warnings().map(Entry::Warning).chain(symbolizer.finish()).try_for_each(write)?;
    writer.finish().map(drop).map_err(|cause| draft.cannot_write(cause))
}

/// Copies a JVM's logs into the recording. `scratch` holds the files without a name that the symbolizer gets besides.
fn add_logs(
    jvm: &LoggedJvm,
    clock: Clock,
    draft: &mut Draft,
    symbolizer: &mut Symbolizer,
    scratch: &mut Vec<File>,
) -> io::Result<()> {
    let pid = jvm.process.pid;
    symbolizer.with_frame_pointers.extend(jvm.keeps_frame_pointers().then_some(pid));
    let mut add = |file: &File, name: String| {
        symbolizer.add_log(pid, LogFile { path: descriptor_path(file), name, is_growing: false });
    };
    for log in &jvm.logs {
        let copy = draft.create_log(pid)?;
        log.copy_to(&copy.file)?;
        if clock != Clock::Other {
            add(&copy.file, log.found.path.display().to_string());
        }
    }
    if clock == Clock::Other || jvm.unlogged_from(clock).is_some() {
        let mut file = tempfile::tempfile_in(draft.path())?;
        if let Some(time) = jvm.unlogged_from(clock) {
            // A log that lists nothing ends all names of the one before.
            let mut empty = Vec::new();
            codelog::encode_header(&mut empty, Header { pid, time });
            file.write_all(&empty)?;
        } else {
            timeless::write(&jvm.logs, pid, &file)?;
        }
        add(&file, codelog::log_name(pid));
        scratch.push(file);
    }
    Ok(())
}
