//! An executable mapping of a file that is never read. perf records such mappings, and so learns the file's path.

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use std::fs::File;

pub struct Marker {
    address: usize,
}

/// The kernel rounds it up to a page.
const LENGTH: usize = 1;

impl Marker {
    pub fn new(file: &File) -> std::io::Result<Self> {
        let protection = ProtFlags::READ | ProtFlags::EXEC;
        // SAFETY: a new private mapping, at an address of the kernel's choice, which nothing reads.
        let start = unsafe { mmap(std::ptr::null_mut(), LENGTH, protection, MapFlags::PRIVATE, file, 0) }?;
        Ok(Self { address: start as usize })
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        _ = unsafe { munmap(self.address as *mut _, LENGTH) };
    }
}
