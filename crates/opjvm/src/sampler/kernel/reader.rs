//! A thread that empties the kernel's buffers, which hold only some milliseconds of stack copies.

use super::buffer::Buffer;
use crate::sampler::perf_records::Records;
use linux_perf_event_reader::{RawData, RawEventRecord, RecordParseInfo, RecordType};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use symbolize::event::{Event, TimedEvent};
use wire::os::clock::monotonic_nanos;
use wire::os::packets;

/// A buffer that fills slowly is emptied after so many periods, but within these times.
const PERIODS_TO_WAIT: u32 = 10;
const MIN_WAIT: Duration = Duration::from_millis(50);
const MAX_WAIT: Duration = Duration::from_millis(200);
/// Past so many bytes of events that have not been taken, samples are dropped and counted.
const MAX_WAITING: usize = 16 << 20;

#[derive(Default)]
struct Shared {
    /// With their size.
    waiting: Mutex<(Vec<TimedEvent>, usize)>,
    may_have_twins: AtomicBool,
    /// When the last round over the buffers began.
    emptied_at: AtomicU64,
}

pub struct Reader {
    shared: Arc<Shared>,
    /// Closing the pipe ends the thread.
    running: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Reader {
    pub fn start(buffers: Arc<[Buffer]>, layout: RecordParseInfo, frequency: u32) -> io::Result<Self> {
        let wait = (Duration::from_secs(1) * PERIODS_TO_WAIT / frequency.max(1)).clamp(MIN_WAIT, MAX_WAIT);
        let (shared, (ended, running)) = (Arc::<Shared>::default(), io::pipe()?);
        let own = Arc::clone(&shared);
        let thread = thread::Builder::new()
            .name("opjvm-read".into())
            .spawn(move || read(&buffers, layout, wait, &own, &ended))?;
        Ok(Self { shared, running: Some((running, thread)) })
    }

    /// From now on a thread may have two events on a CPU: one that it inherited, and one of its own.
    pub fn filter_duplicate_events(&self) {
        self.shared.may_have_twins.store(true, SeqCst);
    }

    /// Returns the time up to which it has now given all.
    pub fn take_events(&self, events: &mut Vec<TimedEvent>) -> u64 {
        let emptied_at = self.shared.emptied_at.load(SeqCst);
        events.extend(std::mem::take(&mut *self.shared.waiting.lock()).0);
        emptied_at
    }

    /// Returns once the buffers have been emptied a last time.
    pub fn stop(&mut self) {
        if let Some((running, thread)) = self.running.take() {
            drop(running);
            _ = thread.join();
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stop();
    }
}

fn read(buffers: &[Buffer], layout: RecordParseInfo, wait: Duration, shared: &Shared, ended: &PipeReader) {
    let (mut records, mut is_last) = (Records::new(1), false);
    // For each thread, the event that had its first sample on each CPU.
    let mut sources = FxHashMap::<u32, FxHashMap<u32, u64>>::default();
    while !is_last {
        packets::wait(buffers.iter().map(|buffer| buffer.owner.as_fd()).chain([ended.as_fd()]), wait);
        is_last = packets::wait([ended.as_fd()], Duration::ZERO);
        let now = monotonic_nanos();
        for buffer in buffers {
            let (has_room, mut dropped) = (shared.waiting.lock().1 < MAX_WAITING, 0);
            buffer.drain(|kind, misc, &[first, second]| {
                let data = if second.is_empty() { RawData::Single(first) } else { RawData::Split(first, second) };
                let record = RawEventRecord::new(RecordType(kind), misc, data, layout);
                let is_sample = record.record_type == RecordType::SAMPLE;
                if is_sample
                    && shared.may_have_twins.load(SeqCst)
                    && let Ok(common) = record.common_data()
                    && let Some((tid, id)) = common.tid.zip(common.id)
                    && *sources.entry(tid as u32).or_default().entry(buffer.cpu).or_insert(id) != id
                {
                    return;
                }
                if is_sample && !has_room {
                    dropped += 1;
                } else {
                    // The kernel writes no damaged record.
                    _ = records.add(&record);
                }
            });
            let events = records.queue.drain(..).chain((dropped > 0).then_some((0, Event::Lost(dropped))));
            let (waiting, size) = &mut *shared.waiting.lock();
            for (time, event) in events {
                if let Event::Exit(task) = &event {
                    sources.remove(&task.tid);
                }
                *size += event.size();
                waiting.push((time, event));
            }
        }
        shared.emptied_at.store(now, SeqCst);
        shared
            .waiting
            .lock()
            .0
            .extend(records.take_losses().filter(|event| !matches!(event, Event::Lost(0))).map(|event| (0, event)));
    }
}
