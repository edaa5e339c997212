//! What has become of the JVMs that called a recording.

use super::jvm::Usage;
use anyhow::Error;
use profile::{Entry, EventId};

#[derive(Default)]
pub struct Outcomes {
    pub callers: Vec<u32>,
    /// Of those that have been recorded, and have left.
    pub usages: Vec<Usage>,
    /// Why each of the others is not recorded.
    pub refusals: Vec<(u32, Error)>,
    /// Each says that something is missing from the profile.
    pub warnings: Vec<String>,
    /// One has left with its code log still open.
    pub has_open_logs: bool,
}

impl Outcomes {
    /// Whether even the busiest JVM had little to do.
    pub fn were_idle(&self) -> bool {
        self.usages.iter().filter_map(|usage| usage.was_idle).min() == Some(true)
    }

    /// The CPU times, markers and warnings that end a recording, each with its event. `blind` has no samples in the kernel.
    pub fn into_entries(self, blind: impl Iterator<Item = EventId>) -> Vec<(EventId, Entry)> {
        let hidden = blind.flat_map(|event| self.usages.iter().map(move |usage| (event, usage.hidden_time())));
        let refusals = self.refusals.iter().map(|(pid, error)| format!("process {pid} is not recorded: {error:#}"));
        let warnings = refusals.chain(self.warnings).map(Entry::Warning);
        let markers = self.usages.iter().flat_map(|usage| usage.markers.iter().cloned().map(Entry::Marker));
        self.usages
            .iter()
            .map(Usage::cpu_time)
            .chain(markers)
            .chain(warnings)
            .map(|entry| (0, entry))
            .chain(hidden)
            .collect()
    }
}
