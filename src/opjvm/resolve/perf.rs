//! Streams `perf.data`, following its processes and threads.

use super::catalogue::Catalogue;
use super::history::Logs;
use super::kernel::Kernel;
use super::library::{MappedFile, VDSO};
use super::process::{Mapping, Process};
use super::walk::{Snapshot, Walker};
use crate::profile::{Sample, Thread};
use crate::terminal;
use anyhow::{Context, Result, ensure};
use linux_perf_data::linux_perf_event_reader::constants::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER};
use linux_perf_data::linux_perf_event_reader::{
    CpuMode, EventRecord, ForkOrExitRecord, Mmap2FileId, SampleFormat, SampleRecord,
};
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// perf's number for each x86-64 register, in DWARF's order; and for the instruction pointer.
const REGISTERS: [u64; 16] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23];
const PC: u64 = 8;

pub fn resolve<'a>(path: &Path, logs: &'a Logs, catalogue: Catalogue<'a>) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}; record again", path.display()))?;
    let damaged = || format!("{} is damaged, or perf did not finish it; record again", path.display());
    ensure!(is_finished(&file), damaged());
    let PerfFileReader { mut perf_file, mut record_iter } =
        PerfFileReader::parse_file(BufReader::with_capacity(1 << 18, file)).with_context(damaged)?;
    let mut machine = Machine::new(logs, catalogue);
    while let Some(record) = record_iter.next_record(&mut perf_file).with_context(damaged)? {
        if let PerfFileRecord::EventRecord { record, .. } = record {
            machine.follow(record.parse().with_context(damaged)?)?;
        }
    }
    if !perf_file.event_attributes().iter().any(|event| event.attr.sample_format.contains(SampleFormat::CALLCHAIN)) {
        terminal::complain("the kernel gave this user no stacks, so samples have no callers; run as root to get them");
    }
    machine.walker.libraries.complain_of_missing();
    if machine.lost > 0 {
        terminal::complain(format_args!(
            "perf could not keep up, and lost {} of {} samples; lower --frequency, or raise `ulimit -l` for larger buffers",
            machine.lost,
            machine.lost.saturating_add(machine.samples)
        ));
    }
    Ok(())
}

/// perf fills in the size of its data when it ends. Without it, the reader would take samples for sizes to allocate.
fn is_finished(file: &File) -> bool {
    let field = |offset| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| u64::from_ne_bytes(bytes))
    };
    let end = field(40).zip(field(48).filter(|&size| size > 0)).and_then(|(start, size)| start.checked_add(size));
    end.is_some_and(|end| file.metadata().is_ok_and(|metadata| end <= metadata.len()))
}

struct Task {
    pid: i32,
    name: String,
    /// In the catalogue, once it has a sample under this name.
    number: Option<u32>,
}

/// The state of the recorded processes at the record that was last read.
struct Machine<'a> {
    logs: &'a Logs,
    catalogue: Catalogue<'a>,
    kernel: Kernel,
    walker: Walker,
    processes: FxHashMap<i32, Process>,
    tasks: FxHashMap<i32, Task>,
    stack: Vec<u32>,
    samples: u64,
    lost: u64,
}

impl<'a> Machine<'a> {
    fn new(logs: &'a Logs, catalogue: Catalogue<'a>) -> Self {
        let (walker, processes, tasks, stack) = Default::default();
        Self { logs, catalogue, kernel: Kernel::running(), walker, processes, tasks, stack, samples: 0, lost: 0 }
    }

    fn follow(&mut self, record: EventRecord) -> Result<()> {
        match record {
            EventRecord::Sample(sample) => self.sample(&sample)?,
            EventRecord::Lost(lost) => self.lost = self.lost.saturating_add(lost.count),
            EventRecord::Fork(fork) => self.fork(&fork),
            EventRecord::Exit(exit) => self.exit(&exit),
            EventRecord::Comm(comm) => {
                if comm.is_execve {
                    self.processes.remove(&comm.pid);
                }
                let name = String::from_utf8_lossy(&comm.name.as_slice()).into();
                self.tasks.insert(comm.tid, Task { pid: comm.pid, name, number: None });
            }
            EventRecord::Mmap(map) if map.is_executable => {
                let range = [map.address, map.length, map.page_offset];
                self.map(map.pid, range, &map.path.as_slice(), None)?;
            }
            EventRecord::Mmap2(map) if map.protection & libc::PROT_EXEC as u32 != 0 || map.pid < 0 => {
                let inode = match map.file_id {
                    Mmap2FileId::InodeAndVersion(id) => Some(id.inode),
                    Mmap2FileId::BuildId(_) => None,
                };
                self.map(map.pid, [map.address, map.length, map.page_offset], &map.path.as_slice(), inode)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn fork(&mut self, fork: &ForkOrExitRecord) {
        let name = self.tasks.get(&fork.ptid).map(|parent| parent.name.clone()).unwrap_or_default();
        self.tasks.insert(fork.tid, Task { pid: fork.pid, name, number: None });
        if fork.pid != fork.ppid {
            match self.processes.get(&fork.ppid).cloned() {
                Some(mut child) => {
                    child.pid = fork.pid as u32;
                    self.processes.insert(fork.pid, child)
                }
                None => self.processes.remove(&fork.pid),
            };
        }
    }

    /// A process is forgotten with its last thread, so that a build's many JVMs do not add up in memory.
    fn exit(&mut self, exit: &ForkOrExitRecord) {
        self.tasks.remove(&exit.tid);
        if !self.tasks.values().any(|task| task.pid == exit.pid) {
            self.processes.remove(&exit.pid);
        }
    }

    fn map(&mut self, pid: i32, [start, length, file_offset]: [u64; 3], path: &[u8], inode: Option<u64>) -> Result<()> {
        if let Some(landmark) = path.strip_prefix(b"[kernel.kallsyms]") {
            self.kernel.expect_landmark(&String::from_utf8_lossy(landmark), file_offset);
        } else if pid > 0 {
            let is_file = path == VDSO.as_bytes() || path.starts_with(b"/") && !path.starts_with(b"//anon");
            let file = is_file.then(|| MappedFile { path: OsStr::from_bytes(path).into(), inode });
            let mapping = Mapping { start, end: start.saturating_add(length), file_offset, file };
            process(&mut self.processes, self.logs, pid)?.map(mapping);
        }
        Ok(())
    }

    fn sample(&mut self, sample: &SampleRecord) -> Result<()> {
        let (Some(pid), Some(tid), Some(time)) = (sample.pid, sample.tid, sample.timestamp) else { return Ok(()) };
        self.stack.clear();
        self.push_kernel_frames(sample)?;
        let copy = sample.user_stack.and_then(|(copy, filled)| copy.get(0..copy.len().min(filled as usize)));
        let copy = copy.map(|copy| copy.as_slice()).unwrap_or_default();
        match snapshot(sample, time, &copy) {
            Some(snapshot) => {
                let process = process(&mut self.processes, self.logs, pid)?;
                self.walker.walk(process, &snapshot, &mut self.catalogue, &mut self.stack)?;
            }
            None => self.stack.push(self.catalogue.incomplete()?),
        }
        self.stack.reverse();
        let task = self.tasks.entry(tid).or_insert_with(|| Task { pid, name: String::new(), number: None });
        let thread = match task.number {
            Some(number) => number,
            None => {
                let name = if task.name.is_empty() { format!("thread {tid}") } else { task.name.clone() };
                *task.number.insert(self.catalogue.thread(Thread { pid: pid as u32, tid: tid as u32, name })?)
            }
        };
        self.samples += 1;
        self.catalogue.sample(Sample { thread, time: Some(time), count: 1, stack: &self.stack })
    }

    fn push_kernel_frames(&mut self, sample: &SampleRecord) -> Result<()> {
        let mut chain = chain(sample, PERF_CONTEXT_KERNEL);
        let sampled = chain.next().or(sample.ip.filter(|_| sample.cpu_mode == CpuMode::Kernel));
        for address in sampled.into_iter().chain(chain.map(|return_address| return_address.wrapping_sub(1))) {
            // Where the kernel has no names, one frame stands for all of it.
            if self.stack.is_empty() || self.kernel.names(address) {
                self.stack.push(self.kernel.frame(address, &mut self.catalogue)?);
            }
        }
        Ok(())
    }
}

fn process<'a>(processes: &'a mut FxHashMap<i32, Process>, logs: &Logs, pid: i32) -> Result<&'a mut Process> {
    Ok(match processes.entry(pid) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) => new.insert(Process::new(pid as u32, logs.history(pid as u32)?)),
    })
}

/// The kernel's or the user's part of the call chain, innermost first.
fn chain(sample: &SampleRecord, context: u64) -> impl Iterator<Item = u64> {
    (0..)
        .map_while(|index| sample.callchain.as_ref()?.get(index))
        .skip_while(move |&entry| entry != context)
        .skip(1)
        .take_while(|&entry| entry < PERF_CONTEXT_MAX)
}

/// `None` for a thread that has no user space, as while it exits.
fn snapshot<'a>(sample: &SampleRecord, time: u64, stack: &'a [u8]) -> Option<Snapshot<'a>> {
    if let Some(user) = sample.user_regs.as_ref().filter(|_| cfg!(target_arch = "x86_64")) {
        let registers = REGISTERS.map(|number| user.get(number).unwrap_or(0));
        return Some(Snapshot { time, pc: user.get(PC)?, registers, stack });
    }
    let pc = chain(sample, PERF_CONTEXT_USER).next().or(sample.ip.filter(|_| sample.cpu_mode == CpuMode::User))?;
    Some(Snapshot { time, pc, registers: [0; 16], stack: &[] })
}

#[cfg(test)]
mod tests {
    use super::super::testing::Collected;
    use super::*;

    #[test]
    fn a_file_that_perf_did_not_finish_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (path, logs) = (folder.path().join("perf.data"), Logs::find(folder.path()).unwrap());
        let with_data_size =
            |size: u64| [&b"PERFILE2"[..], &[0; 32], &104u64.to_ne_bytes(), &size.to_ne_bytes(), &[0xff; 200]].concat();
        for bytes in [Vec::new(), with_data_size(0), with_data_size(999), with_data_size(u64::MAX)] {
            std::fs::write(&path, bytes).unwrap();
            let error = resolve(&path, &logs, Catalogue::new(&mut Collected::default())).unwrap_err();
            assert!(error.to_string().ends_with("perf.data is damaged, or perf did not finish it; record again"));
        }
    }
}
