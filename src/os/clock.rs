//! The clocks that formats stamp their records with.

use rustix::time::{ClockId, clock_gettime};

pub fn wall_seconds() -> u64 {
    clock_gettime(ClockId::Realtime).tv_sec as u64
}

/// The clock of `perf record -k mono`.
pub fn monotonic_nanos() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
