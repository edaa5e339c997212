//! Dates as the user reads them, in the local time zone. Each is given in nanoseconds since 1970.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use std::ops::Range;

pub fn timestamp(date: u64) -> Timestamp {
    Timestamp::from_nanosecond(date.into()).unwrap_or_default()
}

fn local(date: u64) -> ZonedDateTime {
    timestamp(date).to_zoned_datetime(TimeZone::system())
}

/// `2027-01-31T14:03:05.25+01:00`, which `--from` and `--to` take in any time zone.
pub fn exact(date: u64) -> String {
    local(date).strftime("%FT%T%.f%:z").to_string()
}

/// `14:03:05.25`
pub fn time_of_day(date: u64) -> String {
    local(date).strftime("%T%.2f").to_string()
}

/// `2027-01-31 14:03:05`
pub fn moment(date: u64) -> String {
    local(date).strftime("%F %T").to_string()
}

/// `from 2027-01-31 14:03:00 to 14:05:00 +01:00`
pub fn period(dates: &Range<u64>) -> String {
    let [start, end] = [dates.start, dates.end].map(local);
    let first = if start.offset() == end.offset() { "%F %T" } else { "%F %T %:z" };
    let last = if start.date() == end.date() { "%T %:z" } else { "%F %T %:z" };
    format!("from {} to {}", start.strftime(first), end.strftime(last))
}
