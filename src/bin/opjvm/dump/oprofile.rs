//! The reader of OProfile's JIT dump.

use super::{Format, Line, Listing};
use crate::terminal::Untrusted;
use oprofile_jvmti::format::oprofile::{self, Body, LineEntries};
use oprofile_jvmti::format::{Fault, FaultKind};

pub(super) const FORMAT: Format = Format { recognises, is_torn, list };

/// A file cut inside the magic number, even an empty one, is a torn dump rather than a stranger.
fn recognises(prefix: &[u8]) -> bool {
    prefix.iter().zip(oprofile::MAGIC.to_ne_bytes()).all(|(&found, expected)| found == expected)
}

fn is_torn(bytes: &[u8]) -> bool {
    let fault = oprofile::decode(bytes).map_or_else(Some, |(_, mut records)| records.find_map(Result::err));
    fault.is_some_and(|fault| matches!(fault.kind, FaultKind::Torn | FaultKind::TornHeader))
}

fn list(bytes: &[u8]) -> Listing<'_> {
    let mut listing = Listing::new("oprofile");
    if let Err(fault) = replay(bytes, &mut listing) {
        listing.damaged(fault.offset, fault.kind);
    }
    listing
}

fn replay<'a>(bytes: &'a [u8], listing: &mut Listing<'a>) -> Result<(), Fault> {
    let (header, records) = oprofile::decode(bytes)?;
    listing.architecture = Some(Untrusted(header.target.name.to_bytes()));
    for record in records {
        let record = record?;
        match record.body {
            Body::Load { address, size, name, .. } => {
                listing.load(record.offset, Untrusted(name.to_bytes()), address, size.into());
            }
            Body::Lines { address, entries } => listing.lines(record.offset, address, ranges(entries)),
            Body::Unload { address } => listing.unload(record.offset, address),
            Body::Close => listing.close(record.offset),
        }
    }
    Ok(())
}

/// An entry runs up to the next one, so the last only closes the table.
fn ranges(entries: LineEntries<'_>) -> Vec<Line<'_>> {
    let pairs = entries.clone().zip(entries.skip(1));
    pairs
        .map(|(entry, next)| Line {
            start: entry.address,
            end: next.address,
            file: Untrusted(entry.file.to_bytes()),
            line: entry.line,
        })
        .collect()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use oprofile::Target;
    use proptest::prelude::*;

    /// One method with two lines, unloaded, then the close.
    pub fn sample() -> Vec<u8> {
        let mut dump = Vec::new();
        oprofile::encode_header(&mut dump, 0, Target { arch: 8, mach: 8, name: c"elf64-x86-64" });
        oprofile::encode_load(&mut dump, 0, 0x100, "La/B;c()V", &[0x90; 5]);
        let lines = [(0x100, 3, "a/B.java"), (0x103, 4, "a/C.java"), (0x105, 4, "a/C.java")];
        oprofile::encode_lines(&mut dump, 0, 0x100, lines.into_iter());
        oprofile::encode_unload(&mut dump, 0, 0x100);
        oprofile::encode_close(&mut dump, 0);
        dump
    }

    #[test]
    fn entries_become_ranges() {
        let dump = sample();
        let listing = list(&dump);
        assert_eq!(listing.damage, []);
        assert_eq!((listing.architecture, listing.unloads), (Some(Untrusted(b"elf64-x86-64")), 1));
        assert!(listing.closed);
        let expected = [
            Line { start: 0x100, end: 0x103, file: Untrusted(b"a/B.java"), line: 3 },
            Line { start: 0x103, end: 0x105, file: Untrusted(b"a/C.java"), line: 4 },
        ];
        assert_eq!(listing.symbols[0].lines, expected);
    }

    #[test]
    fn a_cut_anywhere_is_blamed_on_the_record_that_it_tears() {
        let dump = sample();
        let starts = [0, 48, 104, 200, 224];
        for length in 0..dump.len() {
            let cut = &dump[..length];
            let torn = starts.into_iter().rfind(|&start| start <= length).filter(|&start| start < length || start == 0);
            let listing = list(cut);
            assert!(recognises(cut));
            assert_eq!(listing.damage.first().map(|damage| damage.offset), torn, "cut at {length}");
            assert_eq!(is_torn(cut), torn.is_some(), "cut at {length}");
            assert_eq!(listing.symbols.len(), usize::from(length >= 104), "cut at {length}");
        }
    }

    proptest! {
        #[test]
        fn corruption_never_panics_or_points_outside_the_file(edits: Vec<(prop::sample::Index, u8)>) {
            let mut dump = sample();
            for (at, byte) in edits.into_iter().take(4) {
                *at.get_mut(&mut dump) = byte;
            }
            prop_assert!(list(&dump).damage.iter().all(|damage| damage.offset < dump.len()));
        }
    }
}
