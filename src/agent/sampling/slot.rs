//! A place from which a signal handler or a hook can borrow a value, without a lock.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::time::{Duration, Instant};

/// A debugger can hold a thread in the midst of a callback for as long as it likes.
const CLEAR_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Slot<T> {
    value: AtomicPtr<T>,
    /// The threads that may be using the value.
    users: AtomicU32,
}

struct User<'a>(&'a AtomicU32);

impl<T: Send + Sync> Slot<T> {
    pub const fn new() -> Self {
        Self { value: AtomicPtr::new(ptr::null_mut()), users: AtomicU32::new(0) }
    }

    pub fn is_empty(&self) -> bool {
        self.value.load(SeqCst).is_null()
    }

    /// For one that is empty, and that nobody else is about to fill.
    pub fn fill(&self, value: Arc<T>) {
        self.value.store(Arc::into_raw(value).cast_mut(), SeqCst);
    }

    /// It waits for the threads that use the value, and leaks that if one takes too long.
    pub fn clear(&self) {
        let value = self.value.swap(ptr::null_mut(), SeqCst);
        let deadline = Instant::now() + CLEAR_TIMEOUT;
        while self.users.load(SeqCst) > 0 {
            if Instant::now() >= deadline {
                return;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        if !value.is_null() {
            // SAFETY: `fill` has made the pointer, and nobody can get at it any more.
            drop(unsafe { Arc::from_raw(value) });
        }
    }

    pub fn with(&self, work: impl FnOnce(&T)) {
        // Otherwise a stream of callers could keep `clear` waiting.
        if self.is_empty() {
            return;
        }
        self.users.fetch_add(1, SeqCst);
        let _user = User(&self.users);
        // SAFETY: a value is freed only after it has left its slot, and the slot has had no user.
        unsafe { self.value.load(SeqCst).as_ref() }.map(work);
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
