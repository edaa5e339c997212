//! What only the code log takes, and no code event brings. No other output pays for it.
//!
//! Several logs may be open: the user's, and one for each recording. A new one is told how things stand. After that the
//! topics' events, and the polls of the watcher's thread, keep all up to date. One that is behind costs the others nothing.

pub mod classes;
pub mod continuations;
mod libraries;
pub(super) mod pauses;
pub mod threads;
mod watcher;

use crate::jvm::{Jvm, NativeThread};
use crate::output::{CodeLog, OutputId};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// The lock is never held across a call into the JVM or a wait.
static LOGS: Mutex<Vec<Arc<OpenLog>>> = Mutex::new(Vec::new());

/// A log, with what each topic remembers of it. Dropping it calls into the JVM.
struct OpenLog {
    id: OutputId,
    file: CodeLog,
    missed_classes: classes::MissedClasses,
    /// It was behind when a thread's record came.
    lacks_threads: AtomicBool,
    libraries: Mutex<libraries::Libraries>,
}

/// For a code log that has just been opened.
pub(super) fn begin(id: OutputId, file: CodeLog, jvm: &'static Jvm) {
    let (missed_classes, lacks_threads, libraries) = Default::default();
    let log = Arc::new(OpenLog { id, file, missed_classes, lacks_threads, libraries });
    let mut logs = LOGS.lock();
    let failed: Vec<_> = logs.extract_if(.., |log| log.file.has_failed()).collect();
    // The watcher ends when it finds no log, so only one that is there under the same lock proves that it goes on.
    let is_first = logs.is_empty();
    logs.push(Arc::clone(&log));
    drop((logs, failed));
    if is_first || !watcher::is_running() {
        return start_topics(jvm);
    }
    threads::list(&log);
    classes::list(jvm, &log, 0);
}

/// Before VMInit it starts nothing, and must be called again.
pub(super) fn start_topics(jvm: &'static Jvm) {
    watcher::stop();
    if !is_any_open() {
        return;
    }
    if !jvm.is_live() {
        return NativeThread::touch_current_stack();
    }
    // When that one ends, it switches the events off.
    if watcher::is_running() {
        return log::warn!("the last code log's thread has not ended, so this log will lack classes and threads");
    }
    let topics =
        [pauses::begin(), threads::begin(jvm), classes::begin(jvm), continuations::begin(jvm), libraries::begin(jvm)];
    watcher::start(jvm, topics.into_iter().flatten().collect(), is_any_open);
}

/// The chosen logs no longer wait for their recorders.
pub(super) fn begin_closing(chosen: impl Fn(OutputId) -> bool) {
    open_logs().iter().filter(|log| chosen(log.id)).for_each(|log| log.file.begin_closing());
}

/// Polls the topics for the last time for the chosen logs, which are about to close.
pub(super) fn end(chosen: impl Fn(OutputId) -> bool) {
    begin_closing(&chosen);
    let logs = open_logs();
    if logs.iter().all(|log| chosen(log.id)) {
        watcher::stop();
    } else if logs.iter().any(|log| chosen(log.id)) {
        watcher::poll_now();
    }
    let _ended: Vec<_> = LOGS.lock().extract_if(.., |log| chosen(log.id)).collect();
}

/// Those that have not failed.
fn open_logs() -> Vec<Arc<OpenLog>> {
    LOGS.lock().iter().filter(|log| !log.file.has_failed()).cloned().collect()
}

fn is_any_open() -> bool {
    !open_logs().is_empty()
}
