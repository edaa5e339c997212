//! All that one JVM's code logs tell of it.

pub mod classes;
pub mod code_cache;
mod frame_kind;
pub mod java_names;
mod markers;
pub mod thread_names;

use crate::code_log::{self, CodeLog, FollowedLog, Stored};
use crate::native::library_copies::LibraryCopies;
use classes::{Classes, MethodId};
use code_cache::{CodeCache, Site};
use markers::Markers;
use profile::Marker;
use rustc_hash::FxHashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use thread_names::ThreadNames;
use wire::format::codelog::library::LibraryRecord;
use wire::format::codelog::{Body, Record};
use wire::format::{Fault, FaultKind};

/// A search for what has died takes time for all that lives. So it waits for so many new records, and for an eighth as
/// many as there were regions, methods and threads after the last.
const MIN_NEW_RECORDS: usize = 1000;

#[derive(Default)]
pub struct JvmHistory {
    pub code: CodeCache,
    pub classes: Classes,
    pub thread_names: ThreadNames,
    pub library_copies: LibraryCopies,
    markers: Markers,
    /// The latest log, unless it is damaged.
    log: Option<(CodeLog, LogFile)>,
    /// The latest time that any record has told of.
    pub latest_time: u64,
    /// Since the dead were last forgotten.
    new_records: usize,
    survivors: usize,
}

/// What is known by its number outside the history, and so must stay though it has died.
#[derive(Default)]
pub struct InUse {
    pub sites: FxHashSet<Site>,
    pub methods: FxHashSet<MethodId>,
    pub threads: FxHashSet<usize>,
}

/// A code log's file.
#[derive(Clone)]
pub struct LogFile {
    pub path: PathBuf,
    /// For messages.
    pub name: String,
    /// If the JVM may still be writing it. It may then end inside a record.
    pub followed: Option<Rc<FollowedLog>>,
}

impl From<&Path> for LogFile {
    fn from(path: &Path) -> Self {
        Self { path: path.into(), name: path.file_name().unwrap_or_default().display().to_string(), followed: None }
    }
}

impl JvmHistory {
    /// A bad log gives a warning, and costs only the names that it held.
    pub fn read(files: impl Iterator<Item = impl Into<LogFile>>, warn: &mut dyn FnMut(String)) -> Self {
        let mut logs: Vec<_> = files.filter_map(|file| open(file.into(), warn)).collect();
        logs.sort_by_key(|(log, _)| log.decoder.header.time);
        let mut jvm = Self::default();
        logs.into_iter().for_each(|log| jvm.begin_log(log, warn));
        jvm
    }

    /// For a log that is later than all the others.
    pub fn append(&mut self, file: LogFile, warn: &mut dyn FnMut(String)) {
        self.catch_up(warn);
        open(file, warn).into_iter().for_each(|log| self.begin_log(log, warn));
    }

    fn begin_log(&mut self, (log, file): (CodeLog, LogFile), warn: &mut dyn FnMut(String)) {
        self.code.begin_log(log.decoder.header.time, log.decoder.machine);
        self.classes.begin_log(log.decoder.header.time);
        self.log = Some((log, file));
        self.catch_up(warn);
        if let Some((_, file)) = self.log.as_ref().filter(|(log, file)| log.is_torn() && file.followed.is_none()) {
            warn(warning(&file.name, &"ends inside a record"));
        }
    }

    /// Reads what the latest log has gained.
    pub fn catch_up(&mut self, warn: &mut dyn FnMut(String)) {
        let Some((mut log, file)) = self.log.take() else { return };
        match self.read_new(&mut log) {
            Ok(()) => {
                file.followed.iter().for_each(|it| it.read_until.set(log.decoder.offset() as u64));
                self.log = Some((log, file));
            }
            Err(error) => give_up(&file, &error, warn),
        }
    }

    /// Whether enough has come to make `forget_until` worth its time.
    pub fn has_grown(&self) -> bool {
        self.new_records >= MIN_NEW_RECORDS.max(self.survivors / 8) || self.library_copies.has_replaced()
    }

    /// Forgets the code, classes, threads and libraries that had died by then. No sample of an earlier time may follow.
    pub fn forget_until(&mut self, time: u64, mut in_use: InUse) {
        in_use.sites.extend(self.markers.sites());
        self.survivors = self.code.forget_until(time, &in_use.sites)
            + self.classes.forget_until(time, &in_use.methods)
            + self.thread_names.forget_until(time, &in_use.threads);
        self.library_copies.forget_until(time);
        self.new_records = 0;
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
        let own_time = match &body {
            Body::Thread(thread) => thread.named.end,
            Body::Pause(pause) => pause.end,
            Body::Library(LibraryRecord::Info(library)) => library.presence.seen_at,
            _ => self.code.latest_time(),
        };
        self.latest_time = self.latest_time.max(own_time);
        self.new_records += 1;
        match body {
            Body::Method(name) => self.code.add_method(name, &self.classes),
            Body::Load(load) => self.code.add_region(load, time)?,
            Body::Unload { start } => self.code.unload(start, time),
            Body::Close => self.classes.end_log(time),
            Body::Bytes { start, code } => self.code.add_bytes(start, code.len(), stored),
            Body::Class { fields } => self.latest_time = self.latest_time.max(self.classes.add(fields, stored)?),
            Body::Frame(frame) => self.code.add_frame(frame)?,
            Body::Thread(thread) => self.thread_names.add(thread),
            Body::Library(library) => self.library_copies.add(library, stored)?,
            Body::Pause(pause) => self.markers.add_pause(pause),
            Body::Compilation { start, posted } => self.markers.add_compilation(start, posted, &self.code),
            Body::Safepoints { start, offsets } => self.code.add_safepoints(start, offsets),
            Body::ClassGap { time, begins: true } => self.classes.begin_gap(time),
            Body::ClassGap { time, begins: false } => self.classes.end_gap(time),
            Body::Unknown => {}
        }
        Some(())
    }
}

fn open(file: LogFile, warn: &mut dyn FnMut(String)) -> Option<(CodeLog, LogFile)> {
    let mut log = CodeLog::open(&file.path).map_err(|error| give_up(&file, &error, warn)).ok()?;
    log.released_from = file.followed.as_ref().and_then(|it| it.released_from);
    Some((log, file))
}

fn give_up(file: &LogFile, error: &code_log::Error, warn: &mut dyn FnMut(String)) {
    // Otherwise its agent would wait for a reader for ever.
    file.followed.iter().for_each(|it| it.read_until.set(u64::MAX));
    warn(warning(&file.name, error));
}

fn warning(log: &str, what: &dyn Display) -> String {
    format!("{log} {what}, so some of that JVM's code has no names")
}
