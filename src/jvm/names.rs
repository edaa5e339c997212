//! The name cache: each class under its JVMTI tag, and those of its methods that have been seen in compiled code.
//!
//! A class enters at ClassLoad, or on demand: early classes, and all that precede an attach, have no such event.
//! Methods always enter on demand, since listing a class's methods makes the JVM keep a jmethodID for each.

use super::metadata::{Class, MethodId};
use super::raw_jni::Jni;
use super::{Error, Jvm};
use crate::code::text::{class_of_signature, source_path};
use crate::code::{InlineFunctions, Method, MethodKey, SourceMap};
use dashmap::DashMap;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

/// Above this many classes ClassLoad adds no more. Most never have a method compiled, and on JDK 8
/// 30,000 tags add 3 ms to every young collection.
const MAX_CLASSES_AT_LOAD: i64 = 1024;

/// Fixed, because DashMap's default reads cgroup files at every JVM's start. Few shards also stay in the CPU's cache.
const SHARDS: usize = 4;

struct ClassEntry {
    name: Arc<str>,
    definition: Option<Definition>,
}

/// What a redefinition can change. The jmethodIDs stay the same, so only the count shows that one has happened.
struct Definition {
    redefinitions: i32,
    source: Source,
    /// The cached methods, to be removed with the class.
    methods: Vec<MethodKey>,
}

/// What the methods of a class share.
#[derive(Clone)]
struct Source {
    path: Option<Arc<str>>,
    inline_functions: Option<Arc<InlineFunctions>>,
}

#[derive(Clone)]
struct MethodEntry {
    method: Arc<Method>,
    /// Its class's redefinition count when the method was read.
    redefinitions: i32,
}

impl MethodEntry {
    /// Identifies a class and its version. A class's methods share one allocation of its name, so that address
    /// tells it from other classes of the same name.
    fn definition(&self) -> (usize, i32) {
        (self.method.class.as_ptr() as usize, self.redefinitions)
    }
}

/// The class definitions that have been found current during one event, so that the JVM is asked once for each.
#[derive(Default)]
pub(super) struct CheckedClasses(Vec<(usize, i32)>);

impl CheckedClasses {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[derive(Default)]
struct Counts {
    made_by_class_load: AtomicU64,
    hits: AtomicU64,
    misses: AtomicU64,
    evictions: AtomicU64,
    held: AtomicI64,
}

/// A guard of `classes` may be held while `methods` is changed, never the other way round.
pub struct NameCache {
    classes: DashMap<i64, ClassEntry, FxBuildHasher>,
    /// A map of its own, so that a hit does not need GetTag, the slowest of the JVMTI calls here.
    methods: DashMap<MethodKey, MethodEntry, FxBuildHasher>,
    last_tag: AtomicI64,
    /// ObjectFree may come from inside a collection, where it should do no more than note the tag.
    freed: Mutex<Vec<i64>>,
    any_freed: AtomicBool,
    counts: Counts,
}

impl NameCache {
    pub fn new() -> Self {
        Self {
            classes: DashMap::with_hasher_and_shard_amount(FxBuildHasher, SHARDS),
            methods: DashMap::with_hasher_and_shard_amount(FxBuildHasher, SHARDS),
            last_tag: AtomicI64::new(0),
            freed: Mutex::default(),
            any_freed: AtomicBool::new(false),
            counts: Counts::default(),
        }
    }

    pub fn class_loaded(&self, class: Class) -> Result<(), Error> {
        // The event repeats for each loader that asks for the class.
        if self.counts.held.load(Relaxed) < MAX_CLASSES_AT_LOAD && class.tag()? == 0 {
            self.add_class(class, 0)?;
            self.counts.made_by_class_load.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    pub fn class_freed(&self, tag: i64) {
        let mut freed = self.freed.lock();
        freed.push(tag);
        self.any_freed.store(true, Relaxed);
    }

    /// Removes the unloaded classes, and returns their methods.
    pub fn evict_freed(&self) -> FxHashSet<MethodKey> {
        let mut methods = FxHashSet::default();
        if !self.any_freed.load(Relaxed) {
            return methods;
        }
        self.any_freed.store(false, Relaxed);
        let freed = std::mem::take(&mut *self.freed.lock());
        for (_, class) in freed.iter().filter_map(|tag| self.classes.remove(tag)) {
            methods.extend(class.definition.iter().flat_map(|definition| &definition.methods));
            self.forget(class.definition);
            self.counts.evictions.fetch_add(1, Relaxed);
            self.counts.held.fetch_sub(1, Relaxed);
        }
        methods
    }

    /// For when the events are off, and unloads would go unseen. Classes keep their tags, and re-enter under them.
    pub fn clear(&self) {
        self.classes.clear();
        self.classes.shrink_to_fit();
        self.methods.clear();
        self.methods.shrink_to_fit();
        self.counts.held.store(0, Relaxed);
    }

    pub(super) fn method(
        &self,
        jvm: &Jvm,
        jni: Jni,
        id: MethodId,
        checked: &mut CheckedClasses,
    ) -> Result<Arc<Method>, Error> {
        let hit = |known: MethodEntry| {
            self.counts.hits.fetch_add(1, Relaxed);
            Ok(known.method)
        };
        let mut known = self.methods.get(&id.key()).map(|known| known.clone());
        if let Some(known) = known.take_if(|known| checked.0.contains(&known.definition())) {
            return hit(known);
        }
        id.with_class(jvm, jni, |class| {
            // Read first: if a redefinition overtakes what follows, the next look-up sees another count.
            let redefinitions = class.redefinitions(jni);
            if let Some(known) = known.filter(|known| Some(known.redefinitions) == redefinitions) {
                checked.0.push(known.definition());
                return hit(known);
            }
            self.counts.misses.fetch_add(1, Relaxed);
            self.add_method(jvm, id, class, redefinitions)
        })
    }

    fn add_method(
        &self,
        jvm: &Jvm,
        id: MethodId,
        class: Class,
        redefinitions: Option<i32>,
    ) -> Result<Arc<Method>, Error> {
        let tag = class.tag()?;
        let (name, source) = self.classes.get(&tag).map_or((None, None), |entry| {
            let current = entry.definition.as_ref().filter(|known| Some(known.redefinitions) == redefinitions);
            (Some(entry.name.clone()), current.map(|definition| definition.source.clone()))
        });
        let (tag, name) = name.map_or_else(|| self.add_class(class, tag), |name| Ok((tag, name)))?;
        let source = source.map_or_else(|| read_source(class, &name), Ok)?;
        let method = Arc::new(read_method(jvm, id, name, source)?);
        redefinitions.inspect(|&count| self.remember(tag, count, &method));
        Ok(method)
    }

    fn add_class(&self, class: Class, mut tag: i64) -> Result<(i64, Arc<str>), Error> {
        let name: Arc<str> = class_of_signature(&class.signature()?.read()).into();
        if tag == 0 {
            tag = self.last_tag.fetch_add(1, Relaxed) + 1;
            class.set_tag(tag)?;
        }
        self.classes.entry(tag).or_insert_with(|| {
            self.counts.held.fetch_add(1, Relaxed);
            ClassEntry { name: name.clone(), definition: None }
        });
        Ok((tag, name))
    }

    fn remember(&self, tag: i64, redefinitions: i32, method: &Arc<Method>) {
        if let Some(mut class) = self.classes.get_mut(&tag) {
            self.forget(class.definition.take_if(|known| known.redefinitions != redefinitions));
            let source = || Source { path: method.source.clone(), inline_functions: method.inline_functions.clone() };
            let fresh = || Definition { redefinitions, source: source(), methods: Vec::new() };
            class.definition.get_or_insert_with(fresh).methods.push(method.key);
            self.methods.insert(method.key, MethodEntry { method: Arc::clone(method), redefinitions });
        }
    }

    fn forget(&self, definition: Option<Definition>) {
        for key in definition.into_iter().flat_map(|definition| definition.methods) {
            self.methods.remove(&key);
        }
    }
}

fn read_source(class: Class, name: &str) -> Result<Source, Error> {
    let path = class.source_file()?.and_then(|file| source_path(name, &file.read()));
    let map = path.as_ref().and_then(|path| SourceMap::parse(&class.source_map(path)?));
    let path = map.as_ref().and_then(SourceMap::own_path).or(path.as_deref()).map(Arc::from);
    Ok(Source { path, inline_functions: map.map(|map| Arc::new(InlineFunctions::new(map))) })
}

fn read_method(jvm: &Jvm, id: MethodId, class: Arc<str>, source: Source) -> Result<Method, Error> {
    let (name, descriptor) = id.name_and_descriptor(jvm)?;
    let (name, descriptor) = (name.read().into(), descriptor.read().into());
    let Source { path: source, inline_functions } = source;
    Ok(Method { key: id.key(), class, name, descriptor, source, lines: id.line_numbers(jvm)?, inline_functions })
}

impl fmt::Display for NameCache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Counts { made_by_class_load: made, hits, misses, evictions, held: _ } = &self.counts;
        let held = self.classes.len();
        write!(out, "{made:?} entries made by ClassLoad, {hits:?} hits, {misses:?} misses, {evictions:?} evictions, ")?;
        write!(out, "{held} classes held")
    }
}
