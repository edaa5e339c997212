use super::{
    Body, CLOSE, Code, Compiled, Header, LOAD, Load, MAGIC, METHOD, MethodName, Node, Record, UNLOAD, VERSION,
};
use crate::code::{Compiler, Register, Rule, Span, Tier, UnwindRow};
use crate::format::cursor::Cursor;
use crate::format::{Fault, FaultKind};

/// Splits a log into its header and its records, which end after the first fault.
pub fn decode(log: &[u8]) -> Result<(Header, impl Iterator<Item = Result<Record<'_>, Fault>>), Fault> {
    let mut rest = Cursor(log);
    rest.magic_and_version(MAGIC, VERSION)?;
    let mut fields = || Some((rest.u32()?, rest.u32()?, rest.u64()?));
    let (pid, _reserved, time) = fields().ok_or(FaultKind::TornHeader.at(0))?;
    let mut methods = 0;
    let records = std::iter::from_fn(move || {
        let offset = Some(log.len() - rest.0.len()).filter(|&offset| offset < log.len())?;
        let record = read(&mut rest, offset, &mut methods).map_err(|kind| kind.at(offset));
        Some(record.inspect_err(|_| rest = Cursor(&[])))
    });
    Ok((Header { pid, time }, records))
}

fn read<'a>(rest: &mut Cursor<'a>, offset: usize, methods: &mut u32) -> Result<Record<'a>, FaultKind> {
    let (id, _size, time, mut fields) = rest.timed_record()?;
    let body = match id {
        METHOD => method_name(&mut fields).map(Body::Method).inspect(|_| *methods += 1),
        LOAD => load(&mut fields, *methods).map(Body::Load),
        UNLOAD => fields.u64().map(|start| Body::Unload { start }),
        CLOSE => Some(Body::Close),
        other => return Err(FaultKind::UnknownRecord(other)),
    };
    Ok(Record { offset, time, body: body.filter(|_| fields.0.is_empty()).ok_or(FaultKind::Malformed)? })
}

fn text<'a>(fields: &mut Cursor<'a>) -> Option<&'a str> {
    fields.c_str()?.to_str().ok()
}

fn method_name<'a>(fields: &mut Cursor<'a>) -> Option<MethodName<'a>> {
    Some(MethodName { class: text(fields)?, name: text(fields)?, descriptor: text(fields)?, source: text(fields)? })
}

fn load<'a>(fields: &mut Cursor<'a>, methods: u32) -> Option<Load<'a>> {
    let span = Span { start: fields.u64()?, size: fields.varint()? };
    span.start.checked_add(span.size.into())?;
    let unwind = (0..fields.varint()?).map(|_| row(fields)).collect::<Option<_>>()?;
    let code = match fields.varint()? {
        0 => Code::Stub(text(fields)?),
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
