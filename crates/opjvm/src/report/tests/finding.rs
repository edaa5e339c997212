//! The filters, the order of the tables, callers, callees and the hottest path.

use super::example::{Example, example, function};
use crate::report::{Report, Tables, folded, json, text, unmatched_method};
use profile::{Filter, INCOMPLETE, Kind, Offset};
use std::time::Duration;

/// Each stack has its samples, and comes a second after the one before. A name without a dot is native.
fn stacks(stacks: &[(&str, u64)]) -> Example {
    let (mut places, mut samples) = (Vec::new(), Vec::new());
    for (second, &(stack, count)) in (100..).zip(stacks) {
        let first = places.len() as u32;
        let kind = |name: &str| if name.contains('.') { Kind::C2 } else { Kind::Native };
        places.extend(stack.split(' ').zip(1..).map(|(name, line)| (kind(name), false, function(name, ""), line)));
        samples.push((0, Some(second * 1_000_000_000), count, (first..places.len() as u32).collect()));
    }
    Example { places, samples, ..example() }
}

fn service() -> Example {
    stacks(&[
        ("clone java.lang.Thread.run a.Router.route a.Orders.list java.util.Set.has java.util.Map.get", 50),
        ("clone java.lang.Thread.run a.Router.route a.Orders.list a.Orders.list write", 23),
        ("clone java.lang.Thread.run a.Router.route a.Users.find java.util.Map.get java.util.Map.getNode", 17),
        ("clone compile", 10),
    ])
}

fn counts(filter: Filter) -> Vec<u64> {
    Example { filter, ..service() }.with(|selection| selection.samples().map(|it| it.amount.samples).collect())
}

#[test]
fn each_filter_keeps_its_samples() {
    let (all, second) = (Filter::default, Duration::from_secs(1));
    assert_eq!(counts(Filter { excluded: vec!["Users".into(), "writ".into()], ..all() }), [50, 10]);
    assert_eq!(counts(Filter { function: Some("Map".into()), excluded: vec!["Set".into()], ..all() }), [17]);
    assert_eq!([1, 2].map(|pid| counts(Filter { process: Some(pid), ..all() }).len()), [4, 0]);
    let (after, before) = (Some(Offset::AfterFirstSample(second)), Some(Offset::BeforeLastSample(second)));
    assert_eq!(counts(Filter { from: after, ..all() }), [23, 17, 10]);
    assert_eq!(counts(Filter { from: before, ..all() }), [17, 10]);
    assert_eq!(counts(Filter { from: after, to: before, ..all() }), [23, 17]);
}

#[test]
fn a_stack_that_recurs_is_counted_only_within_the_times() {
    let mut example = service();
    example.samples[3].3 = example.samples[0].3.clone();
    example.filter.from = Some(Offset::BeforeLastSample(Duration::ZERO));
    assert_eq!(example.parsed(json::FORMAT)["methods"][0]["self"], 10);
}

#[test]
fn java_takes_the_time_of_what_it_calls_and_a_broken_stack_stays_marked() {
    let mut example =
        stacks(&[("clone a.B.c jni a.B.d write", 1), ("a.B.c a.B.d", 2), ("compile", 4), ("[incomplete] x a.B.d", 8)]);
    example.filter.java_only = true;
    assert_eq!(example.render(folded::FORMAT), format!("a.B.c;a.B.d 3\n{INCOMPLETE};a.B.d 8\n"));
}

#[test]
fn an_empty_report_blames_the_option_that_emptied_it() {
    let (all, why) = (Filter::default, |filter| Example { filter, ..service() }.why_empty());
    assert_eq!(why(Filter { process: Some(2), ..all() }), "no sample is from process 2; the processes are 1");
    assert_eq!(
        why(Filter { from: Some(Offset::AfterFirstSample(Duration::from_secs(4))), ..all() }),
        "no sample lies between --from and --to; the last one is 3.000 s after the first"
    );
    assert_eq!(
        why(Filter { function: Some("compile".into()), java_only: true, ..all() }),
        "no sample passes --filter compile --java; leave an option out"
    );
    let tables = Tables { callees: Some("Nobody".into()), ..Tables::default() };
    assert!(
        service()
            .with(|selection| unmatched_method(&Report {
                selection,
                tables,
                findings: &[],
                load_event: &|_| unreachable!()
            }))
            .unwrap()[0]
            .contains("`Nobody`")
    );
}

#[test]
fn tables_can_rank_by_total() {
    let example = Example { tables: Tables { is_by_total: true, ..Tables::default() }, ..service() };
    let report = example.parsed(json::FORMAT);
    let totals = report["methods"].as_array().unwrap().iter().map(|it| it["total"].as_u64().unwrap());
    assert_eq!(totals.take(5).collect::<Vec<_>>(), [100, 90, 90, 73, 67]);
}

#[test]
fn callers_and_callees_are_of_the_method_that_is_named() {
    let tables = Tables { callers: Some("Map.get".into()), callees: Some("Orders".into()), ..Tables::default() };
    let example = Example { tables, ..service() };
    let expected = "
67.0% in total, and 50.0% as self, is in
  java.util.Map.get

 total  called from
 50.0%  java.util.Set.has at B.java:5
 17.0%  a.Users.find at B.java:4

 total  the nearest of the program's own methods
 50.0%  a.Orders.list at B.java:4
 17.0%  a.Users.find at B.java:4

73.0% in total, and 0.0% as self, is in
  a.Orders.list

 total  calls
 50.0%  java.util.Set.has
 23.0%  write
";
    assert_eq!(example.render(text::FORMAT).split_once("CPU time\n").unwrap().1, expected);
    let report = example.parsed(json::FORMAT);
    assert_eq!((&report["callers"][1]["line"], &report["callees"][1]["samples"]), (&4.into(), &23.into()));
}

fn path(example: &Example) -> String {
    let text = example.render(text::FORMAT);
    text.split_once("own methods\n").unwrap().1.split_once("\n\n").unwrap().0.into()
}

#[test]
fn the_hottest_path_has_only_the_program_s_methods_and_each_once() {
    assert_eq!(path(&service()), " 90.0%  a.Router.route\n 73.0%  a.Orders.list");
    assert!(!stacks(&[("clone java.lang.Thread.run", 1)]).render(text::FORMAT).contains("hottest path"));
}

#[test]
fn a_long_path_keeps_its_forks() {
    let chain = |name: &str| (0..30).map(|step| format!("a.{name}.m{step}")).collect::<Vec<_>>().join(" ");
    let (slow, fast) = (format!("{} a.Slow.get {}", chain("Filter"), chain("Sql")), chain("Filter") + " a.Fast.get");
    let path = path(&stacks(&[(&slow, 73), (&fast, 27)]));
    let lines: Vec<_> = path.lines().collect();
    let expected = ["100.0%  a.Filter.m0", "100.0%  a.Filter.m29 (through 28 more)", " 73.0%  a.Slow.get"];
    assert_eq!((&lines[..3], lines[7]), (&expected[..], " 73.0%  a.Sql.m29"));
}

#[test]
fn callees_are_also_found_past_the_jdk_and_a_name_means_only_what_was_sampled() {
    let mut example =
        stacks(&[("a.Router.route", 1), ("a.Router.routeAll java.lang.Method.invoke a.Orders.list write", 3)]);
    (example.tables.callees, example.filter.from) =
        (Some("Router.route".into()), Some(Offset::BeforeLastSample(Duration::ZERO)));
    assert!(example.render(text::FORMAT).ends_with("own methods\n100.0%  a.Orders.list\n"));
    example.filter = Filter { function: Some("write".into()), java_only: true, ..Filter::default() };
    assert!(example.why_empty().contains("all that --java keeps"));
}
