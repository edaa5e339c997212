//! Numbers the parts of a chunk, and makes an entry for each the first time that it is seen.
//!
//! Those numbers end with the chunk. So a caller knows its code by a [`CodeKey`], which outlasts it.

use crate::chunk::ChunkHeader;
use crate::kind::Kind;
use crate::marker::Label;
use crate::model::*;
use crate::stacks::StackInterner;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::borrow::Cow;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type Interner<T> = IndexSet<T, FxBuildHasher>;

/// Stands for one piece of code in every chunk. Each default is a new one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CodeKey(u64);

impl Default for CodeKey {
    fn default() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(COUNT.fetch_add(1, Relaxed))
    }
}

#[derive(Default)]
pub struct Builder {
    entries: Vec<Entry>,
    /// That of the samples, losses and types that are given to it from now on.
    pub event: EventId,
    /// What every chunk must say again, each with its event.
    repeated: Vec<(EventId, Entry)>,
    numbers: Numbers,
}

/// Of the current chunk.
#[derive(Default)]
struct Numbers {
    context: Context,
    /// Each with the kernel's name for it.
    threads: Interner<(Thread, String)>,
    functions: Interner<Function>,
    bytecode_sizes: FxHashMap<FunctionId, u32>,
    lines: Interner<Line>,
    label_sets: Interner<Vec<Label>>,
    code_count: CodeId,
    /// Each with whether it has its details.
    codes: FxHashMap<CodeKey, (CodeId, bool)>,
    /// The functions of each location, outermost first.
    locations: Vec<Box<[FunctionId]>>,
    by_place: FxHashMap<(CodeKey, u64, u32), LocationId>,
    placeholders: FxHashMap<(Kind, Cow<'static, str>), LocationId>,
    stacks: StackInterner,
}

impl Builder {
    /// All numbers that it has given out are void from now on.
    pub fn begin_chunk(&mut self, header: ChunkHeader) {
        self.numbers = Numbers::default();
        self.entries.push(Entry::Chunk(header));
        for (event, entry) in self.repeated.clone() {
            self.push_of(event, entry);
        }
    }

    /// The entries made since the last call.
    pub fn drain(&mut self) -> impl Iterator<Item = Entry> + use<'_> {
        self.entries.drain(..)
    }

    /// For an entry that has no number. Every later chunk repeats an event's type, a JDK, the own packages, and `Lost(0)`, which says that
    /// losses are counted.
    pub fn push(&mut self, entry: Entry) {
        if matches!(entry, Entry::Event(_) | Entry::Lost(0) | Entry::Jdk(_) | Entry::OwnPackages(_)) {
            self.repeated.push((self.event, entry.clone()));
        }
        self.push_of(self.event, entry);
    }

    /// Later chunks no longer repeat its JDK.
    pub fn forget_process(&mut self, pid: u32) {
        self.repeated.retain(|(_, entry)| !matches!(entry, Entry::Jdk(jdk) if jdk.pid == pid));
    }

    fn push_of(&mut self, event: EventId, entry: Entry) {
        let labels = if let Entry::Sample(sample) = &entry { sample.labels } else { self.numbers.context.labels };
        if entry.is_of_one_event() && self.numbers.context != (Context { event, labels }) {
            self.numbers.context = Context { event, labels };
            self.entries.push(Entry::Context(self.numbers.context));
        }
        self.entries.push(entry);
    }

    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        let kernel_name = thread.name.clone();
        self.thread_known_as(thread, kernel_name)
    }

    pub fn thread_known_as(&mut self, thread: Thread, kernel_name: String) -> ThreadId {
        let (id, is_new) = self.numbers.threads.insert_full((thread, kernel_name));
        if is_new {
            let (thread, name) = self.numbers.threads[id].clone();
            let kernel_name = (name != thread.name).then_some(Entry::KernelName { thread: id as ThreadId, name });
            self.entries.extend([Entry::Thread(thread)].into_iter().chain(kernel_name));
        }
        id as ThreadId
    }

    /// What [`Self::thread_known_as`] needs to number it in a later chunk.
    pub fn thread_and_kernel_name(&self, id: ThreadId) -> (Thread, String) {
        self.numbers.threads[id as usize].clone()
    }

    /// `java_name` is called only for a function that is new.
    pub fn function(&mut self, function: Function, java_name: impl FnOnce() -> Option<JavaName>) -> FunctionId {
        let known = self.numbers.functions.len();
        let id = intern(&mut self.numbers.functions, function, &mut self.entries, Entry::Function);
        let name = (id as usize == known).then(java_name).flatten();
        self.entries.extend(name.map(|name| Entry::JavaName { function: id, name }));
        id
    }

    pub fn bytecode_size(&mut self, function: FunctionId, size: u32) {
        if self.numbers.bytecode_sizes.insert(function, size) != Some(size) {
            self.entries.push(Entry::BytecodeSize { function, size });
        }
    }

    /// A frame with no line, of a function that is no Java method.
    pub fn frame(&mut self, function: Function, kind: Kind) -> Frame {
        Frame { function: self.function(function, || None), line: None, kind, is_osr: false }
    }

    /// Line 0 means that it is not known.
    pub fn line(&mut self, function: FunctionId, file: &str, number: u32) -> Option<LineId> {
        let line = (number != 0).then(|| Line { function, file: file.into(), number })?;
        Some(intern(&mut self.numbers.lines, line, &mut self.entries, Entry::Line))
    }

    pub fn labels(&mut self, labels: &[Label]) -> LabelsId {
        match self.numbers.label_sets.get_index_of(labels) {
            _ if labels.is_empty() => 0,
            Some(index) => 1 + index as LabelsId,
            None => 1 + intern(&mut self.numbers.label_sets, labels.into(), &mut self.entries, Entry::Labels),
        }
    }

    /// Call it once for each piece of code.
    pub fn code(&mut self, code: Code) -> CodeId {
        self.entries.push(Entry::Code(code));
        self.numbers.code_count += 1;
        self.numbers.code_count - 1
    }

    /// `add` is called only the first time in a chunk.
    pub fn code_by_key(&mut self, key: CodeKey, add: impl FnOnce(&mut Self) -> CodeId) -> CodeId {
        if let Some(&(known, _)) = self.numbers.codes.get(&key) {
            return known;
        }
        let id = add(self);
        self.numbers.codes.insert(key, (id, false));
        id
    }

    /// Returns the code's number once in a chunk, and the caller then pushes its details.
    pub fn needs_details(&mut self, key: CodeKey) -> Option<CodeId> {
        let (id, has_details) = self.numbers.codes.get_mut(&key)?;
        (!std::mem::replace(has_details, true)).then_some(*id)
    }

    /// `place` tells it from the others under that key. `make` is called only the first time in a chunk, so naming
    /// costs nothing after that.
    pub fn location(
        &mut self,
        key: CodeKey,
        place: (u64, u32),
        make: impl FnOnce(&mut Self) -> Location,
    ) -> LocationId {
        let place = (key, place.0, place.1);
        if let Some(&known) = self.numbers.by_place.get(&place) {
            return known;
        }
        let location = make(self);
        let id = self.add_location(location);
        self.numbers.by_place.insert(place, id);
        id
    }

    /// A location that stands for no code, such as [`INCOMPLETE`].
    pub fn placeholder(&mut self, name: &'static str) -> LocationId {
        self.placeholder_of(name.into(), Kind::Unknown, str::to_owned)
    }

    /// The innermost location of a thread that waits, such as `[sleeping]`.
    pub fn state(&mut self, kind: Kind) -> LocationId {
        self.placeholder_of(kind.name().into(), kind, |name| format!("[{name}]"))
    }

    /// The innermost location of an allocation on the heap.
    pub fn class(&mut self, name: &str) -> LocationId {
        self.placeholder_of(name.to_owned().into(), Kind::Class, str::to_owned)
    }

    /// The class of a monitor or a lock.
    pub fn lock(&mut self, name: &str) -> LocationId {
        self.placeholder_of(name.to_owned().into(), Kind::Lock, str::to_owned)
    }

    fn placeholder_of(&mut self, text: Cow<'static, str>, kind: Kind, name: fn(&str) -> String) -> LocationId {
        let key = (kind, text);
        if let Some(&known) = self.numbers.placeholders.get(&key) {
            return known;
        }
        let frame = self.frame(Function { name: name(&key.1), ..Function::default() }, kind);
        let id = self.add_location(Location { code: None, address: 0, frames: vec![frame] });
        self.numbers.placeholders.insert(key, id);
        id
    }

    /// Innermost first, as `stack` is.
    pub fn function_names(&self, stack: &[LocationId]) -> impl Iterator<Item = &str> + Clone {
        let Numbers { locations, functions, .. } = &self.numbers;
        let ids = stack.iter().flat_map(|&location| locations[location as usize].iter().rev());
        ids.map(|&function| &*functions[function as usize].name)
    }

    /// Call it once for each location.
    pub fn add_location(&mut self, location: Location) -> LocationId {
        self.numbers.locations.push(location.frames.iter().map(|frame| frame.function).collect());
        self.entries.push(Entry::Location(location));
        self.numbers.locations.len() as LocationId - 1
    }

    /// `locations` are outermost first.
    pub fn stack(&mut self, locations: &[LocationId]) -> StackId {
        let (stack, new) = self.numbers.stacks.intern(locations);
        self.entries.extend(new.map(Entry::Stack));
        stack
    }

    /// One without labels. `stack` is outermost first.
    pub fn sample(&mut self, thread: ThreadId, stack: &[LocationId], time: Option<u64>, amount: Amount) -> StackId {
        let stack = self.stack(stack);
        self.push(Entry::Sample(Sample { thread, stack, time, amount, labels: 0 }));
        stack
    }
}

fn intern<T: Clone + Eq + Hash>(
    known: &mut Interner<T>,
    part: T,
    entries: &mut Vec<Entry>,
    entry: fn(T) -> Entry,
) -> u32 {
    let (id, is_new) = known.insert_full(part);
    entries.extend(is_new.then(|| entry(known[id].clone())));
    id as u32
}
