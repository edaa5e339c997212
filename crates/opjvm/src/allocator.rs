//! The settings of glibc's allocator.

/// A larger block, such as a library's tables while they are read, goes back to the system when it is freed.
/// By itself glibc raises this limit to the largest block so far, and then keeps them.
#[cfg(target_env = "gnu")]
const MAX_BLOCK_IN_HEAP: i32 = 256 << 10;
/// A recording makes and frees a copy of a stack for each sample. With less slack, each batch would cost page faults.
#[cfg(target_env = "gnu")]
const MAX_FREE_IN_HEAP: i32 = 4 << 20;

pub fn tune() {
    // SAFETY: the calls only set numbers, which the allocator checks.
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAX_BLOCK_IN_HEAP);
        libc::mallopt(libc::M_TRIM_THRESHOLD, MAX_FREE_IN_HEAP);
    }
}
