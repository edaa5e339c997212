//! What a sample needs of the calling thread besides its stack. None of it takes a lock or allocates.

use super::Context;
use libc::{c_int, ucontext_t};
use std::mem::MaybeUninit;
use wire::format::samples::NAME_SIZE;

unsafe extern "C" {
    fn getcontext(context: *mut ucontext_t) -> c_int;
}

/// Gives `work` the registers of a frame that lasts until it returns.
#[inline(never)]
pub fn with_context(work: impl FnOnce(&Context)) {
    let mut context = MaybeUninit::<ucontext_t>::zeroed();
    // SAFETY: the call fills it in, and returns once since nothing resumes it. A `ucontext_t` goes on for more than so
    // many words after `uc_mcontext` begins.
    unsafe {
        getcontext(context.as_mut_ptr());
        work(&*(&raw const (*context.as_ptr()).uc_mcontext).cast());
    }
}

pub fn thread_name() -> [u8; NAME_SIZE] {
    let mut name = [0; NAME_SIZE];
    // SAFETY: the kernel writes at most so many bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// For work in the midst of the program's own, which may be about to read `errno`.
pub fn keeping_errno(work: impl FnOnce()) {
    // SAFETY: it is this thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        work();
        *libc::__errno_location() = errno;
    }
}
