//! An unwind table as x86-64's `.eh_frame`, followed by its `.eh_frame_hdr`: the order that perf wants.
//!
//! perf maps the data after the code, where there is little room, so the encoding is as short as it can be.

use crate::code::{Register, Rule, UnwindRow};

pub const HEADER_SIZE: usize = 20;
/// Enough for a table of one row.
pub const LEAST_ROOM: usize = 72;
/// Where the FDE starts in `.eh_frame`.
pub const FDE_OFFSET: usize = CIE.len();

const RBP: u8 = 6;
const RSP: u8 = 7;
const RIP: u8 = 16;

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
const OP_DEREF: u8 = 0x06;
const OP_BREG: u8 = 0x70;
/// As a signed LEB128.
const MINUS_8: u8 = 0x78;

const UDATA4: u8 = 0x03;
const PCREL_SDATA4: u8 = 0x1b;
const DATAREL_SDATA4: u8 = 0x3b;
const OMIT: u8 = 0xff;

/// Its initial state is [`Rule::FRAMELESS`].
#[rustfmt::skip]
const CIE: [u8; 24] = [
    20, 0, 0, 0,  0, 0, 0, 0,  1, b'z', b'R', 0,  1, MINUS_8, RIP,  1, PCREL_SDATA4,
    DEF_CFA, RSP, 8,  OFFSET | RIP, 1,  0, 0,
];

/// The code that a table covers, with `start` counted from the table's own first byte.
#[derive(Clone, Copy)]
pub struct Covered {
    pub start: i32,
    pub size: u32,
}

/// Appends both sections in at most `room` bytes, at least [`LEAST_ROOM`]. A table that does not fit loses its
/// epilogues, and then its end: what is left out reads as [`Rule::Unknown`]. Returns whether it kept its end.
pub fn encode(out: &mut Vec<u8>, rows: &[UnwindRow], covered: Covered, room: usize) -> bool {
    let start = out.len();
    out.extend_from_slice(&CIE);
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
    let mut whole = put_program(out, rows.clone(), body, limit);
    if !whole {
        out.truncate(program);
        let coarse = rows.scan(false, |in_body, row| {
            *in_body |= row.rule == body;
            Some(if *in_body && row.rule != body { UnwindRow { rule: Rule::Unknown, ..row } } else { row })
        });
        whole = put_program(out, coarse, body, limit);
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

/// A header without entries, which tells perf to follow the frame pointer.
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

/// Returns false if `limit` cut the rows short.
fn put_program(out: &mut Vec<u8>, rows: impl Iterator<Item = UnwindRow>, body: Rule, limit: usize) -> bool {
    let (mut offset, mut rule, mut state) = (0, Rule::FRAMELESS, State::INITIAL);
    let mut remembered = None;
    // The latest place where the program can end with "unknown from here".
    let mut cut = out.len();
    for row in rows {
        if row.rule == rule {
            continue;
        }
        put_advance(out, row.offset - offset);
        if out.len() + 2 <= limit {
            cut = out.len();
        }
        if let Some(earlier) = remembered.take_if(|_| row.rule == body) {
            out.push(RESTORE_STATE);
            state = earlier;
        } else {
            if rule == body && row.rule != Rule::Unknown {
                out.push(REMEMBER_STATE);
                remembered = Some(state);
            }
            state.change_to(row.rule, out);
        }
        if out.len() > limit {
            out.truncate(cut);
            out.extend_from_slice(&[UNDEFINED, RIP]);
            return false;
        }
        (offset, rule) = (row.offset, row.rule);
    }
    true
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
    Sum(u8, u32),
    BelowRbp,
}

/// Where a caller's register is.
#[derive(Clone, Copy, PartialEq)]
enum Saved {
    /// As the CIE has it.
    Initial,
    Nowhere,
    BelowReturnAddress,
    At(u8, u8),
    In(u8),
}

#[derive(Clone, Copy)]
struct State {
    cfa: Cfa,
    rip: Saved,
    rbp: Saved,
}

impl State {
    const INITIAL: Self = Self { cfa: Cfa::Sum(RSP, 8), rip: Saved::Initial, rbp: Saved::Initial };

    fn change_to(&mut self, rule: Rule, out: &mut Vec<u8>) {
        use Saved::{At, BelowReturnAddress, In, Initial, Nowhere};
        let (cfa, rip, rbp) = match rule {
            Rule::Unknown => (self.cfa, Nowhere, self.rbp),
            Rule::Sized { size, fp_saved: true } => (Cfa::Sum(RSP, size), Initial, BelowReturnAddress),
            Rule::Sized { size, fp_saved: false } => (Cfa::Sum(RSP, size), Initial, Initial),
            Rule::FramePointer => (Cfa::Sum(RBP, 16), Initial, BelowReturnAddress),
            Rule::Interpreter => (Cfa::BelowRbp, At(RBP, 8), At(RBP, 0)),
            Rule::SpInRegister { sp: Register(sp), pc_at } => (Cfa::Sum(sp, 0), At(RSP, pc_at), Initial),
            Rule::InRegisters { sp: Register(sp), pc: Register(pc) } => (Cfa::Sum(sp, 0), In(pc), Initial),
        };
        match (self.cfa, cfa) {
            _ if self.cfa == cfa => {}
            (_, Cfa::BelowRbp) => out.extend_from_slice(&[DEF_CFA_EXPRESSION, 3, OP_BREG + RBP, MINUS_8, OP_DEREF]),
            (before, Cfa::Sum(base, offset)) => {
                if matches!(before, Cfa::Sum(same, _) if same == base) {
                    out.push(DEF_CFA_OFFSET);
                } else {
                    out.extend_from_slice(&[DEF_CFA, base]);
                }
                put_leb128(out, offset, false);
            }
        }
        for (register, before, now) in [(RIP, self.rip, rip), (RBP, self.rbp, rbp)] {
            match now {
                _ if before == now => {}
                Initial => out.push(RESTORE | register),
                Nowhere => out.extend_from_slice(&[UNDEFINED, register]),
                BelowReturnAddress => out.extend_from_slice(&[OFFSET | register, 2]),
                In(other) => out.extend_from_slice(&[REGISTER, register, other]),
                At(base, offset) => {
                    out.extend_from_slice(&[EXPRESSION, register, 2 + u8::from(offset >= 0x40), OP_BREG + base]);
                    put_leb128(out, offset.into(), true);
                }
            }
        }
        *self = Self { cfa, rip, rbp };
    }
}

#[cfg(test)]
mod tests;
