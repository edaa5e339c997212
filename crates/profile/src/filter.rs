//! Which samples the user has asked for.

use crate::dates;
use crate::escape::escape;
use crate::model::{EventType, Function, ThreadId};
use crate::tables::Profile;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::time::Duration;

/// Texts are matched against names as reports show them, so that any part of a report can be pasted in.
#[derive(Clone, Default)]
pub struct Filter {
    /// The name of one of the recording's events, if not the first. It is chosen as the profile is read.
    pub event: Option<String>,
    /// Part of a thread's name or of the kernel's name for it, or its id.
    pub thread: Option<String>,
    pub process: Option<u32>,
    /// Part of the name of a function on the stack.
    pub function: Option<String>,
    /// The same, of functions that must not be there.
    pub excluded: Vec<String>,
    /// The stack must have a Java frame. [`Profile::strip_to_java`] takes the other frames away.
    pub java_only: bool,
    pub from: Option<Offset>,
    pub to: Option<Offset>,
    /// The program's own packages, in place of the recording's. They are set as the profile is read.
    pub own: Vec<String>,
}

/// A time in a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    AfterFirstSample(Duration),
    BeforeLastSample(Duration),
    /// In nanoseconds. It needs a profile with a date.
    Since1970(u64),
}

impl Filter {
    /// As on the command line, one string for each option.
    pub fn options(&self) -> Vec<String> {
        fn option(name: &str, value: impl Display) -> String {
            format!("--{name} {}", escape(&value.to_string()))
        }
        (self.thread.iter().map(|text| option("thread", text)))
            .chain(self.process.map(|pid| option("process", pid)))
            .chain(self.function.iter().map(|text| option("filter", text)))
            .chain(self.excluded.iter().map(|text| option("exclude", text)))
            .chain(self.java_only.then(|| "--java".into()))
            .chain(self.from.map(|time| option("from", time)))
            .chain(self.to.map(|time| option("to", time)))
            .collect()
    }

    /// Whether each of the profile's threads passes.
    pub fn threads(&self, profile: &Profile) -> Vec<bool> {
        let text = self.thread.as_deref().map(escape);
        let passes = |id: ThreadId| {
            let thread = &profile.threads[id as usize];
            let matches = |text: &str| {
                thread.name.contains(text) || profile.kernel_name(id).contains(text) || text.parse() == Ok(thread.tid)
            };
            self.process.is_none_or(|pid| pid == thread.pid) && text.as_deref().is_none_or(matches)
        };
        (0..profile.threads.len() as ThreadId).map(passes).collect()
    }

    /// The same for another event of the recording.
    pub fn for_event(&self, event: &str) -> Self {
        // There the thread is the holder, and the threads that were asked for are the waiters.
        let thread = self.thread.clone().filter(|_| event != EventType::HOLDERS);
        Self { event: Some(event.into()), thread, ..self.clone() }
    }

    /// Whether it keeps all threads and stacks.
    pub fn limits_only_time(&self) -> bool {
        Self { from: None, to: None, ..self.clone() }.options().is_empty()
    }

    /// Whether a date or a time of day limits it.
    pub fn is_dated(&self) -> bool {
        [self.from, self.to].iter().any(|time| matches!(time, Some(Offset::Since1970(_))))
    }

    /// On the samples' clock.
    pub fn times(&self, profile: &Profile) -> RangeInclusive<u64> {
        let (first, last) = profile.times.clone().map_or((0, 0), RangeInclusive::into_inner);
        let nanoseconds = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        let time = |offset| match offset {
            Offset::AfterFirstSample(time) => first.saturating_add(nanoseconds(time)),
            Offset::BeforeLastSample(time) => last.saturating_sub(nanoseconds(time)),
            Offset::Since1970(date) => profile.date.map_or(date, |known| known.time_at(date)),
        };
        self.from.map_or(0, time)..=self.to.map_or(u64::MAX, time)
    }
}

impl Display for Offset {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AfterFirstSample(time) => write!(out, "{}s", time.as_secs_f64()),
            Self::BeforeLastSample(time) => write!(out, "-{}s", time.as_secs_f64()),
            Self::Since1970(date) => out.write_str(&dates::exact(*date)),
        }
    }
}

/// Whether each of the profile's functions matches one of the texts.
pub fn matching_functions<'a>(profile: &Profile, texts: impl IntoIterator<Item = &'a String>) -> Vec<bool> {
    let texts: Vec<_> = texts.into_iter().map(|text| escape(text)).collect();
    profile.functions.iter().map(|function| texts.iter().any(|text| function_matches(function, text))).collect()
}

/// Parameters count only when asked for: `String` must not match every method that takes one.
fn function_matches(function: &Function, text: &str) -> bool {
    function.name.contains(text) || text.contains('(') && (function.name.clone() + &function.parameters).contains(text)
}
