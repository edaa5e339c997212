//! Makes a recording of what a user's own perf or operf has sampled, and of the code logs of that run.

mod costs;
mod coverage;
mod interrupt;
mod matching;
mod outline;
mod search;
#[cfg(test)]
mod tests;
mod timeless;

use crate::cancel::Cancel;
use crate::load;
use crate::output::summary::summarise;
use crate::recording::{Draft, MANIFEST};
use crate::sampler;
use crate::sampler::input::{Clock, Input, Survey};
use crate::signals::Signals;
use crate::{progress, terminal};
use anyhow::{Context, Result, anyhow};
use costs::Costs;
use interrupt::Interrupt;
use matching::LoggedJvm;
use profile::{Entry, Origin, file};
use search::Search;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use symbolize::event::Event;
use symbolize::{LogFile, Symbolizer};
use wire::format::codelog::{self, Header};
use wire::format::machine::{machine_name, native_machine};
use wire::os::process::descriptor_path;

/// `logs` are the folders to search, if not the usual ones. The input and the logs are only read.
pub fn import(
    path: &Path,
    event: Option<&str>,
    logs: &[PathBuf],
    folder: Option<&Path>,
    keep_command: bool,
) -> Result<()> {
    let mut input = sampler::open_input(path).map_err(|error| {
        if path.join(MANIFEST).exists() {
            anyhow!("{} is a recording already; give it to `opjvm report`", path.display())
        } else {
            error
        }
    })?;
    let search = Search::new(logs, input.nearby_folders())?;
    // Ended by a signal, this process could not remove its draft.
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let cancel = &mut Interrupt::by(&mut signals);
    let mut draft = Draft::claim(folder, Origin::default())?;
    let spinner = progress::spinner("Naming the samples");
    let survey = input.survey(event, cancel)?;
    draft.origin = Origin { keep_command, ..survey.origin.clone() };
    let (jvms, warnings) = matching::assign(&survey, &search, cancel)?;
    ensure_native_logs(path, &survey, &jvms)?;
    name_samples(&*input, &survey, &jvms, warnings, &mut draft, cancel)?;
    let recording = draft.finish()?;
    signals.release();
    let profile = load::load_with(&recording, None, Symbolizer::default())?;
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

/// A `perf.data` that was cut short may not tell its processor, but the logs do. operf's samples need no unwinding.
fn ensure_native_logs(path: &Path, survey: &Survey, jvms: &[LoggedJvm]) -> Result<()> {
    let machines = jvms.iter().flat_map(|jvm| &jvm.logs).map(|log| log.machine);
    match machines.filter(|&machine| machine != native_machine()).find_map(machine_name) {
        Some(other) if survey.clock != Clock::Absent => Err(sampler::other_processor(path, other, "import")),
        _ => Ok(()),
    }
}

fn name_samples(
    input: &dyn Input,
    survey: &Survey,
    jvms: &[LoggedJvm],
    warnings: Vec<String>,
    draft: &mut Draft,
    cancel: &mut dyn Cancel,
) -> Result<()> {
    let (mut symbolizer, mut costs, mut unnamed_logs) = (Symbolizer::default(), Costs::new(survey, jvms), Vec::new());
    for jvm in jvms {
        let added = add_logs(jvm, survey.clock, draft, &mut symbolizer, &mut unnamed_logs, cancel);
        cancel.check()?;
        added.map_err(|cause| draft.cannot_write(cause))?;
    }
    let mut writer = draft.create_samples().and_then(file::Writer::new).map_err(|cause| draft.cannot_write(cause))?;
    let mut write = |entry| writer.add(entry).map_err(|cause| draft.cannot_write(cause));
    warnings.into_iter().chain(survey.warnings.iter().cloned()).map(Entry::Warning).try_for_each(&mut write)?;
    input.read(&mut |event| {
        let is_cut = matches!(&event, Event::Sample(sample) if costs.add(sample));
        let broken = symbolizer.broken_walks;
        symbolizer.handle(event).try_for_each(&mut write)?;
        costs.cut_stacks += u64::from(is_cut && symbolizer.broken_walks > broken);
        cancel.check()
    })?;
    costs.warnings().map(Entry::Warning).chain(symbolizer.finish([], true)).try_for_each(write)?;
    writer.finish().map(drop).map_err(|cause| draft.cannot_write(cause))
}

/// Copies a JVM's logs into the recording. `unnamed_logs` holds the files that the symbolizer gets besides.
fn add_logs(
    jvm: &LoggedJvm,
    clock: Clock,
    draft: &mut Draft,
    symbolizer: &mut Symbolizer,
    unnamed_logs: &mut Vec<File>,
    cancel: &mut dyn Cancel,
) -> io::Result<()> {
    let pid = jvm.process.pid;
    if jvm.keeps_frame_pointers() {
        symbolizer.trust_frame_pointers(pid);
    }
    let mut add = |file: &File, name: String| {
        symbolizer.add_log(pid, LogFile { path: descriptor_path(file), name, followed: None });
    };
    for log in &jvm.logs {
        let copy = draft.create_log(pid)?;
        log.copy_to(&copy.file, cancel)?;
        if clock != Clock::Other {
            add(&copy.file, log.found.path.display().to_string());
        }
    }
    let mut add_unnamed = |write: &mut dyn FnMut(&File) -> io::Result<()>| {
        let file = tempfile::tempfile_in(draft.path())?;
        write(&file)?;
        add(&file, codelog::log_name(pid));
        unnamed_logs.push(file);
        Ok(())
    };
    if clock == Clock::Other {
        return add_unnamed(&mut |file| timeless::write(&jvm.logs, pid, file, cancel));
    }
    coverage::gaps(&jvm.logs, jvm.process, clock).into_iter().try_for_each(|time| {
        // A log that lists nothing ends all names of the one before.
        let mut empty = Vec::new();
        codelog::encode_header(&mut empty, Header { pid, time });
        add_unnamed(&mut |mut file| file.write_all(&empty))
    })
}
