//! Turns the records of `perf.data` into events, in the order of their times.

#[cfg(test)]
mod tests;

use super::data::{Item, PerfData};
use crate::profile::EventType;
use crate::sampler::event::{Event, take_until};
use crate::sampler::perf_records::Records;
use anyhow::{Context, Result, anyhow};
use linux_perf_event_reader::{HardwareEventId, PerfEventAttr, PerfEventType, SamplingPolicy, SoftwareCounterType};
use std::fs::File;
use std::io;
use std::path::Path;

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
    let period = if let SamplingPolicy::Period(period) = data.events[0].sampling_policy { period.get() } else { 1 };
    let mut records = Records::new(period);
    each(Event::Type(event_type(&data.events[0])))?;
    // The latest time up to the last round, and up to now.
    let (mut settled, mut latest) = (0, 0);
    data.read(|item| match item {
        Item::Record(record) => {
            latest = latest.max(records.add(&record)?);
            Ok(())
        }
        Item::Round => take_until(&mut records.queue, std::mem::replace(&mut settled, latest)).try_for_each(&mut *each),
    })?;
    take_until(&mut records.queue, u64::MAX).try_for_each(&mut *each)?;
    records.take_losses().try_for_each(each)
}

fn event_type(event: &PerfEventAttr) -> EventType {
    let (name, unit) = match event.type_ {
        PerfEventType::Software(SoftwareCounterType::CpuClock) => ("cpu-clock".into(), EventType::NANOSECONDS),
        PerfEventType::Software(SoftwareCounterType::TaskClock) => ("task-clock".into(), EventType::NANOSECONDS),
        PerfEventType::Hardware(HardwareEventId::CpuCycles, _) => ("cycles".into(), EventType::EVENTS),
        other => (format!("{other:?}"), EventType::EVENTS),
    };
    EventType { name, unit: unit.into() }
}
