//! The recorded processes and threads, as they are at the event that was last handled.

use crate::event::{Mapping, Sample, Task};
use crate::jvm::thread_names::{KernelThread, ThreadNames};
use crate::native::libraries::LibraryId;
use profile::{Builder, Thread, ThreadId};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Tasks {
    processes: FxHashMap<u32, AddressSpace>,
    /// The time of the next fork or rename, or 0 if that is not known.
    pub now: u64,
}

#[derive(Default)]
pub struct AddressSpace {
    pub pid: u32,
    /// The process whose code log describes this one: its parent, between a fork and an exec.
    pub logged_as: u32,
    /// By start address. Each has its library once a sample has needed that.
    mappings: BTreeMap<u64, (Mapping, OnceCell<LibraryId>)>,
    /// Each has the name and the number of its last sample, until the kernel renames it.
    threads: FxHashMap<u32, (KernelThread, Option<(String, ThreadId)>)>,
}

impl Tasks {
    pub fn process(&mut self, pid: u32) -> &mut AddressSpace {
        self.processes.entry(pid).or_insert_with(|| AddressSpace { pid, logged_as: pid, ..AddressSpace::default() })
    }

    pub fn fork(&mut self, child: Task, parent: Task) {
        let known = self.processes.get(&parent.pid);
        let name = known.and_then(|process| process.threads.get(&parent.tid)).map(|(it, _)| it.name.clone());
        if child.pid != parent.pid {
            let (logged_as, mappings) =
                known.map_or((child.pid, BTreeMap::new()), |it| (it.logged_as, it.mappings.clone()));
            self.processes
                .insert(child.pid, AddressSpace { pid: child.pid, logged_as, mappings, threads: FxHashMap::default() });
        }
        let thread = KernelThread::forked(name.unwrap_or_default(), self.now);
        self.process(child.pid).threads.insert(child.tid, (thread, None));
    }

    pub fn exec(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }

    pub fn rename(&mut self, task: Task, name: String) {
        let now = self.now;
        let (thread, known) = self.process(task.pid).threads.entry(task.tid).or_default();
        thread.rename(name, now);
        *known = None;
    }

    /// Returns whether the process has ended with it.
    pub fn exit(&mut self, task: Task) -> bool {
        let threads = &mut self.process(task.pid).threads;
        threads.remove(&task.tid);
        threads.is_empty() && self.processes.remove(&task.pid).is_some()
    }

    /// Nothing tells of an unmapping, so a new mapping cuts its place out of the old ones.
    pub fn map(&mut self, pid: u32, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        let mappings = &mut self.process(pid).mappings;
        let overlapped = mappings.range(..new.end).rev().take_while(|(_, (old, _))| old.end > new.start);
        for (old, library) in overlapped.map(|(_, old)| old.clone()).collect::<Vec<_>>() {
            mappings.remove(&old.start);
            if old.end > new.end {
                let file_offset = old.file_offset.wrapping_add(new.end - old.start);
                mappings.insert(new.end, (Mapping { start: new.end, file_offset, ..old.clone() }, library.clone()));
            }
            if old.start < new.start {
                mappings.insert(old.start, (Mapping { end: new.start, ..old }, library));
            }
        }
        mappings.insert(new.start, (new, OnceCell::new()));
    }

    pub fn thread(&self, task: Task) -> Option<&KernelThread> {
        Some(&self.processes.get(&task.pid)?.threads.get(&task.tid)?.0)
    }

    /// The Java thread that each of a process's threads last was.
    pub fn java_threads(&self, pid: u32) -> impl Iterator<Item = usize> {
        self.processes.get(&pid).into_iter().flat_map(|it| it.threads.values()).filter_map(|(thread, _)| thread.java)
    }

    /// Whether a child of this process still runs its code.
    pub fn has_copy_of(&self, pid: u32) -> bool {
        self.processes.values().any(|process| process.logged_as == pid && process.pid != pid)
    }

    /// Those that any mapping has been found to hold.
    pub fn libraries(&self) -> impl Iterator<Item = LibraryId> {
        self.processes.values().flat_map(|it| it.mappings.values()).filter_map(|(_, library)| library.get().copied())
    }

    pub fn forget_thread_numbers(&mut self) {
        self.processes
            .values_mut()
            .flat_map(|process| process.threads.values_mut())
            .for_each(|(_, known)| *known = None);
    }

    pub fn thread_id(&mut self, sample: &Sample, java_names: &ThreadNames, builder: &mut Builder) -> ThreadId {
        let task @ Task { pid, tid } = sample.task;
        let process = self.process(pid);
        let (kernel, known) = process.threads.entry(tid).or_default();
        let java_name = match (sample.time, &known) {
            // A child of the JVM has a copy of its stacks, but none of its threads.
            _ if process.logged_as != pid => None,
            (Some(time), _) => java_names.at(
                task,
                kernel,
                time,
                sample.position.snapshot().and_then(|it| it.registers.stack_pointer()),
            ),
            (None, Some((_, id))) => return *id,
            (None, None) => java_names.throughout(task).map(Cow::from),
        };
        let name = java_name.as_deref().unwrap_or(&kernel.name);
        if let Some((_, id)) = known.as_ref().filter(|(known, _)| known == name) {
            return *id;
        }
        let shown = |name: &str| if name.is_empty() { format!("thread {tid}") } else { name.to_owned() };
        let id = builder.thread_known_as(Thread { pid, tid, name: shown(name) }, shown(&kernel.name));
        known.insert((name.to_owned(), id)).1
    }
}

impl AddressSpace {
    /// As that of a kernel's own thread is.
    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    pub fn mapping_at(&self, address: u64) -> Option<&(Mapping, OnceCell<LibraryId>)> {
        self.mappings.range(..=address).next_back().map(|(_, found)| found).filter(|(mapping, _)| address < mapping.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Position;
    use profile::{Amount, Entry};

    const MAIN: Task = Task { pid: 1, tid: 1 };
    const WORKER: Task = Task { pid: 1, tid: 2 };
    const CHILD: Task = Task { pid: 3, tid: 3 };

    fn mapping(start: u64, end: u64, file_offset: u64) -> Mapping {
        Mapping { start, end, file_offset, file: None }
    }

    fn at(tasks: &mut Tasks, pid: u32, address: u64) -> Option<Mapping> {
        tasks.process(pid).mapping_at(address).map(|(mapping, _)| mapping.clone())
    }

    fn id(tasks: &mut Tasks, task: Task, builder: &mut Builder) -> ThreadId {
        let sample = Sample::new(task, Some(1), Amount::default(), Position::Kernel(None));
        tasks.thread_id(&sample, &ThreadNames::default(), builder)
    }

    /// A process with two threads and one mapping.
    fn jvm() -> Tasks {
        let mut tasks = Tasks::default();
        tasks.rename(MAIN, "java".into());
        tasks.fork(WORKER, MAIN);
        tasks.map(1, mapping(10, 50, 100));
        tasks
    }

    #[test]
    fn a_mapping_splits_the_one_that_it_covers() {
        let mut tasks = jvm();
        tasks.map(1, mapping(20, 30, 0));
        assert_eq!(
            [9, 19, 20, 30, 50].map(|address| at(&mut tasks, 1, address)),
            [None, Some(mapping(10, 20, 100)), Some(mapping(20, 30, 0)), Some(mapping(30, 50, 120)), None]
        );
    }

    #[test]
    fn a_child_has_a_copy_of_its_parent_s_code_until_it_execs() {
        let mut tasks = jvm();
        tasks.fork(CHILD, WORKER);
        tasks.map(3, mapping(60, 70, 0));
        assert_eq!((at(&mut tasks, 3, 10), at(&mut tasks, 1, 60)), (Some(mapping(10, 50, 100)), None));
        assert_eq!(tasks.process(3).logged_as, 1);
        tasks.exec(3);
        assert_eq!((at(&mut tasks, 3, 10), at(&mut tasks, 3, 60), tasks.process(3).logged_as), (None, None, 3));
        assert!(at(&mut tasks, 1, 10).is_some());
    }

    #[test]
    fn a_process_ends_with_its_last_thread_and_its_id_can_be_used_again() {
        let mut tasks = jvm();
        assert!(!tasks.exit(MAIN) && at(&mut tasks, 1, 10).is_some());
        assert!(tasks.exit(WORKER) && at(&mut tasks, 1, 10).is_none());

        let mut tasks = jvm();
        tasks.fork(MAIN, CHILD);
        assert_eq!(at(&mut tasks, 1, 10), None, "the exit of the first process 1 was lost");
    }

    #[test]
    fn a_thread_has_its_parent_s_name_until_it_takes_its_own() {
        let (mut tasks, mut builder) = (jvm(), Builder::default());
        let before = [WORKER, WORKER, CHILD].map(|task| id(&mut tasks, task, &mut builder));
        tasks.rename(WORKER, "worker".into());
        assert_eq!((before, id(&mut tasks, WORKER, &mut builder)), ([0, 0, 1], 2));
        let thread = |Task { pid, tid }, name: &str| Entry::Thread(Thread { pid, tid, name: name.into() });
        assert!(builder.drain().eq([thread(WORKER, "java"), thread(CHILD, "thread 3"), thread(WORKER, "worker")]));
    }
}
