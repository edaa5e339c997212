//! Turns the kernel's perf records into events, whether they come from its buffers or from `perf.data`.

use byteorder::NativeEndian;
use linux_perf_event_reader::constants::{
    PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER, PERF_RECORD_MISC_MMAP_BUILD_ID,
};
use linux_perf_event_reader::{CpuMode, EventRecord, Mmap2FileId, RawData, RawEventRecord, RecordType, SampleRecord};
use profile::Amount;
use std::io;
use symbolize::event::{Event, FileVersion, MappedFile, Mapping, Position, Sample, Snapshot, Task, TimedEvent};
use wire::unwind::{self, Registers, StackCopy};

/// Minutes of cycles. A longer period is damage.
const MAX_PERIOD: u64 = 1 << 40;
/// Marks the fork that perf makes up for a process that was running already.
const MADE_UP_FORK: u16 = 1 << 13;
/// The warning, without its cure.
pub const THROTTLED: &str = "the kernel throttled the sampling, so busy moments have too few samples";

#[derive(Default)]
pub struct Records {
    /// Each CPU has a buffer of its own, so they come only roughly in order.
    pub queue: Vec<TimedEvent>,
    /// For samples that carry none.
    pub period: u64,
    /// The kernel reports a loss with the next record that fits, if one ever does. Newer releases of perf add each
    /// event's total at the end. The two count the same samples, so the larger is right.
    lost_records: u64,
    lost_samples: u64,
    was_throttled: bool,
}

pub fn require(holds: bool) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
}

impl Records {
    pub fn new(period: u64) -> Self {
        Self { period, ..Self::default() }
    }

    /// What has gone missing since the last call.
    pub fn take_losses(&mut self) -> impl Iterator<Item = Event> + use<> {
        let throttling = || Event::Warning(format!("{THROTTLED}: lower --frequency"));
        let lost = std::mem::take(&mut self.lost_records).max(std::mem::take(&mut self.lost_samples));
        let warning = std::mem::take(&mut self.was_throttled).then(throttling);
        warning.into_iter().chain([Event::Lost(lost)])
    }

    /// Queues its events, and returns its time.
    pub fn add(&mut self, record: &RawEventRecord) -> io::Result<u64> {
        let time = record.timestamp().unwrap_or(0);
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
                    Event::Sample(Box::new(Sample::new(task(pid, tid), sample.timestamp, amount, position)))
                }));
            }
            EventRecord::Fork(it) => {
                // Such a process has nothing of its parent's any more.
                let was_running = record.misc & MADE_UP_FORK != 0 && it.pid != it.ppid;
                let (child, parent) = (task(it.pid, it.tid), task(it.ppid, it.ptid));
                add(Some(if was_running { Event::Exec { pid: child.pid } } else { Event::Fork { child, parent } }));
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
                        FileVersion::Inode { number: id.inode, mapped: (time != 0).then_some(time..time) }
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
        Ok(time)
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
    let file = MappedFile::at(path, version);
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
    let kernel = chain(PERF_CONTEXT_KERNEL, CpuMode::Kernel);
    let registers = unwind::NATIVE
        .zip(sample.user_regs.as_ref())
        .and_then(|(processor, user)| processor.registers_from_perf(&|number| user.get(number)));
    let copy = sample.user_stack.and_then(|(copy, filled)| copy.get(0..copy.len().min(filled as usize)));
    // A copy is of no use without its address.
    let copy = copy.filter(|_| registers.is_some_and(|registers| registers.stack_pointer().is_some()));
    let bytes = &*copy.map(|copy| copy.as_slice()).unwrap_or_default();
    let user = if bytes.is_empty() { chain(PERF_CONTEXT_USER, CpuMode::User) } else { Vec::new() };
    if user.len() > 1 {
        return Position::Chain { kernel, user };
    }
    let registers = registers.or(user.first().copied().map(Registers::at));
    let user = registers.map(|registers| {
        let stack = StackCopy { start: registers.stack_pointer().unwrap_or(0), bytes };
        let size = unwind::NATIVE.map_or(bytes.len(), |processor| processor.own_stack_size(stack));
        // Nothing marks the top of a first thread's stack, so there only a full copy is known to be too short.
        let is_full = sample.user_stack.is_some_and(|(room, _)| room.len() == size);
        let is_cut_off = size == bytes.len() && (sample.tid != sample.pid || is_full);
        Snapshot { registers, stack: bytes[..size].into(), is_cut_off, heap_frames: Vec::new() }
    });
    Position::Stack { kernel, user }
}
