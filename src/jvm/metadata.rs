//! Reads the metadata of classes, methods and threads.
//! Every buffer and reference that the JVM returns is owned and released here.

use super::env::{ConnectError, jvmti};
use super::raw_jni::{Jni, array, call_jni};
use super::raw_method::LineNumber;
use super::{Error, Jvm};
use jni::objects::{JFieldID, JObject};
use jni::sys::{jclass, jmethodID};
use jni::{jni_sig, jni_str};
use jvmti_sys::{jthread, jvmtiLineNumberEntry, jvmtiThreadInfo};
use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use wire::code::MethodKey;
use wire::code::text::from_modified_utf8;

/// Memory that the JVM allocated for an answer.
pub(super) struct Buffer<'a, T> {
    jvm: &'a Jvm,
    pub start: *mut T,
}

impl<'a, T> Buffer<'a, T> {
    pub fn new(jvm: &'a Jvm) -> Self {
        Self { jvm, start: ptr::null_mut() }
    }
}

impl<T> Drop for Buffer<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if !self.start.is_null() {
            // SAFETY: this environment allocated it, and nothing borrows it any more.
            _ = unsafe { jvmti!(self.jvm, Deallocate, self.start.cast::<u8>()) };
        }
    }
}

pub struct JvmString<'a>(Buffer<'a, c_char>);

impl JvmString<'_> {
    pub fn read(&self) -> Cow<'_, str> {
        from_modified_utf8(self.bytes())
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        assert!(!self.0.start.is_null(), "JVMTI reported success and returned no string");
        // SAFETY: the JVM wrote a NUL-terminated string, which lives as long as the buffer.
        unsafe { CStr::from_ptr(self.0.start) }.to_bytes()
    }
}

/// HotSpot calls itself one of these after its vendor's name, whoever has built it.
const HOTSPOT_VARIANTS: [&str; 4] = ["Server VM", "Client VM", "Zero VM", "Minimal VM"];

impl Jvm {
    pub(super) fn require_hotspot(&self) -> Result<(), ConnectError> {
        let name = system_property(self, c"java.vm.name").map_or("unnamed".into(), |name| name.read().into_owned());
        let is_hotspot = HOTSPOT_VARIANTS.iter().any(|variant| name.contains(variant));
        if is_hotspot { Ok(()) } else { Err(ConnectError::NotHotSpot(name)) }
    }
}

fn system_property<'a>(jvm: &'a Jvm, name: &CStr) -> Result<JvmString<'a>, Error> {
    let mut value = Buffer::new(jvm);
    // SAFETY: the name is a C string, and the buffer takes what is returned.
    unsafe { jvmti!(jvm, GetSystemProperty, name.as_ptr(), &raw mut value.start) }?;
    Ok(JvmString(value))
}

/// For use inside a callback, whose end releases the two local references that come with the name.
pub(super) fn current_thread_name(jvm: &Jvm) -> Result<JvmString<'_>, Error> {
    // SAFETY: the structure holds only integers and pointers, a null thread means this one, and the name is ours.
    unsafe {
        let mut info: jvmtiThreadInfo = std::mem::zeroed();
        let this_thread: jthread = ptr::null_mut();
        jvmti!(jvm, GetThreadInfo, this_thread, &raw mut info)?;
        Ok(JvmString(Buffer { jvm, start: info.name }))
    }
}

const NO_GENERIC_SIGNATURE: *mut *mut c_char = ptr::null_mut();

/// A class, for as long as the local reference to it lasts.
#[derive(Clone, Copy)]
pub struct Class<'a> {
    jvm: &'a Jvm,
    raw: jclass,
}

impl<'a> Class<'a> {
    /// # Safety
    /// `raw` is a reference to a class that stays valid for `'a`.
    pub unsafe fn from_raw(jvm: &'a Jvm, raw: jclass) -> Self {
        Self { jvm, raw }
    }

    pub(super) fn jvm(self) -> &'a Jvm {
        self.jvm
    }

    pub(super) fn raw(self) -> jclass {
        self.raw
    }

    pub(super) fn signature(self) -> Result<JvmString<'a>, Error> {
        let mut text = Buffer::new(self.jvm);
        // SAFETY: the class is valid, and the buffer takes what is returned.
        unsafe { jvmti!(self.jvm, GetClassSignature, self.raw, &raw mut text.start, NO_GENERIC_SIGNATURE) }?;
        Ok(JvmString(text))
    }

    pub(super) fn source_file(self) -> Result<Option<JvmString<'a>>, Error> {
        let mut text = Buffer::new(self.jvm);
        // SAFETY: the class is valid, and the buffer takes what is returned.
        match unsafe { jvmti!(self.jvm, GetSourceFileName, self.raw, &raw mut text.start) } {
            Err(error) if error.is_absent_information() => Ok(None),
            status => status.map(|()| Some(JvmString(text))),
        }
    }

    /// `None` also if the agent came too late to ask for these.
    pub(super) fn source_debug_extension(self) -> Result<Option<JvmString<'a>>, Error> {
        let mut text = Buffer::new(self.jvm);
        // SAFETY: the class is valid, and the buffer takes what is returned.
        match unsafe { jvmti!(self.jvm, GetSourceDebugExtension, self.raw, &raw mut text.start) } {
            Err(error) if error.is_absent_information() || error.lacks_capability() => Ok(None),
            status => status.map(|()| Some(JvmString(text))),
        }
    }

    /// Gives `work` the entries, in the class file's format.
    pub(super) fn with_constant_pool<T>(self, work: impl FnOnce(&[u8]) -> T) -> Result<T, Error> {
        let (mut count, mut size, mut pool) = (0, 0, Buffer::<u8>::new(self.jvm));
        // SAFETY: the class is valid, and the buffer takes the `size` bytes that are returned.
        unsafe {
            jvmti!(self.jvm, GetConstantPool, self.raw, &raw mut count, &raw mut size, &raw mut pool.start)?;
            Ok(work(array(pool.start, size)))
        }
    }

    /// 0 if the class has none.
    #[inline]
    pub(super) fn tag(self) -> Result<i64, Error> {
        let mut tag = 0;
        // SAFETY: the class is valid.
        unsafe { jvmti!(self.jvm, GetTag, self.raw, &raw mut tag) }.map(|()| tag)
    }

    pub(super) fn set_tag(self, tag: i64) -> Result<(), Error> {
        // SAFETY: the class is valid.
        unsafe { jvmti!(self.jvm, SetTag, self.raw, tag) }
    }

    /// How often the class has been redefined, if the JVM says.
    ///
    /// JVMTI's own notice, ClassFileLoadHook, slows every class load, and comes before the change. HotSpot keeps
    /// this count in `java.lang.Class` for reflection's caches, which have the same problem.
    pub(super) fn redefinitions(self, jni: Jni) -> Option<i32> {
        static FIELD: OnceLock<Option<JFieldID>> = OnceLock::new();
        let field = FIELD.get().copied().unwrap_or_else(|| {
            let found = self.redefinition_field();
            *FIELD.get_or_init(|| found.ok())
        })?;
        // SAFETY: the field is an int of `java.lang.Class`, and the object is one.
        Some(unsafe { call_jni!(jni, GetIntField, self.raw, field.into_raw()) })
    }

    #[cold]
    fn redefinition_field(self) -> jni::errors::Result<JFieldID> {
        self.jvm.vm.with_local_frame(1, |jni| {
            // SAFETY: the reference is valid, and the wrapper does not delete it.
            let class_class = jni.get_object_class(unsafe { JObject::from_raw(jni, self.raw) })?;
            jni.get_field_id(&class_class, jni_str!("classRedefinedCount"), jni_sig!("I"))
        })
    }
}

/// A jmethodID, usable only inside the load callback that brought it: later its class may be gone.
#[derive(Clone, Copy)]
pub struct MethodId<'event> {
    raw: jmethodID,
    event: PhantomData<&'event ()>,
}

impl MethodId<'_> {
    /// # Safety
    /// `raw` came with an event that lasts for the lifetime.
    pub(super) unsafe fn from_raw(raw: jmethodID) -> Self {
        Self { raw, event: PhantomData }
    }

    pub fn key(self) -> MethodKey {
        MethodKey(self.raw as usize)
    }

    /// Without `jni` the reference stays until the callback returns, which only a JNI call under -Xcheck:jni minds.
    #[inline]
    pub(super) fn with_class<T>(
        self,
        jvm: &Jvm,
        jni: Option<Jni>,
        work: impl FnOnce(Class) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: the event keeps the method alive.
        unsafe { jvmti!(jvm, GetMethodDeclaringClass, self.raw, &raw mut raw) }?;
        let result = work(Class { jvm, raw });
        // SAFETY: the call made this local reference, and `work` cannot have kept it.
        jni.inspect(|jni| unsafe { call_jni!(jni, DeleteLocalRef, raw) });
        result
    }

    #[inline]
    pub(super) fn name_and_descriptor(self, jvm: &Jvm) -> Result<(JvmString<'_>, JvmString<'_>), Error> {
        let (mut name, mut descriptor) = (Buffer::new(jvm), Buffer::new(jvm));
        // SAFETY: the event keeps the method alive, and the buffers take what is returned.
        unsafe {
            jvmti!(jvm, GetMethodName, self.raw, &raw mut name.start, &raw mut descriptor.start, NO_GENERIC_SIGNATURE)
        }?;
        Ok((JvmString(name), JvmString(descriptor)))
    }

    #[inline]
    pub(super) fn with_line_numbers<T>(self, jvm: &Jvm, work: impl FnOnce(&[LineNumber]) -> T) -> Result<T, Error> {
        const { assert!(size_of::<LineNumber>() == size_of::<jvmtiLineNumberEntry>()) };
        let (mut count, mut table) = (0, Buffer::<jvmtiLineNumberEntry>::new(jvm));
        // SAFETY: the event keeps the method alive, and the buffer takes what is returned.
        match unsafe { jvmti!(jvm, GetLineNumberTable, self.raw, &raw mut count, &raw mut table.start) } {
            Err(error) if !error.is_absent_information() => return Err(error),
            _ => {}
        }
        // SAFETY: the JVM wrote `count` entries, or left the buffer null.
        Ok(work(unsafe { array(table.start.cast(), count) }))
    }
}
