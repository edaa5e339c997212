//! Finds each unwind table a place where perf can read it.
//!
//! perf takes a table to lie after its code, and reads it by address through the profile's mappings. A table that
//! reached into the next region would hide that region's name, or be hidden by it.

use crate::code::{Region, Rule, UnwindRow};
use crate::format::jitdump::{Unwind, encode_unwind};
use crate::unwind::eh_frame::{self, Covered, Dialect};
use crate::unwind::{FrameReader, Surroundings};
use std::path::Path;

/// The bytes first offered to a table with no gap after its code, such as the interpreter's.
const INITIAL_ROOM_WITHOUT_GAP: usize = 2048;
/// A table may replace the code's last bytes, up to the code's size divided by this.
const MAX_TAIL_DIVISOR: usize = 8;
/// The shared FDE covers this much on either side of itself, which is the whole of any code cache up to 1 GiB.
const SHARED_FDE_REACH: i32 = (1 << 30) - 1;
/// A stub that others follow at once gives up its last bytes for a table only if it is larger than this.
const MIN_HOST_SIZE: usize = 2 * eh_frame::LEAST_ROOM;
const BORROWING_HEADER_SIZE: usize = 16;

pub(super) struct UnwindRecords {
    reader: FrameReader,
    data: Vec<u8>,
    /// The address of an FDE with the dialect's shared rule, for stubs with no room for their own.
    shared_fde: Option<u64>,
    /// Such a stub can suit only one of perf's unwinders. libdw reads tables from their files, and so cannot share one.
    suits_libdw: bool,
}

impl UnwindRecords {
    pub fn for_dump_in(folder: &Path) -> Self {
        // perf gives libdw the right addresses for no other folder.
        let suits_libdw =
            Dialect::NATIVE.always_guesses && folder.canonicalize().is_ok_and(|it| it == Path::new("/tmp"));
        Self { reader: FrameReader::default(), data: Vec::new(), shared_fde: None, suits_libdw }
    }

    /// Appends the region's unwind record, if it has one. Returns the code for its load record, which is all of it
    /// unless the table takes the place of its last bytes.
    pub fn encode<'a>(&mut self, out: &mut Vec<u8>, time: u64, region: &Region<'a>) -> &'a [u8] {
        let (rows, data, size) = (self.reader.read(region).rows(), &mut self.data, region.code.len());
        let (mut code, mut header_size, mut mapped) = (region.code, eh_frame::HEADER_SIZE, true);
        let dialect = Dialect::of(code);
        let choice = Choice { dialect, suits_libdw: self.suits_libdw, can_borrow: self.shared_fde.is_some() };
        data.clear();
        match choice.place(Surroundings::of(region), rows, size) {
            Place::Nowhere => {}
            Place::After { gap, max_tail } => {
                code = &code[..encode_after_code(data, dialect, rows, size, gap, max_tail)];
            }
            Place::Lent => {
                let everywhere = Covered { start: -SHARED_FDE_REACH, size: 2 * SHARED_FDE_REACH as u32 };
                dialect.encode(data, &[UnwindRow { offset: 0, rule: dialect.shared }], everywhere, MIN_HOST_SIZE);
                code = &code[..(size - data.len().max(eh_frame::LEAST_ROOM)) / 8 * 8];
                self.shared_fde = Some(region.start + (code.len() + eh_frame::FDE_OFFSET) as u64);
            }
            Place::Borrowed { from, kept } => {
                let header = kept.next_multiple_of(8);
                let distance = self.shared_fde.map(|fde| fde.wrapping_sub(region.start + header as u64) as i64);
                if let Some(distance) =
                    distance.filter(|distance| distance.abs() < i64::from(SHARED_FDE_REACH / 16 * 15))
                {
                    eh_frame::encode_borrowing_header(data, from as i32 - header as i32, distance as i32);
                    (code, header_size) = (&code[..kept], data.len());
                }
            }
            Place::Unmapped => {
                if self.suits_libdw {
                    let covered = Covered { start: -(size.next_multiple_of(8) as i32), size: size as u32 };
                    dialect.encode(data, rows, covered, INITIAL_ROOM_WITHOUT_GAP);
                    data.truncate(data.len() - eh_frame::HEADER_SIZE);
                }
                let table_size = data.len();
                eh_frame::encode_empty_header(data);
                (header_size, mapped) = (data.len() - table_size, false);
            }
        }
        if !data.is_empty() {
            let padding = code.len().next_multiple_of(8) - code.len();
            let mapped_size = if mapped { padding + data.len() } else { 0 };
            encode_unwind(out, time, Unwind { data, header_size, mapped_size });
        }
        code
    }
}

/// Where perf finds a region's rules.
#[derive(Debug, PartialEq)]
enum Place {
    Nowhere,
    /// In a table of its own, which may take up to `max_tail` of the code's last bytes.
    After {
        gap: usize,
        max_tail: usize,
    },
    /// In the shared FDE, which takes this region's last bytes.
    Lent,
    /// In the shared FDE, for the code from an offset on. The header follows the bytes that are kept.
    Borrowed {
        from: u32,
        kept: usize,
    },
    /// At no address. The header is empty, so libunwind guesses.
    Unmapped,
}

#[derive(Clone, Copy)]
struct Choice {
    dialect: Dialect,
    suits_libdw: bool,
    can_borrow: bool,
}

impl Choice {
    fn place(self, surroundings: Surroundings, rows: &[UnwindRow], size: usize) -> Place {
        let own_tail = Place::After { gap: 0, max_tail: size / 2 };
        match surroundings {
            // Every stack leads through it, so it suits both unwinders.
            Surroundings::Spent if self.suits_libdw => own_tail,
            Surroundings::Spent if size > MIN_HOST_SIZE => Place::Lent,
            _ if rows.is_empty() && !self.dialect.always_guesses => Place::Nowhere,
            Surroundings::Gap(gap) => Place::After { gap, max_tail: size / MAX_TAIL_DIVISOR },
            Surroundings::ColdTail => Place::After { gap: 0, max_tail: size / MAX_TAIL_DIVISOR },
            _ if self.suits_libdw => Place::Unmapped,
            Surroundings::Dispatch if self.dialect.shared == self.dialect.frameless => {
                Place::Borrowed { from: 0, kept: size }
            }
            _ => match rows.iter().find(|row| row.rule == Rule::FramePointer) {
                Some(row) if row.rule == self.dialect.guessed => Place::Unmapped,
                Some(row) if self.can_borrow && size >= 4 * BORROWING_HEADER_SIZE => {
                    Place::Borrowed { from: row.offset, kept: (size - BORROWING_HEADER_SIZE) / 8 * 8 }
                }
                // After an attach, the JVM reports its newest stubs first.
                Some(_) if size > MIN_HOST_SIZE => Place::Lent,
                // A guess would invent callers, which is worse than a tail without a name.
                None if size > MIN_HOST_SIZE && rows.iter().any(|row| row.rule != self.dialect.guessed) => own_tail,
                _ => Place::Unmapped,
            },
        }
    }
}

/// Encodes the table for the gap after the code. If it does not fit there, it also takes the code's last bytes,
/// which are handlers and slow paths. Returns how much of the code is left.
fn encode_after_code(
    data: &mut Vec<u8>,
    dialect: Dialect,
    rows: &[UnwindRow],
    size: usize,
    gap: usize,
    max_tail: usize,
) -> usize {
    let aligned = size.next_multiple_of(8);
    let mut encode = |kept: usize, room: usize| {
        data.clear();
        let covered = Covered { start: -(kept as i32), size: size as u32 };
        (dialect.encode(data, rows, covered, room), data.len())
    };
    let max_room = gap + max_tail / 8 * 8;
    if max_room < eh_frame::LEAST_ROOM {
        return size;
    }
    let mut room = if gap == 0 { INITIAL_ROOM_WITHOUT_GAP.min(max_room) } else { gap };
    let used = loop {
        match encode(aligned, room) {
            (false, _) if room < max_room => room = (room + room / 4).min(max_room),
            (_, used) => break used,
        }
    };
    if used <= gap {
        return size;
    }
    let kept = aligned - (used - gap).next_multiple_of(8);
    encode(kept, room);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn returns(count: u32) -> Vec<UnwindRow> {
        let body = Rule::Sized { size: 64, fp_saved: true };
        let rows = (0..count).flat_map(|index| [(index * 200, body), (index * 200 + 188, Dialect::NATIVE.frameless)]);
        rows.map(|(offset, rule)| UnwindRow { offset, rule }).collect()
    }

    #[test]
    fn a_table_never_reaches_past_the_gap_and_takes_code_only_when_it_must() {
        for (count, gap, is_cut) in [(3, 256, false), (20, 256, false), (100, 256, true), (100, 0, true), (1, 0, false)]
        {
            let (mut data, size) = (Vec::new(), count as usize * 200 - 3);
            let kept =
                encode_after_code(&mut data, Dialect::NATIVE, &returns(count), size, gap, size / MAX_TAIL_DIVISOR);
            assert!(kept.next_multiple_of(8) + data.len() <= size.next_multiple_of(8) + gap, "{count} {gap}");
            assert!(kept >= size - size / MAX_TAIL_DIVISOR);
            assert_eq!(kept < size, is_cut, "{count} {gap}");
        }
    }

    #[test]
    fn where_perf_guesses_no_frame_a_packed_stub_suits_one_unwinder() {
        let frameless = Dialect::NATIVE.frameless;
        let dialect =
            Dialect { guessed: frameless, always_guesses: true, shared: Rule::FramePointer, ..Dialect::NATIVE };
        let place = |suits_libdw, can_borrow, surroundings, body| {
            let rows = [UnwindRow { offset: 0, rule: frameless }, UnwindRow { offset: 8, rule: body }];
            Choice { dialect, suits_libdw, can_borrow }.place(surroundings, &rows, 300)
        };
        let (packed, framed, own_tail) =
            (Surroundings::Packed, Rule::FramePointer, Place::After { gap: 0, max_tail: 150 });
        assert_eq!(place(true, false, packed, framed), Place::Unmapped);
        assert_eq!(place(true, false, Surroundings::Spent, framed), own_tail);
        assert_eq!(place(false, false, Surroundings::Spent, framed), Place::Lent);
        assert_eq!(place(false, true, packed, framed), Place::Borrowed { from: 8, kept: 280 });
        assert_eq!(place(false, false, packed, framed), Place::Lent, "after an attach");
        assert_eq!(place(false, true, packed, Rule::Sized { size: 32, fp_saved: true }), own_tail);
        assert_eq!(place(false, true, Surroundings::Dispatch, frameless), Place::Unmapped);
    }
}
