use super::*;
use crate::report::tests::memory::{SAMPLES, allocated, held};
use profile::{Builder, Code, Entry, EventType, Filter, Frame, Function, Kind, Location, Offset, Selection};
use std::io::Read;
use std::time::Duration;
use symbolize::testing::profile_of;

/// One sample a millisecond, each at an address of its own in `mix`, which is inlined. The last is in the kernel.
fn example(samples: u64) -> Profile {
    let mut builder = Builder::default();
    builder.push(Entry::Event(EventType { name: "cycles".into(), unit: EventType::EVENTS.into() }));
    builder.push(Entry::Lost(1));
    let main = builder.thread(Thread { pid: 1, tid: 2, name: "main".into() });
    let secret = builder.thread(Thread { pid: 1, tid: 3, name: "secret".into() });
    let mut frame = |name: &str, parameters: &str, kind, line| {
        let frame =
            builder.frame(Function { name: name.into(), parameters: parameters.into(), library: "".into() }, kind);
        Frame { line: builder.line(frame.function, "a/B.java", line), ..frame }
    };
    let java = [frame("a.B.<init>", "()", Kind::C2, 3), frame("a.B.mix", "(int[])", Kind::InlinedInC2, 7)];
    let kernel = frame("secret_call", "", Kind::Kernel, 0);
    let (code, amount) = (builder.code(Code::default()), Amount { samples: 1, weight: 10 });
    for number in 0..samples {
        let (thread, frames) = if number + 1 < samples { (main, &java[..]) } else { (secret, &[kernel][..]) };
        let location =
            builder.add_location(Location { code: Some(code), address: 0x1000 + number, frames: frames.into() });
        builder.sample(thread, &[location], Some(number * 1_000_000), amount);
    }
    profile_of(&mut builder)
}

fn written(profile: &Profile, filter: &Filter) -> (proto::Profile, Notes) {
    let (mut packed, mut bytes) = (Vec::new(), Vec::new());
    let report = Report {
        selection: Selection::new(profile, filter),
        tables: Default::default(),
        findings: &[],
        load_event: &|_| unreachable!(),
    };
    let notes = write(&report, &mut packed).unwrap();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    (proto::Profile::decode(&bytes[..]).unwrap(), notes)
}

#[test]
fn batches_read_as_one_profile() {
    let count = 2 * BATCH as i64 + 5;
    let (file, notes) = written(&example(count as u64), &Filter::default());
    let text = |index: i64| &*file.string_table[index as usize];
    let types: Vec<_> = file.sample_type.iter().map(|it| (text(it.name), text(it.unit))).collect();
    assert_eq!(types, [("samples", "count"), ("cycles", "count")]);
    assert_eq!([0, 1].map(|at| file.sample.iter().map(|it| it.value[at]).sum::<i64>()), [count, 10 * count]);
    assert_eq!((file.period, file.duration_nanos), (10, (count - 1) * 1_000_000));
    assert!(notes[0].contains("samples lost"));
    assert_eq!(text(*file.comment.last().unwrap()), format!("warning: {}", notes[0]));
}

#[test]
fn a_location_has_its_inlined_frames_innermost_first_and_no_address_in_the_kernel() {
    let (file, _) = written(&example(2), &Filter::default());
    let text = |index: i64| &*file.string_table[index as usize];
    let lines = file.location[0].line.iter().map(|line| {
        let function = &file.function[line.function_id as usize - 1];
        (text(function.name), text(function.filename), line.line)
    });
    assert_eq!(lines.collect::<Vec<_>>(), [("a.B.mix(int[])", "a/B.java", 7), ("a.B.<init>()", "a/B.java", 3)]);
    let places = file.location.iter().map(|it| (text(file.mapping[it.mapping_id as usize - 1].filename), it.address));
    assert_eq!(places.collect::<Vec<_>>(), [("[jit]", 0x1000), ("[kernel]", 0)]);
}

#[test]
fn memory_has_the_types_of_a_heap_profile_and_sizes_as_numbers() {
    let described = |profile| {
        let (file, _) = written(&profile, &Filter::default());
        let text = |index: i64| &file.string_table[index as usize];
        let types = file.sample_type.iter().zip(&file.sample[0].value);
        let types = types.map(|(it, value)| format!("{value} {}/{}, ", text(it.name), text(it.unit)));
        let size = file.sample[0].label.last().unwrap();
        format!("{}{}={} {}", types.collect::<String>(), text(size.key), size.number, text(size.unit))
    };
    let alloc = "1638400 alloc_objects/count, 52428800 alloc_space/bytes, bytes=32 bytes";
    assert_eq!(described(allocated(EventType::MALLOC, SAMPLES)), alloc);
    let inuse = "102400 inuse_objects/count, 104857600 inuse_space/bytes, bytes=1024 bytes";
    assert_eq!(described(held(EventType::NATIVE_LIVE, Some(10))), inuse);
}

#[test]
fn nothing_is_written_of_what_a_filter_leaves_out() {
    let to = Some(Offset::AfterFirstSample(Duration::from_millis(3)));
    let (file, _) = written(&example(10), &Filter { to, ..Filter::default() });
    assert_eq!((file.sample.len(), file.location.len(), file.duration_nanos), (4, 4, 3_000_000));
    assert!(!file.string_table.iter().any(|text| text.contains("secret")));
}
