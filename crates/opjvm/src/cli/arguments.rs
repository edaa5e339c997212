//! Arguments that several subcommands take.

use super::times::{TypedRange, TypedTime, resolve, typed_time};
use crate::recording::Recording;
use anyhow::Result;
use profile::Filter;
use std::num::NonZeroU64;
use std::time::Duration;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Show this one of the recorded events [default: the first]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Give each wait for a monitor or a lock the stack of the thread that held it. It needs a recording with wall
    #[arg(long, conflicts_with = "event")]
    holders: bool,
    /// Keep only the threads whose name, in Java or in the kernel, contains TEXT, or whose id is TEXT
    #[arg(long, value_name = "TEXT")]
    thread: Option<String>,
    /// Keep only this process
    #[arg(long, value_name = "PID")]
    process: Option<u32>,
    /// Keep only the samples with a method on their stack whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Leave out the samples with such a method. It may be repeated
    #[arg(long, value_name = "TEXT")]
    exclude: Vec<String>,
    /// Keep only Java frames: time in native code, the JVM and the kernel goes to its Java caller
    #[arg(long)]
    java: bool,
    /// Begin at a time of day such as 14:03, a date such as 2027-01-31T14:03, a time after the first sample such as 30s,
    /// or with a minus one before the last
    #[arg(long, value_name = "TIME", value_parser = typed_time, allow_hyphen_values = true)]
    from: Option<TypedTime>,
    /// End at such a time
    #[arg(long, value_name = "TIME", value_parser = typed_time, allow_hyphen_values = true)]
    to: Option<TypedTime>,
    /// Count this package, with all below it, as the program's own code. It may be repeated [default: by the class path]
    #[arg(long, value_name = "PACKAGE", value_parser = package)]
    own: Vec<String>,
}

impl Filters {
    pub fn for_recording(&self, recording: &Recording) -> Result<Filter> {
        self.for_range(recording, &[self.from.clone(), self.to.clone()])
    }

    /// With another range than that of `--from` and `--to`.
    pub fn for_range(&self, recording: &Recording, range: &TypedRange) -> Result<Filter> {
        let Self { event, holders, thread, process, filter, exclude, java, own, .. } = self.clone();
        let event = holders.then(|| profile::EventType::HOLDERS.into()).or(event);
        let [from, to] = resolve(range, recording)?;
        Ok(Filter { event, thread, process, function: filter, excluded: exclude, java_only: java, from, to, own })
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    time(text).filter(|duration| !duration.is_zero()).ok_or("give a time above zero, such as 1.5, 500ms, 30s or 2m")
}

pub fn alloc_interval(text: &str) -> Result<NonZeroU64, &'static str> {
    let bytes = wire::options::size(text).ok().filter(|&bytes| bytes <= 1 << 30);
    bytes.and_then(NonZeroU64::new).ok_or("give a size from 1k to 1G, such as 16k or 2M")
}

pub fn max_size(text: &str) -> Result<u64, &'static str> {
    wire::options::size(text)
        .ok()
        .filter(|&bytes| bytes >= 1 << 20)
        .ok_or("give a size of at least 1M, such as 500M or 2G")
}

fn package(text: &str) -> Result<String, &'static str> {
    let name = text.replace('/', ".").trim_end_matches(['.', '*']).to_owned();
    let is_name = name.is_empty() == text.is_empty() && !name.contains([',', ':', '*', ' ']);
    is_name.then_some(name).ok_or("give one package, such as com.example, and repeat the option for more")
}

pub fn time(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_above_zero_and_in_seconds_unless_it_has_a_unit() {
        for (text, milliseconds) in [("30", 30_000), ("1.5", 1500), (".5", 500), ("1.5m", 90_000), ("1m 500ms", 60_500)]
        {
            assert_eq!(duration(text), Ok(Duration::from_millis(milliseconds)), "{text}");
        }
        for wrong in ["0", "0s", "0.0", "-1", "soon", "", "inf", "NaN", "1,5"] {
            assert!(duration(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_package_may_be_spelled_as_an_import_or_a_folder() {
        assert!(["a.b", "a.b.*", "a/b/"].iter().all(|text| package(text) == Ok("a.b".into())));
        assert!(["a,b", "*", "a.*.b"].iter().all(|wrong| package(wrong).is_err()));
    }
}
