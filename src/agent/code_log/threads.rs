//! Logs each platform thread's name: at the log's start or the thread's, after a rename, and at its end.
//!
//! No event tells of a rename, so the polls look out for them.

use super::watcher::Topic;
use super::{OpenLog, open_logs};
use crate::jvm::{Jvm, KeptName, KeptThread, NativeThread, Thread, ThreadFields, ThreadReader};
use crate::logging::warn_once;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use wire::format::codelog::thread::Thread as ThreadRecord;
use wire::os::clock::monotonic_nanos;

/// With the process id, which costs a system call.
static FIELDS: OnceLock<(ThreadFields, u32)> = OnceLock::new();
/// By the kernel's id. `None` while no log is open, so that a late callback leaves nothing behind.
static THREADS: Mutex<Option<BTreeMap<u32, Arc<LoggedThread>>>> = Mutex::new(None);

/// Dropping it calls into the JVM, so it must not be dropped under the lock.
struct LoggedThread {
    thread: KeptThread,
    native: NativeThread,
    /// The address of HotSpot's `JavaThread`.
    java_thread: u64,
    since: u64,
    /// When its name was last seen.
    checked: AtomicU64,
    /// The name that was last logged. Only the polls take this lock, so it may be held across calls into the JVM.
    logged: Mutex<Option<KeptName>>,
}

struct Threads(&'static Jvm);

pub(super) fn begin(jvm: &'static Jvm) -> Option<Box<dyn Topic>> {
    let warn = |cause: &dyn std::fmt::Display| {
        warn_once!("cannot list this JVM's threads ({cause}), so some have only the kernel's names");
    };
    if FIELDS.get().is_none() {
        _ = FIELDS.set((ThreadFields::new(jvm).map_err(|cause| warn(&cause)).ok()?, std::process::id()));
    }
    let (threads, reader, since) = (Threads(jvm), reader()?, monotonic_nanos());
    let _stale = THREADS.lock().replace(BTreeMap::new());
    jvm.listen_to_threads().map_err(|cause| warn(&cause)).ok()?;
    let found = |thread: Thread, native: NativeThread| {
        // A thread that has started meanwhile has added itself.
        if entry(native.tid).is_none() {
            add(&reader, thread, native, since);
        }
    };
    reader.for_each(found).unwrap_or_else(|cause| warn(&cause));
    Some(Box::new(threads))
}

/// Gives one log the threads that the others have been given. Call it on a thread of the JVM's.
pub(super) fn list(log: &OpenLog) {
    let Some(reader) = reader() else { return };
    for entry in entries() {
        reader.name_if_changed(entry.thread.get(), None).inspect(|(_, name)| entry.log_in(log, name, false));
    }
}

/// ThreadStart, on that thread.
pub fn started(thread: Thread) {
    // JDK 19 and 20 post virtual threads too.
    let Some(reader) = reader().filter(|reader| reader.is_running(thread)) else { return };
    // The main thread's event comes after the listing.
    if own_entry(&reader, thread).is_none() {
        add(&reader, thread, NativeThread::current(), monotonic_nanos());
    }
}

/// ThreadEnd, on that thread.
pub fn ended(thread: Thread) {
    let Some(reader) = reader() else { return };
    if let Some(entry) = own_entry(&reader, thread) {
        forget(&entry);
        reader.name_if_changed(thread, None).inspect(|(_, name)| entry.log(name, true));
    }
}

/// The address of a thread's `JavaThread`, which is freed when it ends. Any thread may ask, also in a pause.
pub fn java_thread(tid: u32) -> Option<u64> {
    Some(THREADS.lock().as_ref()?.get(&tid)?.java_thread)
}

/// On a thread of the JVM's.
pub fn with<T>(tid: u32, work: impl FnOnce(&KeptThread) -> T) -> Option<T> {
    entry(tid).map(|entry| work(&entry.thread))
}

/// The id of the first thread whose `JavaThread` and stack pass the test.
pub fn find(test: impl Fn(u64, &Range<u64>) -> bool) -> Option<u32> {
    let all: Vec<_> = THREADS.lock().as_ref()?.values().map(|it| (it.java_thread, it.native.clone())).collect();
    all.into_iter().find(|(address, native)| test(*address, &native.stack)).map(|(_, native)| native.tid)
}

impl Topic for Threads {
    fn poll(&mut self, _is_last: bool) {
        let (Some(reader), now) = (reader(), monotonic_nanos()) else { return };
        for entry in entries() {
            let (thread, mut logged) = (entry.thread.get(), entry.logged.lock());
            // One that was ending as it was listed has no event left.
            if !reader.is_running(thread) {
                forget(&entry);
                continue;
            }
            if let Some((kept, name)) = reader.name_if_changed(thread, logged.as_ref()) {
                entry.log(&name, false);
                *logged = Some(kept);
            }
            entry.checked.fetch_max(now, Relaxed);
        }
        let logs = open_logs().into_iter().filter(|log| log.file.backlog().is_some());
        logs.filter(|log| log.lacks_threads.swap(false, Relaxed)).for_each(|log| list(&log));
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.stop_listening_to_threads();
        let _all = THREADS.lock().take();
    }
}

impl LoggedThread {
    fn log(&self, name: &str, has_ended: bool) {
        open_logs().iter().for_each(|log| self.log_in(log, name, has_ended));
    }

    fn log_in(&self, log: &OpenLog, name: &str, has_ended: bool) {
        let (pid, NativeThread { tid, stack }) = (FIELDS.get().map_or(0, |fields| fields.1), self.native.clone());
        let since = self.since.max(log.file.opened);
        let named = self.checked.load(Relaxed).max(since)..monotonic_nanos();
        let record = ThreadRecord { pid, tid, stack, since, named, has_ended, name };
        if !log.file.write(|out, time| record.encode(out, time)) {
            log.lacks_threads.store(true, Relaxed);
        }
    }
}

fn reader() -> Option<ThreadReader<'static>> {
    FIELDS.get()?.0.reader()
}

fn entries() -> Vec<Arc<LoggedThread>> {
    THREADS.lock().iter().flat_map(BTreeMap::values).cloned().collect()
}

fn entry(tid: u32) -> Option<Arc<LoggedThread>> {
    THREADS.lock().as_ref()?.get(&tid).cloned()
}

/// A native thread is a new Java thread each time that it attaches, so the id alone does not tell.
fn own_entry(reader: &ThreadReader, thread: Thread) -> Option<Arc<LoggedThread>> {
    entry(NativeThread::current_id()).filter(|entry| reader.is_same(entry.thread.get(), thread))
}

fn add(reader: &ThreadReader, thread: Thread, native: NativeThread, since: u64) {
    let Some(kept) = reader.keep(thread) else { return };
    let (logged, name) = reader.name_if_changed(thread, None).unzip();
    let (java_thread, logged) = (reader.address(thread) as u64, Mutex::new(logged));
    let new = Arc::new(LoggedThread { thread: kept, native, java_thread, since, checked: since.into(), logged });
    // It is in the table before it is logged, so that a log that opens meanwhile gets it one way or the other.
    let _replaced = THREADS.lock().as_mut().map(|all| all.insert(new.native.tid, Arc::clone(&new)));
    name.inspect(|name| new.log(name, false));
}

fn forget(entry: &Arc<LoggedThread>) {
    if let Some(all) = THREADS.lock().as_mut()
        && all.get(&entry.native.tid).is_some_and(|latest| Arc::ptr_eq(latest, entry))
    {
        all.remove(&entry.native.tid);
    }
}
