//! From a class to HotSpot's own structure for it.
//!
//! Each `java.lang.Class` has a hidden field that points there. A made-up field id would read it, but is fatal under
//! `-Xcheck:jni`, so `Unsafe.getLong` does.

use super::Jvm;
use super::metadata::Class;
use super::objects::this_thread;
use super::raw_jni::{Global, Jni, call_jni};
use super::vm_structs::{UnknownLayout, VmStructs, read};
use jni::sys::{jlong, jmethodID, jvalue};

pub(super) struct KlassField {
    the_unsafe: Global,
    get_long: jmethodID,
    offset: jlong,
    stack_overflow: Global,
}

// SAFETY: a method id may be used from any thread.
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
        let jni = this_thread(jvm)?;
        // SAFETY: the offset is a static int. Each call gets only what the one before has been seen to return.
        unsafe {
            let class = jni.find_class(name)?;
            let field = call_jni!(jni, GetStaticFieldID, class.raw(), c"theUnsafe".as_ptr(), signature.as_ptr());
            let field = jni.check_look_up(field, c"Unsafe.theUnsafe")?;
            let the_unsafe = jni.promote(call_jni!(jni, GetStaticObjectField, class.raw(), field), c"Unsafe")?;
            let method =
                call_jni!(jni, GetMethodID, class.raw(), c"getLong".as_ptr(), c"(Ljava/lang/Object;J)J".as_ptr());
            let get_long = jni.check_look_up(method, c"Unsafe.getLong")?;
            let stack_overflow = jni.find_class(c"java/lang/StackOverflowError")?;
            Ok(Self { the_unsafe, get_long, offset: read::<i32>(offset).into(), stack_overflow })
        }
    }

    pub fn the_unsafe(&self) -> &Global {
        &self.the_unsafe
    }

    /// The address of the class's `InstanceKlass`, which stays for as long as the reference.
    /// Fails where the thread cannot call a Java method, as when its stack is nearly full.
    pub fn read(&self, class: Class) -> Option<usize> {
        let jni = Jni::of_this_thread(class.jvm()).ok()?;
        let arguments = [jvalue { l: class.raw() }, jvalue { j: self.offset }];
        // SAFETY: the arguments are those of the method, and the offset is that of a field of this object.
        unsafe {
            if call_jni!(jni, ExceptionCheck) {
                return None;
            }
            let address = call_jni!(jni, CallLongMethodA, self.the_unsafe.raw(), self.get_long, arguments.as_ptr());
            if !call_jni!(jni, ExceptionCheck) {
                return (address != 0).then_some(address as usize);
            }
            let thrown = call_jni!(jni, ExceptionOccurred);
            call_jni!(jni, ExceptionClear);
            // Any other was sent by another thread, and is meant for the program.
            if !call_jni!(jni, IsInstanceOf, thrown, self.stack_overflow.raw()) {
                call_jni!(jni, Throw, thrown);
            }
            call_jni!(jni, DeleteLocalRef, thrown);
            None
        }
    }
}
