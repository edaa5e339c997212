//! A recording's threads and frames, with the frames gathered into methods and source lines.

use super::category::{Category, tier_of};
use crate::profile::{Frame, Kind, Thread};
use crate::terminal::Untrusted;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// A Java method, whatever compiled it, or a function. Its texts are safe to show.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Method {
    pub name: String,
    pub parameters: String,
    /// Outside Java, two libraries may each have a function of one name.
    pub library: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Line {
    pub method: u32,
    pub file: String,
    pub number: u32,
}

/// A frame, as numbers in the catalog.
#[derive(Clone, Copy)]
pub struct Place {
    /// Overloads share it.
    pub name: u32,
    pub method: u32,
    pub line: Option<u32>,
    pub category: Category,
    pub tier: &'static str,
}

#[derive(Default)]
pub struct Catalog {
    pub threads: Vec<Thread>,
    pub frames: Vec<Place>,
    pub names: Numbered<String>,
    pub methods: Numbered<Method>,
    pub lines: Numbered<Line>,
    methods_of_name: FxHashMap<String, u32>,
}

impl Catalog {
    pub fn add_thread(&mut self, thread: Thread) {
        self.threads.push(Thread { name: shown(&thread.name), ..thread });
    }

    pub fn add_frame(&mut self, frame: &Frame) -> &Method {
        let is_java = matches!(frame.kind, Kind::Compiled(_) | Kind::Inlined(_));
        let name = if frame.name.is_empty() { "[unknown]".into() } else { shown(&frame.name) };
        let file = shown(&frame.file);
        let library = if is_java { String::new() } else { file.clone() };
        let known = self.methods.len();
        let method = self.methods.number(Method { name: name.clone(), parameters: shown(&frame.parameters), library });
        if self.methods.len() > known {
            *self.methods_of_name.entry(name.clone()).or_default() += 1;
        }
        self.frames.push(Place {
            name: self.names.number(name),
            method,
            line: (frame.line != 0).then(|| self.lines.number(Line { method, file, number: frame.line })),
            category: Category::of(frame.kind),
            tier: tier_of(frame.kind),
        });
        self.methods.get(method)
    }

    pub fn place(&self, frame: u32) -> Place {
        self.frames[frame as usize]
    }

    /// The bare name, unless another method in the recording has it too.
    pub fn label(&self, method: u32) -> String {
        let Method { name, parameters, library } = self.methods.get(method);
        if self.methods_of_name[name] == 1 {
            name.clone()
        } else if library.is_empty() {
            format!("{name}{parameters}")
        } else {
            format!("{name} [{library}]")
        }
    }
}

/// Spells out what could steer a terminal, and the two characters besides that XML forbids.
pub fn shown(text: &str) -> String {
    Untrusted(text.as_bytes()).to_string().replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

/// Distinct values, numbered from 0 in the order in which they came.
pub struct Numbered<T> {
    values: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }

    pub fn get(&self, number: u32) -> &T {
        &self.values[number as usize]
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }
}
