//! Where memory was allocated, and how the sites' bytes grew, in words.

use super::heading::{SHARE_WIDTH, WIDTH, write_wrapped};
use super::labels::{BYTES_WIDTH, bytes, duration, fitted, line_label};
use profile::growth::Trend;
use profile::memory::{self, Ages, HISTORY_STEPS, LiveSite, Site, step_time};
use profile::{Amount, Profile, Selection};
use std::io::{self, Write};

const METHODS_OF_CLASS: usize = 3;
/// A class's further methods are left out if they have less of all the bytes.
const MIN_PERCENT: f64 = 1.0;
/// With fewer, even a steady leak often gets no verdict.
const FEW_SAMPLES: u64 = 30;
const AMOUNT_WIDTH: usize = SHARE_WIDTH + BYTES_WIDTH + 2;
const MAX_CLASS_WIDTH: usize = 36;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The largest classes or allocating functions, each with the methods behind it.
pub fn write_allocated(out: &mut dyn Write, selection: &Selection, top: usize) -> io::Result<()> {
    let (profile, sites) = (selection.profile, memory::sites(selection));
    let what = if profile.has_classes() { "class" } else { "allocating function" };
    writeln!(out, "\n share     bytes  {what}, and the program's own methods behind it")?;
    for (function, amount) in memory::subjects(selection).into_iter().take(top) {
        write_row(out, selection, amount, &fitted(&profile.label(function), WIDTH - AMOUNT_WIDTH))?;
        let methods = sites.iter().filter(|(site, _)| site.subject == function).take(METHODS_OF_CLASS);
        for (rank, (site, amount)) in methods.enumerate() {
            if rank == 0 || selection.percent(*amount) >= MIN_PERCENT {
                write_row(out, selection, *amount, &format!("  {}", place(profile, site, WIDTH - AMOUNT_WIDTH - 2)))?;
            }
        }
    }
    Ok(())
}

/// The sites that hold the most, each with its growth and its ages.
pub fn write_held(out: &mut dyn Write, selection: &Selection, top: usize) -> io::Result<()> {
    let (profile, mut sites) = (selection.profile, memory::live_sites(selection));
    sites.truncate(top);
    writeln!(out, "\n share     bytes  site, with its bytes over time and the ages of what it holds")?;
    for site in &sites {
        write_row(out, selection, site.amount, &site_label(profile, site, WIDTH - AMOUNT_WIDTH))?;
        writeln!(out, "{:SHARE_WIDTH$}{}  {}; {}", "", sparkline(site), verdict(profile, site), ages(site.ages))?;
    }
    growth_note(profile, &sites).map_or(Ok(()), |note| write_wrapped(out, "note:", note.split(' ').map(String::from)))
}

fn write_row(out: &mut dyn Write, selection: &Selection, amount: Amount, label: &str) -> io::Result<()> {
    writeln!(out, "{:5.1}%  {:>BYTES_WIDTH$}  {label}", selection.percent(amount), bytes(amount.weight))
}

/// `in a.B.load at B.java:7`, in at most `width` characters.
fn place(profile: &Profile, site: &Site, width: usize) -> String {
    let Some(method) = site.method else { return "outside Java".into() };
    let line = site.line.map(|line| format!(" at {}", line_label(&profile.lines[line as usize]))).unwrap_or_default();
    format!("in {}{line}", fitted(&profile.label(method), width.saturating_sub(3 + line.chars().count())))
}

/// `long[] in a.B.load at B.java:7`. The class gives way if that is longer than `width`.
pub fn site_label(profile: &Profile, LiveSite { site, pid, .. }: &LiveSite, width: usize) -> String {
    let process = if profile.last_censuses().count() > 1 { format!(", process {pid}") } else { String::new() };
    let (subject, width) = (profile.label(site.subject), width - process.len() - 1);
    let place = place(profile, site, width - subject.chars().count().min(MAX_CLASS_WIDTH));
    format!("{} {place}{process}", fitted(&subject, width.saturating_sub(place.chars().count())))
}

/// Time runs evenly from the history's first point to its last, and the highest bar is the site's own peak.
pub fn sparkline(LiveSite { history, .. }: &LiveSite) -> String {
    let peak = history.iter().map(|point| point.bytes).max().unwrap_or(0).max(1);
    let bar = |step| {
        let time = step_time(history.first()?.time, history.last()?.time, step);
        let point = history.iter().rfind(|point| point.time <= time)?;
        Some(BARS[(point.bytes as f64 / peak as f64 * (BARS.len() - 1) as f64).round() as usize])
    };
    (0..=HISTORY_STEPS).map(|step| bar(step).filter(|_| history.len() > 1).unwrap_or(' ')).collect()
}

pub fn verdict(profile: &Profile, site: &LiveSite) -> String {
    match site.trend {
        Trend::Grows { bytes_per_second } => format!("grows, {}/s", bytes(bytes_per_second as u64)),
        Trend::Level { since } => format!("level since {}", duration(profile.since_start(since))),
        Trend::Varies => "rises and falls".into(),
        Trend::TooShort if profile.has_classes() => "too few collections to tell".into(),
        Trend::TooShort => "too brief to tell".into(),
        Trend::Unclear if site.amount.samples < FEW_SAMPLES => "too few samples to tell".into(),
        Trend::Unclear => "no clear trend".into(),
    }
}

pub fn ages(Ages { youngest, median, oldest }: Ages) -> String {
    let [youngest, median, oldest] = [youngest, median, oldest].map(duration);
    if youngest == oldest { format!("age {oldest}") } else { format!("ages {youngest} to {oldest}, median {median}") }
}

/// What else can look like a leak.
pub fn growth_note(profile: &Profile, sites: &[LiveSite]) -> Option<&'static str> {
    sites.iter().any(|site| matches!(site.trend, Trend::Grows { .. })).then_some(match profile.has_classes() {
        true => {
            "what grows may be a leak, a cache that is still filling, or garbage in the old generation, which \
             `jcmd PID GC.run` during the recording would clear"
        }
        false => "what grows may be a leak, a cache that is still filling, or memory that a collection would free",
    })
}
