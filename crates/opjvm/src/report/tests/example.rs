//! A small profile, which each test bends to its needs.

use crate::report::{Format, Report, Tables, why_empty};
use profile::{Amount, Builder, Entry, Filter, Frame, Function, Kind, Location, Origin, Profile, Selection, Thread};
use serde_json::Value;

/// A frame: its kind, whether it is OSR code, its function, and its line in `file`.
pub type ExampleFrame = (Kind, bool, Function, u32);

pub struct Example {
    pub places: Vec<ExampleFrame>,
    pub file: String,
    /// Thread, time, count and stack.
    pub samples: Vec<(u32, Option<u64>, u64, Vec<u32>)>,
    /// Of one sample on each thread.
    pub weights: [u64; 2],
    pub others: Vec<Entry>,
    pub filter: Filter,
    pub tables: Tables,
}

pub fn function(name: &str, parameters: &str) -> Function {
    Function { name: name.into(), parameters: parameters.into(), library: String::new() }
}

/// Recursion, an overload, one method in three compilations, and a second thread.
pub fn example() -> Example {
    let places = vec![
        (Kind::C2, true, function("a.B.main", "(String[])"), 3),
        (Kind::InlinedInC2, true, function("a.B.mix", "(long)"), 7),
        (Kind::C1, false, function("a.B.mix", "(long)"), 7),
        (Kind::C2, false, function("a.B.mix", "(long)"), 8),
        (Kind::C2, false, function("a.B.mix", "(int)"), 20),
        (Kind::Jvm, false, Function { library: "libjvm.so".into(), ..function("Compile::run", "") }, 0),
    ];
    let samples =
        [(0, 50, vec![0, 1]), (0, 10, vec![0, 2]), (0, 20, vec![0, 3, 3, 3]), (0, 5, vec![0, 4]), (1, 15, vec![5])];
    let samples = samples.map(|(thread, count, stack)| (thread, None, count, stack)).into();
    Example {
        places,
        file: "a/B.java".into(),
        samples,
        weights: [7, 7],
        others: Vec::new(),
        filter: Filter::default(),
        tables: Tables::default(),
    }
}

/// One sample in each name.
pub fn named(names: &[&str]) -> Example {
    let places = names.iter().map(|name| (Kind::C2, false, function(name, ""), 1)).collect();
    let samples = (0..names.len() as u32).map(|place| (0, None, 1, vec![place])).collect();
    Example { places, samples, ..example() }
}

impl Example {
    pub fn select(self, thread: Option<&str>, function: Option<&str>) -> Self {
        Self {
            filter: Filter {
                thread: thread.map(String::from),
                function: function.map(String::from),
                ..Filter::default()
            },
            ..self
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(Selection) -> T) -> T {
        let mut builder = Builder::default();
        builder.thread(Thread { pid: 1, tid: 11, name: "main".into() });
        builder.thread(Thread { pid: 1, tid: 12, name: "C2 Compiler".into() });
        for (kind, is_osr, function, line) in self.places.clone() {
            let frame = builder.frame(function, kind);
            let frames = vec![Frame { line: builder.line(frame.function, &self.file, line), is_osr, ..frame }];
            builder.add_location(Location { code: None, address: 0, frames });
        }
        for &(thread, time, samples, ref stack) in &self.samples {
            builder.sample(thread, stack, time, Amount { samples, weight: samples * self.weights[thread as usize] });
        }
        let mut profile = Profile::default();
        profile.origin = Origin {
            profiler: "perf".into(),
            frequency: 1000,
            command: vec!["java".into(), "a.B".into()],
            chosen_event: None,
            imported: false,
            keep_command: false,
        };
        // A file names its event before its samples.
        let (events, others): (Vec<_>, Vec<_>) =
            self.others.iter().cloned().partition(|it| matches!(it, Entry::Event(_)));
        events.into_iter().chain(builder.drain()).chain(others).for_each(|entry| profile.add(entry).unwrap());
        if self.filter.java_only {
            profile.strip_to_java();
        }
        work(Selection::new(&profile, &self.filter))
    }

    /// The report, and its notes.
    pub fn write(&self, format: Format) -> (String, Vec<String>) {
        let mut out = Vec::new();
        let notes = self
            .with(|selection| {
                format.write_one(
                    &Report { selection, tables: self.tables.clone(), findings: &[], load_event: &|_| unreachable!() },
                    &mut out,
                )
            })
            .unwrap();
        (String::from_utf8(out).unwrap(), notes)
    }

    pub fn render(&self, format: Format) -> String {
        self.write(format).0
    }

    pub fn parsed(&self, format: Format) -> Value {
        serde_json::from_str(&self.render(format)).unwrap()
    }

    pub fn why_empty(&self) -> String {
        self.with(|selection| why_empty(&selection)).unwrap().join("\n")
    }
}
