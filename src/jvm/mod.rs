//! The only part that speaks JVMTI. It turns the JVM's events into the plain model of `code`.
//!
//! No lock or map guard that a callback takes is ever held across a call into the JVM: such a call can stop at a safepoint, and after
//! the VM's last one it never returns.

#[allow(unsafe_code)]
mod allocated_bytes;
#[allow(unsafe_code)]
mod class_layout;
#[allow(unsafe_code)]
mod class_refs;
#[allow(unsafe_code)]
mod classes;
#[allow(unsafe_code)]
mod code_heap;
#[allow(unsafe_code)]
mod continuations;
#[allow(unsafe_code)]
mod daemon;
#[allow(unsafe_code)]
mod env;
#[allow(unsafe_code)]
mod event;
#[allow(unsafe_code)]
mod frames;
#[allow(unsafe_code)]
mod heap_sampler_state;
#[allow(unsafe_code)]
mod heap_sampling;
#[allow(unsafe_code)]
mod klass;
mod line_table;
#[allow(unsafe_code)]
mod metadata;
#[allow(unsafe_code)]
mod monitors;
mod names;
#[allow(unsafe_code)]
mod native_thread;
#[allow(unsafe_code)]
mod objects;
#[allow(unsafe_code)]
mod other_agents;
mod queued_locks;
#[allow(unsafe_code)]
mod raw_jni;
mod raw_method;
#[allow(unsafe_code)]
mod redefinition;
#[allow(unsafe_code)]
mod references;
#[allow(unsafe_code)]
mod replay;
#[allow(unsafe_code)]
mod reported;
#[allow(unsafe_code)]
mod safepoints;
pub mod service_thread;
mod source_map;
#[allow(unsafe_code)]
mod thread_key;
mod thread_state;
#[allow(unsafe_code)]
mod threads;
#[allow(unsafe_code)]
mod tiers;
mod virtual_threads;
#[allow(unsafe_code)]
mod vm_structs;

pub use allocated_bytes::AllocatedBytes;
pub use class_refs::WeakClass;
pub use classes::ClassReader;
pub use continuations::Continuations;
pub use env::{Callbacks, ConnectError, Error, Jvm};
pub use event::{CompiledMethod, generated_code};
pub use frames::frame_of;
pub use heap_sampler_state::HeapSamplerState;
pub use heap_sampling::{HeapSampling, SampledObject, WeakObject};
pub use metadata::{Class, MethodId};
pub use monitors::{Monitors, Owner};
pub use names::NameCache;
pub use native_thread::NativeThread;
pub use objects::Object;
pub use other_agents::is_hotspots_code;
pub use queued_locks::{LockState, OwnerCheck, QueuedLock, QueuedLocks};
pub use raw_method::{ClassSource, LineNumber, RawMethod};
pub use redefinition::Epoch;
pub use reported::{Nmethod, Reported};
pub use safepoints::has_only_safepoints;
pub use thread_key::ThreadKey;
pub use thread_state::ThreadStateReader;
pub use threads::{KeptName, KeptThread, Thread, ThreadFields, ThreadReader};
pub use tiers::tier_of;
pub use virtual_threads::VirtualThreads;
pub use vm_structs::UnknownLayout;
