//! Reads memory of this process that another thread may free, or that may never have been mapped.
//!
//! The kernel copies it through a pipe, so a bad address fails and cannot fault. Sandboxes often forbid
//! `process_vm_readv`, and a process that is not dumpable cannot open `/proc/self/mem`.

use rustix::fs::{OFlags, fcntl_setfl};
use std::io::{self, PipeReader, PipeWriter};
use std::ops::Range;
use std::os::fd::AsRawFd;

pub struct OwnMemory {
    reader: PipeReader,
    writer: PipeWriter,
    page_size: u64,
}

impl OwnMemory {
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fcntl_setfl(&writer, OFlags::NONBLOCK)?;
        // It then holds one page. A user's pipes share a quota, past which all new ones are small.
        // SAFETY: the call takes a number.
        unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 1) };
        Ok(Self { reader, writer, page_size: rustix::param::page_size() as u64 })
    }

    /// The bytes up to the first page that cannot be read.
    pub fn read(&self, addresses: Range<u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for piece in self.pieces(addresses) {
            let old_length = bytes.len();
            bytes.resize(old_length + (piece.end - piece.start) as usize, 0);
            if self.fill(piece.start, &mut bytes[old_length..]).is_none() {
                bytes.truncate(old_length);
                break;
            }
        }
        bytes
    }

    /// `None` unless all can be read. It allocates nothing, so a signal handler may call it.
    pub fn fill(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.pieces(address..address.checked_add(bytes.len() as u64)?).try_for_each(|piece| {
            let part = &mut bytes[(piece.start - address) as usize..(piece.end - address) as usize];
            // On many kernels a write that fails leaves an empty page in the pipe, which only a small one can use up.
            self.pass(piece.start, part).or_else(|| self.pass(c"".as_ptr() as u64, &mut [0]).and(None))
        })
    }

    /// With plain system calls, because glibc's would act on a `pthread_cancel` inside a signal handler.
    fn pass(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        // SAFETY: the kernel checks the addresses, and the second call writes no more than the first was given.
        let copied = unsafe {
            let written = libc::syscall(libc::SYS_write, self.writer.as_raw_fd(), address, bytes.len());
            let written = usize::try_from(written).ok().filter(|&written| written > 0)?;
            libc::syscall(libc::SYS_read, self.reader.as_raw_fd(), bytes.as_mut_ptr(), written)
        };
        (copied as usize == bytes.len()).then_some(())
    }

    /// Each lies in one page, since the kernel drops the whole of the page's worth in which it meets a bad address.
    fn pieces(&self, Range { start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        let last_in_page = self.page_size - 1;
        let from = move |start: u64| (start < end).then(|| start..(start | last_in_page).saturating_add(1).min(end));
        std::iter::successors(from(start), move |piece| from(piece.end))
    }

    pub fn bytes<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.bytes(address).map(u64::from_ne_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

    #[test]
    fn a_read_of_more_than_a_pipe_holds_is_whole_and_ends_at_a_guard_page() {
        const SIZE: usize = 1 << 20;
        let (all, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
        // SAFETY: the mapping is new, and only its first half is written.
        let start = unsafe {
            let start = mmap_anonymous(std::ptr::null_mut(), 2 * SIZE, all, flags).unwrap();
            start.cast::<u8>().write_bytes(7, SIZE);
            mprotect(start.byte_add(SIZE), SIZE, MprotectFlags::empty()).unwrap();
            start as u64
        };
        let memory = OwnMemory::open().unwrap();
        assert_eq!(memory.read(start + 100..start + 2 * SIZE as u64), vec![7; SIZE - 100]);
        assert_eq!(
            [start, start + SIZE as u64 - 4, 8, u64::MAX].map(|at| memory.word(at).is_some()),
            [true, false, false, false]
        );
    }
}
