//! Reading what a JVM recorded: a file becomes a [`Listing`], through the reader of its format.

mod codelog;
mod family;
mod file;
mod jitdump;
mod listing;
mod oprofile;
mod perfmap;

use oprofile_jvmti::format::{Fault, FaultKind};
use std::path::Path;

pub use family::Family;
pub use file::{DumpFile, Source};
pub use listing::{Damage, Kind, Line, Listing, Symbol};

/// A file format that the tool reads.
struct Format {
    name: &'static str,
    /// Decides from a file's first [`Format::PREFIX`] bytes, or all of a shorter one.
    recognises: fn(&[u8]) -> bool,
    /// The fault at which reading ends.
    first_fault: fn(&[u8]) -> Option<Fault>,
    replay: for<'a> fn(&'a [u8], &mut Listing<'a>) -> Result<(), Fault>,
    /// The header and the records that are whole. It fails if the header is not.
    salvage: fn(&[u8]) -> Result<Vec<u8>, Fault>,
}

impl Format {
    const PREFIX: u64 = 64;

    /// A perf map has no header, so an empty one is known only by its name.
    fn of(prefix: &[u8], path: &Path) -> Option<&'static Self> {
        if prefix.is_empty() && path.extension().is_some_and(|extension| extension == "map") {
            return Some(&perfmap::FORMAT);
        }
        [&oprofile::FORMAT, &jitdump::FORMAT, &codelog::FORMAT, &perfmap::FORMAT]
            .into_iter()
            .find(|format| (format.recognises)(prefix))
    }

    /// Whether the bytes stop in the middle of a record.
    fn is_torn(&self, bytes: &[u8]) -> bool {
        (self.first_fault)(bytes).is_some_and(|fault| matches!(fault.kind, FaultKind::Torn | FaultKind::TornHeader))
    }

    fn list<'a>(&self, bytes: &'a [u8]) -> Listing<'a> {
        let mut listing = Listing::new(self.name);
        if let Err(fault) = (self.replay)(bytes, &mut listing) {
            listing.damaged(fault.offset, fault.kind);
        }
        listing
    }
}

/// A file cut inside the magic number, even an empty one, is a torn dump rather than a stranger.
fn starts_like(prefix: &[u8], magic: u32) -> bool {
    prefix.iter().zip(magic.to_ne_bytes()).all(|(&found, expected)| found == expected)
}
