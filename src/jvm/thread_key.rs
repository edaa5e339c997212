//! Finds the calling thread's own structure in HotSpot. Unlike a thread-local variable, that is safe in a signal handler.

use super::Jvm;
use super::objects::this_thread;
use super::vm_structs::UnknownLayout;

/// glibc has no more.
const PTHREAD_KEYS: libc::pthread_key_t = 1024;

/// The pthread key under which HotSpot keeps it.
#[derive(Clone, Copy)]
pub struct ThreadKey(libc::pthread_key_t);

impl ThreadKey {
    /// Call it on a thread of the JVM's, whose JNIEnv is a part of its `JavaThread`.
    pub fn of(jvm: &Jvm) -> Result<Self, UnknownLayout> {
        let (jni, size) = (this_thread(jvm)?, jvm.structs()?.size("JavaThread")? as u64);
        let holds_env = |thread| (1..size).contains(&(jni.env as u64).wrapping_sub(thread));
        let key = (0..PTHREAD_KEYS).map(Self).find(|key| key.current().is_some_and(holds_env));
        key.ok_or_else(|| UnknownLayout("it keeps its threads under no key".into()))
    }

    pub fn current(self) -> Option<u64> {
        // SAFETY: glibc gives null for a key that is not in use.
        Some(unsafe { libc::pthread_getspecific(self.0) } as u64).filter(|&thread| thread != 0)
    }
}
