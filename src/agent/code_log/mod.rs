//! What only the code log takes, and no code event brings. No other output pays for it.
//!
//! Each topic logs how things stand when it begins. After that its events, and the polls of the watcher's thread, keep
//! the log up to date.

pub mod classes;
pub mod continuations;
mod libraries;
pub(super) mod pauses;
pub mod threads;
mod watcher;

use super::state::OUTPUTS;
use crate::jvm::{Jvm, NativeThread};
use crate::output::{CodeLog, Kind};
use parking_lot::Mutex;

/// The log that was opened last. The lock is never held across a call into the JVM or a wait.
static LOG: Mutex<Option<CodeLog>> = Mutex::new(None);

/// For a code log that has just been opened.
pub(super) fn begin(log: CodeLog, jvm: &'static Jvm) {
    *LOG.lock() = Some(log);
    start_topics(jvm);
}

/// Before VMInit it starts nothing, and must be called again.
pub(super) fn start_topics(jvm: &'static Jvm) {
    watcher::stop();
    if !is_open() {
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
    watcher::start(jvm, topics.into_iter().flatten().collect(), is_open);
}

/// Polls the topics for the last time, if the log is among the outputs that are about to close.
pub(super) fn before_closing(chosen: impl Fn(Kind) -> bool) {
    if chosen(Kind::Codelog) {
        watcher::stop();
    }
}

fn is_open() -> bool {
    OUTPUTS.lock().is_running(Kind::Codelog)
}

/// Returns whether the log took the record. One that has fallen behind takes none.
fn write(encode: impl FnOnce(&mut Vec<u8>, u64)) -> bool {
    LOG.lock().as_ref().is_some_and(|log| log.write(encode))
}

/// The bytes that wait to be written, or `None` unless a log is working.
fn backlog() -> Option<usize> {
    LOG.lock().as_ref()?.backlog()
}
