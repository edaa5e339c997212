//! The pipes and buffers with which signal handlers and hooks copy virtual threads' outer frames.

use crate::agent::code_log::continuations;
use crate::agent::pauses;
use crate::os::own_memory::OwnMemory;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use std::sync::OnceLock;

/// As large as a thread's usual stack. Only the pages that are used take memory.
const BUFFER_SIZE: usize = 1 << 20;
/// Every CPU's tick comes at the same moment, so each needs a copier. These are for handlers that have lost their CPU.
const SPARE_COPIERS: u64 = 2;
/// A copier takes two descriptors, so this leaves the program seven in eight.
const DESCRIPTORS_FOR_EACH_COPIER: u64 = 16;

/// Empty until the program has made a virtual thread, or a lock is watched. Nobody ever waits for one of its locks.
#[derive(Default)]
pub struct HeapFrames(OnceLock<Vec<Mutex<Copier>>>);

struct Copier {
    memory: OwnMemory,
    buffer: Vec<u8>,
}

impl HeapFrames {
    /// It allocates, so no signal handler or hook may call it.
    pub fn prepare_if_needed(&self) {
        continuations::in_use().inspect(|_| self.prepare());
    }

    /// The same, whether there are virtual threads or not.
    pub fn prepare(&self) {
        let open = || Some(Mutex::new(Copier { memory: OwnMemory::open().ok()?, buffer: vec![0; BUFFER_SIZE] }));
        if self.0.get().is_none() {
            let cpus = rustix::thread::sched_getaffinity(None).map_or(1, |cpus| cpus.count().into());
            let most = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / DESCRIPTORS_FOR_EACH_COPIER;
            let copiers: Vec<_> = (0..most.min(cpus + SPARE_COPIERS)).map_while(|_| open()).collect();
            // Without a free descriptor it tries again.
            if !copiers.is_empty() {
                _ = self.0.set(copiers);
            }
        }
    }

    /// `None` if no pipe is free. A signal handler may call it.
    pub fn with_memory<T>(&self, work: impl FnOnce(&OwnMemory) -> T) -> Option<T> {
        Some(work(&self.0.get()?.iter().find_map(Mutex::try_lock)?.memory))
    }

    /// Gives `work` the heap frames of a waiting thread, or else of the calling one, or `None` if they cannot be had for
    /// certain. A signal handler may call it.
    pub fn with<T>(&self, java_thread: Option<u64>, work: impl FnOnce(Option<&[u8]>) -> T) -> T {
        let Some(continuations) = continuations::in_use() else { return work(Some(&[])) };
        let free = self.0.get().and_then(|copiers| copiers.iter().find_map(Mutex::try_lock));
        let Some(mut copier) = free else { return work(None) };
        let (Copier { memory, buffer }, phase) = (&mut *copier, pauses::phase());
        let size = java_thread
            .or_else(|| continuations.threads.current())
            .filter(|_| !pauses::is_pause(phase))
            .and_then(|thread| continuations.copy_frames(thread, memory, buffer))
            .filter(|_| pauses::phase() == phase);
        work(size.map(|size| &buffer[..size]))
    }
}
