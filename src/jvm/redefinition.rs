//! Notices each redefinition of a class, by any agent, as it begins and ends.
//!
//! No event follows one. ClassFileLoadHook precedes it, but while that is on, HotSpot reads each class of an AppCDS
//! archive from its jar again, and crashes if it is not there. All agents call through one table of functions, so this
//! puts wrappers in the place of two. They stay for good, since another agent may have wrapped them in turn.

use super::Jvm;
use super::metadata::Class;
use super::other_agents::{is_another_agent_loaded, is_jvm};
use super::raw_jni::array;
use super::vm_structs::library_containing;
use jni::sys::{jclass, jint};
use jvmti_sys::{jvmtiClassDefinition, jvmtiEnv};
use rustix::mm::{MprotectFlags, mprotect};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::{io, mem};

/// It is called before a redefinition, and what it returns is called afterwards, even if that has failed.
pub type Observer = for<'a> fn(Vec<Class<'a>>) -> Box<dyn FnOnce() + 'a>;

type Function<T> = unsafe extern "C" fn(*mut jvmtiEnv, jint, *const T) -> u32;

static OBSERVER: OnceLock<(&'static Jvm, Observer)> = OnceLock::new();
static REDEFINE: AtomicUsize = AtomicUsize::new(0);
static RETRANSFORM: AtomicUsize = AtomicUsize::new(0);

/// How many redefinitions may be under way. It starts at 1, for those that no wrapper sees.
static UNDER_WAY: AtomicU32 = AtomicU32::new(1);
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// What was read of a class in one epoch holds for all events of that epoch and earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(u32);

impl Epoch {
    pub(super) fn is_before_all_redefinitions(self) -> bool {
        self.0 == 0
    }

    /// An epoch lasts until a redefinition ends. While one may be under way, each event begins another.
    #[inline]
    pub fn for_event() -> Self {
        Self(match UNDER_WAY.load(Ordering::SeqCst) {
            0 => EPOCH.load(Ordering::SeqCst),
            _ => EPOCH.fetch_add(1, Ordering::SeqCst) + 1,
        })
    }
}

impl Jvm {
    /// Call it once. Only the first agent at launch is sure that no redefinition has begun, and that nobody has kept
    /// the original functions. For any other, each event has to ask about its classes.
    pub fn count_redefinitions(&self) {
        let is_first = self.is_launching() && !is_another_agent_loaded() && self.has_original_functions();
        if is_first && self.wrap_redefinitions().is_ok() {
            log::debug!("redefinitions are counted, so classes are checked only after one");
            UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
        }
    }

    /// Whether the table, and the two functions in it that redefine, are still the JVM's own.
    fn has_original_functions(&self) -> bool {
        // SAFETY: an environment points to its table.
        let (table, redefine, retransform) = unsafe {
            let table = *self.raw();
            (table, (*table).RedefineClasses, (*table).RetransformClasses)
        };
        let addresses = [Some(table.cast()), redefine.map(|it| it as *const _), retransform.map(|it| it as *const _)];
        addresses.into_iter().all(|address| address.and_then(library_containing).is_some_and(is_jvm))
    }

    /// Only the first observer counts. After an attach, it misses a redefinition that is already under way.
    pub fn observe_redefinitions(&'static self, observer: Observer) -> io::Result<()> {
        OBSERVER.get_or_init(|| (self, observer));
        self.wrap_redefinitions()
    }

    fn wrap_redefinitions(&self) -> io::Result<()> {
        // SAFETY: the table is static data of the JVM's, and each wrapper has the type of the function that it replaces.
        unsafe {
            let table = *self.raw();
            wrap((&raw const (*table).RedefineClasses).cast(), redefine as Function<_> as usize, &REDEFINE)?;
            wrap((&raw const (*table).RetransformClasses).cast(), retransform as Function<_> as usize, &RETRANSFORM)
        }
    }
}

/// # Safety
/// `slot` holds a function of the wrapper's type, and lies in a page of data.
unsafe fn wrap(slot: *const AtomicUsize, wrapper: usize, original: &AtomicUsize) -> io::Result<()> {
    if original.load(Ordering::Acquire) == 0 {
        let page = slot as usize & !(rustix::param::page_size() - 1);
        // SAFETY: the caller's promise. HotSpot's table is writable already, but a build might make it constant.
        let slot = unsafe { mprotect(page as _, 1, MprotectFlags::READ | MprotectFlags::WRITE).map(|()| &*slot) }?;
        original.store(slot.load(Ordering::Acquire), Ordering::Release);
        slot.store(wrapper, Ordering::Release);
    }
    Ok(())
}

unsafe extern "C" fn redefine(env: *mut jvmtiEnv, count: jint, definitions: *const jvmtiClassDefinition) -> u32 {
    // SAFETY: the arguments of RedefineClasses.
    unsafe { forward(&REDEFINE, env, count, definitions, |definition| definition.klass) }
}

unsafe extern "C" fn retransform(env: *mut jvmtiEnv, count: jint, classes: *const jclass) -> u32 {
    // SAFETY: the arguments of RetransformClasses.
    unsafe { forward(&RETRANSFORM, env, count, classes, |&class| class) }
}

/// Calls the original exactly once, whatever becomes of the observer.
///
/// # Safety
/// `original` holds a `Function<T>`, and the arguments are fit for it.
unsafe fn forward<T>(
    original: &AtomicUsize,
    env: *mut jvmtiEnv,
    count: jint,
    items: *const T,
    class_of: fn(&T) -> jclass,
) -> u32 {
    let after = catch_unwind(AssertUnwindSafe(|| {
        let &(jvm, observer) = OBSERVER.get()?;
        // SAFETY: the caller's promise. The JVM checks each reference, before it is used for anything else.
        let classes = unsafe { array(items, count).iter().map(|item| Class::from_raw(jvm, class_of(item))) };
        Some(observer(classes.filter(|class| class.has_methods()).collect()))
    }));
    UNDER_WAY.fetch_add(1, Ordering::SeqCst);
    // SAFETY: the caller's promise.
    let status = unsafe { mem::transmute::<usize, Function<T>>(original.load(Ordering::Acquire))(env, count, items) };
    EPOCH.fetch_add(1, Ordering::SeqCst);
    UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
    _ = catch_unwind(AssertUnwindSafe(|| after.ok().flatten().map(|after| after())));
    status
}
