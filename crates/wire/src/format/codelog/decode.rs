//! Reads a code log, whole or as it grows.

use super::{
    Body, CLASS, CLASS_GAP, CLOSE, CODE, COMPILATION, Code, Compiled, FRAME, Header, LIBRARY, LOAD, LibraryRecord,
    Load, LoggedFrame, MAGIC, METHOD, MethodName, Node, PAUSE, Record, SAFEPOINTS, THREAD, Thread, UNLOAD, VERSION,
};
use crate::code::{Compiler, Register, Rule, Span, Tier, UnwindRow};
use crate::format::cursor::Cursor;
use crate::format::{Fault, FaultKind};

/// Splits a log into its header and its records, which end after the first fault.
pub fn decode(log: &[u8]) -> Result<(Header, impl Iterator<Item = Result<Record<'_>, Fault>>), Fault> {
    let mut decoder = Decoder::new(log)?;
    let header = decoder.header;
    let records = std::iter::from_fn(move || {
        let rest = log.get(decoder.offset..).filter(|rest| !rest.is_empty())?;
        Some(decoder.record(rest).inspect_err(|_| decoder.offset = log.len()))
    });
    Ok((header, records))
}

/// Decodes one record at a time, so that a log can be read while the JVM writes it.
pub struct Decoder {
    pub header: Header,
    /// The JVM's processor, as ELF's `e_machine`. It is 0 in the oldest logs.
    pub machine: u32,
    offset: usize,
    methods: u32,
}

impl Decoder {
    /// Reads the header from the start of a log.
    pub fn new(start: &[u8]) -> Result<Self, Fault> {
        let mut rest = Cursor(start);
        rest.magic_and_version(MAGIC, VERSION)?;
        let mut fields = || Some((rest.u32()?, rest.u32()?, rest.u64()?));
        let (pid, machine, time) = fields().ok_or(FaultKind::TornHeader.at(0))?;
        Ok(Self { header: Header { pid, time }, machine, offset: start.len() - rest.0.len(), methods: 0 })
    }

    /// Where the next record starts in the log.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// `rest` is the log from [`Self::offset`] on. After [`FaultKind::Torn`], call it again with more bytes.
    pub fn record<'a>(&mut self, rest: &'a [u8]) -> Result<Record<'a>, Fault> {
        let offset = self.offset;
        let (id, size, time, mut fields) = Cursor(rest).timed_record().map_err(|kind| kind.at(offset))?;
        let body = match id {
            METHOD => method_name(&mut fields).map(Body::Method),
            LOAD => load(&mut fields, self.methods).map(Body::Load),
            UNLOAD => fields.u64().map(|start| Body::Unload { start }),
            CLOSE => Some(Body::Close),
            CODE => fields.u64().map(|start| Body::Bytes { start, code: take_rest(&mut fields) }),
            CLASS => Some(Body::Class { fields: take_rest(&mut fields) }),
            FRAME => LoggedFrame::decode(take_rest(&mut fields)).map(Body::Frame),
            THREAD => Thread::decode(take_rest(&mut fields)).map(Body::Thread),
            LIBRARY => LibraryRecord::decode(take_rest(&mut fields)).map(Body::Library),
            PAUSE => pair(&mut fields).filter(|(start, end)| start <= end).map(|(start, end)| Body::Pause(start..end)),
            COMPILATION => pair(&mut fields).map(|(start, posted)| Body::Compilation { start, posted }),
            SAFEPOINTS => safepoints(&mut fields),
            CLASS_GAP => {
                fields.u64().zip(fields.varint()).map(|(time, flag)| Body::ClassGap { time, begins: flag != 0 })
            }
            _ => {
                take_rest(&mut fields);
                Some(Body::Unknown)
            }
        };
        let body = body.filter(|_| fields.0.is_empty()).ok_or(FaultKind::Malformed.at(offset))?;
        self.offset += size;
        self.methods += u32::from(id == METHOD);
        Ok(Record { offset, time, body })
    }
}

fn take_rest<'a>(fields: &mut Cursor<'a>) -> &'a [u8] {
    std::mem::take(&mut fields.0)
}

fn pair(fields: &mut Cursor) -> Option<(u64, u64)> {
    Some((fields.u64()?, fields.u64()?))
}

fn safepoints<'a>(fields: &mut Cursor) -> Option<Body<'a>> {
    let (start, mut offsets) = (fields.u64()?, Vec::new());
    while !fields.0.is_empty() {
        offsets.push(fields.varint()?);
    }
    offsets.is_sorted().then_some(Body::Safepoints { start, offsets })
}

fn method_name<'a>(fields: &mut Cursor<'a>) -> Option<MethodName<'a>> {
    Some(MethodName { class: fields.text()?, name: fields.text()?, descriptor: fields.text()?, source: fields.text()? })
}

fn load<'a>(fields: &mut Cursor<'a>, methods: u32) -> Option<Load<'a>> {
    let span = Span { start: fields.u64()?, size: fields.varint()? };
    span.start.checked_add(span.size.into())?;
    let unwind = (0..fields.varint()?).map(|_| row(fields)).collect::<Option<_>>()?;
    let code = match fields.varint()? {
        0 => Code::Stub(fields.text()?),
        1 => Code::Method(compiled(fields, None, span.size, methods)?),
        kind => {
            let compiler = *[Compiler::C1, Compiler::C2, Compiler::Jvmci].get(kind as usize / 2 - 1)?;
            Code::Method(compiled(fields, Some(Tier { compiler, is_osr: kind % 2 == 1 }), span.size, methods)?)
        }
    };
    Some(Load { span, code, unwind })
}

fn row(fields: &mut Cursor) -> Option<UnwindRow> {
    let byte = |fields: &mut Cursor| u8::try_from(fields.varint()?).ok();
    let offset = fields.varint()?;
    let rule = match fields.varint()? {
        0 => Rule::Unknown,
        1 => Rule::Sized { size: fields.varint()?, fp_saved: fields.varint()? != 0 },
        2 => Rule::FramePointer,
        3 => Rule::Interpreter,
        4 => Rule::SpInRegister { sp: Register(byte(fields)?), pc_at: byte(fields)? },
        5 => Rule::InRegisters { sp: Register(byte(fields)?), pc: Register(byte(fields)?) },
        6 => Rule::PcInRegister { size: fields.varint()?, pc: Register(byte(fields)?) },
        _ => return None,
    };
    Some(UnwindRow { offset, rule })
}

fn compiled(fields: &mut Cursor, tier: Option<Tier>, size: u32, methods: u32) -> Option<Compiled> {
    let method = |fields: &mut Cursor| fields.varint().filter(|&number| number < methods);
    let mut code = Compiled { method: method(fields)?, tier, nodes: Vec::new(), stretches: Vec::new() };
    let (mut end, mut stack) = (0u32, Vec::new());
    while end < size {
        end = end.checked_add(fields.varint()?)?;
        stack.truncate(fields.varint().filter(|&shared| shared as usize <= stack.len())? as usize);
        for _ in 0..fields.varint()? {
            code.nodes.push(Node { method: method(fields)?, line: fields.varint()?, caller: stack.last().copied() });
            stack.push(code.nodes.len() as u32 - 1);
        }
        code.stretches.push((end, *stack.last()?));
    }
    (end == size).then_some(code)
}
