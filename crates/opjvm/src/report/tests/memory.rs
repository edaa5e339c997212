//! The reports of the four events of memory.

use super::example::function;
use crate::report::annotate::{Annotator, CallSites, Sources, TextReport};
use crate::report::{Format, Report, Tables, diff, firefox, folded, json, svg, text, why_empty};
use profile::{Amount, Builder, Census, Entry, EventType, Filter, Frame, Kind, Label, LiveObject, Location, Offset};
use profile::{Profile, Sample, Selection, StackId, Thread, file};
use serde_json::{Value, json};
use std::time::Duration;

const MIB: u64 = 1 << 20;
const SECOND: u64 = 1_000_000_000;

/// Ten seconds of an event. `fill` is given the stacks of `leak`, `cache` and `copy`, on the threads 0, 1 and 0.
fn recorded(event: &str, fill: impl FnOnce(&mut Builder, [StackId; 3])) -> Profile {
    let mut builder = Builder::default();
    builder.push(Entry::Event(EventType { name: event.into(), unit: EventType::BYTES.into() }));
    for (tid, name) in [(1, "main"), (2, "C2 CompilerThread0")] {
        builder.thread(Thread { pid: 1, tid, name: name.into() });
    }
    let mut location = |name, kind, line| {
        let frame = builder.frame(function(name, ""), kind);
        let frames = vec![Frame { line: builder.line(frame.function, "a/B.java", line), ..frame }];
        builder.add_location(Location { code: None, address: 0, frames })
    };
    let [leak, cache, copy] =
        [("a.B.leak", 3), ("a.B.cache", 5), ("a.B.copy", 7)].map(|it| location(it.0, Kind::C2, it.1));
    let (stub, jdk) = (location("call_stub", Kind::Stub, 0), location("java.util.Arrays.copyOf", Kind::C2, 0));
    let [longs, bytes] = match event {
        EventType::ALLOC | EventType::LIVE => ["long[]", "byte[]"].map(|name| location(name, Kind::Class, 0)),
        _ => ["os::malloc", "zcalloc"].map(|name| location(name, Kind::Native, 0)),
    };
    let stacks =
        [&[stub, leak, longs][..], &[stub, cache, bytes], &[stub, copy, jdk, longs]].map(|it| builder.stack(it));
    [0, 10 * SECOND].into_iter().for_each(|time| builder.push(Entry::Heartbeat(time)));
    builder.push(Entry::CpuTime { pid: 1, nanoseconds: 20 * SECOND });
    fill(&mut builder, stacks);
    let mut writer = file::Writer::new(Vec::new()).unwrap();
    builder.drain().for_each(|entry| writer.add(entry).unwrap());
    let mut profile = file::read(&writer.finish().unwrap()[..], None).unwrap();
    profile.origin.command = vec!["java".into()];
    (profile.origin.profiler, profile.origin.chosen_event) = ("agent".into(), Some(event.into()));
    profile
}

/// Each of the three stacks has so many samples, of an object of that size, with that weight.
pub fn allocated(event: &str, samples: [(u64, u64, u64); 3]) -> Profile {
    recorded(event, |builder, stacks| {
        for ((stack, (count, size, weight)), thread) in stacks.into_iter().zip(samples).zip([0, 1, 0]) {
            let (labels, amount) = (builder.labels(&[Label::new(Label::BYTES, size)]), Amount { samples: 1, weight });
            for time in (0..count).map(|it| Some(it * 10 * SECOND / count)) {
                builder.push(Entry::Sample(Sample { thread, stack, time, amount, labels }));
            }
        }
    })
}

pub const SAMPLES: [(u64, u64, u64); 3] = [(50, 32, MIB), (3, 10 * MIB, 10 * MIB), (20, 1024, MIB)];

/// A census in each second, and a collection before those up to `last_collection`. `leak` gains 10 MiB a second, `cache`
/// takes 40 MiB in the first two, and `copy` has one object.
pub fn held(event: &str, last_collection: Option<u64>) -> Profile {
    recorded(event, |builder, [leak, cache, copy]| {
        for time in (1..=10).map(|second| second * SECOND) {
            let examined_until = last_collection.map(|last| time.min(last * SECOND));
            let leaked = (1..=100).map(|it| (0, leak, it * SECOND / 10));
            let births = leaked.chain((1..=40).map(|it| (1, cache, it * SECOND / 20))).chain([(0, copy, SECOND)]);
            let objects = births.filter(|&(.., birth)| Some(birth) <= examined_until);
            let objects = objects.map(|(thread, stack, birth)| LiveObject {
                thread,
                stack,
                age: time - birth,
                size: 1024,
                weight: MIB,
            });
            builder.push(Entry::Census(Census { pid: 1, time, examined_until, objects: objects.collect() }));
        }
    })
}

fn render(profile: &Profile, format: Format, filter: Filter, tables: Tables) -> String {
    let mut out = Vec::new();
    format
        .write_one(
            &Report {
                selection: Selection::new(profile, &filter),
                tables,
                findings: &[],
                load_event: &|_| unreachable!(),
            },
            &mut out,
        )
        .unwrap();
    String::from_utf8(out).unwrap()
}

fn whole(profile: &Profile, format: Format) -> String {
    render(profile, format, Filter::default(), Tables::default())
}

fn parsed(profile: &Profile, format: Format, filter: Filter) -> Value {
    serde_json::from_str(&render(profile, format, filter, Tables::default())).unwrap()
}

#[test]
fn the_summary_has_the_rate_the_classes_and_what_each_method_allocated_itself() {
    let expected = "\
java
73 samples by agent, alloc: about 100 MiB in 10 s, 10.0 MiB/s

own code: all outside the JDK (--own changes that)

 share     bytes  class, and the program's own methods behind it
 70.0%  70.0 MiB  long[]
 50.0%  50.0 MiB    in a.B.leak at B.java:3
 20.0%  20.0 MiB    in a.B.copy at B.java:7
 30.0%  30.0 MiB  byte[]
 30.0%  30.0 MiB    in a.B.cache at B.java:5

  self   total  mostly as  method
 50.0%   50.0%  C2         a.B.leak
 30.0%   30.0%  C2         a.B.cache
 20.0%   20.0%  C2         java.util.Arrays.copyOf

  self   total  line      method
 50.0%   50.0%  B.java:3  a.B.leak
 30.0%   30.0%  B.java:5  a.B.cache

 total  the hottest path through the program's own methods
 50.0%  a.B.leak

threads: main 70.0%, C2 CompilerThread0 30.0%
";
    assert_eq!(whole(&allocated(EventType::ALLOC, SAMPLES), text::FORMAT), expected);
    let native = whole(&allocated(EventType::MALLOC, SAMPLES), text::FORMAT);
    assert!(native.contains("MiB  java.util.Arrays.copyOf\n 20.0%") && !native.contains("MiB  os::malloc"), "{native}");
    assert!(
        native.contains("allocating function, and")
            && native.contains("MiB  zcalloc\n 30.0%  30.0 MiB    in a.B.cache")
    );
}

#[test]
fn held_bytes_have_their_growth_and_ages_and_no_rate() {
    let expected = "\
141 samples by agent, live: about 141 MiB still held

own code: all outside the JDK (--own changes that)

 share     bytes  site, with its bytes over time and the ages of what it holds
 70.9%   100 MiB  long[] in a.B.leak at B.java:3
        ▂▂▂▂▂▃▃▄▄▅▅▅▅▅▆▆▇▇▇▇█  grows, 10.0 MiB/s; ages 0.0 s to 9.9 s, median 4.9 s
 28.4%  40.0 MiB  byte[] in a.B.cache at B.java:5
        ▅▅▅██████████████████  level since 2.0 s; ages 8.0 s to 9.9 s, median 8.9 s
  0.7%   1.0 MiB  long[] in a.B.copy at B.java:7
        █████████████████████  too few samples to tell; age 9.0 s
note: what grows may be";
    let profile = held(EventType::LIVE, Some(10));
    let report = whole(&profile, text::FORMAT);
    assert!(report.contains(expected) && report.contains("\nclasses: long[] 71.6%, byte[] 28.4%\n"), "{report}");
    let document = parsed(&profile, json::FORMAT, Filter::default());
    let history: Vec<_> = (1..=10).map(|second| (second as f64, 10 * second * MIB)).collect();
    let leak = json!({
        "name": "long[]", "method": "a.B.leak", "parameters": "", "file": "a/B.java", "line": 3, "samples": 100,
        "weight": 100 * MIB, "pid": 1, "youngest": 0.0, "median_age": 4.9, "oldest": 9.9, "trend": "grows",
        "bytes_per_second": 10.0 * MIB as f64, "level_since": null, "history": history,
    });
    assert_eq!((&document["sites"][0], document.get("bytes_per_second")), (&leak, None));
}

#[test]
fn filters_apply_to_the_history() {
    let mut profile = held(EventType::LIVE, Some(10));
    // Each site's method and samples, and the MiB of its history's ends.
    let sites = |profile: &Profile, filter| {
        let row = |site: &Value| {
            let history = site["history"].as_array().unwrap();
            let [first, last] = [0, history.len() - 1].map(|at| history[at][1].as_u64().unwrap() / MIB);
            format!("{} {} {first}-{last}", site["method"].as_str().unwrap(), site["samples"])
        };
        parsed(profile, json::FORMAT, filter)["sites"].as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    let (all, after) = (Filter::default, |seconds| Some(Offset::AfterFirstSample(Duration::from_secs(seconds))));
    assert_eq!(sites(&profile, Filter { thread: Some("C2".into()), ..all() }), ["a.B.cache 40 20-40"]);
    assert_eq!(sites(&profile, Filter { excluded: vec!["long[]".into()], ..all() }), ["a.B.cache 40 20-40"]);
    assert_eq!(sites(&profile, Filter { from: after(4), to: after(8), ..all() }), ["a.B.leak 41 40-80"]);
    profile.strip_to_java();
    let java = Filter { java_only: true, function: Some("long[]".into()), ..all() };
    assert_eq!(sites(&profile, java), ["a.B.leak 100 10-100", "a.B.copy 1 1-1"]);
}

#[test]
fn a_report_says_that_no_collection_has_run_or_none_lately() {
    let reasons = why_empty(&Selection::new(&held(EventType::LIVE, None), &Filter::default())).unwrap().join("\n");
    assert!(reasons.contains("live\nno collection has run in process 1") && reasons.contains("`jcmd PID GC.run`"));
    let early = whole(&held(EventType::LIVE, Some(3)), text::FORMAT);
    assert!(early.contains("warning: the last collection in process 1 was 7.0 s before the end"), "{early}");
    assert!(early.contains("too few collections to tell") && !early.contains("grows"), "{early}");
    assert!(!whole(&held(EventType::LIVE, Some(9)), text::FORMAT).contains("warning"));
}

#[test]
fn formats_that_have_only_counts_count_bytes() {
    let mut profile = allocated(EventType::ALLOC, [(1, 8, 1000), (1, 3 << 30, 3 << 30), (2, 8, 7)]);
    assert!(whole(&profile, svg::FORMAT).contains("byte[] (3.0 GiB, 100.00%; allocated class)"));
    let threads = &parsed(&profile, firefox::FORMAT, Filter::default())["threads"];
    let samples = [0, 1].map(|at| json!([threads[at]["samples"]["weightType"], threads[at]["samples"]["weight"]]));
    assert_eq!(samples, [json!(["bytes", [1000, 7, 7]]), json!(["bytes", [i32::MAX, (1 << 30) + 1]])]);
    profile.strip_to_java();
    let expected = "a.B.leak;long[] 1000\na.B.cache;byte[] 3221225472\na.B.copy;java.util.Arrays.copyOf;long[] 14\n";
    assert_eq!(whole(&profile, folded::FORMAT), expected);
}

#[test]
fn thinned_samples_keep_their_bytes() {
    let (profile, mut out) = (allocated(EventType::ALLOC, [(1200, 8, MIB), (0, 0, 0), (0, 0, 0)]), Vec::new());
    firefox::write_within(&Selection::new(&profile, &Filter::default()), 25_000, &mut out).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&out).unwrap()["threads"][0]["samples"]["weight"],
        json!(vec![3 * MIB; 400])
    );
}

#[test]
fn a_class_has_callers_and_a_line_has_its_bytes() {
    let (profile, all) = (allocated(EventType::ALLOC, SAMPLES), Filter::default());
    let callers =
        render(&profile, text::FORMAT, all.clone(), Tables { callers: Some("long[]".into()), ..Tables::default() });
    assert!(
        callers.ends_with("own methods\n 50.0%  a.B.leak at B.java:3\n 20.0%  a.B.copy at B.java:7\n"),
        "{callers}"
    );

    let (selection, folder, mut out) = (&Selection::new(&profile, &all), tempfile::tempdir().unwrap(), Vec::new());
    let annotator = &Annotator::new(selection, CallSites::of(&profile), None);
    let sources = Sources::new(&profile, &[], folder.path(), None).unwrap();
    TextReport { selection, annotator, sources, top: 1, is_whole: false }.write(&mut out).unwrap();
    let listing = String::from_utf8(out).unwrap();
    assert!(listing.contains("\n 20.0% 20.0 MiB  a.B.copy   B.java:7\n") && !listing.contains("long[]"), "{listing}");
}

fn compared(before: [(u64, u64, u64); 3], after: [(u64, u64, u64); 3]) -> String {
    let (profiles, all, mut out) =
        ([before, after].map(|it| allocated(EventType::ALLOC, it)), Filter::default(), Vec::new());
    let [before, after] = profiles.each_ref().map(|profile| Selection::new(profile, &all));
    (diff::FORMATS[0].write)(&diff::Comparison::new(before, after, false), None, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_diff_is_of_bytes_so_it_finds_a_site_that_doubles_and_keeps_its_share() {
    let report = compared([(200, 32, MIB), (0, 0, 0), (0, 0, 0)], [(400, 32, MIB), (0, 0, 0), (0, 0, 0)]);
    let grew = "in all: 200 MiB, then 400 MiB (+100.0%)

    self    after    change     total    after    change  grew
 200 MiB  400 MiB  +200 MiB*  200 MiB  400 MiB  +200 MiB* a.B.leak
";
    assert!(report.contains(grew), "{report}");
}

#[test]
fn a_few_heavy_samples_are_noise_unless_they_are_the_objects_themselves() {
    let with = |count, size| [(200, 32, MIB), (count, size, 50 * MIB), (0, 0, 0)];
    assert!(compared(with(1, 32), with(4, 32)).contains("No real change. Noise can move a method's bytes by up to"));
    assert!(compared(with(1, 50 * MIB), with(4, 50 * MIB)).contains("+150 MiB* a.B.cache\n"));
}
