//! Reads Java objects through JNI. No wrong field can be read, since each is checked against its object's class.

use super::Jvm;
use super::raw_jni::{Global, Jni, call_jni};
use super::vm_structs::UnknownLayout;
use jni::sys::{jfieldID, jmethodID, jobject, jvalue};
use std::ffi::CStr;
use std::ptr;

/// A local reference that is not null, for a thread that has attached itself. It is freed when it is dropped.
pub struct Object {
    jni: Jni,
    raw: jobject,
}

/// An instance's field of one type.
pub struct Field {
    class: Global,
    id: jfieldID,
    /// The first letter of its signature.
    kind: u8,
}

/// An instance's method that takes nothing and returns an object.
pub struct Getter {
    class: Global,
    id: jmethodID,
}

// SAFETY: the id of a field may be used from any thread.
unsafe impl Send for Field {}
// SAFETY: as above.
unsafe impl Sync for Field {}

pub(super) fn this_thread(jvm: &Jvm) -> Result<Jni, UnknownLayout> {
    Jni::of_this_thread(jvm).map_err(|error| UnknownLayout(error.to_string()))
}

impl Field {
    /// The first of these names and signatures that the class has.
    pub(super) fn find(jni: Jni, class: &CStr, choices: &[(&CStr, &CStr)]) -> Result<Self, UnknownLayout> {
        let class = jni.find_class(class)?;
        let found = choices.iter().find_map(|(name, signature)| {
            // SAFETY: the class is valid, and both are C strings.
            let id = unsafe { call_jni!(jni, GetFieldID, class.raw(), name.as_ptr(), signature.as_ptr()) };
            Some((jni.check_look_up(id, name).ok()?, signature.to_bytes()[0]))
        });
        let (id, kind) = found.ok_or_else(|| UnknownLayout(format!("it has no field {:?}", choices[0].0)))?;
        Ok(Self { class, id, kind })
    }

    /// From the start of its object.
    pub(super) fn offset(&self, jni: Jni, the_unsafe: &Global) -> Result<u64, UnknownLayout> {
        let (name, signature) = (c"objectFieldOffset", c"(Ljava/lang/reflect/Field;)J");
        // SAFETY: the argument is that of the method, and each call's result is checked before it is used.
        unsafe {
            let class = jni.promote(call_jni!(jni, GetObjectClass, the_unsafe.raw()), c"Unsafe")?;
            let method = call_jni!(jni, GetMethodID, class.raw(), name.as_ptr(), signature.as_ptr());
            let method = jni.check_look_up(method, name)?;
            let field = jni.promote(call_jni!(jni, ToReflectedField, self.class.raw(), self.id, false), c"Field")?;
            let offset = call_jni!(jni, CallLongMethodA, the_unsafe.raw(), method, &jvalue { l: field.raw() });
            let has_failed = call_jni!(jni, ExceptionCheck);
            jni.check_look_up(if has_failed { ptr::null_mut() } else { method }, c"offset").map(|_| offset as u64)
        }
    }
}

impl Getter {
    pub(super) fn find(jni: Jni, class: &CStr, name: &CStr, signature: &CStr) -> Result<Self, UnknownLayout> {
        let class = jni.find_class(class)?;
        // SAFETY: the class is valid, and both are C strings.
        let id = unsafe { call_jni!(jni, GetMethodID, class.raw(), name.as_ptr(), signature.as_ptr()) };
        Ok(Self { class, id: jni.check_look_up(id, name)? })
    }
}

impl Object {
    /// # Safety
    /// `raw` is null, or a local reference that the caller gives up.
    unsafe fn own(jni: Jni, raw: jobject) -> Option<Self> {
        (!raw.is_null()).then(|| Self { jni, raw })
    }

    /// The result of a call, which may have thrown.
    ///
    /// # Safety
    /// As for [`Self::own`].
    unsafe fn returned(jni: Jni, raw: jobject) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::own(jni, jni.check_look_up(raw, c"result").ok()?) }
    }

    pub(super) fn of(jni: Jni, kept: &Global) -> Option<Self> {
        // SAFETY: the reference is valid, and the call makes a new one.
        unsafe { Self::own(jni, call_jni!(jni, NewLocalRef, kept.raw())) }
    }

    /// What a static method without parameters returns.
    pub(super) fn from_static(jni: Jni, class: &CStr, name: &CStr, signature: &CStr) -> Result<Self, UnknownLayout> {
        let class = jni.find_class(class)?;
        // SAFETY: the method is checked before it is called, and takes no arguments.
        let result = unsafe {
            let id = call_jni!(jni, GetStaticMethodID, class.raw(), name.as_ptr(), signature.as_ptr());
            let id = jni.check_look_up(id, name)?;
            Self::returned(jni, call_jni!(jni, CallStaticObjectMethodA, class.raw(), id, ptr::null()))
        };
        result.ok_or_else(|| UnknownLayout(format!("{name:?} has failed")))
    }

    pub(super) fn keep(&self) -> Option<Global> {
        // SAFETY: the reference is valid.
        unsafe { self.jni.global(self.raw) }
    }

    pub(super) fn is(&self, kept: &Global) -> bool {
        // SAFETY: both references are valid.
        unsafe { call_jni!(self.jni, IsSameObject, self.raw, kept.raw()) }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        // SAFETY: both references are valid.
        unsafe { call_jni!(self.jni, IsSameObject, self.raw, other.raw) }
    }

    pub(super) fn is_instance_of(&self, class: &Global) -> bool {
        // SAFETY: both references are valid.
        unsafe { call_jni!(self.jni, IsInstanceOf, self.raw, class.raw()) }
    }

    /// `None` for null, and if it has no such field.
    pub(super) fn get(&self, field: &Field) -> Option<Self> {
        let has_it = field.kind == b'L' && self.is_instance_of(&field.class);
        // SAFETY: the object has this field.
        has_it.then(|| unsafe { Self::own(self.jni, call_jni!(self.jni, GetObjectField, self.raw, field.id)) })?
    }

    pub(super) fn number(&self, field: &Field) -> Option<i64> {
        // SAFETY: the object has this field, of this type.
        unsafe {
            match Some(field.kind).filter(|_| self.is_instance_of(&field.class))? {
                b'I' => Some(call_jni!(self.jni, GetIntField, self.raw, field.id).into()),
                b'J' => Some(call_jni!(self.jni, GetLongField, self.raw, field.id)),
                _ => None,
            }
        }
    }

    /// `None` also if the method throws.
    pub(super) fn call(&self, getter: &Getter) -> Option<Self> {
        // SAFETY: the object has this method, which takes no arguments.
        self.is_instance_of(&getter.class).then(|| unsafe {
            Self::returned(self.jni, call_jni!(self.jni, CallObjectMethodA, self.raw, getter.id, ptr::null()))
        })?
    }

    /// Where it lies. That holds only until the collector's next pause.
    pub(super) fn address(&self) -> u64 {
        // SAFETY: HotSpot's local reference is the address of a word that holds the object's, and which a pause may write.
        unsafe { self.raw.cast::<u64>().read_volatile() }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is this value's own.
        unsafe { call_jni!(self.jni, DeleteLocalRef, self.raw) };
    }
}

/// The elements of a `Stream`.
pub struct Elements {
    array: Global,
    jni: Jni,
    pub len: usize,
}

impl Elements {
    pub(super) fn collector(jni: Jni) -> Result<Getter, UnknownLayout> {
        Getter::find(jni, c"java/util/stream/Stream", c"toArray", c"()[Ljava/lang/Object;")
    }

    /// `to_array` is from [`Self::collector`].
    pub(super) fn of(stream: &Object, to_array: &Getter) -> Option<Self> {
        let (array, jni) = (stream.call(to_array)?.keep()?, stream.jni);
        // SAFETY: that method returns an array of objects.
        Some(Self { len: unsafe { call_jni!(jni, GetArrayLength, array.raw()) } as usize, array, jni })
    }

    pub fn get(&self, index: usize) -> Option<Object> {
        // SAFETY: the index is in the array.
        (index < self.len).then(|| unsafe {
            Object::own(self.jni, call_jni!(self.jni, GetObjectArrayElement, self.array.raw(), index as i32))
        })?
    }
}

/// A static int of a class's.
pub(super) fn constant(jni: Jni, class: &Global, name: &CStr) -> Option<i64> {
    // SAFETY: the field is checked before it is read.
    unsafe {
        let id = jni.check_look_up(call_jni!(jni, GetStaticFieldID, class.raw(), name.as_ptr(), c"I".as_ptr()), name);
        Some(call_jni!(jni, GetStaticIntField, class.raw(), id.ok()?).into())
    }
}
