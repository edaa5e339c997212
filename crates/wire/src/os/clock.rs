//! Clocks, most of them for the times in records.

use rustix::time::{ClockId, clock_gettime};
use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

pub fn wall_seconds() -> u64 {
    clock_gettime(ClockId::Realtime).tv_sec as u64
}

/// What [`wall_seconds`] was at this time of [`monotonic_nanos`].
pub fn wall_seconds_at(time: u64) -> u64 {
    let age = Duration::from_nanos(monotonic_nanos().saturating_sub(time));
    Duration::try_from(clock_gettime(ClockId::Realtime)).unwrap_or_default().saturating_sub(age).as_secs()
}

/// The host's monotonic clock, also in a time namespace. The kernel dates samples by it, as for `perf record -k mono`.
///
/// The first call reads a file, so it must not be a signal handler's.
pub fn monotonic_nanos() -> u64 {
    static OFFSET: LazyLock<i64> = LazyLock::new(|| namespace_offset("monotonic"));
    host_nanos(ClockId::Monotonic, *OFFSET)
}

/// Since the host's boot, with any time for which it was suspended.
pub fn uptime() -> Duration {
    Duration::from_nanos(host_nanos(ClockId::Boottime, namespace_offset("boottime")))
}

pub fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

fn host_nanos(clock: ClockId, offset: i64) -> u64 {
    let now = clock_gettime(clock);
    (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64).wrapping_sub(offset as u64)
}

/// By how many nanoseconds this process's clock is ahead of the host's.
fn namespace_offset(clock: &str) -> i64 {
    let of_children =
        |process: &str| offset_in(&fs::read_to_string(format!("/proc/{process}/timens_offsets")).ok()?, clock);
    let Some(offset) = of_children("self").filter(|&offset| offset != 0) else { return 0 };
    // The file is about the namespace of a process's children, which after `unshare` is not its own.
    let own = fs::read_link("/proc/self/ns/time").ok();
    let is_ours = |process: &str| fs::read_link(format!("/proc/{process}/ns/time_for_children")).ok() == own;
    if is_ours("self") {
        return offset;
    }
    let parent = std::os::unix::process::parent_id().to_string();
    of_children(&parent).filter(|_| is_ours(&parent)).unwrap_or(0)
}

/// Each line has a clock, seconds that may be negative, and nanoseconds to add to those.
fn offset_in(offsets: &str, clock: &str) -> Option<i64> {
    let mut numbers =
        offsets.lines().find_map(|line| line.strip_prefix(clock))?.split_whitespace().map(str::parse::<i64>);
    numbers.next()?.ok()?.checked_mul(1_000_000_000)?.checked_add(numbers.next()?.ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clock_has_its_own_offset_which_may_be_negative() {
        let offsets = "monotonic          -2 500000000\nboottime       100000         7\n";
        let expected = [Some(-1_500_000_000), Some(100_000_000_000_007), None];
        assert_eq!(["monotonic", "boottime", "realtime"].map(|clock| offset_in(offsets, clock)), expected);
    }
}
