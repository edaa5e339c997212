//! What is not a sample, but happened at a known time, and the labels that say more of it or of a sample.

use serde::{Deserialize, Serialize};

/// A span of time in one process. A moment has the same start and end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// One of the constants below.
    pub kind: String,
    pub pid: u32,
    /// Both are on the samples' clock.
    pub start: u64,
    pub end: u64,
    pub labels: Vec<Label>,
}

impl Marker {
    /// The collector has stopped the program.
    pub const PAUSE: &str = "pause";
    /// The moment at which a method's new code was there. Its labels are `method`, `tier` and `bytes`.
    pub const COMPILATION: &str = "compilation";
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    pub key: String,
    pub value: String,
}

impl Label {
    /// Of a sample by the wall clock whose thread does not run: what it waits for.
    pub const STATE: &str = "state";
    /// Of a sample that its event's own sampler has not taken: which has.
    pub const SAMPLER: &str = "sampler";
    /// Of a sample of memory: the size of the one object or block that was sampled.
    pub const BYTES: &str = "bytes";
    /// Of a sample that stands for several threads at once: how many. Its weight is so many times its span of time.
    pub const THREADS: &str = "threads";

    pub fn new(key: &str, value: impl ToString) -> Self {
        Self { key: key.into(), value: value.to_string() }
    }
}
