//! Turns the records in one JVM's ring into the events of a recording.

use super::maps::code_mappings;
use super::memory::AllocationSource;
use super::set::NumberedEvent;
use super::timed_threads::TimedThreads;
use super::weights::Weights;
use profile::{Amount, EventId, HANDED_OVER, HOLDER_NOT_SAMPLED, NO_SINGLE_OWNER, NOT_SAMPLED};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use symbolize::event::{self, Census, Event, Mapping, ParkedFrames, Position, Sample, Snapshot, Task, TimedEvent};
use wire::code::text::from_modified_utf8;
use wire::format::recorder::TimerOrder;
use wire::format::samples::{Allocator, Body, Contention, Frames, Holder, NAME_SIZE, Record, Ticks};
use wire::os::clock::monotonic_nanos;
use wire::os::process::Process;
use wire::os::ring::{Loss, Ring};
use wire::unwind::{NATIVE, Registers};

/// Days of a thread's sleep. A JVM that claims more for one record is not to be believed.
const MAX_TICKS: Ticks = Ticks { samples: 1 << 32, nanoseconds: 1 << 48 };
/// No thread has this id. It keeps the process known while threads come and go, and has the time without samples.
pub const NO_THREAD: u32 = 0;
/// Only a timer tells when threads end. Without one, all are forgotten after so many nanoseconds.
const THREAD_LIFETIME: u64 = 10_000_000_000;

/// An event that the timer samples, and what that asks of it.
#[derive(Clone, Copy)]
pub struct Source {
    pub event: EventId,
    pub order: TimerOrder,
    /// As [`Sample::other_sampler`].
    pub other_sampler: Option<&'static str>,
}

/// One timer serves both: the wall clock's running threads are the CPU clock's.
#[derive(Clone, Copy)]
pub struct Sources {
    pub cpu: Option<Source>,
    pub wall: Option<Source>,
    /// It comes with the wall clock.
    pub holders: Option<EventId>,
    /// For each allocator.
    pub memory: [Option<AllocationSource>; 2],
}

/// One JVM's ring, and what has been read from it.
pub struct JvmRing {
    pub pid: u32,
    /// It is in no PID namespace of its own.
    pub shares_ids: bool,
    pub sources: Sources,
    pub timer: Option<TimerOrder>,
    ring: Ring,
    weights: Weights,
    names: FxHashMap<u32, [u8; NAME_SIZE]>,
    /// Each with the digest of its library's headers.
    mappings: Vec<(Vec<u8>, Mapping)>,
    latest: u64,
    threads_forgotten_at: u64,
    /// Those of memory and of holders that have been read. They know their numbers at once.
    numbered: Vec<NumberedEvent>,
}

/// A running thread's sample, taken at another interval, as one of this interval. What is left over counts as a whole
/// sample or as none by chance, so that no regular program is favoured.
fn resampled(sample: &Sample, interval: u64) -> Option<Box<Sample>> {
    let samples = (sample.amount.weight + FxBuildHasher.hash_one(sample.time) % interval) / interval;
    let amount = Amount { samples, weight: samples * interval };
    (samples > 0).then(|| Box::new(Sample { amount, ..sample.clone() }))
}

fn text(name: &[u8]) -> String {
    from_modified_utf8(name).into_owned()
}

fn owned(holder: Holder) -> event::Holder {
    match holder {
        Holder::Waiting => event::Holder::Waiting,
        Holder::Running => event::Holder::Running,
        Holder::HandedOver => event::Holder::Missing(HANDED_OVER),
        Holder::Shared => event::Holder::Missing(NO_SINGLE_OWNER),
        Holder::Unknown => event::Holder::Missing(HOLDER_NOT_SAMPLED),
        Holder::Unmounted { state, heap } => event::Holder::Unmounted(ParkedFrames { state, heap: heap.into() }),
    }
}

impl JvmRing {
    pub fn new(process: &Process, ring: Ring, sources: Sources, timer: Option<TimerOrder>) -> Self {
        let (pid, shares_ids) = (process.pid, process.inner_pid() == process.pid);
        let (weights, names, mappings, latest, threads_forgotten_at, numbered) = Default::default();
        Self { pid, shares_ids, sources, timer, ring, weights, names, mappings, latest, threads_forgotten_at, numbered }
    }

    /// Takes the last events, which end the process.
    pub fn close(mut self, followed_jvms: &FxHashSet<u32>, timed: &mut TimedThreads, events: &mut Vec<NumberedEvent>) {
        self.take_events(followed_jvms, timed, events);
        let (mut last, now) = (Vec::new(), monotonic_nanos().max(self.latest));
        self.forget_threads(self.latest, &mut last);
        last.push((now, Event::Exit(Task { pid: self.pid, tid: NO_THREAD })));
        self.assign_to_events(last, followed_jvms, events);
        timed.end_jvm(self.pid, now);
    }

    fn forget_threads(&mut self, time: u64, events: &mut Vec<TimedEvent>) {
        events.extend(self.names.drain().map(|(tid, _)| (time, Event::Exit(Task { pid: self.pid, tid }))));
        self.threads_forgotten_at = time;
    }

    pub fn take_events(
        &mut self,
        followed_jvms: &FxHashSet<u32>,
        timed: &mut TimedThreads,
        events: &mut Vec<NumberedEvent>,
    ) {
        let read = self.read(timed);
        self.assign_to_events(read, followed_jvms, events);
        events.append(&mut self.numbered);
        let lost = self.ring.take_lost(Loss::Holder);
        events.extend(self.sources.holders.filter(|_| lost > 0).map(|event| (0, (event, Event::Lost(lost)))));
        for (allocator, source) in Allocator::ALL.into_iter().zip(self.sources.memory) {
            let lost = self.ring.take_lost(allocator.loss());
            let of_source = source.filter(|_| lost > 0).into_iter().flat_map(|source| source.events());
            events.extend(of_source.map(|event| (0, (event, Event::Lost(lost)))));
        }
    }

    /// A running thread's sample counts for both clocks. Any other event is the wall clock's, if there is one.
    fn assign_to_events(
        &mut self,
        read: Vec<TimedEvent>,
        followed_jvms: &FxHashSet<u32>,
        numbered: &mut Vec<NumberedEvent>,
    ) {
        let Sources { cpu, wall, .. } = self.sources;
        // Without a timer, none of them belongs to one event.
        let rest = wall.or(cpu).map_or(0, |source| source.event);
        let is_followed = followed_jvms.contains(&self.pid);
        // A sampler whose samples fell short may have missed other things too.
        let is_trusted = is_followed && cpu.is_none();
        let (interval, running_interval) =
            self.timer.map_or((1, 1), |it| (it.interval.get(), it.running_interval.get()));
        // Otherwise the wall clock takes a running thread's sample as it is.
        let needs_copy = cpu.is_some() || interval != running_interval;
        for (time, event) in read {
            match event {
                Event::Sample(mut sample) if needs_copy && matches!(sample.position, Position::Stack { .. }) => {
                    if let Some(wall) = wall {
                        let copy = if interval == running_interval {
                            Some(sample.clone())
                        } else {
                            resampled(&sample, interval)
                        };
                        numbered.extend(copy.map(|copy| (time, (wall.event, Event::Sample(copy)))));
                    }
                    if let Some(cpu) = cpu {
                        sample.other_sampler = cpu.other_sampler;
                        numbered.push((time, (cpu.event, Event::Sample(sample))));
                    }
                }
                Event::Map { .. } if is_trusted => {}
                Event::Name { task, .. } if is_trusted && self.shares_ids && task.tid != NO_THREAD => {}
                Event::Exit(task) if is_followed && self.shares_ids && task.tid != NO_THREAD => {}
                event => numbered.push((time, (rest, event))),
            }
        }
        let [lost_running, lost_waiting] = [Loss::Running, Loss::Waiting].map(|kind| self.ring.take_lost(kind));
        if lost_running > 0 {
            self.weights.forget_debts();
        }
        let lost_by_wall = lost_waiting.saturating_add(lost_running.saturating_mul(running_interval) / interval);
        for (source, lost) in [(cpu, lost_running), (wall, lost_by_wall)] {
            numbered.extend(source.filter(|_| lost > 0).map(|source| (0, (source.event, Event::Lost(lost)))));
        }
    }

    /// One ring's worth at most, however fast the JVM refills it.
    fn read(&mut self, timed: &mut TimedThreads) -> Vec<TimedEvent> {
        let (mut bytes, mut size, mut events) = (Vec::new(), 0, Vec::new());
        while size < self.ring.capacity() && self.ring.pop(&mut bytes) {
            size += bytes.len().max(1);
            Record::decode(&bytes).inspect(|&record| self.add(record, timed, &mut events));
        }
        events
    }

    fn add(&mut self, Record { time, tid, body }: Record, timed: &mut TimedThreads, events: &mut Vec<TimedEvent>) {
        let Some(processor) = NATIVE else { return };
        let task = Task { pid: self.pid, tid };
        self.latest = self.latest.max(time);
        let sample = |ticks: Ticks, position| {
            let (samples, weight) =
                (ticks.samples.clamp(1, MAX_TICKS.samples), ticks.nanoseconds.clamp(1, MAX_TICKS.nanoseconds));
            (time, Event::Sample(Box::new(Sample::new(task, Some(time), Amount { samples, weight }, position))))
        };
        let snapshot = |registers, Frames { stack, heap }| Snapshot {
            registers,
            stack: stack.into(),
            is_cut_off: false,
            heap_frames: heap.into(),
        };
        match body {
            Body::Running { mut ticks, cpu_time, name, context, locks, frames } => {
                // The record that said so may have found the ring full.
                timed.start(task, time);
                // The exact time includes that in the kernel.
                if self.timer.is_some_and(|order| order.counts_system_time) {
                    ticks.nanoseconds = self.weights.weigh(tid, ticks.nanoseconds.min(MAX_TICKS.nanoseconds), cpu_time);
                }
                self.name(task, name, time, events);
                let user = snapshot(processor.registers_from_signal(context), frames);
                let mut running = sample(ticks, Position::Stack { kernel: Vec::new(), user: Some(user) });
                if let (_, Event::Sample(sample)) = &mut running {
                    sample.held_locks.extend(locks.iter().copied().map(u64::from_ne_bytes));
                }
                events.push(running);
            }
            Body::Waiting { ticks, is_in_pause, name, sp, pc, java, frames } => {
                self.name(task, name, time, events);
                let mut registers = Registers::at(pc);
                registers.set(processor.stack_pointer(), Some(sp));
                let user = snapshot(registers, frames);
                events.push(sample(ticks, Position::Waiting { user, java, is_in_pause }));
            }
            Body::StillWaiting { ticks, is_in_pause } => {
                events.push(sample(ticks, Position::StillWaiting { is_in_pause }))
            }
            Body::Runnable { ticks, has_woken } => {
                self.names.entry(tid).or_default();
                events.push(sample(ticks, Position::Runnable { has_woken }));
            }
            Body::Awaits { class } => {
                events.push((time, Event::Awaits { task, time: time.saturating_add(1), class: text(class) }));
            }
            Body::Parked { ticks, threads, state, class, heap } => {
                let (frames, lock) =
                    (ParkedFrames { state, heap: heap.into() }, (!class.is_empty()).then(|| text(class)));
                events.push(sample(ticks, Position::Parked { frames, threads, lock }));
            }
            Body::Contended { contention: Contention { lock, waiters, nanoseconds, class }, holder } => {
                let interval = self.timer.map_or(1, |order| order.interval.get());
                let position = Position::Holding { lock, class: text(class), waiters, holder: owned(holder) };
                let (_, sample) = sample(Ticks::of(nanoseconds.saturating_mul(waiters), interval), position);
                self.numbered.extend(self.sources.holders.map(|event| (time, (event, sample))));
            }
            Body::Timed { cpu_time } => {
                timed.start(task, time);
                self.weights.start(tid, cpu_time);
            }
            Body::LeftJava { cpu_time } => self.weights.end(tid, Some(cpu_time)),
            Body::Stopped => timed.end_jvm(self.pid, time),
            Body::Exit => {
                self.weights.end(tid, None);
                timed.end(task, time);
                events.extend(self.names.remove(&tid).map(|_| (time, Event::Exit(task))));
            }
            Body::Allocated { allocation, class, name, context, frames } => {
                self.name(task, name, time, events);
                let user = snapshot(processor.registers_from_signal(context), frames);
                let source = self.sources.memory[allocation.allocator as usize];
                let sample = source.and_then(|source| source.sample(task, time, allocation, class, user));
                self.numbered.extend(sample.map(|sample| (time, sample)));
            }
            Body::Census { allocator, examined_until, least_weight, ids } => {
                let (examined_until, ids) = (
                    Some(examined_until).filter(|&time| time != 0),
                    ids.iter().copied().map(u64::from_ne_bytes).collect(),
                );
                let census = Census { pid: self.pid, time, examined_until, least_weight, ids };
                let census = self.sources.memory[allocator as usize].and_then(|source| source.census(census));
                self.numbered.extend(census.map(|census| (time, census)));
            }
            Body::Heartbeat => {
                events.push((time, Event::Heartbeat(time)));
                if self.timer.is_none() && time.saturating_sub(self.threads_forgotten_at) > THREAD_LIFETIME {
                    self.forget_threads(time, events);
                }
            }
            Body::Mappings { since, lines } => {
                let mapping = |line: &[u8]| {
                    let (digest, rest) = line.split_at(memchr::memchr(b' ', line)?);
                    Some((digest.into(), code_mappings(&rest[1..], Some(since..time)).next()?))
                };
                self.map(lines.split(|&byte| byte == b'\n').filter_map(mapping).collect(), since, time, events);
            }
        }
    }

    fn name(&mut self, task: Task, name: &[u8; NAME_SIZE], time: u64, events: &mut Vec<TimedEvent>) {
        let before = self.names.insert(task.tid, *name).filter(|before| before[0] != 0);
        if before != Some(*name) {
            let name = String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into();
            // Its first name may be much older than its first sample.
            events.extend([Event::Time(before.map_or(0, |_| time)), Event::Name { task, name }].map(|it| (time, it)));
        }
    }

    /// The new ones among `mappings` came between the two times.
    fn map(&mut self, mappings: Vec<(Vec<u8>, Mapping)>, since: u64, until: u64, events: &mut Vec<TimedEvent>) {
        let pid = self.pid;
        if self.mappings.is_empty() {
            events.push((until, Event::Name { task: Task { pid, tid: NO_THREAD }, name: NOT_SAMPLED.into() }));
        }
        let is_known = |(digest, new): &&(_, _)| self.mappings.iter().any(|it| it.0 == *digest && it.1.is_same_as(new));
        for (_, mapping) in mappings.iter().filter(|new| !is_known(new)).cloned() {
            let overlaps =
                |(_, old): &(_, Mapping)| old.file.is_some() && old.start < mapping.end && mapping.start < old.end;
            let from = if self.mappings.is_empty() {
                until
            } else if self.mappings.iter().any(overlaps) {
                // Nothing tells which of the two libraries a sample in between is in.
                events.push((since, Event::Map { pid, mapping: Mapping { file: None, ..mapping } }));
                until
            } else {
                since
            };
            events.push((from, Event::Map { pid, mapping }));
        }
        self.mappings = mappings;
    }
}
