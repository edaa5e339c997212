//! The code log: what `opjvm` needs and no profiler's format can hold. `docs/formats.md` has the layout.
//!
//! Loads and unloads have CLOCK_MONOTONIC times, and each load has its tier, inline stacks and unwind rows.

mod class;
mod decode;
mod encode;
pub mod frame;
pub mod library;
#[cfg(test)]
mod tests;
pub mod thread;

pub use decode::{Decoder, decode};
pub use encode::SKIP_MARK;
pub use encode::{
    encode_bytes, encode_class_gap, encode_close, encode_compilation, encode_header, encode_load, encode_method,
    encode_pause, encode_safepoints, encode_unload,
};

use crate::code::{Span, Tier, UnwindRow};
use frame::LoggedFrame;
use library::LibraryRecord;
use std::ops::Range;
use thread::Thread;

pub const MAGIC: u32 = u32::from_le_bytes(*b"OJCL");
pub const VERSION: u32 = 1;
/// A load names only the methods that have been defined since the load before it, and so many before those. Any other is
/// defined again, so that neither the agent nor a recorder has to remember them all.
pub const RECENT_METHODS: usize = 14_000;

const METHOD: u32 = 0;
const LOAD: u32 = 1;
const UNLOAD: u32 = 2;
const CLOSE: u32 = 3;
pub const CODE: u32 = 4;
pub const CLASS: u32 = 5;
pub const FRAME: u32 = 6;
const THREAD: u32 = 7;
const LIBRARY: u32 = 8;
const PAUSE: u32 = 9;
const COMPILATION: u32 = 10;
const SAFEPOINTS: u32 = 11;
const CLASS_GAP: u32 = 12;

pub fn log_name(pid: u32) -> String {
    super::names::CODE_LOG.of(pid)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// As the JVM sees it, which in a container is not the host's number.
    pub pid: u32,
    pub time: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: usize,
    pub time: u64,
    pub body: Body<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    /// Methods are numbered from 0 in the order of these records. One method may be defined more than once.
    Method(MethodName<'a>),
    Load(Load<'a>),
    Unload {
        start: u64,
    },
    Close,
    /// The machine code of the load before it.
    Bytes {
        start: u64,
        code: &'a [u8],
    },
    /// Most classes never have a sample, so a reader decodes what it needs, through `ClassVersion`.
    Class {
        fields: &'a [u8],
    },
    Frame(LoggedFrame<'a>),
    Thread(Thread<'a>),
    Library(LibraryRecord<'a>),
    /// The collector stopped the program for this time.
    Pause(Range<u64>),
    /// The load before it is of new code, which a replay's is not. The JVM posted it at `posted`, whereas the load's
    /// own time is dated back.
    Compilation {
        start: u64,
        posted: u64,
    },
    /// The lines of the load before it are true only of the instructions that end at these offsets, which rise.
    Safepoints {
        start: u64,
        offsets: Vec<u32>,
    },
    /// From this time on the log lacks classes, because it has fallen behind. Or it has them all again.
    ClassGap {
        time: u64,
        begins: bool,
    },
    /// A type that this version does not know. Readers skip it.
    Unknown,
}

impl Body<'_> {
    /// Whether its record's time is its own. Other records only repeat the time of the one before.
    pub fn is_dated(&self) -> bool {
        matches!(self, Self::Method(_) | Self::Load(_) | Self::Unload { .. } | Self::Close)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodName<'a> {
    /// `pkg/Cls`
    pub class: &'a str,
    pub name: &'a str,
    pub descriptor: &'a str,
    /// `pkg/File.java`, or empty.
    pub source: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Load<'a> {
    pub span: Span,
    pub code: Code<'a>,
    pub unwind: Vec<UnwindRow>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code<'a> {
    Stub(&'a str),
    Method(Compiled),
}

/// The inline stacks of one compilation, as a tree. Every number in it is that of a method defined earlier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    pub method: u32,
    pub tier: Option<Tier>,
    nodes: Vec<Node>,
    /// Where each stretch ends, and its innermost node.
    stretches: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Node {
    method: u32,
    line: u32,
    caller: Option<u32>,
}

impl Compiled {
    /// The methods and lines at an offset of the code, innermost first. Line 0 is unknown.
    pub fn stack_at(&self, offset: u32) -> impl Iterator<Item = (u32, u32)> {
        let stretch = self.stretches.get(self.stretches.partition_point(|&(end, _)| end <= offset));
        let node = |index: u32| self.nodes[index as usize];
        let innermost = stretch.map(|&(_, index)| node(index));
        std::iter::successors(innermost, move |inner| inner.caller.map(node)).map(|node| (node.method, node.line))
    }

    /// The numbers of its own method and of all that are inlined, with repeats.
    pub fn methods(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().map(|node| node.method).chain([self.method])
    }

    /// The offset at which each stretch with one stack ends.
    pub fn stretch_ends(&self) -> impl Iterator<Item = u32> {
        self.stretches.iter().map(|&(end, _)| end)
    }
}
