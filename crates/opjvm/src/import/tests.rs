use super::coverage::SECOND;
use super::*;
use crate::cancel::{Never, When};
use crate::sampler::SampledProcess;
use crate::sampler::input::Stacks;
use profile::{Amount, Profile};
use std::fs;
use std::ops::Range;
use std::time::{Duration, SystemTime};
use symbolize::event::{Position, Sample, Task};
use symbolize::testing::{Log, names};

const RANDOM: u64 = 0x7f12_0000_0000;
/// Where every JVM has its code without address space randomisation.
const FIXED: u64 = 0x7fff_e000_0000;

/// One JVM, which was sampled from second 10 to second 20.
fn survey(pid: u32, code: u64, started: u64, clock: Clock) -> Survey {
    let (sampled, generated) = (Some(10 * SECOND..=20 * SECOND), Vec::from_iter(Some(code..code + 0x1000)));
    let processes = vec![SampledProcess { pid, is_jvm: true, started: started * SECOND, sampled, generated }];
    let written = SystemTime::now() - Duration::from_secs(100)..SystemTime::now() + Duration::from_secs(100);
    let (origin, event, warnings) = Default::default();
    let (clock_cure, stacks) = ("add -k mono", Stacks::Nothing);
    Survey { origin, event, clock, clock_cure, stacks, processes, written, is_original: false, warnings }
}

/// It is `code-7.log`, and was written so many seconds ago.
fn folder_with(log: &Log, age: u64) -> (tempfile::TempDir, Search) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("code-7.log");
    fs::write(&path, &log.0).unwrap();
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    let search = Search::new(&[folder.path().into()], Vec::new()).unwrap();
    (folder, search)
}

/// Its seconds end at 0 if it was never closed.
fn is_taken(survey: Survey, code: u64, seconds: Range<u64>, age: u64) -> bool {
    let log = Log::opened(seconds.start * SECOND).inlining(seconds.start * SECOND, code, "Hot");
    let log = if seconds.end == 0 { log } else { log.record(3, seconds.end * SECOND, &[]) };
    let (jvms, warnings) = matching::assign(&survey, &folder_with(&log, age).1, &mut Never).unwrap();
    assert_eq!(jvms.len() + warnings.len(), 1, "{warnings:?}");
    warnings.is_empty()
}

#[test]
fn a_log_must_have_the_process_s_addresses_and_times() {
    let timed = |pid, code, started| survey(pid, code, started, Clock::Monotonic);
    let unclosed = |start| Range { start, end: 0 };
    assert!(is_taken(timed(7, RANDOM, 9), RANDOM, 10..20, 9999));
    assert!(!is_taken(timed(7, RANDOM, 9), RANDOM + 0x1000, 10..20, 0), "another process had the id");
    assert!(!is_taken(timed(7, FIXED, 9), FIXED, unclosed(1), 0), "an earlier run");
    assert!(!is_taken(timed(7, FIXED, 9), FIXED, 21..30, 0), "a later run");
    assert!(!is_taken(timed(7, RANDOM, 0), RANDOM, 1..5, 0), "it was closed before perf joined");
    assert!(is_taken(timed(7, FIXED, 0), FIXED, unclosed(1), 0));
    assert!(!is_taken(timed(7, FIXED, 0), FIXED, unclosed(1), 9999), "a JVM that was killed long ago");
    assert!(is_taken(timed(4000, RANDOM, 9), RANDOM, 10..20, 9999), "a container");
    assert!(!is_taken(timed(4000, FIXED, 9), FIXED, 10..20, 0), "it could be any JVM of that time");
}

#[test]
fn without_times_a_log_that_its_id_or_address_leaves_in_doubt_must_have_been_written_meanwhile() {
    let taken = |pid, code| [0, 9999].map(|age| is_taken(survey(pid, code, 0, Clock::Absent), code, 1..2, age));
    assert_eq!([taken(7, RANDOM), taken(7, FIXED)], [[true, true], [true, false]]);
    assert_eq!([taken(4000, RANDOM), taken(4000, FIXED)], [[true, false], [false, false]]);
}

#[test]
fn another_processor_s_log_is_refused_unless_the_samples_are_operf_s() {
    let outcome = |machine: u32, clock| {
        let (mut log, survey) = (Log::opened(SECOND).inlining(SECOND, RANDOM, "Hot"), survey(7, RANDOM, 0, clock));
        log.0[12..16].copy_from_slice(&machine.to_ne_bytes());
        let (jvms, _) = matching::assign(&survey, &folder_with(&log, 0).1, &mut Never).unwrap();
        ensure_native_logs(Path::new("perf.data"), &survey, &jvms)
            .map(|()| jvms.len())
            .map_err(|error| error.to_string())
    };
    let refusal = outcome(21, Clock::Monotonic).unwrap_err();
    assert!(refusal.starts_with("perf.data is from another kind of processor (powerpc64); import it"), "{refusal}");
    for (machine, clock) in [(21, Clock::Absent), (0, Clock::Monotonic), (native_machine(), Clock::Monotonic)] {
        assert_eq!(outcome(machine, clock), Ok(1));
    }
}

/// Samples at an offset of the code, each at a second.
struct Samples(Vec<(u64, u64)>);

impl Input for Samples {
    fn survey(&mut self, _: Option<&str>, _: &mut dyn Cancel) -> Result<Survey> {
        unreachable!()
    }

    fn read(&self, each: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|&(offset, second)| {
            let (task, amount) = (Task { pid: 7, tid: 7 }, Amount { samples: 1, weight: 1 });
            let (time, position) = (Some(second * SECOND), Position::Generated(RANDOM + offset));
            each(Event::Sample(Box::new(Sample::new(task, time, amount, position))))
        })
    }

    fn nearby_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

fn imported(log: &Log, clock: Clock, samples: &[(u64, u64)]) -> (Vec<String>, String) {
    imported_with(&[log], survey(7, RANDOM, 0, clock), samples)
}

/// Each log was written just now.
fn imported_with(logs: &[&Log], survey: Survey, samples: &[(u64, u64)]) -> (Vec<String>, String) {
    let folders: Vec<_> = logs.iter().map(|log| folder_with(log, 0).0).collect();
    let paths: Vec<_> = folders.iter().map(|folder| folder.path().to_owned()).collect();
    let (search, folder) = (Search::new(&paths, Vec::new()).unwrap(), &folders[0]);
    let mut draft = Draft::claim(Some(&folder.path().join("out")), Origin::default()).unwrap();
    let (jvms, warnings) = matching::assign(&survey, &search, &mut Never).unwrap();
    name_samples(&Samples(samples.into()), &survey, &jvms, warnings, &mut draft, &mut Never).unwrap();
    let profile: Profile = draft.finish().unwrap().read_samples(None).unwrap();
    let stacks = profile.samples.iter().map(|sample| names(&profile, profile.stacks.locations(sample.stack)));
    (stacks.collect(), profile.warnings.join("\n"))
}

#[test]
fn on_another_clock_only_code_that_had_its_address_alone_is_named() {
    let log = Log::opened(1).inlining(1, RANDOM, "Old").inlining_after(1, 1, RANDOM + 0x100, "Alone");
    let log = log.unload(12 * SECOND, RANDOM).unload(12 * SECOND, RANDOM + 0x100);
    let log = log.inlining_after(2, 14 * SECOND, RANDOM + 4, "New");
    let samples = [(5, 11), (0x100, 11), (0x100, 15), (5, 15)];
    let (timed, warnings) = imported(&log, Clock::Monotonic, &samples);
    assert_eq!((&*timed.join(" "), &*warnings), ("demo.Old.outer demo.Alone.outer [unknown] demo.New.outer", ""));
    let (untimed, warnings) = imported(&log, Clock::Other, &samples);
    assert_eq!(untimed, ["[unknown]", "demo.Alone.outer", "demo.Alone.outer", "[unknown]"]);
    assert!(warnings.contains("(samples in such code: 2): add -k mono"), "{warnings}");
    assert!(imported(&log, Clock::Absent, &samples).1.contains("which may be wrong (samples in such code: 2)"));
}

#[test]
fn on_another_clock_a_method_whose_address_was_used_again_is_left_out() {
    let classes = |log: Log| {
        let (survey, (_folder, search)) =
            (survey(7, RANDOM, 0, Clock::Other), folder_with(&log.inlining(1, RANDOM, "A"), 0));
        let (file, mut count) = (tempfile::tempfile().unwrap(), 0);
        let (jvms, _) = matching::assign(&survey, &search, &mut Never).unwrap();
        timeless::write(&jvms[0].logs, 7, &file, &mut Never).unwrap();
        let mut log = symbolize::CodeLog::open(&descriptor_path(&file)).unwrap();
        log.read_new(|record, _| {
            count += u32::from(matches!(record.body, codelog::Body::Class { .. }));
            Ok(())
        })
        .unwrap();
        count
    };
    assert_eq!(["First", "Second"].map(|name| classes(Log::opened(1).class(2, "First").class(3, name))), [2, 0]);
}

#[test]
fn a_closed_log_names_nothing_later() {
    let log = Log::opened(1).inlining(1, RANDOM, "Hot").record(3, 12 * SECOND, &[]);
    let (stacks, warnings) = imported(&log, Clock::Monotonic, &[(0, 11), (0, 15)]);
    assert_eq!(stacks, ["demo.Hot.outer", "[unknown]"]);
    assert!(warnings.starts_with("the code log of JVM 7 was closed while perf went on"), "{warnings}");
}

#[test]
fn a_late_log_is_warned_of() {
    let warnings = |time| imported(&Log::opened(time).inlining(time, RANDOM, "Hot"), Clock::Monotonic, &[(0, 10)]).1;
    assert_eq!(warnings(11 * SECOND), "");
    assert!(warnings(15 * SECOND).starts_with("the code log of JVM 7 was opened after perf had begun"));
}

#[test]
fn a_damaged_log_is_used_only_as_far_as_times_allow() {
    let log = Log::opened(1).inlining(1, RANDOM, "Hot").unload(12 * SECOND, 0).record(1, 12 * SECOND, b"short");
    let (stacks, warnings) = imported(&log, Clock::Monotonic, &[(0, 11), (0, 15)]);
    assert!(stacks == ["demo.Hot.outer", "[unknown]"] && warnings.contains("code-7.log is damaged"), "{warnings}");
    let (stacks, warnings) = imported(&log, Clock::Other, &[(0, 11)]);
    assert!(stacks == ["[unknown]"] && warnings.contains("code-7.log is damaged"), "{warnings}");
}

/// It has one method, and is open for these seconds.
fn log_of(class: &str, seconds: Range<u64>) -> Log {
    let opened = seconds.start * SECOND;
    Log::opened(opened).inlining(opened, RANDOM, class).record(3, seconds.end * SECOND, &[])
}

#[test]
fn neither_log_names_the_samples_between_two() {
    let (logs, samples) = ([&log_of("First", 9..12), &log_of("Second", 18..21)], [11, 13, 17, 19].map(|it| (0, it)));
    let (stacks, warnings) = imported_with(&logs, survey(7, RANDOM, 0, Clock::Monotonic), &samples);
    assert_eq!(stacks, ["demo.First.outer", "[unknown]", "[unknown]", "demo.Second.outer"]);
    assert!(warnings.starts_with("the code log of JVM 7 was closed while perf went on"), "{warnings}");
    for clock in [Clock::Other, Clock::Absent] {
        assert!(imported_with(&logs, survey(7, RANDOM, 0, clock), &samples).1.contains("closed for a while"));
    }
}

#[test]
fn without_times_a_log_from_before_or_after_is_refused_and_a_partial_one_is_warned_of() {
    for clock in [Clock::Other, Clock::Absent] {
        // The log was open from second 1000 to 1100, which is now.
        let run = |seconds: Range<u64>, is_original| {
            let time = |second| SystemTime::now() + Duration::from_secs(second) - Duration::from_secs(1100);
            let survey =
                Survey { written: time(seconds.start)..time(seconds.end), is_original, ..survey(7, RANDOM, 0, clock) };
            let (stacks, warnings) = imported_with(&[&log_of("Hot", 1000..1100)], survey, &[(0, 15)]);
            let words = ["another run or time", "opened late", "closed early"].into_iter();
            format!("{} {}", stacks[0], words.filter(|it| warnings.contains(it)).collect::<String>())
        };
        assert_eq!(run(1030..1070, true), "demo.Hot.outer ");
        assert_eq!(run(900..970, true), "[unknown] another run or time");
        assert_eq!(run(1130..1200, true), "[unknown] another run or time");
        assert_eq!(run(1130..1200, false), "demo.Hot.outer closed early", "a copy of the samples");
        assert_eq!(run(970..1070, true), "demo.Hot.outer opened late");
        assert_eq!(run(1030..1130, true), "demo.Hot.outer closed early");
    }
}

#[test]
fn code_is_the_same_only_with_the_same_name_and_inline_stacks() {
    use wire::code::{Content, Region};
    let is_reused = |logs: [Log; 2]| {
        let outlines = logs.map(|log| {
            let (_folder, search) = folder_with(&log, 0);
            outline::Outline::read(&search.logs(&[])[0], &mut Never).unwrap()
        });
        assert!(outlines.iter().all(|log| log.loads.len() == 1), "{:?}", outlines[0].damage);
        !outline::reused_addresses(&outlines).is_empty()
    };
    let stub = |name| {
        let mut log = Log::opened(1);
        codelog::encode_load(
            &mut log.0,
            1,
            &Region { start: RANDOM, code: &[0; 8], content: Content::Stub(name) },
            &[],
            &[],
        );
        log
    };
    assert_eq!(["one", "other"].map(|name| is_reused([stub("one"), stub(name)])), [false, true]);
    let hot = || Log::opened(1).inlining(1, RANDOM, "Hot");
    let (mut other_callee, mut other_line) = (hot(), hot());
    let name = memchr::memmem::find(&other_callee.0, b"mix").unwrap();
    other_callee.0[name] = b'f';
    // A load ends with its last stretch's innermost line.
    *other_line.0.last_mut().unwrap() += 1;
    assert_eq!([hot(), other_callee, other_line].map(|log| is_reused([hot(), log])), [false, true, true]);
}

#[test]
fn each_pass_over_a_log_can_be_interrupted() {
    let (survey, (_folder, search)) = (survey(7, RANDOM, 0, Clock::Other), folder_with(&log_of("Hot", 9..21), 0));
    let (interrupted, file) = (&mut When(|| true), tempfile::tempfile().unwrap());
    assert!(matching::assign(&survey, &search, interrupted).is_err());
    assert!(outline::Outline::read(&search.logs(&[])[0], interrupted).unwrap().loads.is_empty());
    let (jvms, _) = matching::assign(&survey, &search, &mut Never).unwrap();
    assert!(timeless::write(&jvms[0].logs, 7, &file, interrupted).is_err() && file.metadata().unwrap().len() == 0);
    assert!(jvms[0].logs[0].copy_to(&file, interrupted).is_err());
}
