//! This thread's raw JNIEnv. The `jni` crate's checks around each call cost a tenth of the time of a load.

use super::vm_structs::{UnknownLayout, require};
use super::{Error, Jvm};
use jni::sys::{JNI_VERSION_1_2, JNIEnv, JavaVM, jobject};
use std::ffi::CStr;
use std::{ptr, slice};

/// Calls a function of JNI 1.2.
macro_rules! call_jni {
    ($jni:expr, $function:ident $(, $argument:expr)*) => {
        ((**$jni.env).v1_2.$function)($jni.env $(, $argument)*)
    };
}
pub(super) use call_jni;

/// More than any one piece of the agent's work makes at a time.
const LOCAL_REFERENCES: i32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Jni {
    pub env: *mut JNIEnv,
    vm: *mut JavaVM,
}

impl Jni {
    /// For use until the callback returns, or the thread detaches.
    pub fn of_this_thread(jvm: &Jvm) -> Result<Self, Error> {
        Self::of_vm(jvm.vm.get_raw())
    }

    fn of_vm(vm: *mut JavaVM) -> Result<Self, Error> {
        let mut env = ptr::null_mut();
        // SAFETY: the JVM is running.
        let status = unsafe { ((**vm).v1_2.GetEnv)(vm, &raw mut env, JNI_VERSION_1_2) };
        Error::check("GetEnv", status as u32).map(|()| Self { env: env.cast(), vm })
    }

    /// Checks the result of a look-up, and clears the exception that comes with a failure.
    pub fn check_look_up<T>(self, result: *mut T, what: &CStr) -> Result<*mut T, UnknownLayout> {
        // SAFETY: it is this thread's JNIEnv.
        unsafe { call_jni!(self, ExceptionClear) };
        require(!result.is_null(), &format!("it has no {}", what.to_string_lossy())).map(|()| result)
    }

    pub fn find_class(self, name: &CStr) -> Result<Global, UnknownLayout> {
        // SAFETY: the name is a C string, and the call's result is a new local reference.
        unsafe { self.promote(call_jni!(self, FindClass, name.as_ptr()), name) }
    }

    /// The same as [`Self::check_look_up`] for an object, which becomes global.
    ///
    /// # Safety
    /// `local` is null, or a local reference that the caller gives up.
    pub unsafe fn promote(self, local: jobject, what: &CStr) -> Result<Global, UnknownLayout> {
        // SAFETY: the caller's promise.
        unsafe {
            let global = self.global(self.check_look_up(local, what)?);
            call_jni!(self, DeleteLocalRef, local);
            global.ok_or_else(|| UnknownLayout("it is out of memory".into()))
        }
    }

    /// `None` if the JVM has no memory for that.
    ///
    /// # Safety
    /// `object` is a valid reference.
    pub unsafe fn global(self, object: jobject) -> Option<Global> {
        // SAFETY: the caller's promise.
        let raw = unsafe { call_jni!(self, NewGlobalRef, object) };
        (!raw.is_null()).then(|| Global { raw, vm: self.vm })
    }

    /// A list that JVMTI has returned. Only -Xcheck:jni needs to be told of so many references.
    ///
    /// # Safety
    /// Unless `start` is null, it points at `count` references that last for `'a`.
    pub unsafe fn local_references<'a>(self, start: *const jobject, count: i32) -> &'a [jobject] {
        // SAFETY: the caller's promise.
        unsafe {
            call_jni!(self, EnsureLocalCapacity, count + LOCAL_REFERENCES);
            call_jni!(self, ExceptionClear);
            array(start, count)
        }
    }
}

impl Jvm {
    /// Frees the local references that `work` makes. `None` if the JVM has no memory for that.
    pub fn with_local_frame<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.vm.with_local_frame(LOCAL_REFERENCES as usize, |_| Ok::<_, jni::errors::Error>(work())).ok()
    }
}

/// A global reference. Dropping it calls into the JVM.
pub(super) struct Global {
    raw: jobject,
    vm: *mut JavaVM,
}

// SAFETY: a global reference may be used from any thread.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    pub fn raw(&self) -> jobject {
        self.raw
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        if let Ok(jni) = Jni::of_vm(self.vm) {
            // SAFETY: the reference is this value's own.
            unsafe { call_jni!(jni, DeleteGlobalRef, self.raw) };
        }
    }
}

/// # Safety
/// Unless `start` is null, it points at `count` values that last for `'a`.
pub(super) unsafe fn array<'a, T>(start: *const T, count: i32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if start.is_null() || count <= 0 { &[] } else { unsafe { slice::from_raw_parts(start, count as usize) } }
}
