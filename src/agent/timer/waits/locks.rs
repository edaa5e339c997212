//! The monitors and locks that threads have lately waited for.

use super::WaitingThread;
use super::holders::HolderSearch;
use super::parked::ParkedThreads;
use super::watched::Watched;
use crate::agent::timer::signal::TimerSink;
use crate::agent::timer::thread;
use crate::agent::{code_log, pauses};
use crate::jvm::{Jvm, Monitors, Object, QueuedLock, QueuedLocks};
use crate::os::own_memory::OwnMemory;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cmp::Reverse;
use std::hash::BuildHasher;
use wire::format::samples::{Body, Contention};
use wire::os::clock::monotonic_nanos;

/// In nanoseconds without a waiter. Virtual threads' waits are found slowly, so a lock is looked at for a while yet.
const REMEMBERED: u64 = 10_000_000_000;
const WATCHED: u64 = 1_000_000_000;
const MAX_LOCKS: usize = 64;
/// So many of the newest monitors are searched for waiters that are virtual threads.
const MAX_SEARCHED: usize = 2000;

pub enum Lock {
    Monitor(u64),
    Queued(QueuedLock),
}

struct KnownLock {
    lock: Lock,
    id: u64,
    class: Vec<u8>,
    contended_at: u64,
}

pub struct Locks<'a> {
    sink: &'a TimerSink,
    memory: OwnMemory,
    monitors: &'a Monitors,
    queued: QueuedLocks,
    known: Vec<KnownLock>,
    /// For each waiting thread: when its wait was copied, and the id of the lock that it waits for.
    waits: FxHashMap<u32, (u64, Option<u64>)>,
}

impl<'a> Locks<'a> {
    pub fn new(jvm: &Jvm, sink: &'a TimerSink) -> Result<Self, String> {
        let (memory, monitors) = (OwnMemory::open().map_err(|it| it.to_string())?, sink.watched_locks.prepare(jvm)?);
        let queued = QueuedLocks::new(jvm).map_err(|it| it.to_string())?;
        Ok(Self { sink, memory, monitors, queued, known: Vec::new(), waits: FxHashMap::default() })
    }

    /// Sends the class of the lock that each new wait is for.
    pub fn name_awaited(&mut self, waiting: &[WaitingThread]) {
        let earlier = std::mem::take(&mut self.waits);
        for &waiter @ WaitingThread { tid, copied_at, .. } in waiting {
            let known = earlier.get(&tid).filter(|&&(time, _)| time == copied_at);
            let id = known.map_or_else(|| self.name_new_wait(waiter), |&(_, id)| id);
            self.waits.insert(tid, (copied_at, id));
        }
    }

    fn name_new_wait(&mut self, WaitingThread { tid, cpu_time, copied_at }: WaitingThread) -> Option<u64> {
        let lock = match self.monitors.awaited_by(code_log::threads::java_thread(tid)?, &self.memory) {
            Some(monitor) => Lock::Monitor(monitor),
            None => Lock::Queued(self.queued.awaited_by(&code_log::threads::with(tid, |it| self.queued.thread(it))??)?),
        };
        thread::cpu_time(tid).filter(|&now| now == cpu_time)?;
        let (id, class) = self.add(lock)?;
        // It must come just before the wait's own record.
        self.sink.push(copied_at - 1, tid, Body::Awaits { class: &class });
        Some(id)
    }

    /// Returns its id and its class.
    fn add(&mut self, lock: Lock) -> Option<(u64, Vec<u8>)> {
        let (id, class) = match &lock {
            // Its address may pass to another object's monitor.
            &Lock::Monitor(monitor) => {
                let class = self.monitors.class(monitor, &self.memory)?;
                (FxBuildHasher.hash_one((monitor, &class)), class)
            }
            Lock::Queued(new) => {
                let is_it =
                    |it: &&KnownLock| matches!(&it.lock, Lock::Queued(known) if self.queued.is_same(known, new));
                (self.known.iter().find(is_it).map_or_else(monotonic_nanos, |known| known.id), new.class())
            }
        };
        if self.known.iter().all(|known| known.id != id) {
            // The others are in the order of their last contention.
            self.known.truncate(MAX_LOCKS - 1);
            self.known.insert(0, KnownLock { lock, id, class: class.clone(), contended_at: monotonic_nanos() });
        }
        Some((id, class))
    }

    /// The class of the lock that a parked virtual thread waits for, which is looked at from now on.
    pub fn add_awaited_by(&mut self, thread: &Object) -> Option<Vec<u8>> {
        self.add(Lock::Queued(self.queued.awaited_by(thread)?)).map(|(_, class)| class)
    }

    /// Finds the monitors that have waiters. Returns their class if all have the same, since it is then each waiter's.
    pub fn add_contended_monitors(&mut self) -> Option<Vec<u8>> {
        let is_contended = |&monitor: &u64| self.monitors.waiter_count(monitor, &self.memory) > Some(0);
        let all = Vec::from_iter(self.monitors.all(&self.memory).take(MAX_SEARCHED));
        let (is_whole, contended) = (all.len() < MAX_SEARCHED, Vec::from_iter(all.into_iter().filter(is_contended)));
        let mut classes = Vec::from_iter(contended.into_iter().map(|it| self.add(Lock::Monitor(it)).map(|it| it.1)));
        classes.dedup();
        classes.pop().filter(|_| is_whole && classes.is_empty())?
    }

    /// Sends a sample of each lock that has waiters, which stands for the `elapsed` nanoseconds of each of those.
    pub fn report_holders(&mut self, time: u64, elapsed: u64, waiting: &[WaitingThread], parked: &mut ParkedThreads) {
        let mut platform_waiters = FxHashMap::<_, u64>::default();
        self.waits.values().filter_map(|&(_, id)| id).for_each(|id| *platform_waiters.entry(id).or_default() += 1);
        let Self { sink, memory, monitors, queued, .. } = &*self;
        let has_unmounted_waiters = monitors.unmount_their_waiters() && code_log::continuations::in_use().is_some();
        let mut search = HolderSearch { memory, monitors, queued, waiting, parked };
        let mut contended = Vec::new();
        for (place, KnownLock { lock, id, class, .. }) in self.known.iter().enumerate() {
            let counted = match lock {
                &Lock::Monitor(monitor) => {
                    (has_unmounted_waiters.then(|| monitors.waiter_count(monitor, memory)).flatten())
                        .filter(|&count| count > 0 && monitors.class(monitor, memory).as_ref() == Some(class))
                }
                Lock::Queued(lock) => queued.waiter_count(lock),
            };
            let Some(waiters @ 1..) = counted.or(platform_waiters.get(id).copied()) else { continue };
            let contention = Contention { lock: *id, waiters, nanoseconds: elapsed, class };
            // It must come just after the records of the tick.
            search.find(lock, |tid, holder| _ = sink.push(time + 1, tid, Body::Contended { contention, holder }));
            contended.push(place);
        }
        contended.into_iter().for_each(|place| self.known[place].contended_at = time);
        self.known.retain(|known| time.saturating_sub(known.contended_at) < REMEMBERED);
        self.known.sort_by_key(|known| Reverse(known.contended_at));
        self.watch_those_since(time.saturating_sub(WATCHED));
    }

    fn watch_those_since(&self, time: u64) {
        let recent = self.known.iter().take_while(|known| known.contended_at >= time);
        self.sink.watched_locks.set(recent.filter_map(|known| {
            let (phase, id) = (pauses::phase(), known.id);
            self.sink.heap_frames.prepare();
            Some(match &known.lock {
                &Lock::Monitor(monitor) => (id, Watched::Monitor(monitor)),
                Lock::Queued(lock) => (id, Watched::OwnerField { address: self.queued.owner_field(lock)?, phase }),
            })
        }));
    }
}
