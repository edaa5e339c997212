//! Writes the dump through libopagent, and works around that library's faults.
//!
//! It drops a record, and prints to standard output, if the dump's lock is not free within 1 ms. It leaves torn
//! records on a full disk, and says so on standard output or not at all. Its descriptor survives `exec`. All three are
//! handled through a duplicate of that descriptor, which shares its lock and its position.

use super::calls::{self, Call, CallEncoder};
use crate::os::fork::{NotInherited, point_at_nothing};
use crate::output::file::{Encoder, try_lock};
use crate::output::spool::{Drain, Groups};
use rustix::fs::{FallocateFlags, FlockOperation, fallocate, flock, fstatvfs};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{Resource, geteuid, getrlimit};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileExt;
use wire::format::oprofile as format;
use wire::libopagent::{Handle, Libopagent};
use wire::os::clock::wall_seconds;
use wire::os::processes::other_descriptor_of;

/// A reservation takes as long as the library does for a hundred loads, so a dump of this size gets room ahead of time.
const LARGE_DUMP: u64 = 1 << 20;
const ROOM_AHEAD: u64 = 2 << 20;
/// A disk with less free space keeps it for the program.
const ROOMY_DISK: u64 = 64 << 20;

pub struct ThroughLibrary {
    _not_inherited: NotInherited,
    duplicate: File,
    /// Until the library closes the dump.
    open: Option<OpenDump>,
    length: u64,
    /// The length up to which the file is known to have room.
    reserved: u64,
    /// How much of the groups has been done, while the rest waits for the lock.
    done: usize,
    /// The line records that bypass the library, for the loads since the last unload. They take one write in all.
    lines: Vec<u8>,
}

struct OpenDump {
    handle: Handle,
    descriptor: RawFd,
    not_inherited: NotInherited,
}

impl OpenDump {
    fn close(self) -> bool {
        drop(self.not_inherited);
        self.handle.close()
    }
}

impl ThroughLibrary {
    /// `dump` is the empty file that was safely made where the library will look. `arch` replaces its BFD number.
    pub fn open(library: Libopagent, mut dump: &File, arch: Option<u32>) -> io::Result<(Self, u64)> {
        let handle =
            library.open().ok_or_else(|| io::Error::other("libopagent cannot open it (try opagent=builtin)"))?;
        let descriptor = match other_descriptor_of(dump) {
            Ok(descriptor) => descriptor,
            Err(cause) => {
                handle.close();
                return Err(io::Error::other(format!("libopagent did not open it: {cause} (try opagent=builtin)")));
            }
        };
        // SAFETY: the library keeps the descriptor open until the handle is closed.
        let theirs = unsafe { BorrowedFd::borrow_raw(descriptor) };
        fcntl_setfd(theirs, FdFlags::CLOEXEC)?;
        let duplicate = File::from(theirs.try_clone_to_owned()?);
        let open = Some(OpenDump { handle, descriptor, not_inherited: NotInherited::new(descriptor) });
        let mut this = Self {
            _not_inherited: NotInherited::new(duplicate.as_raw_fd()),
            duplicate,
            open,
            length: 0,
            reserved: 0,
            done: 0,
            lines: Vec::new(),
        };

        let mut header = Vec::new();
        dump.read_to_end(&mut header)?;
        if format::decode(&header).is_err() {
            return Err(this.truncate_torn_record());
        }
        if let Some(arch) = arch {
            dump.write_all_at(&arch.to_ne_bytes(), format::ARCH_OFFSET as u64)?;
        }
        this.length = header.len() as u64;
        Ok((this, header.len() as u64))
    }

    /// Makes sure of room for `size` more bytes, because the library prints to standard output if a write fails.
    fn reserve(&mut self, size: u64) -> io::Result<()> {
        let end = self.length + size;
        if end <= self.reserved {
            return Ok(());
        }
        // KEEP_SIZE, since opjitconv cannot get past zeros.
        let allocate = |size| fallocate(&self.duplicate, FallocateFlags::KEEP_SIZE, self.length, size);
        let limit = getrlimit(Resource::Fsize).current;
        if limit.is_none()
            && end > LARGE_DUMP
            && !self.lacks_room_for(ROOMY_DISK)
            && allocate(size + ROOM_AHEAD).is_ok()
        {
            self.reserved = end + ROOM_AHEAD;
            return Ok(());
        }
        if limit.is_some_and(|limit| end > limit) {
            return Err(Errno::FBIG.into());
        }
        // A file system that cannot reserve is still usable.
        match allocate(size) {
            Err(cause @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => return Err(cause.into()),
            Err(_) if self.lacks_room_for(size) => return Err(Errno::NOSPC.into()),
            _ => self.reserved = end,
        }
        Ok(())
    }

    fn lacks_room_for(&self, size: u64) -> bool {
        fstatvfs(&self.duplicate).is_ok_and(|disk| {
            let free = if geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
            disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < size
        })
    }

    /// Returns false if it has stopped at another process's lock.
    fn forward_all(&mut self, queued: &[u8]) -> io::Result<bool> {
        let mut rest = &queued[self.done..];
        while let Some((call, size)) = calls::take(&mut rest) {
            if let Err(cause) = self.reserve(self.lines.len() as u64 + size) {
                return self.append_lines().and(Err(cause));
            }
            if let Call::LineRecord(record) = call {
                let start = self.lines.len();
                self.lines.extend_from_slice(record);
                format::set_time(&mut self.lines[start..], wall_seconds());
            } else {
                // Lines belong to the region that is live at their address, so no unload may overtake them.
                // The library finds the lock already its own, and releases it after each record.
                if !(matches!(call, Call::Load { .. }) || self.append_lines()?) || !try_lock(&self.duplicate) {
                    return Ok(false);
                }
                if !self.forward(call, size) {
                    return Err(self.truncate_torn_record());
                }
                self.length += size;
            }
            self.done = queued.len() - rest.len();
        }
        self.append_lines()
    }

    /// Returns false if they must wait for the lock.
    fn append_lines(&mut self) -> io::Result<bool> {
        if !self.lines.is_empty() && try_lock(&self.duplicate) {
            // The library has flushed its last record, and goes on at the position that both descriptors share.
            if self.duplicate.write_all(&self.lines).is_err() {
                return Err(self.truncate_torn_record());
            }
            _ = flock(&self.duplicate, FlockOperation::Unlock);
            self.length += self.lines.len() as u64;
            self.lines.clear();
        }
        Ok(self.lines.is_empty())
    }

    /// Returns false if the call has failed, or left a torn record.
    fn forward(&mut self, call: Call, size: u64) -> bool {
        let Some(OpenDump { handle, .. }) = &mut self.open else { return false };
        // The library ignores a failed flush, but that sets errno. Asking for the length each time would cost more.
        // SAFETY: it points to this thread's errno.
        unsafe { *libc::__errno_location() = 0 };
        let reported = match call {
            Call::Load { address, name, code } => handle.load(name, address, code),
            Call::Lines { address, lines } => handle.lines(address, lines.iter(), lines.files),
            Call::Unload { address } => handle.unload(address),
            Call::Close => self.open.take().is_some_and(OpenDump::close),
            Call::LineRecord(_) => false,
        };
        reported && (io::Error::last_os_error().raw_os_error() == Some(0) || self.ends_at(self.length + size))
    }

    fn ends_at(&mut self, length: u64) -> bool {
        self.duplicate.seek(SeekFrom::End(0)).is_ok_and(|end| end == length)
    }

    /// Cuts the torn record off. The library does not say why its write failed, so a trial write finds the cause.
    fn truncate_torn_record(&mut self) -> io::Error {
        self.silence_library();
        try_lock(&self.duplicate);
        let end = self.duplicate.metadata().map_or(self.length, |metadata| metadata.len());
        let cause = self.duplicate.write_all_at(&[0xff], end).err();
        let cut = self.duplicate.set_len(self.length).err();
        cut.or(cause)
            .unwrap_or_else(|| io::Error::other("libopagent did not write a whole record (try opagent=builtin)"))
    }

    /// Frees the handle without letting its buffer, or a close record, reach the dump.
    fn silence_library(&mut self) {
        if let Some(open) = self.open.take() {
            point_at_nothing(open.descriptor);
            open.close();
        }
    }
}

impl Drain for ThroughLibrary {
    fn write(&mut self, groups: Groups) -> io::Result<usize> {
        // Reserve for all the records in one system call. If they do not all fit, as many are written as do.
        _ = self.reserve(self.lines.len() as u64 + CallEncoder::size_in_file(&groups.bytes[self.done..]));
        let length_before = self.length;
        let is_done = self.forward_all(groups.bytes);
        // A library whose records have other sizes sets no errno.
        if !self.ends_at(self.length) {
            self.length = length_before;
            return Err(self.truncate_torn_record());
        }
        // The spool offers the same groups again until all are written.
        Ok(if is_done? { std::mem::take(&mut self.done) } else { 0 })
    }
}

impl Drop for ThroughLibrary {
    fn drop(&mut self) {
        self.silence_library();
        // This gives back the room that is left over.
        if self.reserved > self.length && self.ends_at(self.length) {
            _ = self.duplicate.set_len(self.length);
        }
    }
}
