//! The chunks that wait for the sender's thread, and the count of those that have arrived.

use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::time::Instant;

/// Past this the oldest chunks go. The newest always stays.
const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    chunks: VecDeque<Vec<u8>>,
    tally: Tally,
    /// Set when the recording has ended. Nothing is tried after it.
    deadline: Option<Instant>,
    is_drained: bool,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub given: u64,
    pub delivered: u64,
    /// What went wrong last.
    pub cause: Option<String>,
}

impl Queue {
    /// Returns whether a chunk had to go for it.
    pub fn push(&self, mut chunk: Vec<u8>) -> bool {
        chunk.shrink_to_fit();
        let mut state = self.state.lock();
        state.tally.given += 1;
        state.chunks.push_back(chunk);
        let count = state.chunks.len();
        while state.chunks.len() > 1 && state.chunks.iter().map(Vec::len).sum::<usize>() > MAX_BYTES {
            state.chunks.pop_front();
        }
        self.changed.notify_all();
        state.chunks.len() < count
    }

    /// Waits for a chunk. `None` once the queue is closed and empty.
    pub fn pop(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.chunks.is_empty() && state.deadline.is_none());
        state.chunks.pop_front()
    }

    /// Sleeps until `wanted`. If the queue is closed and its deadline comes before that, sleeps only until `earliest`.
    /// Returns false at once if even that is too late.
    pub fn sleep_until(&self, wanted: Instant, earliest: Option<Instant>) -> bool {
        let mut state = self.state.lock();
        loop {
            let is_in_time = |time: &Instant| state.deadline.is_none_or(|deadline| *time < deadline);
            let Some(end) = Some(wanted).filter(is_in_time).or(earliest.filter(is_in_time)) else { return false };
            if end <= Instant::now() || self.changed.wait_until(&mut state, end).timed_out() {
                return true;
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().deadline.is_some()
    }

    pub fn note_delivery(&self) {
        self.state.lock().tally.delivered += 1;
    }

    pub fn note_failure(&self, cause: &str) {
        self.state.lock().tally.cause = Some(cause.into());
    }

    /// The sender will do no more.
    pub fn note_drained(&self) {
        self.state.lock().is_drained = true;
        self.changed.notify_all();
    }

    /// Waits until the sender is done, but not past the deadline.
    pub fn close(&self, deadline: Instant) -> Tally {
        let mut state = self.state.lock();
        state.deadline = Some(deadline);
        self.changed.notify_all();
        self.changed.wait_while_until(&mut state, |state| !state.is_drained, deadline);
        state.tally.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn the_oldest_chunks_make_room() {
        let queue = Queue::default();
        let sizes = [MAX_BYTES + 1, MAX_BYTES / 2, MAX_BYTES / 2, 1];
        assert_eq!(sizes.map(|size| queue.push(vec![0; size])), [false, true, false, true]);
        assert_eq!(queue.close(Instant::now()).given, 4);
        assert_eq!(std::iter::from_fn(|| queue.pop()).map(|it| it.len()).collect::<Vec<_>>(), [MAX_BYTES / 2, 1]);
    }

    #[test]
    fn closing_cuts_a_backoff_short_but_not_what_the_collector_has_asked_for() {
        let (queue, now) = (Queue::default(), Instant::now());
        let after_deadline = now + Duration::from_secs(7200);
        queue.note_drained();
        std::thread::scope(|scope| {
            let sleeper = scope.spawn(|| queue.sleep_until(after_deadline, Some(now)));
            queue.close(now + Duration::from_secs(3600));
            assert!(sleeper.join().unwrap());
        });
        assert!(!queue.sleep_until(after_deadline, Some(after_deadline)));
        assert!(!queue.sleep_until(after_deadline, None));
    }
}
