//! The name cache: each class under its JVMTI tag, with those of its methods that have been seen in compiled code.
//!
//! A class enters at ClassLoad, or on demand: early classes, and all that precede an attach, have no such event.
//! Methods always enter on demand, since listing a class's methods makes the JVM keep a jmethodID for each.

use super::mirror::{Class, MethodId};
use super::{Error, Jvm};
use crate::code::text::{class_of_signature, source_path};
use crate::code::{Method, MethodKey};
use dashmap::DashMap;
use jni::Env;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

/// Above this many classes ClassLoad adds no more: on JDK 8, 30,000 tags add 3 ms to every young collection.
const MOST_CLASSES_AT_LOAD: i64 = 4096;

struct ClassEntry {
    name: Arc<str>,
    definition: Option<Definition>,
}

/// What a redefinition can change. It keeps the jmethodIDs, so they alone cannot tell.
struct Definition {
    redefinitions: i32,
    source: Option<Arc<str>>,
    methods: FxHashMap<MethodKey, Arc<Method>>,
}

#[derive(Default)]
struct Counts {
    made_by_class_load: AtomicU64,
    hits: AtomicU64,
    misses: AtomicU64,
    evictions: AtomicU64,
    held: AtomicI64,
}

pub struct NameCache {
    classes: DashMap<i64, ClassEntry, FxBuildHasher>,
    last_tag: AtomicI64,
    /// ObjectFree may come from inside a collection, where it should do no more than note the tag.
    freed: Mutex<Vec<i64>>,
    counts: Counts,
}

impl NameCache {
    pub fn new() -> Self {
        // A fixed number of shards: the default reads cgroup files to count processors, at every JVM's start.
        let classes = DashMap::with_hasher_and_shard_amount(FxBuildHasher, 16);
        Self { classes, last_tag: AtomicI64::new(0), freed: Mutex::default(), counts: Counts::default() }
    }

    pub fn class_loaded(&self, class: Class) -> Result<(), Error> {
        // The event repeats for each loader that asks for the class.
        if self.counts.held.load(Relaxed) < MOST_CLASSES_AT_LOAD && class.tag()? == 0 {
            self.add_class(class, 0)?;
            self.counts.made_by_class_load.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    pub fn class_freed(&self, tag: i64) {
        self.freed.lock().push(tag);
    }

    /// Returns the methods that left with the classes.
    pub fn evict_freed(&self) -> FxHashSet<MethodKey> {
        let freed = std::mem::take(&mut *self.freed.lock());
        let mut methods = FxHashSet::default();
        for (_, class) in freed.iter().filter_map(|tag| self.classes.remove(tag)) {
            methods.extend(class.definition.into_iter().flat_map(|definition| definition.methods.into_keys()));
            self.counts.evictions.fetch_add(1, Relaxed);
            self.counts.held.fetch_sub(1, Relaxed);
        }
        methods
    }

    /// For when the events are off, and unloads would go unseen. Classes keep their tags, and re-enter under them.
    pub fn clear(&self) {
        self.classes.clear();
        self.classes.shrink_to_fit();
        self.counts.held.store(0, Relaxed);
    }

    pub(super) fn method(&self, jvm: &Jvm, jni: &mut Env, id: MethodId) -> Result<Arc<Method>, Error> {
        id.with_class(jvm, jni, |class, jni| {
            // Read first: if a redefinition overtakes what follows, the next look-up sees another count.
            let redefinitions = class.redefinitions(jni);
            let tag = class.tag()?;
            let (mut name, mut source) = (None, None);
            if let Some(entry) = self.classes.get(&tag) {
                let current = entry.definition.as_ref().filter(|known| Some(known.redefinitions) == redefinitions);
                if let Some(method) = current.and_then(|definition| definition.methods.get(&id.key())) {
                    self.counts.hits.fetch_add(1, Relaxed);
                    return Ok(Arc::clone(method));
                }
                (name, source) = (Some(entry.name.clone()), current.map(|definition| definition.source.clone()));
            }
            self.counts.misses.fetch_add(1, Relaxed);
            let (tag, name) = name.map_or_else(|| self.add_class(class, tag), |name| Ok((tag, name)))?;
            let source = source.map_or_else(|| read_source(class, &name), Ok)?;
            let method = Arc::new(read_method(jvm, id, name, source)?);
            redefinitions.inspect(|&count| self.remember(tag, count, &method));
            Ok(method)
        })
    }

    fn add_class(&self, class: Class, mut tag: i64) -> Result<(i64, Arc<str>), Error> {
        let name: Arc<str> = class_of_signature(&class.signature()?.read()).into();
        if tag == 0 {
            tag = self.last_tag.fetch_add(1, Relaxed) + 1;
            class.set_tag(tag)?;
        }
        if self.classes.insert(tag, ClassEntry { name: name.clone(), definition: None }).is_none() {
            self.counts.held.fetch_add(1, Relaxed);
        }
        Ok((tag, name))
    }

    fn remember(&self, tag: i64, redefinitions: i32, method: &Arc<Method>) {
        if let Some(mut entry) = self.classes.get_mut(&tag) {
            entry.definition.take_if(|known| known.redefinitions != redefinitions);
            let fresh = || Definition { redefinitions, source: method.source.clone(), methods: FxHashMap::default() };
            entry.definition.get_or_insert_with(fresh).methods.insert(method.key, Arc::clone(method));
        }
    }
}

fn read_source(class: Class, name: &str) -> Result<Option<Arc<str>>, Error> {
    Ok(class.source_file()?.and_then(|file| source_path(name, &file.read())).map(Arc::from))
}

fn read_method(jvm: &Jvm, id: MethodId, class: Arc<str>, source: Option<Arc<str>>) -> Result<Method, Error> {
    let (name, descriptor) = id.name_and_descriptor(jvm)?;
    let (name, descriptor) = (name.read().into(), descriptor.read().into());
    Ok(Method { key: id.key(), class, name, descriptor, source, lines: id.line_numbers(jvm)? })
}

impl fmt::Display for NameCache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Counts { made_by_class_load: made, hits, misses, evictions, held: _ } = &self.counts;
        let held = self.classes.len();
        write!(out, "{made:?} entries made by ClassLoad, {hits:?} hits, {misses:?} misses, {evictions:?} evictions, ")?;
        write!(out, "{held} classes held")
    }
}
