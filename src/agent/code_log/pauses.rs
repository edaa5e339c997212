//! Logs the start and the end of each of the collector's pauses.
//!
//! The callbacks run inside the pause, where a thread that holds a lock may stand still. So they only put two times
//! into a ring, and the polls write those to the log.

use super::watcher::Topic;
use crate::logging::warn_once;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use wire::format::codelog::encode_pause;
use wire::os::clock::monotonic_nanos;

/// Polls are at most a second apart, and few programs have more than some hundred pauses in that time.
const CAPACITY: usize = 4096;

static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// When the current pause began, or 0 if there is none to log.
static BEGAN: AtomicU64 = AtomicU64::new(0);
static RING: PauseRing = PauseRing::new();

struct Pauses;

pub(super) fn begin() -> Option<Box<dyn Topic>> {
    // What is left is from the time of an earlier log.
    BEGAN.store(0, Relaxed);
    RING.drain(drop);
    RING.has_overflowed.store(false, Relaxed);
    IS_WANTED.store(true, Release);
    Some(Box::new(Pauses))
}

/// GarbageCollectionStart.
pub fn began() {
    if IS_WANTED.load(Acquire) {
        BEGAN.store(monotonic_nanos(), Relaxed);
    }
}

/// GarbageCollectionFinish.
pub fn ended() {
    if IS_WANTED.load(Acquire)
        && let start @ 1.. = BEGAN.swap(0, Relaxed)
    {
        RING.push(start..monotonic_nanos());
    }
}

impl Topic for Pauses {
    fn poll(&mut self, _is_last: bool) {
        let logs = super::open_logs();
        // A log that is behind goes without, and has warned of its losses.
        RING.drain(|pause| {
            for log in logs.iter().filter(|log| log.file.opened <= pause.start) {
                log.file.write(|out, time| encode_pause(out, time, pause.clone()));
            }
        });
        if RING.has_overflowed.load(Relaxed) {
            warn_once!("more than {CAPACITY} of the collector's pauses waited for the code log, so it lacks some");
        }
    }
}

impl Drop for Pauses {
    fn drop(&mut self) {
        IS_WANTED.store(false, Relaxed);
    }
}

/// A queue in which neither side ever waits. One thread at a time pushes, since pauses do not overlap, and one drains.
struct PauseRing {
    slots: [(AtomicU64, AtomicU64); CAPACITY],
    /// Both count from the first pause.
    pushed: AtomicUsize,
    drained: AtomicUsize,
    has_overflowed: AtomicBool,
}

impl PauseRing {
    const fn new() -> Self {
        Self {
            slots: [const { (AtomicU64::new(0), AtomicU64::new(0)) }; CAPACITY],
            pushed: AtomicUsize::new(0),
            drained: AtomicUsize::new(0),
            has_overflowed: AtomicBool::new(false),
        }
    }

    /// A full ring drops the pause.
    fn push(&self, pause: Range<u64>) {
        let pushed = self.pushed.load(Relaxed);
        if pushed - self.drained.load(Acquire) == CAPACITY {
            return self.has_overflowed.store(true, Relaxed);
        }
        let (start, end) = &self.slots[pushed % CAPACITY];
        start.store(pause.start, Relaxed);
        end.store(pause.end, Relaxed);
        self.pushed.store(pushed + 1, Release);
    }

    /// Gives out the pauses in their order.
    fn drain(&self, mut take: impl FnMut(Range<u64>)) {
        for number in self.drained.load(Relaxed)..self.pushed.load(Acquire) {
            let (start, end) = &self.slots[number % CAPACITY];
            take(start.load(Relaxed)..end.load(Relaxed));
            self.drained.store(number + 1, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drained(ring: &PauseRing) -> Vec<Range<u64>> {
        let mut pauses = Vec::new();
        ring.drain(|pause| pauses.push(pause));
        pauses
    }

    #[test]
    fn a_full_ring_drops_the_newest_until_it_is_drained() {
        let (ring, full) = (PauseRing::new(), CAPACITY as u64);
        (0..full).for_each(|start| ring.push(start..start + 1));
        assert!(!ring.has_overflowed.load(Relaxed));
        ring.push(9000..9001);
        assert!(ring.has_overflowed.load(Relaxed));
        assert_eq!(drained(&ring), (0..full).map(|start| start..start + 1).collect::<Vec<_>>());
        [1..2, 3..4].into_iter().for_each(|pause| ring.push(pause));
        assert_eq!(drained(&ring), [1..2, 3..4]);
        assert_eq!(drained(&ring), []);
    }

    #[test]
    fn a_pause_is_kept_only_if_it_lies_wholly_in_the_time_of_a_log() {
        began();
        let (topic, before) = (begin(), monotonic_nanos());
        ended();
        began();
        ended();
        began();
        drop(topic);
        ended();
        let pauses = drained(&RING);
        assert!(matches!(&pauses[..], [pause] if before <= pause.start && pause.start <= pause.end), "{pauses:?}");
    }
}
