//! Gives the stack of a thread that does not run its innermost frames, which say what the thread waits for, and finds
//! the stack that stands for a lock's holder.

use crate::event::{Holder, Position, Sample};
use crate::jvm::JvmHistory;
use crate::jvm::java_names::lock_class;
use crate::native::libraries::Libraries;
use crate::walk::place::Walk;
use profile::{Builder, EventId, HOLDER_NOT_SAMPLED, Kind, LocationId};
use wire::format::samples::{JavaState, ParkedState};

/// HotSpot's functions and stubs for a monitor that another thread holds, in lower case. Some JDKs lack the former.
const ENTERS_MONITOR: [&str; 5] = [
    "objectmonitor::enter",
    "objectmonitor::reenter",
    "complete_monitor_locking",
    "monitorenter",
    "objectsynchronizer::enter",
];
const LOCKS: &str = "java.util.concurrent.locks.";
/// The classes that park a thread for locks, but also for conditions, latches and semaphores.
const PARKERS: [&str; 3] = ["LockSupport.", "AbstractQueuedSynchronizer.", "AbstractQueuedLongSynchronizer."];

/// The methods in which a thread waits inside the JVM of its own accord, by how their names begin.
const SLEEPS: [&str; 7] = [
    "java.lang.Thread.sleep",
    "java.lang.Object.wait",
    "jdk.internal.misc.Unsafe.park",
    "sun.misc.Unsafe.park",
    "java.lang.ref.Reference.waitForReferencePendingList",
    "java.lang.VirtualThread.takeVirtualThreadListToUnblock",
    "jdk.jfr.internal.",
];

/// A thread's stack, with what it waits for unless it runs.
#[derive(Clone, Default)]
pub struct ThreadStack {
    pub walk: Walk,
    pub state: Option<Kind>,
    /// The class of the monitor or lock, as the agent has sent it.
    pub lock: Option<String>,
}

/// So many locks that a thread has held keep their stacks.
const MAX_HELD: usize = 16;
/// In nanoseconds. A sample under the lock that is further away would say little about this holding of it.
const MAX_HOLDER_DISTANCE: u64 = 1_000_000_000;

/// One thread's, for the samples that only say that it is still there.
#[derive(Default)]
pub struct LastStacks {
    /// Unless it has waited since.
    running: Option<Walk>,
    wait: Option<ThreadStack>,
    /// The time of a wait that is to come, and the class of its lock.
    awaited: Option<(u64, String)>,
    /// Where it last ran while it held each lock, with the lock's id and the time. The latest is last.
    holding: Vec<(u64, u64, Walk)>,
    /// The samples from before the stack that they are to get: its first, or its first under a lock.
    early: Vec<(EventId, Sample)>,
}

impl ThreadStack {
    /// Innermost first. The state's own frame is left to the caller.
    pub fn push_locations(
        &self,
        jvm: &JvmHistory,
        libraries: &mut Libraries,
        builder: &mut Builder,
        stack: &mut Vec<LocationId>,
    ) {
        let lock = self.lock.as_ref().filter(|_| matches!(self.state, Some(Kind::MonitorWait | Kind::LockWait)));
        stack.extend(lock.map(|class| builder.lock(&lock_class(class))));
        self.walk.push_locations(jvm, libraries, builder, stack);
    }

    /// Of a virtual thread that is on no carrier.
    pub fn parked(
        walk: Walk,
        state: ParkedState,
        lock: Option<String>,
        jvm: &JvmHistory,
        libraries: &mut Libraries,
        builder: &mut Builder,
    ) -> Self {
        let state = match state {
            ParkedState::Parked => kind_of_wait(&walk, None, jvm, libraries, builder),
            ParkedState::Blocked => Kind::MonitorWait,
            ParkedState::Runnable => Kind::CpuWait,
        };
        Self { walk, state: Some(state), lock }
    }
}

impl LastStacks {
    pub fn set_running(&mut self, walk: Walk, time: u64, held_locks: &[u64]) {
        self.holding.retain(|(lock, ..)| !held_locks.contains(lock));
        self.holding.extend(held_locks.iter().map(|&lock| (lock, time, walk.clone())));
        self.holding.drain(..self.holding.len().saturating_sub(MAX_HELD));
        self.running = Some(walk);
    }

    pub fn walks(&self) -> impl Iterator<Item = &Walk> {
        let holding = self.holding.iter().map(|(.., walk)| walk);
        self.running.iter().chain(self.wait.iter().map(|wait| &wait.walk)).chain(holding)
    }

    pub fn set_awaited(&mut self, time: u64, class: String) {
        self.awaited = Some((time, class));
    }

    /// For a thread that is found to hold a lock.
    pub fn holding(&self, lock: u64, is_waiting: bool) -> Option<ThreadStack> {
        if is_waiting {
            return self.wait.clone();
        }
        let (.., walk) = self.holding.iter().find(|(id, ..)| *id == lock)?;
        Some(ThreadStack { walk: walk.clone(), ..ThreadStack::default() })
    }

    /// Gives the sample back, unless it must wait for a stack.
    pub fn hold_if_early(&mut self, event: EventId, sample: Sample) -> Option<Sample> {
        if self.has_stack_for(&sample) {
            return Some(sample);
        }
        self.early.push((event, sample));
        None
    }

    /// Those that can have their stacks now, or have waited too long for them. `None` is the thread's end.
    pub fn take_early(&mut self, now: Option<u64>) -> Vec<(EventId, Sample)> {
        if now.is_none() {
            self.running.get_or_insert_default();
        }
        let mut early = std::mem::take(&mut self.early);
        for (_, sample) in &mut early {
            let is_overdue = now.is_none_or(|now| now.saturating_sub(sample.time.unwrap_or(0)) > MAX_HOLDER_DISTANCE);
            let has_stack = self.has_stack_for(sample);
            if let Position::Holding { holder, .. } = &mut sample.position
                && is_overdue
                && !has_stack
            {
                *holder = Holder::Missing(HOLDER_NOT_SAMPLED);
            }
        }
        let ready;
        (ready, self.early) = early.into_iter().partition(|(_, sample)| self.has_stack_for(sample));
        ready
    }

    fn has_stack_for(&self, sample: &Sample) -> bool {
        match sample.position {
            Position::Runnable { .. } => self.running.is_some() || self.wait.is_some(),
            Position::Holding { lock, holder: Holder::Running, .. } => {
                let is_near = |time: u64| sample.time.is_some_and(|own| own.abs_diff(time) <= MAX_HOLDER_DISTANCE);
                self.holding.iter().any(|&(id, time, _)| id == lock && is_near(time))
            }
            _ => true,
        }
    }

    /// Fills in the stack of a thread that does not run, innermost first, and returns its state. `walk` is that of a
    /// new wait. `None` if the sample refers to one that was lost.
    pub fn locate_wait(
        &mut self,
        sample: &Sample,
        walk: Option<Walk>,
        jvm: &JvmHistory,
        libraries: &mut Libraries,
        builder: &mut Builder,
        stack: &mut Vec<LocationId>,
    ) -> Option<Kind> {
        if let Some((&Position::Waiting { java, .. }, walk)) = Some(&sample.position).zip(walk) {
            let state = Some(kind_of_wait(&walk, java, jvm, libraries, builder));
            // A short wait can be over before the agent has looked at its lock, which is then most likely the last one.
            let named = self.awaited.take().filter(|(time, _)| Some(*time) == sample.time).map(|(_, class)| class);
            let lock = named.or_else(|| self.wait.take().filter(|last| last.walk == walk)?.lock);
            (self.running, self.wait) = (None, Some(ThreadStack { walk, state, lock }));
        }
        let last_wait = self.wait.as_ref().map(|wait| &wait.walk);
        let runnable = match sample.position {
            Position::Waiting { is_in_pause, .. } | Position::StillWaiting { is_in_pause } => {
                self.wait.as_ref()?.push_locations(jvm, libraries, builder, stack);
                return Some(during_pause(self.wait.as_ref()?.state?, is_in_pause));
            }
            Position::Runnable { has_woken: true } => last_wait.or(self.running.as_ref()),
            _ => self.running.as_ref().or(last_wait),
        };
        runnable?.push_locations(jvm, libraries, builder, stack);
        Some(Kind::CpuWait)
    }
}

fn kind_of_wait(
    walk: &Walk,
    java: Option<JavaState>,
    jvm: &JvmHistory,
    libraries: &mut Libraries,
    builder: &mut Builder,
) -> Kind {
    let mut stack = Vec::new();
    walk.push_locations(jvm, libraries, builder, &mut stack);
    kind_by_names(builder.function_names(&stack), java)
}

/// A thread that waits of its own accord loses nothing by a pause.
fn during_pause(kind: Kind, is_in_pause: bool) -> Kind {
    if is_in_pause && kind == Kind::JvmWait { Kind::Paused } else { kind }
}

/// `functions` are the stack's, innermost first.
fn kind_by_names<'a>(functions: impl Iterator<Item = &'a str> + Clone, java: Option<JavaState>) -> Kind {
    // Only a Java method's name has a dot in its middle.
    let is_native = |name: &&str| name.starts_with('[') || !name.contains('.');
    let (mut natives, java) = (functions.clone().take_while(is_native), java.unwrap_or_default());
    // A sleep that has ended can be held at a safepoint on its way out. From JDK 13 on, only that waits through `syscall`.
    let is_at_safepoint = natives.clone().any(|name| matches!(name, "syscall" | "SafepointSynchronize::block"));
    let enters_monitor = |name: &str| ENTERS_MONITOR.iter().any(|part| name.to_ascii_lowercase().contains(part));
    if java.is_in_jvm && is_at_safepoint {
        return Kind::JvmWait;
    }
    if java.awaits_monitor || natives.any(enters_monitor) {
        return Kind::MonitorWait;
    }
    let is_sleep = |method: &str| SLEEPS.iter().any(|start| method.starts_with(start));
    if java.is_in_jvm && functions.clone().find(|name| !is_native(name)).is_some_and(|method| !is_sleep(method)) {
        return Kind::JvmWait;
    }
    let callers =
        functions.skip_while(|name| !name.strip_prefix(LOCKS).is_some_and(|it| it.starts_with("LockSupport.park")));
    let mut callers = callers.map_while(|name| name.strip_prefix(LOCKS));
    // A condition parks by itself until it is signalled, and then has its lock acquired as any caller does.
    let acquires = callers
        .clone()
        .any(|name| name.split('.').nth(1).is_some_and(|it| it.starts_with("acquire") || it.starts_with("doAcquire")));
    let is_for_lock = callers.any(|name| !PARKERS.iter().any(|parker| name.starts_with(parker)));
    if acquires && is_for_lock { Kind::LockWait } else { Kind::Sleep }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_contended_lock_or_monitor_is_more_than_a_sleep() {
        let parked =
            |callers: &str| format!("pthread_cond_wait;jdk.internal.misc.Unsafe.park;@LockSupport.park;{callers}");
        for (stack, expected) in [
            ("pthread_cond_wait;ObjectMonitor::EnterI;a.B.c".into(), Kind::MonitorWait),
            ("[libjvm.so];_complete_monitor_locking_Java;a.B.c".into(), Kind::MonitorWait),
            ("pthread_cond_wait;ObjectMonitor::wait;java.lang.Object.wait".into(), Kind::Sleep),
            ("pthread_cond_wait;java.lang.Thread.sleep;a.B.monitorEnter".into(), Kind::Sleep),
            (parked("@AbstractQueuedSynchronizer.acquire;@ReentrantLock$Sync.lock;a.B.c"), Kind::LockWait),
            (parked("@StampedLock.acquireWrite;@StampedLock.writeLock"), Kind::LockWait),
            (
                parked("@AbstractQueuedSynchronizer.acquireQueued;@AbstractQueuedSynchronizer$ConditionObject.await"),
                Kind::LockWait,
            ),
            (parked("@AbstractQueuedSynchronizer$ConditionObject.await;a.Queue.take"), Kind::Sleep),
            (parked("@AbstractQueuedSynchronizer.acquire;java.util.concurrent.CountDownLatch.await"), Kind::Sleep),
        ] {
            assert_eq!(kind_by_names(stack.replace('@', LOCKS).split(';'), None), expected, "{stack}");
        }
    }

    #[test]
    fn a_thread_in_the_jvm_is_held_by_it_unless_it_has_asked_to_wait() {
        let kind = |stack: &str, is_in_jvm, awaits_monitor| {
            kind_by_names(stack.split(';'), Some(JavaState { is_in_jvm, awaits_monitor, ..JavaState::default() }))
        };
        assert_eq!(kind("pthread_cond_wait;[libjvm.so];_new_array_Java;a.B.c", true, false), Kind::JvmWait);
        assert_eq!(kind("pthread_cond_wait;[libjvm.so];a.B.c", true, true), Kind::MonitorWait);
        assert_eq!(kind("pthread_cond_timedwait;[libjvm.so];java.lang.Thread.sleep0", true, false), Kind::Sleep);
        assert_eq!(kind("syscall;[libjvm.so];java.lang.Thread.sleep0", true, false), Kind::JvmWait);
        assert_eq!(kind("syscall;Java_a_B_c;a.B.c", false, false), Kind::Sleep);
    }
}
