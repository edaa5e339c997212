//! What a sampler tells the symbolizer, in no sampler's terms.

use profile::{Amount, EventId, EventType};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use wire::format::samples::{JavaState, ParkedState};
use wire::unwind::Registers;

/// The path of the library that the kernel maps into every process.
pub const VDSO: &str = "[vdso]";
/// The kernel keeps so many bytes of a thread's name.
pub const MAX_NAME_LENGTH: usize = 15;

/// With when it happened, in CLOCK_MONOTONIC nanoseconds, or 0 if its place among the others does not matter.
pub type TimedEvent = (u64, Event);

#[derive(Clone)]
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
    /// The thread's wait at this time is for a lock of this class, which is spelled as the agent has sent it.
    Awaits {
        task: Task,
        time: u64,
        class: String,
    },
    Census(Census),
    /// Memory is being sampled at this time.
    Heartbeat(u64),
    /// So many samples were taken and dropped.
    Lost(u64),
    /// Something that is missing from the samples, with its cause and cure.
    Warning(String),
}

/// Takes the events up to a time out of a queue, in order. Those of one time stay as they came.
pub fn take_until<T>(queue: &mut Vec<(u64, T)>, time: u64) -> impl Iterator<Item = T> {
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
        let heap = match self {
            Self::Sample(sample) => size_of::<Sample>() + sample.position.heap_size(),
            Self::Census(census) => size_of_val(&census.ids[..]),
            Self::Map { mapping, .. } => mapping.file.as_ref().map_or(0, MappedFile::heap_size),
            Self::Name { name: text, .. } | Self::KernelBase { symbol: text, .. } | Self::Warning(text) => text.len(),
            _ => 0,
        };
        size_of::<TimedEvent>() + heap
    }
}

/// The tracked allocations that a process still has, of all that have come before it.
#[derive(Clone)]
pub struct Census {
    pub pid: u32,
    pub time: u64,
    /// As in [`profile::Census`].
    pub examined_until: Option<u64>,
    /// From now on each stands for at least so many bytes.
    pub least_weight: u64,
    pub ids: Vec<u64>,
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
    fn heap_size(&self) -> usize {
        self.path.as_os_str().len() + if let FileVersion::BuildId(id) = &self.version { id.len() } else { 0 }
    }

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

#[derive(Clone)]
pub struct Sample {
    pub task: Task,
    /// CLOCK_MONOTONIC nanoseconds.
    pub time: Option<u64>,
    pub amount: Amount,
    pub position: Position,
    /// The sampler that took it, if that is not its event's own.
    pub other_sampler: Option<&'static str>,
    /// The ids of the contended locks that a running thread holds.
    pub held_locks: Vec<u64>,
}

impl Sample {
    pub fn new(task: Task, time: Option<u64>, amount: Amount, position: Position) -> Self {
        Self { task, time, amount, position, other_sampler: None, held_locks: Vec::new() }
    }
}

/// Where the thread was.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "the sample is boxed, and nearly all are of the large kind")]
pub enum Position {
    /// `kernel` is its call chain there, innermost first. A thread that is exiting has no `user`.
    Stack { kernel: Vec<u64>, user: Option<Snapshot> },
    /// `user` is what the kernel has found by following frame pointers, whether the code keeps them or not.
    Chain { kernel: Vec<u64>, user: Vec<u64> },
    /// It waits in the kernel. `is_in_pause` is whether a collector has stopped the program.
    Waiting { user: Snapshot, java: Option<JavaState>, is_in_pause: bool },
    /// In the wait of its last such sample.
    StillWaiting { is_in_pause: bool },
    /// It waits for a CPU: at the end of its last wait if it `has_woken`, or else where its last sample was.
    Runnable { has_woken: bool },
    /// A virtual thread that is on no carrier, and stands for so many. `lock` is the class of one that it waits for.
    Parked { frames: ParkedFrames, threads: u64, lock: Option<String> },
    /// It holds a lock for which so many threads wait.
    Holding { lock: u64, class: String, waiters: u64, holder: Holder },
    /// It allocates. The innermost frames are the agent's.
    Allocating { user: Snapshot, allocation: Allocation },
    /// Not known: it stands for CPU time that has had no sample.
    NotSampled,
    /// Only an address in generated code.
    Generated(u64),
    /// Only an offset in a file.
    File(MappedFile, u64),
    /// Only an offset from the start of the kernel's code, if that is known.
    Kernel(Option<u64>),
}

impl Position {
    fn heap_size(&self) -> usize {
        let copy = self.snapshot().map_or(0, |user| user.stack.len() + user.heap_frames.len());
        copy + match self {
            Self::Stack { kernel, .. } => size_of_val(&kernel[..]),
            Self::Chain { kernel, user } => size_of_val(&kernel[..]) + size_of_val(&user[..]),
            Self::Parked { frames, .. } | Self::Holding { holder: Holder::Unmounted(frames), .. } => frames.heap.len(),
            Self::File(file, _) => file.heap_size(),
            _ => 0,
        }
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Stack { user, .. } => user.as_ref(),
            Self::Waiting { user, .. } | Self::Allocating { user, .. } => Some(user),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct ParkedFrames {
    pub state: ParkedState,
    /// As [`wire::format::samples::Frames::heap`].
    pub heap: Vec<u8>,
}

#[derive(Clone)]
pub enum Holder {
    /// The sample's thread, in its last wait.
    Waiting,
    /// The sample's thread, where it was last seen to hold that lock.
    Running,
    Unmounted(ParkedFrames),
    /// With the frame that says why there is no stack.
    Missing(&'static str),
}

/// The one object or block of a sample.
#[derive(Clone)]
pub struct Allocation {
    /// Its signature, for an object on the heap.
    pub class: Option<String>,
    pub size: u64,
    /// The event whose censuses list it, and its id there.
    pub tracked_as: Option<(EventId, u64)>,
}

/// A thread in user space.
#[derive(Clone)]
pub struct Snapshot {
    pub registers: Registers,
    /// From the stack pointer upwards. If it is empty, only the sampled frame is named.
    pub stack: Vec<u8>,
    /// The kernel has stopped copying before the top of the stack.
    pub is_cut_off: bool,
    /// As [`wire::format::samples::Frames::heap`].
    pub heap_frames: Vec<u8>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_counts_chains_paths_and_names() {
        let (task, amount, long) = (Task { pid: 1, tid: 1 }, Amount { samples: 1, weight: 1 }, "/".repeat(8000));
        let sample = |position| Event::Sample(Box::new(Sample::new(task, None, amount, position)));
        let file = MappedFile::at(long.as_bytes(), FileVersion::Unknown);
        let events = [
            sample(Position::Stack { kernel: vec![0; 1000], user: None }),
            sample(Position::Chain { kernel: vec![0; 500], user: vec![0; 500] }),
            Event::Map { pid: 1, mapping: Mapping { start: 0, end: 1, file_offset: 0, file } },
            Event::Name { task, name: long },
        ];
        assert_eq!(events.map(|event| event.size() > 8000), [true; 4]);
    }
}
