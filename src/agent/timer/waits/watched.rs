//! Lets a running thread's sample say which contended locks that thread holds.
//!
//! A tick finds that a running thread holds a lock, but has no stack of it. The thread's nearest sample may be from
//! outside the critical section, so only one that has seen the lock held can stand for it.

use crate::agent::pauses;
use crate::jvm::{Jvm, Monitors, OwnerCheck, ThreadKey};
use crate::os::own_memory::OwnMemory;
use parking_lot::RwLock;
use std::ops::Range;
use std::sync::OnceLock;

/// Each costs every sample a few microseconds.
pub const MAX_WATCHED: usize = 8;

/// Nobody ever waits for its lock.
#[derive(Default)]
pub struct WatchedLocks {
    readers: OnceLock<(ThreadKey, Monitors, OwnerCheck)>,
    /// Each with its id.
    locks: RwLock<[Option<(u64, Watched)>; MAX_WATCHED]>,
}

#[derive(Clone, Copy)]
pub enum Watched {
    Monitor(u64),
    /// The address holds only in this phase of the collector's.
    OwnerField {
        address: u64,
        phase: u64,
    },
}

impl WatchedLocks {
    /// Call it on a thread of the JVM's.
    pub fn prepare(&self, jvm: &Jvm) -> Result<&Monitors, String> {
        let readers = || Ok((ThreadKey::of(jvm)?, Monitors::new(jvm)?, OwnerCheck::new(jvm)?));
        let readers = readers().map_err(|cause: crate::jvm::UnknownLayout| cause.to_string())?;
        Ok(&self.readers.get_or_init(|| readers).1)
    }

    /// It takes the first few.
    pub fn set(&self, mut locks: impl Iterator<Item = (u64, Watched)>) {
        let new = std::array::from_fn(|_| locks.next());
        self.locks.try_write().into_iter().for_each(|mut locks| *locks = new);
    }

    pub fn is_empty(&self) -> bool {
        self.locks.try_read().is_none_or(|locks| locks[0].is_none())
    }

    /// Fills the start of `ids` with those that the calling thread holds, and returns their number. It is for a signal handler.
    pub fn held(&self, stack: &Range<u64>, memory: &OwnMemory, ids: &mut [[u8; 8]; MAX_WATCHED]) -> Option<usize> {
        let (threads, monitors, check) = self.readers.get()?;
        let (thread, locks) = (threads.current()?, *self.locks.try_read()?);
        let is_held = |lock: Watched| match lock {
            Watched::Monitor(monitor) => {
                Some(monitors.is_thread(monitors.owner(monitor, memory)?, thread, stack, memory))
            }
            Watched::OwnerField { address, phase } => {
                Some(check.is_owner(address, thread, memory)? && pauses::phase() == phase)
            }
        };
        let held = locks.into_iter().flatten().filter(|&(_, lock)| is_held(lock) == Some(true));
        Some(held.zip(ids).map(|((id, _), place)| *place = id.to_ne_bytes()).count())
    }
}
