//! Tells from a sleeping thread's stack what it waits for.

use crate::profile::Kind;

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

/// `functions` are the stack's, innermost first.
pub fn kind_of_wait<'a>(functions: impl Iterator<Item = &'a str> + Clone) -> Kind {
    // Only a Java method's name has a dot in its middle.
    let is_native = |name: &&str| name.starts_with('[') || !name.contains('.');
    let enters_monitor = |name: String| ENTERS_MONITOR.iter().any(|part| name.contains(part));
    if functions.clone().take_while(is_native).map(str::to_ascii_lowercase).any(enters_monitor) {
        return Kind::MonitorWait;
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
            assert_eq!(kind_of_wait(stack.replace('@', LOCKS).split(';')), expected, "{stack}");
        }
    }
}
