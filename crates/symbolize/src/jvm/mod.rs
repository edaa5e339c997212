//! All that one JVM's code logs tell of it.

pub mod classes;
pub mod code_cache;
mod frame_kind;
pub mod java_names;
mod markers;
pub mod thread_names;

use crate::code_log::{self, CodeLog, Stored};
use crate::native::library_copies::LibraryCopies;
use classes::Classes;
use code_cache::CodeCache;
use markers::Markers;
use profile::Marker;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use thread_names::ThreadNames;
use wire::format::codelog::{Body, Record};
use wire::format::{Fault, FaultKind};

#[derive(Default)]
pub struct JvmHistory {
    pub code: CodeCache,
    pub classes: Classes,
    pub thread_names: ThreadNames,
    pub library_copies: LibraryCopies,
    markers: Markers,
    /// The latest log and its name, unless it is damaged.
    log: Option<(CodeLog, String)>,
}

/// A code log's file.
#[derive(Clone)]
pub struct LogFile {
    pub path: PathBuf,
    /// For messages.
    pub name: String,
    /// The JVM may still be writing it, so it may end inside a record.
    pub is_growing: bool,
}

impl From<&Path> for LogFile {
    fn from(path: &Path) -> Self {
        Self { path: path.into(), name: path.file_name().unwrap_or_default().display().to_string(), is_growing: false }
    }
}

impl JvmHistory {
    /// A bad log gives a warning, and costs only the names that it held.
    pub fn read(files: impl Iterator<Item = impl Into<LogFile>>, warn: &mut dyn FnMut(String)) -> Self {
        let open = |file: LogFile| {
            Some((CodeLog::open(&file.path).map_err(|error| warn(warning(&file.name, &error))).ok()?, file))
        };
        let mut logs: Vec<_> = files.map(Into::into).filter_map(open).collect();
        logs.sort_by_key(|(log, _)| log.decoder.header.time);
        let mut jvm = Self::default();
        for (log, LogFile { name, is_growing, .. }) in logs {
            jvm.code.begin_log(log.decoder.header.time, log.decoder.machine);
            jvm.classes.begin_log(log.decoder.header.time);
            jvm.log = Some((log, name));
            jvm.catch_up(warn);
            if let Some((_, name)) = jvm.log.as_ref().filter(|(log, _)| log.is_torn() && !is_growing) {
                warn(warning(name, &"ends inside a record"));
            }
        }
        jvm
    }

    /// Reads what the latest log has gained.
    pub fn catch_up(&mut self, warn: &mut dyn FnMut(String)) {
        let Some((mut log, name)) = self.log.take() else { return };
        match self.read_new(&mut log) {
            Ok(()) => self.log = Some((log, name)),
            Err(error) => warn(warning(&name, &error)),
        }
    }

    /// Removes the pauses and compilations that end by `until`, and returns them in the order of their ends.
    ///
    /// A pause reaches the log up to a second late, so a later call may give one that ended before this `until`.
    pub fn take_markers(&mut self, pid: u32, until: u64) -> impl Iterator<Item = Marker> + use<> {
        self.markers.take(pid, until, &self.code).into_iter()
    }

    fn read_new(&mut self, log: &mut CodeLog) -> Result<(), code_log::Error> {
        let result = log.read_new(|record, stored| {
            let offset = record.offset;
            self.add(record, stored).ok_or(Fault { offset, kind: FaultKind::Malformed })
        });
        if result.is_err() {
            self.classes.end_log(self.code.latest_time());
            self.code.end_at_damage();
        }
        result
    }

    /// `None` if the record is malformed.
    fn add(&mut self, Record { time, body, .. }: Record, stored: Stored) -> Option<()> {
        if body.is_dated() {
            self.code.advance_to(time);
        }
        match body {
            Body::Method(name) => self.code.add_method(name, &self.classes),
            Body::Load(load) => self.code.add_region(load, time)?,
            Body::Unload { start } => self.code.unload(start, time),
            Body::Close => self.classes.end_log(time),
            Body::Bytes { start, code } => self.code.add_bytes(start, code.len(), stored),
            Body::Class { fields } => self.classes.add(fields, stored)?,
            Body::Frame(frame) => self.code.add_frame(frame)?,
            Body::Thread(thread) => self.thread_names.add(thread),
            Body::Library(library) => self.library_copies.add(library, stored)?,
            Body::Pause(pause) => self.markers.add_pause(pause),
            Body::Compilation { start, posted } => self.markers.add_compilation(start, posted, &self.code),
            Body::Safepoints { start, offsets } => self.code.add_safepoints(start, offsets),
            Body::Unknown => {}
        }
        Some(())
    }
}

fn warning(log: &str, what: &dyn Display) -> String {
    format!("{log} {what}, so some of that JVM's code has no names")
}
