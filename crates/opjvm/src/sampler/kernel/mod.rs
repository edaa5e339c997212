//! Samples through `perf_event_open`, with no other program and nothing running in the JVM's threads.
//!
//! Each thread that exists at the start gets an event for each CPU that it may run on, which its later threads and processes inherit.

mod buffer;
mod counters;
mod reader;

use super::driver::{Driver, Sampler, SamplerFiles, Settings, refuse_wall};
use super::machine::{Access, Machine};
use super::maps::code_mappings;
use super::memory;
use super::perf_event::{self, Counter};
use crate::problem::Problem;
use anyhow::{Context, Result};
use buffer::Buffer;
use byteorder::NativeEndian;
use linux_perf_event_reader::{Endianness, PerfEventAttr, RecordParseInfo};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use profile::EventType;
use reader::Reader;
use rustc_hash::FxHashSet;
use rustix::process::{Resource, getrlimit};
use std::fs::{self, File};
use std::io;
use std::sync::Arc;
use symbolize::event::{Event, Task, TimedEvent};
use wire::os::processes::numbers_in;
use wire::unwind::NATIVE;

pub const DRIVER: Driver = Driver { name: "kernel", raw: None, may_know: knows, version: || None, prepare };

/// A buffer holds at least so many samples, each of which takes the whole size of its stack copy.
const MIN_SAMPLES_IN_BUFFER: u64 = 8;
/// And if it may be that large, those of this fraction of a second.
const BUFFERS_A_SECOND: u64 = 10;
/// For all else that a recording opens.
const SPARE_DESCRIPTORS: u64 = 512;
/// A thread that starts while the others get their events may have inherited none, so they are listed again.
const MAX_LISTINGS: usize = 4;
/// The budget where the timer can take over. Each CPU adds a microsecond to the start of every thread, which takes 35
/// without us, and each event takes 1.6 kB of the kernel's memory.
const MAX_CPUS: usize = 32;
const MAX_EVENTS: usize = 16_384;

struct Kernel {
    event: EventType,
    attributes: perf_event_attr,
    frequency: u32,
    buffers: Arc<[Buffer]>,
    events: Vec<File>,
    /// What happened before the sampling began.
    history: Vec<Event>,
    reader: Option<Reader>,
    /// Of all the processes that it samples.
    threads: usize,
    complete_until: u64,
}

pub fn knows(event: &str) -> bool {
    counters::find(event).is_some()
}

/// With the agent's, for a message.
pub fn known_events() -> String {
    format!("cpu, wall, {}, all, {}", memory::EVENTS.as_flattened().join(", "), counters::names())
}

fn prepare(machine: &Machine, settings: &Settings) -> Result<Box<dyn Sampler>, Problem> {
    refuse_wall("the kernel", settings)?;
    let name = &settings.event;
    let (event, counter) = counters::find(name).ok_or_else(|| {
        Problem::new(format!("the kernel sampler knows no event {name}"), format!("give {}", known_events()))
    })?;
    let refusal = |cause: &dyn std::fmt::Display, cure: &str| {
        Problem::new(format!("the kernel sampler cannot sample {name} here ({cause})"), cure)
    };
    let sees_kernel = machine.access == Access::KernelToo;
    if let Some(Problem { cause, cure }) = machine.restriction()
        && (machine.access == Access::Denied || counters::is_in_kernel(counter))
    {
        return Err(refusal(&cause, &cure));
    }
    if counters::is_hardware(counter) && !machine.has_counters() {
        let cure = "turn on the hypervisor's virtual PMU, or use --event cpu";
        return Err(refusal(&"this machine has no hardware counters, like most virtual machines", cure));
    }
    let (cpus, threads) = (settings.cpus.len(), settings.threads.unwrap_or(1));
    if cpus == 0 {
        return Err(refusal(&"the program's CPUs cannot be listed", "use --profiler timer"));
    }
    if settings.has_standby && (cpus > MAX_CPUS || threads * cpus > MAX_EVENTS) {
        return Err(Problem::new(
            format!("the kernel sampler would cost each thread too much, with {cpus} CPUs and {threads} threads"),
            "give --profiler kernel to have it all the same",
        ));
    }
    if getrlimit(Resource::Nofile)
        .maximum
        .is_some_and(|limit| ((threads + 1) * cpus) as u64 + SPARE_DESCRIPTORS > limit)
    {
        return Err(refusal(
            &format!("{threads} threads on {cpus} CPUs need too many descriptors"),
            "raise `ulimit -Hn`",
        ));
    }
    let frequency = machine.allowed_frequency(settings.frequency);
    let wanted = (u64::from(frequency) * Machine::MAX_STACK_COPY / BUFFERS_A_SECOND).next_power_of_two();
    let buffer_size = machine.buffer_size(cpus).min(wanted.max(2 * Machine::MIN_BUFFER));
    let stack_copy = Machine::MAX_STACK_COPY.min(buffer_size / MIN_SAMPLES_IN_BUFFER);
    let attributes = attributes(counter, sees_kernel, frequency, stack_copy, settings.threads.is_none());
    let mut trial = attributes;
    trial.set_disabled(1);
    perf_event::open(&trial, 0, settings.cpus.first().copied())
        .map_err(|cause| refusal(&cause, "this processor or kernel lacks it, so give another --event or --profiler"))?;
    let buffers = settings.cpus.iter().map(|&cpu| Buffer::new(cpu, buffer_size)).collect::<io::Result<_>>();
    let cure = if machine.limits_buffers() { "raise `ulimit -l`" } else { "free some memory, or lower --frequency" };
    let buffers = buffers.map_err(|cause| refusal(&format!("no memory for its buffers: {cause}"), cure))?;
    Ok(Box::new(Kernel {
        event,
        attributes,
        frequency,
        buffers,
        events: Vec::new(),
        history: Vec::new(),
        reader: None,
        threads,
        complete_until: 0,
    }))
}

fn attributes(
    counter: Counter,
    sees_kernel: bool,
    frequency: u32,
    stack_copy: u64,
    from_exec: bool,
) -> perf_event_attr {
    let mut event = counter.attributes(sees_kernel);
    event.set_freq(1);
    event.sample_freq = frequency.into();
    let fields = sys::PERF_SAMPLE_IP | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_ID;
    event.sample_type = u64::from(fields | sys::PERF_SAMPLE_PERIOD);
    if sees_kernel {
        event.sample_type |= u64::from(sys::PERF_SAMPLE_CALLCHAIN);
    }
    if let Some(processor) = NATIVE {
        event.sample_type |= u64::from(sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER);
        (event.sample_regs_user, event.sample_stack_user) = (processor.perf_register_mask(), stack_copy as u32);
        event.set_exclude_callchain_user(1);
    }
    event.set_exclude_callchain_kernel((!sees_kernel).into());
    event.set_disabled(from_exec.into());
    event.set_enable_on_exec(from_exec.into());
    event.set_inherit(1);
    event.set_sample_id_all(1);
    event.set_mmap(1);
    event.set_mmap2(1);
    event.set_comm(1);
    event.set_comm_exec(1);
    event.set_task(1);
    event.set_use_clockid(1);
    event.clockid = libc::CLOCK_MONOTONIC;
    event
}

impl Kernel {
    /// A thread that has ended is no error.
    fn follow(&mut self, task: Task) -> io::Result<()> {
        for buffer in &*self.buffers {
            let event = match perf_event::open(&self.attributes, task.tid, Some(buffer.cpu)) {
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => return Ok(()),
                opened => opened?,
            };
            perf_event::redirect(&event, &buffer.owner)?;
            self.events.push(event);
        }
        if let Ok(name) = fs::read(format!("/proc/{}/task/{}/comm", task.pid, task.tid)) {
            let name = String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)).into();
            self.history.push(Event::Name { task, name });
        }
        Ok(())
    }
}

impl Sampler for Kernel {
    fn event(&self) -> String {
        let name = &self.event.name;
        if self.event.unit == EventType::NANOSECONDS { format!("the CPU clock ({name})") } else { name.clone() }
    }

    fn frequency(&self) -> u32 {
        self.frequency
    }

    fn sees_kernel(&self) -> bool {
        self.attributes.exclude_kernel() == 0
    }

    fn start(&mut self, pid: u32, _: Option<&SamplerFiles>) -> Result<()> {
        let parsed = PerfEventAttr::parse::<_, NativeEndian>(perf_event::as_bytes(&self.attributes))?.0;
        let reader = Reader::start(
            Arc::clone(&self.buffers),
            RecordParseInfo::new(&parsed, Endianness::NATIVE),
            self.frequency(),
        )?;
        self.history = vec![Event::Type(self.event.clone()), Event::Lost(0)];
        let mut followed = FxHashSet::default();
        for listing in 0..MAX_LISTINGS {
            let threads =
                numbers_in(&format!("/proc/{pid}/task")).with_context(|| format!("process {pid} has ended"))?;
            let new: Vec<_> = threads.filter(|&tid| followed.insert(tid)).collect();
            if new.is_empty() {
                break;
            } else if listing > 0 {
                reader.filter_duplicate_events();
            }
            let failed = || format!("the kernel cannot sample process {pid} (try --profiler timer)");
            new.into_iter().try_for_each(|tid| self.follow(Task { pid, tid })).with_context(failed)?;
        }
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        self.history.extend(code_mappings(&maps, None).map(|mapping| Event::Map { pid, mapping }));
        self.reader = Some(reader);
        Ok(())
    }

    fn take_events(&mut self, events: &mut Vec<TimedEvent>) {
        events.extend(self.history.drain(..).map(|event| (0, event)));
        let (Some(reader), old) = (&self.reader, events.len()) else { return };
        self.complete_until = reader.take_events(events);
        let count = |is_it: fn(&Event) -> bool| events[old..].iter().filter(|(_, event)| is_it(event)).count();
        let started = self.threads + count(|event| matches!(event, Event::Fork { .. }));
        self.threads = started.saturating_sub(count(|event| matches!(event, Event::Exit(_))));
    }

    fn complete_until(&self) -> u64 {
        self.complete_until
    }

    fn is_over_budget(&self) -> bool {
        !self.events.is_empty() && self.threads * self.buffers.len() > MAX_EVENTS
    }

    fn stop(&mut self) -> Result<()> {
        self.events.clear();
        self.reader.iter_mut().for_each(Reader::stop);
        Ok(())
    }
}
