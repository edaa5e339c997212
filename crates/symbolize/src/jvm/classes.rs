//! A JVM's classes over time: which method an interpreted frame belongs to, and on which line it is.

use super::java_names::JavaMethod;
use crate::code_log::Stored;
use crate::slab::Slab;
use profile::{Builder, CodeKey, Function, Kind, Location, LocationId, UNKNOWN};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use wire::code::{ClassMethod, ClassVersion, LineNumbers, SourceFile, SourceMap, Span};

/// HotSpot's `Method` takes more than so many bytes on every JDK.
const MIN_METHOD_SIZE: u64 = 48;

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
    /// When the log lacked classes, so that any address may have been another method's.
    gaps: Vec<Range<u64>>,
    records: Slab<ClassRecord>,
    /// How many there have been.
    record_count: u64,
    /// By address, and by the time from which it has that address.
    methods: BTreeMap<(u64, u64), Method>,
    /// By the class's name, which several loaders may share.
    first_prepared: FxHashMap<Rc<str>, u64>,
    /// Each method that has had a sample, as the record of a class with no other.
    sampled: RefCell<FxHashMap<MethodId, Option<Vec<u8>>>>,
    names: RefCell<FxHashMap<MethodId, Option<String>>>,
}

struct ClassRecord {
    /// Most classes never have a sample, so methods' names and lines stay encoded.
    fields: Stored,
    name: Rc<str>,
    since: u64,
    /// The number of its log, and its own place among all records.
    log: usize,
    place: u64,
    key: CodeKey,
}

/// Ranges of addresses. Each start leads to its end, and none overlaps another.
#[derive(Default)]
struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    fn overlap(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let (&start, &end) = self.0.range(..range.end).next_back()?;
        (end > range.start && !range.is_empty()).then_some(start..end)
    }

    fn insert(&mut self, mut range: Range<u64>) {
        while let Some(other) = self.overlap(&range) {
            self.0.remove(&other.start);
            range = range.start.min(other.start)..range.end.max(other.end);
        }
        self.0.extend((!range.is_empty()).then_some((range.start, range.end)));
    }
}

impl Classes {
    pub fn begin_log(&mut self, opened: u64) {
        self.end_log(opened);
        self.end_gap(opened);
        self.logs.push((opened, u64::MAX));
    }

    /// From now on the addresses may have gone to other methods.
    pub fn end_log(&mut self, time: u64) {
        if let Some((_, ended)) = self.logs.last_mut() {
            *ended = time.min(*ended);
        }
    }

    pub fn begin_gap(&mut self, time: u64) {
        self.gaps.push(time..u64::MAX);
    }

    pub fn end_gap(&mut self, time: u64) {
        self.gaps.iter_mut().for_each(|gap| gap.end = gap.end.min(time));
    }

    /// Returns the time from which it has its addresses, or `None` if the fields are malformed.
    pub fn add(&mut self, fields: &[u8], record: Stored) -> Option<u64> {
        let (class, methods) = ClassVersion::decode_in_steps(fields)?;
        let methods: Vec<_> = methods.collect::<Option<_>>()?;
        let since = class.since.max(self.logs.last()?.0);
        let name =
            self.first_prepared.get_key_value(class.name).map_or_else(|| class.name.into(), |it| Rc::clone(it.0));
        note_preparation(&mut self.first_prepared, &name, class.since);
        let (fields, log, place) = (record.last(fields.len()), self.logs.len() - 1, self.record_count);
        let record = ClassRecord { fields, name, since: class.since, log, place, key: CodeKey::default() };
        let number = self.records.insert(record);
        self.record_count += 1;
        for (offset, method) in methods {
            let id = MethodId { class: number as u32, offset: offset as u32 };
            self.methods.insert((method.address, since), Method { id, bytecodes: method.bytecodes });
        }
        Some(since)
    }

    /// Forgets the methods whose memory later ones had taken by then, and the classes that have none left and are not in
    /// use. Returns how many methods are left.
    ///
    /// No record tells of a class's end, since the JVM would have to keep a tag for each class. But what is left after
    /// this fits into the addresses that the JVM's metaspace has had.
    pub fn forget_until(&mut self, time: u64, in_use: &FxHashSet<MethodId>) -> usize {
        let mut latest_first: Vec<_> = self.methods.iter().map(|(&key, &method)| (key, method)).collect();
        latest_first.sort_by_key(|(_, method)| Reverse(self.records[method.id.class as usize].place));
        let (mut taken, mut kept) = (Ranges::default(), FxHashSet::from_iter(in_use.iter().map(|id| id.class)));
        for ((address, since), Method { id, bytecodes: Span { start, size } }) in latest_first {
            let memory = [address..address.saturating_add(MIN_METHOD_SIZE), start..start.saturating_add(size.into())];
            if memory.iter().any(|range| taken.overlap(range).is_some()) {
                self.methods.remove(&(address, since));
            } else {
                kept.insert(id.class);
            }
            if since <= time {
                memory.into_iter().for_each(|range| taken.insert(range));
            }
        }
        self.records.retain(|number, _| kept.contains(&(number as u32)));
        self.sampled.get_mut().retain(|id, _| kept.contains(&id.class));
        self.names.get_mut().retain(|id, _| kept.contains(&id.class));
        self.gaps.retain(|gap| gap.end > time);
        self.first_prepared.clear();
        self.records.iter().for_each(|class| note_preparation(&mut self.first_prepared, &class.name, class.since));
        self.methods.len()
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
        let is_logged = time < self.logs[self.records[method.id.class as usize].log].1;
        (is_logged && !self.gaps.iter().any(|gap| gap.contains(&time))).then_some(*method)
    }

    /// As in a profile: `pkg.Cls.name`.
    pub fn name(&self, id: MethodId) -> Option<String> {
        let read = || Some(self.source_frames(id, None)?.swap_remove(0).0.name);
        self.names.borrow_mut().entry(id).or_insert_with(read).clone()
    }

    /// Without a bytecode index the frame has no line.
    pub fn location(&self, id: MethodId, index: Option<u16>, builder: &mut Builder) -> LocationId {
        let place = (id.offset.into(), index.map_or(u32::MAX, u32::from));
        builder.location(self.records[id.class as usize].key, place, |builder| {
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
            let (fields, mut alone) = (self.records[id.class as usize].fields.read().ok()?, Vec::new());
            let (mut class, _) = ClassVersion::decode_in_steps(&fields)?;
            class.methods = vec![ClassMethod::decode_at(&fields, id.offset as usize)?];
            class.encode_fields(&mut alone);
            Some(alone)
        };
        source_frames(&ClassVersion::decode(self.sampled.borrow_mut().entry(id).or_insert_with(read).as_ref()?)?, index)
    }
}

fn note_preparation(first_prepared: &mut FxHashMap<Rc<str>, u64>, class: &Rc<str>, time: u64) {
    let first = first_prepared.entry(Rc::clone(class)).or_insert(time);
    *first = time.min(*first);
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
    use wire::format::codelog::{CLASS, encode_class_gap};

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
    fn a_class_is_forgotten_once_a_later_one_has_had_any_of_its_memory_unless_it_is_in_use() {
        let log = Log::opened(1).class_at(2, "Lasting", 0x100, 0x200).class_at(2, "Held", 0x300, 0x400);
        let log = log.class_at(3, "Dead", 0x500, 0x600).class_at(4, "OverBytecodes", 0x3f8, 0x700);
        let log = log.class_at(5, "OverMethod", 0x508, 0x800).class_at(9, "TooLate", 0x100, 0x200);
        let folder = LogFolder::of(&[&log.0]);
        let mut classes = JvmHistory::read(folder.paths.iter().map(|path| &**path), &mut drop).classes;
        let held = classes.method(0x300, 2).unwrap().id;
        assert_eq!((classes.forget_until(8, &[held].into_iter().collect()), classes.records.len()), (4, 5));
        let name = |address| classes.method(address, 8).and_then(|it| classes.name(it.id)).unwrap_or_default();
        assert_eq!([0x100, 0x300, 0x500, 0x508].map(name), ["Lasting.m", "", "", "OverMethod.m"]);
        assert_eq!((classes.name(held).unwrap().as_str(), classes.has("Dead")), ("Held.m", false));
    }

    #[test]
    fn no_address_has_a_name_while_the_log_lacks_classes() {
        let mut log = Log::opened(10).class(0, "First");
        encode_class_gap(&mut log.0, 0, 20, true);
        assert_eq!(names(&[&log.0], [19, 20, 99]), ["First.m", "", ""]);
        log = log.class(30, "Listed");
        encode_class_gap(&mut log.0, 0, 30, false);
        assert_eq!(names(&[&log.0], [19, 29, 30]), ["First.m", "", "Listed.m"]);
    }

    #[test]
    fn nothing_is_trusted_after_a_damaged_record() {
        let log = Log::opened(10).class(0, "First").unload(20, 0).record(CLASS, 20, b"short");
        assert_eq!(names(&[&log.0], [19, 20]), ["First.m", ""]);
    }
}
