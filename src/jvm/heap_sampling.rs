//! HotSpot's sampling of allocations, and weak references to the objects that it reports.

use super::env::{capability, jvmti};
use super::metadata::{Class, JvmString};
use super::raw_jni::{Jni, call_jni};
use super::{Error, Jvm};
use jni::sys::{jclass, jlong, jobject};
use jvmti_sys::jvmtiEventMode::{JVMTI_DISABLE, JVMTI_ENABLE};
use jvmti_sys::{jvmtiCapabilities, jvmtiEnv};
use std::ptr;

const FIRST_JDK: u32 = 11;
const SAMPLED_OBJECT_ALLOC: u32 = 86;
/// Its index in JVMTI's table of functions.
const SET_HEAP_SAMPLING_INTERVAL: usize = 155;
/// The JVM has one interval for all agents, and this is what they expect to find.
const DEFAULT_INTERVAL: i32 = 512 << 10;
/// generate_sampled_object_alloc_events, which only one agent at a time can have.
const CAPABILITY: jvmtiCapabilities = jvmtiCapabilities {
    _bindgen_bitfield_1_: 0,
    _bindgen_bitfield_2_: capability(43),
    _bindgen_bitfield_3_: 0,
    _bindgen_bitfield_4_: 0,
};

/// While it lives, the JVM posts SampledObjectAlloc. Drop it on a thread of the JVM's.
pub struct HeapSampling(&'static Jvm);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("they need JDK {FIRST_JDK} or later, and it runs on {0}")]
    TooOld(u32),
    #[error(
        "another agent in it samples allocations, and HotSpot lets only one do that: stop that one, or leave it out"
    )]
    Taken,
    #[error("{0}")]
    Jvmti(#[from] Error),
}

impl HeapSampling {
    /// `interval` is the mean number of bytes between two samples of a thread.
    pub fn start(jvm: &'static Jvm, interval: i32) -> Result<Self, Refusal> {
        if jvm.feature < FIRST_JDK {
            return Err(Refusal::TooOld(jvm.feature));
        }
        // SAFETY: the JVM copies the structure.
        let added = unsafe { jvmti!(jvm, AddCapabilities, ptr::from_ref(&CAPABILITY)) };
        added.map_err(|error| if error.is_not_available() { Refusal::Taken } else { error.into() })?;
        let sampling = Self(jvm);
        sampling.set_interval(interval)?;
        jvm.switch(JVMTI_ENABLE, SAMPLED_OBJECT_ALLOC)?;
        Ok(sampling)
    }

    /// From JDK 25 on a thread counts its bytes while nothing is sampled too, so its first sample comes at once.
    pub fn counts_earlier_bytes(jvm: &Jvm) -> bool {
        jvm.feature >= 25 && jvm.is_live()
    }

    /// Older JDKs sample nothing in the rest of a thread's buffer, once an object has been too large for that.
    pub fn skips_bytes(jvm: &Jvm) -> bool {
        jvm.feature < 17
    }

    fn set_interval(&self, interval: i32) -> Result<(), Error> {
        let env = self.0.raw();
        // SAFETY: from JDK 11 on the table has this function, which the crate lacks.
        let status = unsafe {
            let table = (*env).cast::<unsafe extern "C" fn(*mut jvmtiEnv, i32) -> u32>();
            (*table.add(SET_HEAP_SAMPLING_INTERVAL))(env, interval)
        };
        Error::check("SetHeapSamplingInterval", status)
    }
}

impl Drop for HeapSampling {
    fn drop(&mut self) {
        let off = [
            self.0.switch(JVMTI_DISABLE, SAMPLED_OBJECT_ALLOC),
            self.set_interval(DEFAULT_INTERVAL),
            // SAFETY: the JVM copies the structure.
            unsafe { jvmti!(self.0, RelinquishCapabilities, ptr::from_ref(&CAPABILITY)) },
        ];
        off.into_iter().for_each(|result| result.unwrap_or_else(Error::report));
    }
}

/// What one SampledObjectAlloc reports.
pub struct SampledObject<'a> {
    object: jobject,
    class: Class<'a>,
    pub size: u64,
}

impl<'a> SampledObject<'a> {
    /// # Safety
    /// These are the callback's own arguments, which last for `'a`.
    pub unsafe fn from_raw(jvm: &'a Jvm, object: jobject, class: jclass, size: jlong) -> Self {
        // SAFETY: the caller's promise.
        Self { object, class: unsafe { Class::from_raw(jvm, class) }, size: size as u64 }
    }

    pub fn class_signature(&self) -> Result<JvmString<'a>, Error> {
        self.class.signature()
    }

    pub fn downgrade(&self, jvm: &'static Jvm) -> Option<WeakObject> {
        // SAFETY: the reference lasts as long as `self`.
        unsafe { WeakObject::of(jvm, Jni::of_this_thread(jvm).ok()?, self.object) }
    }
}

/// A reference that the collector clears. Drop it on a thread of the JVM's.
pub struct WeakObject {
    jvm: &'static Jvm,
    raw: jobject,
}

// SAFETY: a weak global reference may be used from any thread.
unsafe impl Send for WeakObject {}

impl WeakObject {
    /// Of a new object to which nothing else refers. `None` if the heap is full.
    pub fn of_garbage(jvm: &'static Jvm) -> Option<Self> {
        let jni = Jni::of_this_thread(jvm).ok()?;
        // SAFETY: the call's result is checked, and is a local reference of this function's own.
        unsafe {
            let object = jni.check_look_up(call_jni!(jni, NewByteArray, 0), c"room").ok()?;
            let weak = Self::of(jvm, jni, object);
            call_jni!(jni, DeleteLocalRef, object);
            weak
        }
    }

    /// # Safety
    /// `object` is a valid reference.
    unsafe fn of(jvm: &'static Jvm, jni: Jni, object: jobject) -> Option<Self> {
        // SAFETY: the caller's promise.
        let raw = unsafe { call_jni!(jni, NewWeakGlobalRef, object) };
        if raw.is_null() && !object.is_null() {
            // The JVM is out of memory, or the object has no identity. The program must not get that exception.
            // SAFETY: it is this thread's JNIEnv.
            unsafe { call_jni!(jni, ExceptionClear) };
        }
        (!raw.is_null()).then(|| Self { jvm, raw })
    }

    /// Asking does not keep the object alive.
    pub fn is_cleared(&self) -> bool {
        // SAFETY: the reference is this value's own.
        Jni::of_this_thread(self.jvm)
            .is_ok_and(|jni| unsafe { call_jni!(jni, IsSameObject, self.raw, ptr::null_mut()) })
    }
}

impl Drop for WeakObject {
    fn drop(&mut self) {
        if let Ok(jni) = Jni::of_this_thread(self.jvm) {
            // SAFETY: the reference is this value's own.
            unsafe { call_jni!(jni, DeleteWeakGlobalRef, self.raw) };
        }
    }
}
