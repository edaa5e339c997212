//! OpenTelemetry's profiles, for a file or for a collector. `docs/exports.md` says what goes where.

mod proto;
mod resource;
mod tables;
#[cfg(test)]
mod tests;
mod variables;

pub use resource::Resource;
pub use variables::Variable;

use super::calendar::{Calendar, census_time, note_if_undated};
use super::dictionary::{Numbering, signed, weight_type};
use super::format::{Export, Format, Notes, Writer};
use crate::random;
use anyhow::Result;
use indexmap::IndexMap;
use profile::{EventType, Label, Profile, Sample, Selection, ThreadId};
use prost::Message as _;
use proto::Value;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeMap;
use std::io::{self, Write};
use tables::Tables;

pub const FORMAT: Format = Format {
    name: "otlp",
    help: "OpenTelemetry profiles of all events, as one request to a collector",
    suffixes: &[".otlp", ".otlp.pb"],
    file: Some(("profile.otlp", "post it to a collector's /v1development/profiles as application/x-protobuf")),
    has_tables: false,
    writes_empty: false,
    write: Writer::AllEvents(|| Ok(Box::new(Message::new(Resource::from_environment()?)))),
};

/// Roughly what a time with its value takes, and what a new stack on a thread takes besides.
const VALUE_SIZE: usize = 13;
const SAMPLE_SIZE: usize = 20;

/// It has a profile for each process and event.
struct Message {
    resource: Resource,
    tables: Tables,
    /// By process id, each with its encoded profiles.
    processes: BTreeMap<u32, (Resource, Vec<Vec<u8>>)>,
}

/// One process's, by stack, thread and state.
type Samples<'a> = IndexMap<(i32, ThreadId, Option<&'a str>), proto::Sample, FxBuildHasher>;

/// Encodes one event as requests of about `max_size` bytes at most. There is none without samples.
pub fn requests<'a>(
    selection: &'a Selection,
    resource: &'a Resource,
    max_size: usize,
) -> impl Iterator<Item = Vec<u8>> {
    let mut samples = selection.samples().peekable();
    std::iter::from_fn(move || {
        samples.peek()?;
        let mut message = Message::new(resource.clone());
        message.add_samples(selection, &mut samples, max_size);
        Some(message.encode())
    })
}

impl Message {
    fn new(resource: Resource) -> Self {
        Self { resource, tables: Tables::new(), processes: BTreeMap::new() }
    }

    /// Takes at least one of the selection's `samples`, and then more until the message has `max_size` bytes.
    fn add_samples(&mut self, selection: &Selection, samples: &mut impl Iterator<Item = Sample>, max_size: usize) {
        let (profile, calendar, tables) = (selection.profile, Calendar::of(selection.profile), &mut self.tables);
        let (mut numbering, mut stacks) = (Numbering::new(profile), vec![0; profile.stacks.len()]);
        let (mut by_process, mut size) = (BTreeMap::<u32, Samples>::new(), 0);
        // What is still held is a snapshot. Dated by its allocation, it would count again with each later one.
        let end = profile.times.as_ref().filter(|_| !profile.is_of_held_bytes()).map(|times| *times.end());
        for sample in samples {
            let stack = &mut stacks[sample.stack as usize];
            if *stack == 0 {
                let locations = profile.stacks.locations(sample.stack);
                let locations = locations.map(|id| numbering.location(id, &mut tables.shared) as i32).collect();
                *stack = tables.stack(locations);
            }
            let thread = &profile.threads[sample.thread as usize];
            let state = profile.labels(&sample).iter().find(|it| it.key == Label::STATE).map(|it| &*it.value);
            let alike = by_process.entry(thread.pid).or_default().entry((*stack, sample.thread, state));
            let alike = alike.or_insert_with(|| {
                size += SAMPLE_SIZE;
                let attributes = [
                    Some(tables.attribute("thread.name", Value::Text(thread.name.clone()))),
                    Some(tables.attribute("thread.id", Value::Number(thread.tid.into()))),
                    state.map(|state| tables.attribute("opjvm.state", Value::Text(state.into()))),
                ];
                proto::Sample {
                    stack: *stack,
                    attributes: attributes.into_iter().flatten().collect(),
                    ..Default::default()
                }
            });
            match end {
                Some(end) => {
                    alike.values.push(signed(sample.amount.weight));
                    alike.timestamps_unix_nano.push(calendar.date(sample.time.unwrap_or(end)));
                }
                None => {
                    let sum = alike.values.pop().unwrap_or(0);
                    alike.values.push(sum.saturating_add(signed(sample.amount.weight)));
                }
            }
            size += VALUE_SIZE;
            if size + tables.size() >= max_size {
                break;
            }
        }
        by_process.into_iter().for_each(|(pid, samples)| self.add_profile(selection, pid, samples));
    }

    fn add_profile(&mut self, selection: &Selection, pid: u32, samples: Samples) {
        let (profile, calendar) = (selection.profile, Calendar::of(selection.profile));
        let (name, unit) = value_type(profile);
        let value_type = Some(proto::ValueType { name: self.tables.string(name), unit: self.tables.string(unit) });
        let dates = calendar.dates_of(selection);
        let (time_unix_nano, duration_nano) = match census_time(profile, pid) {
            Some(time) => (calendar.date(time), 0),
            // The range leaves out its end, and must hold the last sample.
            None => (dates.start, (dates.end - dates.start).saturating_add(1)),
        };
        let encoded = proto::Profile {
            sample_type: value_type,
            samples: samples.into_values().collect(),
            time_unix_nano,
            duration_nano,
            period_type: value_type,
            period: signed(profile.total.weight / profile.total.samples.max(1)),
            // By this a server can tell that a request has come twice. It is optional.
            profile_id: random::bytes::<16>().map_or(Vec::new(), Vec::from),
        };
        let process = self.processes.entry(pid).or_insert_with(|| (self.resource.of_process(profile, pid), Vec::new()));
        process.1.push(encoded.encode_to_vec());
    }

    fn encode(self) -> Vec<u8> {
        let resource_profiles = self.processes.into_values().map(|(resource, profiles)| {
            let scope = Some(proto::Scope { name: "opjvm".into(), version: env!("CARGO_PKG_VERSION").into() });
            let scope_profiles = vec![proto::ScopeProfiles { scope, profiles }];
            proto::ResourceProfiles { resource: Some(resource.into_proto()), scope_profiles }
        });
        let dictionary = Some(self.tables.into_proto());
        proto::ProfilesData { resource_profiles: resource_profiles.collect(), dictionary }.encode_to_vec()
    }
}

impl Export for Message {
    fn add(&mut self, selection: &Selection) -> Result<Notes> {
        self.add_samples(selection, &mut selection.samples(), usize::MAX);
        Ok(note_if_undated(selection.profile))
    }

    fn write(self: Box<Self>, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.encode())
    }
}

/// A server keeps events apart only by this. The heap's names are Go's.
fn value_type(profile: &Profile) -> (&str, &str) {
    match profile.event.as_ref().map(|event| &*event.name) {
        Some(EventType::ALLOC) => ("alloc_space", "bytes"),
        Some(EventType::LIVE) => ("inuse_space", "bytes"),
        Some(EventType::MALLOC) => ("native_alloc_space", "bytes"),
        Some(EventType::NATIVE_LIVE) => ("native_inuse_space", "bytes"),
        _ => weight_type(profile).unwrap_or(("samples", "count")),
    }
}
