//! Reading what a JVM recorded: a file becomes a [`Listing`], through the reader of its format.

mod file;
mod listing;
mod oprofile;

use oprofile_jvmti::format::Fault;

pub use file::{DumpFile, Source};
pub use listing::{Damage, Kind, Line, Listing, Symbol};

/// A file format that the tool reads.
struct Format {
    /// Decides from a file's first [`Format::PREFIX`] bytes, or all of a shorter one.
    recognises: fn(&[u8]) -> bool,
    /// Whether the bytes stop in the middle of a record.
    is_torn: fn(&[u8]) -> bool,
    list: fn(&[u8]) -> Listing<'_>,
    /// The header and the records that are whole. It fails if the header is not.
    salvage: fn(&[u8]) -> Result<Vec<u8>, Fault>,
}

impl Format {
    const PREFIX: u64 = 64;

    fn of(prefix: &[u8]) -> Option<&'static Self> {
        [&oprofile::FORMAT].into_iter().find(|format| (format.recognises)(prefix))
    }
}
