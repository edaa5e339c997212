//! What a range of a store lacks, and why.

use super::name::{ChunkName, MILLISECOND};
use crate::dates::{moment, period};
use std::ops::{Range, RangeInclusive};

/// Chunks that are this close follow each other, since names are rounded.
const ROUNDING: u64 = 2 * MILLISECOND;
/// A program that crashes over and over must not bury its report in warnings.
const MAX_NOTES: usize = 5;

pub struct Gaps {
    wanted: RangeInclusive<u64>,
    /// The last chunk so far, and the date up to which it was read.
    last: Option<(ChunkName, u64)>,
    /// The dates of the chunks.
    recorded: Vec<Range<u64>>,
    notes: Vec<String>,
    more_notes: usize,
}

impl Gaps {
    pub fn new(wanted: RangeInclusive<u64>) -> Self {
        Self { wanted, last: None, recorded: Vec::new(), notes: Vec::new(), more_notes: 0 }
    }

    /// Call it for each chunk that has samples, in order.
    pub fn add_chunk(&mut self, name: ChunkName, read_until: u64) {
        self.recorded.push(name.date..read_until);
        let Some((last, end)) = self.last.replace((name, read_until)) else { return };
        let span = end.min(name.date)..end.max(name.date);
        if span.end - span.start <= ROUNDING || span.end < *self.wanted.start() || span.start > *self.wanted.end() {
            return;
        }
        if name.date < end {
            // The samples of a killed recorder's last moments can be a little newer than a quick successor's start.
            if span.end - span.start > 500 * MILLISECOND {
                self.note(format!("the clock was set back, so the time {} may be here twice", period(&span)));
            }
            return;
        }
        let is_next = (last.position + (end - last.date)).abs_diff(name.position) <= ROUNDING;
        let cause = match last.length {
            None if last.run != name.run => "record was killed or could not write",
            _ if last.run != name.run => "record was not running",
            Some(_) if is_next => "the clock jumped forward, or the machine was suspended",
            _ => "chunks are damaged or gone, or could not be written",
        };
        let seconds = (span.end - span.start) as f64 / 1e9;
        self.note(format!("nothing was recorded for {seconds:.2} s, {}: {cause}", period(&span)));
    }

    pub fn add_fault(&mut self, name: ChunkName, fault: impl std::fmt::Display) {
        self.note(format!("samples from {} on are missing, since the chunk {name} {fault}", moment(name.date)));
    }

    fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES { self.notes.push(note) } else { self.more_notes += 1 }
    }

    /// The times without samples, and the warnings.
    pub fn finish(mut self) -> (Vec<Range<u64>>, Vec<String>) {
        let more = self.more_notes;
        self.notes.extend((more > 0).then(|| format!("there are {more} more such gaps; a shorter range lists them")));
        // A clock that was set back leaves them out of order.
        self.recorded.sort_by_key(|dates| dates.start);
        self.recorded.dedup_by(|next, last| {
            (next.start <= last.end + ROUNDING).then(|| last.end = last.end.max(next.end)).is_some()
        });
        (self.recorded.windows(2).map(|pair| pair[0].end..pair[1].start).collect(), self.notes)
    }
}
