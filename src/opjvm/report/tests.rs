use super::*;
use crate::profile::{Frame, Kind, Sample, Sink, Thread};
use crate::recording::{Manifest, Profiler};
use oprofile_jvmti::code::{Compiler, Tier};
use serde_json::{Value, json};

const C1: Option<Tier> = Some(Tier { compiler: Compiler::C1, is_osr: false });
const C2: Option<Tier> = Some(Tier { compiler: Compiler::C2, is_osr: false });
const C2_OSR: Option<Tier> = Some(Tier { compiler: Compiler::C2, is_osr: true });

struct Example {
    frames: Vec<Frame>,
    /// Thread, time, count and stack.
    samples: Vec<(u32, Option<u64>, u64, Vec<u32>)>,
    selection: Selection,
}

fn java(kind: Kind, name: &str, parameters: &str, line: u32) -> Frame {
    Frame { kind, name: name.into(), parameters: parameters.into(), file: "a/B.java".into(), line }
}

/// Recursion, an overload, one method in three compilations, and a second thread.
fn example() -> Example {
    let frames = vec![
        java(Kind::Compiled(C2_OSR), "a.B.main", "(String[])", 3),
        java(Kind::Inlined(C2_OSR), "a.B.mix", "(long)", 7),
        java(Kind::Compiled(C1), "a.B.mix", "(long)", 7),
        java(Kind::Compiled(C2), "a.B.mix", "(long)", 8),
        java(Kind::Compiled(C2), "a.B.mix", "(int)", 20),
        Frame {
            kind: Kind::Jvm,
            name: "Compile::run".into(),
            parameters: "".into(),
            file: "libjvm.so".into(),
            line: 0,
        },
    ];
    let samples =
        [(0, 50, vec![0, 1]), (0, 10, vec![0, 2]), (0, 20, vec![0, 3, 3, 3]), (0, 5, vec![0, 4]), (1, 15, vec![5])];
    let samples = samples.map(|(thread, count, stack)| (thread, None, count, stack)).into();
    Example { frames, samples, selection: Selection::default() }
}

/// One sample in each name.
fn named(names: &[&str]) -> Example {
    let frames = names.iter().map(|name| java(Kind::Compiled(C2), name, "", 1)).collect();
    let samples = (0..names.len() as u32).map(|frame| (0, None, 1, vec![frame])).collect();
    Example { frames, samples, selection: Selection::default() }
}

impl Example {
    fn select(self, thread: Option<&str>, filter: Option<&str>) -> Self {
        Self { selection: Selection { thread: thread.map(String::from), filter: filter.map(String::from) }, ..self }
    }

    fn with<T>(&self, work: impl FnOnce(&Input) -> T) -> T {
        let feed = |sink: &mut dyn Sink| {
            sink.thread(Thread { pid: 1, tid: 11, name: "main".into() })?;
            sink.thread(Thread { pid: 1, tid: 12, name: "C2 Compiler".into() })?;
            self.frames.iter().try_for_each(|frame| sink.frame(frame.clone()))?;
            let mut samples = self.samples.iter();
            samples.try_for_each(|&(thread, time, count, ref stack)| sink.sample(Sample { thread, time, count, stack }))
        };
        let manifest =
            Manifest { profiler: Profiler::Perf, frequency: 1000, command: vec!["java".into(), "a.B".into()] };
        work(&Input { manifest: &manifest, selection: &self.selection, feed: &feed })
    }

    fn render(&self, format: Format) -> String {
        let mut out = Vec::new();
        self.with(|input| match format {
            Format::Text => text::write(&mut out, input, &Tables::collect(input).unwrap(), 10),
            Format::Json => json::write(&mut out, input, &Tables::collect(input).unwrap(), usize::MAX),
            Format::Folded => Folded::collect(input).unwrap().write(&mut out),
            Format::Svg => svg::write(&mut out, input, &Tree::collect(input).unwrap()),
            Format::Firefox => Firefox::collect(input, firefox::ROOM).unwrap().write(&mut out),
        })
        .unwrap();
        String::from_utf8(out).unwrap()
    }

    fn parsed(&self, format: Format) -> Value {
        serde_json::from_str(&self.render(format)).unwrap()
    }

    fn why_empty(&self) -> String {
        self.with(|input| input.why_empty(&input.scan(|_, _| ()).unwrap())).unwrap()
    }
}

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

  self   total  mostly as   method
 80.0%   80.0%  C2 inlined  a.B.mix(long)
 15.0%   15.0%  JVM         Compile::run
  5.0%    5.0%  C2          a.B.mix(int)
  0.0%   85.0%  C2          a.B.main

  self   total  line       method
 60.0%   60.0%  B.java:7   a.B.mix(long)
 20.0%   20.0%  B.java:8   a.B.mix(long)
  5.0%    5.0%  B.java:20  a.B.mix(int)

tiers:   c2-osr 50.0%, c2 25.0%, jvm 15.0%, c1 10.0%
threads: main 85.0%, C2 Compiler 15.0%
";
    assert_eq!(example().render(Format::Text), expected);
}

#[test]
fn text_stays_within_100_columns() {
    let mut example = named(&[&"p.".repeat(90), &"m".repeat(500), &"\n".repeat(100)]);
    example.frames[0].file = "F".repeat(200);
    assert_eq!(example.render(Format::Text).lines().map(|line| line.chars().count()).max(), Some(100));
}

#[test]
fn json_has_the_counts() {
    let document = example().parsed(Format::Json);
    let split = json!({"C1": 10, "C2": 20, "C2 inlined": 50});
    let mix = json!({
        "name": "a.B.mix", "parameters": "(long)", "library": "", "self": 80, "total": 80,
        "self_as": split, "total_as": split,
    });
    assert_eq!(document["methods"][0], mix);
    let caller = json!({"file": "a/B.java", "line": 3, "method": "a.B.main", "parameters": "(String[])", "self": 0, "total": 85});
    assert_eq!(document["lines"][3], caller);
    assert_eq!(document["tiers"][0], json!({"tier": "c2-osr", "samples": 50}));
    assert_eq!(document["threads"][1], json!({"pid": 1, "tid": 12, "name": "C2 Compiler", "samples": 15}));
}

#[test]
fn folded_frames_are_plain_names() {
    let expected = "a.B.main;a.B.mix 65\na.B.main;a.B.mix;a.B.mix;a.B.mix 20\nCompile::run 15\n";
    assert_eq!(example().render(Format::Folded), expected);
}

#[test]
fn filters_keep_whole_stacks() {
    let folded = |thread, filter| example().select(thread, filter).render(Format::Folded);
    assert_eq!(folded(Some("Compiler"), None), "Compile::run 15\n");
    assert_eq!(folded(Some("12"), None), "Compile::run 15\n");
    assert_eq!(folded(None, Some("mix(int")), "a.B.main;a.B.mix 5\n");
    assert_eq!(folded(None, Some("B.main")), folded(Some("main"), None));
    assert_eq!(folded(None, Some("String")), "");
    assert!(example().select(Some("12"), None).render(Format::Text).contains("15 of 100 samples"));
}

#[test]
fn an_empty_report_says_why() {
    assert!(named(&[]).select(Some("x"), None).why_empty().starts_with("the recording has no samples"));
    assert!(example().select(Some("x"), Some("mix")).why_empty().ends_with("`x`; the threads are C2 Compiler, main"));
    assert!(example().select(Some("12"), Some("mix")).why_empty().starts_with("no sample of those threads has a"));
}

#[test]
fn the_flame_graph_merges_compilations_and_takes_the_largest_one_s_colour() {
    let svg = example().render(Format::Svg);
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
fn a_run_of_interpreted_frames_is_drawn_as_one() {
    let mut example = example();
    example.frames.push(java(Kind::Interpreter, "Interpreter", "", 0));
    example.samples = vec![(0, None, 1, vec![6, 6, 6, 3, 3, 6])];
    let svg = example.render(Format::Svg);
    let count = |name: &str| tooltips(&svg).iter().filter(|tooltip| tooltip.starts_with(name)).count();
    assert_eq!((count("Interpreter"), count("a.B.mix")), (2, 2));
}

#[test]
fn a_run_that_is_mostly_warm_up_says_how_to_look_past_it() {
    let mut example = example();
    assert!(!example.render(Format::Text).contains("--thread"));
    example.samples.push((1, None, 70, vec![5]));
    assert!(example.render(Format::Text).contains("The JIT compilers took 50%"));
}

#[test]
fn a_tall_graph_hangs_from_the_top_unless_only_a_hairline_is_tall() {
    let hangs = |deep_samples| {
        let mut example = example();
        example.samples = vec![(0, None, 5000, vec![0, 1]), (0, None, deep_samples, vec![3; 80])];
        let svg = example.render(Format::Svg);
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
    assert_eq!(tooltips(&example.render(Format::Svg)), expected);
}

#[test]
fn awkward_names_stay_text() {
    let example = named(&["# c", "--", "<init>", "\"q\"&", "a;b", "case 1", "e\u{1b}\n\u{1}\u{ffff}", "k_[k]"]);
    let controls = r"e\u{1b}\u{a}\u{1}\u{ffff}";
    let svg = example.render(Format::Svg);
    let names = tooltips(&svg).into_iter().filter_map(|tooltip| tooltip.strip_suffix(" (1 sample, 12.50%; C2)"));
    let expected = ["# c", "&lt;init&gt;", "&quot;q&quot;&amp;", "--", "a;b", "case 1", controls, "k_[k]"];
    assert_eq!(names.collect::<Vec<_>>(), expected);
    assert!(svg.contains(">a;b</text>") && svg.contains(">k_[k]</text>"));
    assert_eq!(example.parsed(Format::Json)["methods"][6]["name"], controls);
    assert_eq!(example.parsed(Format::Firefox)["threads"][0]["stringArray"][4], "a;b");
    assert!(example.render(Format::Folded).contains("\n<init> 1\n\"q\"& 1\na\\u{3b}b 1\n"));
    for format in [Format::Text, Format::Folded, Format::Svg, Format::Firefox, Format::Json] {
        let is_raw = |character: char| character.is_control() && character != '\n' || character == '\u{ffff}';
        assert!(!example.render(format).contains(is_raw));
    }
}

#[test]
fn firefox_lays_counts_end_to_end_and_gives_frames_their_categories() {
    let profile = example().parsed(Format::Firefox);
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
    example.with(|input| Firefox::collect(input, 25_000)).unwrap().write(&mut out).unwrap();
    let samples = &serde_json::from_slice::<Value>(&out).unwrap()["threads"][0]["samples"];
    assert_eq!(samples["weight"], json!(vec![3; 400]));
    assert_eq!(samples["timeDeltas"][1], 3.0);
}
