//! Keeps output files from children that fork and do not exec, which close-on-exec does not cover.
//!
//! Such a child would share the file's lock, keep opjitconv from deleting the dump, and at its `exit` flush
//! whatever libopagent had buffered.

use std::os::fd::RawFd;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const FREE: RawFd = -1;

/// Atomics, because the child of a threaded process can take no lock. There are twice as many as all outputs need.
static DESCRIPTORS: [AtomicI32; 16] = [const { AtomicI32::new(FREE) }; 16];

/// While this lives, a forked child finds /dev/null at the descriptor. Drop it before closing the descriptor.
pub struct NotInherited(Option<&'static AtomicI32>);

impl NotInherited {
    pub fn new(descriptor: RawFd) -> Self {
        static REGISTER: Once = Once::new();
        // SAFETY: the handler is async-signal-safe, and this library is never unloaded.
        REGISTER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(redirect_in_child)) });
        Self(DESCRIPTORS.iter().find(|slot| slot.compare_exchange(FREE, descriptor, SeqCst, SeqCst).is_ok()))
    }
}

impl Drop for NotInherited {
    fn drop(&mut self) {
        self.0.inspect(|slot| slot.store(FREE, SeqCst));
    }
}

extern "C" fn redirect_in_child() {
    for descriptor in DESCRIPTORS.iter().map(|slot| slot.swap(FREE, SeqCst)).filter(|&fd| fd != FREE) {
        point_at_nothing(descriptor);
    }
}

/// Redirects the descriptor to /dev/null. If it were closed, later writes could reach whatever takes its number.
pub fn point_at_nothing(descriptor: RawFd) {
    // SAFETY: these calls are async-signal-safe and touch no memory but the path. The number stays open for its owner.
    unsafe {
        let nothing = libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        if nothing >= 0 {
            libc::dup3(nothing, descriptor, libc::O_CLOEXEC);
            libc::close(nothing);
        }
    }
}
