//! Makes a thread of the agent's own a thread of the JVM's.

use super::env::jvmti;
use super::metadata::Buffer;
use super::raw_jni::{Global, Jni, array};
use super::{Error, Jvm};
use jni::sys::{JNI_VERSION_1_2, JavaVMAttachArgs, jobject};
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;

/// The group of the JVM's own threads.
static SYSTEM_GROUP: OnceLock<Global> = OnceLock::new();

impl Jvm {
    /// Returns a function for a new thread, which runs `work` there as a daemon. The thread joins the JVM's own
    /// group, where a program that counts or interrupts its threads does not find it.
    pub fn daemon<W: FnOnce()>(&self, name: &'static CStr, work: W) -> impl FnOnce() + use<'_, W> {
        // Only a thread of the JVM's can find it.
        let find = || self.with_local_frame(|| self.system_group())?.map(|group| SYSTEM_GROUP.get_or_init(|| group));
        let group = SYSTEM_GROUP.get().or_else(find);
        move || {
            let (vm, mut env) = (self.vm.get_raw(), ptr::null_mut());
            let mut arguments = JavaVMAttachArgs {
                version: JNI_VERSION_1_2,
                name: name.as_ptr().cast_mut(),
                group: group.map_or(ptr::null_mut(), Global::raw),
            };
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

    fn system_group(&self) -> Option<Global> {
        let (jni, mut count, mut groups) = (Jni::of_this_thread(self).ok()?, 0, Buffer::<jobject>::new(self));
        // SAFETY: the buffer takes `count` local references.
        unsafe {
            jvmti!(self, GetTopThreadGroups, &raw mut count, &raw mut groups.start).ok()?;
            jni.global(*array(groups.start, count).first()?)
        }
    }
}
