//! The used part of the calling thread's stack, found in a way that is safe in a signal handler.

use libloading::os::unix::Library;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Memory is protected in no smaller units.
pub const PAGE_SIZE: u64 = 4096;
/// A stack pointer that is further from the thread's top is on some other stack.
const MAX_DEPTH: u64 = 256 << 20;

static FIRST_THREAD_TOP: AtomicU64 = AtomicU64::new(0);

/// Call it before the first sample.
pub fn prepare() {
    // SAFETY: the loader's variable holds the first thread's initial stack pointer, and never changes.
    let top = unsafe { Library::this().get::<*const u64>("__libc_stack_end").map(|variable| **variable) };
    FIRST_THREAD_TOP.store(top.unwrap_or(0), Relaxed);
}

/// Where the stack that holds `sp` may end, the likeliest first. glibc puts a thread's control block at the top of
/// each stack that it makes.
pub fn tops(sp: u64, control_block: u64) -> impl Iterator<Item = u64> {
    let is_near = move |top: &u64| top.checked_sub(sp).is_some_and(|depth| (1..=MAX_DEPTH).contains(&depth));
    [control_block, FIRST_THREAD_TOP.load(Relaxed)].into_iter().filter(is_near)
}

/// Gives `work` the bytes from `sp` to the top. On a stack that is not the thread's own, such as a coroutine's, it
/// gets only the rest of that page, since nothing says where such a stack ends.
pub fn with_used_part<T>(sp: u64, work: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: it only reads the thread's own register.
    let control_block = unsafe { libc::pthread_self() } as u64;
    // A guard page lies below every stack, so from a foreign one this cannot get to the top.
    let is_readable_up_to = |end: &u64| (sp & !(PAGE_SIZE - 1)..*end).step_by(PAGE_SIZE as usize).all(is_readable);
    match tops(sp, control_block).chain((sp | (PAGE_SIZE - 1)).checked_add(1)).find(is_readable_up_to) {
        // SAFETY: the pages are readable, and hold the frames of this thread, which cannot leave them meanwhile.
        Some(end) => work(unsafe { std::slice::from_raw_parts(sp as *const u8, (end - sp) as usize) }),
        None => work(&[]),
    }
}

/// The kernel reads a new signal mask before it finds that the operation is none, and no sandbox forbids this call.
fn is_readable(page: u64) -> bool {
    const NO_OPERATION: libc::c_long = -1;
    const MASK_SIZE: usize = 8;
    // SAFETY: the kernel checks the address, and changes nothing.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, NO_OPERATION, page, 0_usize, MASK_SIZE);
        page != 0 && *libc::__errno_location() == libc::EINVAL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_stack_is_whole_and_any_other_ends_with_its_page() {
        let check = || {
            let (local, foreign) = ([7_u8; 3 * PAGE_SIZE as usize], vec![0_u8; 1 << 20]);
            let local = std::hint::black_box(&local);
            assert!(with_used_part(local.as_ptr() as u64, |stack| stack.starts_with(local)));
            let page = (foreign.as_ptr() as u64).next_multiple_of(PAGE_SIZE);
            assert_eq!([page + 96, 0, 8, u64::MAX].map(|sp| with_used_part(sp, <[u8]>::len)), [4000, 0, 0, 0]);
        };
        std::thread::spawn(check).join().unwrap();
    }
}
