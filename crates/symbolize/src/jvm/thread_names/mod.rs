//! A JVM's threads over time, by their Java names.
//!
//! In a PID namespace the log's ids are not the sampler's, so there a sample finds its thread by its stack pointer.

mod kernel_names;
#[cfg(test)]
mod tests;

use crate::event::Task;
use crate::slab::Slab;
use indexmap::IndexSet;
use kernel_names::{restored, stands_for};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use wire::format::codelog::thread::Thread;

const MILLISECOND: u64 = 1_000_000;
/// How long a kernel's thread may run before its Java thread starts, and after that has ended.
const MARGIN: u64 = 100 * MILLISECOND;
/// By then the agent has seen any Java name. A kernel's name that it has not seen was set by native code.
const NOTICE_TIME: u64 = 200 * MILLISECOND;
/// A thread that has had no sample for so long was idle.
const PAUSE: u64 = 50 * MILLISECOND;
const MAX_JOINED_NAMES: usize = 3;
/// The launcher attaches the main thread again under this name, only to wait for the others.
pub const AFTER_MAIN: &str = "DestroyJavaVM";

#[derive(Default)]
pub struct ThreadNames {
    threads: Slab<JavaThread>,
    /// Both list places in `threads`, the earliest thread first.
    by_id: FxHashMap<u32, Vec<usize>>,
    by_stack_end: BTreeMap<u64, Vec<usize>>,
    largest_stack: u64,
    /// The JVM's own number for itself.
    pid: u32,
    /// The `since` of the threads that were there when the first log began.
    began: Option<u64>,
}

struct JavaThread {
    stack: Range<u64>,
    since: u64,
    ended: Option<u64>,
    /// Never empty. Each was given at some time in its range.
    names: Vec<(Range<u64>, Box<str>)>,
}

/// What the sampler has told of one of the kernel's threads.
#[derive(Default)]
pub struct KernelThread {
    pub name: String,
    /// Both are 0 for what happened before the recording.
    forked_at: u64,
    named_at: u64,
    sampled_at: Option<u64>,
    /// The time of its first sample after a pause.
    woke_at: u64,
    /// The Java thread of its last sample.
    pub java: Option<usize>,
}

impl KernelThread {
    /// It has its parent's name at first.
    pub fn forked(name: String, time: u64) -> Self {
        Self { name, forked_at: time, ..Self::default() }
    }

    /// Whether the sampler has seen it begin.
    pub fn is_forked(&self) -> bool {
        self.forked_at > 0
    }

    pub fn rename(&mut self, name: String, time: u64) {
        (self.name, self.named_at) = (name, time);
    }
}

impl ThreadNames {
    pub fn add(&mut self, Thread { pid, tid, stack, since, named, has_ended, name }: Thread) {
        let (threads, same_id) = (&mut self.threads, self.by_id.entry(tid).or_default());
        let index = match same_id.binary_search_by_key(&since, |&index| threads[index].since) {
            Ok(place) => same_id[place],
            Err(place) => {
                self.largest_stack = self.largest_stack.max(stack.end - stack.start);
                let same_stack = self.by_stack_end.entry(stack.end).or_default();
                let index = threads.insert(JavaThread { stack, since, ended: None, names: Vec::with_capacity(1) });
                same_stack.insert(same_stack.partition_point(|&index| threads[index].since < since), index);
                same_id.insert(place, index);
                index
            }
        };
        (self.pid, self.began) = (pid, Some(self.began.unwrap_or(since).min(since)));
        let thread = &mut threads[index];
        // The record of a poll can arrive after that of the end.
        if thread.ended.is_none() {
            thread.ended = has_ended.then_some(named.end);
            if thread.names.last().is_none_or(|(_, last)| **last != *name) {
                thread.names.push((named, name.into()));
            }
        }
    }

    /// Forgets the threads that had ended by then and are not in use, and the names that the others had given up.
    /// Returns how many threads are left.
    pub fn forget_until(&mut self, time: u64, in_use: &FxHashSet<usize>) -> usize {
        let (time, threads) = (time.saturating_sub(MARGIN), &mut self.threads);
        // The log may have lost a thread's end, but two cannot have one id or one stack at once.
        let same_stacks = self.by_stack_end.values().filter(|list| !threads[list[0]].stack.is_empty());
        let pairs = self.by_id.values().chain(same_stacks).flat_map(|list| list.windows(2));
        let replaced: FxHashSet<_> = pairs
            .filter(|pair| threads[pair[0]].since < threads[pair[1]].since && threads[pair[1]].since <= time)
            .map(|pair| pair[0])
            .collect();
        threads.retain(|index, thread| {
            thread.names.drain(..thread.names.partition_point(|(named, _)| named.end <= time).saturating_sub(1));
            in_use.contains(&index) || thread.ended.is_none_or(|end| end > time) && !replaced.contains(&index)
        });
        let keep_others = |list: &mut Vec<usize>| {
            list.retain(|&index| threads.get(index).is_some());
            list.shrink_to(2 * list.len());
            !list.is_empty()
        };
        self.by_id.retain(|_, list| keep_others(list));
        self.by_stack_end.retain(|_, list| keep_others(list));
        threads.len()
    }

    /// The name at a sample, if there is a better one than the kernel's. Call it for each sample of the thread, in order.
    pub fn at(&self, task: Task, kernel: &mut KernelThread, time: u64, sp: Option<u64>) -> Option<Cow<'_, str>> {
        if kernel.sampled_at.replace(time).is_none_or(|last| time.saturating_sub(last) > PAUSE) {
            kernel.woke_at = time;
        }
        // The last one holds for a sample on a foreign stack, and for one with no registers, as at the thread's exit.
        kernel.java = self.find(task, kernel, time, sp).or(kernel.java);
        match kernel.java.and_then(|index| self.threads.get(index)) {
            Some(thread) => thread.name_at(time, kernel).map(Cow::from),
            None => self.began.and_then(|_| restored(&kernel.name)).map(Cow::from),
        }
    }

    /// For samples without a time, which cannot be split between the names that their id has had: all those names.
    pub fn throughout(&self, task: Task) -> Option<String> {
        let threads = self.by_id.get(&task.tid).filter(|_| task.pid == self.pid)?;
        let names = threads.iter().flat_map(|&index| &self.threads[index].names).map(|(_, name)| &**name);
        let mut names: IndexSet<_> = names.collect();
        if names.len() > 1 {
            names.retain(|&name| name != AFTER_MAIN && !name.is_empty());
        }
        let more = (names.len() > MAX_JOINED_NAMES).then_some("…");
        Some(names.into_iter().take(MAX_JOINED_NAMES).chain(more).collect::<Vec<_>>().join(" | "))
    }

    fn find(&self, task: Task, kernel: &KernelThread, time: u64, sp: Option<u64>) -> Option<usize> {
        if task.pid == self.pid {
            return self.choose([self.by_id.get(&task.tid)?].into_iter(), kernel, time, sp);
        }
        let ends = sp?.checked_add(1)?..=sp?.saturating_add(self.largest_stack.max(1));
        self.choose(self.by_stack_end.range(ends).map(|(_, threads)| threads), kernel, time, sp)
    }

    /// Ids and stacks are used again, so the times decide. No Java thread is older than its kernel's thread.
    fn choose<'a>(
        &self,
        lists: impl Iterator<Item = &'a Vec<usize>>,
        kernel: &KernelThread,
        time: u64,
        sp: Option<u64>,
    ) -> Option<usize> {
        let neighbours = lists.flat_map(|list| {
            let next = list.partition_point(|&index| self.threads[index].since <= time);
            list[next.saturating_sub(1)..].iter().take(2).copied()
        });
        let is_possible = |thread: &JavaThread| {
            let is_near = if thread.since <= time {
                thread.ended.is_none_or(|end| time.saturating_sub(end) <= MARGIN)
            } else {
                // The main thread is logged only when it has set up the JVM.
                thread.since.saturating_sub(kernel.forked_at) <= MARGIN || Some(thread.since) == self.began
            };
            let has_stack = thread.stack.is_empty() || sp.is_none_or(|sp| thread.stack.contains(&sp));
            thread.since >= kernel.forked_at && is_near && has_stack
        };
        let distance = |since: u64| (since > time, since.abs_diff(time));
        neighbours
            .filter(|&index| is_possible(&self.threads[index]))
            .min_by_key(|&index| distance(self.threads[index].since))
    }
}

impl JavaThread {
    /// `None` while it has a name that only the kernel has seen.
    fn name_at(&self, time: u64, kernel: &KernelThread) -> Option<&str> {
        let place = self.names.partition_point(|(named, _)| named.end <= time).saturating_sub(1);
        let (seen, name) = &self.names[place];
        let next = self.names.get(place + 1).filter(|(named, _)| named.start <= time || named.start == self.since);
        // A thread that renames itself tells the kernel, which gives the very moment. The main thread does not.
        if let Some((named, next)) = next
            && kernel.named_at > named.start
            && stands_for(&kernel.name, next)
        {
            return Some(next);
        }
        let is_told = kernel.named_at > seen.end;
        if is_told && time.saturating_sub(kernel.named_at) < NOTICE_TIME && !stands_for(&kernel.name, name) {
            return None;
        }
        let Some((named, next)) = next else { return Some(name) };
        // Otherwise the moment is a guess. Threads are mostly renamed as they start or wake, for the work ahead.
        let has_woken = kernel.woke_at > named.start && kernel.named_at <= named.start;
        // One that has told the kernel before will do so again.
        let is_likely = time >= named.start.midpoint(named.end) && !stands_for(&kernel.name, name);
        Some(if named.start == self.since || has_woken || is_likely { next } else { name })
    }
}
