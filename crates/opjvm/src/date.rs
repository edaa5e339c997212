//! The date, with the samples' clock beside it.

use profile::Date;
use std::time::SystemTime;
use wire::os::clock::monotonic_nanos;

pub fn now() -> Date {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    Date { time: monotonic_nanos(), nanoseconds_since_1970: since_1970 }
}
