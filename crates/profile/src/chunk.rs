//! A recording is one or more chunks. Each is whole by itself: it has its own date and tables, numbered from 0.

use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// What a chunk begins with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkHeader {
    /// When it was begun, if that is known.
    pub date: Option<Date>,
    /// In the order of their numbers.
    pub events: Vec<RecordedEvent>,
}

/// One moment on two clocks, which dates every sample near it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Date {
    /// On the samples' clock.
    pub time: u64,
    pub nanoseconds_since_1970: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedEvent {
    /// As `--event` takes it.
    pub name: String,
    /// The sampler's name.
    pub profiler: String,
    /// As [`crate::Origin::frequency`].
    pub frequency: u32,
}

impl Date {
    pub fn system_time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.nanoseconds_since_1970)
    }

    /// The nanoseconds since 1970 at a time on the samples' clock.
    pub fn of(self, time: u64) -> u64 {
        moved(time, self.time, self.nanoseconds_since_1970)
    }

    /// The time on the samples' clock at so many nanoseconds since 1970.
    pub fn time_at(self, date: u64) -> u64 {
        moved(date, self.nanoseconds_since_1970, self.time)
    }
}

fn moved(time: u64, from: u64, to: u64) -> u64 {
    (i128::from(time) - i128::from(from) + i128::from(to)).clamp(0, u64::MAX.into()) as u64
}
