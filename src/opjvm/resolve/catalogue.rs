//! Numbers threads and frames, and gives each to the sink once.

use crate::profile::{Frame, Kind, Sample, Sink, Thread};
use anyhow::Result;
use oprofile_jvmti::code::Tier;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::mem::{Discriminant, discriminant};

/// The outermost frame of a stack that could not be followed to its root.
const INCOMPLETE: &str = "[incomplete]";
/// Code that is in no file and no log.
const UNKNOWN: &str = "[unknown]";

type FrameKey = (Discriminant<Kind>, Option<&'static str>, [String; 3], u32);

pub struct Catalogue<'a> {
    sink: &'a mut dyn Sink,
    threads: FxHashMap<(u32, u32, String), u32>,
    frames: FxHashMap<FrameKey, u32>,
}

impl<'a> Catalogue<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, threads: FxHashMap::default(), frames: FxHashMap::default() }
    }

    pub fn thread(&mut self, thread: Thread) -> Result<u32> {
        let next = self.threads.len() as u32;
        match self.threads.entry((thread.pid, thread.tid, thread.name.clone())) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(new) => self.sink.thread(thread).map(|()| *new.insert(next)),
        }
    }

    pub fn frame(&mut self, frame: Frame) -> Result<u32> {
        let tier = match frame.kind {
            Kind::Compiled(tier) | Kind::Inlined(tier) => tier.map(Tier::name),
            _ => None,
        };
        let texts = [frame.name.clone(), frame.parameters.clone(), frame.file.clone()];
        let next = self.frames.len() as u32;
        match self.frames.entry((discriminant(&frame.kind), tier, texts, frame.line)) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(new) => self.sink.frame(frame).map(|()| *new.insert(next)),
        }
    }

    /// A frame outside Java.
    pub fn function(&mut self, kind: Kind, name: &str, file: &str) -> Result<u32> {
        self.frame(Frame { kind, name: name.into(), parameters: String::new(), file: file.into(), line: 0 })
    }

    pub fn incomplete(&mut self) -> Result<u32> {
        self.function(Kind::Unknown, INCOMPLETE, "")
    }

    pub fn unknown(&mut self) -> Result<u32> {
        self.function(Kind::Unknown, UNKNOWN, "")
    }

    pub fn sample(&mut self, sample: Sample) -> Result<()> {
        self.sink.sample(sample)
    }
}
