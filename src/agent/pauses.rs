//! The collector's pauses. Their events come while the program stands still, so nothing here calls the JVM.

use super::code_log;
use crate::jvm::service_thread;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

static PHASE: AtomicU64 = AtomicU64::new(0);

pub fn began() {
    PHASE.fetch_or(1, SeqCst);
    code_log::pauses::began();
    service_thread::wait_until_asleep();
}

pub fn ended() {
    forget();
    code_log::pauses::ended();
}

/// For when the events have been switched off, which can come between the two.
pub fn forget() {
    PHASE.store((phase() | 1) + 1, SeqCst);
}

/// A number that rises as each pause begins and ends.
pub fn phase() -> u64 {
    PHASE.load(SeqCst)
}

pub fn is_pause(phase: u64) -> bool {
    phase % 2 == 1
}
