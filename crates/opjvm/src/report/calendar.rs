//! Dates for other tools' formats, in nanoseconds since 1970.

use super::format::Notes;
use profile::{Date, Profile, Selection};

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
        self.0.nanoseconds_since_1970.saturating_add(time).saturating_sub(self.0.time)
    }

    /// On the samples' clock. It stands in for the time of a sample that has none.
    pub fn origin(self) -> u64 {
        self.0.time
    }

    /// The date from which [`Selection::duration`] counts.
    pub fn start_of(self, Selection { profile, filter, .. }: &Selection) -> u64 {
        let first = profile.times.as_ref().map(|times| *times.start().max(filter.times(profile).start()));
        self.date(first.unwrap_or(self.origin()))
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
