//! References to classes beyond an event: all that are loaded, and those that are kept.

use super::env::jvmti;
use super::metadata::{Buffer, Class};
use super::raw_jni::{Global, Jni};
use super::{Error, Jvm};
use jni::sys::jclass;

// Bits of a class's status.
const PREPARED: i32 = 2;
const ARRAY: i32 = 16;
const PRIMITIVE: i32 = 32;

impl Jvm {
    /// No class that is loaded now can be unloaded until the result is dropped.
    pub(super) fn keep_all_classes(&self) -> Vec<KeptClass> {
        let mut kept = Vec::new();
        self.for_each_class(|class| kept.extend(class.keep()));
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

    /// `None` if the JVM has no memory for that.
    pub fn keep(self) -> Option<KeptClass> {
        // SAFETY: the reference is valid.
        unsafe { Jni::of_this_thread(self.jvm()).ok()?.global(self.raw()) }.map(KeptClass)
    }

    fn status(self) -> Option<i32> {
        let mut status = 0;
        // SAFETY: the JVM checks the reference.
        unsafe { jvmti!(self.jvm(), GetClassStatus, self.raw(), &raw mut status) }.ok().map(|()| status)
    }
}

/// A class that cannot be unloaded. Dropping it calls into the JVM.
pub struct KeptClass(Global);

impl KeptClass {
    pub fn get<'a>(&'a self, jvm: &'a Jvm) -> Class<'a> {
        // SAFETY: the reference lasts as long as this value.
        unsafe { Class::from_raw(jvm, self.0.raw()) }
    }
}
