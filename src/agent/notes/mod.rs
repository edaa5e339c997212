//! What only the code log takes, and no code event brings. No other output pays for it.
//!
//! Each topic logs how things stand when it begins. After that its events, and the polls of one thread, keep the log
//! up to date.

pub mod classes;
mod libraries;
pub mod threads;

use super::state::OUTPUTS;
use crate::format::codelog::Note;
use crate::jvm::Jvm;
use crate::output::{Health, Kind};
use parking_lot::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long the log's closing waits for the last poll.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it switches its events off.
trait Topic: Send {
    /// Runs on a thread that is attached to the JVM, in a frame of local references of its own.
    fn poll(&mut self, is_last: bool);
}

/// Nothing is sent: each side hangs up.
struct Watcher {
    running: Sender<()>,
    ended: Receiver<()>,
}

/// Only requests, VMInit and shutdown take this lock.
static WATCHER: Mutex<Option<Watcher>> = Mutex::new(None);

/// For a code log that has just been opened. Before VMInit it does nothing, and must be called again.
pub(super) fn start(jvm: &'static Jvm) {
    stop();
    if !is_log_open() || !jvm.is_live() {
        return;
    }
    let topics = [threads::begin(jvm), classes::begin(jvm), libraries::begin(jvm)].into_iter().flatten().collect();
    let ((running, stopped), (ending, ended)) = (mpsc::channel(), mpsc::channel());
    let daemon = jvm.daemon(c"opjvm-watch", move || watch(jvm, topics, &stopped));
    let thread = move || {
        daemon();
        drop::<Sender<()>>(ending);
    };
    match std::thread::Builder::new().name("opjvm-watch".into()).spawn(thread) {
        Ok(_) => *WATCHER.lock() = Some(Watcher { running, ended }),
        Err(cause) => {
            log::warn!("cannot start a thread ({cause}), so the code log will lack later classes and threads")
        }
    }
}

/// Call it before the code log closes.
pub(super) fn stop() {
    let watcher = WATCHER.lock().take();
    if let Some(Watcher { running, ended }) = watcher {
        drop(running);
        _ = ended.recv_timeout(STOP_TIMEOUT);
    }
}

fn watch(jvm: &Jvm, mut topics: Vec<Box<dyn Topic>>, stopped: &Receiver<()>) {
    let mut is_last = false;
    while !is_last && is_log_open() {
        is_last = stopped.recv_timeout(POLL_INTERVAL) != Err(RecvTimeoutError::Timeout);
        topics.iter_mut().for_each(|topic| _ = jvm.with_local_frame(|| topic.poll(is_last)));
    }
}

fn is_log_open() -> bool {
    OUTPUTS.lock().health().any(|(kind, health)| kind == Kind::Codelog && health != Health::Failed)
}

/// Returns whether the log took it. One that has fallen behind does not.
pub(super) fn write(note: Note) -> bool {
    OUTPUTS.lock().note(note)
}
