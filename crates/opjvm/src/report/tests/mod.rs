pub mod example;
mod finding;
pub mod memory;
mod summary;

use super::*;
use example::{Example, example, function, named};
use profile::{Amount, Entry, EventType, INCOMPLETE, Kind, Sample, Thread};
use serde_json::{Value, json};

fn tooltips(svg: &str) -> Vec<&str> {
    let mut tooltips: Vec<_> = svg.split("<title>").skip(1).map(|rest| rest.split_once('<').unwrap().0).collect();
    tooltips.sort_unstable();
    tooltips
}

#[test]
fn text_sums_compilations_counts_recursion_once_and_keeps_overloads_apart() {
    let expected = "\
java a.B
100 samples by perf at 1,000 Hz, about 0.100 s of CPU time

own code: a (--own changes that)
JVM:      15.0% is in its own threads: JIT compilers 15.0%
The shares below are of the other 85.0%.

 share  own method, with all that it calls in libraries and the JDK
 94.1%  a.B.mix(long), from B.main
  5.9%  a.B.mix(int)

  self   total  mostly as   method
 94.1%   94.1%  C2 inlined  a.B.mix(long)
  5.9%    5.9%  C2          a.B.mix(int)
  0.0%  100.0%  C2          a.B.main

  self   total  line       method
 70.6%   70.6%  B.java:7   a.B.mix(long)
 23.5%   23.5%  B.java:8   a.B.mix(long)
  5.9%    5.9%  B.java:20  a.B.mix(int)

 total  the hottest path through the program's own methods
100.0%  a.B.main
 94.1%  a.B.mix(long)

tiers:   c2-osr 58.8%, c2 29.4%, c1 11.8%
threads: main 100.0%
";
    assert_eq!(example().render(text::FORMAT), expected);
}

#[test]
fn text_stays_within_100_columns() {
    let mut example = named(&[&"p.".repeat(90), &"m".repeat(500), &"\n".repeat(100)]);
    example.file = "F".repeat(200);
    assert_eq!(example.render(text::FORMAT).lines().map(|line| line.chars().count()).max(), Some(100));
}

#[test]
fn json_has_the_counts() {
    let document = example().parsed(json::FORMAT);
    let split = json!({"C1": 10, "C2": 20, "C2 inlined": 50});
    let mix = json!({
        "name": "a.B.mix", "parameters": "(long)", "library": "", "self": 80, "total": 80,
        "self_weight": 560, "total_weight": 560, "self_as": split, "total_as": split,
    });
    assert_eq!(document["methods"][0], mix);
    let caller = json!({
        "file": "a/B.java", "line": 3, "method": "a.B.main", "parameters": "(String[])", "self": 0, "total": 85,
        "self_weight": 0, "total_weight": 595,
    });
    assert_eq!(document["lines"][3], caller);
    assert_eq!(document["tiers"][0], json!({"tier": "c2-osr", "samples": 50, "weight": 350}));
    assert_eq!(
        document["threads"][1],
        json!({"pid": 1, "tid": 12, "name": "C2 Compiler", "kernel_name": "C2 Compiler", "samples": 15, "weight": 105})
    );
}

#[test]
fn folded_frames_are_plain_names() {
    let expected = "a.B.main;a.B.mix 65\na.B.main;a.B.mix;a.B.mix;a.B.mix 20\nCompile::run 15\n";
    assert_eq!(example().render(folded::FORMAT), expected);
}

#[test]
fn filters_keep_whole_stacks() {
    let folded = |thread, filter| example().select(thread, filter).render(folded::FORMAT);
    assert_eq!(folded(Some("Compiler"), None), "Compile::run 15\n");
    assert_eq!(folded(Some("12"), None), "Compile::run 15\n");
    assert_eq!(folded(None, Some("mix(int")), "a.B.main;a.B.mix 5\n");
    assert_eq!(folded(None, Some("B.main")), folded(Some("main"), None));
    assert_eq!(folded(None, Some("String")), "");
    assert!(example().select(Some("12"), None).render(text::FORMAT).contains("15 of 100 samples"));
}

#[test]
fn a_thread_is_one_row_and_one_track_whatever_the_kernel_called_it() {
    let example = || {
        let sample = Sample { thread: 2, stack: 1, labels: 0, time: None, amount: Amount { samples: 2, weight: 14 } };
        let others = vec![
            Entry::Thread(Thread { pid: 1, tid: 11, name: "main".into() }),
            Entry::KernelName { thread: 0, name: "java".into() },
            Entry::KernelName { thread: 2, name: "sh\n".into() },
            Entry::Sample(sample),
        ];
        Example { others, ..example() }
    };
    let row = |text| example().select(Some(text), None).parsed(json::FORMAT)["threads"].clone();
    let expected = |kernel_name: &str, samples: u64| json!([{"pid": 1, "tid": 11, "name": "main", "kernel_name": kernel_name, "samples": samples, "weight": 7 * samples}]);
    assert_eq!(
        ["main", "java", "sh\n"].map(row),
        [expected("java", 87), expected("java", 85), expected(r"sh\u{a}", 2)]
    );
    assert_eq!(example().parsed(firefox::FORMAT)["threads"].as_array().unwrap().len(), 2);
}

#[test]
fn an_empty_report_says_why() {
    assert!(named(&[]).select(Some("x"), None).why_empty().starts_with("the recording has no samples"));
    assert!(example().select(Some("x"), Some("mix")).why_empty().ends_with("`x`; the threads are C2 Compiler, main"));
    assert!(example().select(Some("12"), Some("mix")).why_empty().starts_with("no sample of those threads has a"));
}

#[test]
fn the_flame_graph_merges_compilations_and_takes_the_largest_one_s_colour() {
    let svg = example().render(svg::FORMAT);
    let merged = "a.B.mix(long) (80 samples, 80.00%; 62.5% C2 inlined, 25.0% C2, 12.5% C1)";
    let expected = [
        "Compile::run (15 samples, 15.00%; JVM)",
        "a.B.main (85 samples, 85.00%; C2)",
        "a.B.mix(int) (5 samples, 5.00%; C2)",
        "a.B.mix(long) (20 samples, 20.00%; C2)",
        "a.B.mix(long) (20 samples, 20.00%; C2)",
        merged,
        "all (100 samples, 100%)",
    ];
    assert_eq!(tooltips(&svg), expected);
    let frame = svg.split_once(&format!(r#"<g class="inlined"><title>{merged}"#)).unwrap().1;
    let (frame, legend) = (frame.split_once("</g>").unwrap().0, svg.split_once(r#"id="legend""#).unwrap().1);
    assert!(frame.contains(r#"fill="rgb(176,236,180)""#) && frame.contains(r#"fg:w="80""#), "{frame}");
    assert!(frame.ends_with(">a.B.mix(long)</text>"), "{frame}");
    assert!(legend.contains("rgb(176,236,180)") && legend.contains(">C2 inlined<") && !legend.contains("kernel"));
}

#[test]
fn frames_lie_on_their_callers_by_name_and_after_the_caller_s_own_samples() {
    let mut example = named(&["main", "b", "a", "c"]);
    example.samples = [(1, vec![0]), (2, vec![0, 1, 3]), (1, vec![0, 1]), (4, vec![0, 2])]
        .map(|(count, stack)| (0, None, count, stack))
        .into();
    let svg = example.render(svg::FORMAT);
    let place = |name: &str| {
        let rectangle = svg.split_once(&format!("<title>{name} (")).unwrap().1;
        ["x", "width", "y"].map(|key| rectangle.split_once(&format!(" {key}=\"")).unwrap().1.split_once('"').unwrap().0)
    };
    assert_eq!(place("all"), ["0.0000%", "100.0000%", "109"]);
    assert_eq!(place("main"), ["0.0000%", "100.0000%", "93"]);
    assert_eq!(place("a"), ["12.5000%", "50.0000%", "77"]);
    assert_eq!(place("b"), ["62.5000%", "37.5000%", "77"]);
    assert_eq!(place("c"), ["75.0000%", "25.0000%", "61"]);
}

#[test]
fn a_run_of_interpreted_frames_is_drawn_as_one() {
    let mut example = example();
    example.places.push((Kind::Interpreter, false, function("Interpreter", ""), 0));
    example.samples = vec![(0, None, 1, vec![6, 6, 6, 3, 3, 6])];
    let svg = example.render(svg::FORMAT);
    let count = |name: &str| tooltips(&svg).iter().filter(|tooltip| tooltip.starts_with(name)).count();
    assert_eq!((count("Interpreter"), count("a.B.mix")), (2, 2));
}

#[test]
fn the_compilers_are_in_the_tables_only_when_they_are_asked_for() {
    assert!(!example().render(text::FORMAT).contains("Compile::run"));
    assert!(example().select(Some("C2"), None).render(text::FORMAT).contains("100.0%  JVM        Compile::run"));
}

#[test]
fn a_tall_graph_hangs_from_the_top_unless_only_a_hairline_is_tall() {
    let hangs = |deep_samples| {
        let mut example = example();
        example.samples = vec![(0, None, 5000, vec![0, 1]), (0, None, deep_samples, vec![3; 80])];
        let svg = example.render(svg::FORMAT);
        (svg.contains("var inverted = true"), tooltips(&svg).len() > 80)
    };
    assert_eq!([hangs(2), hangs(500)], [(false, false), (true, true)]);
}

#[test]
fn frames_too_narrow_to_draw_still_count_in_their_callers() {
    let mut example = example();
    example.samples = vec![(0, None, 50_000, vec![0, 1]), (0, None, 1, vec![0, 4]), (0, None, 1, vec![5])];
    let expected = [
        "[too narrow to draw] (many rare stacks)",
        "a.B.main (50,001 samples, 100.00%; C2)",
        "a.B.mix(long) (50,000 samples, 100.00%; C2 inlined)",
        "all (50,002 samples, 100%)",
    ];
    assert_eq!(tooltips(&example.render(svg::FORMAT)), expected);
}

#[test]
fn awkward_names_stay_text() {
    let example = named(&["# c", "--", "<init>", "\"q\"&", "a;b", "case 1", "e\u{1b}\n\u{1}\u{ffff}", "k_[k]"]);
    let controls = r"e\u{1b}\u{a}\u{1}\u{ffff}";
    let svg = example.render(svg::FORMAT);
    let names = tooltips(&svg).into_iter().filter_map(|tooltip| tooltip.strip_suffix(" (1 sample, 12.50%; C2)"));
    let expected = ["# c", "&lt;init&gt;", "&quot;q&quot;&amp;", "--", "a;b", "case 1", controls, "k_[k]"];
    assert_eq!(names.collect::<Vec<_>>(), expected);
    assert!(svg.contains(">a;b</text>") && svg.contains(">k_[k]</text>"));
    assert_eq!(example.parsed(json::FORMAT)["methods"][6]["name"], controls);
    assert_eq!(example.parsed(firefox::FORMAT)["threads"][0]["stringArray"][4], "a;b");
    assert!(example.render(folded::FORMAT).contains("\n<init> 1\n\"q\"& 1\na\\u{3b}b 1\n"));
    for &format in FORMATS.iter().filter(|format| !["pprof", "jfr", "otlp"].contains(&format.name)) {
        let is_raw = |character: char| character.is_control() && character != '\n' || character == '\u{ffff}';
        assert!(!example.render(format).contains(is_raw));
    }
}

#[test]
fn firefox_lays_counts_end_to_end_and_gives_frames_their_categories() {
    let profile = example().parsed(firefox::FORMAT);
    let main = profile["threads"].as_array().unwrap().iter().find(|thread| thread["name"] == "main").unwrap();
    assert_eq!(main["samples"]["weight"], json!([50, 10, 20, 5]));
    assert_eq!(main["samples"]["timeDeltas"], json!([0.0, 50.0, 10.0, 20.0]));
    assert_eq!(main["stackTable"]["prefix"], json!([null, 0, 0, 0, 3, 4, 0]));
    let name = |number: &Value| &profile["meta"]["categories"][number.as_u64().unwrap() as usize]["name"];
    let categories: Vec<_> = main["frameTable"]["category"].as_array().unwrap().iter().map(name).collect();
    assert_eq!(categories, ["C2", "C2 inlined", "C1", "C2", "C2"]);
    assert_eq!(main["frameTable"]["func"], json!([0, 1, 1, 1, 2]));
}

#[test]
fn firefox_thins_what_would_not_fit_and_keeps_the_weight() {
    let mut example = example();
    example.samples = (0..1200).map(|n| (0, Some(n * 1_000_000), 1, vec![0, 1])).collect();
    let mut out = Vec::new();
    let notes = example.with(|selection| firefox::write_within(&selection, 25_000, &mut out)).unwrap();
    assert!(notes[0].contains("one sample in 3"), "{notes:?}");
    let samples = &serde_json::from_slice::<Value>(&out).unwrap()["threads"][0]["samples"];
    assert_eq!(samples["weight"], json!(vec![3; 400]));
    assert_eq!(samples["timeDeltas"][1], 3.0);
}

#[test]
fn every_format_says_what_is_missing() {
    let mut example = example();
    example.places.push((Kind::Unknown, false, function(INCOMPLETE, ""), 0));
    example.samples.push((0, None, 300, vec![6, 3]));
    example.others = vec![Entry::Lost(60), Entry::Lost(40), Entry::Warning("code-7.log is damaged".into())];
    for format in [text::FORMAT, svg::FORMAT, firefox::FORMAT] {
        let report = example.render(format);
        assert!(report.contains("75.0% of stacks incomplete") && report.contains("20.0% of samples lost"), "{report}");
    }
    assert!(example.render(text::FORMAT).contains("\nwarning: code-7.log is damaged\n"));
    assert!(example.render(svg::FORMAT).contains("lost; see the text report"));
    let notes = example.write(folded::FORMAT).1;
    assert!(notes.len() == 3 && notes[1].starts_with("20.0% of samples lost (100 of 500): lower"), "{notes:?}");
    let document = example.parsed(json::FORMAT);
    let fields = ["incomplete_samples", "lost_samples", "warnings"].map(|field| document[field].clone());
    assert_eq!(fields, [json!(300), json!(100), json!(["code-7.log is damaged"])]);
    assert!(example.select(Some("x"), None).why_empty().ends_with("code-7.log is damaged"));
}

#[test]
fn samples_that_stand_for_too_little_of_the_cpu_time_get_a_warning() {
    let warnings = |milliseconds: u64, more: &[Entry]| {
        let others = [&[Entry::CpuTime { pid: 1, nanoseconds: milliseconds * 1_000_000 }], more].concat();
        let example = Example { samples: vec![(0, None, 900, vec![0])], others, ..example() };
        example.parsed(json::FORMAT)["warnings"].to_string()
    };
    assert!(warnings(1200, &[]).contains("cover only 75% of the JVM's 1.2 s of CPU time: threads that run only"));
    assert_eq!([warnings(1200, &[Entry::Lost(200)]), warnings(1000, &[])], ["[]", "[]"]);
    let hidden = warnings(1200, &[Entry::HiddenTime(300_000_000)]);
    assert!(hidden.contains("25% of the JVM's 1.2 s of CPU time was in the kernel") && !hidden.contains("cover"));
}

#[test]
fn by_the_wall_clock_a_sample_is_spread_over_the_time_that_it_stands_for() {
    let others = vec![Entry::Event(EventType { name: EventType::WALL.into(), unit: EventType::NANOSECONDS.into() })];
    let samples = vec![(0, Some(1100), 10, vec![0]), (0, Some(1200), 10, vec![0, 1])];
    let mut example = Example { samples, others, weights: [10, 10], ..example() };
    let after = |nanoseconds| Some(profile::Offset::AfterFirstSample(std::time::Duration::from_nanos(nanoseconds)));
    (example.filter.from, example.filter.to) = (after(30), after(150));
    example.with(|selection| {
        assert_eq!((selection.total.samples, selection.total.weight), (12, 120));
        let pieces = selection.samples_in_steps(40).map(|it| (it.time.unwrap(), it.amount.samples, it.amount.weight));
        let expected = [(1030, 1, 10), (1040, 4, 40), (1080, 2, 20), (1100, 2, 20), (1120, 3, 30)];
        assert_eq!(pieces.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn every_format_weighs_samples_by_their_periods() {
    // The 15 samples of the second thread weigh three times as much as the other 85.
    let example = Example { weights: [1, 17], ..example() };
    assert!(example.render(text::FORMAT).contains("JIT compilers 75.0%\n"));
    let hottest = &example.parsed(json::FORMAT)["methods"][0];
    assert_eq!(
        [&hottest["name"], &hottest["self"], &hottest["self_weight"]],
        [&json!("Compile::run"), &json!(15), &json!(255)]
    );
    let expected = "a.B.main;a.B.mix 19\na.B.main;a.B.mix;a.B.mix;a.B.mix 6\nCompile::run 75\n";
    assert_eq!(example.render(folded::FORMAT), expected);
    assert!(example.render(svg::FORMAT).contains("Compile::run (75 samples, 75.00%; JVM)"));
    assert_eq!(example.parsed(firefox::FORMAT)["threads"][0]["samples"]["weight"], json!([75]));
}

#[test]
fn a_file_s_name_chooses_its_format() {
    let names = ["x.svg", "X.SVG", "a/x.json", "x.firefox.json", "x.folded", "x.txt", "svg", "-"];
    let formats = names.map(|name| format_for(Some(name.as_ref())).unwrap().name);
    assert_eq!(formats, ["svg", "svg", "json", "firefox", "folded", "text", "text", "text"]);
    for (name, format) in [("x.jfr", "jfr"), ("x.otlp.pb", "otlp"), ("x.pb.gz", "pprof"), ("report.1", "text")] {
        assert_eq!(format_for(Some(name.as_ref())).unwrap().name, format);
    }
    for lacking in ["x.PNG", "x.csv", "x.jfr.gz", "x.speedscope.json"] {
        assert!(format_for(Some(lacking.as_ref())).is_err(), "{lacking}");
    }
    assert!(diff::format_for(Some("x.svg".as_ref())).is_err());
}
