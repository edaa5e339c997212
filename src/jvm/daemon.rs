//! Makes a thread of the agent's own a thread of the JVM's.

use super::env::jvmti;
use super::metadata::{Buffer, array};
use super::raw_jni::{Jni, call_jni};
use super::{Error, Jvm};
use jni::sys::{JNI_VERSION_1_2, JavaVMAttachArgs, jobject};
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;

/// A global reference to the group of the JVM's own threads, or null for the program's.
static SYSTEM_GROUP: OnceLock<usize> = OnceLock::new();

impl Jvm {
    /// Returns a function for a new thread, which runs `work` there as a daemon. The thread joins the JVM's own
    /// group, where a program that counts or interrupts its threads does not find it.
    pub fn daemon<W: FnOnce()>(&self, name: &'static CStr, work: W) -> impl FnOnce() + use<'_, W> {
        let group = *SYSTEM_GROUP.get_or_init(|| self.with_local_frame(|| self.system_group()).flatten().unwrap_or(0));
        move || {
            let (vm, mut env) = (self.vm.get_raw(), ptr::null_mut());
            let mut arguments =
                JavaVMAttachArgs { version: JNI_VERSION_1_2, name: name.as_ptr().cast_mut(), group: group as jobject };
            // SAFETY: the JVM is running, and the thread detaches only if it was attached here.
            unsafe {
                let status = ((**vm).v1_4.AttachCurrentThreadAsDaemon)(vm, &raw mut env, (&raw mut arguments).cast());
                if Error::check("AttachCurrentThreadAsDaemon", status as u32).map_err(Error::report).is_ok() {
                    // The panic hook has already logged a panic.
                    _ = catch_unwind(AssertUnwindSafe(work));
                    ((**vm).v1_1.DetachCurrentThread)(vm);
                }
            }
        }
    }

    /// Frees the local references that `work` makes. `None` if the JVM has no memory for that.
    pub fn with_local_frame<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.vm.with_local_frame(16, |_| Ok::<_, jni::errors::Error>(work())).ok()
    }

    fn system_group(&self) -> Option<usize> {
        let (jni, mut count, mut groups) = (Jni::of_this_thread(self).ok()?, 0, Buffer::<jobject>::new(self));
        // SAFETY: the buffer takes `count` local references.
        unsafe {
            jvmti!(self, GetTopThreadGroups, &raw mut count, &raw mut groups.start).ok()?;
            Some(call_jni!(jni, NewGlobalRef, *array(groups.start, count).first()?) as usize)
        }
    }
}
