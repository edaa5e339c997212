//! Logs each class's methods: those that are there at the start, each one as it is prepared, and each redefinition.

use super::watcher::Topic;
use super::{OpenLog, open_logs};
use crate::jvm::{self, Class, ClassReader, Jvm, WeakClass};
use crate::logging::warn_once;
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use wire::format::codelog::encode_class_gap;
use wire::os::clock::monotonic_nanos;

/// It bounds memory while classes cannot be read.
const MAX_MISSED: usize = 100_000;

static READER: OnceLock<ClassReader> = OnceLock::new();
static IS_LISTENING: AtomicBool = AtomicBool::new(false);

/// What one log lacks.
#[derive(Default)]
pub(super) struct MissedClasses {
    /// Those that could not be read, each with the time from which it is missing.
    unread: Mutex<Vec<(WeakClass, u64)>>,
    /// It has refused one for being behind, and has said so. It gets them all again when it has caught up.
    has_gap: Mutex<bool>,
}

struct Classes {
    jvm: &'static Jvm,
    reader: &'static ClassReader,
}

pub(super) fn begin(jvm: &'static Jvm) -> Option<Box<dyn Topic>> {
    let warn = |cause: &dyn std::fmt::Display| {
        warn_once!("cannot list this JVM's methods ({cause}), so interpreted frames have no names");
    };
    let reader = match READER.get() {
        Some(reader) => reader,
        None => ClassReader::new(jvm).map(|new| READER.get_or_init(|| new)).map_err(|cause| warn(&cause)).ok()?,
    };
    let classes = Classes { jvm, reader };
    IS_LISTENING.store(true, SeqCst);
    jvm.observe_redefinitions(redefining).map_err(|cause| warn(&cause)).ok()?;
    jvm.listen_to_classes().map_err(|cause| warn(&cause)).ok()?;
    open_logs().iter().for_each(|log| list(jvm, log, 0));
    Some(Box::new(classes))
}

/// Gives a log the classes that are there. `since` is 0 for a new one.
pub(super) fn list(jvm: &Jvm, log: &OpenLog, since: u64) {
    let Some(reader) = READER.get().filter(|_| IS_LISTENING.load(SeqCst)) else { return };
    jvm.for_each_class(|class| {
        if class.is_prepared() {
            log_in(log, reader, class, since);
        }
    });
}

/// ClassPrepare.
pub fn prepared(class: Class) {
    READER.get().inspect(|reader| log_in_all(reader, class, monotonic_nanos()));
}

/// It runs even while no log is open, since one may open before the redefinition ends.
fn redefining<'a>(classes: Vec<Class<'a>>) -> Box<dyn FnOnce() + 'a> {
    let (began, pause) = (monotonic_nanos(), READER.get().map(|reader| (reader, reader.pause(&classes))));
    Box::new(move || {
        let Some((reader, pause)) = pause else { return };
        drop(pause);
        if IS_LISTENING.load(SeqCst) {
            classes.into_iter().for_each(|class| log_in_all(reader, class, began));
        }
    })
}

impl Topic for Classes {
    fn poll(&mut self, _is_last: bool) {
        for log in open_logs() {
            let mut missed = std::mem::take(&mut *log.missed_classes.unread.lock());
            let is_done = |(class, since): &mut (WeakClass, u64)| {
                class.with(self.jvm, |class| try_to_log(&log, self.reader, class, *since)) != Some(false)
            };
            while missed.pop_if(is_done).is_some() {}
            log.missed_classes.unread.lock().append(&mut missed);
            close_gap(self.jvm, &log);
        }
    }
}

impl Drop for Classes {
    fn drop(&mut self) {
        self.jvm.stop_listening_to_classes();
        IS_LISTENING.store(false, SeqCst);
    }
}

fn log_in_all(reader: &ClassReader, class: Class, since: u64) {
    open_logs().iter().for_each(|log| log_in(log, reader, class, since));
}

fn log_in(log: &OpenLog, reader: &ClassReader, class: Class, since: u64) {
    if !try_to_log(log, reader, class, since) {
        keep_for_later(log, class, since).unwrap_or_else(|cause| {
            warn_once!("cannot log a class ({cause}), so its interpreted frames have no names");
        });
    }
}

fn keep_for_later(log: &OpenLog, class: Class, since: u64) -> Result<(), &'static str> {
    // It is declared first, so that it is dropped after the lock is free again.
    let weak = class.downgrade();
    let mut missed = log.missed_classes.unread.lock();
    if missed.len() >= MAX_MISSED {
        return Err("too many wait already");
    }
    missed.push((weak.ok_or("the JVM gave no reference to it")?, since));
    Ok(())
}

/// False if it is worth another try: the thread's stack was nearly full, or the class is being redefined.
fn try_to_log(log: &OpenLog, reader: &ClassReader, class: Class, since: u64) -> bool {
    let written = reader.describe(class, since, |class| {
        if !class.methods.is_empty() && !log.file.write(|out, time| class.encode(out, time)) {
            open_gap(log, since);
        }
        true
    });
    written.map_err(jvm::Error::report).unwrap_or(true)
}

fn open_gap(log: &OpenLog, since: u64) {
    let mut has_gap = log.missed_classes.has_gap.lock();
    if !std::mem::replace(&mut *has_gap, true) {
        log.file.write_always(|out, time| encode_class_gap(out, time, since, true));
    }
}

fn close_gap(jvm: &Jvm, log: &OpenLog) {
    if log.file.backlog().is_some() && std::mem::take(&mut *log.missed_classes.has_gap.lock()) {
        let now = monotonic_nanos();
        list(jvm, log, now);
        let has_gap = log.missed_classes.has_gap.lock();
        if !*has_gap {
            log.file.write_always(|out, time| encode_class_gap(out, time, now, false));
        }
    }
}
