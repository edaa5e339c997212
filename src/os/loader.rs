//! Asks the dynamic loader whether there is news.

use libc::dl_phdr_info;
use std::ffi::{c_int, c_void};
use std::ptr;

/// How many libraries this process has ever loaded. It grows even if a new one takes an old one's place exactly.
pub fn load_count() -> u64 {
    let mut count = 0_u64;
    // SAFETY: `first` matches the callback's contract, and `count` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(first), ptr::from_mut(&mut count).cast()) };
    count
}

/// Stops at the first library, so the loader's lock is held for an instant only.
unsafe extern "C" fn first(object: *mut dl_phdr_info, _size: usize, count: *mut c_void) -> c_int {
    // SAFETY: the loader's description has had this field since glibc 2.4, and `count` is `load_count`'s.
    unsafe { *count.cast::<u64>() = (*object).dlpi_adds };
    1
}
