//! References to classes beyond an event: all that are loaded, and weak ones.

use super::env::jvmti;
use super::metadata::{Buffer, Class};
use super::raw_jni::{Global, Jni};
use super::{Error, Jvm};
use jni::objects::{JObject, Weak};
use jni::sys::jclass;

// Bits of a class's status.
const PREPARED: i32 = 2;
const ARRAY: i32 = 16;
const PRIMITIVE: i32 = 32;

impl Jvm {
    /// No class that is loaded now can be unloaded until the result is dropped.
    pub(super) fn keep_all_classes(&self) -> Vec<Global> {
        let (mut kept, jni) = (Vec::new(), Jni::of_this_thread(self).ok());
        // SAFETY: the reference is valid.
        self.for_each_class(|class| kept.extend(jni.and_then(|jni| unsafe { jni.global(class.raw()) })));
        kept
    }

    pub fn for_each_class(&self, mut work: impl FnMut(Class)) {
        let Ok(jni) = Jni::of_this_thread(self) else { return };
        let (mut count, mut classes) = (0, Buffer::<jclass>::new(self));
        // SAFETY: the buffer takes `count` local references, which go with the frame.
        self.with_local_frame(|| unsafe {
            jvmti!(self, GetLoadedClasses, &raw mut count, &raw mut classes.start).unwrap_or_else(Error::report);
            jni.local_references(classes.start, count).iter().for_each(|&class| work(Class::from_raw(self, class)));
        });
    }
}

impl Class<'_> {
    pub fn is_prepared(self) -> bool {
        self.status().is_some_and(|status| status & PREPARED != 0)
    }

    /// False for an array, a primitive type, and a reference to anything but a class.
    pub(super) fn has_methods(self) -> bool {
        self.status().is_some_and(|status| status & (ARRAY | PRIMITIVE) == 0)
    }

    /// `None` if the JVM has no memory for that, or an exception is pending.
    pub fn downgrade(self) -> Option<WeakClass> {
        // SAFETY: the reference is valid, and the wrapper does not delete it.
        let weak =
            self.jvm().vm.with_local_frame(1, |jni| jni.new_weak_ref(unsafe { JObject::from_raw(jni, self.raw()) }));
        weak.ok().map(WeakClass)
    }

    fn status(self) -> Option<i32> {
        let mut status = 0;
        // SAFETY: the JVM checks the reference.
        unsafe { jvmti!(self.jvm(), GetClassStatus, self.raw(), &raw mut status) }.ok().map(|()| status)
    }
}

/// A class that may be unloaded. Dropping it calls into the JVM.
pub struct WeakClass(Weak<JObject<'static>>);

impl WeakClass {
    /// `None` if it has been unloaded.
    pub fn with<T>(&self, jvm: &Jvm, work: impl FnOnce(Class) -> T) -> Option<T> {
        let result = jvm.vm.with_local_frame(1, |jni| {
            let local = self.0.upgrade_local(jni)?;
            // SAFETY: the reference lasts as long as the frame.
            Ok::<_, jni::errors::Error>(local.map(|local| work(unsafe { Class::from_raw(jvm, local.as_raw()) })))
        });
        result.ok()?
    }
}
