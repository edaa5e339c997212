//! The name of a chunk's file says when it was recorded, so a reader opens only those that it needs.

use crate::dates::timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use std::path::Path;
use std::{fmt, fs, io};

/// Names have their times in whole milliseconds.
pub const MILLISECOND: u64 = 1_000_000;
const DATE_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";
const OPEN: &str = "open";

/// All times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChunkName {
    /// Its start on the store's own clock, which never jumps. That orders the chunks, and gives their ages.
    pub position: u64,
    /// Each `record` on the store has the next number.
    pub run: u32,
    /// Its start, since 1970.
    pub date: u64,
    /// `None` while it is being written, and for good if that was cut short.
    pub length: Option<u64>,
}

impl ChunkName {
    /// Oldest first. Other files are passed over.
    pub fn list(folder: &Path) -> io::Result<Vec<Self>> {
        let names = fs::read_dir(folder)?.flatten().filter_map(|entry| Self::parse(entry.file_name().to_str()?));
        let mut names = Vec::from_iter(names);
        // A chunk that is renamed meanwhile can be listed under both names.
        names.sort_unstable_by_key(|name| (name.position, name.length.is_none()));
        names.dedup_by_key(|name| name.position);
        Ok(names)
    }

    fn parse(text: &str) -> Option<Self> {
        let [position, run, date, length] = *Vec::from_iter(text.strip_suffix(".bin")?.split('-')) else { return None };
        // Two of them must add up without an overflow.
        let time = |text: &str| text.parse::<u64>().ok()?.checked_mul(MILLISECOND).filter(|&it| it < 1 << 63);
        let date = TimeZone::UTC.to_timestamp(DateTime::strptime(DATE_FORMAT, date).ok()?).ok()?;
        let name = Self {
            position: time(position)?,
            run: run.parse().ok()?,
            date: time(&date.as_millisecond().to_string())?,
            length: if length == OPEN { None } else { Some(time(length.strip_suffix("ms")?)?) },
        };
        (name.to_string() == text).then_some(name)
    }
}

/// `0000000120000-1-20270131T130300.000Z-60000ms.bin`
impl fmt::Display for ChunkName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let length = self.length.map_or(OPEN.into(), |length| format!("{}ms", length / MILLISECOND));
        let date = timestamp(self.date).strftime(DATE_FORMAT);
        write!(out, "{:013}-{}-{date}-{length}.bin", self.position / MILLISECOND, self.run)
    }
}
