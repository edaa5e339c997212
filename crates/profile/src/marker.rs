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
    /// The moment at which a method's new code was there. Its labels are `method`, `tier`, `bytes`, and `method_number`,
    /// which tells the method from others of its name in the process.
    pub const COMPILATION: &str = "compilation";
    /// What the process had of the processors. Its labels are `cpus`, how many it may use, and in nanoseconds summed over
    /// its threads `cpu_time` and `run_delay`, the time that they waited for one.
    pub const SCHEDULING: &str = "scheduling";
    /// The process's cgroup has a CPU limit of `quota` nanoseconds in each `period`. It was stopped in `throttled_periods`
    /// of them, for `throttled_time` nanoseconds summed over the processors.
    pub const CPU_LIMIT: &str = "cpu-limit";

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|label| label.key == key).map(|label| &*label.value)
    }

    /// 0 if it has no such label.
    pub fn number(&self, key: &str) -> u64 {
        self.label(key).and_then(|value| value.parse().ok()).unwrap_or(0)
    }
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
