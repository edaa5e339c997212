//! Dates for other tools' formats, in nanoseconds since 1970.

use super::format::Notes;
use profile::{Date, Profile, Selection};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Calendar(Date);

impl Calendar {
    /// A profile without a date begins in 1970.
    pub fn of(profile: &Profile) -> Self {
        let time = profile.times.as_ref().map_or(0, |times| *times.start());
        Self(profile.date.unwrap_or(Date { time, nanoseconds_since_1970: 0 }))
    }

    /// Of a time on the samples' clock.
    pub fn date(self, time: u64) -> u64 {
        self.0.of(time)
    }

    /// On the samples' clock. It stands in for the time of a sample that has none.
    pub fn origin(self) -> u64 {
        self.0.time
    }

    /// From the first selected time to the last.
    pub fn dates_of(self, selection: &Selection) -> Range<u64> {
        let period = selection.period().unwrap_or(self.origin()..self.origin());
        self.date(period.start)..self.date(period.end.max(period.start))
    }
}

/// For a format in which everything must have a date.
pub fn note_if_undated(profile: &Profile) -> Notes {
    Notes::from_iter(profile.date.is_none().then(|| "the recording has no date, so the file begins in 1970".into()))
}

/// On the samples' clock: when the objects that a process still holds were counted.
pub fn census_time(profile: &Profile, pid: u32) -> Option<u64> {
    profile.censuses.iter().rfind(|census| census.pid == pid).map(|census| census.time)
}
