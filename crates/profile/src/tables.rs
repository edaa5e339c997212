//! One event of a recording in memory. Every number in it refers to something, and every text is safe to show.

use crate::census::{Census, LiveObject};
use crate::chunk::{ChunkHeader, Date, RecordedEvent};
use crate::escape::escape;
use crate::heat_map::HeatMap;
use crate::kind::Kind;
use crate::marker::{Label, Marker};
use crate::model::*;
use crate::stacks::Stacks;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

#[derive(Default)]
pub struct Profile {
    pub origin: Origin,
    /// All of the recording's. Files from before version 3 list none, and have one.
    pub events: Vec<RecordedEvent>,
    /// When the recording began, if that is known.
    pub date: Option<Date>,
    /// Version 1 of `samples.bin` has neither this nor `lost`.
    pub event: Option<EventType>,
    pub lost: Option<u64>,
    /// By process id.
    pub cpu_time: BTreeMap<u32, Duration>,
    /// The part of it that can have no samples.
    pub hidden_time: Duration,
    pub warnings: Vec<String>,
    pub threads: Vec<Thread>,
    pub functions: Vec<Function>,
    pub java_names: FxHashMap<FunctionId, JavaName>,
    pub bytecode_sizes: FxHashMap<FunctionId, u32>,
    /// Of all its JVMs.
    pub own_packages: BTreeSet<String>,
    pub lines: Vec<Line>,
    pub codes: Vec<Code>,
    pub build_ids: FxHashMap<CodeId, Vec<u8>>,
    pub code_details: FxHashMap<CodeId, CodeDetails>,
    /// The code that has lines only at its safepoints.
    pub lines_only_at_safepoints: FxHashSet<CodeId>,
    /// By process id.
    pub jdks: BTreeMap<u32, Jdk>,
    pub locations: Vec<Location>,
    pub stacks: Stacks,
    pub samples: Vec<Sample>,
    /// Of all the samples. It fits in its type, so no other sum can overflow.
    pub total: Amount,
    pub markers: Vec<Marker>,
    /// Under `live` and `native-live`, oldest first. All but a process's last have one object for each thread and stack.
    pub censuses: Vec<Census>,
    /// From the first sample of any event to the last, if they have times.
    pub times: Option<RangeInclusive<u64>>,
    /// It is a range of a store, so its times are dates. Times after its first sample would change as chunks are dropped.
    pub is_store: bool,
    /// The times in which a store has recorded nothing.
    pub gaps: Vec<Range<u64>>,
    /// It has only a part of the samples and markers, and each sample is a moment.
    pub is_thinned: bool,
    /// It is then made as the chunks are read, since a brief stall would not show in the samples that are kept.
    pub(crate) unthinned_heat_map: Option<HeatMap>,
    /// The number of its event in the chunk that is being added. Others' samples are passed over.
    pub(crate) own_event: EventId,
    context: Context,
    label_sets: Vec<Vec<Label>>,
    kernel_names: FxHashMap<ThreadId, String>,
    /// How many of those with a location have each name. One that only [`CodeDetails`] has changes no other's label.
    functions_by_name: FxHashMap<String, u32>,
    has_location: Vec<bool>,
}

impl Profile {
    /// In nanoseconds. The agent reports a long wait in pieces of at least this length, and then the rest.
    pub const FULL_PIECE: u64 = 240_000_000;
    const MAX_WARNINGS: usize = 1000;

    /// The error names what is wrong with the entry.
    pub fn add(&mut self, entry: Entry) -> Result<(), &'static str> {
        match entry {
            Entry::Sample(sample) if self.context.event != self.own_event => {
                let is_wall = self.events.get(self.context.event as usize).is_some_and(|it| it.name == EventType::WALL);
                self.cover(self.span_if(is_wall, &Sample { labels: self.context.labels, ..sample }));
            }
            _ if entry.is_of_one_event() && self.context.event != self.own_event => {}
            Entry::Chunk(ChunkHeader { date, events }) => {
                let escaped =
                    |it: RecordedEvent| RecordedEvent { name: escape(&it.name), profiler: escape(&it.profiler), ..it };
                (self.date, self.events) = (date, events.into_iter().map(escaped).collect());
            }
            Entry::Context(context) => {
                require(exists(context.event, self.events.len().max(1)), "an unknown event")?;
                require(exists(context.labels, self.label_sets.len() + 1), "unknown labels")?;
                self.context = context;
            }
            Entry::Labels(labels) => self.label_sets.push(escaped(&labels)),
            Entry::Marker(marker) => {
                require(marker.start <= marker.end, "a bad marker")?;
                self.markers.push(Marker { kind: escape(&marker.kind), labels: escaped(&marker.labels), ..marker });
            }
            Entry::JavaName { function, name: JavaName { class, name, descriptor } } => {
                require(exists(function, self.functions.len()), "an unknown function")?;
                let [class, name, descriptor] = [class, name, descriptor].map(|part| escape(&part));
                self.java_names.insert(function, JavaName { class, name, descriptor });
            }
            Entry::BytecodeSize { function, size } => {
                require(exists(function, self.functions.len()), "an unknown function")?;
                self.bytecode_sizes.insert(function, size);
            }
            Entry::OwnPackages(packages) => self.own_packages.extend(packages.iter().map(|it| escape(it))),
            Entry::BuildId { code, id } => {
                require(exists(code, self.codes.len()), "unknown code")?;
                self.build_ids.insert(code, id);
            }
            Entry::LinesOnlyAtSafepoints(code) => {
                require(exists(code, self.codes.len()), "unknown code")?;
                self.lines_only_at_safepoints.insert(code);
            }
            Entry::Event(event) => {
                self.event = Some(EventType { name: escape(&event.name), unit: escape(&event.unit) })
            }
            Entry::Thread(thread) => self.threads.push(Thread { name: escape(&thread.name), ..thread }),
            Entry::Function(Function { name, parameters, library }) => {
                let name = if name.is_empty() { UNKNOWN.into() } else { escape(&name) };
                self.has_location.push(false);
                self.functions.push(Function { name, parameters: escape(&parameters), library: escape(&library) });
            }
            Entry::Line(line) => {
                require(exists(line.function, self.functions.len()), "an unknown function")?;
                self.lines.push(Line { file: escape(&line.file), ..line });
            }
            Entry::Code(code) => self.codes.push(Code { name: escape(&code.name), ..code }),
            Entry::Location(location) => {
                require(location.code.is_none_or(|code| exists(code, self.codes.len())), "unknown code")?;
                require(!location.frames.is_empty() && location.frames.iter().all(|it| self.knows(it)), "a bad frame")?;
                for function in location.frames.iter().map(|frame| frame.function as usize) {
                    if !std::mem::replace(&mut self.has_location[function], true) {
                        *self.functions_by_name.entry(self.functions[function].name.clone()).or_default() += 1;
                    }
                }
                self.locations.push(location);
            }
            Entry::CodeDetails(details) => {
                let CodeDetails { code, scopes, stretches, targets } = &details;
                require(exists(*code, self.codes.len()), "unknown code")?;
                let mut frames = scopes.iter().map(|(frame, _)| frame).chain(targets.iter().map(|(_, frame)| frame));
                require(frames.all(|frame| self.knows(frame)), "a bad frame")?;
                let is_tree = scopes.iter().enumerate().all(|(at, (_, outer))| outer.is_none_or(|it| exists(it, at)));
                let are_known = stretches.iter().all(|&(_, scope)| exists(scope, scopes.len()));
                require(is_tree && are_known && stretches.is_sorted_by_key(|&(end, _)| end), "a bad inline stack")?;
                self.code_details.insert(*code, details);
            }
            Entry::Jdk(Jdk { pid, version, library }) => {
                self.jdks.insert(pid, Jdk { pid, version: escape(&version), library: escape(&library) });
            }
            Entry::Stack(stack) => {
                require(stack.own.iter().all(|&id| exists(id, self.locations.len())), "an unknown location")?;
                require(self.stacks.accepts(&stack), "a bad stack")?;
                self.stacks.push(&stack);
            }
            Entry::Sample(sample) => self.add_sample(Sample { labels: self.context.labels, ..sample })?,
            Entry::Census(census) => {
                census.objects.iter().try_for_each(|object| self.check_site(object.thread, object.stack))?;
                let sum = census.objects.iter().try_fold(0_u64, |sum, object| sum.checked_add(object.weight));
                require(sum.is_some() && census.objects.iter().all(|it| it.age <= census.time), "a bad census")?;
                if let Some(earlier) = self.censuses.iter_mut().rfind(|it| it.pid == census.pid) {
                    earlier.sum_by_stack();
                }
                self.censuses.push(census);
            }
            Entry::Heartbeat(time) => self.cover(Some(time..time)),
            Entry::Lost(samples) => self.lost = Some(self.lost.unwrap_or(0).saturating_add(samples)),
            Entry::CpuTime { pid, nanoseconds } => {
                *self.cpu_time.entry(pid).or_default() += Duration::from_nanos(nanoseconds);
            }
            Entry::HiddenTime(time) => self.hidden_time = self.hidden_time.saturating_add(Duration::from_nanos(time)),
            Entry::Warning(warning) => self.warnings.push(escape(&warning)),
            Entry::KernelName { thread, name } => {
                require(exists(thread, self.threads.len()), "an unknown thread")?;
                self.kernel_names.insert(thread, escape(&name));
            }
        }
        Ok(())
    }

    fn check_site(&self, thread: ThreadId, stack: StackId) -> Result<(), &'static str> {
        require(exists(thread, self.threads.len()), "an unknown thread")?;
        require(stack != 0 && exists(stack, self.stacks.len()), "an unknown stack")
    }

    fn add_sample(&mut self, sample: Sample) -> Result<(), &'static str> {
        let Amount { samples, weight } = sample.amount;
        self.check_site(sample.thread, sample.stack)?;
        let fits = self.total.samples.checked_add(samples).and(self.total.weight.checked_add(weight)).is_some();
        require(fits && samples > 0 && weight > 0, "a bad count")?;
        self.total += sample.amount;
        self.cover(self.span(&sample));
        self.samples.push(sample);
        Ok(())
    }

    /// Each process's last.
    pub fn last_censuses(&self) -> impl Iterator<Item = &Census> {
        BTreeMap::from_iter(self.censuses.iter().map(|census| (census.pid, census))).into_values()
    }

    /// Call it once, after the last chunk. Each sample has the time of its object's allocation.
    pub(crate) fn add_samples_of_last_censuses(&mut self) -> Result<(), &'static str> {
        let mut labels_by_size = FxHashMap::default();
        for Census { time, objects, .. } in self.last_censuses().cloned().collect::<Vec<_>>() {
            for LiveObject { thread, stack, age, size, weight } in objects {
                let labels = *labels_by_size.entry(size).or_insert_with(|| {
                    self.label_sets.push(vec![Label::new(Label::BYTES, size)]);
                    self.label_sets.len() as LabelsId
                });
                let amount = Amount { samples: 1, weight };
                self.add_sample(Sample { thread, stack, time: Some(time - age), amount, labels })?;
            }
        }
        Ok(())
    }

    /// Takes over what a later chunk has beside its tables and samples.
    pub(crate) fn add_figures_of(&mut self, chunk: Self) {
        self.add_events(chunk.events);
        self.is_thinned |= chunk.is_thinned;
        (self.date, self.event) = (self.date.or(chunk.date), self.event.take().or(chunk.event));
        self.lost = self.lost.into_iter().chain(chunk.lost).reduce(u64::saturating_add);
        for (pid, time) in chunk.cpu_time {
            self.cpu_time.entry(pid).and_modify(|sum| *sum = sum.saturating_add(time)).or_insert(time);
        }
        self.hidden_time = self.hidden_time.saturating_add(chunk.hidden_time);
        // Each chunk repeats those that still hold.
        let new = Vec::from_iter(chunk.warnings.into_iter().filter(|warning| !self.warnings.contains(warning)));
        self.warnings.extend(new.into_iter().take(Self::MAX_WARNINGS.saturating_sub(self.warnings.len())));
        self.jdks.extend(chunk.jdks);
        self.own_packages.extend(chunk.own_packages);
        self.markers.extend(chunk.markers);
        self.cover(chunk.times.map(|times| *times.start()..*times.end()));
    }

    pub(crate) fn add_events(&mut self, events: Vec<RecordedEvent>) {
        for event in events {
            if self.events.iter().all(|known| known.name != event.name) {
                self.events.push(event);
            }
        }
    }

    fn cover(&mut self, span: Option<Range<u64>>) {
        if let Some(Range { start, end }) = span {
            let (first, last) = self.times.take().map_or((start, end), RangeInclusive::into_inner);
            self.times = Some(first.min(start)..=last.max(end));
        }
    }

    fn knows(&self, frame: &Frame) -> bool {
        (frame.function as usize) < self.functions.len() && frame.line.is_none_or(|it| (it as usize) < self.lines.len())
    }

    pub fn is_by_wall_clock(&self) -> bool {
        self.event.as_ref().is_some_and(|event| event.name == EventType::WALL)
    }

    pub fn is_of_holders(&self) -> bool {
        self.event.as_ref().is_some_and(|event| event.name == EventType::HOLDERS)
    }

    /// Whether the stack has a placeholder instead of the frames of a lock's holder.
    pub fn lacks_holder(&self, stack: StackId) -> bool {
        let name = self.frames(stack).next().map(|frame| &*self.function(frame.function).name);
        matches!(name, Some(HANDED_OVER | NO_SINGLE_OWNER | HOLDER_NOT_SAMPLED))
    }

    /// By the wall clock a sample stands for the time up to its own, which for a wait can be long. Any other is a moment.
    pub fn span(&self, sample: &Sample) -> Option<Range<u64>> {
        self.span_if(self.is_by_wall_clock() && !self.is_thinned, sample)
    }

    fn span_if(&self, is_by_wall_clock: bool, sample: &Sample) -> Option<Range<u64>> {
        let length = if is_by_wall_clock { sample.amount.weight / self.thread_count(sample) } else { 0 };
        sample.time.map(|end| end.saturating_sub(length)..end)
    }

    /// The part of a sample that is within these times.
    pub(crate) fn clip(&self, sample: &Sample, times: &RangeInclusive<u64>) -> Option<Sample> {
        let (first, last) = (*times.start(), *times.end());
        match self.span(sample) {
            Some(span) if span.start < first || span.end > last => {
                let (start, end) = (span.start.max(first), span.end.min(last));
                let weight = end.checked_sub(start).filter(|&length| length > 0)? * self.thread_count(sample);
                let amount = Amount { samples: sample.amount.samples_within(weight).max(1), weight };
                Some(Sample { time: Some(end), amount, ..*sample })
            }
            _ => Some(*sample),
        }
    }

    /// How many nanoseconds of a span were recorded.
    pub fn recorded_time(&self, span: Range<u64>) -> u64 {
        let missing = self.gaps.iter().map(|gap| gap.end.min(span.end).saturating_sub(gap.start.max(span.start)));
        missing.fold(span.end.saturating_sub(span.start), u64::saturating_sub)
    }

    /// How many threads it stands for: the virtual threads of a subset, or a lock's waiters.
    pub fn thread_count(&self, sample: &Sample) -> u64 {
        let label = self.labels(sample).iter().find(|label| label.key == Label::THREADS);
        label.and_then(|label| label.value.parse().ok()).unwrap_or(1).max(1)
    }

    /// Whether its samples' weights are nanoseconds.
    pub fn weighs_time(&self) -> bool {
        self.event.as_ref().is_some_and(|event| event.unit == EventType::NANOSECONDS)
    }

    pub fn weighs_bytes(&self) -> bool {
        self.event.as_ref().is_some_and(|event| event.unit == EventType::BYTES)
    }

    /// Whether its bytes are those that are still held, and not all that were allocated.
    pub fn is_of_held_bytes(&self) -> bool {
        self.event.as_ref().is_some_and(|event| [EventType::LIVE, EventType::NATIVE_LIVE].contains(&&*event.name))
    }

    /// Whether its bytes are on the Java heap, so that each stack ends in a class.
    pub fn has_classes(&self) -> bool {
        self.event.as_ref().is_some_and(|event| [EventType::ALLOC, EventType::LIVE].contains(&&*event.name))
    }

    /// The bytes of the one object or block that was sampled.
    pub fn object_size(&self, sample: &Sample) -> Option<u64> {
        self.labels(sample).iter().find(|label| label.key == Label::BYTES)?.value.parse().ok()
    }

    /// A time on the samples' clock, in nanoseconds after the first sample.
    pub fn since_start(&self, time: u64) -> u64 {
        self.times.as_ref().map_or(0, |times| time.saturating_sub(*times.start()))
    }

    pub fn labels(&self, sample: &Sample) -> &[Label] {
        sample.labels.checked_sub(1).map_or(&[], |index| &self.label_sets[index as usize])
    }

    /// Of all its processes, if it is known.
    pub fn total_cpu_time(&self) -> Option<Duration> {
        self.cpu_time.values().copied().reduce(Duration::saturating_add)
    }

    /// Innermost first.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = &Frame> {
        self.stacks.locations(stack).flat_map(|location| self.locations[location as usize].frames.iter().rev())
    }

    /// The same without an allocated class, so the first is the frame that has the sample as its own.
    pub fn code_frames(&self, stack: StackId) -> impl Iterator<Item = &Frame> {
        self.frames(stack).skip_while(|frame| frame.kind == Kind::Class && self.has_classes())
    }

    /// The location of that frame.
    pub fn sampled_location(&self, stack: StackId) -> Option<LocationId> {
        self.stacks.locations(stack).find(|&id| self.locations[id as usize].frames[0].kind != Kind::Class)
    }

    pub fn is_running(&self, stack: StackId) -> bool {
        self.frames(stack).next().is_none_or(|frame| !frame.kind.is_wait())
    }

    pub fn is_asleep(&self, stack: StackId) -> bool {
        self.frames(stack).next().is_some_and(|frame| frame.kind == Kind::Sleep)
    }

    pub fn kernel_name(&self, id: ThreadId) -> &str {
        self.kernel_names.get(&id).unwrap_or(&self.threads[id as usize].name)
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id as usize]
    }

    /// The function's bare name, unless another function on a stack has it too.
    pub fn label(&self, id: FunctionId) -> String {
        let function = self.function(id);
        let with_its_name = self.functions_by_name.get(&function.name).copied().unwrap_or(0);
        function.label(with_its_name != u32::from(self.has_location[id as usize]))
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn exists(id: u32, count: usize) -> bool {
    (id as usize) < count
}

fn escaped(labels: &[Label]) -> Vec<Label> {
    labels.iter().map(|label| Label { key: escape(&label.key), value: escape(&label.value) }).collect()
}
