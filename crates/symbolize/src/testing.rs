//! Code logs and profiles for unit tests.

use profile::{Builder, LocationId, Profile};
use std::ops::Range;
use std::path::PathBuf;
use wire::code::{ClassMethod, ClassVersion, Content, Region, Rule, Span, UnwindRow};
use wire::format::codelog::{self, Header};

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
        self.inlining_after(0, time, start, class)
    }

    /// The same, in a log that has so many such loads already.
    pub fn inlining_after(self, loads: u8, time: u64, start: u64, class: &str) -> Self {
        let (outer, mix) = (2 * loads, 2 * loads + 1);
        let method = |name| format!("demo/{class}\0{name}\0(JI)J\0demo/{class}.java\0");
        let (head, stretches) = ([16, 0, 4, outer], [8, 0, 1, outer, 7, 8, 0, 2, outer, 8, mix, 5]);
        (self.record(0, time, method("outer").as_bytes())).record(0, time, method("mix").as_bytes()).record(
            1,
            time,
            &[&start.to_ne_bytes()[..], &head, &stretches].concat(),
        )
    }

    /// With one method, at the address 8.
    pub fn class(self, since: u64, name: &str) -> Self {
        self.class_at(since, name, 8, 64)
    }

    /// With one method, which has one bytecode.
    pub fn class_at(mut self, since: u64, name: &str, address: u64, bytecode: u64) -> Self {
        let (bytecodes, lines) = (Span { start: bytecode, size: 1 }, Vec::new());
        let methods = vec![ClassMethod { address, bytecodes, name: "m".into(), descriptor: "()V".into(), lines }];
        ClassVersion { since, name, source: "", source_map: &[], methods }.encode(&mut self.0, 0);
        self
    }

    /// Says that the code at `start` is new.
    pub fn compilation(mut self, start: u64, posted: u64) -> Self {
        codelog::encode_compilation(&mut self.0, 0, start, posted);
        self
    }

    pub fn pause(mut self, pause: Range<u64>) -> Self {
        codelog::encode_pause(&mut self.0, 0, pause);
        self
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

/// Code logs as files, which go when it is dropped.
pub struct LogFolder {
    pub paths: Vec<PathBuf>,
    _folder: tempfile::TempDir,
}

impl LogFolder {
    pub fn of(logs: &[&[u8]]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = (0..logs.len()).map(|number| folder.path().join(number.to_string())).collect();
        paths.iter().zip(logs).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
        Self { paths, _folder: folder }
    }
}

pub fn profile_of(builder: &mut Builder) -> Profile {
    let mut profile = Profile::default();
    builder.drain().for_each(|entry| profile.add(entry).unwrap());
    profile
}

/// The functions of locations that are innermost first, in the same order, with `;` between them.
pub fn names(profile: &Profile, locations: impl IntoIterator<Item = LocationId>) -> String {
    let frames = locations.into_iter().flat_map(|id| profile.locations[id as usize].frames.iter().rev());
    frames.map(|frame| &*profile.function(frame.function).name).collect::<Vec<_>>().join(";")
}
