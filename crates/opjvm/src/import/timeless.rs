//! Makes a code log for samples on another clock. It keeps only what was true for the whole of a JVM's life: code,
//! methods and thread names that never shared their address or id.

use super::outline::{Outline, STOP, overlaps, reused_addresses};
use crate::cancel::Cancel;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;
use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use symbolize::{AFTER_MAIN, CodeLog};
use wire::code::ClassVersion;
use wire::format::codelog::thread::Thread;
use wire::format::codelog::{self, Body, Header, Record};
use wire::os::process::descriptor_path;

/// A sample from before a log counts as taken at its opening. So by this date, every sample sees all of the log.
const END_OF_TIME: u64 = u64::MAX / 2;

/// `None` for a key that has had different values.
type Unique<K, V> = FxHashMap<K, Option<V>>;

/// From the last of a JVM's logs. The earlier ones only cast doubt. `pid` is the profiler's.
pub fn write(logs: &[Outline], pid: u32, out: &File, cancel: &mut dyn Cancel) -> io::Result<()> {
    let Some(last) = logs.last() else { return Ok(()) };
    let (mut methods, mut threads) = (Unique::default(), Unique::default());
    for log in logs {
        each_record(log, cancel, |record| match record.body {
            Body::Class { fields } => {
                class_methods(fields).for_each(|(address, identity)| note_value(&mut methods, address, identity));
            }
            Body::Thread(thread) if thread.name != AFTER_MAIN => {
                // In a container, a sample finds its thread by its stack.
                let key = if thread.pid == pid { thread.tid.into() } else { thread.stack.end };
                note_value(&mut threads, key, (thread.pid, thread.tid, thread.stack, thread.name.to_owned()));
            }
            _ => {}
        })?;
    }
    let (reused, mut loads, mut doubtful) = (reused_addresses(logs), last.loads.iter(), Vec::new());
    each_record(last, cancel, |record| {
        let is_doubtful = match record.body {
            Body::Load(_) => loads.next().is_none_or(|load| overlaps(&reused, &load.addresses)),
            Body::Class { fields } => {
                class_methods(fields).any(|(address, _)| methods.get(&address).is_none_or(Option::is_none))
            }
            Body::Unload { .. } | Body::Close | Body::Thread(_) => true,
            // A marker's time would mean nothing on the samples' clock.
            Body::Pause(_) | Body::Compilation { .. } | Body::ClassGap { .. } => true,
            Body::Method(_) | Body::Bytes { .. } | Body::Frame(_) | Body::Safepoints { .. } => false,
            Body::Library(_) | Body::Unknown => false,
        };
        doubtful.extend(is_doubtful.then_some(record.offset as u64));
    })?;
    last.copy_to(out, cancel)?;
    doubtful.into_iter().try_for_each(|offset| {
        cancel.check().map_err(io::Error::other)?;
        out.write_all_at(&codelog::SKIP_MARK, offset)
    })?;
    let mut header = Vec::new();
    codelog::encode_header(&mut header, Header { time: END_OF_TIME, ..last.header });
    out.write_all_at(&header, 0)?;
    out.write_all_at(&lifelong_threads(threads.into_values().flatten()), last.length)
}

fn lifelong_threads(threads: impl Iterator<Item = (u32, u32, Range<u64>, String)>) -> Vec<u8> {
    let mut records = Vec::new();
    for (pid, tid, stack, name) in threads {
        let thread = Thread { pid, tid, stack, since: 0, named: 0..0, has_ended: false, name: &name };
        thread.encode(&mut records, END_OF_TIME);
    }
    records
}

/// What the log has gained since it was outlined is left out.
fn each_record(log: &Outline, cancel: &mut dyn Cancel, mut each: impl FnMut(Record)) -> io::Result<()> {
    let mut reader = CodeLog::open(&descriptor_path(&log.file)).map_err(io::Error::other)?;
    let read = reader.read_new(|record, _| {
        cancel.check().map_err(|_| STOP)?;
        if (record.offset as u64) < log.length {
            each(record);
        }
        Ok(())
    });
    read.map_err(io::Error::other)
}

/// The address of each, and what tells it from another method there.
fn class_methods(fields: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    ClassVersion::decode(fields).into_iter().flat_map(|class| {
        class.methods.into_iter().map(move |it| {
            (it.address, FxBuildHasher.hash_one((class.name, &it.name, &it.descriptor, it.bytecodes.start, &it.lines)))
        })
    })
}

fn note_value<K: Eq + Hash, V: PartialEq>(known: &mut Unique<K, V>, key: K, value: V) {
    match known.entry(key) {
        Entry::Vacant(entry) => _ = entry.insert(Some(value)),
        Entry::Occupied(mut entry) => _ = entry.get_mut().take_if(|known| *known != value),
    }
}
