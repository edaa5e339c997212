//! When each thread has had a timer, so that no time of it is counted by the kernel's samples too.

use rustc_hash::FxHashMap;
use std::ops::Range;
use symbolize::event::Task;

const NOT_ENDED: u64 = u64::MAX;

#[derive(Default)]
pub struct TimedThreads {
    jvms: FxHashMap<u32, TimedJvm>,
}

struct TimedJvm {
    /// From when the timer's samples count for the kernel's event. A timer may have run for the wall clock before.
    counted: Range<u64>,
    /// The JVM knows its threads by the ids that we do. In a PID namespace of its own, any thread's timer stands for all.
    shares_ids: bool,
    threads: FxHashMap<u32, Range<u64>>,
}

impl TimedJvm {
    fn key(&self, task: Task) -> u32 {
        if self.shares_ids { task.tid } else { 0 }
    }
}

impl TimedThreads {
    pub fn add_jvm(&mut self, pid: u32, shares_ids: bool) {
        self.jvms.insert(pid, TimedJvm { counted: NOT_ENDED..NOT_ENDED, shares_ids, threads: FxHashMap::default() });
    }

    pub fn count_from(&mut self, pid: u32, time: u64) {
        self.jvms.entry(pid).and_modify(|jvm| jvm.counted.start = time);
    }

    pub fn end_jvm(&mut self, pid: u32, time: u64) {
        self.jvms.entry(pid).and_modify(|jvm| jvm.counted.end = time.min(jvm.counted.end));
    }

    pub fn start(&mut self, task: Task, time: u64) {
        if let Some(jvm) = self.jvms.get_mut(&task.pid) {
            jvm.threads.entry(jvm.key(task)).or_insert(time..NOT_ENDED).end = NOT_ENDED;
        }
    }

    pub fn end(&mut self, task: Task, time: u64) {
        if let Some(jvm) = self.jvms.get_mut(&task.pid).filter(|jvm| jvm.shares_ids) {
            jvm.threads.entry(task.tid).and_modify(|timed| timed.end = time);
        }
    }

    pub fn covers(&self, task: Task, time: u64) -> bool {
        let jvm = self.jvms.get(&task.pid).filter(|jvm| jvm.counted.contains(&time));
        jvm.and_then(|jvm| jvm.threads.get(&jvm.key(task))).is_some_and(|timed| timed.contains(&time))
    }

    /// No earlier time will be asked about.
    pub fn forget_until(&mut self, time: u64) {
        self.jvms.retain(|_, jvm| {
            jvm.threads.retain(|_, timed| timed.end > time);
            jvm.counted.end > time
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_covered_while_it_has_a_timer_that_counts() {
        let covered = |shares_ids, counted_from| {
            let (mut timed, [first, other]) = (TimedThreads::default(), [2, 3].map(|tid| Task { pid: 1, tid }));
            timed.add_jvm(1, shares_ids);
            timed.count_from(1, counted_from);
            timed.start(first, 2);
            timed.start(first, 3);
            timed.end(first, 6);
            timed.end_jvm(1, 8);
            timed.forget_until(5);
            [first, other].map(|task| (0..10).filter(|&time| timed.covers(task, time)).collect::<Vec<_>>())
        };
        assert_eq!(covered(true, 1), [vec![2, 3, 4, 5], vec![]]);
        assert_eq!(covered(true, 4), [vec![4, 5], vec![]]);
        assert_eq!(covered(false, 5), [[5, 6, 7], [5, 6, 7]]);
    }
}
