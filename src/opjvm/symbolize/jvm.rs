//! All that one JVM's code logs tell of it.

use super::classes::Classes;
use super::code_cache::CodeCache;
use super::code_log::{self, CodeLog};
use super::library_copies::LibraryCopies;
use super::thread_names::ThreadNames;
use oprofile_jvmti::format::codelog::{self, Body, Item};
use oprofile_jvmti::format::{Fault, FaultKind};
use std::path::Path;

#[derive(Default)]
pub struct Jvm {
    pub code: CodeCache,
    pub classes: Classes,
    pub thread_names: ThreadNames,
    pub library_copies: LibraryCopies,
}

impl Jvm {
    /// A bad log gives a warning, and costs only the names that it held.
    pub fn read<'a>(paths: impl Iterator<Item = &'a Path>, warn: &mut dyn FnMut(String)) -> Self {
        let mut warn = |path: &Path, what: &dyn std::fmt::Display| {
            let name = path.file_name().unwrap_or_default().display();
            warn(format!("{name} {what}, so some of that JVM's code has no names"));
        };
        let opened =
            paths.filter_map(|path| Some((CodeLog::open(path).map_err(|error| warn(path, &error)).ok()?, path)));
        let mut logs: Vec<_> = opened.collect();
        logs.sort_by_key(|(log, _)| log.decoder.header.time);
        let mut jvm = Self::default();
        for (mut log, path) in logs {
            match jvm.add_log(&mut log) {
                Err(error) => warn(path, &error),
                Ok(()) if log.is_torn() => warn(path, &"ends inside a record"),
                Ok(()) => {}
            }
        }
        jvm
    }

    fn add_log(&mut self, log: &mut CodeLog) -> Result<(), code_log::Error> {
        self.code.begin_log(log.decoder.header.time, log.decoder.machine);
        self.classes.begin_log(log.decoder.header.time);
        let result = log.read_new(|item, stored| match item {
            Item::Record(record) => {
                if record.body == Body::Close {
                    self.classes.end_log(record.time);
                }
                self.code.add_record(record, &self.classes)
            }
            Item::Note(note) => {
                let offset = stored.offset();
                let added = match note.kind {
                    codelog::CODE => self.code.add_bytes(note, stored),
                    codelog::FRAME => self.code.add_frame(note),
                    codelog::CLASS => self.classes.add(note, stored),
                    codelog::THREAD => self.thread_names.add(note),
                    codelog::LIBRARY => self.library_copies.add(note, stored),
                    _ => Some(()),
                };
                added.ok_or(Fault { offset, kind: FaultKind::Malformed })
            }
        });
        if result.is_err() {
            self.classes.end_log(self.code.latest_time());
            self.code.end_at_damage();
        }
        result
    }
}
