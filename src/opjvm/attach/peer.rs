//! Who is at the other end of a socket.

use std::io;
use std::os::fd::AsRawFd;

/// Its process id in this process's PID namespace, or 0 if it has none there.
pub fn peer_pid(socket: &impl AsRawFd) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the descriptor is open, and `peer` has the type and size that SO_PEERCRED fills.
    let status = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    if status == 0 { Ok(peer.pid as u32) } else { Err(io::Error::last_os_error()) }
}
