//! Logs each class's methods: those that are there at the start, each one as it is prepared, and each redefinition.

use super::Topic;
use crate::jvm::{self, Class, ClassReader, Jvm, Klass, WeakClass};
use crate::logging::warn_once;
use crate::os::clock::monotonic_nanos;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

const SECOND: u64 = 1_000_000_000;
/// A redefinition that has changed nothing after this long has failed.
const REDEFINITION_TIMEOUT: u64 = 300 * SECOND;
/// Listing all classes again is costly, so misses that keep coming are made up for only this often.
const RELIST_INTERVAL: u64 = 10 * SECOND;
const NO_MISS: u64 = u64::MAX;

static READER: OnceLock<ClassReader> = OnceLock::new();
/// By the address of the class. No event follows a redefinition, so the polls look out for its end.
static REDEFINITIONS: Mutex<BTreeMap<usize, Redefinition>> = Mutex::new(BTreeMap::new());
/// The earliest time from which a class is missing in the log.
static MISSED_SINCE: AtomicU64 = AtomicU64::new(NO_MISS);

/// Dropping it calls into the JVM.
#[derive(Clone)]
struct Redefinition {
    class: Arc<WeakClass>,
    began: u64,
    old_version: usize,
}

struct Classes {
    jvm: &'static Jvm,
    reader: &'static ClassReader,
    relisted: u64,
}

pub(super) fn begin(jvm: &'static Jvm) -> Option<Box<dyn Topic>> {
    let warn = |cause: &dyn std::fmt::Display| {
        warn_once!("cannot list this JVM's methods ({cause}), so interpreted frames have no names");
    };
    let reader = match READER.get() {
        Some(reader) => reader,
        None => ClassReader::new(jvm).map(|new| READER.get_or_init(|| new)).map_err(|cause| warn(&cause)).ok()?,
    };
    let classes = Classes { jvm, reader, relisted: 0 };
    jvm.listen_to_classes().map_err(|cause| warn(&cause)).ok()?;
    MISSED_SINCE.store(NO_MISS, Relaxed);
    classes.log_all(0);
    Some(Box::new(classes))
}

/// ClassPrepare.
pub fn prepared(class: Class) {
    READER.get().inspect(|reader| log_class(reader, class, monotonic_nanos()));
}

/// ClassFileLoadHook, for a class that is about to be redefined or retransformed.
pub fn redefining(class: Class) {
    let (Some(reader), began) = (READER.get(), monotonic_nanos()) else { return };
    reader.wait_for_readers();
    let (Some(klass), Some(weak)) = (reader.klass(class), WeakClass::of(class)) else { return note_miss(began) };
    let new = Redefinition { class: Arc::new(weak), began, old_version: reader.version(klass) };
    let earlier = REDEFINITIONS.lock().insert(klass.address(), new);
    earlier.inspect(|earlier| _ = earlier.log_if_done(reader, class, klass));
}

impl Redefinition {
    fn log_if_done(&self, reader: &ClassReader, class: Class, klass: Klass) -> bool {
        let is_done = reader.version(klass) != self.old_version;
        if is_done {
            log_klass(reader, class, klass, self.began);
        }
        is_done
    }
}

impl Classes {
    fn log_all(&self, since: u64) {
        self.jvm.for_each_prepared_class(|class| log_class(self.reader, class, since));
    }

    fn log_redefined(&self, now: u64) {
        let redefinitions = REDEFINITIONS.lock().clone();
        for (address, redefinition) in redefinitions {
            let is_done = redefinition.class.with(self.jvm, |class| {
                self.reader.klass(class).is_some_and(|klass| redefinition.log_if_done(self.reader, class, klass))
            });
            if is_done != Some(false) || now > redefinition.began + REDEFINITION_TIMEOUT {
                // The copy keeps the reference until the lock is free again.
                let mut all = REDEFINITIONS.lock();
                if all.get(&address).is_some_and(|latest| Arc::ptr_eq(&latest.class, &redefinition.class)) {
                    all.remove(&address);
                }
            }
        }
    }
}

impl Topic for Classes {
    fn poll(&mut self, is_last: bool) {
        let now = monotonic_nanos();
        self.log_redefined(now);
        if MISSED_SINCE.load(Relaxed) != NO_MISS && (is_last || now > self.relisted + RELIST_INTERVAL) {
            self.relisted = now;
            self.log_all(MISSED_SINCE.swap(NO_MISS, Relaxed));
        }
    }
}

impl Drop for Classes {
    fn drop(&mut self) {
        self.jvm.stop_listening_to_classes();
        let _unfinished = std::mem::take(&mut *REDEFINITIONS.lock());
    }
}

fn log_class(reader: &ClassReader, class: Class, since: u64) {
    reader.klass(class).map_or_else(|| note_miss(since), |klass| log_klass(reader, class, klass, since));
}

fn log_klass(reader: &ClassReader, class: Class, klass: Klass, since: u64) {
    let written = reader.describe(class, klass, since, |class| {
        class.methods.is_empty() || super::write(class.encode(&mut Vec::with_capacity(128 * class.methods.len())))
    });
    if written.map_err(jvm::Error::report) == Ok(false) {
        note_miss(since);
    }
}

fn note_miss(since: u64) {
    MISSED_SINCE.fetch_min(since, Relaxed);
}
