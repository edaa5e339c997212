use super::change::Change;
use super::*;
use profile::{Amount, Builder, Entry, EventType, Filter, Function, Kind, Location, Origin, Profile};
use profile::{Selection, Thread};
use serde_json::{Value, json};
use symbolize::testing::profile_of;

const FIVE: [f64; 5] = [30.0, 25.0, 20.0, 15.0, 10.0];
const SLOWER: [f64; 5] = [30.0, 35.0, 20.0, 15.0, 10.0];

/// SplitMix64, as a fraction.
fn random(state: &mut u64) -> f64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ bits >> 31) as f64 / u64::MAX as f64
}

/// `main` calls `m0`, `m1` and so on. Each unit of their costs gives `rate` samples, which come `burst` at a time.
fn run(seed: u64, costs: &[f64], rate: f64, burst: u64) -> Profile {
    let (mut builder, mut state) = (Builder::default(), seed);
    builder.push(Entry::Event(EventType { name: "cpu-clock".into(), unit: EventType::NANOSECONDS.into() }));
    let thread = builder.thread(Thread { pid: 1, tid: 1, name: "main".into() });
    for name in ["main".into()].into_iter().chain((0..costs.len()).map(|number| format!("m{number}"))) {
        let frames = vec![builder.frame(Function { name, parameters: "()".into(), library: "".into() }, Kind::C2)];
        builder.add_location(Location { code: None, address: 0, frames });
    }
    let (ends, mut method) = (costs.iter().scan(0.0, |sum, cost| Some(*sum + cost).inspect(|it| *sum = *it)), 0);
    let (ends, sum): (Vec<_>, f64) = (ends.collect(), costs.iter().sum());
    for time in 0..(sum * rate) as u64 {
        if time % burst == 0 {
            let point = sum * random(&mut state);
            method = ends.partition_point(|&end| end < point) as u32;
        }
        builder.sample(thread, &[0, 1 + method], Some(time), Amount { samples: 1, weight: 1000 });
    }
    builder.push(Entry::CpuTime { pid: 1, nanoseconds: (sum * 1e7) as u64 });
    let mut profile = profile_of(&mut builder);
    profile.origin = Origin { profiler: "kernel".into(), command: vec!["java".into()], ..Origin::default() };
    profile
}

fn compare<T>(before: &Profile, after: &Profile, work: impl FnOnce(Comparison) -> T) -> T {
    let all = Filter::default();
    work(Comparison::new(Selection::new(before, &all), Selection::new(after, &all), false))
}

/// Such as `m1 grew`, in the order of the names.
fn real(before: &Profile, after: &Profile) -> Vec<String> {
    let changes = compare(before, after, |it| it.changes).into_iter().filter(Change::is_real);
    let mut found: Vec<_> =
        changes.map(|it| format!("{} {}", it.function.name, it.ranking_shares(false).verdict())).collect();
    found.sort();
    found
}

/// In how many of 20 pairs of runs the real changes are exactly these. `make` is given a seed and the side.
fn times_found(expected: &[&str], make: impl Fn(u64, usize) -> Profile) -> usize {
    (0..20).filter(|pair| real(&make(2 * pair, 0), &make(2 * pair + 1, 1)) == expected).count()
}

fn render(format: &Format, before: &Profile, after: &Profile, top: Option<usize>) -> String {
    let mut out = Vec::new();
    compare(before, after, |comparison| (format.write)(&comparison, top, &mut out)).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn counting_noise_is_no_change_however_many_methods_are_tested() {
    assert!(times_found(&[], |seed, _| run(seed, &FIVE, 30.0, 1)) >= 19);
    assert!(times_found(&[], |seed, _| run(seed, &[1.0; 60], 20.0, 1)) >= 19);
}

#[test]
fn nor_is_it_where_one_side_has_few_samples() {
    assert!(times_found(&[], |seed, side| run(seed, &[1.0; 60], [0.5, 50.0][side], 1)) >= 19);
}

#[test]
fn samples_that_come_in_bursts_count_for_less() {
    assert!(times_found(&[], |seed, _| run(seed, &FIVE, 40.0, 50)) >= 19);
}

/// In each run every method costs up to 40% more or less, as the JIT has it.
fn scattered(seed: u64, first: f64) -> Profile {
    let mut state = !seed;
    let costs = [first].into_iter().chain([2.0; 49]).map(|cost| cost * (0.6 + 0.8 * random(&mut state)));
    run(seed, &costs.collect::<Vec<_>>(), 200.0, 1)
}

#[test]
fn scatter_between_runs_is_no_change_and_hides_no_large_one() {
    assert!(times_found(&[], |seed, _| scattered(seed, 2.0)) >= 19);
    assert!(times_found(&["m0 grew"], |seed, side| scattered(seed, [2.0, 25.0][side])) >= 19);
}

#[test]
fn one_method_that_makes_the_run_a_tenth_longer_is_found_alone() {
    assert!(times_found(&["m1 grew"], |seed, side| run(seed, &[FIVE, SLOWER][side], 60.0, 1)) >= 19);
    assert_eq!(real(&run(1, &SLOWER, 60.0, 1), &run(2, &FIVE, 60.0, 1)), ["m1 shrank"]);
}

#[test]
fn a_long_run_finds_a_small_change_though_it_sees_many_small_methods() {
    let costs = |second: f64| [&[30.0, second, 20.0, 15.0, 10.0][..], &[0.1; 20]].concat();
    assert_eq!(real(&run(1, &costs(25.0), 800.0, 1), &run(2, &costs(27.5), 800.0, 1)), ["m1 grew"]);
}

#[test]
fn the_method_that_changed_is_blamed_even_if_it_is_most_of_the_run() {
    let (before, after) = (run(1, &[80.0, 10.0, 10.0], 100.0, 1), run(2, &[160.0, 10.0, 10.0], 55.0, 1));
    assert_eq!(real(&before, &after), ["m0 grew"]);
    // With two methods only the length of the runs can tell.
    let before = run(1, &[70.0, 30.0], 100.0, 1);
    assert_eq!(real(&before, &run(2, &[105.0, 30.0], 100.0, 1)), ["m0 grew"]);
    assert_eq!(real(&before, &run(2, &[70.0, 20.0], 100.0, 1)), ["m1 shrank"]);
}

#[test]
fn a_renamed_method_is_not_taken_for_scatter() {
    let costs = |first: [f64; 2]| [&first[..], &[4.0; 20]].concat();
    let (before, after) = (run(1, &costs([8.0, 0.0]), 100.0, 1), run(2, &costs([0.0, 8.0]), 100.0, 1));
    assert_eq!(real(&before, &after), ["m0 shrank", "m1 grew"]);
}

#[test]
fn a_difference_below_one_point_is_never_real() {
    let before = run(1, &[100.0, 0.0], 200.0, 1);
    assert!(real(&before, &run(2, &[100.0, 0.7], 200.0, 1)).is_empty());
    assert_eq!(real(&before, &run(2, &[100.0, 1.5], 200.0, 1)), ["m1 grew"]);
}

#[test]
fn text_sets_real_changes_apart_from_their_effects() {
    let (before, after) = (run(1, &[40.0, 30.0, 29.0, 1.0], 50.0, 1), run(2, &[40.0, 80.0, 29.0, 1.0], 50.0, 1));
    let expected = "\
before: java
        5,000 samples by kernel
after:  java
        7,500 samples by kernel
CPU time of the whole JVMs: 1.00 s, then 1.50 s (+50.0%)

  self   after  change   total   after  change  grew
 29.8%   53.0%   +23.2*  29.8%   53.0%   +23.2* m1

  self   after  change   total   after  change  moved only because others changed
 41.5%   26.7%   -14.8   41.5%   26.7%   -14.8  m0
 27.7%   19.7%    -7.9   27.7%   19.7%    -7.9  m2

  self   after  change   total   after  change  within the noise
  1.0%    0.6%    -0.4    1.0%    0.6%    -0.4  m3
";
    assert_eq!(render(&text::FORMAT, &before, &after, None), expected);
    assert!(render(&text::FORMAT, &before, &before, None).contains("\nNo real change."));
}

#[test]
fn json_keeps_overloads_apart_and_counts_what_top_leaves_out() {
    let (before, mut after) = (run(1, &[1.0], 100.0, 1), run(2, &[1.0], 100.0, 1));
    after.functions[1].parameters = "(int)".into();
    let document: Value = serde_json::from_str(&render(&json::FORMAT, &before, &after, Some(1))).unwrap();
    assert_eq!((&document["real_changes"], document["methods"].as_array().unwrap().len()), (&json!(2), 1));
    let (method, own) = (&document["methods"][0], &document["methods"][0]["self"]);
    assert_eq!(
        json!([method["parameters"], own["before"], own["after"], own["verdict"]]),
        json!(["()", 100.0, 0.0, "shrank"])
    );
    let text = render(&text::FORMAT, &before, &after, None);
    assert!(text.contains("* m0()\n") && text.contains("* m0(int)\n"), "{text}");
}

#[test]
fn unlike_recordings_are_refused_or_warned_of() {
    let of = |event: &str| Origin { chosen_event: Some(event.into()), ..Origin::default() };
    assert!(require_one_event([&Origin::default(), &of("cycles")]).is_ok());
    assert!(require_one_event([&Origin::default(), &of("wall")]).unwrap_err().to_string().contains("cpu and wall"));

    let (before, mut after) = (run(1, &FIVE, 1.0, 1), run(2, &FIVE, 1.0, 1));
    assert!(compare(&before, &after, |it| it.warnings).is_empty());
    (after.origin.profiler, after.times, after.lost) = ("operf".into(), None, Some(100));
    let warnings = compare(&before, &after, |it| it.warnings);
    let starts = ["the samplers differ, kernel and operf", "samples without times", "after: 50.0% of samples lost"];
    assert!(
        warnings.len() == 3 && warnings.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{warnings:?}"
    );
}

#[test]
fn runs_of_unequal_length_get_a_warning_only_while_the_jit_is_busy() {
    let (mut short, long) = (run(1, &FIVE, 1.0, 1), run(2, &FIVE, 2.0, 1));
    assert!(compare(&short, &long, |it| it.warnings).is_empty());
    short.threads[0].name = "C2 CompilerThre".into();
    assert!(compare(&short, &long, |it| it.warnings)[0].starts_with("one run is 2.0 times as long"));
    assert!(compare(&short, &short, |it| it.warnings).is_empty());
}

#[test]
fn a_compiler_that_the_jvm_has_not_named_is_known_by_its_stacks() {
    let (mut short, long) = (run(1, &FIVE, 1.0, 1), run(2, &FIVE, 2.0, 1));
    short.threads[0].name = "java".into();
    // The program's own threads call this one.
    short.functions[0].name = "CompileBroker::compile_method".into();
    assert!(compare(&short, &long, |it| it.warnings).is_empty());
    short.functions[0].name = "CompileBroker::compiler_thread_loop".into();
    assert!(compare(&short, &long, |it| it.warnings)[0].starts_with("one run is 2.0 times as long"));
}

#[test]
fn a_phase_that_grows_is_found_and_one_that_only_varies_is_not() {
    let in_phases = |seed, costs: &[f64]| {
        let mut profile = run(seed, costs, 50.0, 1);
        let first_method = |sample: &profile::Sample| profile.stacks.locations(sample.stack).next();
        profile.samples.sort_by_key(first_method);
        // A stray sample of `m1` comes last.
        profile.samples.swap(2000, 4999);
        profile.samples.iter_mut().zip(0..).for_each(|(sample, time)| sample.time = Some(time));
        profile
    };
    assert!(times_found(&["m1 grew"], |seed, side| in_phases(seed, &[FIVE, SLOWER][side])) >= 18);
    assert!(times_found(&[], |seed, _| in_phases(seed, &FIVE)) >= 19);
}

#[test]
fn each_profiler_s_name_for_cpu_time_is_one_event() {
    let origin = |event: Option<&str>| Origin { chosen_event: event.map(String::from), ..Origin::default() };
    let is_cpu = |event| require_one_event([&origin(None), &origin(Some(event))]).is_ok();
    assert_eq!(["cycles:u", "CPU_CLK_UNHALTED", "page-faults", "cycles:k"].map(is_cpu), [true, true, false, false]);
}

#[test]
fn a_method_that_ran_in_one_burst_and_is_gone_has_shrunk() {
    let after = run(1, &FIVE, 30.0, 1);
    let mut before = run(2, &[30.0, 25.0, 20.0, 15.0, 10.0, 11.7], 30.0, 1);
    let burst = before.functions.iter().position(|it| it.name == "m5").unwrap() as u32;
    let is_in_burst =
        Vec::from_iter(before.samples.iter().map(|it| before.frames(it.stack).any(|it| it.function == burst)));
    before.samples.iter_mut().zip(is_in_burst).filter(|it| it.1).for_each(|(sample, _)| sample.time = Some(1500));
    assert_eq!(real(&before, &after), ["m5 shrank"]);
    assert_eq!(real(&after, &before), ["m5 grew"]);
}

#[test]
fn what_grew_only_beside_the_jit_has_not_grown_without_it() {
    let with_jit = |seed, cost| {
        let mut profile = run(seed, &[50.0, cost], 30.0, 1);
        profile.threads.push(Thread { pid: 1, tid: 2, name: "C2 CompilerThre".into() });
        let stacks = &profile.stacks;
        let is_compiling = |sample: &&mut profile::Sample| stacks.locations(sample.stack).next() == Some(2);
        profile.samples.iter_mut().filter(is_compiling).for_each(|sample| sample.thread = 1);
        profile
    };
    let choices = compare(&with_jit(1, 50.0), &with_jit(2, 5.0), |it| html::verdicts_of_each_choice(&it));
    let changes = Vec::from_iter(choices.iter().map(|it| (it.has_jvm, it.no_real_change.is_none())));
    assert_eq!(changes, [(true, true), (false, false)]);
}
