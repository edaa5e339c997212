//! Writes the records of a code log.

use super::{CLASS_GAP, CLOSE, CODE, COMPILATION, Header, LOAD, MAGIC, METHOD, PAUSE, SAFEPOINTS, UNLOAD, VERSION};
use crate::code::{Compilation, Compiler, Content, InlineFrame, Method, Region, Rule, Tier, UnwindRow};
use crate::format::cursor::{Put, put_timed_record};
use crate::format::machine::native_machine;
use std::ops::Range;

pub fn encode_header(out: &mut Vec<u8>, header: Header) {
    for field in [MAGIC, VERSION, header.pid, native_machine()] {
        out.put_u32(field);
    }
    out.put_u64(header.time);
}

pub fn encode_method(out: &mut Vec<u8>, time: u64, method: &Method) {
    put_timed_record(out, METHOD, time, 1, |out| {
        for text in [&method.class, &*method.name, &method.descriptor, method.source.as_deref().unwrap_or("")] {
            out.put_c_str(text);
        }
    });
}

/// `numbers` has the log's number for each of the compilation's methods.
pub fn encode_load(out: &mut Vec<u8>, time: u64, region: &Region, numbers: &[u32], unwind: &[UnwindRow]) {
    put_timed_record(out, LOAD, time, 1, |out| {
        out.put_u64(region.start);
        out.put_varints([region.span().size, unwind.len() as u32]);
        unwind.iter().for_each(|row| put_row(out, *row));
        match region.content {
            Content::Stub(name) => {
                out.put_varints([0]);
                out.put_c_str(name);
            }
            Content::Method(compilation) => {
                out.put_varints([kind_of(compilation.tier), numbers[Compilation::ROOT as usize]]);
                put_stretches(out, compilation, numbers);
            }
        }
    });
}

/// It follows the region's load.
pub fn encode_bytes(out: &mut Vec<u8>, time: u64, region: &Region) {
    put_timed_record(out, CODE, time, 1, |out| {
        out.put_u64(region.start);
        out.extend_from_slice(region.code);
    });
}

/// It follows the load at `start`, with its bytes and its frame.
pub fn encode_compilation(out: &mut Vec<u8>, time: u64, start: u64, posted: u64) {
    put_timed_record(out, COMPILATION, time, 1, |out| {
        out.put_u64(start);
        out.put_u64(posted);
    });
}

/// It follows the load at `start`.
pub fn encode_safepoints(out: &mut Vec<u8>, time: u64, start: u64, offsets: &[u32]) {
    put_timed_record(out, SAFEPOINTS, time, 1, |out| {
        out.put_u64(start);
        offsets.iter().for_each(|&offset| out.put_varints([offset]));
    });
}

pub fn encode_pause(out: &mut Vec<u8>, time: u64, pause: Range<u64>) {
    put_timed_record(out, PAUSE, time, 1, |out| {
        out.put_u64(pause.start);
        out.put_u64(pause.end);
    });
}

pub fn encode_class_gap(out: &mut Vec<u8>, time: u64, edge: u64, begins: bool) {
    put_timed_record(out, CLASS_GAP, time, 1, |out| {
        out.put_u64(edge);
        out.put_varints([begins.into()]);
    });
}

pub fn encode_unload(out: &mut Vec<u8>, time: u64, start: u64) {
    put_timed_record(out, UNLOAD, time, 1, |out| out.put_u64(start));
}

pub fn encode_close(out: &mut Vec<u8>, time: u64) {
    put_timed_record(out, CLOSE, time, 1, |_| {});
}

fn kind_of(tier: Option<Tier>) -> u32 {
    let Some(Tier { compiler, is_osr }) = tier else { return 1 };
    let plain = match compiler {
        Compiler::C1 => 2,
        Compiler::C2 => 4,
        Compiler::Jvmci => 6,
    };
    plain + u32::from(is_osr)
}

fn put_row(out: &mut Vec<u8>, UnwindRow { offset, rule }: UnwindRow) {
    out.put_varints([offset]);
    match rule {
        Rule::Unknown => out.put_varints([0]),
        Rule::Sized { size, fp_saved } => out.put_varints([1, size, fp_saved.into()]),
        Rule::FramePointer => out.put_varints([2]),
        Rule::Interpreter => out.put_varints([3]),
        Rule::SpInRegister { sp, pc_at } => out.put_varints([4, sp.0.into(), pc_at.into()]),
        Rule::InRegisters { sp, pc } => out.put_varints([5, sp.0.into(), pc.0.into()]),
        Rule::PcInRegister { size, pc } => out.put_varints([6, size, pc.0.into()]),
    }
}

/// Each stack names only the frames that it does not share with the one before.
fn put_stretches(out: &mut Vec<u8>, compilation: &Compilation, numbers: &[u32]) {
    let mut previous: &[InlineFrame] = &[];
    for stretch in compilation.stretches() {
        let shared = stretch.frames.iter().rev().zip(previous.iter().rev()).take_while(|(a, b)| a == b).count();
        let own = &stretch.frames[..stretch.frames.len() - shared];
        out.put_varints([stretch.end - stretch.start, shared as u32, own.len() as u32]);
        own.iter().rev().for_each(|frame| out.put_varints([numbers[frame.method as usize], frame.line]));
        previous = stretch.frames;
    }
}

/// What to write over the start of a record, so that every reader skips it. It is a type that none will ever have.
pub const SKIP_MARK: [u8; 4] = u32::MAX.to_ne_bytes();
