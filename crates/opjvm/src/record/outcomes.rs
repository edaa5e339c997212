//! What has become of the JVMs that called a recording.

use super::jvm::{RecordedJvm, Usage};
use super::live::Figures;
use crate::sampler::Samplers;
use crate::terminal;
use anyhow::Error;
use profile::Entry;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Outcomes {
    pub callers: FxHashSet<u32>,
    pub has_recorded: bool,
    /// Whether even the busiest JVM had little to do, if that is known.
    pub were_idle: Option<bool>,
    /// Those that are in no chunk yet.
    usages: Vec<Usage>,
    /// Why each JVM of this chunk that is not recorded is not.
    pub refusals: Vec<(u32, Error)>,
    /// The last of an earlier chunk.
    earlier_refusal: Option<(u32, Error)>,
    /// Each says that something is missing from this chunk.
    pub warnings: Vec<String>,
    /// The agents' warnings that the user has been given.
    pub told: FxHashSet<String>,
    /// One has left with its code log still open.
    pub has_open_logs: bool,
}

impl Outcomes {
    pub fn add_usage(&mut self, usage: Usage) {
        (self.has_recorded, self.were_idle) = (true, self.were_idle.into_iter().chain(usage.was_idle).min());
        self.usages.push(usage);
    }

    pub fn last_refusal(&mut self) -> Option<(u32, Error)> {
        self.refusals.pop().or(self.earlier_refusal.take())
    }

    /// Those since the last call. The warnings of the JVMs that are still `running` hold for each chunk.
    pub fn take_figures(&mut self, running: &mut [RecordedJvm], samplers: &Samplers) -> Figures {
        for jvm in running.iter_mut().filter(|jvm| jvm.is_logging) {
            jvm.poll_cpu_time(true);
            self.add_usage(jvm.take_usage());
            self.warnings.extend(jvm.warnings.iter().cloned());
        }
        let mut warnings = Vec::new();
        for (pid, error) in self.refusals.drain(..) {
            let warning = format!("process {pid} is not recorded: {error:#}");
            // A store has no summary at its end to say it.
            if samplers.rates.is_for_store {
                terminal::warning(&warning);
            }
            warnings.push(warning);
            self.earlier_refusal = Some((pid, error));
        }
        warnings.append(&mut self.warnings);
        let usages = std::mem::take(&mut self.usages);
        let hidden =
            samplers.blind_to_kernel().flat_map(|event| usages.iter().map(move |it| (event, it.hidden_time())));
        let markers = usages.iter().flat_map(|usage| usage.markers.iter().cloned().map(Entry::Marker));
        let of_all_events =
            usages.iter().map(Usage::cpu_time).chain(markers).chain(warnings.into_iter().map(Entry::Warning));
        of_all_events.map(|entry| (0, entry)).chain(hidden).collect()
    }
}
