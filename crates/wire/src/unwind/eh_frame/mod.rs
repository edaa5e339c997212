//! An unwind table as `.eh_frame`, followed by its `.eh_frame_hdr`: the order that perf wants.
//!
//! perf maps the data after the code, where there is little room, so the encoding is as short as it can be.

use crate::code::{Register, Rule, UnwindRow};

pub const HEADER_SIZE: usize = 20;
/// Enough for a table of one row.
pub const LEAST_ROOM: usize = 72;
/// Where the FDE starts in `.eh_frame`.
pub const FDE_OFFSET: usize = 24;

const ADVANCE: u8 = 0x40;
const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;
const ADVANCE_1: u8 = 0x02;
const ADVANCE_2: u8 = 0x03;
const ADVANCE_4: u8 = 0x04;
const UNDEFINED: u8 = 0x07;
const REGISTER: u8 = 0x09;
const REMEMBER_STATE: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_OFFSET: u8 = 0x0e;
const DEF_CFA_EXPRESSION: u8 = 0x0f;
const EXPRESSION: u8 = 0x10;
const VAL_EXPRESSION: u8 = 0x16;
const OP_DEREF: u8 = 0x06;
const OP_CONST_1: u8 = 0x08;
const OP_MINUS: u8 = 0x1c;
const OP_SHL: u8 = 0x24;
const OP_SHR: u8 = 0x25;
const OP_BREG: u8 = 0x70;
/// As a signed LEB128.
const MINUS_8: u8 = 0x78;

const UDATA4: u8 = 0x03;
const PCREL_SDATA4: u8 = 0x1b;
const DATAREL_SDATA4: u8 = 0x3b;
const OMIT: u8 = 0xff;

/// What a table, and perf's use of it, owe to the processor.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub fp: Register,
    pub sp: Register,
    pub return_address: Register,
    pub instruction_alignment: u8,
    /// The rule at a function's first instruction, with which every table starts.
    pub frameless: Rule,
    /// What perf takes to hold in code that has no entry.
    pub guessed: Rule,
    /// Whether perf also guesses in code that has no header at all. If so, only a table can end a stack there.
    pub guesses_without_header: bool,
    /// Whether `guessed` is only libunwind's guess. If so, libdw needs a table even where that guess is right.
    pub libdw_guesses_otherwise: bool,
    /// How many of a return address's top bits hold a signature.
    pub signature_bits: u8,
}

/// The code that a table covers, with `start` counted from the table's own first byte.
#[derive(Clone, Copy)]
pub struct Covered {
    pub start: i32,
    pub size: u32,
}

/// Appends both sections in at most `room` bytes, at least [`LEAST_ROOM`]. A table that does not fit loses its
/// epilogues, and then its end: what is left out reads as [`Rule::Unknown`]. Returns whether it kept its end.
pub fn encode(out: &mut Vec<u8>, rows: &[UnwindRow], covered: Covered, room: usize) -> bool {
    Dialect::NATIVE.encode(out, rows, covered, room)
}

/// Appends what [`encode`] wrote, for a place `distance` bytes earlier. Padding keeps the header at its address.
pub fn encode_earlier(out: &mut Vec<u8>, sections: &[u8], distance: usize) {
    let (table, header) = sections.split_at(sections.len() - HEADER_SIZE);
    let start = out.len();
    out.extend_from_slice(table);
    out.resize(out.len() + distance, 0);
    let (end, distance) = (out.len(), distance as i32);
    out.extend_from_slice(header);
    // From the FDE to the code, and from the header to the table and to the FDE.
    for (at, change) in [(start + FDE_OFFSET + 8, distance), (end + 4, -distance), (end + 16, -distance)] {
        if let Some(field) = out[at..].first_chunk_mut() {
            *field = i32::from_le_bytes(*field).wrapping_add(change).to_le_bytes();
        }
    }
}

/// A header without entries, which tells perf to guess: it follows the frame pointer, or on AArch64 the link register.
pub fn encode_empty_header(out: &mut Vec<u8>) {
    out.extend_from_slice(&[1, PCREL_SDATA4, UDATA4, DATAREL_SDATA4]);
    out.extend_from_slice(&[0; 8]);
}

/// A 16-byte header for code whose FDE is somewhere else. Both places count from the header's first byte.
pub fn encode_borrowing_header(out: &mut Vec<u8>, code: i32, fde: i32) {
    out.extend_from_slice(&[1, OMIT, UDATA4, DATAREL_SDATA4]);
    for field in [1, code, fde] {
        put_u32(out, field as u32);
    }
}

fn longest_rule(rows: &[UnwindRow], size: u32) -> Rule {
    let ends = rows.iter().skip(1).map(|row| row.offset).chain([size]);
    let known = rows.iter().zip(ends).filter(|(row, _)| row.rule != Rule::Unknown);
    known.max_by_key(|(row, end)| end.saturating_sub(row.offset)).map_or(Rule::Unknown, |(row, _)| row.rule)
}

impl Dialect {
    pub fn encode(self, out: &mut Vec<u8>, rows: &[UnwindRow], covered: Covered, room: usize) -> bool {
        let start = out.len();
        self.put_cie(out);
        put_u32(out, 0);
        put_u32(out, FDE_OFFSET as u32 + 4);
        put_u32(out, covered.start.wrapping_sub(FDE_OFFSET as i32 + 8) as u32);
        put_u32(out, covered.size);
        out.push(0);

        let (program, limit) = (out.len(), start + (room - HEADER_SIZE) / 4 * 4);
        let body = longest_rule(rows, covered.size);
        let before_rows =
            rows.first().is_none_or(|row| row.offset > 0).then_some(UnwindRow { offset: 0, rule: Rule::Unknown });
        let rows = before_rows.into_iter().chain(rows.iter().copied().take_while(|row| row.offset < covered.size));
        let mut whole = self.put_program(out, rows.clone(), body, limit);
        if !whole {
            out.truncate(program);
            let coarse = rows.scan(false, |in_body, row| {
                *in_body |= row.rule == body;
                Some(if *in_body && row.rule != body { UnwindRow { rule: Rule::Unknown, ..row } } else { row })
            });
            whole = self.put_program(out, coarse, body, limit);
        }
        let size = (out.len() - start).next_multiple_of(4);
        out.resize(start + size, 0);
        out[start + FDE_OFFSET..][..4].copy_from_slice(&((size - FDE_OFFSET - 4) as u32).to_le_bytes());

        let size = size as i32;
        out.extend_from_slice(&[1, PCREL_SDATA4, UDATA4, DATAREL_SDATA4]);
        for field in [-size - 4, 1, covered.start - size, FDE_OFFSET as i32 - size] {
            put_u32(out, field as u32);
        }
        whole
    }

    fn put_cie(self, out: &mut Vec<u8>) {
        let (end, Register(column)) = (out.len() + FDE_OFFSET, self.return_address);
        put_u32(out, FDE_OFFSET as u32 - 4);
        put_u32(out, 0);
        out.extend_from_slice(&[1, b'z', b'R', 0, self.instruction_alignment, MINUS_8, column, 1, PCREL_SDATA4]);
        match self.frameless {
            Rule::FRAMELESS => out.extend_from_slice(&[DEF_CFA, self.sp.0, 8, OFFSET | column, 1]),
            _ => out.extend_from_slice(&[DEF_CFA, self.sp.0, 0]),
        }
        out.resize(end, 0);
    }

    /// Returns false if `limit` cut the rows short.
    fn put_program(self, out: &mut Vec<u8>, rows: impl Iterator<Item = UnwindRow>, body: Rule, limit: usize) -> bool {
        let (mut offset, mut state, unit) = (0, State::initial(self), u32::from(self.instruction_alignment));
        let mut rule = (!state.is_signed).then_some(self.frameless);
        let mut remembered = None;
        // The latest place where the program can end with "unknown from here".
        let mut cut = out.len();
        for row in rows {
            if Some(row.rule) == rule {
                continue;
            }
            put_advance(out, row.offset / unit - offset / unit);
            if out.len() + 2 <= limit {
                cut = out.len();
            }
            if let Some(earlier) = remembered.take_if(|_| row.rule == body) {
                out.push(RESTORE_STATE);
                state = earlier;
            } else {
                if rule == Some(body) && row.rule != Rule::Unknown {
                    out.push(REMEMBER_STATE);
                    remembered = Some(state);
                }
                state.change_to(row.rule, self, out);
            }
            if out.len() > limit {
                out.truncate(cut);
                out.extend_from_slice(&[UNDEFINED, self.return_address.0]);
                return false;
            }
            (offset, rule) = (row.offset, Some(row.rule));
        }
        true
    }
}

fn put_u32(out: &mut Vec<u8>, value: u32) {
    out.extend_from_slice(&value.to_le_bytes());
}

fn put_advance(out: &mut Vec<u8>, distance: u32) {
    let [a, b, c, d] = distance.to_le_bytes();
    match distance {
        0 => {}
        1..0x40 => out.push(ADVANCE | a),
        0x40..0x100 => out.extend_from_slice(&[ADVANCE_1, a]),
        0x100..0x1_0000 => out.extend_from_slice(&[ADVANCE_2, a, b]),
        _ => out.extend_from_slice(&[ADVANCE_4, a, b, c, d]),
    }
}

fn put_leb128(out: &mut Vec<u8>, mut value: u32, signed: bool) {
    while value >= if signed { 0x40 } else { 0x80 } {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[derive(Clone, Copy, PartialEq)]
enum Cfa {
    Sum(Register, u32),
    BelowFp,
}

/// Where a caller's register is.
#[derive(Clone, Copy, PartialEq)]
enum Saved {
    Nowhere,
    WordsBelowCfa(u8),
    At(Register, u8),
    In(Register),
}

#[derive(Clone, Copy)]
struct State {
    cfa: Cfa,
    pc: Saved,
    fp: Saved,
    /// The return address is as the CIE has it, with its signature.
    is_signed: bool,
}

impl State {
    fn initial(dialect: Dialect) -> Self {
        Self { is_signed: dialect.signature_bits != 0, ..Self::of(dialect.frameless, dialect) }
    }

    fn of(rule: Rule, Dialect { fp, sp, .. }: Dialect) -> Self {
        use Saved::{At, In, Nowhere, WordsBelowCfa};
        let (cfa, pc, fp) = match rule {
            Rule::Unknown => (Cfa::BelowFp, Nowhere, Nowhere),
            Rule::Sized { size, fp_saved: true } => (Cfa::Sum(sp, size), WordsBelowCfa(1), WordsBelowCfa(2)),
            Rule::Sized { size, fp_saved: false } => (Cfa::Sum(sp, size), WordsBelowCfa(1), In(fp)),
            Rule::FramePointer => (Cfa::Sum(fp, 16), WordsBelowCfa(1), WordsBelowCfa(2)),
            Rule::Interpreter => (Cfa::BelowFp, At(fp, 8), At(fp, 0)),
            Rule::SpInRegister { sp: sender, pc_at } => (Cfa::Sum(sender, 0), At(sp, pc_at), In(fp)),
            Rule::InRegisters { sp: sender, pc } => (Cfa::Sum(sender, 0), In(pc), In(fp)),
            Rule::PcInRegister { size, pc } => (Cfa::Sum(sp, size), In(pc), In(fp)),
        };
        Self { cfa, pc, fp, is_signed: false }
    }

    fn change_to(&mut self, rule: Rule, dialect: Dialect, out: &mut Vec<u8>) {
        // Without a return address, the rest may stay as it is.
        let next = if rule == Rule::Unknown {
            Self { pc: Saved::Nowhere, is_signed: false, ..*self }
        } else {
            Self::of(rule, dialect)
        };
        match (self.cfa, next.cfa) {
            _ if self.cfa == next.cfa => {}
            (_, Cfa::BelowFp) => {
                out.extend_from_slice(&[DEF_CFA_EXPRESSION, 3, OP_BREG + dialect.fp.0, MINUS_8, OP_DEREF]);
            }
            (before, Cfa::Sum(base, offset)) => {
                if matches!(before, Cfa::Sum(same, _) if same == base) {
                    out.push(DEF_CFA_OFFSET);
                } else {
                    out.extend_from_slice(&[DEF_CFA, base.0]);
                }
                put_leb128(out, offset, false);
            }
        }
        let initial = Self::initial(dialect);
        match next.pc {
            pc if self.pc == pc && !self.is_signed => {}
            pc if dialect.signature_bits != 0 && pc != Saved::Nowhere => pc.put_without_signature(dialect, out),
            pc => pc.put(dialect.return_address, initial.pc, out),
        }
        if self.fp != next.fp {
            next.fp.put(dialect.fp, initial.fp, out);
        }
        *self = next;
    }
}

impl Saved {
    fn put(self, Register(register): Register, initial: Self, out: &mut Vec<u8>) {
        match self {
            _ if self == initial => out.push(RESTORE | register),
            Self::Nowhere => out.extend_from_slice(&[UNDEFINED, register]),
            Self::WordsBelowCfa(words) => out.extend_from_slice(&[OFFSET | register, words]),
            Self::In(other) => out.extend_from_slice(&[REGISTER, register, other.0]),
            Self::At(base, offset) => {
                out.extend_from_slice(&[EXPRESSION, register, 2 + u8::from(offset >= 0x40), OP_BREG + base.0]);
                put_leb128(out, offset.into(), true);
            }
        }
    }

    /// DWARF can say that an address is signed, but perf does not know which bits to clear. This clears them.
    fn put_without_signature(self, dialect: Dialect, out: &mut Vec<u8>) {
        out.extend_from_slice(&[VAL_EXPRESSION, dialect.return_address.0, 0]);
        let start = out.len();
        match self {
            Self::Nowhere => {}
            Self::WordsBelowCfa(words) => out.extend_from_slice(&[OP_CONST_1, 8 * words, OP_MINUS, OP_DEREF]),
            Self::In(other) => out.extend_from_slice(&[OP_BREG + other.0, 0]),
            Self::At(base, offset) => {
                out.push(OP_BREG + base.0);
                put_leb128(out, offset.into(), true);
                out.push(OP_DEREF);
            }
        }
        let bits = dialect.signature_bits;
        out.extend_from_slice(&[OP_CONST_1, bits, OP_SHL, OP_CONST_1, bits, OP_SHR]);
        out[start - 1] = (out.len() - start) as u8;
    }
}

#[cfg(test)]
mod tests;
