//! Says why a program is slow. Each kind of finding is a file here and a line in [`DETECTORS`].
//!
//! A false finding is worse than none. `docs/findings.md` lists each kind's thresholds.

mod contention;
mod evidence;
mod finding;
mod gc;
mod holders;
mod megamorphic;
mod not_compiled;
mod recompiled;
mod stall;
mod starved;
#[cfg(test)]
mod tests;
mod waits;
mod words;

pub use finding::Finding;

use crate::load::load;
use crate::recording::Recording;
use crate::terminal;
use anyhow::{Result, ensure};
use evidence::{Detector, Evidence, Scope};
use profile::{EventType, Filter, Profile};
use std::path::Path;

const DETECTORS: [fn() -> Box<dyn Detector>; 7] = [
    new::<stall::Stalls>,
    new::<contention::Contention>,
    new::<gc::Pauses>,
    new::<starved::Starvation>,
    new::<not_compiled::NotCompiled>,
    new::<recompiled::Recompiled>,
    new::<megamorphic::Megamorphic>,
];

/// In the order in which the detectors read them.
const EVENTS: [&str; 4] = [EventType::WALL, EventType::HOLDERS, EventType::CPU, EventType::ALLOC];

fn new<T: Detector + Default + 'static>() -> Box<dyn Detector> {
    Box::<T>::default()
}

/// The weightiest first. `shown` is any event of the recording, with its whole stacks. Its report must not be lost
/// because another event cannot be read.
pub fn find(recording: &Recording, shown: &Profile, filter: &Filter) -> Vec<Finding> {
    let found = find_with(&recording.folder, shown, filter, &|filter| load(recording, filter));
    found.inspect_err(|error| terminal::warning(format_args!("there are no findings: {error:#}"))).unwrap_or_default()
}

/// Only one event besides `shown` is in memory at a time, and none is read that no detector wants.
fn find_with(
    folder: &Path,
    shown: &Profile,
    filter: &Filter,
    load: &dyn Fn(&Filter) -> Result<Profile>,
) -> Result<Vec<Finding>> {
    // A warning says that there are none.
    if shown.is_thinned {
        return Ok(Vec::new());
    }
    // A cause is seldom on the stacks that the user has picked, so only times, threads and processes count.
    let filter = Filter { function: None, excluded: Vec::new(), java_only: false, ..filter.clone() };
    let (scope, mut detectors) = (Scope::new(folder, shown, &filter), DETECTORS.map(|new| new()));
    for event in EVENTS.into_iter().filter(|event| scope.has(event)) {
        let readers: Vec<_> = detectors.iter_mut().filter(|detector| detector.wants(event, &scope)).collect();
        if readers.is_empty() {
            continue;
        }
        let is_shown = shown.origin.event().name == event;
        let other = (!is_shown).then(|| load(&Filter { event: Some(event.into()), ..filter.clone() })).transpose()?;
        ensure!(
            other.as_ref().is_none_or(|other| !other.is_thinned),
            "the range has too many samples of {event}; give a shorter one with --from and --to"
        );
        let evidence = Evidence::new(event, other.as_ref().unwrap_or(shown), &filter);
        readers.into_iter().for_each(|detector| detector.read(&evidence, &scope));
    }
    let all: Vec<_> = detectors.iter().flat_map(|detector| detector.findings(&scope)).collect();
    let mut findings: Vec<_> =
        all.iter().filter(|it| !all.iter().any(|other| it.is_explained_by(other))).cloned().collect();
    findings.sort_by(|one, other| other.share.total_cmp(&one.share).then_with(|| one.text.cmp(&other.text)));
    Ok(findings)
}
