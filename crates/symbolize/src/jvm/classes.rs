//! A JVM's classes over time: which method an interpreted frame belongs to, and on which line it is.

use super::java_names::JavaMethod;
use crate::code_log::Stored;
use profile::{Builder, CodeKey, Function, Kind, Location, LocationId, UNKNOWN};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;
use wire::code::{ClassMethod, ClassVersion, LineNumbers, SourceFile, SourceMap, Span};

/// A method, by the number of its class and its offset in that class's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId {
    class: u32,
    offset: u32,
}

#[derive(Clone, Copy)]
pub struct Method {
    pub id: MethodId,
    pub bytecodes: Span,
}

#[derive(Default)]
pub struct Classes {
    /// When each log was opened, and up to when it can be trusted.
    logs: Vec<(u64, u64)>,
    /// With the number of its log. Most classes never have a sample, so methods' names and lines stay in the file.
    records: Vec<(Stored, usize)>,
    /// By address, and by the time from which it has that address.
    methods: BTreeMap<(u64, u64), Method>,
    /// By the class's name, which several loaders may share.
    first_prepared: FxHashMap<Box<str>, u64>,
    /// Each method that has had a sample, as the record of a class with no other.
    sampled: RefCell<FxHashMap<MethodId, Option<Vec<u8>>>>,
    names: RefCell<FxHashMap<MethodId, Option<String>>>,
    key: CodeKey,
}

impl Classes {
    pub fn begin_log(&mut self, opened: u64) {
        self.end_log(opened);
        self.logs.push((opened, u64::MAX));
    }

    /// From now on the addresses may have gone to other methods.
    pub fn end_log(&mut self, time: u64) {
        if let Some((_, ended)) = self.logs.last_mut() {
            *ended = time.min(*ended);
        }
    }

    /// `None` if the fields are malformed.
    pub fn add(&mut self, fields: &[u8], record: Stored) -> Option<()> {
        let (class, methods) = ClassVersion::decode_in_steps(fields)?;
        let methods: Vec<_> = methods.collect::<Option<_>>()?;
        let since = class.since.max(self.logs.last()?.0);
        for (offset, method) in methods {
            let id = MethodId { class: self.records.len() as u32, offset: offset as u32 };
            self.methods.insert((method.address, since), Method { id, bytecodes: method.bytecodes });
        }
        let first = self.first_prepared.entry(class.name.into()).or_insert(class.since);
        *first = class.since.min(*first);
        self.records.push((record.last(fields.len()), self.logs.len() - 1));
        Some(())
    }

    pub fn has(&self, class: &str) -> bool {
        self.first_prepared.contains_key(class)
    }

    /// When a class of this name was first prepared, or when the current log was opened if that is later.
    pub fn known_since(&self, class: &str) -> u64 {
        let opened = self.logs.last().map_or(0, |&(opened, _)| opened);
        self.first_prepared.get(class).map_or(opened, |&prepared| prepared.max(opened))
    }

    /// The last method to take this address before that time. The first log stands for the time before it too.
    pub fn method(&self, address: u64, time: u64) -> Option<Method> {
        let time = time.max(self.logs.first()?.0);
        let (_, method) = self.methods.range((address, 0)..=(address, time)).next_back()?;
        (time < self.logs[self.records[method.id.class as usize].1].1).then_some(*method)
    }

    /// As in a profile: `pkg.Cls.name`.
    pub fn name(&self, id: MethodId) -> Option<String> {
        let read = || Some(self.source_frames(id, None)?.swap_remove(0).0.name);
        self.names.borrow_mut().entry(id).or_insert_with(read).clone()
    }

    /// Without a bytecode index the frame has no line.
    pub fn location(&self, id: MethodId, index: Option<u16>, builder: &mut Builder) -> LocationId {
        let place = (u64::from(id.class) << 32 | u64::from(id.offset), index.map_or(u32::MAX, u32::from));
        builder.location(self.key, place, |builder| {
            let frames = match self.source_frames(id, index) {
                Some(frames) => {
                    let frames: Vec<_> =
                        frames.iter().map(|(method, line)| method.frame(*line, Kind::Interpreter, builder)).collect();
                    if let Some((own, size)) = frames.first().zip(self.bytecode_size(id)) {
                        builder.bytecode_size(own.function, size);
                    }
                    frames
                }
                None => vec![builder.frame(Function { name: UNKNOWN.into(), ..Function::default() }, Kind::Unknown)],
            };
            Location { code: None, address: 0, frames }
        })
    }

    /// Of a method that has been read from the log. A native one has none.
    fn bytecode_size(&self, id: MethodId) -> Option<u32> {
        let sampled = self.sampled.borrow();
        Some(ClassVersion::decode(sampled.get(&id)?.as_ref()?)?.methods.first()?.bytecodes.size)
            .filter(|&size| size > 0)
    }

    /// `None` if the log cannot be read any more.
    fn source_frames(&self, id: MethodId, index: Option<u16>) -> Option<Vec<(JavaMethod, u32)>> {
        let read = || {
            let (fields, mut alone) = (self.records[id.class as usize].0.read().ok()?, Vec::new());
            let (mut class, _) = ClassVersion::decode_in_steps(&fields)?;
            class.methods = vec![ClassMethod::decode_at(&fields, id.offset as usize)?];
            class.encode_fields(&mut alone);
            Some(alone)
        };
        source_frames(&ClassVersion::decode(self.sampled.borrow_mut().entry(id).or_insert_with(read).as_ref()?)?, index)
    }
}

/// The class's first method with its line, and then any inline functions of Kotlin's.
fn source_frames(class: &ClassVersion, index: Option<u16>) -> Option<Vec<(JavaMethod, u32)>> {
    let method = class.methods.first()?;
    // A line is of no use without its file.
    let index = index.filter(|_| !class.source.is_empty());
    let line = index.map_or(0, |index| LineNumbers::new(method.lines.iter().copied()).at(index.into()));
    let own = |source| JavaMethod::new(class.name, &method.name, &method.descriptor, source);
    let Some(map) = SourceMap::parse(class.source_map) else { return Some(vec![(own(class.source), line)]) };
    let (name, descriptor) = SourceFile::FUNCTION;
    let frames = map.frames(line).map(|frame| match frame.file.map(|file| &map.files()[file]) {
        Some(file) => (JavaMethod::new(&file.class, name, descriptor, &file.path), frame.line),
        None => (own(map.own_path().unwrap_or(class.source)), frame.line),
    });
    Some(frames.collect::<Vec<_>>().into_iter().rev().collect())
}

#[cfg(test)]
mod tests {
    use crate::jvm::JvmHistory;
    use crate::testing::{Log, LogFolder};
    use wire::format::codelog::CLASS;

    fn names<const N: usize>(logs: &[&[u8]], times: [u64; N]) -> [String; N] {
        let folder = LogFolder::of(logs);
        let classes = JvmHistory::read(folder.paths.iter().map(|path| &**path), &mut drop).classes;
        times.map(|time| classes.method(8, time).and_then(|method| classes.name(method.id)).unwrap_or_default())
    }

    #[test]
    fn an_address_is_its_latest_method_s_but_only_while_a_log_is_open() {
        let first = Log::opened(10).class(20, "Later").class(0, "First").record(3, 30, &[]);
        let second = Log::opened(40).class(50, "Again");
        let expected = ["First.m", "First.m", "Later.m", "", "", "Again.m"];
        assert_eq!(names(&[&first.0, &second.0], [0, 19, 20, 30, 49, 50]), expected);
    }

    #[test]
    fn nothing_is_trusted_after_a_damaged_record() {
        let log = Log::opened(10).class(0, "First").unload(20, 0).record(CLASS, 20, b"short");
        assert_eq!(names(&[&log.0], [19, 20]), ["First.m", ""]);
    }
}
