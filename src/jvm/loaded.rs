//! References to classes that outlast an event: all that are loaded, and weak ones.

use super::env::jvmti;
use super::metadata::{Buffer, Class, array};
use super::raw_jni::{Jni, call_jni};
use super::{Error, Jvm};
use jni::objects::{Global, JObject, Weak};
use jni::sys::jclass;

/// The bit of GetClassStatus. Arrays and primitive types do not have it.
const PREPARED: i32 = 2;

impl Jvm {
    /// No class that is loaded now can be unloaded until the result is dropped.
    pub(super) fn reference_all_classes(&self) -> jni::errors::Result<Vec<Global<JObject<'static>>>> {
        self.with_loaded_classes(|jni, classes| {
            // SAFETY: the references are valid, and the wrappers do not delete them.
            classes.iter().map(|&class| jni.new_global_ref(unsafe { JObject::from_raw(jni, class) })).collect()
        })
    }

    pub fn for_each_prepared_class(&self, mut work: impl FnMut(Class)) {
        _ = self.with_loaded_classes(|_, classes| {
            for &class in classes {
                let mut status = 0;
                // SAFETY: the reference lasts as long as the frame.
                unsafe {
                    if jvmti!(self, GetClassStatus, class, &raw mut status).is_ok() && status & PREPARED != 0 {
                        work(Class::from_raw(self, class));
                    }
                }
            }
            Ok(())
        });
    }

    fn with_loaded_classes<T>(
        &self,
        work: impl FnOnce(&mut jni::Env, &[jclass]) -> jni::errors::Result<T>,
    ) -> jni::errors::Result<T> {
        self.vm.with_local_frame(1, |jni| {
            let (mut count, mut classes) = (0, Buffer::<jclass>::new(self));
            // SAFETY: the buffer takes `count` local references, which go with the frame.
            // Only -Xcheck:jni needs the capacity.
            unsafe {
                jvmti!(self, GetLoadedClasses, &raw mut count, &raw mut classes.start).unwrap_or_else(Error::report);
                call_jni!(Jni(jni.get_raw()), EnsureLocalCapacity, count);
                work(jni, array(classes.start, count))
            }
        })
    }
}

/// A class that may be unloaded.
pub struct WeakClass(Weak<JObject<'static>>);

impl WeakClass {
    pub fn of(class: Class) -> Option<Self> {
        // SAFETY: the reference is valid, and the wrapper does not delete it.
        let weak =
            class.jvm().vm.with_local_frame(1, |jni| jni.new_weak_ref(unsafe { JObject::from_raw(jni, class.raw()) }));
        weak.ok().map(Self)
    }

    /// `None` if it has been unloaded.
    pub fn with<T>(&self, jvm: &Jvm, work: impl FnOnce(Class) -> T) -> Option<T> {
        let result = jvm.vm.with_local_frame(1, |jni| {
            // SAFETY: the reference lasts as long as the frame.
            self.0
                .upgrade_local(jni)
                .map(|local| local.map(|local| work(unsafe { Class::from_raw(jvm, local.as_raw()) })))
        });
        result.ok()?
    }
}
