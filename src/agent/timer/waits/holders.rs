//! Finds the thread that holds a lock, and tells which stack stands for that.

use super::WaitingThread;
use super::locks::Lock;
use super::parked::ParkedThreads;
use crate::agent::code_log::threads;
use crate::agent::timer::thread;
use crate::jvm::{LockState, Monitors, Object, Owner, QueuedLock, QueuedLocks};
use crate::os::own_memory::OwnMemory;
use wire::format::samples::{Holder, ParkedState};

pub struct HolderSearch<'a, 'b> {
    pub memory: &'a OwnMemory,
    pub monitors: &'a Monitors,
    pub queued: &'a QueuedLocks,
    pub waiting: &'a [WaitingThread],
    pub parked: &'a mut ParkedThreads<'b>,
}

enum Found {
    Platform(u32),
    /// The frames of a virtual thread that is on no carrier.
    Unmounted(ParkedState, Vec<u8>),
    Other(Holder<'static>),
}

impl HolderSearch<'_, '_> {
    /// Gives `report` the holder, with its id if it is a platform thread or a carrier.
    pub fn find(&mut self, lock: &Lock, report: impl FnOnce(u32, Holder)) {
        let found = match lock {
            &Lock::Monitor(monitor) => self.of_monitor(monitor),
            Lock::Queued(lock) => self.of_queued(lock),
        };
        match found.unwrap_or(Found::Other(Holder::Unknown)) {
            // One that has not run since its stack was copied has held the lock all that while.
            Found::Platform(tid) => {
                let wait = self.waiting.iter().find(|wait| wait.tid == tid);
                let is_still_waiting = wait.is_some_and(|wait| thread::cpu_time(tid) == Some(wait.cpu_time));
                report(tid, if is_still_waiting { Holder::Waiting } else { Holder::Running });
            }
            Found::Unmounted(state, heap) => report(0, Holder::Unmounted { state, heap: &heap }),
            Found::Other(holder) => report(0, holder),
        }
    }

    fn of_monitor(&mut self, monitor: u64) -> Option<Found> {
        let (monitors, memory) = (self.monitors, self.memory);
        let owner = monitors.owner(monitor, memory)?;
        if owner == Owner::Nobody {
            return Some(Found::Other(Holder::HandedOver));
        }
        let find_platform = || threads::find(|thread, stack| monitors.is_thread(owner, thread, stack, memory));
        if let Some(tid) = find_platform() {
            return Some(Found::Platform(tid));
        }
        let Owner::ThreadId(id) = owner else { return None };
        let thread = self.parked.with_id(id)?;
        let unmounted = self.unmounted(&thread, || monitors.owner(monitor, memory) == Some(owner));
        unmounted.or_else(|| find_platform().map(Found::Platform))
    }

    fn of_queued(&mut self, lock: &QueuedLock) -> Option<Found> {
        let queued = self.queued;
        let thread = match queued.state(lock)? {
            LockState::Free => return Some(Found::Other(Holder::HandedOver)),
            LockState::Shared => return Some(Found::Other(Holder::Shared)),
            LockState::HeldBy(thread) => thread,
        };
        let carrier = self.parked.carrier(&thread);
        if let Some(address) = queued.java_thread(carrier.as_ref().unwrap_or(&thread)) {
            return threads::find(|thread, _| thread == address).map(Found::Platform);
        }
        self.unmounted(&thread, || matches!(queued.state(lock), Some(LockState::HeldBy(it)) if it.is_same_as(&thread)))
    }

    fn unmounted(&mut self, thread: &Object, is_still_owner: impl Fn() -> bool) -> Option<Found> {
        let (state, frames) = self.parked.copy(thread).filter(|_| is_still_owner())?;
        Some(Found::Unmounted(state, frames.into()))
    }
}
