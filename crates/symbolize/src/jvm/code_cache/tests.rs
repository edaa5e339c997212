use super::*;
use crate::jvm::JvmHistory;
use crate::testing::{Log, LogFolder, names, profile_of};
use profile::Line;
use wire::format::codelog::RECENT_METHODS;

const SECOND: u64 = 1_000_000_000;

/// With its warnings.
fn read(logs: &[&[u8]]) -> (CodeCache, String) {
    let (folder, mut warnings) = (LogFolder::of(logs), String::new());
    (JvmHistory::read(folder.paths.iter().map(|path| &**path), &mut |warning| warnings += &warning).code, warnings)
}

fn name(cache: &CodeCache, site: Option<Site>) -> String {
    let Some(site) = site else { return String::new() };
    let mut builder = Builder::default();
    let frames = cache.frames(&cache.regions[site.region], site.offset, &mut builder);
    let location = builder.add_location(profile::Location { code: None, address: 0, frames });
    names(&profile_of(&mut builder), [location])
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
    let (cache, _) = read(&[&reused().0]);
    let names = [0, 109, 111, 119, 149, 150, 999].map(|time| name(&cache, cache.at(0x10ff, time * SECOND)));
    assert_eq!(names, ["first", "first", "", "second", "second", "third", "third"]);
    let names = [0xfff, 0x1000, 0x1100].map(|address| name(&cache, cache.at(address, 101 * SECOND)));
    assert_eq!(names, ["", "first", ""]);
}

#[test]
fn a_sample_that_may_belong_to_a_later_holder_goes_to_neither() {
    let names = |prepared: u64, reloaded: u64| {
        let log = Log::opened(1).inlining(1, 0x1000, "A").class(prepared, "demo/B").unload(SECOND, 0x1000);
        let (cache, _) = read(&[&log.inlining_after(1, reloaded, 0x1000, "B").0]);
        [SECOND / 2, SECOND - 20, SECOND - 10, SECOND].map(|time| name(&cache, cache.at(0x1000, time)))
    };
    let (a, b) = ("demo.A.outer", "demo.B.outer");
    assert_eq!(names(0, SECOND), [a, "", "", b]);
    assert_eq!(names(SECOND - 10, SECOND), [a, a, "", b]);
    assert_eq!(names(0, 2 * SECOND), [a, a, a, b]);
}

#[test]
fn a_later_holder_takes_over_from_one_that_was_never_unloaded() {
    let (cache, _) = read(&[&Log::opened(1).inlining(1, 0x1000, "A").inlining_after(1, SECOND, 0x1008, "B").0]);
    assert_eq!(
        [2, 2 * SECOND].map(|time| name(&cache, cache.at(0x1008, time))),
        ["demo.A.mix;demo.A.outer", "demo.B.outer"]
    );
}

#[test]
fn only_dead_regions_and_the_old_methods_that_no_region_names_are_forgotten() {
    let log = Log::opened(1).inlining(1, 0x1000, "Dead").inlining_after(1, 2, 0x2000, "Live").unload(3, 0x1000);
    let log = (0..RECENT_METHODS).fold(log, |log, _| log.record(0, 3, b"A\0m\0()V\0\0"));
    let (mut cache, _) = read(&[&log.stub(4, 0x3000, "later", Rule::Unknown).unload(6, 0x3000).0]);
    assert_eq!((cache.forget_until(5, &Default::default()), cache.methods.len()), (2, 2 + RECENT_METHODS));
    assert_eq!(
        [0x1000, 0x2008, 0x3000].map(|it| name(&cache, cache.at(it, 5))),
        ["", "demo.Live.mix;demo.Live.outer", "later"]
    );

    let stale = Log::opened(1).inlining(7, 0x1000, "Dead").0;
    let load = wire::format::codelog::decode(&stale).unwrap().1.last().unwrap().unwrap().body;
    let wire::format::codelog::Body::Load(load) = load else { panic!("{load:?}") };
    assert_eq!(cache.add_region(load, 7), None, "a load that names a forgotten method is damage");
}

#[test]
fn without_a_time_the_longest_lived_holder_takes_it() {
    let (cache, _) = read(&[&reused().0]);
    assert_eq!(
        [0x1000, 0x10ff, 0x1180].map(|address| name(&cache, cache.longest_at(address))),
        ["first", "second", ""]
    );
}

#[test]
fn a_location_has_its_address_its_code_and_its_inlined_frames_with_their_lines() {
    let bytes = [&0x1000u64.to_ne_bytes()[..], &[0x90; 16]].concat();
    let (cache, warnings) =
        read(&[&Log::opened(1).record(77, 1, b"later").inlining(1, 0x1000, "Hot").record(4, 1, &bytes).0]);
    let (site, mut builder) = (cache.at(0x1008, 2).unwrap(), Builder::default());
    assert_eq!(([0, 0].map(|_| cache.location(site, &mut builder)), &*warnings), ([0, 0], ""));
    let profile = profile_of(&mut builder);
    let frame = |id, kind| Frame { function: id, line: Some(id), kind, is_osr: false };
    let frames = vec![frame(0, Kind::C2), frame(1, Kind::InlinedInC2)];
    assert_eq!(profile.locations, [profile::Location { code: Some(0), address: 0x1008, frames }]);
    let function =
        |name: &str| Function { name: name.into(), parameters: "(long, int)".into(), library: String::new() };
    assert_eq!(profile.functions, ["demo.Hot.outer", "demo.Hot.mix"].map(function));
    assert_eq!(
        profile.lines,
        [(0, 8), (1, 5)].map(|(function, number)| Line { function, file: "demo/Hot.java".into(), number })
    );
    assert_eq!((profile.codes[0].start, &profile.codes[0].bytes[..]), (0x1000, &[0x90; 16][..]));
}

#[test]
fn the_logs_of_a_process_follow_each_other_by_time() {
    let (early, late) = (Log::opened(10).inlining(10, 0x1000, "A"), Log::opened(20).inlining(21, 0x1000, "B"));
    let (cache, _) = read(&[&late.0, &early.0]);
    assert_eq!([19, 20].map(|time| name(&cache, cache.at(0x1000, time))), ["demo.A.outer", "demo.B.outer"]);
}

#[test]
fn a_log_may_be_torn_anywhere() {
    let (log, first_ends) = (reused().0, Log::opened(0).stub(0, 0, "first", Rule::Unknown).0.len());
    for length in 0..log.len() {
        let (cache, _) = read(&[&log[..length]]);
        assert_eq!(name(&cache, cache.at(0x1000, 0)), if length < first_ends { "" } else { "first" });
    }
    assert!(read(&[&log[..log.len() - 1]]).1.contains("ends inside a record"));
}

#[test]
fn a_damaged_or_newer_log_is_named_and_its_methods_are_trusted_only_up_to_the_damage() {
    let log = Log::opened(1).inlining(1, 0x1000, "A").stub(5, 0x2000, "stub", Rule::Unknown);
    let offset = log.0.len();
    let (cache, warning) = read(&[&log.record(2, 9, b"no address").0]);
    assert!(warning.contains(&format!("is damaged (record whose contents do not match its size at offset {offset})")));
    let names = [(0x1000, 4), (0x1000, 6), (0x2000, 6)].map(|(address, time)| name(&cache, cache.at(address, time)));
    assert_eq!(names, ["demo.A.outer", "", "stub"]);

    let huge_stub = [&[0; 8][..], &[0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0, b's', 0]].concat();
    assert!(read(&[&Log::opened(1).record(1, 1, &huge_stub).0]).1.contains("is damaged"));
    let mut newer = reused().0;
    newer[4..8].copy_from_slice(&2u32.to_ne_bytes());
    assert!(read(&[&newer]).1.contains("is a code log of version 2, newer than this opjvm"));
}

#[test]
fn warm_code_gets_its_details_once_and_a_target_only_if_no_other_code_has_been_there() {
    [false, true].into_iter().for_each(check_details);
}

fn check_details(forgets: bool) {
    // Calls of 0x2000, 0x3000 and 0x4000, and a return.
    let code = b"\xe8\xfb\x0f\0\0\xe8\xf6\x1f\0\0\xe8\xf1\x2f\0\0\xc3";
    let log = (Log::opened(1).stub(1, 0x2000, "lasting", Rule::Unknown).stub(1, 0x3000, "first", Rule::Unknown))
        .inlining(2, 0x1000, "Hot")
        .record(wire::format::codelog::CODE, 2, &[&0x1000u64.to_ne_bytes()[..], code].concat())
        .unload(3, 0x3000)
        .stub(3, 0x3000, "second", Rule::Unknown);
    let (mut cache, mut builder) = (read(&[&log.0]).0, Builder::default());
    cache.machine = 62;
    if forgets {
        assert_eq!(cache.forget_until(3, &Default::default()), 3);
    }
    let site = cache.at(0x1000, 2).unwrap();
    cache.location(site, &mut builder);
    let mut profile = profile_of(&mut builder);
    let news = [4, 1, 1].map(|samples| {
        cache.count_samples(site, samples, &mut builder, &mut |address, builder| {
            (address == 0x4000)
                .then(|| builder.frame(Function { name: "native".into(), ..Default::default() }, Kind::Jvm))
        });
        builder.drain().map(|entry| profile.add(entry).unwrap()).count() > 0
    });
    assert_eq!(news, [false, true, false]);
    let details = &profile.code_details[&0];
    let targets: Vec<_> = details.targets.iter().map(|(at, frame)| (*at, profile.label(frame.function))).collect();
    assert_eq!(targets, [(0x2000, "lasting".into()), (0x4000, "native".into())]);
    let scope = |(frame, outer): &(Frame, _)| (profile.lines[frame.line.unwrap() as usize].number, *outer);
    assert_eq!(details.scopes.iter().map(scope).collect::<Vec<_>>(), [(7, None), (8, None), (5, Some(1))]);
    assert_eq!(details.stretches, [(8, 0), (16, 2)]);
}
