//! The thread `opjvm-watch`, which polls the code log's topics for what no event tells.

use crate::jvm::Jvm;
use parking_lot::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;
use wire::os::clock::thread_cpu_time;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Between those, the watcher rests for so many times a poll's CPU time, as it must with many thousands of threads.
const IDLE_FACTOR: u32 = 50;
/// How long the log's closing waits for the last poll.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it switches its events off.
pub(super) trait Topic: Send {
    /// Runs on a thread that is attached to the JVM, in a frame of local references of its own. `is_last` is
    /// whether it is the last poll for any of the logs.
    fn poll(&mut self, is_last: bool);
}

/// Dropping it says that the work is done.
type Receipt = Sender<()>;

struct Watcher {
    /// It asks for a poll, and hangs up to ask for the last.
    running: Option<Sender<Receipt>>,
    ended: Receiver<()>,
}

/// Only requests, VMInit and shutdown take this lock.
static WATCHER: Mutex<Option<Watcher>> = Mutex::new(None);

pub(super) fn is_running() -> bool {
    WATCHER.lock().is_some()
}

/// The thread ends at [`stop`], or once `is_log_open` returns false.
pub(super) fn start(jvm: &'static Jvm, topics: Vec<Box<dyn Topic>>, is_log_open: fn() -> bool) {
    let ((running, stopped), (ending, ended)) = (mpsc::channel(), mpsc::channel());
    let daemon = jvm.daemon(c"opjvm-watch", move || watch(jvm, topics, &stopped, is_log_open));
    let thread = move || {
        daemon();
        drop::<Receipt>(ending);
    };
    match std::thread::Builder::new().name("opjvm-watch".into()).spawn(thread) {
        Ok(_) => *WATCHER.lock() = Some(Watcher { running: Some(running), ended }),
        Err(cause) => {
            log::warn!("cannot start a thread ({cause}), so the code log will lack later classes and threads")
        }
    }
}

/// Call it before a code log closes while another stays open.
pub(super) fn poll_now() {
    let (receipt, polled) = mpsc::channel();
    let running = WATCHER.lock().as_ref().and_then(|watcher| watcher.running.clone());
    if running.is_some_and(|running| running.send(receipt).is_ok()) {
        _ = polled.recv_timeout(STOP_TIMEOUT);
    }
}

/// Call it before the last code log closes. A watcher that does not end in time stays in its place.
pub(super) fn stop() {
    let mut watcher = WATCHER.lock();
    watcher.take_if(|watcher| {
        watcher.running = None;
        watcher.ended.recv_timeout(STOP_TIMEOUT) != Err(RecvTimeoutError::Timeout)
    });
}

fn watch(jvm: &Jvm, mut topics: Vec<Box<dyn Topic>>, stopped: &Receiver<Receipt>, is_log_open: fn() -> bool) {
    let (mut is_last, mut interval, mut last_cost) = (false, MIN_POLL_INTERVAL, Duration::ZERO);
    while !is_last && is_log_open() {
        let request = stopped.recv_timeout(interval);
        is_last = matches!(request, Err(RecvTimeoutError::Disconnected));
        let start = thread_cpu_time();
        topics.iter_mut().for_each(|topic| _ = jvm.with_local_frame(|| topic.poll(is_last || request.is_ok())));
        let cost = thread_cpu_time() - start;
        // One costly poll, as when a library is copied, says nothing about the next.
        interval = (cost.min(last_cost) * IDLE_FACTOR).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        last_cost = cost;
    }
}
