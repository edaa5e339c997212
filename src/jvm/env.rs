//! The agent's JVMTI environment: getting it, and switching its events on and off.

use super::service_thread;
use super::vm_structs::{UnknownLayout, VmStructs};
use crate::logging::warn_once;
use jni::JavaVM;
use jni::sys::{JNIEnv, jclass, jlong, jobject};
use jvmti_sys::jvmtiEvent::{self, *};
use jvmti_sys::jvmtiEventMode::{self, JVMTI_DISABLE, JVMTI_ENABLE};
use jvmti_sys::{JVMTI_VERSION_1_2, jthread, jvmtiCapabilities, jvmtiEnv, jvmtiEventCallbacks, jvmtiPhase};
use std::ffi::c_void;
use std::sync::OnceLock;
use std::{mem, ptr};

/// The crate's table ends with JVMTI 1.2. An older JVM ignores the rest.
#[repr(C)]
pub struct Callbacks {
    pub of_version_1_2: jvmtiEventCallbacks,
    pub reserved: usize,
    pub sampled_object_alloc: unsafe extern "C" fn(*mut jvmtiEnv, *mut JNIEnv, jthread, jobject, jclass, jlong),
}

/// Calls a JVMTI function. Its status is read as an integer, because the crate's enum lacks the newest codes.
macro_rules! jvmti {
    ($jvm:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $jvm.raw();
        let declared = (**env).$function.expect("JVMTI 1.2 has this function");
        if false {
            // Checks the arguments' types, which the transmute would not.
            declared(env $(, $argument)*);
        }
        #[allow(clippy::missing_transmute_annotations)]
        let function: unsafe extern "C" fn(_ $(, jvmti!(@infer $argument))*) -> u32 = std::mem::transmute(declared);
        $crate::jvm::Error::check(stringify!($function), function(env $(, $argument)*))
    }};
    (@infer $argument:expr) => { _ };
}
pub(super) use jvmti;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{function} failed with error {code}")]
pub struct Error {
    function: &'static str,
    code: i32,
}

impl Error {
    const INVALID_METHODID: i32 = 23;
    const NOT_AVAILABLE: i32 = 98;
    const MUST_POSSESS_CAPABILITY: i32 = 99;
    const ABSENT_INFORMATION: i32 = 101;
    const NATIVE_METHOD: i32 = 104;
    const WRONG_PHASE: i32 = 112;

    pub(super) fn check(function: &'static str, status: u32) -> Result<(), Self> {
        if status == 0 { Ok(()) } else { Err(Self { function, code: status as i32 }) }
    }

    /// The class file does not have what was asked for.
    pub(super) fn is_absent_information(self) -> bool {
        matches!(self.code, Self::ABSENT_INFORMATION | Self::NATIVE_METHOD)
    }

    pub(super) fn is_not_available(self) -> bool {
        self.code == Self::NOT_AVAILABLE
    }

    pub(super) fn lacks_capability(self) -> bool {
        self.code == Self::MUST_POSSESS_CAPABILITY
    }

    /// Logs the first error, leaving out those that only mean that the method or the VM is gone.
    pub fn report(self) {
        if matches!(self.code, Self::INVALID_METHODID | Self::WRONG_PHASE) {
            log::debug!("JVMTI: {self}");
        } else {
            warn_once!("JVMTI: {self}; some code may go unnamed, and further errors are not logged");
        }
    }
}

/// tag_objects, get_source_file_name, get_line_numbers, compiled_method_load_events, garbage_collection_events and
/// object_free_events. All six can be had on attach.
const CAPABILITIES: jvmtiCapabilities = jvmtiCapabilities {
    _bindgen_bitfield_1_: capability(0) | capability(11) | capability(12) | capability(27) | capability(31),
    _bindgen_bitfield_2_: capability(32),
    _bindgen_bitfield_3_: 0,
    _bindgen_bitfield_4_: 0,
};

/// get_constant_pool, and get_source_debug_extension, which is refused on attach. They serve only Kotlin's lines.
const OPTIONAL: [jvmtiCapabilities; 2] = [
    jvmtiCapabilities { _bindgen_bitfield_2_: capability(35), ..CAPABILITIES },
    jvmtiCapabilities { _bindgen_bitfield_1_: capability(13), ..CAPABILITIES },
];

pub(super) const fn capability(number: u32) -> u32 {
    if cfg!(target_endian = "little") { 1 << (number % 32) } else { 1 << (31 - number % 32) }
}

/// Unload events are enabled before load events, so that no reported method's unload is missed. Pauses come
/// before both, since [`service_thread`] must guard the first load.
const EVENTS: [jvmtiEvent; 9] = [
    JVMTI_EVENT_VM_INIT,
    JVMTI_EVENT_VM_DEATH,
    JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
    JVMTI_EVENT_GARBAGE_COLLECTION_START,
    JVMTI_EVENT_OBJECT_FREE,
    JVMTI_EVENT_CLASS_LOAD,
    JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
    JVMTI_EVENT_COMPILED_METHOD_LOAD,
    JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
];

/// Ends are enabled first, so that no reported thread's end is missed.
const THREAD_EVENTS: [jvmtiEvent; 2] = [JVMTI_EVENT_THREAD_END, JVMTI_EVENT_THREAD_START];

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Another JVM may grant the same capabilities, but its events point to structures of its own.
    #[error("this JVM, {0}, is not HotSpot, so the agent stays idle: use a JDK with HotSpot")]
    NotHotSpot(String),
    #[error("this JVM cannot report compiled code ({0}): use HotSpot 8 or later, with JVMTI built in")]
    Jvmti(#[from] Error),
}

/// Never disposed of once it has callbacks: they can still be running after `stop`, VMDeath and Agent_OnUnload.
pub struct Jvm {
    pub(super) vm: JavaVM,
    env: *mut jvmtiEnv,
    /// 8, 11, 17 and so on.
    pub(super) feature: u32,
}

// SAFETY: a JVMTI environment may be used from any thread.
unsafe impl Send for Jvm {}
// SAFETY: as above.
unsafe impl Sync for Jvm {}

impl Jvm {
    /// Gets the capabilities and registers the callbacks. On failure the JVM is as it was.
    pub fn connect(vm: JavaVM, callbacks: &Callbacks) -> Result<Self, ConnectError> {
        let mut env: *mut c_void = ptr::null_mut();
        // SAFETY: `vm` is the running JVM; the structures outlive the calls, and the JVM copies them.
        unsafe {
            let status = ((**vm.get_raw()).v1_2.GetEnv)(vm.get_raw(), &raw mut env, JVMTI_VERSION_1_2 as i32);
            Error::check("GetEnv", status as u32)?;
            let mut jvm = Self { vm, env: env.cast(), feature: 0 };
            // From JDK 9 on, JVMTI's major version is the JDK's.
            let mut version = 0;
            _ = jvmti!(jvm, GetVersionNumber, &raw mut version);
            jvm.feature = match version as u32 >> 16 & 0xfff {
                1 => 8,
                major => major,
            };
            let prepare = || -> Result<(), ConnectError> {
                jvm.require_hotspot()?;
                jvmti!(jvm, AddCapabilities, ptr::from_ref(&CAPABILITIES))?;
                Ok(jvmti!(
                    jvm,
                    SetEventCallbacks,
                    ptr::from_ref(callbacks).cast::<jvmtiEventCallbacks>(),
                    size_of::<Callbacks>() as i32
                )?)
            };
            prepare().inspect_err(|_| _ = jvmti!(jvm, DisposeEnvironment))?;
            OPTIONAL.iter().for_each(|capability| _ = jvmti!(jvm, AddCapabilities, ptr::from_ref(capability)));
            jvm.count_redefinitions();
            Ok(jvm)
        }
    }

    pub(super) fn raw(&self) -> *mut jvmtiEnv {
        self.env
    }

    pub(super) fn is_jdk_8(&self) -> bool {
        self.feature == 8
    }

    pub(super) fn structs(&self) -> Result<&'static VmStructs, UnknownLayout> {
        static STRUCTS: OnceLock<Result<VmStructs, UnknownLayout>> = OnceLock::new();
        STRUCTS.get_or_init(|| VmStructs::of(self.vm.get_raw().cast())).as_ref().map_err(Clone::clone)
    }

    /// Whether it is between VMInit and VMDeath.
    pub fn is_live(&self) -> bool {
        matches!(self.phase(), Some(jvmtiPhase::JVMTI_PHASE_LIVE))
    }

    /// Whether it is still loading the agents of its command line.
    pub(super) fn is_launching(&self) -> bool {
        matches!(self.phase(), Some(jvmtiPhase::JVMTI_PHASE_ONLOAD))
    }

    fn phase(&self) -> Option<jvmtiPhase> {
        let mut phase = jvmtiPhase::JVMTI_PHASE_DEAD;
        // SAFETY: the environment is valid, and the enum has every phase.
        unsafe { jvmti!(self, GetPhase, &raw mut phase) }.ok().map(|()| phase)
    }

    /// Switches all events on, or none.
    pub fn listen(&self) -> Result<(), Error> {
        if self.is_live() {
            service_thread::find();
        }
        self.enable(self.events()).inspect_err(|_| self.stop_listening())
    }

    fn events(&self) -> impl DoubleEndedIterator<Item = jvmtiEvent> {
        let is_safe = |event: &_| self.posts_unloads() || !matches!(event, JVMTI_EVENT_COMPILED_METHOD_UNLOAD);
        EVENTS.into_iter().filter(is_safe).chain((!self.replays_in_vm_death()).then_some(JVMTI_EVENT_THREAD_END))
    }

    /// From JDK 26 on, all events are off before VMDeath, and the last one is the exiting thread's ThreadEnd.
    pub fn replays_in_vm_death(&self) -> bool {
        self.feature < 26
    }

    /// Whether the agent takes CompiledMethodUnload events.
    ///
    /// It does not on JDK 8, which queues a collection's unloads on a lock-free list and reads each node again after
    /// publishing it, when the service thread may have freed it. Sooner or later that corrupts the JVM's C heap.
    pub fn posts_unloads(&self) -> bool {
        !self.is_jdk_8()
    }

    pub fn stop_listening(&self) {
        // The loads that are still queued need the guard of the pauses' events.
        self.disable([JVMTI_EVENT_COMPILED_METHOD_LOAD].into_iter());
        service_thread::wait_until_asleep();
        self.disable(self.events());
    }

    pub fn listen_to_classes(&self) -> Result<(), Error> {
        self.enable([JVMTI_EVENT_CLASS_PREPARE])
    }

    pub fn stop_listening_to_classes(&self) {
        self.disable([JVMTI_EVENT_CLASS_PREPARE].into_iter());
    }

    pub fn listen_to_threads(&self) -> Result<(), Error> {
        self.enable(THREAD_EVENTS)
    }

    pub fn stop_listening_to_threads(&self) {
        // ThreadEnd stays on where the exit needs it.
        let stays_on = |event| self.events().any(|other| other as u32 == event as u32);
        self.disable(THREAD_EVENTS.into_iter().filter(|&event| !stays_on(event)));
    }

    fn enable(&self, events: impl IntoIterator<Item = jvmtiEvent>) -> Result<(), Error> {
        events.into_iter().try_for_each(|event| self.switch(JVMTI_ENABLE, event as u32))
    }

    fn disable(&self, events: impl DoubleEndedIterator<Item = jvmtiEvent>) {
        events.rev().for_each(|event| self.switch(JVMTI_DISABLE, event as u32).unwrap_or_else(Error::report));
    }

    /// It takes the event's number, since the crate's enum lacks the newest.
    pub(super) fn switch(&self, mode: jvmtiEventMode, event: u32) -> Result<(), Error> {
        type Variadic<E, R> = unsafe extern "C" fn(*mut jvmtiEnv, jvmtiEventMode, E, jthread, ...) -> R;
        // SAFETY: the environment is valid, a null thread means all threads, and the status is an integer.
        let status = unsafe {
            let declared = (**self.env).SetEventNotificationMode.expect("JVMTI 1.2 has this function");
            mem::transmute::<Variadic<_, _>, Variadic<u32, u32>>(declared)(self.env, mode, event, ptr::null_mut())
        };
        Error::check("SetEventNotificationMode", status)
    }
}
