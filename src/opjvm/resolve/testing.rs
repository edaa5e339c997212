//! Logs and a sink for unit tests.

use crate::profile::{Frame, Sample, Sink, Thread};
use anyhow::Result;
use oprofile_jvmti::code::{Content, Region, Rule, UnwindRow};
use oprofile_jvmti::format::codelog::{self, Header};

pub struct Log(pub Vec<u8>);

impl Log {
    pub fn opened(time: u64) -> Self {
        let mut bytes = Vec::new();
        codelog::encode_header(&mut bytes, Header { pid: 7, time });
        Self(bytes)
    }

    /// Of 0x100 bytes.
    pub fn stub(mut self, time: u64, start: u64, name: &str, rule: Rule) -> Self {
        let region = Region { start, code: &[0; 0x100], content: Content::Stub(name) };
        codelog::encode_load(&mut self.0, time, &region, &[], &[UnwindRow { offset: 0, rule }]);
        self
    }

    /// The log's only method: 16 bytes by C2 of `demo.CLASS.outer`, whose line 8 inlines line 5 of `mix` in the last 8.
    pub fn inlining(self, time: u64, start: u64, class: &str) -> Self {
        let method = |name| format!("demo/{class}\0{name}\0(JI)J\0demo/{class}.java\0");
        let (head, stretches) = ([16, 0, 4, 0], [8, 0, 1, 0, 7, 8, 0, 2, 0, 8, 1, 5]);
        (self.record(0, time, method("outer").as_bytes())).record(0, time, method("mix").as_bytes()).record(
            1,
            time,
            &[&start.to_ne_bytes()[..], &head, &stretches].concat(),
        )
    }

    pub fn unload(mut self, time: u64, start: u64) -> Self {
        codelog::encode_unload(&mut self.0, time, start);
        self
    }

    pub fn record(mut self, kind: u32, time: u64, fields: &[u8]) -> Self {
        let size = 16 + fields.len() as u32;
        self.0.extend([&kind.to_ne_bytes()[..], &size.to_ne_bytes(), &time.to_ne_bytes(), fields].concat());
        self
    }
}

#[derive(Default)]
pub struct Collected {
    pub threads: Vec<Thread>,
    pub frames: Vec<Frame>,
    /// `TID;OUTER;INNER COUNT`
    pub samples: Vec<String>,
}

impl Collected {
    pub fn names(&self, frames: &[u32]) -> String {
        frames.iter().map(|&frame| &*self.frames[frame as usize].name).collect::<Vec<_>>().join(";")
    }
}

impl Sink for Collected {
    fn thread(&mut self, thread: Thread) -> Result<()> {
        self.threads.push(thread);
        Ok(())
    }

    fn frame(&mut self, frame: Frame) -> Result<()> {
        self.frames.push(frame);
        Ok(())
    }

    fn sample(&mut self, Sample { thread, count, stack, .. }: Sample) -> Result<()> {
        self.samples.push(format!("{};{} {count}", self.threads[thread as usize].tid, self.names(stack)));
        Ok(())
    }
}
