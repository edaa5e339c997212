//! What a sampler tells the symbolizer, in no sampler's terms.

use crate::profile::{Amount, EventType};
use oprofile_jvmti::unwind::Registers;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The path of the library that the kernel maps into every process.
pub const VDSO: &str = "[vdso]";

/// With when it happened, in CLOCK_MONOTONIC nanoseconds, or 0 if its place among the others does not matter.
pub type TimedEvent = (u64, Event);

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

/// Takes the events up to a time out of a queue, in order. Those of one time stay as they came.
pub fn take_until(queue: &mut Vec<TimedEvent>, time: u64) -> impl Iterator<Item = Event> {
    queue.sort_by_key(|&(time, _)| time);
    let count = queue.partition_point(|&(queued, _)| queued <= time);
    queue.drain(..count).map(|(_, event)| event)
}

impl Event {
    /// Keeps the running kernel from naming another's addresses. No kernel lies at 0.
    pub fn unknown_kernel() -> Self {
        Self::KernelBase { symbol: "_stext".into(), address: 0 }
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let Self::Sample(sample) = self else { return size_of::<TimedEvent>() };
        let stack = match &sample.position {
            Position::Chain { user, .. } => size_of_val(&user[..]),
            position => position.snapshot().map_or(0, |user| user.stack.len()),
        };
        size_of::<TimedEvent>() + size_of::<Sample>() + stack
    }
}

/// A thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

impl Mapping {
    /// Whenever each was seen.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let inode = |mapping: &Self| match mapping.file.as_ref()?.version {
            FileVersion::Inode { number, .. } => Some(number),
            _ => None,
        };
        (self.start, self.end, self.file_offset, inode(self))
            == (other.start, other.end, other.file_offset, inode(other))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedFile {
    /// As the process saw it.
    pub path: PathBuf,
    pub version: FileVersion,
}

impl MappedFile {
    /// `None` if the kernel's name for the mapping is that of anonymous memory.
    pub fn at(path: &[u8], version: FileVersion) -> Option<Self> {
        let is_file = path == VDSO.as_bytes() || path.starts_with(b"/") && !path.starts_with(b"//anon");
        is_file.then(|| Self { path: OsStr::from_bytes(path).into(), version })
    }

    /// Another kernel's, for which ours must not stand in.
    pub fn foreign_vdso() -> Self {
        Self { path: "/vdso".into(), version: FileVersion::NONE }
    }
}

/// What tells the file that was mapped from another that has since taken its path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileVersion {
    BuildId(Vec<u8>),
    /// A number can be used again, so the file must also be older than the mapping.
    Inode {
        number: u64,
        /// The earliest and the latest time of the mapping. One from before the recording has none.
        mapped: Option<Range<u64>>,
    },
    /// In seconds since 1970.
    Modified(u64),
    Unknown,
}

impl FileVersion {
    /// No file has it.
    pub const NONE: Self = Self::BuildId(Vec::new());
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
    /// `user` is what the kernel has found by following frame pointers, whether the code keeps them or not.
    Chain { kernel: Vec<u64>, user: Vec<u64> },
    /// In a system call that waits.
    Asleep(Snapshot),
    /// Where its last sample was.
    Unchanged,
    /// Only an address in generated code.
    Generated(u64),
    /// Only an offset in a file.
    File(MappedFile, u64),
    /// Only an offset from the start of the kernel's code, if that is known.
    Kernel(Option<u64>),
}

impl Position {
    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Stack { user, .. } => user.as_ref(),
            Self::Asleep(user) => Some(user),
            _ => None,
        }
    }
}

/// A thread in user space.
pub struct Snapshot {
    pub registers: Registers,
    /// From the stack pointer upwards. If it is empty, only the sampled frame is named.
    pub stack: Vec<u8>,
}
