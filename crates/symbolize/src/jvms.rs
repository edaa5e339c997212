//! The code logs of a recording's JVMs, each read when a sample first needs it.

use crate::code_log::FollowedLog;
use crate::jvm::{InUse, JvmHistory, LogFile};
use profile::{Builder, Entry};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::ops::Range;

/// A followed log is read without a sample's need once so many bytes of it could be released.
const MAX_UNRELEASED: u64 = 1 << 20;
/// What has died is kept for so many rounds, by which time its samples have been named.
pub const KEPT_ROUNDS: usize = 6;
/// Past so many, a warning may be given again.
const MAX_WARNINGS: usize = 1000;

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
    /// How each JVM with a followed log stood in the last rounds, oldest first.
    rounds: FxHashMap<u32, VecDeque<Progress>>,
}

#[derive(Clone, Copy)]
pub enum Progress {
    /// Its log had been read up to this time.
    Until(u64),
    Ended,
}

/// Those that have been given. A log that is read again would give its own again.
#[derive(Default)]
pub struct Warnings(FxHashSet<String>);

impl Jvms {
    pub fn add_log(&mut self, pid: u32, log: LogFile, builder: &mut Builder) {
        self.forget(pid);
        if log.followed.is_some() {
            self.rounds.insert(pid, VecDeque::new());
        }
        if let Some(history) = self.histories.get_mut(&pid) {
            history.append(log.clone(), &mut |warning| self.warnings.give_once(warning, builder));
        }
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

    /// Reads the followed logs that have much to release, whether their JVMs have samples or not.
    pub fn read_long_logs(&mut self, builder: &mut Builder) {
        let is_long = |log: &FollowedLog| !log.has_ended.get() && log.unreleased() >= MAX_UNRELEASED;
        let long: Vec<_> = self.rounds.keys().copied().filter(|&pid| self.followed(pid).any(is_long)).collect();
        long.into_iter().for_each(|pid| _ = self.latest_history(pid, builder));
    }

    fn followed(&self, pid: u32) -> impl Iterator<Item = &FollowedLog> {
        self.logs.get(&pid).into_iter().flatten().filter_map(|log| log.followed.as_deref())
    }

    /// Returns how each JVM stood [`KEPT_ROUNDS`] ago, unless it runs and has little to forget.
    pub fn next_round(&mut self, builder: &mut Builder) -> Vec<(u32, Progress)> {
        self.catch_up(builder);
        let mut due = Vec::new();
        for pid in Vec::from_iter(self.rounds.keys().copied()) {
            let (history, has_ended) = (self.histories.get(&pid), self.followed(pid).all(|log| log.has_ended.get()));
            let rounds = self.rounds.entry(pid).or_default();
            rounds.push_back(if has_ended {
                Progress::Ended
            } else {
                Progress::Until(history.map_or(0, |it| it.latest_time))
            });
            let then = (rounds.len() > KEPT_ROUNDS).then(|| rounds.pop_front()).flatten();
            let has_grown = history.is_some_and(JvmHistory::has_grown);
            due.extend(then.filter(|then| has_grown || matches!(then, Progress::Ended)).map(|then| (pid, then)));
        }
        due
    }

    /// As [`JvmHistory::forget_until`].
    pub fn forget_until(&mut self, pid: u32, time: u64, in_use: InUse, builder: &mut Builder) {
        // Markers would pile up in a JVM that has few samples, or before the first.
        self.sampled.iter_mut().for_each(|sampled| sampled.end = sampled.end.max(time));
        self.push_markers(pid, time, builder);
        if let Some(history) = self.histories.get_mut(&pid) {
            history.take_markers(pid, time).for_each(drop);
            history.forget_until(time, in_use);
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

    /// Frees a history, if a later sample could have it read again.
    pub fn forget(&mut self, pid: u32) {
        if self.followed(pid).all(FollowedLog::is_whole) && self.histories.remove(&pid).is_some() && self.has_log(pid) {
            self.forgotten_at.extend(self.sampled.as_ref().map(|sampled| (pid, sampled.end)));
        }
    }

    /// For a JVM that can have no more samples. It closes its logs.
    pub fn remove(&mut self, pid: u32) {
        self.logs.remove(&pid);
        self.histories.remove(&pid);
        self.with_frame_pointers.remove(&pid);
        self.forgotten_at.remove(&pid);
        self.rounds.remove(&pid);
    }
}

impl Warnings {
    pub fn give_once(&mut self, warning: String, builder: &mut Builder) {
        if self.0.len() > MAX_WARNINGS {
            self.0.clear();
        }
        if self.0.insert(warning.clone()) {
            builder.push(Entry::Warning(warning));
        }
    }
}
