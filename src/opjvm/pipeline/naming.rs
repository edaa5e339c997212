//! From a sampler's raw data to named samples.

use crate::profile::{Entry, Profile};
use crate::recording::Recording;
use crate::sampler;
use crate::symbolize::{KeptFiles, Symbolizer};
use anyhow::{Context, Result, anyhow};

/// A recording's profile. Its samples are named first if need be, and each time if it is read-only.
pub fn load(recording: &Recording) -> Result<Profile> {
    load_with(recording, KeptFiles::default())
}

/// The same, with the libraries that were secured while it was made.
pub(super) fn load_with(recording: &Recording, kept_files: KeptFiles) -> Result<Profile> {
    let mut profile = Profile::default();
    if recording.has_samples() {
        profile = recording.read_samples()?;
    } else if recording.is_writable() {
        recording.write_samples(|add| name_samples(recording, kept_files, add))?;
        profile = recording.read_samples()?;
    } else {
        let mut add = |entry| profile.add(entry).map_err(|what| anyhow!("the samples have {what}"));
        name_samples(recording, kept_files, &mut add)?;
    }
    profile.origin = recording.origin.clone();
    Ok(profile)
}

fn name_samples(recording: &Recording, kept_files: KeptFiles, add: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
    let name = &recording.origin.profiler;
    let driver =
        sampler::driver(name).with_context(|| format!("this opjvm has no profiler called {name}; upgrade it"))?;
    let mut symbolizer = Symbolizer::new(recording.code_logs()?).with_kept_files(kept_files);
    (driver.read)(&recording.path(driver.raw), &mut |event| symbolizer.handle(event).try_for_each(&mut *add))?;
    symbolizer.finish().chain(recording.entries.iter().cloned()).try_for_each(add)
}
