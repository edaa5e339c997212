//! pprof's `profile.proto`, compressed with gzip. `docs/exports.md` says what goes where.

mod proto;
#[cfg(test)]
mod tests;

use super::calendar::Calendar;
use super::caveats::caveats;
use super::dictionary::{Dictionary, GENERATED, Numbering, signed, weight_type};
use super::format::{Format, Notes, Report, Writer};
use super::heading::{WIDTH, describe};
use super::labels::command;
use flate2::{Compression, write::GzEncoder};
use profile::{Amount, Label, Profile, Thread};
use prost::Message;
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "pprof",
    help: "A profile for pprof, and for the tools that read its format",
    suffixes: &[".pb.gz", ".pprof"],
    file: Some(("profile.pb.gz", "open it with `go tool pprof`")),
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(write),
};

/// Samples are encoded so many at a time, since whole stacks take far more memory than the profile's tree of them.
const BATCH: usize = 1000;

fn write(Report { selection, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let (profile, mut out) = (selection.profile, GzEncoder::new(out, Compression::fast()));
    let (mut dictionary, mut numbering) = (Dictionary::with_jit_addresses(true), Numbering::new(profile));
    let sample_type: Vec<_> = (value_types(profile).into_iter())
        .map(|(name, unit)| proto::ValueType { name: dictionary.string(name), unit: dictionary.string(unit) })
        .collect();

    let mut samples: Vec<_> = selection.samples().collect();
    samples.sort_unstable_by_key(|sample| (sample.thread, sample.stack, sample.labels));
    let mut batch = proto::Profile::default();
    for of_thread in samples.chunk_by(|one, other| one.thread == other.thread) {
        let labels = labels(&profile.threads[of_thread[0].thread as usize], &mut dictionary);
        for alike in of_thread.chunk_by(|one, other| (one.stack, one.labels) == (other.stack, other.labels)) {
            let mut sum = Amount::default();
            alike.iter().for_each(|sample| sum += sample.amount);
            let size = profile.object_size(&alike[0]);
            let own = profile.labels(&alike[0]).iter().map(|it| match size.filter(|_| it.key == Label::BYTES) {
                Some(size) => {
                    let key = dictionary.string(&it.key);
                    proto::Label { key, text: 0, number: signed(size), unit: key }
                }
                None => text_label(&it.key, &it.value, &mut dictionary),
            });
            // A sample of bytes stands for as many objects of its size as make up its weight.
            let count =
                size.filter(|&size| size > 0).map_or(sum.samples, |size| sum.weight.saturating_add(size / 2) / size);
            let label = labels.into_iter().chain(own).collect();
            batch.sample.push(proto::Sample {
                location_id: profile
                    .stacks
                    .locations(alike[0].stack)
                    .map(|id| numbering.location(id, &mut dictionary).into())
                    .collect(),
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
        comment: comments.filter(|text| !text.is_empty()).map(|text| dictionary.string(&text)).collect(),
        time_nanos: profile.date.map_or(0, |_| signed(Calendar::of(profile).dates_of(selection).start)),
        duration_nanos: signed(selection.duration()),
        period: signed(profile.total.weight / profile.total.samples.max(1)),
        period_type: sample_type.last().copied(),
        sample_type,
        ..tables_of(dictionary)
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
    [("samples", "count")].into_iter().chain(weight_type(profile)).collect()
}

/// The ids are texts too, as pprof would scale numbers and put them in ranges.
fn labels(thread: &Thread, dictionary: &mut Dictionary) -> [proto::Label; 3] {
    [("thread", &thread.name), ("tid", &thread.tid.to_string()), ("pid", &thread.pid.to_string())]
        .map(|(key, text)| text_label(key, text, dictionary))
}

fn text_label(key: &str, text: &str, dictionary: &mut Dictionary) -> proto::Label {
    proto::Label { key: dictionary.string(key), text: dictionary.string(text), ..proto::Label::default() }
}

fn tables_of(mut dictionary: Dictionary) -> proto::Profile {
    let function = (1..).zip(&dictionary.functions);
    let function = function.map(|(id, it)| proto::Function { id, name: it.name, filename: it.file }).collect();
    let location = (1..).zip(&dictionary.locations).map(|(id, it)| proto::Location {
        id,
        mapping_id: it.mapping.into(),
        address: it.address,
        line: it.lines.iter().map(|&(id, line)| proto::Line { function_id: id.into(), line: line.into() }).collect(),
    });
    let location = location.collect();
    // The flags keep pprof from naming the addresses again, from some other build of a library.
    let mapping = (1..).zip(std::mem::take(&mut dictionary.mappings)).map(|(id, (it, memory_limit))| proto::Mapping {
        id,
        memory_limit,
        filename: dictionary.string(&it.name),
        build_id: dictionary.string(&it.build_id),
        has_functions: true,
        has_filenames: it.name == GENERATED,
        has_line_numbers: it.name == GENERATED,
        has_inline_frames: it.name == GENERATED,
    });
    let (mapping, string_table) = (mapping.collect(), dictionary.strings.into_iter().collect());
    proto::Profile { mapping, location, function, string_table, ..proto::Profile::default() }
}
