//! This thread's raw JNIEnv. The `jni` crate's checks around each call cost a tenth of the time of a load.

use super::{Error, Jvm};
use jni::sys::{JNI_VERSION_1_2, JNIEnv};
use std::ptr;

#[derive(Clone, Copy)]
pub(super) struct Jni(pub *mut JNIEnv);

impl Jni {
    /// For use until the callback returns, or the thread detaches.
    pub fn of_this_thread(jvm: &Jvm) -> Result<Self, Error> {
        let (vm, mut env) = (jvm.vm.get_raw(), ptr::null_mut());
        // SAFETY: the JVM is running.
        let status = unsafe { ((**vm).v1_2.GetEnv)(vm, &raw mut env, JNI_VERSION_1_2) };
        Error::check("GetEnv", status as u32).map(|()| Self(env.cast()))
    }
}

/// Calls a function of JNI 1.2.
macro_rules! call_jni {
    ($jni:expr, $function:ident $(, $argument:expr)*) => {
        ((**$jni.0).v1_2.$function)($jni.0 $(, $argument)*)
    };
}
pub(super) use call_jni;
