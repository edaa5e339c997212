//! Samples with their names resolved: what `resolve` makes of a profiler's data, and what `report` reads.

pub mod store;

use oprofile_jvmti::code::Tier;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A Java method with a frame of its own. Native wrappers have no tier.
    Compiled(Option<Tier>),
    /// A Java method inside a compilation of this tier.
    Inlined(Option<Tier>),
    Interpreter,
    /// Other code that the JVM generated.
    Stub,
    /// libjvm.so
    Jvm,
    Native,
    Kernel,
    Unknown,
}

/// One place in one method or function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: Kind,
    /// As people read it: `demo.Hot.outer`, `Interpreter`, `Monitor::wait`. It is the same for every run.
    pub name: String,
    /// What tells overloads apart, such as `(long, int)`. Empty outside Java.
    pub parameters: String,
    /// `demo/Hot.java`, or the library's file name, or empty.
    pub file: String,
    /// 0 if unknown.
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample<'a> {
    /// Threads and frames are each numbered from 0, in the order in which the sink was given them.
    pub thread: u32,
    /// CLOCK_MONOTONIC nanoseconds. OProfile's samples have no time, and come as counts.
    pub time: Option<u64>,
    pub count: u64,
    /// Outermost first, and never empty.
    pub stack: &'a [u32],
}

/// Takes a stream of samples. Each thread and frame comes before the first sample that uses it.
pub trait Sink {
    fn thread(&mut self, thread: Thread) -> anyhow::Result<()>;
    fn frame(&mut self, frame: Frame) -> anyhow::Result<()>;
    fn sample(&mut self, sample: Sample) -> anyhow::Result<()>;
}
