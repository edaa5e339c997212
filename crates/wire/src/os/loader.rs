//! Walks the dynamic loader's list of the objects in this process.

use libc::dl_phdr_info;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;

/// Gives `visit` each object with its path, which may be empty, in the order of loading. The loader's lock is held.
pub fn for_each_object<F: FnMut(&OsStr, &dl_phdr_info) -> ControlFlow<()>>(mut visit: F) {
    // SAFETY: `call` matches the callback's contract, and `visit` outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

/// How many libraries this process has ever loaded. It grows even if a new one takes an old one's place exactly.
pub fn load_count() -> u64 {
    let mut count = 0;
    // Each object has the count, since glibc 2.4. Stopping at the first holds the loader's lock for an instant only.
    for_each_object(|_, object| {
        count = object.dlpi_adds;
        ControlFlow::Break(())
    });
    count
}

unsafe extern "C" fn call<F: FnMut(&OsStr, &dl_phdr_info) -> ControlFlow<()>>(
    object: *mut dl_phdr_info,
    _size: usize,
    visit: *mut c_void,
) -> c_int {
    // SAFETY: the loader describes an object and names it, and `visit` is `for_each_object`'s.
    let (object, path, visit) = unsafe { (&*object, CStr::from_ptr((*object).dlpi_name), &mut *visit.cast::<F>()) };
    visit(OsStr::from_bytes(path.to_bytes()), object).is_break().into()
}
