//! Finds each unwind table a place where perf can read it.
//!
//! perf takes a table to lie after its code, and reads it by address through the profile's mappings. A table that
//! reached into the next region would hide that region's name, or be hidden by it.

use crate::code::{Region, Rule, UnwindRow};
use crate::format::jitdump::{Unwind, encode_unwind};
use crate::unwind::eh_frame::{self, Covered, Dialect};
use crate::unwind::{FrameReader, Surroundings};

/// The bytes first offered to a table with no gap after its code, such as the interpreter's.
const INITIAL_ROOM_WITHOUT_GAP: usize = 2048;
/// A table may replace the code's last bytes, up to the code's size divided by this.
const MAX_TAIL_DIVISOR: usize = 8;
/// The shared FDE covers this much on either side of itself, which is the whole of any code cache up to 1 GiB.
const SHARED_FDE_REACH: i32 = (1 << 30) - 1;
/// A stub gives up its last bytes for the shared FDE only if it is larger than this.
const MIN_LENDER_SIZE: usize = 2 * eh_frame::LEAST_ROOM;
const BORROWING_HEADER_SIZE: usize = 16;

#[derive(Default)]
pub(super) struct UnwindRecords {
    reader: FrameReader,
    data: Vec<u8>,
    /// The address of an FDE with the dialect's shared rule, for stubs with no room for their own.
    shared_fde: Option<u64>,
}

impl UnwindRecords {
    /// Appends the region's unwind record, if it has one. Returns the code for its load record, which is all of it
    /// unless the table takes the place of its last bytes.
    pub fn encode<'a>(&mut self, out: &mut Vec<u8>, time: u64, region: &Region<'a>) -> &'a [u8] {
        let (rows, data) = (self.reader.read(region).rows(), &mut self.data);
        let (mut code, mut header_size, mut mapped) = (region.code, eh_frame::HEADER_SIZE, true);
        let dialect = Dialect::of(code);
        data.clear();
        match Place::choose(Surroundings::of(region), rows, code.len(), dialect, self.shared_fde.is_some()) {
            Place::Nowhere => {}
            Place::After { gap } => code = &code[..encode_after_code(data, dialect, rows, code.len(), gap)],
            Place::Lent => {
                let everywhere = Covered { start: -SHARED_FDE_REACH, size: 2 * SHARED_FDE_REACH as u32 };
                dialect.encode(data, &[UnwindRow { offset: 0, rule: dialect.shared }], everywhere, MIN_LENDER_SIZE);
                code = &code[..(code.len() - data.len().max(eh_frame::LEAST_ROOM)) / 8 * 8];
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
            Place::Guessed => {
                eh_frame::encode_empty_header(data);
                (header_size, mapped) = (data.len(), false);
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
    /// In a table of its own.
    After {
        gap: usize,
    },
    /// In the shared FDE, which takes this region's last bytes.
    Lent,
    /// In the shared FDE, for the code from an offset on. The header follows the bytes that are kept.
    Borrowed {
        from: u32,
        kept: usize,
    },
    Guessed,
}

impl Place {
    fn choose(surroundings: Surroundings, rows: &[UnwindRow], size: usize, dialect: Dialect, can_borrow: bool) -> Self {
        let first = |rule| rows.iter().find(|row| row.rule == rule);
        let usual =
            || first(Rule::FramePointer).map_or_else(|| eh_frame::longest_rule(rows, size as u32), |row| row.rule);
        match surroundings {
            Surroundings::Spent if size > MIN_LENDER_SIZE => Self::Lent,
            _ if rows.is_empty() => Self::Nowhere,
            Surroundings::Gap(gap) => Self::After { gap },
            Surroundings::ColdTail => Self::After { gap: 0 },
            _ if usual() == dialect.guessed => Self::Guessed,
            Surroundings::Dispatch => Self::Borrowed { from: 0, kept: size },
            _ if usual() != dialect.shared => Self::After { gap: 0 },
            // After an attach, the JVM reports its newest stubs first.
            _ if !can_borrow && size > MIN_LENDER_SIZE => Self::Lent,
            _ if size < 4 * BORROWING_HEADER_SIZE => Self::Nowhere,
            _ => {
                let from = first(dialect.shared).map_or(0, |row| row.offset);
                Self::Borrowed { from, kept: (size - BORROWING_HEADER_SIZE) / 8 * 8 }
            }
        }
    }
}

/// Encodes the table for the gap after the code. If it does not fit there, it also takes the code's last bytes,
/// which are handlers and slow paths. Returns how much of the code is left.
fn encode_after_code(data: &mut Vec<u8>, dialect: Dialect, rows: &[UnwindRow], size: usize, gap: usize) -> usize {
    let aligned = size.next_multiple_of(8);
    let mut encode = |kept: usize, room: usize| {
        data.clear();
        let covered = Covered { start: -(kept as i32), size: size as u32 };
        (dialect.encode(data, rows, covered, room), data.len())
    };
    let max_room = gap + size / MAX_TAIL_DIVISOR / 8 * 8;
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
            let kept = encode_after_code(&mut data, Dialect::NATIVE, &returns(count), size, gap);
            assert!(kept.next_multiple_of(8) + data.len() <= size.next_multiple_of(8) + gap, "{count} {gap}");
            assert!(kept >= size - size / MAX_TAIL_DIVISOR);
            assert_eq!(kept < size, is_cut, "{count} {gap}");
        }
    }
}
