//! Lists a JVM's virtual threads, and copies the frames of one that is on no carrier.

use super::objects::{Elements, Field, Getter, Object, constant, this_thread};
use super::raw_jni::{Global, Jni};
use super::vm_structs::UnknownLayout;
use super::{Continuations, Jvm};
use crate::os::own_memory::OwnMemory;
use std::collections::VecDeque;
use std::ffi::CStr;
use wire::format::samples::ParkedState;

const CLASS: &CStr = c"java/lang/VirtualThread";
const CONTAINER: &CStr = c"jdk/internal/vm/ThreadContainer";
const STREAM: &CStr = c"()Ljava/util/stream/Stream;";
const CHUNK: &CStr = c"Ljdk/internal/vm/StackChunk;";
const MAX_FOUND: usize = 16;
/// The constants for the states in which it has frames but no carrier. Each JDK has some of them.
const STATES: [(ParkedState, &[&CStr]); 3] = [
    (ParkedState::Parked, &[c"PARKED", c"TIMED_PARKED", c"WAIT", c"TIMED_WAIT"]),
    (ParkedState::Blocked, &[c"BLOCKED"]),
    (ParkedState::Runnable, &[c"RUNNABLE", c"UNPARKED", c"YIELDED", c"UNBLOCKED"]),
];

/// For use on the thread that has made it.
pub struct VirtualThreads {
    jni: Jni,
    continuations: &'static Continuations,
    root: Global,
    threads: Getter,
    children: Getter,
    to_array: Getter,
    id: Field,
    state: Field,
    states: Vec<(i64, ParkedState)>,
    carrier: Field,
    continuation: Field,
    tail: Field,
    parent: Field,
    /// The last that were found by their ids, since a search lists all.
    found: VecDeque<(u64, Global)>,
}

impl VirtualThreads {
    /// Call it once the program has made one, since it initialises their classes.
    pub fn new(jvm: &Jvm, continuations: &'static Continuations) -> Result<Self, UnknownLayout> {
        let jni = this_thread(jvm)?;
        let (class, field) =
            (jni.find_class(CLASS)?, |class, name, type_name| Field::find(jni, class, &[(name, type_name)]));
        let root = Object::from_static(
            jni,
            c"jdk/internal/vm/ThreadContainers",
            c"root",
            c"()Ljdk/internal/vm/ThreadContainer;",
        )?;
        let named = STATES.iter().flat_map(|&(state, names)| names.iter().map(move |name| (name, state)));
        Ok(Self {
            jni,
            continuations,
            root: root.keep().ok_or_else(|| UnknownLayout("it is out of memory".into()))?,
            threads: Getter::find(jni, CONTAINER, c"threads", STREAM)?,
            children: Getter::find(jni, CONTAINER, c"children", STREAM)?,
            to_array: Elements::collector(jni)?,
            id: field(c"java/lang/Thread", c"tid", c"J")?,
            state: field(CLASS, c"state", c"I")?,
            states: named.filter_map(|(name, state)| Some((constant(jni, &class, name)?, state))).collect(),
            carrier: field(CLASS, c"carrierThread", c"Ljava/lang/Thread;")?,
            continuation: field(CLASS, c"cont", c"Ljdk/internal/vm/Continuation;")?,
            tail: field(c"jdk/internal/vm/Continuation", c"tail", CHUNK)?,
            parent: field(c"jdk/internal/vm/StackChunk", c"parent", CHUNK)?,
            found: VecDeque::new(),
        })
    }

    /// Those of each executor and scope, with the platform threads among them. It runs Java code, but needs no safepoint.
    pub fn list(&self) -> Vec<Elements> {
        let (mut lists, mut unvisited) = (Vec::new(), Vec::new());
        let mut visit = |container: Object, unvisited: &mut Vec<Elements>| {
            let elements = |getter| Elements::of(&container.call(getter)?, &self.to_array);
            lists.extend(elements(&self.threads));
            unvisited.extend(elements(&self.children));
        };
        Object::of(self.jni, &self.root).into_iter().for_each(|root| visit(root, &mut unvisited));
        while let Some(children) = unvisited.pop() {
            (0..children.len).filter_map(|index| children.get(index)).for_each(|it| visit(it, &mut unvisited));
        }
        lists
    }

    pub fn with_id(&mut self, id: u64) -> Option<Object> {
        if let Some((_, known)) = self.found.iter().find(|(known, _)| *known == id) {
            return Object::of(self.jni, known);
        }
        let has_id = |thread: &Object| thread.number(&self.id) == Some(id as i64);
        let thread =
            self.list().iter().find_map(|list| (0..list.len).filter_map(|index| list.get(index)).find(has_id))?;
        self.found.truncate(MAX_FOUND - 1);
        self.found.push_front((id, thread.keep()?));
        Some(thread)
    }

    pub fn carrier(&self, thread: &Object) -> Option<Object> {
        thread.get(&self.carrier)
    }

    /// `None` unless it is a virtual thread that has run, and is on no carrier.
    pub fn state(&self, thread: &Object) -> Option<ParkedState> {
        let value = thread.number(&self.state)?;
        self.states.iter().find(|&&(known, _)| known == value).map(|&(_, state)| state)
    }

    /// Fills the start of `copy` as [`Continuations::copy_frames`] does, which says when that is true.
    pub fn copy_frames(&self, thread: &Object, memory: &OwnMemory, copy: &mut [u8]) -> Option<usize> {
        let tail = thread.get(&self.continuation)?.get(&self.tail);
        let chunks = std::iter::successors(tail, |chunk| chunk.get(&self.parent));
        self.continuations.copy_chunks(chunks.map(|chunk| Some(chunk.address())), memory, copy)
    }
}
