//! pprof's `profile.proto`, compressed with gzip. `docs/reports.md` says what goes where.

mod proto;
mod tables;
#[cfg(test)]
mod tests;

use super::caveats::caveats;
use super::format::{Format, Notes, Report};
use super::heading::{WIDTH, describe};
use super::labels::command;
use flate2::{Compression, write::GzEncoder};
use profile::{Amount, EventType, Label, Profile, Thread};
use prost::Message;
use std::io::{self, Write};
use tables::Tables;

pub const FORMAT: Format = Format {
    name: "pprof",
    help: "A profile for pprof, and for the tools that read its format",
    suffixes: &[".pb.gz", ".pprof"],
    file: Some(("profile.pb.gz", "open it with `go tool pprof`")),
    has_tables: false,
    writes_empty: false,
    write,
};

/// Samples are encoded so many at a time, since whole stacks take far more memory than the profile's tree of them.
const BATCH: usize = 1000;

fn write(Report { selection, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let (profile, mut out) = (selection.profile, GzEncoder::new(out, Compression::fast()));
    let mut tables = Tables::new(profile);
    let sample_type: Vec<_> = (value_types(profile).into_iter())
        .map(|(name, unit)| proto::ValueType { name: tables.string(name), unit: tables.string(unit) })
        .collect();

    let mut samples: Vec<_> = selection.samples().collect();
    samples.sort_unstable_by_key(|sample| (sample.thread, sample.stack, sample.labels));
    let mut batch = proto::Profile::default();
    for of_thread in samples.chunk_by(|one, other| one.thread == other.thread) {
        let labels = labels(&profile.threads[of_thread[0].thread as usize], &mut tables);
        for alike in of_thread.chunk_by(|one, other| (one.stack, one.labels) == (other.stack, other.labels)) {
            let mut sum = Amount::default();
            alike.iter().for_each(|sample| sum += sample.amount);
            let size = profile.object_size(&alike[0]);
            let own = profile.labels(&alike[0]).iter().map(|it| match size.filter(|_| it.key == Label::BYTES) {
                Some(size) => {
                    let key = tables.string(&it.key);
                    proto::Label { key, text: 0, number: signed(size), unit: key }
                }
                None => text_label(&it.key, &it.value, &mut tables),
            });
            // A sample of bytes stands for as many objects of its size as make up its weight.
            let count =
                size.filter(|&size| size > 0).map_or(sum.samples, |size| sum.weight.saturating_add(size / 2) / size);
            let label = labels.into_iter().chain(own).collect();
            batch.sample.push(proto::Sample {
                location_id: profile.stacks.locations(alike[0].stack).map(|id| tables.location(id)).collect(),
                value: [count, sum.weight].into_iter().take(sample_type.len()).map(signed).collect(),
                label,
            });
            if batch.sample.len() == BATCH {
                out.write_all(&std::mem::take(&mut batch).encode_to_vec())?;
            }
        }
    }

    let notes: Notes = caveats(selection).into_iter().map(|caveat| caveat.sentence).collect();
    let warnings = notes.iter().map(|sentence| format!("warning: {sentence}"));
    let comments = [command(profile, WIDTH), describe(selection)].into_iter().chain(warnings);
    let rest = proto::Profile {
        sample: batch.sample,
        comment: comments.filter(|text| !text.is_empty()).map(|text| tables.string(&text)).collect(),
        duration_nanos: signed(selection.duration()),
        period: signed(profile.total.weight / profile.total.samples.max(1)),
        period_type: sample_type.last().copied(),
        sample_type,
        ..tables.finish()
    };
    out.write_all(&rest.encode_to_vec())?;
    out.finish().map(|_| notes)
}

/// The name and unit of a sample's count, and of its weight if the event is known. pprof shows the last unless asked.
fn value_types(profile: &Profile) -> Vec<(&str, &str)> {
    // Go's names for a heap profile.
    if profile.is_of_held_bytes() {
        return vec![("inuse_objects", "count"), ("inuse_space", "bytes")];
    } else if profile.weighs_bytes() {
        return vec![("alloc_objects", "count"), ("alloc_space", "bytes")];
    }
    let weight = profile.event.as_ref().map(|EventType { name, unit }| match &**unit {
        // Go's own name for CPU time, which other tools look for.
        EventType::NANOSECONDS if profile.origin.chosen_event.is_none() => ("cpu", &**unit),
        EventType::NANOSECONDS => (&**name, &**unit),
        _ => (&**name, "count"),
    });
    [("samples", "count")].into_iter().chain(weight).collect()
}

/// The ids are texts too, as pprof would scale numbers and put them in ranges.
fn labels(thread: &Thread, tables: &mut Tables) -> [proto::Label; 3] {
    [("thread", &thread.name), ("tid", &thread.tid.to_string()), ("pid", &thread.pid.to_string())]
        .map(|(key, text)| text_label(key, text, tables))
}

fn text_label(key: &str, text: &str, tables: &mut Tables) -> proto::Label {
    proto::Label { key: tables.string(key), text: tables.string(text), ..proto::Label::default() }
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
