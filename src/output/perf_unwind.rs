//! Finds each unwind table a place where perf can read it.
//!
//! perf takes a table to lie after its code, and reads it by address through the profile's mappings. A table that
//! reached into the next region would hide that region's name, or be hidden by it.

use std::ops::Range;
use wire::code::{Region, Rule, UnwindRow};
use wire::format::jitdump::Unwind;
use wire::unwind::eh_frame::{self, Covered, Dialect};
use wire::unwind::{FrameReader, Surroundings};

/// The bytes first offered to a table with no gap after its code, such as the interpreter's.
const INITIAL_ROOM_WITHOUT_GAP: usize = 2048;
/// A table that outgrows its gap may replace the code's last bytes, up to the code's size divided by this.
const MAX_TAIL_DIVISOR: usize = 8;
/// The shared FDE covers this much on either side of itself, which is the whole of any code cache up to 1 GiB.
const SHARED_FDE_REACH: i32 = (1 << 30) - 1;
/// A stub that others follow at once gives up its last bytes for a table only if it is larger than this.
const MIN_HOST_SIZE: usize = 2 * eh_frame::LEAST_ROOM;
/// The least code after which perf starts a table without a gap.
const SECOND_LOAD_SIZE: usize = 8;

#[derive(Default)]
pub(super) struct UnwindRecords {
    reader: FrameReader,
    tables: Tables,
    /// The table of the first of a region's two loads.
    unmapped: Vec<u8>,
}

impl UnwindRecords {
    /// The region's load records: for each, a stretch of the code and its table, which is empty if there is none.
    ///
    /// Once a perf with libdw meets an address that a file maps but that is not the file's code, it unwinds through
    /// that file no more. So a table that replaces code which may run is mapped by a short second load. libunwind
    /// reads by address, and finds it there.
    pub fn loads(&mut self, region: &Region) -> impl Iterator<Item = (Range<usize>, Unwind<'_>)> {
        let (rows, dialect) = (self.reader.read(region).rows(), Dialect::of(region.code));
        let place = TablePosition::choose(dialect, Surroundings::of(region), rows, region.code.len());
        let (kept, unwind) = self.tables.encode(dialect, place, rows, region);
        let is_split = kept < region.code.len() && place != TablePosition::Lent;
        let split = if is_split { kept - SECOND_LOAD_SIZE } else { 0 };
        self.unmapped.clear();
        if is_split {
            eh_frame::encode_earlier(&mut self.unmapped, unwind.data, SECOND_LOAD_SIZE);
        }
        let first = is_split.then_some((0..split, Unwind { data: &self.unmapped, mapped_size: 0, ..unwind }));
        first.into_iter().chain([(split..kept, unwind)])
    }
}

/// Where perf finds a region's rules.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TablePosition {
    Nowhere,
    /// In a table after the code. What does not fit in the gap replaces the code's last bytes.
    After {
        gap: usize,
    },
    /// In a table that replaces up to half of the code, and ends where the code ends.
    OwnTail,
    /// This region's last bytes become the shared FDE, which says that there is no frame.
    Lent,
    /// In the shared FDE. Only a header follows the code.
    Borrowed,
    /// At no address. The header is empty, so libunwind guesses.
    Unmapped,
    /// The same, but libdw is told to follow the frame pointer, and so leaves out the stub that called this one. That
    /// stub's table has replaced the call, and libdw would end the stack there.
    UnmappedPastCaller,
}

impl TablePosition {
    fn choose(dialect: Dialect, surroundings: Surroundings, rows: &[UnwindRow], size: usize) -> Self {
        match surroundings {
            Surroundings::Spent if size > MIN_HOST_SIZE => Self::Lent,
            _ if rows.is_empty() && !dialect.guesses_without_header => Self::Nowhere,
            Surroundings::Gap(gap) => Self::After { gap },
            Surroundings::ColdTail => Self::After { gap: 0 },
            Surroundings::Subroutine if guess_will_do(dialect, rows) => Self::UnmappedPastCaller,
            _ if guess_will_do(dialect, rows) => Self::Unmapped,
            Surroundings::Dispatch => Self::Borrowed,
            // A guess would invent callers, which is worse than a tail without a name.
            _ if size > MIN_HOST_SIZE => Self::OwnTail,
            _ => Self::Unmapped,
        }
    }
}

fn guess_will_do(dialect: Dialect, rows: &[UnwindRow]) -> bool {
    match dialect.guessed {
        // x86-64's stubs have a rule only if they keep rbp from their first instructions to their last.
        Rule::FramePointer => rows.iter().any(|row| row.rule == Rule::FramePointer),
        rule => rows == [UnwindRow { offset: 0, rule }],
    }
}

#[derive(Default)]
struct Tables {
    data: Vec<u8>,
    /// The address of the FDE that vtable and itable stubs share.
    shared_fde: Option<u64>,
}

impl Tables {
    /// Also returns how much of the code is left. The data is empty if there is to be no record.
    fn encode(
        &mut self,
        dialect: Dialect,
        place: TablePosition,
        rows: &[UnwindRow],
        region: &Region,
    ) -> (usize, Unwind<'_>) {
        let (data, size) = (&mut self.data, region.code.len());
        let (mut kept, mut header_size) = (size, eh_frame::HEADER_SIZE);
        data.clear();
        match place {
            TablePosition::Nowhere => {}
            TablePosition::After { gap } => kept = encode_after_code(data, dialect, rows, size, gap),
            TablePosition::OwnTail => kept = encode_in_tail(data, dialect, rows, size),
            TablePosition::Lent => {
                let everywhere = Covered { start: -SHARED_FDE_REACH, size: 2 * SHARED_FDE_REACH as u32 };
                dialect.encode(data, &[UnwindRow { offset: 0, rule: dialect.frameless }], everywhere, MIN_HOST_SIZE);
                kept = (size - data.len().max(eh_frame::LEAST_ROOM)) / 8 * 8;
                self.shared_fde = Some(region.start + (kept + eh_frame::FDE_OFFSET) as u64);
            }
            TablePosition::Borrowed => {
                let header = size.next_multiple_of(8);
                let distance = self.shared_fde.map(|fde| fde.wrapping_sub(region.start + header as u64) as i64);
                if let Some(distance) =
                    distance.filter(|distance| distance.abs() < i64::from(SHARED_FDE_REACH / 16 * 15))
                {
                    eh_frame::encode_borrowing_header(data, -(header as i32), distance as i32);
                    header_size = data.len();
                }
            }
            TablePosition::Unmapped | TablePosition::UnmappedPastCaller => {
                let by_frame_pointer = [UnwindRow { offset: 0, rule: Rule::FramePointer }];
                let rows = if place == TablePosition::Unmapped { rows } else { &by_frame_pointer };
                if dialect.libdw_guesses_otherwise {
                    // libdw reads a table from the region's file, so this one needs no address.
                    let covered = Covered { start: -(size.next_multiple_of(8) as i32), size: size as u32 };
                    dialect.encode(data, rows, covered, INITIAL_ROOM_WITHOUT_GAP);
                    data.truncate(data.len() - eh_frame::HEADER_SIZE);
                }
                let table_size = data.len();
                eh_frame::encode_empty_header(data);
                header_size = data.len() - table_size;
            }
        }
        let mapped_size = match place {
            TablePosition::Unmapped | TablePosition::UnmappedPastCaller => 0,
            TablePosition::OwnTail => size - kept,
            _ => kept.next_multiple_of(8) - kept + data.len(),
        };
        (kept, Unwind { data, header_size, mapped_size })
    }
}

/// Encodes the table in place of the last bytes of a stub that is larger than [`MIN_HOST_SIZE`]. The next stub may
/// start at the very next byte. Returns how much of the code is left.
fn encode_in_tail(data: &mut Vec<u8>, dialect: Dialect, rows: &[UnwindRow], size: usize) -> usize {
    let mut encode = |kept: usize| {
        data.clear();
        dialect.encode(data, rows, Covered { start: -(kept as i32), size: size as u32 }, size / 2);
        data.len()
    };
    let kept = (size - encode(0)) / 8 * 8;
    encode(kept);
    kept
}

/// Encodes the table for the gap after the code. If it does not fit there, it also takes the code's last bytes, which
/// in a method are handlers and slow paths. Returns how much of the code is left.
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
    use wire::code::Content;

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

    const START: u64 = 0x7000_0000;
    const EMPTY_HEADER: [u8; 12] = [1, 0x1b, 3, 0x3b, 0, 0, 0, 0, 0, 0, 0, 0];

    /// An unwind record, and the size of the code in the load record after it.
    #[derive(Debug, PartialEq)]
    struct Written {
        kept: usize,
        table: Vec<u8>,
        header: Vec<u8>,
        mapped: usize,
    }

    impl Written {
        fn of(kept: usize, Unwind { data, header_size, mapped_size }: Unwind) -> Self {
            let (table, header) = data.split_at(data.len() - header_size);
            Self { kept, table: table.to_vec(), header: header.to_vec(), mapped: mapped_size }
        }

        /// Where the header's only entry puts the code and the FDE, counted from the region's start.
        fn entry(&self) -> [i64; 2] {
            let header = (self.kept.next_multiple_of(8) + self.table.len()) as i64;
            assert_eq!(int(&self.header, self.header.len() - 12), 1);
            [8, 4].map(|back| header + int(&self.header, self.header.len() - back))
        }

        /// The start and the size of what the FDE covers.
        fn covered(&self) -> [i64; 2] {
            let field = eh_frame::FDE_OFFSET + 8;
            [(self.kept.next_multiple_of(8) + field) as i64 + int(&self.table, field), int(&self.table, field + 4)]
        }

        #[track_caller]
        fn assert_own_table(&self, size: usize) {
            assert_eq!(self.entry(), [0, (self.kept.next_multiple_of(8) + eh_frame::FDE_OFFSET) as i64]);
            assert_eq!(self.covered(), [0, size as i64]);
            assert!(self.mapped >= self.table.len() + self.header.len());
        }
    }

    fn int(bytes: &[u8], at: usize) -> i64 {
        i32::from_le_bytes(*bytes[at..].first_chunk().unwrap()).into()
    }

    fn record(records: &mut UnwindRecords, name: &str, start: u64, code: &[u8]) -> Option<Written> {
        let (stretch, unwind) = records.loads(&Region { start, code, content: Content::Stub(name) }).last()?;
        (!unwind.data.is_empty()).then(|| Written::of(stretch.end, unwind))
    }

    #[test]
    #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "there are no tables")]
    fn a_table_that_replaces_code_is_mapped_by_a_second_load_and_the_first_finds_its_header_there() {
        // To x86-64 an entry that builds a frame, and to AArch64 a codelet that does.
        let mut code = [0; 4096];
        code[..4].copy_from_slice(&4096_u32.to_le_bytes());
        code[16..24].copy_from_slice(&[0xa905_7bfd_u32, 0xa904_4fff].map(u32::to_le_bytes).concat());
        code[32..45].copy_from_slice(&[0x48, 0x8b, 0x53, 8, 0x0f, 0xb7, 0x4a, 0x58, 0x4c, 0x8d, 0x74, 0xcc, 0xf8]);
        code[45..52].copy_from_slice(&[0x50, 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55]);
        let mut records = UnwindRecords::default();
        let region = Region { start: START, code: &code, content: Content::Stub("Interpreter") };
        let loads = records.loads(&region);
        let loads: Vec<_> = loads.map(|(stretch, unwind)| (stretch.start, Written::of(stretch.end, unwind))).collect();
        let [(0, first), (split, second)] = &loads[..] else { panic!("{loads:?}") };

        second.assert_own_table(4096);
        assert_eq!((first.kept, first.mapped, second.kept), (*split, 0, split + 8));
        assert_eq!(first.kept + first.table.len(), second.kept + second.table.len());
        assert_eq!((first.entry(), first.covered()), ([0, (split + eh_frame::FDE_OFFSET) as i64], [0, 4096]));
        assert_eq!(int(&first.header, 4), -4 - first.table.len() as i64);
    }

    #[test]
    #[cfg_attr(not(target_arch = "x86_64"), ignore = "x86-64's code")]
    fn the_records_of_x86_64_s_stubs() {
        let records = &mut UnwindRecords::default();
        let mut code = [0x90; 301];
        code[..4].copy_from_slice(&[0x55, 0x48, 0x8b, 0xec]);
        assert_eq!(record(records, "forward exception", START, &code), None);
        assert_eq!(record(records, "vtable stub", START, &code[..21]), None, "there is nothing to borrow yet");

        let after = record(records, "InlineCacheBuffer", START, &code).unwrap();
        after.assert_own_table(301);
        assert_eq!((after.kept, after.mapped), (301, 3 + 64));
        let guessed = Written { kept: 301, table: Vec::new(), header: EMPTY_HEADER.to_vec(), mapped: 0 };
        assert_eq!(record(records, "jbyte_arraycopy", START, &code), Some(guessed));

        let lent = record(records, "get_cpu_info_stub", START, &code).unwrap();
        assert_eq!((lent.kept, lent.mapped, lent.entry()[1]), (224, 64, 248));
        assert_eq!(lent.covered(), [224 - i64::from(SHARED_FDE_REACH), 2 * i64::from(SHARED_FDE_REACH)]);
        let borrowed = record(records, "vtable stub", START + 4096, &code[..21]).unwrap();
        assert_eq!((borrowed.kept, borrowed.mapped, borrowed.entry()), (21, 3 + 16, [0, 248 - 4096]));
        assert_eq!(record(records, "vtable stub", START + (1 << 30), &code[..21]), None, "it is out of reach");
    }

    #[test]
    #[cfg_attr(not(all(target_arch = "aarch64", target_endian = "little")), ignore = "AArch64's code")]
    fn the_records_of_aarch64_s_stubs() {
        let records = &mut UnwindRecords::default();
        let mut words = [0xd503_201f_u32; 75];
        words[..2].copy_from_slice(&[0xa9bf_7bfd, 0x9100_03fd]);
        let code = words.map(u32::to_le_bytes).concat();
        for name in ["call_stub", "jbyte_arraycopy", "forward exception"] {
            let written = record(records, name, START, &code).unwrap();
            written.assert_own_table(300);
            assert_eq!(written.kept + written.mapped, 300, "{name}");
        }
        let guessed = record(records, "vtable stub", START, &code[8..28]).unwrap();
        assert_eq!((guessed.kept, guessed.mapped, guessed.covered()), (20, 0, [0, 20]));
        for name in ["forward_copy_longs", "Stub Generator copy_byte_b_stub", "copy_oop_uninit_f_stub (stub gen)"] {
            let past_caller = record(records, name, START, &code[8..28]).unwrap();
            assert_eq!((past_caller.kept, past_caller.mapped), (20, 0));
            // `DW_CFA_def_cfa x29, 16`
            assert_eq!(past_caller.table[eh_frame::FDE_OFFSET + 17..][..3], [0x0c, 29, 16], "{name}");
        }
    }

    #[test]
    fn where_perf_guesses_no_frame_any_other_packed_stub_gives_up_its_tail_if_it_can() {
        let frameless = Dialect::NATIVE.frameless;
        let dialect = Dialect {
            guessed: frameless,
            guesses_without_header: true,
            libdw_guesses_otherwise: true,
            ..Dialect::NATIVE
        };
        let write = |rules: &[Rule], size: usize| {
            let rows: Vec<_> = (0..).step_by(8).zip(rules).map(|(offset, &rule)| UnwindRow { offset, rule }).collect();
            let region = Region { start: START, code: &vec![0; size], content: Content::Stub("") };
            let (mut tables, place) =
                (Tables::default(), TablePosition::choose(dialect, Surroundings::Packed, &rows, size));
            let (kept, unwind) = tables.encode(dialect, place, &rows, &region);
            Written::of(kept, unwind)
        };
        let (framed, pushes) = ([frameless, Rule::FramePointer], [frameless, Rule::Sized { size: 32, fp_saved: true }]);
        for rules in [&framed[..], &pushes, &framed.repeat(40), &[frameless, Rule::Unknown], &[]] {
            for size in (MIN_HOST_SIZE + 4..700).step_by(4) {
                let written = write(rules, size);
                written.assert_own_table(size);
                assert_eq!((written.kept % 8, written.kept + written.mapped), (0, size));
                assert!(written.kept + 8 > size / 2);
            }
        }
        for (rules, size) in [(&framed[..], MIN_HOST_SIZE), (&[frameless], 300)] {
            let written = write(rules, size);
            assert_eq!((written.kept, written.mapped, written.covered()), (size, 0, [0, size as i64]));
            assert_eq!(written.header, EMPTY_HEADER);
        }
    }
}
