//! The parts of a profile, after pprof's: a sample has a stack of locations, and a location has its inlined frames.
//!
//! `samples.bin` holds these types field by field. Change no struct: to store more, add a variant at the end
//! of [`Entry`], which earlier releases skip.

use crate::census::Census;
use crate::chunk::{ChunkHeader, RecordedEvent};
use crate::command::without_secrets;
use crate::kind::Kind;
use crate::marker::{Label, Marker};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// The outermost frame of a stack that could not be followed to its root.
pub const INCOMPLETE: &str = "[incomplete]";
/// Code that is in no file and no log.
pub const UNKNOWN: &str = "[unknown]";
/// The whole stack, and the thread's name, of CPU time that a JVM is known to have used outside all samples.
pub const NOT_SAMPLED: &str = "[not sampled]";
/// Stands for a virtual thread's outer frames, which are not on its carrier's stack.
pub const IN_HEAP: &str = "[frames in heap]";
/// Stands for native frames that could not be followed, below Java callers that a search of the stack has found.
pub const MISSING: &str = "[missing frames]";
/// These three stand for a holder's stack. The lock was free, and no waiter had taken it yet.
pub const HANDED_OVER: &str = "[being handed over]";
/// Readers held it, or it is of a kind that does not note its owner.
pub const NO_SINGLE_OWNER: &str = "[no single owner]";
/// The holder was not found, or has had no sample while it held that lock.
pub const HOLDER_NOT_SAMPLED: &str = "[holder not sampled]";
/// The name of the one thread, with the id 0, that stands for the virtual threads that are on no carrier.
pub const VIRTUAL_THREADS: &str = "virtual threads";

// Each kind of part is numbered from 0, in the order of its entries in the chunk.
pub type EventId = u32;
pub type ThreadId = u32;
pub type FunctionId = u32;
pub type LineId = u32;
pub type CodeId = u32;
pub type LocationId = u32;
/// Stack 0 is the empty one, and has no entry.
pub type StackId = u32;
/// Likewise, 0 is for no labels.
pub type LabelsId = u32;

/// A profile is a stream of these. Each part comes before the first entry that refers to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Event(EventType),
    Thread(Thread),
    Function(Function),
    Line(Line),
    Code(Code),
    Location(Location),
    Stack(Stack),
    Sample(Sample),
    /// So many more samples were taken, but never reached the recording.
    Lost(u64),
    /// The CPU time that a process used while it was recorded, by the kernel's account.
    CpuTime {
        pid: u32,
        nanoseconds: u64,
    },
    /// Something that is missing from the profile, with its cause and cure.
    Warning(String),
    /// The kernel's name for a thread, where that is not the thread's own.
    KernelName {
        thread: ThreadId,
        name: String,
    },
    /// So many nanoseconds of the processes' CPU time were spent in the kernel, where the sampler was not allowed.
    HiddenTime(u64),
    /// Only code that got warm has them.
    CodeDetails(CodeDetails),
    Jdk(Jdk),
    /// The entries after it refer to none before it.
    Chunk(ChunkHeader),
    /// It holds for the entries after it. A chunk begins with the default.
    Context(Context),
    /// A set that samples can have.
    Labels(Vec<Label>),
    Marker(Marker),
    JavaName {
        function: FunctionId,
        name: JavaName,
    },
    /// Of a library.
    BuildId {
        code: CodeId,
        id: Vec<u8>,
    },
    /// The JIT recorded no line for the rest of this code, as is usual before an attach.
    LinesOnlyAtSafepoints(CodeId),
    Census(Census),
    /// Memory was being sampled at this time. A rate must count the time in which nothing was allocated too.
    Heartbeat(u64),
    /// Of a Java method that has had a sample in the interpreter.
    BytecodeSize {
        function: FunctionId,
        size: u32,
    },
    /// Where a JVM's own code lies, as its class path tells. Each is a package with all below it, such as `com.example`.
    OwnPackages(Vec<String>),
}

impl Entry {
    /// Whether it holds only for the event of its [`Context`].
    pub fn is_of_one_event(&self) -> bool {
        matches!(self, Self::Event(_) | Self::Sample(_) | Self::Lost(_) | Self::HiddenTime(_) | Self::Census(_))
    }
}

/// What most samples share with the one before, and so do not store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub event: EventId,
    pub labels: LabelsId,
}

/// How a profile was made. `recording.json` has that of the first event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The sampler's name.
    pub profiler: String,
    /// Samples for each second of a thread's CPU time, or of the wall clock. 0 if it is not known.
    pub frequency: u32,
    /// What was run, or the command line of the JVM that was joined.
    pub command: Vec<String>,
    /// `--event` as it was typed, unless that was `cpu`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_event: Option<String>,
    /// The user ran the profiler, so `record`'s options are no cure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// `--keep-command` was given, so nothing of the command is hidden.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_command: bool,
}

impl Origin {
    pub fn event(&self) -> RecordedEvent {
        let name = self.chosen_event.as_deref().unwrap_or(EventType::CPU).into();
        RecordedEvent { name, profiler: self.profiler.clone(), frequency: self.frequency }
    }

    pub fn with_event(self, RecordedEvent { name, profiler, frequency }: RecordedEvent) -> Self {
        Self { profiler, frequency, chosen_event: Some(name).filter(|name| name != EventType::CPU), ..self }
    }

    pub fn hide_secrets(&mut self) {
        // operf's session has no command line, only a list of programs.
        let is_list = self.imported && self.profiler == "operf";
        if !self.keep_command && !is_list {
            self.command = without_secrets(&self.command);
        }
    }
}

/// What the sampler counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventType {
    pub name: String,
    /// Of the samples' weights: `nanoseconds`, `bytes`, `events`, or `samples` where each weighs 1.
    pub unit: String,
}

impl EventType {
    pub const CPU: &str = "cpu";
    pub const WALL: &str = "wall";
    /// It comes with `wall`: each wait for a lock, under the lock's class and then the stack of the thread that held it.
    pub const HOLDERS: &str = "holders";
    pub const ALLOC: &str = "alloc";
    pub const LIVE: &str = "live";
    pub const MALLOC: &str = "malloc";
    pub const NATIVE_LIVE: &str = "native-live";
    pub const NANOSECONDS: &str = "nanoseconds";
    pub const BYTES: &str = "bytes";
    pub const EVENTS: &str = "events";
}

/// A thread under one name. It comes again for each name that the kernel has for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// Its Java name if that is known, or else the kernel's.
    pub name: String,
}

/// A Java method, however it was compiled, or a native function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    /// As people read it: `demo.Hot.outer`, `Monitor::wait`. It is the same in every run.
    pub name: String,
    /// What tells overloads apart, such as `(long, int)`. Empty outside Java.
    pub parameters: String,
    /// The file name of a native function's library.
    pub library: String,
}

impl Function {
    /// Its bare name, or with what tells it from a namesake.
    pub fn label(&self, has_namesake: bool) -> String {
        let Self { name, parameters, library } = self;
        match has_namesake {
            false => name.clone(),
            true if library.is_empty() => format!("{name}{parameters}"),
            true => format!("{name} [{library}]"),
        }
    }
}

/// The parts of a Java method's name, which other tools' formats want apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JavaName {
    /// `demo.Hot`
    pub class: String,
    pub name: String,
    /// `(JI)J`
    pub descriptor: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Line {
    pub function: FunctionId,
    /// `demo/Hot.java`
    pub file: String,
    pub number: u32,
}

/// A piece of machine code: one compilation, a stub, a library or the kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub name: String,
    /// The processor, as ELF's `e_machine`, or 0 if that is not known.
    pub machine: u32,
    /// The address of the first byte.
    pub start: u64,
    /// Only generated code has them, since it is in no file.
    pub bytes: Vec<u8>,
}

/// What is known of all of a piece of generated code, and not only of the addresses that were sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeDetails {
    pub code: CodeId,
    /// A tree: each frame with the index of the earlier one that it is inlined into.
    pub scopes: Vec<(Frame, Option<u32>)>,
    /// The offset at which each stretch of the code ends, and its innermost scope. They are in order.
    pub stretches: Vec<(u32, u32)>,
    /// What was at the addresses outside it that it calls or jumps to, when its bytes were copied.
    pub targets: Vec<(u64, Frame)>,
}

/// What a process ran on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jdk {
    pub pid: u32,
    /// As `java.runtime.version`.
    pub version: String,
    /// The path of its `libjvm.so`.
    pub library: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// `None` for a placeholder such as [`INCOMPLETE`].
    pub code: Option<CodeId>,
    /// In a library, the address that it was linked at. A caller's is that of the last byte of its call.
    pub address: u64,
    /// Outermost first: the function that owns the code, then those inlined into it. Never empty.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: FunctionId,
    pub line: Option<LineId>,
    pub kind: Kind,
    /// The code was compiled for on-stack replacement.
    pub is_osr: bool,
}

impl Frame {
    /// Its row in the table of tiers: `c2`, `c1-osr`, `stub`.
    pub fn tier(&self) -> Cow<'static, str> {
        if self.is_osr { format!("{}-osr", self.kind.tier()).into() } else { self.kind.tier().into() }
    }
}

/// Locations, outermost first: the first `shared` of an earlier stack, then its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    pub base: StackId,
    pub shared: u32,
    pub own: Vec<LocationId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub thread: ThreadId,
    pub stack: StackId,
    /// CLOCK_MONOTONIC nanoseconds. OProfile's samples have none.
    pub time: Option<u64>,
    pub amount: Amount,
    /// The file has them in the sample's [`Context`].
    #[serde(skip)]
    pub labels: LabelsId,
}

/// A number of samples, and what they stand for in the event's unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub samples: u64,
    pub weight: u64,
}

impl Amount {
    /// How many of the samples a part of their weight holds.
    pub(crate) fn samples_within(self, weight: u64) -> u64 {
        ((u128::from(self.samples) * u128::from(weight) + u128::from(self.weight / 2)) / u128::from(self.weight)) as u64
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight += other.weight;
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}
