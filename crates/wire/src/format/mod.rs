//! File formats as bytes, with no I/O: each encoder stands beside its decoder.

pub mod codelog;
mod cursor;
pub mod elf;
pub mod jitdump;
mod lines;
pub mod machine;
pub mod names;
pub mod oprofile;
pub mod perfmap;
pub mod recorder;
pub mod reply;
pub mod samples;
pub mod version;

pub use lines::{LineEntries, LineEntry};

/// The first error in a file. Everything before `offset` is valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} at offset {offset}")]
pub struct Fault {
    pub offset: usize,
    pub kind: FaultKind,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("unknown magic number")]
    Magic,
    #[error("unknown format version {0}")]
    Version(u32),
    #[error("torn header")]
    TornHeader,
    /// The file ends inside the record, or the record's size was never filled in.
    #[error("torn record")]
    Torn,
    #[error("unknown record type {0}")]
    UnknownRecord(u32),
    #[error("record whose contents do not match its size")]
    Malformed,
    #[error("line that is not `START SIZE name`")]
    NotAMapLine,
}

impl FaultKind {
    fn at(self, offset: usize) -> Fault {
        Fault { offset, kind: self }
    }
}
