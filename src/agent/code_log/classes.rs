//! Logs each class's methods: those that are there at the start, each one as it is prepared, and each redefinition.

use super::watcher::Topic;
use crate::jvm::{self, Class, ClassReader, Jvm, WeakClass};
use crate::logging::warn_once;
use parking_lot::Mutex;
use std::sync::OnceLock;
use wire::os::clock::monotonic_nanos;

/// It bounds memory while the log is behind.
const MAX_MISSED: usize = 100_000;

static READER: OnceLock<ClassReader> = OnceLock::new();
/// The classes that could not be logged, each with the time from which it is missing. `None` while no log is open.
static MISSED: Mutex<Option<Vec<(WeakClass, u64)>>> = Mutex::new(None);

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
    *MISSED.lock() = Some(Vec::new());
    jvm.observe_redefinitions(redefining).map_err(|cause| warn(&cause)).ok()?;
    jvm.listen_to_classes().map_err(|cause| warn(&cause)).ok()?;
    jvm.for_each_class(|class| {
        if class.is_prepared() {
            log(reader, class, 0);
        }
    });
    Some(Box::new(classes))
}

/// ClassPrepare.
pub fn prepared(class: Class) {
    READER.get().inspect(|reader| log(reader, class, monotonic_nanos()));
}

/// It runs even while no log is open, since one may open before the redefinition ends.
fn redefining<'a>(classes: Vec<Class<'a>>) -> Box<dyn FnOnce() + 'a> {
    let (began, pause) = (monotonic_nanos(), READER.get().map(|reader| (reader, reader.pause(&classes))));
    Box::new(move || {
        let Some((reader, pause)) = pause else { return };
        drop(pause);
        if MISSED.lock().is_some() {
            classes.into_iter().for_each(|class| log(reader, class, began));
        }
    })
}

impl Topic for Classes {
    fn poll(&mut self, _is_last: bool) {
        let mut missed = MISSED.lock().as_mut().map(std::mem::take).unwrap_or_default();
        let is_done = |(class, since): &mut (WeakClass, u64)| {
            class.with(self.jvm, |class| try_to_log(self.reader, class, *since)) != Some(false)
        };
        while missed.pop_if(is_done).is_some() {}
        if let Some(later) = MISSED.lock().as_mut() {
            later.append(&mut missed);
        }
    }
}

impl Drop for Classes {
    fn drop(&mut self) {
        self.jvm.stop_listening_to_classes();
        let _missed = MISSED.lock().take();
    }
}

fn log(reader: &ClassReader, class: Class, since: u64) {
    if !try_to_log(reader, class, since) {
        keep_for_later(class, since).unwrap_or_else(|cause| {
            warn_once!("cannot log a class ({cause}), so its interpreted frames have no names");
        });
    }
}

fn keep_for_later(class: Class, since: u64) -> Result<(), &'static str> {
    // It is declared first, so that it is dropped after the lock is free again.
    let weak = class.downgrade();
    let mut missed = MISSED.lock();
    match missed.as_mut() {
        None => (),
        Some(missed) if missed.len() >= MAX_MISSED => return Err("the code log is far behind"),
        Some(missed) => missed.push((weak.ok_or("the JVM gave no reference to it")?, since)),
    }
    Ok(())
}

/// False if it is worth another try: the thread's stack was nearly full, or the log is behind.
fn try_to_log(reader: &ClassReader, class: Class, since: u64) -> bool {
    let written = reader
        .describe(class, since, |class| class.methods.is_empty() || super::write(|out, time| class.encode(out, time)));
    written.map_err(jvm::Error::report).unwrap_or(true)
}
