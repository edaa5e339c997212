//! What a sampler tells the symbolizer, in no sampler's terms.

use crate::profile::{Amount, EventType};
use oprofile_jvmti::unwind::Registers;
use std::path::PathBuf;

/// The path of the library that the kernel maps into every process.
pub const VDSO: &str = "[vdso]";

pub enum Event {
    /// What the samples count.
    Type(EventType),
    /// Where a symbol of the sampled kernel lay. It moves at each boot.
    KernelBase {
        symbol: String,
        address: u64,
    },
    Map {
        pid: u32,
        mapping: Mapping,
    },
    /// When the next `Fork` or `Name` happened, if the sampler knows.
    Time(u64),
    /// A new thread, or with a new `pid` a new process.
    Fork {
        child: Task,
        parent: Task,
    },
    Exec {
        pid: u32,
    },
    Name {
        task: Task,
        name: String,
    },
    Exit(Task),
    Sample(Box<Sample>),
    /// So many samples were taken and dropped.
    Lost(u64),
    /// Something that is missing from the samples, with its cause and cure.
    Warning(String),
}

/// A thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

/// Executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub file: Option<MappedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedFile {
    /// As the process saw it.
    pub path: PathBuf,
    pub version: FileVersion,
}

/// What tells the file that was mapped from another that has since taken its path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileVersion {
    BuildId(Vec<u8>),
    /// A number can be used again, so the file must also be older than the mapping.
    Inode {
        number: u64,
        /// CLOCK_MONOTONIC nanoseconds. A mapping from before the recording has none.
        mapped_at: Option<u64>,
    },
    /// In seconds since 1970.
    Modified(u64),
    Unknown,
}

pub struct Sample {
    pub task: Task,
    /// CLOCK_MONOTONIC nanoseconds.
    pub time: Option<u64>,
    pub amount: Amount,
    pub position: Position,
}

/// Where the thread was.
#[allow(clippy::large_enum_variant, reason = "the sample is boxed, and nearly all are of the large kind")]
pub enum Position {
    /// `kernel` is its call chain there, innermost first. A thread that is exiting has no `user`.
    Stack { kernel: Vec<u64>, user: Option<Snapshot> },
    /// Only an address in generated code.
    Generated(u64),
    /// Only an offset in a file.
    File(MappedFile, u64),
    /// Only an offset from the start of the kernel's code, if that is known.
    Kernel(Option<u64>),
}

/// A thread in user space.
pub struct Snapshot {
    pub registers: Registers,
    /// From the stack pointer upwards. If it is empty, only the sampled frame is named.
    pub stack: Vec<u8>,
}
