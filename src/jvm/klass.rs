//! From a class to HotSpot's own structure for it.
//!
//! Each `java.lang.Class` has a hidden field that points there. A made-up field id would read it, but is fatal under
//! `-Xcheck:jni`, so `Unsafe.getLong` does.

use super::Jvm;
use super::metadata::Class;
use super::raw_jni::{Jni, call_jni};
use super::vm_structs::{UnknownLayout, VmStructs, read, require};
use jni::sys::{jclass, jlong, jmethodID, jobject, jvalue};
use std::ffi::CStr;
use std::marker::PhantomData;

/// The address of an `InstanceKlass`, which stays for as long as the reference to its class.
#[derive(Clone, Copy)]
pub struct Klass<'a>(usize, PhantomData<Class<'a>>);

impl Klass<'_> {
    pub fn address(self) -> usize {
        self.0
    }
}

/// Its references are global, and never freed.
pub(super) struct KlassField {
    the_unsafe: jobject,
    get_long: jmethodID,
    offset: jlong,
    stack_overflow: jclass,
}

// SAFETY: global references and method ids may be used from any thread.
unsafe impl Send for KlassField {}
// SAFETY: as above.
unsafe impl Sync for KlassField {}

impl KlassField {
    /// Call it in the live phase, on a thread of the JVM's.
    pub fn new(jvm: &Jvm, structs: &VmStructs) -> Result<Self, UnknownLayout> {
        let (name, signature) = match jvm.is_jdk_8() {
            true => (c"sun/misc/Unsafe", c"Lsun/misc/Unsafe;"),
            false => (c"jdk/internal/misc/Unsafe", c"Ljdk/internal/misc/Unsafe;"),
        };
        let offset = structs.location(&["java_lang_Class::_klass_offset"], "int")?;
        let jni = Jni::of_this_thread(jvm).map_err(|error| UnknownLayout(error.to_string()))?;
        // SAFETY: the offset is a static int. Each call gets only what the one before has been seen to return.
        unsafe {
            let found = |is_null: bool| {
                call_jni!(jni, ExceptionClear);
                require(!is_null, "it has no Unsafe.getLong")
            };
            let global = |local: jobject| {
                found(local.is_null())?;
                let global = call_jni!(jni, NewGlobalRef, local);
                call_jni!(jni, DeleteLocalRef, local);
                found(global.is_null()).map(|()| global)
            };
            let find_class = |name: &CStr| global(call_jni!(jni, FindClass, name.as_ptr()));
            let class = find_class(name)?;
            let field = call_jni!(jni, GetStaticFieldID, class, c"theUnsafe".as_ptr(), signature.as_ptr());
            found(field.is_null())?;
            let the_unsafe = global(call_jni!(jni, GetStaticObjectField, class, field))?;
            let get_long = call_jni!(jni, GetMethodID, class, c"getLong".as_ptr(), c"(Ljava/lang/Object;J)J".as_ptr());
            found(get_long.is_null())?;
            let stack_overflow = find_class(c"java/lang/StackOverflowError")?;
            Ok(Self { the_unsafe, get_long, offset: read::<i32>(offset).into(), stack_overflow })
        }
    }

    /// Fails where the thread cannot call a Java method, as when its stack is nearly full.
    pub fn read<'a>(&self, jni: Jni, class: Class<'a>) -> Option<Klass<'a>> {
        let arguments = [jvalue { l: class.raw() }, jvalue { j: self.offset }];
        // SAFETY: the arguments are those of the method, and the offset is that of a field of this object.
        unsafe {
            if call_jni!(jni, ExceptionCheck) {
                return None;
            }
            let address = call_jni!(jni, CallLongMethodA, self.the_unsafe, self.get_long, arguments.as_ptr());
            if !call_jni!(jni, ExceptionCheck) {
                return (address != 0).then_some(Klass(address as usize, PhantomData));
            }
            let thrown = call_jni!(jni, ExceptionOccurred);
            call_jni!(jni, ExceptionClear);
            // Any other was sent by another thread, and is meant for the program.
            if !call_jni!(jni, IsInstanceOf, thrown, self.stack_overflow) {
                call_jni!(jni, Throw, thrown);
            }
            call_jni!(jni, DeleteLocalRef, thrown);
            None
        }
    }
}
