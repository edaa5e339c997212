//! Names samples as they come, and divides them into chunks.

use super::chunks::{Chunks, Destination};
use crate::date;
use crate::sampler::{NumberedEvent, Samplers};
use crate::upload::Outbox;
use profile::{ChunkHeader, Date, Entry, EventId, RecordedEvent};
use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};
use symbolize::Symbolizer;
use symbolize::event::{Event, take_until};
use wire::os::clock::monotonic_nanos;

/// Code runs before the JVM announces it and the agent writes it down, so an event waits this long for its names.
const DELAY: Duration = Duration::from_secs(1);
const BATCH_INTERVAL: Duration = Duration::from_millis(250);
/// A JVM that starts waits for its answer while samples are named, so they are named only this long at a time.
const SLICE: Duration = Duration::from_millis(10);
/// Past so many bytes of events, the oldest wait no longer.
const MAX_WAITING: usize = 32 << 20;
/// In nanoseconds. Until the date is so far from the samples' clock, chunks keep one difference, and so join exactly.
const MAX_DRIFT: u64 = 1_000_000_000;

/// The CPU times, markers and warnings that end a chunk, each with its event.
pub type Figures = Vec<(EventId, Entry)>;

pub struct Live {
    chunks: Chunks,
    queue: Vec<NumberedEvent>,
    /// The events that are to be named now, oldest first.
    due: VecDeque<(EventId, Event)>,
    /// Oldest first. A JVM's clock may be set apart from ours, so the delay counts from these.
    arrivals: VecDeque<Arrival>,
    last_batch: Instant,
    /// That of the latest chunk, whose events may still be waiting.
    header: ChunkHeader,
    chunk_length: Duration,
    chunk_began: Instant,
    /// It comes after the events that are due.
    next_chunk: Option<Boundary>,
}

struct Arrival {
    at: Instant,
    /// Of its latest event.
    time: Option<u64>,
    size: usize,
    boundary: Option<Boundary>,
}

/// The end of one chunk, and the header of the next.
struct Boundary(Figures, ChunkHeader);

impl Live {
    /// A new chunk begins after each `chunk_length`.
    pub fn new(
        destination: Destination,
        outbox: Option<Outbox>,
        header: ChunkHeader,
        chunk_length: Duration,
    ) -> io::Result<Self> {
        let (chunks, now) = (Chunks::new(destination, outbox, header.clone())?, Instant::now());
        let (queue, due, arrivals, next_chunk) = Default::default();
        Ok(Self { chunks, queue, due, arrivals, last_batch: now, header, chunk_length, chunk_began: now, next_chunk })
    }

    /// Whether the events that are taken next are to be the last of their chunk.
    pub fn is_chunk_due(&self) -> bool {
        let is_ending = || self.arrivals.iter().any(|arrival| arrival.boundary.is_some());
        self.chunk_began.elapsed() >= self.chunk_length
            || self.has_clock_jumped()
            || self.chunks.wants_new_chunk() && !is_ending()
    }

    fn has_clock_jumped(&self) -> bool {
        let now = date::now();
        self.header.date.is_some_and(|known| known.of(now.time).abs_diff(now.nanoseconds_since_1970) > MAX_DRIFT)
    }

    /// The chunk ends after the events that have been taken.
    pub fn end_chunk(&mut self, figures: Figures) {
        let (time, known) = (monotonic_nanos(), self.header.date.filter(|_| !self.has_clock_jumped()));
        self.header.date =
            known.map(|it| Date { time, nanoseconds_since_1970: it.of(time) }).or_else(|| Some(date::now()));
        // Ticks come late, which must not add up.
        let planned = self.chunk_began.checked_add(self.chunk_length).filter(|&it| it <= Instant::now());
        self.chunk_began = planned.filter(|it| it.elapsed() < self.chunk_length / 2).unwrap_or_else(Instant::now);
        let boundary = Some(Boundary(figures, self.header.clone()));
        self.arrivals.push_back(Arrival { at: Instant::now(), time: None, size: 0, boundary });
    }

    /// The events that wait begin their delay anew.
    pub fn postpone(&mut self) {
        let now = Instant::now();
        self.arrivals.iter_mut().for_each(|arrival| arrival.at = now);
    }

    /// Finds the events that have waited long enough.
    pub fn advance(&mut self, symbolizer: &mut Symbolizer) {
        let mut size: usize = self.arrivals.iter().map(|arrival| arrival.size).sum();
        if size <= MAX_WAITING && self.last_batch.elapsed() < BATCH_INTERVAL {
            return;
        }
        self.last_batch = Instant::now();
        self.make_due(symbolizer, |arrival| {
            let is_due = size > MAX_WAITING * 3 / 4 || arrival.at.elapsed() >= DELAY;
            size -= arrival.size;
            is_due
        });
    }

    /// Takes the oldest arrivals while they are due, but none past the end of a chunk.
    fn make_due(&mut self, symbolizer: &mut Symbolizer, mut is_due: impl FnMut(&Arrival) -> bool) {
        let mut until = None;
        while self.next_chunk.is_none()
            && self.arrivals.front().is_some_and(&mut is_due)
            && let Some(oldest) = self.arrivals.pop_front()
        {
            (until, self.next_chunk) = (until.max(oldest.time), oldest.boundary);
        }
        if let Some(until) = until {
            symbolizer.catch_up();
            self.due.extend(take_until(&mut self.queue, until));
        }
    }

    /// Names some of the events that are due. Returns whether there may be more to do.
    pub fn name_some(&mut self, symbolizer: &mut Symbolizer) -> io::Result<bool> {
        let start = Instant::now();
        while let Some((number, event)) = self.due.pop_front() {
            symbolizer.handle_for(number, event).try_for_each(|entry| self.chunks.add(entry))?;
            if start.elapsed() >= SLICE {
                return Ok(true);
            }
        }
        let Some(Boundary(figures, header)) = self.next_chunk.take() else {
            return self.chunks.flush().map(|()| false);
        };
        symbolizer.begin_chunk(figures, header).try_for_each(|entry| self.chunks.add(entry))?;
        self.make_due(symbolizer, |arrival| arrival.at.elapsed() >= DELAY);
        Ok(true)
    }

    pub fn take_events(&mut self, samplers: &mut Samplers, ends_chunk: bool) {
        let start = self.queue.len();
        samplers.take_events(&mut self.queue, ends_chunk);
        let new = &self.queue[start..];
        let (size, time) = (new.iter().map(|(_, (_, event))| event.size()).sum(), new.iter().map(|it| it.0).max());
        self.arrivals.extend(time.map(|_| Arrival { at: Instant::now(), time, size, boundary: None }));
    }

    pub fn finish(mut self, symbolizer: &mut Symbolizer, last: Figures) -> io::Result<()> {
        self.arrivals.push_back(Arrival { at: Instant::now(), time: Some(u64::MAX), size: 0, boundary: None });
        while !self.arrivals.is_empty() {
            self.make_due(symbolizer, |_| true);
            while self.name_some(symbolizer)? {}
        }
        symbolizer.finish(last, false).try_for_each(|entry| self.chunks.add(entry))?;
        self.chunks.finish()
    }
}

/// For a chunk that begins now.
pub fn chunk_header(events: Vec<RecordedEvent>) -> ChunkHeader {
    ChunkHeader { date: Some(date::now()), events }
}
