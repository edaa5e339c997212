//! The format of the JDK's Flight Recorder. `docs/exports.md` says what goes where.
//!
//! The file is one chunk: a header, the events, the pools of constants that they refer to, and the metadata that
//! declares the types of both.

mod bytes;
mod constants;
mod events;
mod metadata;
mod pools;
mod types;

use super::calendar::{Calendar, note_if_undated};
use super::format::{Export, Format, Notes, Writer};
use anyhow::Result;
use bytes::Bytes;
use events::Events;
use pools::Pools;
use profile::{EventType, Selection};
use std::io::{self, Write};
use types::Type;

pub const FORMAT: Format = Format {
    name: "jfr",
    help: "A flight recording of all events, for Mission Control and IntelliJ IDEA",
    suffixes: &[".jfr"],
    file: Some(("profile.jfr", "open it in Mission Control or IntelliJ IDEA")),
    has_tables: false,
    writes_empty: false,
    write: Writer::AllEvents(|| Ok(Box::new(Chunk::default()))),
};

/// With the version, 2.0.
const MAGIC: &[u8; 8] = b"FLR\0\0\x02\0\0";
const HEADER_SIZE: usize = 68;
const TICKS_PER_SECOND: u64 = 1_000_000_000;
/// The chunk is finished, and its integers are compressed.
const FLAGS: u32 = 1;

#[derive(Default)]
struct Chunk {
    events: Events,
    pools: Pools,
    /// That of the first event.
    calendar: Option<Calendar>,
}

/// With whether the type is meant for that event, or is only the nearest.
fn type_of(event: &str) -> Option<(Type, bool)> {
    Some(match event {
        EventType::CPU => (Type::ExecutionSample, true),
        EventType::WALL => (Type::WallClockSample, true),
        EventType::ALLOC => (Type::AllocationSample, true),
        EventType::LIVE => (Type::LiveObject, true),
        EventType::MALLOC => (Type::Malloc, true),
        EventType::NATIVE_LIVE => (Type::Malloc, false),
        EventType::HOLDERS => return None,
        _ => (Type::ExecutionSample, false),
    })
}

impl Export for Chunk {
    /// Readers would add up two events of one type. So the type goes to the event that it is meant for, or else the first.
    fn has_type_for(&self, event: &str, among: &[String]) -> bool {
        let Some((own, _)) = type_of(event) else { return false };
        let rivals = among.iter().filter_map(|name| Some(name).zip(type_of(name).filter(|&(of, _)| of == own)));
        rivals.min_by_key(|&(_, (_, is_meant))| !is_meant).is_some_and(|(name, _)| name == event)
    }

    fn add(&mut self, selection: &Selection) -> Result<Notes> {
        let (event, mut notes) = (selection.profile.origin.event().name, note_if_undated(selection.profile));
        if self.calendar.is_none() {
            // Every event's profile has all the markers.
            self.events.add_markers(selection, &mut self.pools);
        }
        let origin = self.calendar.get_or_insert(Calendar::of(selection.profile)).origin();
        if let Some((of, is_meant)) = type_of(&event) {
            self.events.add_samples(of, selection, origin, &mut self.pools)?;
            notes
                .extend((!is_meant).then(|| format!("JFR has no type for {event}, so it is written as {}", of.name())));
        }
        Ok(notes)
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        let times = self.events.times.unwrap_or_default();
        let (pools, metadata) = (self.pools.into_record(times.start), metadata::record(times.start));
        let (mut events, mut rest) = (self.events.records, Bytes::default());
        let pools_at = HEADER_SIZE + events.0.len();
        events.size_of_record(pools.0.len());
        let metadata_at = HEADER_SIZE + events.0.len() + pools.0.len();
        rest.size_of_record(metadata.0.len()).append(&metadata);

        let offsets = [metadata_at + rest.0.len(), pools_at, metadata_at].map(|offset| offset as u64);
        let date = self.calendar.map_or(0, |calendar| calendar.date(times.start));
        let clock = [date, times.end - times.start, times.start, TICKS_PER_SECOND];
        let numbers: Vec<_> = offsets.into_iter().chain(clock).flat_map(u64::to_be_bytes).collect();
        [MAGIC, &numbers[..], &FLAGS.to_be_bytes(), &events.0, &pools.0, &rest.0]
            .into_iter()
            .try_for_each(|part| out.write_all(part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_events_share_a_type() {
        let taken = |events: &str| {
            let events: Vec<_> = events.split(',').map(String::from).collect();
            let taken = events.iter().filter(|event| Chunk::default().has_type_for(event, &events));
            taken.cloned().collect::<Vec<_>>().join(",")
        };
        assert_eq!(taken("page-faults,native-live,cpu,wall,malloc,holders"), "cpu,wall,malloc");
        assert_eq!(taken("cycles,page-faults,native-live"), "cycles,native-live");
    }
}
