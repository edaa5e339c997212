//! Turns the records of `perf.data` into events, in the order of their times.

#[cfg(test)]
mod tests;

use super::data::{Item, PerfData, require};
use crate::profile::{Amount, EventType};
use crate::sampler::event::{Event, FileVersion, MappedFile, Mapping, Position, Sample, Snapshot, Task, VDSO};
use anyhow::{Context, Result, anyhow};
use byteorder::NativeEndian;
use linux_perf_event_reader::constants::{
    PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER, PERF_RECORD_MISC_MMAP_BUILD_ID,
};
use linux_perf_event_reader::{
    CpuMode, EventRecord, HardwareEventId, Mmap2FileId, PerfEventAttr, PerfEventType, RawData, RawEventRecord,
    RecordType, SampleRecord, SamplingPolicy, SoftwareCounterType,
};
use oprofile_jvmti::unwind::{self, Registers};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Minutes of cycles. A longer period is damage.
const MAX_PERIOD: u64 = 1 << 40;

enum Error {
    Damaged,
    Receiver(anyhow::Error),
}

impl From<io::Error> for Error {
    fn from(_: io::Error) -> Self {
        Self::Damaged
    }
}

pub fn read(path: &Path, each: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}; record again", path.display()))?;
    read_file(file, &mut |event| each(event).map_err(Error::Receiver)).map_err(|error| match error {
        Error::Damaged => anyhow!("{} is damaged, or perf did not finish it; record again", path.display()),
        Error::Receiver(error) => error,
    })
}

fn read_file(file: File, each: &mut dyn FnMut(Event) -> Result<(), Error>) -> Result<(), Error> {
    let data = PerfData::open(file)?;
    let mut reader = Reader::new(&data.events[0]);
    each(Event::Type(event_type(&data.events[0])))?;
    // The latest time up to the last round, and up to now.
    let (mut settled, mut latest) = (0, 0);
    data.read(|item| match item {
        Item::Record(record) => {
            let time = record.timestamp().unwrap_or(0);
            latest = latest.max(time);
            Ok(reader.queue(&record, time)?)
        }
        Item::Round => reader.take_until(std::mem::replace(&mut settled, latest)).try_for_each(&mut *each),
    })?;
    reader.take_until(u64::MAX).try_for_each(&mut *each)?;
    if reader.was_throttled {
        each(Event::Warning(
            "the kernel throttled the sampling, so busy moments have too few samples: lower --frequency".into(),
        ))?;
    }
    each(Event::Lost(reader.lost_records.max(reader.lost_samples)))
}

fn event_type(event: &PerfEventAttr) -> EventType {
    let (name, unit) = match event.type_ {
        PerfEventType::Software(SoftwareCounterType::CpuClock) => ("cpu-clock".into(), "nanoseconds"),
        PerfEventType::Hardware(HardwareEventId::CpuCycles, _) => ("cycles".into(), "events"),
        other => (format!("{other:?}"), "events"),
    };
    EventType { name, unit: unit.into() }
}

struct Reader {
    /// Each CPU has a buffer of its own, so the file is only roughly in order.
    queue: Vec<(u64, Event)>,
    /// For samples that carry none.
    period: u64,
    /// The kernel reports a loss with the next record that fits, if one ever does. Newer releases of perf add each
    /// event's total at the end. The two count the same samples, so the larger is right.
    lost_records: u64,
    lost_samples: u64,
    was_throttled: bool,
}

impl Reader {
    fn new(event: &PerfEventAttr) -> Self {
        let period = if let SamplingPolicy::Period(period) = event.sampling_policy { period.get() } else { 1 };
        Self { queue: Vec::new(), period, lost_records: 0, lost_samples: 0, was_throttled: false }
    }

    fn take_until(&mut self, time: u64) -> impl Iterator<Item = Event> {
        self.queue.sort_by_key(|&(time, _)| time);
        let count = self.queue.partition_point(|&(queued, _)| queued <= time);
        self.queue.drain(..count).map(|(_, event)| event)
    }

    fn queue(&mut self, record: &RawEventRecord, time: u64) -> io::Result<()> {
        // The parser panics on a build id of more than 20 bytes.
        let has_build_id = record.record_type == RecordType::MMAP2 && record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0;
        require(!has_build_id || record.data.as_slice().get(32) <= Some(&20))?;
        let mut add = |event: Option<Event>| self.queue.extend(event.map(|event| (time, event)));
        add(matches!(record.record_type, RecordType::FORK | RecordType::COMM).then_some(Event::Time(time)));
        match record.parse()? {
            EventRecord::Sample(sample) => {
                let weight = sample.period.unwrap_or(self.period).max(1);
                require(weight <= MAX_PERIOD)?;
                add(sample.pid.zip(sample.tid).map(|(pid, tid)| {
                    let (amount, position) = (Amount { samples: 1, weight }, position(&sample));
                    Event::Sample(Box::new(Sample { task: task(pid, tid), time: sample.timestamp, amount, position }))
                }));
            }
            EventRecord::Fork(it) => {
                add(Some(Event::Fork { child: task(it.pid, it.tid), parent: task(it.ppid, it.ptid) }))
            }
            EventRecord::Exit(it) => add(Some(Event::Exit(task(it.pid, it.tid)))),
            EventRecord::Comm(it) => {
                add(it.is_execve.then_some(Event::Exec { pid: it.pid as u32 }));
                add(Some(Event::Name {
                    task: task(it.pid, it.tid),
                    name: String::from_utf8_lossy(&it.name.as_slice()).into(),
                }));
            }
            EventRecord::Mmap(it) if it.is_executable => {
                add(mapped(it.pid, [it.address, it.length, it.page_offset], it.path, FileVersion::Unknown));
            }
            EventRecord::Mmap2(it) if it.protection & libc::PROT_EXEC as u32 != 0 || it.pid < 0 => {
                let version = match it.file_id {
                    Mmap2FileId::BuildId(id) => FileVersion::BuildId(id),
                    // Mappings from before the recording have no time.
                    Mmap2FileId::InodeAndVersion(id) => {
                        let mapped_at = (time != 0).then_some(time);
                        FileVersion::Inode { number: id.inode, mapped_at }
                    }
                };
                add(mapped(it.pid, [it.address, it.length, it.page_offset], it.path, version));
            }
            EventRecord::Lost(it) => self.lost_records = self.lost_records.saturating_add(it.count),
            EventRecord::Raw(mut it) if it.record_type == RecordType::LOST_SAMPLES => {
                self.lost_samples = self.lost_samples.saturating_add(it.data.read_u64::<NativeEndian>()?);
            }
            EventRecord::Throttle(_) => self.was_throttled = true,
            _ => {}
        }
        Ok(())
    }
}

fn task(pid: i32, tid: i32) -> Task {
    Task { pid: pid as u32, tid: tid as u32 }
}

fn mapped(pid: i32, [start, length, file_offset]: [u64; 3], path: RawData, version: FileVersion) -> Option<Event> {
    let path = &*path.as_slice();
    if let Some(symbol) = path.strip_prefix(b"[kernel.kallsyms]") {
        return Some(Event::KernelBase { symbol: String::from_utf8_lossy(symbol).into(), address: file_offset });
    }
    let is_file = path == VDSO.as_bytes() || path.starts_with(b"/") && !path.starts_with(b"//anon");
    let file = is_file.then(|| MappedFile { path: OsStr::from_bytes(path).into(), version });
    let mapping = Mapping { start, end: start.saturating_add(length), file_offset, file };
    Some(Event::Map { pid: u32::try_from(pid).ok()?, mapping })
}

fn position(sample: &SampleRecord) -> Position {
    let chain = |context: u64, mode: CpuMode| {
        let entries = (0..).map_while(|index| sample.callchain.as_ref()?.get(index));
        let mut chain: Vec<_> = entries
            .skip_while(|&entry| entry != context)
            .skip(1)
            .take_while(|&entry| entry < PERF_CONTEXT_MAX)
            .collect();
        chain.extend(sample.ip.filter(|_| chain.is_empty() && sample.cpu_mode == mode));
        chain
    };
    let registers = match unwind::NATIVE.zip(sample.user_regs.as_ref()) {
        Some((processor, user)) => processor.registers_from_perf(&|number| user.get(number)),
        None => chain(PERF_CONTEXT_USER, CpuMode::User).first().copied().map(Registers::at),
    };
    let copy = sample.user_stack.and_then(|(copy, filled)| copy.get(0..copy.len().min(filled as usize)));
    let stack = copy.map(|copy| copy.as_slice().into_owned()).unwrap_or_default();
    let user = registers.map(|registers| Snapshot { registers, stack });
    Position::Stack { kernel: chain(PERF_CONTEXT_KERNEL, CpuMode::Kernel), user }
}
