use super::catalogue::Catalogue;
use super::history::{History, Logs, Site};
use super::testing::{Collected, Log};
use crate::profile::{Frame, Kind};
use anyhow::Result;
use oprofile_jvmti::code::{Compiler, Rule, Tier};

const SECOND: u64 = 1_000_000_000;

fn read(files: &[(&str, &[u8])]) -> Result<History> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    Logs::find(folder.path())?.history(7)
}

fn name(history: &mut History, find: impl Fn(&History) -> Option<Site>) -> String {
    let Some(site) = find(history) else { return String::new() };
    let mut sink = Collected::default();
    let frames = history.uncached_frames(site, &mut Catalogue::new(&mut sink)).unwrap();
    sink.names(&frames)
}

/// `first` from 100 s to 110 s at 0x1000, `second` from 120 s to 150 s at 0x1080, and `third` from then on at 0x1000.
fn reused() -> Log {
    (Log::opened(100 * SECOND).stub(100 * SECOND, 0x1000, "first", Rule::Unknown).unload(110 * SECOND, 0x1000))
        .stub(120 * SECOND, 0x1080, "second", Rule::Unknown)
        .unload(150 * SECOND, 0x1080)
        .stub(150 * SECOND, 0x1000, "third", Rule::Unknown)
}

#[test]
fn a_sample_goes_to_the_holder_at_its_moment_or_to_one_that_is_logged_late() {
    let mut history = read(&[("code-7.log", &reused().0)]).unwrap();
    let names = [0, 109, 111, 119, 149, 150, 999].map(|time| name(&mut history, |it| it.at(0x10ff, time * SECOND)));
    assert_eq!(names, ["first", "first", "", "second", "second", "third", "third"]);
    let names = [0xfff, 0x1000, 0x1100].map(|address| name(&mut history, |it| it.at(address, 101 * SECOND)));
    assert_eq!(names, ["", "first", ""]);
}

#[test]
fn without_a_time_the_longest_lived_holder_takes_it() {
    let mut history = read(&[("code-7.log", &reused().0)]).unwrap();
    let names = [0x1000, 0x10ff, 0x1180].map(|address| name(&mut history, |it| it.longest_at(address)));
    assert_eq!(names, ["first", "second", ""]);
}

#[test]
fn inlined_methods_are_frames_with_their_lines_and_the_tier() {
    let mut history = read(&[("code-7.log", &Log::opened(1).inlining(1, 0x1000, "Hot").0)]).unwrap();
    let mut sink = Collected::default();
    assert_eq!(history.frames(history.at(0x1008, 2).unwrap(), &mut Catalogue::new(&mut sink)).unwrap(), [0, 1]);
    let tier = Some(Tier { compiler: Compiler::C2, is_osr: false });
    let frame = |kind, name: &str, line| Frame {
        kind,
        name: name.into(),
        parameters: "(long, int)".into(),
        file: "demo/Hot.java".into(),
        line,
    };
    let expected = [frame(Kind::Inlined(tier), "demo.Hot.mix", 5), frame(Kind::Compiled(tier), "demo.Hot.outer", 8)];
    assert_eq!(sink.frames, expected);
}

#[test]
fn the_logs_of_a_process_follow_each_other_by_time_and_not_by_name() {
    let (early, late) = (Log::opened(10).inlining(10, 0x1000, "A"), Log::opened(20).inlining(21, 0x1000, "B"));
    let others = [("code-77.log", &b"another's"[..]), ("code-7.log.repaired", b"no log")];
    let mut history = read(&[("code-7.log", &late.0), ("code-7.log.1", &early.0), others[0], others[1]]).unwrap();
    assert_eq!([19, 20].map(|time| name(&mut history, |it| it.at(0x1000, time))), ["demo.A.outer", "demo.B.outer"]);
}

#[test]
fn a_log_may_be_torn_anywhere() {
    let (log, first_ends) = (reused().0, Log::opened(0).stub(0, 0, "first", Rule::Unknown).0.len());
    for length in 0..log.len() {
        let mut history = read(&[("code-7.log", &log[..length])]).unwrap();
        assert_eq!(name(&mut history, |it| it.at(0x1000, 0)), if length < first_ends { "" } else { "first" });
    }
}

#[test]
fn a_damaged_or_newer_log_is_refused_with_a_cure() {
    let error = |bytes: &[u8]| read(&[("code-7.log", bytes)]).err().unwrap().to_string();
    let damaged = "code-7.log is damaged (unknown record type 9 at offset 24); restore it from a copy, or record again";
    assert!(error(&Log::opened(1).record(9, 1, &[]).0).ends_with(damaged));
    let huge_stub = [&[0; 8][..], &[0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, b's', 0]].concat();
    assert!(error(&Log::opened(1).record(1, 1, &huge_stub).0).contains("is damaged"));
    let mut newer = reused().0;
    newer[4..8].copy_from_slice(&2u32.to_ne_bytes());
    assert!(error(&newer).ends_with("code-7.log is a code log of version 2, newer than this opjvm; upgrade it"));
}
