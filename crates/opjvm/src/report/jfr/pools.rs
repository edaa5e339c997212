//! The constants that events refer to by number. 0 is null, and equal constants of several profiles get one number.

use super::bytes::Bytes;
use super::types::Type;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::collections::BTreeMap;

const RECORD_TYPE: u64 = 1;
/// Linux gives no thread an id above this.
const MAX_TID: u64 = 1 << 22;

/// async-profiler's converter knows these by their numbers, which count from 0.
#[derive(Clone, Copy)]
pub enum FrameType {
    Interpreted,
    Compiled,
    Inlined,
    Native,
    Jvm,
    Kernel,
    C1,
}

const FRAME_TYPES: [&str; 7] = ["Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"];

#[derive(Default)]
pub struct Pools {
    /// Each constant's number is one more than its place.
    encoded: BTreeMap<Type, IndexSet<Bytes, FxBuildHasher>>,
    /// With their numbers.
    threads: IndexMap<Bytes, u64, FxBuildHasher>,
    tids: FxHashSet<u32>,
    /// Roughly the bytes of all.
    pub size: usize,
}

impl Pools {
    pub fn constant(&mut self, of: Type, fields: Bytes) -> u64 {
        let length = fields.0.len();
        let (index, is_new) = self.encoded.entry(of).or_default().insert_full(fields);
        self.size += usize::from(is_new) * (length + 4);
        index as u64 + 1
    }

    /// For a type whose only field is a string.
    pub fn text(&mut self, of: Type, text: &str) -> u64 {
        let mut fields = Bytes::default();
        fields.string(text);
        self.constant(of, fields)
    }

    /// Java's id of the thread is not recorded. Readers tell threads apart by it, so it is the kernel's too.
    pub fn thread(&mut self, tid: u32, kernel_name: &str, name: &str) -> u64 {
        let mut fields = Bytes::default();
        fields.string(kernel_name).numbers(&[tid.into()]).string(name).numbers(&[tid.into()]);
        let spare = MAX_TID + 1 + self.threads.len() as u64;
        // async-profiler's converter shows the number as the thread's id, so that goes to the thread's first name.
        let is_usable = (1..=MAX_TID).contains(&tid.into());
        *self
            .threads
            .entry(fields)
            .or_insert_with(|| if is_usable && self.tids.insert(tid) { tid.into() } else { spare })
    }

    /// `name` is the JVM's, such as `java/lang/String` or `[J`.
    pub fn class(&mut self, name: &str) -> u64 {
        let package = name.trim_start_matches('[').strip_prefix('L').filter(|_| name.starts_with('['));
        let package = package.unwrap_or(name).rsplit_once('/').map_or(0, |(package, _)| {
            let name = self.text(Type::Symbol, package);
            self.constant(Type::Package, Bytes::of(&[name]))
        });
        let (loader, name, modifiers) = (0, self.text(Type::Symbol, name), 0);
        self.constant(Type::Class, Bytes::of(&[loader, name, package, modifiers]))
    }

    pub fn method(&mut self, class: &str, name: &str, descriptor: &str) -> u64 {
        let (class, modifiers, is_hidden) = (self.class(class), 0, 0);
        let [name, descriptor] = [name, descriptor].map(|text| self.text(Type::Symbol, text));
        self.constant(Type::Method, Bytes::of(&[class, name, descriptor, modifiers, is_hidden]))
    }

    /// Without its size.
    pub fn into_record(self, time: u64) -> Bytes {
        // The JDK refuses an empty pool.
        let count = 1 + self.encoded.len() as u64 + u64::from(!self.threads.is_empty());
        let (duration, distance_to_previous, is_flush) = (0, 0, 1);
        let mut record = Bytes::of(&[RECORD_TYPE, time, duration, distance_to_previous, is_flush, count]);
        record.0.reserve(self.size);
        record.numbers(&[Type::FrameType.id(), FRAME_TYPES.len() as u64]);
        (0..).zip(FRAME_TYPES).for_each(|(id, name)| _ = record.numbers(&[id]).string(name));
        if !self.threads.is_empty() {
            record.numbers(&[Type::Thread.id(), self.threads.len() as u64]);
            self.threads.into_iter().for_each(|(fields, id)| _ = record.numbers(&[id]).append(&fields));
        }
        for (of, constants) in self.encoded {
            record.numbers(&[of.id(), constants.len() as u64]);
            (1..).zip(constants).for_each(|(id, fields)| _ = record.numbers(&[id]).append(&fields));
        }
        record
    }
}
