//! Finds each unwind table a place where perf can read it.
//!
//! perf takes a table to lie after its code, and reads it by address through the profile's mappings. A table that
//! reached into the next region would hide that region's name, or be hidden by it.

use crate::code::{Region, Rule, UnwindRow};
use crate::format::jitdump::{Unwind, encode_unwind};
use crate::unwind::eh_frame::{self, Covered};
use crate::unwind::{FrameReader, Surroundings};

/// The bytes first offered to a table with no gap after its code, such as the interpreter's.
const INITIAL_ROOM_WITHOUT_GAP: usize = 2048;
/// A table may replace the code's last bytes, up to the code's size divided by this.
const MAX_TAIL_DIVISOR: usize = 8;
/// The shared FDE covers this much on either side of itself, which is the whole of any code cache up to 1 GiB.
const SHARED_FDE_REACH: i32 = (1 << 30) - 1;

#[derive(Default)]
pub(super) struct UnwindRecords {
    reader: FrameReader,
    data: Vec<u8>,
    /// The address of an FDE that says "no frame", for stubs with no room for their own.
    frameless_fde: Option<u64>,
}

impl UnwindRecords {
    /// Appends the region's unwind record, if it has one. Returns the code for its load record, which is all of it
    /// unless the table takes the place of its last bytes.
    pub fn encode<'a>(&mut self, out: &mut Vec<u8>, time: u64, region: &Region<'a>) -> &'a [u8] {
        let (rows, data) = (self.reader.read(region).rows(), &mut self.data);
        let (mut code, mut header_size, mut mapped) = (region.code, eh_frame::HEADER_SIZE, true);
        data.clear();
        match Surroundings::of(region) {
            Surroundings::Spent if code.len() > 2 * eh_frame::LEAST_ROOM => {
                code = &code[..(code.len() - eh_frame::LEAST_ROOM) / 8 * 8];
                let everywhere = Covered { start: -SHARED_FDE_REACH, size: 2 * SHARED_FDE_REACH as u32 };
                let rows = [UnwindRow { offset: 0, rule: Rule::FRAMELESS }];
                eh_frame::encode(data, &rows, everywhere, eh_frame::LEAST_ROOM);
                self.frameless_fde = Some(region.start + (code.len() + eh_frame::FDE_OFFSET) as u64);
            }
            _ if rows.is_empty() => {}
            Surroundings::Gap(gap) => code = &code[..encode_after_code(data, rows, code.len(), gap)],
            Surroundings::ColdTail => code = &code[..encode_after_code(data, rows, code.len(), 0)],
            Surroundings::Dispatch => {
                let start = -(code.len().next_multiple_of(8) as i32);
                let header = region.start.wrapping_add_signed((-start).into());
                let distance = self.frameless_fde.map(|fde| fde.wrapping_sub(header) as i64);
                if let Some(distance) =
                    distance.filter(|distance| distance.abs() < i64::from(SHARED_FDE_REACH / 16 * 15))
                {
                    eh_frame::encode_borrowing_header(data, start, distance as i32);
                    header_size = data.len();
                }
            }
            _ if rows.iter().any(|row| row.rule == Rule::FramePointer) => {
                eh_frame::encode_empty_header(data);
                (header_size, mapped) = (data.len(), false);
            }
            _ => {}
        }
        if !data.is_empty() {
            let padding = code.len().next_multiple_of(8) - code.len();
            let mapped_size = if mapped { padding + data.len() } else { 0 };
            encode_unwind(out, time, Unwind { data, header_size, mapped_size });
        }
        code
    }
}

/// Encodes the table for the gap after the code. If it does not fit there, it also takes the code's last bytes,
/// which are handlers and slow paths. Returns how much of the code is left.
fn encode_after_code(data: &mut Vec<u8>, rows: &[UnwindRow], size: usize, gap: usize) -> usize {
    let aligned = size.next_multiple_of(8);
    let mut encode = |kept: usize, room: usize| {
        data.clear();
        let covered = Covered { start: -(kept as i32), size: size as u32 };
        (eh_frame::encode(data, rows, covered, room), data.len())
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
        let rows = (0..count).flat_map(|index| [(index * 200, body), (index * 200 + 190, Rule::FRAMELESS)]);
        rows.map(|(offset, rule)| UnwindRow { offset, rule }).collect()
    }

    #[test]
    fn a_table_never_reaches_past_the_gap_and_takes_code_only_when_it_must() {
        for (count, gap, is_cut) in [(3, 256, false), (20, 256, false), (100, 256, true), (100, 0, true), (1, 0, false)]
        {
            let (mut data, size) = (Vec::new(), count as usize * 200 - 3);
            let kept = encode_after_code(&mut data, &returns(count), size, gap);
            assert!(kept.next_multiple_of(8) + data.len() <= size.next_multiple_of(8) + gap, "{count} {gap}");
            assert!(kept >= size - size / MAX_TAIL_DIVISOR);
            assert_eq!(kept < size, is_cut, "{count} {gap}");
        }
    }
}
