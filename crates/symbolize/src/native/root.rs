//! Opens files by a process's paths. They may be another user's, and are not to be trusted.

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::{self, Errno};
use std::fs::{File, Metadata};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use wire::os::process::{Process, descriptor_path};

/// The kernel asks for another try if anything is renamed or mounted during a look-up.
const MAX_TRIES: usize = 32;

pub struct Root {
    pub folder: OwnedFd,
    /// Whose process it is, if that is known.
    user: Option<u32>,
}

impl Root {
    pub fn of(process: &Process) -> Option<Self> {
        Self::at(&process.entry("root"), process.status().map(|status| status.fuid))
    }

    pub fn of_host() -> Option<Self> {
        Self::at("/".as_ref(), None)
    }

    fn at(path: &Path, user: Option<u32>) -> Option<Self> {
        Some(Self { folder: rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?, user })
    }

    /// Absolute links lead to this root, as they do for the process.
    pub fn open(&self, path: &Path) -> Option<File> {
        open_if_regular(self.look_up(path)?)
    }

    /// For a file that the process has not mapped. Root must not read for a user what that user may not.
    pub fn open_for_user(&self, path: &Path) -> Option<File> {
        let handle = self.look_up(path)?;
        let file = descriptor_path(&handle).metadata().ok()?;
        let is_allowed = !rustix::process::geteuid().is_root() || may_read(self.user, file.uid(), file.mode());
        is_allowed.then(|| open_if_regular(handle))?
    }

    fn look_up(&self, path: &Path) -> Option<OwnedFd> {
        let (path, flags) = (path.strip_prefix("/").ok()?, OFlags::PATH | OFlags::CLOEXEC);
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        confined_or_plain(
            || rustix::fs::openat2(&self.folder, path, flags, Mode::empty(), resolve),
            || rustix::fs::openat(&self.folder, path, flags, Mode::empty()),
        )
    }
}

/// `plain` follows links out of the root, so nothing that a user can bring about may lead to it.
fn confined_or_plain<T>(confined: impl FnMut() -> io::Result<T>, plain: impl FnOnce() -> io::Result<T>) -> Option<T> {
    match std::iter::repeat_with(confined).take(MAX_TRIES).find(|result| !matches!(result, Err(Errno::AGAIN)))? {
        // Before Linux 5.6, or under an old seccomp profile. Whatever is found must still prove to be the file.
        Err(Errno::NOSYS | Errno::PERM) => plain().ok(),
        opened => opened.ok(),
    }
}

fn may_read(user: Option<u32>, owner: u32, mode: u32) -> bool {
    mode & libc::S_IROTH != 0 || user.is_some_and(|user| user == owner || user == 0)
}

/// `handle` holds an entry by `O_PATH`. A device or FIFO is never opened.
pub fn open_if_regular(handle: OwnedFd) -> Option<File> {
    let path = descriptor_path(&handle);
    path.metadata().ok().filter(Metadata::is_file).and_then(|_| File::open(path).ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn a_race_is_tried_again_and_never_leaves_the_root() {
        let mut results = [Err(Errno::AGAIN), Ok("confined")].into_iter();
        assert_eq!(confined_or_plain(|| results.next().unwrap(), || Ok("plain")), Some("confined"));
        assert_eq!(confined_or_plain(|| Err(Errno::AGAIN), || Ok("plain")), None);
        assert_eq!(confined_or_plain(|| Err(Errno::NOSYS), || Ok("plain")), Some("plain"));
    }

    #[test]
    fn root_reads_a_private_file_only_for_its_owner() {
        let folder = tempfile::tempdir().unwrap();
        let (file, us) = (File::create(folder.path().join("file")).unwrap(), rustix::process::geteuid());
        symlink("file", folder.path().join("link")).unwrap();
        let opens = |user| Root::at(folder.path(), user).unwrap().open_for_user("/link".as_ref()).is_some();
        let users = [Some(us.as_raw()), Some(us.as_raw() + 1), None];
        for (mode, for_others) in [(0o644, true), (0o640, !us.is_root())] {
            file.set_permissions(PermissionsExt::from_mode(mode)).unwrap();
            assert_eq!(users.map(opens), [true, for_others, for_others]);
        }
        assert_eq!([Some(0), Some(7), Some(8), None].map(|user| may_read(user, 7, 0o600)), [true, true, false, false]);
    }
}
