//! The times that `--from` and `--to` take, and which moments of a recording they mean.

use super::arguments::time;
use crate::load;
use crate::recording::Recording;
use anyhow::{Context, Result, bail, ensure};
use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZone};
use profile::Offset;
use profile::dates::{exact, timestamp};
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

const DAY: u64 = 24 * 3600 * 1_000_000_000;
const FORMS: &str = "give a time of day such as 14:03 or 14:03:30+01:00, a date such as 2027-01-31T14:03, a time after \
                     the first sample such as 1.5, 500ms or 2m, or -30s to count back from the end";

#[derive(Clone, Debug, PartialEq)]
pub enum TypedTime {
    Relative(Offset),
    OnTheClock(ClockTime),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClockTime {
    text: String,
    date: Option<Date>,
    time: Time,
    zone: TimeZone,
}

/// From and to. A missing one is the recording's own start or end.
pub type TypedRange = [Option<TypedTime>; 2];

pub fn typed_time(text: &str) -> Result<TypedTime, &'static str> {
    let text = text.trim();
    let relative = match text.strip_prefix('-') {
        Some(rest) => time(rest).map(Offset::BeforeLastSample),
        None => time(text).map(Offset::AfterFirstSample),
    };
    let on_the_clock = || ClockTime::parse(text, TimeZone::system()).map(TypedTime::OnTheClock);
    relative.map(TypedTime::Relative).or_else(on_the_clock).ok_or(FORMS)
}

pub fn typed_range(text: &str) -> Result<TypedRange, &'static str> {
    let (from, to) = text.split_once("..").ok_or("give FROM..TO, such as 14:03..14:05 or -10m..-5m")?;
    let [from, to] = [from, to].map(|end| (!end.trim().is_empty()).then(|| typed_time(end)).transpose());
    Ok([from?, to?])
}

/// In a store all become dates, since its first sample changes as chunks are dropped.
pub fn resolve(range: &TypedRange, recording: &Recording) -> Result<[Option<Offset>; 2]> {
    let relative = |time: &Option<TypedTime>| match time {
        Some(TypedTime::Relative(offset)) if recording.store.is_none() => Some(Some(*offset)),
        Some(_) => None,
        None => Some(None),
    };
    if let [Some(from), Some(to)] = range.each_ref().map(relative) {
        return Ok([from, to]);
    }
    Ok(dates_of(range, &load::dates(recording)?)?.map(|date| date.map(Offset::Since1970)))
}

/// `recorded` are the stretches of time that there are, in the order in which they were recorded.
fn dates_of([from, to]: &TypedRange, recorded: &[Range<u64>]) -> Result<[Option<u64>; 2]> {
    let date = |time: &Option<TypedTime>, near: Range<u64>| time.as_ref().map(|it| it.date(recorded, near)).transpose();
    // The end that says more tells on which day the other is.
    if matches!(to, Some(TypedTime::Relative(_) | TypedTime::OnTheClock(ClockTime { date: Some(_), .. }))) {
        let to = date(to, 0..u64::MAX)?;
        return Ok([date(from, to.map_or(0..u64::MAX, |to| to.saturating_sub(DAY)..to))?, to]);
    }
    // A clock that was set back has left chunks with later dates, which are not among the last minutes.
    let counts_back = matches!(from, Some(TypedTime::Relative(Offset::BeforeLastSample(_))));
    let end = recorded.last().map(|last| last.end).filter(|&end| counts_back && recorded.iter().any(|it| it.end > end));
    let from = date(from, 0..u64::MAX)?;
    Ok([from, date(to, from.map_or(0..u64::MAX, |from| from + 1..from.saturating_add(DAY + 1)))?.or(end)])
}

impl TypedTime {
    fn date(&self, recorded: &[Range<u64>], near: Range<u64>) -> Result<u64> {
        let nanoseconds = |time: &Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let (first, last) = recorded.first().zip(recorded.last()).context("nothing has been recorded yet")?;
        match self {
            Self::Relative(Offset::AfterFirstSample(time)) => Ok(first.start.saturating_add(nanoseconds(time))),
            Self::Relative(Offset::BeforeLastSample(time)) => Ok(last.end.saturating_sub(nanoseconds(time))),
            Self::Relative(Offset::Since1970(date)) => Ok(*date),
            Self::OnTheClock(time) => time.date(recorded, near),
        }
    }
}

impl ClockTime {
    fn parse(text: &str, local: TimeZone) -> Option<Self> {
        // As `date` and the reports' own headings put it, an offset may follow a space.
        let joined = text.replace(" +", "+").replace(" -", "-").replace(" UTC", "Z");
        let hour_digits = joined.find(':').filter(|digits| (1..=2).contains(digits));
        let whole = match hour_digits {
            Some(digits) => format!("2000-01-01T{}{joined}", "0".repeat(2 - digits)),
            None => joined,
        };
        let pieces = Pieces::parse(&whole).ok()?;
        let offset = pieces.to_numeric_offset().map(TimeZone::fixed);
        Some(Self {
            text: text.into(),
            date: hour_digits.is_none().then(|| pieces.date()),
            time: pieces.time().unwrap_or_default(),
            zone: offset.or(pieces.to_time_zone().ok()?).unwrap_or(local),
        })
    }

    /// The one moment in the recording at which the clock showed it, or else the nearest outside.
    fn date(&self, recorded: &[Range<u64>], near: Range<u64>) -> Result<u64> {
        let day = |date: u64| self.zone.to_datetime(timestamp(date)).date();
        let around =
            |it: &Range<u64>| (it.start.saturating_sub(DAY)..it.end.saturating_add(2 * DAY)).step_by(DAY as usize / 2);
        let searched = recorded.iter().chain(Some(&near).filter(|near| near.end < u64::MAX));
        let days: BTreeSet<_> =
            self.date.map_or_else(|| searched.flat_map(around).map(day).collect(), |it| [it].into());
        let (mut moments, mut is_skipped) = (Vec::new(), false);
        for time in days.into_iter().map(|day| self.zone.to_ambiguous_timestamp(day.to_datetime(self.time))) {
            let dates = [time.earlier(), time.later()].map(|it| u64::try_from(it.ok()?.as_nanosecond()).ok());
            match time.offset() {
                AmbiguousOffset::Gap { .. } => {
                    is_skipped |= self.date.is_some() || dates.iter().flatten().any(|&it| distance(it, recorded) == 0)
                }
                _ => moments.extend(dates.into_iter().flatten()),
            }
        }
        moments.dedup();
        let text = &self.text;
        let is_inside = |date: &u64| distance(*date, recorded) == 0 && (self.date.is_some() || near.contains(date));
        match Vec::from_iter(moments.iter().copied().filter(is_inside))[..] {
            [only] => Ok(only),
            [] => {
                ensure!(!is_skipped, "there was no {text}, since the clocks were put forward; give another time");
                // The day that the other end gives may be one on which nothing was being recorded at this time.
                let nearest = moments.into_iter().min_by_key(|date| (!near.contains(date), distance(*date, recorded)));
                nearest.with_context(|| format!("{text} is too far from now; give a date from 1970 on"))
            }
            ref all @ [first, .., last] => bail!(
                "{text} is in the recording {} times; say which, as in {} or {}",
                all.len(),
                exact(first),
                exact(last)
            ),
        }
    }
}

fn distance(date: u64, recorded: &[Range<u64>]) -> u64 {
    recorded.iter().map(|it| it.start.saturating_sub(date).max(date.saturating_sub(it.end))).min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date(text: &str) -> u64 {
        text.parse::<jiff::Timestamp>().unwrap().as_nanosecond() as u64
    }

    /// In Berlin's time, in a recording between two dates.
    fn resolved(range: [&str; 2], recorded: [&str; 2]) -> Result<[Option<u64>; 2]> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let typed = |text| ClockTime::parse(text, berlin.clone()).map(TypedTime::OnTheClock).or(typed_time(text).ok());
        dates_of(&range.map(typed), std::slice::from_ref(&(date(recorded[0])..date(recorded[1]))))
    }

    const HOUR: [&str; 2] = ["2027-01-31T12:30Z", "2027-01-31T13:30Z"];
    const WEEK: [&str; 2] = ["2027-01-24T12:30Z", "2027-01-31T13:30Z"];

    #[test]
    fn a_time_is_local_unless_it_has_an_offset() {
        let spellings = [
            "14:03",
            "14:03:00.0",
            "13:03Z",
            "13:03 UTC",
            "8:03-05:00",
            "14:03 +01:00",
            "2027-01-31 14:03",
            "2027-01-31T13:03:00Z",
            "33m",
            "-27m",
        ];
        for text in spellings {
            assert_eq!(resolved([text, ""], HOUR).unwrap(), [Some(date("2027-01-31T13:03Z")), None], "{text}");
        }
        for wrong in ["-", "--to", "25:00", "14:3", "2pm", "2:03pm", "31.1.2027", "2027-02-30", ":30", ""] {
            assert!(typed_time(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_time_outside_the_recording_is_the_nearest_even_past_midnight() {
        let found = resolved(["23:50", "0:10"], ["2027-01-31T22:55Z", "2027-01-31T23:05Z"]).unwrap();
        assert_eq!(found, ["2027-01-31T22:50Z", "2027-01-31T23:10Z"].map(|it| Some(date(it))));
    }

    #[test]
    fn one_end_s_date_is_the_other_s_too() {
        let expected = ["2027-01-28T13:03Z", "2027-01-28T13:05Z"].map(|it| Some(date(it)));
        assert_eq!(resolved(["2027-01-28T14:03", "14:05"], WEEK).unwrap(), expected);
        assert_eq!(resolved(["14:03", "2027-01-28T14:05"], WEEK).unwrap(), expected);
        assert_eq!(resolved(["2020-01-01", "0:05"], WEEK).unwrap()[1], Some(date("2019-12-31T23:05Z")));
        assert_eq!(resolved(["2027-01-31T14:29", "14:35"], WEEK).unwrap()[1], Some(date("2027-01-31T13:35Z")));
    }

    #[test]
    fn a_time_that_came_twice_or_never_is_refused() {
        let refusal = |from, recorded| resolved([from, ""], recorded).unwrap_err().to_string();
        assert!(refusal("14:03", WEEK).starts_with("14:03 is in the recording 8 times"));
        let (autumn, spring) = (["2027-10-30T22:00Z", "2027-10-31T04:00Z"], ["2027-03-27T22:00Z", "2027-03-28T04:00Z"]);
        for text in ["2:30", "2027-10-31T02:30"] {
            assert!(refusal(text, autumn).contains("2 times"), "{text}");
        }
        assert!(refusal("2:30", spring).contains("put forward"));
        assert_eq!(resolved(["2:30+01:00", ""], autumn).unwrap()[0], Some(date("2027-10-31T01:30Z")));
    }
}
