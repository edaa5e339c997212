//! The clocks that formats stamp their records with.

use rustix::time::{ClockId, clock_gettime};

pub fn wall_seconds() -> u64 {
    clock_gettime(ClockId::Realtime).tv_sec as u64
}
