//! Gives the stack of a thread that does not run its innermost frame, which says what the thread waits for.

use crate::event::{Position, Sample};
use crate::jvm::JvmHistory;
use crate::native::libraries::Libraries;
use crate::walk::place::Walk;
use profile::{Builder, EventId, Kind, LocationId};
use wire::format::samples::JavaState;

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

/// One thread's, for the samples that only say that it is still there.
#[derive(Default)]
pub struct LastStacks {
    /// Unless it has waited since.
    running: Option<Walk>,
    wait: Option<(Walk, Kind)>,
    /// The waits for a CPU from before its first stack, which they are to get.
    early_delays: Vec<(EventId, Sample)>,
}

impl LastStacks {
    pub fn set_running(&mut self, walk: Walk) {
        self.running = Some(walk);
    }

    /// Gives the sample back, unless it must wait for the thread's first stack.
    pub fn hold_if_early(&mut self, event: EventId, sample: Sample) -> Option<Sample> {
        if self.has_stack() || !matches!(sample.position, Position::Runnable { .. }) {
            return Some(sample);
        }
        self.early_delays.push((event, sample));
        None
    }

    /// For a thread that has ended.
    pub fn give_up_on_a_stack(&mut self) {
        self.running.get_or_insert_default();
    }

    /// Whether there are any that can have a stack now.
    pub fn has_early_delays(&self) -> bool {
        self.has_stack() && !self.early_delays.is_empty()
    }

    pub fn take_early_delays(&mut self) -> Vec<(EventId, Sample)> {
        std::mem::take(&mut self.early_delays)
    }

    fn has_stack(&self) -> bool {
        self.running.is_some() || self.wait.is_some()
    }

    /// Fills in the stack of a thread that does not run, innermost first, and returns its state. `walk` is that of a
    /// new wait. `None` if the sample refers to one that was lost.
    pub fn locate_wait(
        &mut self,
        position: &Position,
        walk: Option<Walk>,
        jvm: &JvmHistory,
        libraries: &mut Libraries,
        builder: &mut Builder,
        stack: &mut Vec<LocationId>,
    ) -> Option<Kind> {
        let last_wait = self.wait.as_ref().map(|(walk, _)| walk);
        let located = match position {
            Position::Waiting { .. } => walk.as_ref(),
            Position::Runnable { has_woken: true } => last_wait.or(self.running.as_ref()),
            Position::Runnable { has_woken: false } => self.running.as_ref().or(last_wait),
            _ => last_wait,
        };
        located?.push_locations(jvm, libraries, builder, stack);
        match *position {
            Position::Waiting { java, is_in_pause, .. } => {
                let kind = kind_of_wait(builder.function_names(stack), java);
                (self.running, self.wait) = (None, walk.map(|walk| (walk, kind)));
                Some(during_pause(kind, is_in_pause))
            }
            Position::StillWaiting { is_in_pause } => Some(during_pause(self.wait.as_ref()?.1, is_in_pause)),
            _ => Some(Kind::CpuWait),
        }
    }
}

/// A thread that waits of its own accord loses nothing by a pause.
fn during_pause(kind: Kind, is_in_pause: bool) -> Kind {
    if is_in_pause && kind == Kind::JvmWait { Kind::Paused } else { kind }
}

/// `functions` are the stack's, innermost first.
fn kind_of_wait<'a>(functions: impl Iterator<Item = &'a str> + Clone, java: Option<JavaState>) -> Kind {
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
    let callers = functions.skip_while(|name| !name.ends_with("Unsafe.park")).skip(1);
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
            assert_eq!(kind_of_wait(stack.replace('@', LOCKS).split(';'), None), expected, "{stack}");
        }
    }

    #[test]
    fn a_thread_in_the_jvm_is_held_by_it_unless_it_has_asked_to_wait() {
        let kind = |stack: &str, is_in_jvm, awaits_monitor| {
            kind_of_wait(stack.split(';'), Some(JavaState { is_in_jvm, awaits_monitor, ..JavaState::default() }))
        };
        assert_eq!(kind("pthread_cond_wait;[libjvm.so];_new_array_Java;a.B.c", true, false), Kind::JvmWait);
        assert_eq!(kind("pthread_cond_wait;[libjvm.so];a.B.c", true, true), Kind::MonitorWait);
        assert_eq!(kind("pthread_cond_timedwait;[libjvm.so];java.lang.Thread.sleep0", true, false), Kind::Sleep);
        assert_eq!(kind("syscall;[libjvm.so];java.lang.Thread.sleep0", true, false), Kind::JvmWait);
        assert_eq!(kind("syscall;Java_a_B_c;a.B.c", false, false), Kind::Sleep);
    }
}
