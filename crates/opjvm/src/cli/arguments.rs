//! Arguments that several subcommands take.

use profile::{Filter, Offset};
use std::num::NonZeroU64;
use std::time::Duration;

#[derive(clap::Args)]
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
    /// Begin this long after the first sample, such as 1.5, 30s or 2m; or with a minus, before the last
    #[arg(long, value_name = "TIME", value_parser = offset, allow_hyphen_values = true)]
    from: Option<Offset>,
    /// End at such a time
    #[arg(long, value_name = "TIME", value_parser = offset, allow_hyphen_values = true)]
    to: Option<Offset>,
}

impl From<Filters> for Filter {
    fn from(Filters { event, holders, thread, process, filter, exclude, java, from, to }: Filters) -> Self {
        let event = holders.then(|| profile::EventType::HOLDERS.into()).or(event);
        Self { event, thread, process, function: filter, excluded: exclude, java_only: java, from, to }
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    time(text).filter(|duration| !duration.is_zero()).ok_or("give a time above zero, such as 1.5, 500ms, 30s or 2m")
}

pub fn alloc_interval(text: &str) -> Result<NonZeroU64, &'static str> {
    let bytes = wire::options::size(text).ok().filter(|&bytes| bytes <= 1 << 30);
    bytes.and_then(NonZeroU64::new).ok_or("give a size from 1k to 1G, such as 16k or 2M")
}

fn offset(text: &str) -> Result<Offset, &'static str> {
    let offset = match text.strip_prefix('-') {
        Some(rest) => time(rest).map(Offset::BeforeLastSample),
        None => time(text).map(Offset::AfterFirstSample),
    };
    offset.ok_or("give a time such as 1.5, 500ms, 30s or 2m, or -30s to count back from the end")
}

fn time(text: &str) -> Option<Duration> {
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
    fn a_minus_counts_back_from_the_end() {
        assert_eq!(offset("0"), Ok(Offset::AfterFirstSample(Duration::ZERO)));
        assert_eq!(offset("-2m"), Ok(Offset::BeforeLastSample(Duration::from_secs(120))));
        assert!(["-", "--to", "12:30"].iter().all(|wrong| offset(wrong).is_err()));
    }
}
