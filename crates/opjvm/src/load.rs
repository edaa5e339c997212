//! A recording's named samples, which another profiler's raw data becomes once it has ended.

use crate::list::listed;
use crate::recording::{Recording, State};
use crate::{sampler, terminal};
use anyhow::{Context, Result, anyhow, bail, ensure};
use profile::{Entry, Filter, Profile, Selection, file};
use std::ops::Range;
use symbolize::Symbolizer;
use symbolize::event::Event;

/// A recording's profile, ready for a filter. Its samples are named first if need be, and each time if they cannot be
/// saved.
pub fn load(recording: &Recording, filter: &Filter) -> Result<Profile> {
    let event = filter.event.as_deref();
    let mut profile = match &recording.store {
        Some(store) => {
            // Only dates limit a store's range, so its profile is not needed to place them.
            let (first, dates) = (recording.origin.event().name, filter.times(&Profile::default()));
            let name = event.unwrap_or(&first);
            let read = store.read(name, &dates).map_err(|what| anyhow!("{} has {what}", recording.folder.display()))?;
            with_origin(read, recording, Some(name))?
        }
        None => load_with(recording, event, Symbolizer::default())?,
    };
    ensure!(
        filter.from.or(filter.to).is_none() || profile.times.is_some() || profile.samples.is_empty(),
        "the samples in {} have no times, as OProfile's never do; leave out --from and --to, or record with another --profiler",
        recording.folder.display()
    );
    if !filter.own.is_empty() {
        profile.own_packages = filter.own.iter().map(|package| profile::escape::escape(package)).collect();
    }
    if filter.java_only {
        profile.strip_to_java();
    }
    Ok(profile)
}

/// The event that the page opens with if the filter keeps nothing of the first, as of `cpu` for threads that stand still.
/// Its stacks are whole.
pub fn load_instead_of_empty(recording: &Recording, filter: &Filter, first: &Profile) -> Result<Option<Profile>> {
    let is_empty = |profile: &Profile| Selection::new(profile, filter).total.samples == 0;
    if filter.event.is_none() && is_empty(first) {
        for event in first.events.iter().skip(1) {
            let other = load_event(recording, &Filter { java_only: false, ..filter.clone() }, &event.name)?;
            if !is_empty(&other) {
                return Ok(Some(other));
            }
        }
    }
    Ok(None)
}

/// Loads this event, whichever the filter names.
pub fn load_event(recording: &Recording, filter: &Filter, event: &str) -> Result<Profile> {
    load(recording, &filter.for_event(event))
}

/// The stretches of time that it has, in nanoseconds since 1970.
pub fn dates(recording: &Recording) -> Result<Vec<Range<u64>>> {
    if let Some(store) = &recording.store {
        return Ok(store.dates());
    }
    let (profile, folder) = (load_with(recording, None, Symbolizer::default())?, recording.folder.display());
    let undated = || format!("{folder} has no date; give --from and --to as times after its first sample, such as 30s");
    let date = profile.date.with_context(undated)?;
    Ok(Vec::from_iter(profile.times.map(|times| date.of(*times.start())..date.of(*times.end()))))
}

/// The whole profile of the named event, or else of the first, by the symbolizer that has secured its libraries while it was made.
pub fn load_with(recording: &Recording, event: Option<&str>, symbolizer: Symbolizer) -> Result<Profile> {
    let mut profile = if recording.has_samples() {
        // Its tables are as large as the profile, which can have their memory.
        drop(symbolizer);
        recording.read_samples(event)?
    } else {
        let samples = name_raw_data(recording, symbolizer)?;
        if recording.is_writable() {
            _ = recording.write_samples(&samples).and_then(|()| remove_raw_data(recording)).map_err(terminal::warning);
        }
        file::read(&samples[..], event).context("the named samples")?
    };
    let shortfall = (recording.state != State::Finished).then(|| file::shortfall(recording.state == State::InProgress));
    profile.warnings.extend(shortfall.map(String::from));
    with_origin(profile, recording, event)
}

fn with_origin(mut profile: Profile, recording: &Recording, event: Option<&str>) -> Result<Profile> {
    if profile.events.is_empty() {
        profile.events.push(recording.origin.event());
    }
    let Some(shown) = profile.events.iter().find(|it| event.is_none_or(|name| name == it.name)) else {
        let names: Vec<_> = profile.events.iter().map(|it| &it.name).collect();
        let (folder, event) = (recording.folder.display(), event.unwrap_or_default());
        let part = if profile.is_store { " in that range" } else { "" };
        bail!("{folder} has no event {event}{part}; give --event one that was recorded: {}", listed(&names));
    };
    profile.origin = recording.origin.clone().with_event(shown.clone());
    Ok(profile)
}

fn remove_raw_data(recording: &Recording) -> Result<()> {
    let raw = sampler::driver(&recording.origin.profiler).and_then(|driver| driver.raw);
    raw.filter(|_| recording.removes_raw).map_or(Ok(()), |raw| recording.remove(raw.name))
}

/// Returns the bytes of `samples.bin`.
fn name_raw_data(recording: &Recording, mut symbolizer: Symbolizer) -> Result<Vec<u8>> {
    let (name, folder) = (&recording.origin.profiler, recording.folder.display());
    let driver =
        sampler::driver(name).with_context(|| format!("this opjvm has no profiler called {name}; upgrade it"))?;
    let raw = driver.raw.with_context(|| format!("{folder} has lost its samples.bin; restore it, or record again"))?;
    ensure!(
        recording.state != State::InProgress,
        "{name} is still recording into {folder}; wait for its end, or record with --profiler kernel or timer"
    );
    recording.code_logs()?.into_iter().for_each(|(pid, path)| symbolizer.add_log(pid, path.as_path().into()));
    let mut writer = file::Writer::new(Vec::new())?;
    let (header, last): (Vec<_>, Vec<_>) =
        recording.entries.iter().cloned().partition(|it| matches!(it, Entry::Chunk(_)));
    header.into_iter().try_for_each(|header| writer.add(header))?;
    (raw.read)(&recording.path(raw.name), &mut |mut event| {
        // The raw data has only the kernel's numbers for most events.
        if let (Event::Type(event), Some(chosen)) = (&mut event, &recording.origin.chosen_event) {
            event.name.clone_from(chosen);
        }
        Ok(symbolizer.handle(event).try_for_each(|entry| writer.add(entry))?)
    })?;
    symbolizer.finish(last.into_iter().map(|entry| (0, entry)), false).try_for_each(|entry| writer.add(entry))?;
    Ok(writer.finish()?)
}
