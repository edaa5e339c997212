//! The samples that the agents take. Each JVM has one ring for all of them.

use super::maps::code_mappings;
use super::set::NumberedEvent;
use super::timed_threads::TimedThreads;
use super::weights::Weights;
use anyhow::{Context, Result};
use profile::{Amount, EventId, NOT_SAMPLED};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::os::fd::OwnedFd;
use symbolize::event::{Event, Mapping, Position, Sample, Snapshot, Task, TimedEvent};
use wire::format::recorder::{Clock, TimerOrder};
use wire::format::timer::{Body, Frames, NAME_SIZE, Record, Ticks};
use wire::os::clock::monotonic_nanos;
use wire::os::process::Process;
use wire::os::ring::Ring;
use wire::unwind::{NATIVE, Registers};

const RING_FOR_EACH_CPU: usize = 4 << 20;
const MIN_RING: usize = 16 << 20;
const MAX_RING: usize = 64 << 20;
/// Days of a thread's sleep. A JVM that claims more for one record is not to be believed.
const MAX_TICKS: Ticks = Ticks { samples: 1 << 32, nanoseconds: 1 << 48 };
/// No thread has this id. It keeps the process known while threads come and go, and has the time without samples.
pub const NO_THREAD: u32 = 0;

/// An event that the agent samples, and what that asks of it.
#[derive(Clone, Copy)]
pub struct Source {
    pub event: EventId,
    pub order: TimerOrder,
    /// As [`Sample::other_sampler`].
    pub other_sampler: Option<&'static str>,
}

/// One timer serves both: the wall clock's running threads are the CPU clock's.
#[derive(Clone, Copy)]
struct Sources {
    cpu: Option<Source>,
    wall: Option<Source>,
}

pub struct Rings {
    /// What every JVM's timer serves from its start.
    sources: Sources,
    /// What it may come to serve.
    standby: Option<Source>,
    size: usize,
    jvms: Vec<JvmRing>,
    /// Those that have been read out of turn.
    events: Vec<NumberedEvent>,
    /// The JVMs whose mappings and threads another sampler follows. It has their exact times, where a ring only polls.
    pub followed_jvms: FxHashSet<u32>,
    pub timed: TimedThreads,
}

/// One JVM's ring, and what has been read from it.
struct JvmRing {
    pid: u32,
    /// It is in no PID namespace of its own.
    shares_ids: bool,
    sources: Sources,
    order: TimerOrder,
    ring: Ring,
    weights: Weights,
    names: FxHashMap<u32, [u8; NAME_SIZE]>,
    /// Each with the digest of its library's headers.
    mappings: Vec<(Vec<u8>, Mapping)>,
    latest: u64,
}

impl Rings {
    pub fn new(sources: &[Source], standby: Option<Source>, cpus: usize) -> Self {
        let of = |clock| sources.iter().copied().find(|source| source.order.clock == clock);
        let (jvms, events, followed_jvms, timed) = Default::default();
        let (sources, size) = (Sources { cpu: of(Clock::Cpu), wall: of(Clock::Wall) }, cpus * RING_FOR_EACH_CPU);
        Self { sources, standby, size: size.clamp(MIN_RING, MAX_RING), jvms, events, followed_jvms, timed }
    }

    /// What to ask of a JVM's agent, and the memory for its samples. `None` if it is to take none.
    pub fn open(&mut self, process: &Process) -> Result<Option<(TimerOrder, OwnedFd)>> {
        self.open_for(process, self.sources)
    }

    /// From now on this JVM's timer serves the standby's event too. Returns the same as `open`, if it has no timer yet.
    pub fn take_over(&mut self, process: &Process) -> Result<Option<(TimerOrder, OwnedFd)>> {
        let (pid, sources) = (process.pid, Sources { cpu: self.standby, ..self.sources });
        let order = match self.jvms.iter_mut().find(|jvm| jvm.pid == pid) {
            Some(jvm) => {
                jvm.take_events(&self.followed_jvms, &mut self.timed, &mut self.events);
                jvm.sources = sources;
                None
            }
            None => self.open_for(process, sources)?,
        };
        self.timed.count_from(pid, monotonic_nanos());
        Ok(order)
    }

    fn open_for(&mut self, process: &Process, sources: Sources) -> Result<Option<(TimerOrder, OwnedFd)>> {
        let Some(Source { mut order, .. }) = sources.wall.or(sources.cpu) else { return Ok(None) };
        sources.cpu.or(self.standby).inspect(|cpu| order.running_interval = cpu.order.running_interval);
        let (ring, memory) = Ring::create(self.size).context("cannot make memory for the samples")?;
        let (pid, shares_ids, (weights, names, mappings)) =
            (process.pid, process.inner_pid() == process.pid, Default::default());
        self.jvms.push(JvmRing { pid, shares_ids, sources, order, ring, weights, names, mappings, latest: 0 });
        self.standby.inspect(|_| self.timed.add_jvm(pid, shares_ids));
        Ok(Some((order, memory)))
    }

    /// That JVM's agent has hung up.
    pub fn close(&mut self, pid: u32) {
        for mut jvm in self.jvms.extract_if(.., |jvm| jvm.pid == pid) {
            let mut last = jvm.read(&mut self.timed);
            let (exit, now) = (|tid| Event::Exit(Task { pid, tid }), monotonic_nanos().max(jvm.latest));
            last.extend(jvm.names.keys().map(|&tid| (jvm.latest, exit(tid))).chain([(now, exit(NO_THREAD))]));
            jvm.assign_to_events(last, &self.followed_jvms, &mut self.events);
            self.timed.end_jvm(pid, now);
        }
    }

    /// Appends the events since the last call, in any order.
    pub fn take_events(&mut self, events: &mut Vec<NumberedEvent>) {
        events.append(&mut self.events);
        self.jvms.iter_mut().for_each(|jvm| jvm.take_events(&self.followed_jvms, &mut self.timed, events));
    }
}

/// A running thread's sample, taken at another interval, as one of this interval. What is left over counts as a whole
/// sample or as none by chance, so that no regular program is favoured.
fn resampled(sample: &Sample, interval: u64) -> Option<Box<Sample>> {
    let samples = (sample.amount.weight + FxBuildHasher.hash_one(sample.time) % interval) / interval;
    let amount = Amount { samples, weight: samples * interval };
    (samples > 0).then(|| Box::new(Sample { amount, ..sample.clone() }))
}

impl JvmRing {
    fn take_events(
        &mut self,
        followed_jvms: &FxHashSet<u32>,
        timed: &mut TimedThreads,
        events: &mut Vec<NumberedEvent>,
    ) {
        let read = self.read(timed);
        self.assign_to_events(read, followed_jvms, events);
    }

    /// A running thread's sample counts for both clocks. Any other event is the wall clock's, if there is one.
    fn assign_to_events(
        &mut self,
        read: Vec<TimedEvent>,
        followed_jvms: &FxHashSet<u32>,
        numbered: &mut Vec<NumberedEvent>,
    ) {
        let Sources { cpu, wall } = self.sources;
        let Some(rest) = wall.or(cpu).map(|source| source.event) else { return };
        let is_followed = followed_jvms.contains(&self.pid);
        // A sampler whose samples fell short may have missed other things too.
        let is_trusted = is_followed && cpu.is_none();
        let (interval, running_interval) = (self.order.interval.get(), self.order.running_interval.get());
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
        let [lost_running, lost_waiting] = self.ring.take_lost();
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
            Body::Running { mut ticks, cpu_time, name, context, frames } => {
                // The record that said so may have found the ring full.
                timed.start(task, time);
                // The exact time includes that in the kernel.
                if self.order.counts_system_time {
                    ticks.nanoseconds = self.weights.weigh(tid, ticks.nanoseconds.min(MAX_TICKS.nanoseconds), cpu_time);
                }
                self.name(task, name, time, events);
                let user = snapshot(processor.registers_from_signal(context), frames);
                events.push(sample(ticks, Position::Stack { kernel: Vec::new(), user: Some(user) }));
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
