//! What was recorded, and what is missing from it, as a report for people begins.

use super::caveats::caveats;
use super::labels::{bytes, command, duration, grouped, truncated};
use profile::escape::escape;
use profile::{EventType, Filter, Selection, dates};
use std::io::{self, Write};

/// Of every report in text.
pub const WIDTH: usize = 100;
/// Of a column of shares, with its gap.
pub const SHARE_WIDTH: usize = 8;

pub fn write_heading(out: &mut dyn Write, selection: &Selection) -> io::Result<()> {
    writeln!(out, "{}\n{}", command(selection.profile, WIDTH), truncated(&describe_samples(selection), WIDTH))?;
    period(selection).iter().try_for_each(|period| writeln!(out, "{period}"))?;
    for caveat in caveats(selection) {
        write_wrapped(out, "warning:", caveat.sentence.split(' ').map(String::from))?;
    }
    Ok(())
}

/// Its samples, and their period.
pub fn describe(selection: &Selection) -> String {
    period(selection).iter().fold(describe_samples(selection), |text, period| text + ", " + period)
}

/// `from 2027-01-31 14:03:00 to 14:05:00 +01:00`, for a store or where the user has given such times.
pub fn period(selection @ Selection { profile, filter, .. }: &Selection) -> Option<String> {
    let (date, times) = (profile.date.filter(|_| profile.is_store || filter.is_dated())?, selection.period()?);
    Some(dates::period(&(date.of(times.start)..date.of(times.end))))
}

/// `2,013 samples by perf at 999 Hz, about 2.0 s of CPU time`
pub fn describe_samples(selection @ Selection { profile, filter, total, .. }: &Selection) -> String {
    let mut text = grouped(total.samples);
    if *total != profile.total {
        text += &format!(" of {}", grouped(profile.total.samples));
    }
    let plural = if profile.total.samples == 1 { "" } else { "s" };
    text += &format!(" sample{plural} {}", sampling(selection));
    let time = |seconds: f64, what| format!(", about {seconds:.0$} s of {what}", if seconds < 1.0 { 3 } else { 1 });
    text += &match profile.event.as_ref().filter(|_| profile.origin.chosen_event.is_some()) {
        Some(_) if profile.is_of_holders() => time(total.weight as f64 / 1e9, "waiting for locks, by their holders"),
        Some(EventType { name, unit }) if unit == EventType::NANOSECONDS => {
            time(total.weight as f64 / 1e9, if profile.is_by_wall_clock() { "thread time" } else { name })
        }
        Some(EventType { name, unit }) if unit == EventType::EVENTS => {
            format!(", about {} {name}", grouped(total.weight))
        }
        Some(EventType { name, unit }) if unit == EventType::BYTES => {
            let (size, length) = (bytes(total.weight), duration(selection.duration()));
            match selection.allocation_rate() {
                Some(rate) => format!(", {name}: about {size} in {length}, {}/s", bytes(rate as u64)),
                None if profile.is_of_held_bytes() => format!(", {name}: about {size} still held"),
                None => format!(", {name}: about {size}"),
            }
        }
        Some(EventType { name, .. }) => format!(", of {name}"),
        None if profile.origin.frequency > 0 => {
            let by_count = total.samples as f64 / f64::from(profile.origin.frequency);
            time(if profile.weighs_time() { total.weight as f64 / 1e9 } else { by_count }, "CPU time")
        }
        None => String::new(),
    };
    let options = if filter.is_dated() {
        Filter { from: None, to: None, ..(*filter).clone() }.options()
    } else {
        filter.options()
    };
    [text].into_iter().chain(options).collect::<Vec<_>>().join(", ")
}

/// `by perf at 999 Hz`
pub fn sampling(selection: &Selection) -> String {
    match selection.profile.origin.frequency {
        0 => format!("by {}", samplers(selection)),
        frequency => format!("by {} at {} Hz", samplers(selection), grouped(frequency.into())),
    }
}

/// `kernel`, or `timer (96%) and kernel (4%)`. A part that rounds to nothing is left out.
fn samplers(selection: &Selection) -> String {
    let parts = selection.samplers();
    match parts[..] {
        [(first, large), (second, small)] if selection.percent(small) >= 0.5 => {
            let [large, small] = [large, small].map(|part| selection.percent(part));
            format!("{} ({large:.0}%) and {} ({small:.0}%)", escape(first), escape(second))
        }
        _ => escape(parts[0].0),
    }
}

pub fn write_wrapped(out: &mut dyn Write, heading: &str, items: impl Iterator<Item = String>) -> io::Result<()> {
    let mut line = heading.to_owned();
    for item in items {
        if line.chars().count() + 1 + item.chars().count() > WIDTH {
            writeln!(out, "{line}")?;
            line = " ".repeat(heading.len());
        }
        line.extend([" ", &item]);
    }
    writeln!(out, "{line}")
}
