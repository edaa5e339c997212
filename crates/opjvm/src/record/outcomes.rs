//! What has become of the JVMs that called a recording.

use super::demand::Demand;
use super::jvm::Usage;
use crate::sampler::Reason;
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
    /// The JVMs that the timer has taken over, unless that was the plan from the start.
    pub hand_overs: Vec<(u32, Reason)>,
    /// One has left with its code log still open.
    pub has_open_logs: bool,
}

impl Outcomes {
    /// That of the busiest JVM.
    pub fn demand(&self) -> Option<Demand> {
        self.usages.iter().filter_map(|usage| usage.demand).max()
    }

    /// One for each reason, since a build can have hundreds of JVMs.
    pub fn hand_over_notes(&self) -> impl Iterator<Item = String> {
        self.hand_overs.iter().enumerate().filter_map(|(place, (pid, reason))| {
            let mut alike = (0..).zip(&self.hand_overs).filter(|(_, (_, other))| other == reason);
            alike.next().filter(|&(first, _)| first == place)?;
            let others = Some(alike.count()).filter(|&count| count > 0).map(|count| format!(" (and for {count} more)"));
            Some(format!("the timer took over for process {pid}{}, because {reason}", others.unwrap_or_default()))
        })
    }

    /// The CPU times and warnings that end a recording, each with its event. `blind` has no samples in the kernel.
    pub fn into_entries(self, blind: impl Iterator<Item = EventId>) -> Vec<(EventId, Entry)> {
        let hidden = blind.flat_map(|event| self.usages.iter().map(move |usage| (event, usage.hidden_time())));
        let refusals = self.refusals.iter().map(|(pid, error)| format!("process {pid} is not recorded: {error:#}"));
        let warnings = refusals.chain(self.warnings).map(Entry::Warning);
        self.usages.iter().map(Usage::cpu_time).chain(warnings).map(|entry| (0, entry)).chain(hidden).collect()
    }
}
