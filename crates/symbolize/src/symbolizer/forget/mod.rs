//! While samples are named as they come, forgets the code, classes, threads, libraries and processes that have died.
//!
//! It counts rounds and not seconds, so that a recorder that was stopped still names what had come by then.

use super::Symbolizer;
use crate::event::Task;
use crate::jvm::InUse;
use crate::jvms::Progress;
use crate::walk::place::Place;
use profile::Entry;
use std::time::{Duration, Instant};

const ROUND: Duration = Duration::from_millis(500);

pub(super) struct Rounds {
    began: Instant,
    /// The threads that have exited in the last round, and in this one.
    exited: [Vec<Task>; 2],
}

impl Symbolizer {
    /// Reads those that have much to release.
    pub fn read_long_logs(&mut self) {
        self.jvms.read_long_logs(&mut self.builder);
    }

    /// Also forgets what has died. Call it often, and name each event within 2 s of calls.
    pub fn follow_logs(&mut self) {
        self.read_long_logs();
        let rounds = self.rounds.get_or_insert_with(|| Rounds { began: Instant::now(), exited: Default::default() });
        if rounds.began.elapsed() >= ROUND {
            rounds.began = Instant::now();
            self.next_round();
        }
    }

    /// Only a fork would tell a later thread with the same id from this one, so its sampler must be one that tells of forks.
    pub(super) fn note_exit(&mut self, task: Task) {
        if let Some(rounds) = self.rounds.as_mut().filter(|_| self.tasks.thread(task).is_some_and(|it| it.is_forked()))
        {
            rounds.exited[1].push(task);
        }
    }

    fn next_round(&mut self) {
        self.exit_again();
        for (pid, progress) in self.jvms.next_round(&mut self.builder) {
            match progress {
                Progress::Until(time) => self.forget_until(pid, time),
                Progress::Ended if self.tasks.has_copy_of(pid) => {}
                Progress::Ended => self.remove_jvm(pid),
            }
        }
        if self.libraries.has_grown() {
            self.forget_libraries();
        }
    }

    /// A sample can come just after its thread's exit, and makes that thread known again.
    fn exit_again(&mut self) {
        let Some(Rounds { exited: [earlier, later], .. }) = &mut self.rounds else { return };
        for task in std::mem::replace(earlier, std::mem::take(later)) {
            if self.tasks.thread(task).map_or(self.recent.contains_key(&task), |thread| !thread.is_forked()) {
                self.exit(task);
            }
        }
    }

    fn forget_until(&mut self, pid: u32, time: u64) {
        let mut in_use = InUse { threads: self.tasks.java_threads(pid).collect(), ..InUse::default() };
        for place in self.kept_places(|process| process == pid) {
            match place {
                Place::Generated(site) => _ = in_use.sites.insert(site),
                Place::Interpreted(method, _) => _ = in_use.methods.insert(method),
                Place::Native(..) | Place::Placeholder(_) => {}
            }
        }
        self.forget_frames(pid);
        self.jvms.forget_until(pid, time, in_use, &mut self.builder);
    }

    /// Those of the stacks that later samples and censuses of the chosen processes may name again.
    fn kept_places(&self, is_chosen: impl Fn(u32) -> bool + Copy) -> impl Iterator<Item = Place> {
        let last = self.recent.iter().filter(move |(task, _)| is_chosen(task.pid)).flat_map(|(_, (_, it))| it.walks());
        let live = self.live.iter().filter(move |((pid, _), _)| is_chosen(*pid)).flat_map(|(_, it)| it.walks());
        last.chain(live).flat_map(|walk| &walk.places).copied()
    }

    fn remove_jvm(&mut self, pid: u32) {
        self.end_live_objects(pid);
        self.jvms.push_last_markers(Some(pid), &mut self.builder);
        self.jvms.remove(pid);
        self.recent.retain(|task, _| task.pid != pid);
        self.libraries.forget_process(pid);
        self.builder.forget_process(pid);
    }

    fn forget_libraries(&mut self) {
        let places = self.kept_places(|_| true);
        let on_stacks = places.filter_map(|place| if let Place::Native(id, _) = place { Some(id) } else { None });
        let in_use = on_stacks.chain(self.tasks.libraries()).collect();
        self.recent.values_mut().for_each(|(outer_frames, _)| *outer_frames = Default::default());
        self.libraries.forget_unused(&in_use).for_each(|warning| self.builder.push(Entry::Warning(warning)));
    }
}

#[cfg(test)]
mod tests;
