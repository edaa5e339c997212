use super::*;
use crate::{Amount, Builder, Census, ChunkHeader, Entry, EventType, Filter, LiveObject, Offset, RecordedEvent};
use crate::{Kind, Marker, Selection, Thread};
use std::fs;
use tempfile::TempDir;

const MINUTE: u64 = 60 * SECOND;
/// The date of the first chunk.
const START: u64 = 1_800_000_000 * SECOND;
const ALL: RangeInclusive<u64> = 0..=u64::MAX;
const EVENTS: [&str; 3] = [EventType::CPU, EventType::WALL, EventType::LIVE];

/// A minute, in which `hot` runs for 45 s and `cold` for 15 s, taking turns, and a thread sleeps.
fn chunk(name: ChunkName) -> Vec<u8> {
    // Each run is of another boot.
    let (mut builder, began) = (Builder::default(), name.position + 1000 * MINUTE / u64::from(name.run));
    let event = |name: &str| RecordedEvent { name: name.into(), profiler: "timer".into(), frequency: 1 };
    let date = Some(Date { time: began, nanoseconds_since_1970: name.date });
    builder.begin_chunk(ChunkHeader { date, events: EVENTS.map(event).into() });
    let thread = builder.thread(Thread { pid: 7, tid: 8, name: "main".into() });
    let amount = Amount { samples: 1, weight: SECOND };
    for (number, event) in (0..).zip(&EVENTS[..2]) {
        builder.event = number;
        builder.push(Entry::Event(EventType { name: event.to_string(), unit: EventType::NANOSECONDS.into() }));
        for second in 1..=60 {
            let method = if second % 4 == 0 { "cold" } else { "hot" };
            let own = builder.class(&format!("only at {}", name.position + second));
            let stack = if number == 0 { vec![builder.class(method), own] } else { vec![builder.class("sleep")] };
            builder.sample(thread, &stack, Some(began + second * SECOND), amount);
        }
    }
    builder.event = 2;
    let site = builder.class("leak");
    let object =
        LiveObject { thread, stack: builder.stack(&[site]), age: 0, size: 1, weight: 1 + name.position / MINUTE };
    let (time, pid) = (began + MINUTE, 7 + name.run % 2);
    builder.push(Entry::Census(Census { pid, time, examined_until: Some(time), objects: vec![object] }));
    for (kind, length) in [(Marker::SCHEDULING, SECOND), (Marker::SCHEDULING, SECOND), (Marker::PAUSE, 1)] {
        let (start, end) = (time - length, time);
        builder.push(Entry::Marker(Marker { kind: kind.into(), pid, start, end, labels: Vec::new() }));
    }
    builder.push(Entry::Warning("in every chunk".into()));
    let mut writer = file::Writer::new(Vec::new()).unwrap();
    builder.drain().for_each(|entry| writer.add(entry).unwrap());
    Compressor::new().unwrap().compress(&writer.finish().unwrap(), true).unwrap()
}

fn minute(number: u64) -> ChunkName {
    ChunkName { position: number * MINUTE, run: 1, date: START + number * MINUTE, length: Some(MINUTE) }
}

fn store_of(names: impl IntoIterator<Item = ChunkName>) -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    names.into_iter().for_each(|name| fs::write(folder.path().join(name.to_string()), chunk(name)).unwrap());
    let store = Store::open(folder.path().into(), false).unwrap();
    (folder, store)
}

fn seconds(profile: &Profile, filter: Filter) -> f64 {
    Selection::new(profile, &filter).total.weight as f64 / 1e9
}

fn between(dates: &RangeInclusive<u64>) -> Filter {
    let [from, to] = [dates.start(), dates.end()].map(|&date| Some(Offset::Since1970(date)));
    Filter { from, to, ..Filter::default() }
}

#[test]
fn a_range_reads_only_its_chunks_and_has_exactly_its_time() {
    let (folder, store) = store_of((0..6).map(minute));
    [0, 5].into_iter().for_each(|far| fs::write(folder.path().join(minute(far).to_string()), "x").unwrap());
    let range = START + 90 * SECOND + 1..=START + 200 * SECOND + 1;
    for event in &EVENTS[..2] {
        let profile = store.read(event, &range).unwrap();
        assert_eq!(
            (seconds(&profile, between(&range)), &profile.warnings[..]),
            (110.0, &["in every chunk".into()][..])
        );
    }
    assert_eq!(store.read("wall", &range).unwrap().samples.len(), 3, "a long wait is one sample in each chunk");
}

#[test]
fn a_long_range_keeps_few_samples_and_names_but_its_total_and_its_shares() {
    for chunks in [100, 1000] {
        let (_folder, mut store) = store_of((0..chunks).map(minute));
        store.budget.samples = 3000;
        let profile = store.read("cpu", &ALL).unwrap();
        assert!(profile.is_thinned && profile.warnings.iter().any(|it| it.contains("only a part of its samples")));
        assert_eq!((profile.samples.len(), profile.functions.len()), (3000, 3002));
        assert_eq!(profile.total.weight, chunks * MINUTE);
        let cold = seconds(&profile, Filter { function: Some("cold".into()), ..Filter::default() }) / chunks as f64;
        assert!((13.5..16.5).contains(&cold), "{cold}");
        assert!(store.read("live", &ALL).unwrap().censuses.len() <= CENSUS_CHUNKS + 2);
    }
}

#[test]
fn thinned_waits_are_spread_over_the_range() {
    let (_folder, mut store) = store_of((0..10).map(minute));
    store.budget.samples = 9;
    let range = START + 30 * SECOND..=START + 570 * SECOND;
    let profile = store.read("wall", &range).unwrap();
    assert!(profile.is_thinned && profile.samples.iter().all(|sample| range.contains(&sample.time.unwrap())));
    assert_eq!(seconds(&profile, between(&range)), 540.0);
}

#[test]
fn a_thinned_range_has_markers_of_each_kind_and_every_sample_in_its_heat_map() {
    let (_folder, mut store) = store_of((0..10).map(minute));
    store.budget = Budget { samples: 10, markers: 10 * KINDS_OF_MARKER };
    let profile = store.read("cpu", &ALL).unwrap();
    let markers = |kind| profile.markers.iter().filter(|it| it.kind == kind).count();
    assert_eq!((profile.samples.len(), markers(Marker::SCHEDULING), markers(Marker::PAUSE)), (10, 10, 10));
    let cells = |filter| HeatMap::of(&Selection::new(&profile, &filter)).unwrap().weights;
    let warm = |cells: Vec<u64>| Vec::from_iter(cells.into_iter().filter(|&weight| weight > 0));
    assert_eq!(warm(cells(Filter::default())), [SECOND; 600]);
    assert_eq!(warm(cells(Filter { thread: Some("main".into()), ..Filter::default() })), [MINUTE; 10]);
}

#[test]
fn sleeping_threads_leave_room_for_a_brief_wait() {
    let mut builder = Builder::default();
    builder.push(Entry::Event(EventType { name: EventType::WALL.into(), unit: EventType::NANOSECONDS.into() }));
    for (tid, state, weight) in (1..100).map(|tid| (tid, Kind::Sleep, MINUTE)).chain([(100, Kind::LockWait, SECOND)]) {
        let (thread, stack) = (builder.thread(Thread { pid: 7, tid, name: "worker".into() }), [builder.state(state)]);
        builder.sample(thread, &stack, Some(MINUTE), Amount { samples: 1, weight });
    }
    let mut profile = Profile::default();
    builder.drain().for_each(|entry| profile.add(entry).unwrap());
    profile.thin(&ALL, 4, 0);
    let waiting = seconds(&profile, Filter { function: Some("waiting for a lock".into()), ..Filter::default() });
    assert_eq!((profile.samples.len(), waiting, profile.total.weight), (4, 1.0, 99 * MINUTE + SECOND));
}

#[test]
fn a_damaged_chunk_loses_only_itself_and_is_named() {
    let whole = chunk(minute(1));
    let flipped = [&whole[..299], &[!whole[299]], &whole[300..]].concat();
    for damaged in [&flipped[..], &whole[..whole.len() / 2], b"", b"something else entirely"] {
        let (folder, store) = store_of((0..3).map(minute));
        fs::write(folder.path().join(minute(1).to_string()), damaged).unwrap();
        let profile = store.read("cpu", &ALL).unwrap();
        assert_eq!(
            (profile.total.samples, &profile.gaps[..]),
            (120, std::slice::from_ref(&(START + MINUTE..START + 2 * MINUTE)))
        );
        assert!(profile.warnings.iter().any(|it| it.contains(&minute(1).to_string())), "{:?}", profile.warnings);
        assert_eq!(Selection::new(&profile, &Filter::default()).duration(), 2 * MINUTE);
    }
}

#[test]
fn each_gap_has_its_cause() {
    let (later, earlier) = (START + 9 * MINUTE, START - 9 * MINUTE);
    let cases = [
        (minute(0), ChunkName { run: 2, ..minute(2) }, "record was not running"),
        (ChunkName { length: None, ..minute(0) }, ChunkName { run: 2, ..minute(2) }, "record was killed"),
        (minute(0), minute(2), "chunks are damaged or gone"),
        (minute(0), ChunkName { date: later, ..minute(1) }, "the clock jumped forward"),
        (minute(0), ChunkName { date: earlier, ..minute(1) }, "the clock was set back"),
    ];
    for (first, second, cause) in cases {
        let profile = store_of([first, second]).1.read("cpu", &ALL).unwrap();
        assert!(matches!(&profile.warnings[..], [_, gap] if gap.contains(cause)), "{cause}: {:?}", profile.warnings);
        assert_eq!(profile.total.samples, 120);
        assert_eq!(Selection::new(&profile, &Filter::default()).duration(), 2 * MINUTE, "{cause}");
    }
}

#[test]
fn a_range_that_begins_or_ends_in_a_gap_says_so() {
    let (_folder, store) = store_of([minute(0), ChunkName { run: 2, ..minute(9) }]);
    for [from, to] in [[0, 3], [3, 5], [5, 10]] {
        let warnings = store.read("cpu", &(START + from * MINUTE..=START + to * MINUTE)).unwrap().warnings;
        assert!(warnings.iter().any(|it| it.contains("record was not running")), "{from}: {warnings:?}");
    }
}

#[test]
fn only_the_last_run_s_jvm_holds_anything() {
    let (_folder, store) = store_of((0..4).map(|number| ChunkName { run: 1 + number as u32 / 2, ..minute(number) }));
    let held = |until| store.read("live", &(0..=until)).map(|it| (it.total.weight, it.censuses.len())).unwrap();
    assert_eq!([held(u64::MAX), held(START + 2 * MINUTE - SECOND)], [(4, 2), (2, 2)]);
}

#[test]
fn chunks_may_end_or_be_dropped_while_the_store_is_read() {
    let open = ChunkName { length: None, ..minute(1) };
    let (folder, store) = store_of([minute(0), open]);
    let path = |name: ChunkName| folder.path().join(name.to_string());
    fs::remove_file(path(minute(0))).and_then(|()| fs::rename(path(open), path(minute(1)))).unwrap();
    assert_eq!(store.read("cpu", &ALL).unwrap().total.samples, 60);
}
