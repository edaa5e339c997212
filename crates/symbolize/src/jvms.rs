//! The code logs of a recording's JVMs, each read when a sample first needs it.

use crate::jvm::{JvmHistory, LogFile};
use profile::{Builder, Entry};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Each map is by process id.
#[derive(Default)]
pub struct Jvms {
    logs: FxHashMap<u32, Vec<LogFile>>,
    /// Of the processes that are running and have had a sample.
    histories: FxHashMap<u32, JvmHistory>,
    /// Those whose compiled methods keep frame pointers.
    pub with_frame_pointers: FxHashSet<u32>,
    pub warnings: Warnings,
    /// From the first sample to the latest. A log may cover far more, and only the markers that touch this are kept.
    sampled: Option<Range<u64>>,
    /// When each history was last forgotten. A log that is read again would give the markers before that again.
    forgotten_at: FxHashMap<u32, u64>,
}

/// Those that have been given. A log that is read again would give its own again.
#[derive(Default)]
pub struct Warnings(FxHashSet<String>);

impl Jvms {
    pub fn add_log(&mut self, pid: u32, log: LogFile) {
        self.forget(pid);
        self.logs.entry(pid).or_default().push(log);
    }

    pub fn has_log(&self, pid: u32) -> bool {
        self.logs.contains_key(&pid)
    }

    /// It is empty for a process without a log.
    pub fn history(&mut self, pid: u32, builder: &mut Builder) -> &mut JvmHistory {
        self.histories.entry(pid).or_insert_with(|| {
            let logs = self.logs.get(&pid).into_iter().flatten().cloned();
            JvmHistory::read(logs, &mut |warning| self.warnings.give_once(warning, builder))
        })
    }

    /// The same, with what its log has gained.
    pub fn latest_history(&mut self, pid: u32, builder: &mut Builder) -> &mut JvmHistory {
        if let Some(history) = self.histories.get_mut(&pid) {
            history.catch_up(&mut |warning| self.warnings.give_once(warning, builder));
        }
        self.history(pid, builder)
    }

    /// Reads what the logs have gained.
    pub fn catch_up(&mut self, builder: &mut Builder) {
        for history in self.histories.values_mut() {
            history.catch_up(&mut |warning| self.warnings.give_once(warning, builder));
        }
    }

    /// Call it for each sample that has a time, so that a marker lands in the chunk of the samples around it.
    pub fn push_markers_until(&mut self, pid: u32, time: u64, builder: &mut Builder) {
        let sampled = self.sampled.get_or_insert(time..time);
        sampled.end = sampled.end.max(time);
        self.history(pid, builder);
        self.push_markers(pid, time, builder);
    }

    /// Those that have ended, or reached the log, after a process's last sample. `None` stands for every process.
    pub fn push_last_markers(&mut self, pid: Option<u32>, builder: &mut Builder) {
        let pids: Vec<_> = self.histories.keys().copied().filter(|&it| pid.is_none_or(|pid| pid == it)).collect();
        pids.into_iter().for_each(|pid| self.push_markers(pid, u64::MAX, builder));
    }

    fn push_markers(&mut self, pid: u32, until: u64, builder: &mut Builder) {
        let Some((history, sampled)) = self.histories.get_mut(&pid).zip(self.sampled.as_ref()) else { return };
        let since = self.forgotten_at.get(&pid);
        let markers = history.take_markers(pid, until).filter(|it| it.end >= sampled.start && it.start <= sampled.end);
        let markers = markers.filter(|it| since.is_none_or(|&since| it.start > since));
        markers.for_each(|marker| builder.push(Entry::Marker(marker)));
    }

    pub fn forget(&mut self, pid: u32) {
        if self.histories.remove(&pid).is_some() && self.has_log(pid) {
            self.forgotten_at.extend(self.sampled.as_ref().map(|sampled| (pid, sampled.end)));
        }
    }
}

impl Warnings {
    pub fn give_once(&mut self, warning: String, builder: &mut Builder) {
        if self.0.insert(warning.clone()) {
            builder.push(Entry::Warning(warning));
        }
    }
}
