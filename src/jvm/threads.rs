//! The JVM's platform threads and their names. Nothing here needs a safepoint or runs Java code.
//!
//! A name is read from its field. GetThreadInfo would copy all of it at each look, however long it is.

use super::env::jvmti;
use super::metadata::Buffer;
use super::native_thread::{NativeThread, NativeThreadReader};
use super::objects::this_thread;
use super::raw_jni::{Global, Jni, call_jni};
use super::vm_structs::{UnknownLayout, require};
use super::{Error, Jvm};
use jni::sys::{jfieldID, jobject};
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;
use wire::code::text::from_modified_utf8;

/// In Java's chars. A longer name is cut, and ends with an ellipsis.
const MAX_NAME_LENGTH: i32 = 1024;

/// A `java.lang.Thread`, for as long as the reference to it lasts.
#[derive(Clone, Copy)]
pub struct Thread<'a>(jobject, PhantomData<&'a ()>);

impl Thread<'_> {
    /// # Safety
    /// `raw` is a reference to a thread that stays valid for the lifetime.
    pub unsafe fn from_raw(raw: jobject) -> Self {
        Self(raw, PhantomData)
    }
}

/// A thread beyond the event that brought it. Dropping it calls into the JVM.
pub struct KeptThread(Global);

impl KeptThread {
    pub(super) fn global(&self) -> &Global {
        &self.0
    }

    pub fn get(&self) -> Thread<'_> {
        Thread(self.0.raw(), PhantomData)
    }
}

/// The string that was a thread's name. Dropping it calls into the JVM.
pub struct KeptName(Global);

/// The fields of `java.lang.Thread`.
pub struct ThreadFields {
    jvm: &'static Jvm,
    name: jfieldID,
    /// The address of HotSpot's `JavaThread`. It is cleared before that is freed, and a virtual thread has none.
    eetop: jfieldID,
}

// SAFETY: field ids may be used from any thread.
unsafe impl Send for ThreadFields {}
// SAFETY: as above.
unsafe impl Sync for ThreadFields {}

impl ThreadFields {
    /// Call it in the live phase, on a thread of the JVM's.
    pub fn new(jvm: &'static Jvm) -> Result<Self, UnknownLayout> {
        let jni = this_thread(jvm)?;
        let class = jni.find_class(c"java/lang/Thread")?;
        let field = |name: &CStr, signature: &CStr| {
            // SAFETY: the class is valid, and both are C strings.
            jni.check_look_up(
                unsafe { call_jni!(jni, GetFieldID, class.raw(), name.as_ptr(), signature.as_ptr()) },
                name,
            )
        };
        Ok(Self { jvm, name: field(c"name", c"Ljava/lang/String;")?, eetop: field(c"eetop", c"J")? })
    }

    /// `None` if this thread may not call the JVM now.
    pub fn reader(&self) -> Option<ThreadReader<'_>> {
        let jni = Jni::of_this_thread(self.jvm).ok()?;
        // SAFETY: it is this thread's JNIEnv.
        (!unsafe { call_jni!(jni, ExceptionCheck) }).then_some(ThreadReader { fields: self, jni })
    }
}

/// For use until the callback returns, or the thread detaches.
pub struct ThreadReader<'a> {
    fields: &'a ThreadFields,
    jni: Jni,
}

impl ThreadReader<'_> {
    /// False once it has ended, and for a virtual thread.
    pub fn is_running(&self, thread: Thread) -> bool {
        self.address(thread) != 0
    }

    pub fn is_same(&self, one: Thread, other: Thread) -> bool {
        // SAFETY: both references are valid.
        unsafe { call_jni!(self.jni, IsSameObject, one.0, other.0) }
    }

    /// `None` if the JVM has no memory for that.
    pub fn keep(&self, thread: Thread) -> Option<KeptThread> {
        // SAFETY: the reference is valid.
        unsafe { self.jni.global(thread.0) }.map(KeptThread)
    }

    /// The thread's name, unless that is still the string `known`.
    pub fn name_if_changed(&self, thread: Thread, known: Option<&KeptName>) -> Option<(KeptName, String)> {
        // SAFETY: the field is a string of this object, and is used only if it is not null.
        unsafe {
            let name = call_jni!(self.jni, GetObjectField, thread.0, self.fields.name);
            let is_new =
                !name.is_null() && known.is_none_or(|known| !call_jni!(self.jni, IsSameObject, name, known.0.raw()));
            let new = is_new.then(|| Some((KeptName(self.jni.global(name)?), self.text(name))));
            call_jni!(self.jni, DeleteLocalRef, name);
            new.flatten()
        }
    }

    /// Every thread that JVMTI shows. The compilers' and the collectors' are not among them.
    pub fn for_each(&self, mut work: impl FnMut(Thread, NativeThread)) -> Result<(), UnknownLayout> {
        let jvm = self.fields.jvm;
        let natives = NativeThreadReader::new(jvm.structs()?)?;
        let native = |thread| {
            let address = self.address(thread);
            natives.read(address).filter(|_| self.address(thread) == address)
        };
        let failed = |error: Error| UnknownLayout(error.to_string());
        // SAFETY: the buffer takes `count` local references, which go with the frame.
        let listed = jvm.with_local_frame(|| unsafe {
            let (mut current, mut count, mut threads) = (ptr::null_mut(), 0, Buffer::<jobject>::new(jvm));
            jvmti!(jvm, GetCurrentThread, &raw mut current).map_err(failed)?;
            let own_id = native(Thread::from_raw(current)).map(|native| native.tid);
            require(own_id == Some(NativeThread::current_id()), "its threads do not have the kernel's ids")?;
            jvmti!(jvm, GetAllThreads, &raw mut count, &raw mut threads.start).map_err(failed)?;
            for thread in self.jni.local_references(threads.start, count).iter().map(|&raw| Thread::from_raw(raw)) {
                native(thread).into_iter().for_each(|native| work(thread, native));
            }
            Ok(())
        });
        listed.unwrap_or_else(|| Err(UnknownLayout("it is out of memory".into())))
    }

    /// Of its `JavaThread`, or 0.
    pub fn address(&self, thread: Thread) -> usize {
        // SAFETY: the field is a long of this object.
        unsafe { call_jni!(self.jni, GetLongField, thread.0, self.fields.eetop) as usize }
    }

    /// # Safety
    /// `string` is a valid reference to a string.
    unsafe fn text(&self, string: jobject) -> String {
        // SAFETY: the caller's promise. The region lies in the string, and takes three bytes a char at most, and a NUL.
        let (bytes, is_cut) = unsafe {
            let whole = call_jni!(self.jni, GetStringLength, string);
            let length = whole.min(MAX_NAME_LENGTH);
            let mut bytes = vec![0u8; 3 * length as usize + 1];
            call_jni!(self.jni, GetStringUTFRegion, string, 0, length, bytes.as_mut_ptr().cast());
            (bytes, length < whole)
        };
        match CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_bytes() {
            whole if !is_cut => from_modified_utf8(whole).into_owned(),
            // The first half of a surrogate pair goes with its second.
            [start @ .., 0xed, 0xa0..=0xaf, _] | start => from_modified_utf8(start).into_owned() + "…",
        }
    }
}
