//! The three exported functions and the JVMTI callbacks. No panic gets past them.

use crate::agent::{self, Connection, Outcome, code_log, events, memory, pauses, timer};
use crate::jvm::{Callbacks, Class, CompiledMethod, SampledObject, Thread, generated_code};
use crate::logging;
use crate::os::twin;
use jni::JavaVM;
use jni::sys::{self, JNI_ERR, JNI_OK, jclass, jint, jlong, jmethodID, jobject};
use jvmti_sys::{jthread, jvmtiAddrLocationMap, jvmtiEnv, jvmtiEventCallbacks};
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use wire::code::MethodKey;
use wire::format::version::VERSION;
use wire::options::{self, Occasion};

type EntryPoint = unsafe extern "C" fn(*mut sys::JavaVM, *const c_char, *mut c_void) -> jint;

#[unsafe(no_mangle)]
unsafe extern "C" fn Agent_OnLoad(vm: *mut sys::JavaVM, options: *const c_char, _reserved: *mut c_void) -> jint {
    // SAFETY: the JVM's own arguments.
    catch_panic(|| unsafe { enter("Agent_OnLoad", vm, options, Occasion::Launch) }).unwrap_or(JNI_ERR)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn Agent_OnAttach(vm: *mut sys::JavaVM, options: *const c_char, _reserved: *mut c_void) -> jint {
    // SAFETY: the JVM's own arguments.
    catch_panic(|| unsafe { enter("Agent_OnAttach", vm, options, Occasion::Attach) }).unwrap_or(JNI_ERR)
}

#[unsafe(no_mangle)]
extern "C" fn Agent_OnUnload(_vm: *mut sys::JavaVM) {
    catch_panic(agent::shut_down);
}

/// # Safety
/// `vm` is the running JVM, and `options` is null or a C string.
unsafe fn enter(name: &str, vm: *mut sys::JavaVM, options: *const c_char, occasion: Occasion) -> jint {
    // SAFETY: the caller's promise.
    let text = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } }.to_bytes();
    // A recording shares no file with a copy of another version, which could not serve it, so this copy works beside that.
    let can_serve = |version| version == VERSION || !options::is_for_recorder(text);
    // SAFETY: the other copy exports the same entry points, and takes the same arguments.
    if let Some(first) = twin::earlier_copy(can_serve).and_then(|copy| unsafe { copy.get::<EntryPoint>(name) }.ok()) {
        // SAFETY: as above, and no copy is ever unloaded.
        return unsafe { first(vm, options, std::ptr::null_mut()) };
    }
    logging::install();
    // SAFETY: the caller's promise.
    let vm = unsafe { JavaVM::from_raw(vm) };
    match agent::request(vm, &callbacks(), text, occasion) {
        // The program must not run. Returning an error would stop it too, but the JVM would report a failed start.
        Ok(Outcome::Printed) if occasion == Occasion::Launch => std::process::exit(0),
        Ok(_) => JNI_OK,
        Err(error) => {
            log::error!("{error}");
            JNI_ERR
        }
    }
}

/// Logs nothing, because the panic hook has already done so.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn with_connection(work: impl FnOnce(&Connection)) {
    catch_panic(|| agent::connection().map(work));
}

/// `Jni` stands for the JNIEnv of the older `jni-sys` that `jvmti-sys` is built on. No callback uses it.
fn callbacks() -> Callbacks {
    let of_version_1_2 = jvmtiEventCallbacks {
        VMInit: Some(vm_init),
        VMDeath: Some(vm_death),
        ThreadStart: Some(thread_start),
        ThreadEnd: Some(thread_end),
        ClassLoad: Some(class_load),
        ClassPrepare: Some(class_prepare),
        ObjectFree: Some(object_free),
        GarbageCollectionStart: Some(garbage_collection_start),
        GarbageCollectionFinish: Some(garbage_collection_finish),
        CompiledMethodLoad: Some(compiled_method_load),
        CompiledMethodUnload: Some(compiled_method_unload),
        DynamicCodeGenerated: Some(dynamic_code_generated),
        ..Default::default()
    };
    Callbacks { of_version_1_2, reserved: 0, sampled_object_alloc }
}

extern "C" fn vm_init<Jni>(_: *mut jvmtiEnv, _: *mut Jni, _: jthread) {
    catch_panic(agent::vm_started);
}

extern "C" fn vm_death<Jni>(_: *mut jvmtiEnv, _: *mut Jni) {
    catch_panic(agent::shut_down);
}

unsafe extern "C" fn thread_start<Jni>(_: *mut jvmtiEnv, _: *mut Jni, thread: jthread) {
    // SAFETY: the reference lasts as long as the callback.
    catch_panic(|| code_log::threads::started(unsafe { Thread::from_raw(thread) }));
    catch_panic(timer::thread_started);
    catch_panic(memory::thread_started);
}

unsafe extern "C" fn thread_end<Jni>(_: *mut jvmtiEnv, _: *mut Jni, thread: jthread) {
    // SAFETY: the reference lasts as long as the callback.
    catch_panic(|| code_log::threads::ended(unsafe { Thread::from_raw(thread) }));
    catch_panic(timer::thread_ended);
    with_connection(agent::thread_ended);
}

unsafe extern "C" fn class_load<Jni>(_: *mut jvmtiEnv, _: *mut Jni, _: jthread, class: jclass) {
    with_connection(|connection| {
        // SAFETY: the reference lasts as long as the callback.
        let class = unsafe { Class::from_raw(&connection.jvm, class) };
        events::class_loaded(connection, class);
    });
}

unsafe extern "C" fn class_prepare<Jni>(_: *mut jvmtiEnv, _: *mut Jni, _: jthread, class: jclass) {
    // SAFETY: the reference lasts as long as the callback.
    with_connection(|connection| code_log::classes::prepared(unsafe { Class::from_raw(&connection.jvm, class) }));
}

unsafe extern "C" fn sampled_object_alloc(
    _: *mut jvmtiEnv,
    _: *mut sys::JNIEnv,
    _: jthread,
    object: jobject,
    class: jclass,
    size: jlong,
) {
    // SAFETY: the references last as long as the callback.
    with_connection(|it| memory::object_sampled(&unsafe { SampledObject::from_raw(&it.jvm, object, class, size) }));
}

extern "C" fn object_free(_: *mut jvmtiEnv, tag: jlong) {
    with_connection(|connection| connection.names.class_freed(tag));
}

extern "C" fn garbage_collection_start(_: *mut jvmtiEnv) {
    catch_panic(pauses::began);
}

extern "C" fn garbage_collection_finish(_: *mut jvmtiEnv) {
    catch_panic(pauses::ended);
}

unsafe extern "C" fn compiled_method_load(
    _: *mut jvmtiEnv,
    method: jmethodID,
    size: jint,
    code: *const c_void,
    map_length: jint,
    map: *const jvmtiAddrLocationMap,
    compile_info: *const c_void,
) {
    with_connection(|connection| {
        // SAFETY: the callback's own arguments, not kept beyond it.
        let event = unsafe { CompiledMethod::from_raw(method, (code, size), (map, map_length), compile_info) };
        events::method_loaded(connection, &event);
    });
}

extern "C" fn compiled_method_unload(_: *mut jvmtiEnv, method: jmethodID, code: *const c_void) {
    catch_panic(|| events::method_unloaded(code as u64, MethodKey(method as usize)));
}

unsafe extern "C" fn dynamic_code_generated(_: *mut jvmtiEnv, name: *const c_char, code: *const c_void, size: jint) {
    with_connection(|connection| {
        // SAFETY: the callback's own arguments, not kept beyond it.
        let (name, code) = unsafe { generated_code(name, code, size) };
        events::stub_generated(connection, name, code);
    });
}
