//! Reads a store: a recording with a file for each chunk, whose oldest are dropped while it is being read.
//!
//! Its runs can be from different boots, so all times become dates, in nanoseconds since 1970.

mod chunk_file;
mod gaps;
mod name;
#[cfg(test)]
mod tests;
mod thinning;

pub use chunk_file::{Compressor, read_times};
pub use name::{ChunkName, MILLISECOND};

use crate::chunk::Date;
use crate::dates::period;
use crate::file::{self, ReadError};
use crate::heat_map::HeatMap;
use crate::merger::Merger;
use crate::tables::Profile;
use gaps::Gaps;
use std::io::{self, ErrorKind};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

/// The folder of the chunks, inside the store's.
pub const FOLDER: &str = "chunks";

const SECOND: u64 = 1000 * MILLISECOND;
/// A piece of a long wait is in the chunk in which it ends, and can begin this much before that.
const LONGEST_PIECE: u64 = 2500 * MILLISECOND;
/// The history of `live` takes the censuses of about so many chunks.
const CENSUS_CHUNKS: usize = 32;
/// A process whose last census is this much older than the newest has ended.
const CENSUS_LIFETIME: u64 = 30 * SECOND;
/// Each gets an equal part of the budget, or the long ones of scheduling would crowd out the collector's pauses.
const KINDS_OF_MARKER: usize = 4;

/// The most that is kept in memory of one event. A range with more is thinned.
#[derive(Clone, Copy)]
struct Budget {
    samples: usize,
    markers: usize,
}

const BUDGET: Budget = Budget { samples: 400_000, markers: 100_000 };

/// The chunks that there were when it was opened.
pub struct Store {
    folder: PathBuf,
    chunks: Vec<ChunkName>,
    is_in_progress: bool,
    budget: Budget,
}

impl Store {
    /// `folder` is that of the chunks.
    pub fn open(folder: PathBuf, is_in_progress: bool) -> io::Result<Self> {
        Ok(Self { chunks: ChunkName::list(&folder)?, folder, is_in_progress, budget: BUDGET })
    }

    /// The stretches of time that it has, in the order in which they were recorded.
    pub fn dates(&self) -> Vec<Range<u64>> {
        let mut dates = Vec::from_iter((0..self.chunks.len()).map(|place| self.dates_of(place)));
        // No later chunk tells how far the last one has got.
        dates.last_mut().into_iter().zip(self.chunks.last()).for_each(|(last, &name)| last.end = self.end(name));
        dates.dedup_by(|next, last| (next.start.abs_diff(last.end) < SECOND).then(|| last.end = next.end).is_some());
        dates
    }

    /// It is read only if its name does not tell.
    fn end(&self, name: ChunkName) -> u64 {
        name.length.map_or_else(|| end_of(name, &self.read_chunk(name, "").0), |length| name.date + length)
    }

    /// For a chunk without a length, the end is the latest that it can be.
    fn dates_of(&self, place: usize) -> Range<u64> {
        let ChunkName { position, date, length, .. } = self.chunks[place];
        let length = length.or_else(|| Some(self.chunks.get(place + 1)?.position - position));
        date..length.map_or(u64::MAX, |length| date + length)
    }

    /// One event of the chunks that reach into `wanted`. If none does, one is read all the same, to name the events.
    pub fn read(&self, event: &str, wanted: &RangeInclusive<u64>) -> Result<Profile, &'static str> {
        let reaches_in = |&place: &usize| {
            let dates = self.dates_of(place);
            dates.start.saturating_sub(LONGEST_PIECE) <= *wanted.end() && dates.end >= *wanted.start()
        };
        let mut chosen = Vec::from_iter((0..self.chunks.len()).filter(reaches_in));
        if chosen.is_empty() {
            let next = self.chunks.iter().position(|name| name.date > *wanted.end());
            chosen.extend(next.or(self.chunks.len().checked_sub(1)));
        }
        let mut profile = match self.merge(&chosen, event, wanted, false)? {
            Some(whole) => whole,
            None => self.merge(&chosen, event, wanted, true)?.unwrap_or_default(),
        };
        let start = profile.times.as_ref().map(|times| *times.start());
        (profile.date, profile.is_store) = (start.map(|time| Date { time, nanoseconds_since_1970: time }), true);
        profile.warnings.extend(self.shortfall(wanted));
        profile.warnings.extend(profile.is_thinned.then(|| {
            "the range is so long that only a part of its samples is kept, which stands for the rest, and only \
             its longest markers; a shorter one, by --from and --to, has them all and has findings"
                .into()
        }));
        Ok(profile)
    }

    /// `chosen` are places among the chunks. Without `thins`, it gives up as soon as the budget is exceeded.
    fn merge(
        &self,
        chosen: &[usize],
        event: &str,
        wanted: &RangeInclusive<u64>,
        thins: bool,
    ) -> Result<Option<Profile>, &'static str> {
        let (mut merger, mut gaps, mut room) = (Merger::default(), Gaps::new(wanted.clone()), self.budget);
        let Some((&first, &last)) = chosen.first().zip(chosen.last()) else { return Ok(Some(Profile::default())) };
        let last_begun =
            chosen.iter().copied().rfind(|&place| self.chunks[place].date <= *wanted.end()).unwrap_or(first);
        let mut heat_map = thins.then(|| HeatMap::empty(self.period(chosen, wanted), 0));
        // The chunks on either side tell whether the range begins or ends in a gap.
        for (place, &name) in self.chunks.iter().enumerate().take(last + 2).skip(first.saturating_sub(1)) {
            if chosen.binary_search(&place).is_err() {
                gaps.add_chunk(name, self.end(name));
                continue;
            }
            let (mut chunk, result) = self.read_chunk(name, event);
            let end = if result.is_ok() { name.length.map(|length| name.date + length) } else { None };
            match result {
                Err(ReadError::Cut) if name.length.is_none() => {}
                // It has been dropped meanwhile.
                _ if is_gone(&result) => {}
                Err(fault) => gaps.add_fault(name, fault),
                Ok(()) => {}
            }
            if chunk.events.iter().all(|it| it.name != event) {
                merger.add_events(chunk.events);
                continue;
            }
            gaps.add_chunk(name, end.unwrap_or_else(|| end_of(name, &chunk)));
            // What an earlier run's JVM held has gone with it. The last chunk may have no census yet.
            let later = last_begun.checked_sub(place).filter(|_| name.run == self.chunks[last_begun].run);
            if !later.is_some_and(|later| later <= 1 || later % chosen.len().div_ceil(CENSUS_CHUNKS) == 0) {
                chunk.censuses.clear();
            }
            // In a container each run's JVM has the same process id, and numbers its methods anew.
            let labels = chunk.markers.iter_mut().flat_map(|marker| &mut marker.labels);
            labels.filter(|it| it.key == "method_number").for_each(|it| it.value += &format!("/{}", name.run));
            chunk.samples = chunk.with_long_waits_joined(chunk.samples.iter().copied());
            if let Some(heat_map) = &mut heat_map {
                heat_map.add(&chunk, chunk.samples.iter().filter_map(|sample| chunk.clip(sample, wanted)));
                let [samples, markers] =
                    [room.samples, room.markers / KINDS_OF_MARKER].map(|all| all.div_ceil(chosen.len()));
                chunk.thin(wanted, samples, markers);
            } else {
                let left = room.samples.checked_sub(chunk.samples.len());
                let Some((samples, markers)) = left.zip(room.markers.checked_sub(chunk.markers.len())) else {
                    return Ok(None);
                };
                room = Budget { samples, markers };
            }
            merger.add(chunk)?;
        }
        merger.forget_ended_processes(CENSUS_LIFETIME);
        let (mut profile, (spans, notes)) = (merger.finish()?, gaps.finish());
        profile.gaps = spans;
        // What is still held gets its samples only now.
        profile.unthinned_heat_map = heat_map.filter(|_| !profile.is_of_held_bytes());
        profile.warnings.extend(notes);
        Ok(Some(profile))
    }

    /// From the earliest date of these chunks to the latest, within `wanted`.
    fn period(&self, places: &[usize], wanted: &RangeInclusive<u64>) -> Range<u64> {
        let chunks = || places.iter().map(|&place| self.chunks[place]);
        let start = chunks().map(|name| name.date).fold(u64::MAX, u64::min);
        let end = chunks().map(|name| self.end(name)).fold(0, u64::max);
        start.max(*wanted.start())..end.min(*wanted.end())
    }

    /// As much of it as can be read.
    fn read_chunk(&self, name: ChunkName, event: &str) -> (Profile, Result<(), ReadError>) {
        let read = |name: ChunkName| chunk_file::read(&self.folder.join(name.to_string()), event);
        let (mut chunk, mut result) = read(name);
        // It gets its length into its name when it ends.
        if name.length.is_none() && is_gone(&result) {
            let mut now = ChunkName::list(&self.folder).into_iter().flatten();
            (chunk, result) = now.find(|it| it.position == name.position).map_or((chunk, result), read);
        }
        chunk.date.inspect(|&date| chunk.move_times(|time| date.of(time)));
        (chunk, result)
    }

    /// Says so if the range reaches past an end of the store.
    fn shortfall(&self, wanted: &RangeInclusive<u64>) -> Option<String> {
        let dates = self.dates();
        let all = dates.iter().map(|it| it.start).min()?..dates.iter().map(|it| it.end).max()?;
        let is_early = (1..all.start.saturating_sub(SECOND)).contains(wanted.start());
        let is_late = (all.end.saturating_add(SECOND)..u64::MAX).contains(wanted.end()) || *wanted.start() > all.end;
        if is_early || is_late || *wanted.end() < all.start {
            return Some(format!("the store has only the time {}", period(&all)));
        }
        let is_open = self.chunks.last()?.length.is_none() && *wanted.end() >= dates.last()?.end;
        is_open.then(|| file::shortfall(self.is_in_progress).into())
    }
}

fn is_gone(result: &Result<(), ReadError>) -> bool {
    matches!(result, Err(ReadError::Io(cause)) if cause.kind() == ErrorKind::NotFound)
}

/// Of a chunk that is not whole: the date of the last thing that is left in it.
fn end_of(name: ChunkName, chunk: &Profile) -> u64 {
    chunk.times.as_ref().map_or(0, |times| *times.end()).max(name.date)
}

impl Profile {
    fn move_times(&mut self, moved: impl Fn(u64) -> u64) {
        self.samples.iter_mut().for_each(|sample| sample.time = sample.time.map(&moved));
        self.markers.iter_mut().for_each(|it| (it.start, it.end) = (moved(it.start), moved(it.end)));
        for census in &mut self.censuses {
            (census.time, census.examined_until) = (moved(census.time), census.examined_until.map(&moved));
            // The clock may have been set to just after 1970.
            census.objects.iter_mut().for_each(|object| object.age = object.age.min(census.time));
        }
        self.times = self.times.as_ref().map(|times| moved(*times.start())..=moved(*times.end()));
    }
}
