//! The locks of `java.util.concurrent.locks`: which one a thread waits for, who holds it, and how many wait.

use super::klass::KlassField;
use super::objects::{Field, Object, this_thread};
use super::raw_jni::{Global, Jni};
use super::references::References;
use super::vm_structs::UnknownLayout;
use super::{Jvm, KeptThread};
use crate::os::own_memory::OwnMemory;
use std::ffi::CString;

const PACKAGE: &str = "java/util/concurrent/locks";
/// Each with what its waiters park on. Semaphores, latches and conditions are waited for, but not held.
const LOCKS: [(&str, &str); 3] = [
    ("ReentrantLock", "ReentrantLock$Sync"),
    ("ReentrantReadWriteLock", "ReentrantReadWriteLock$Sync"),
    ("StampedLock", "StampedLock"),
];
const SYNCHRONIZERS: [&str; 2] = ["AbstractQueuedSynchronizer", "AbstractQueuedLongSynchronizer"];
/// It ends the count of a queue that changes meanwhile.
const MAX_QUEUE: usize = 1 << 20;

/// For use on the thread that has made it.
pub struct QueuedLocks {
    jni: Jni,
    /// In the order of [`LOCKS`].
    classes: Vec<Global>,
    blocker: Field,
    owner: Field,
    owner_offset: u64,
    java_thread: Field,
    synchronizers: Vec<Synchronizer>,
}

struct Synchronizer {
    state: Field,
    tail: Field,
    previous: Field,
    waiter: Field,
}

/// It keeps its lock alive.
pub struct QueuedLock {
    object: Global,
    kind: usize,
}

pub enum LockState {
    Free,
    /// By readers, or as a lock that does not note its owner.
    Shared,
    HeldBy(Object),
}

/// Tells a signal handler whether its own thread holds such a lock.
pub struct OwnerCheck {
    references: References,
    /// The offset of the current `Thread` in a `JavaThread`, and whether that is a handle.
    thread_object: (u64, bool),
}

impl QueuedLocks {
    pub fn new(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let jni = this_thread(jvm)?;
        let text = |text: String| CString::new(text).unwrap_or_default();
        let class = |name: &str| text(format!("{PACKAGE}/{name}"));
        let synchronizer = |name| {
            let (own, node, link) =
                (class(name), class(&format!("{name}$Node")), text(format!("L{PACKAGE}/{name}$Node;")));
            Ok(Synchronizer {
                state: Field::find(jni, &own, &[(c"state", c"I"), (c"state", c"J")])?,
                tail: Field::find(jni, &own, &[(c"tail", &link)])?,
                previous: Field::find(jni, &node, &[(c"prev", &link)])?,
                waiter: Field::find(jni, &node, &[(c"waiter", THREAD), (c"thread", THREAD)])?,
            })
        };
        let owner = Field::find(jni, &class("AbstractOwnableSynchronizer"), &[(c"exclusiveOwnerThread", THREAD)])?;
        // Up to JDK 13 the second has the first's nodes, but no lock uses it there.
        let [first, second] = SYNCHRONIZERS.map(synchronizer);
        Ok(Self {
            jni,
            classes: LOCKS.iter().map(|(_, blocker)| jni.find_class(&class(blocker))).collect::<Result<_, _>>()?,
            blocker: Field::find(jni, c"java/lang/Thread", &[(c"parkBlocker", c"Ljava/lang/Object;")])?,
            owner_offset: owner.offset(jni, KlassField::new(jvm, jvm.structs()?)?.the_unsafe())?,
            owner,
            java_thread: Field::find(jni, c"java/lang/Thread", &[(c"eetop", c"J")])?,
            synchronizers: [first?].into_iter().chain(second.ok()).collect(),
        })
    }

    pub fn thread(&self, kept: &KeptThread) -> Option<Object> {
        Object::of(self.jni, kept.global())
    }

    /// The address of a platform thread's `JavaThread`.
    pub fn java_thread(&self, thread: &Object) -> Option<u64> {
        thread.number(&self.java_thread).filter(|&address| address != 0).map(|address| address as u64)
    }

    pub fn awaited_by(&self, thread: &Object) -> Option<QueuedLock> {
        let blocker = thread.get(&self.blocker)?;
        let kind = self.classes.iter().position(|class| blocker.is_instance_of(class))?;
        Some(QueuedLock { object: blocker.keep()?, kind })
    }

    pub fn is_same(&self, one: &QueuedLock, other: &QueuedLock) -> bool {
        one.kind == other.kind && Object::of(self.jni, &one.object).is_some_and(|one| one.is(&other.object))
    }

    pub fn state(&self, lock: &QueuedLock) -> Option<LockState> {
        let object = Object::of(self.jni, &lock.object)?;
        let is_free = || lock.kind == 0 || self.synchronizers.iter().any(|it| object.number(&it.state) == Some(0));
        let without_owner = || if is_free() { LockState::Free } else { LockState::Shared };
        Some(object.get(&self.owner).map_or_else(without_owner, LockState::HeldBy))
    }

    /// Virtual threads too. `None` for a lock with a queue of its own kind.
    pub fn waiter_count(&self, lock: &QueuedLock) -> Option<u64> {
        let object = Object::of(self.jni, &lock.object)?;
        let fields = self.synchronizers.iter().find(|it| object.number(&it.state).is_some())?;
        let nodes = std::iter::successors(object.get(&fields.tail), |node| node.get(&fields.previous));
        Some(nodes.take(MAX_QUEUE).filter(|node| node.get(&fields.waiter).is_some()).count() as u64)
    }

    /// The address of the field that has its owner, until the collector's next pause.
    pub fn owner_field(&self, lock: &QueuedLock) -> Option<u64> {
        let object = Object::of(self.jni, &lock.object)?;
        self.synchronizers
            .iter()
            .any(|it| object.number(&it.state).is_some())
            .then(|| object.address() + self.owner_offset)
    }
}

const THREAD: &std::ffi::CStr = c"Ljava/lang/Thread;";

impl QueuedLock {
    /// As `pkg/Cls`.
    pub fn class(&self) -> Vec<u8> {
        format!("{PACKAGE}/{}", LOCKS[self.kind].0).into()
    }
}

impl OwnerCheck {
    pub fn new(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let structs = jvm.structs()?;
        // The first is a mounted virtual thread, or else the same as the second.
        let field = structs.field(&["JavaThread::_vthread", "JavaThread::_threadObj"])?;
        let thread_object = (field.location as u64, field.type_name == "OopHandle");
        Ok(Self { references: References::new(structs)?.even_if_stale(), thread_object })
    }

    pub fn is_owner(&self, owner_field: u64, java_thread: u64, memory: &OwnMemory) -> Option<bool> {
        let owner = self.references.in_field(owner_field, memory).filter(|&owner| owner != 0)?;
        let (offset, is_handle) = self.thread_object;
        let slot = if is_handle { memory.word(java_thread + offset)? } else { java_thread + offset };
        Some(self.references.in_handle(slot, memory)? == owner)
    }
}
