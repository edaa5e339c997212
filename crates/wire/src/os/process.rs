//! A process, as `/proc` shows it.

use super::maps::MapsLine;
use super::processes::numbers_in;
use procfs_core::FromRead;
use procfs_core::process::{Schedstat, Stat, Status};
use rustix::fs::{Mode, OFlags};
use rustix::time::{ClockId, clock_gettime};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What the kernel appends to the path of a file that is open or mapped, but has lost that name.
const DELETED: &[u8] = b" (deleted)";

pub struct Process {
    pub pid: u32,
    /// `/proc/PID`, held open so that a later process with the same id is never mistaken for this one.
    folder: OwnedFd,
}

#[derive(Clone, Copy, Default)]
pub struct CpuTime {
    pub user: Duration,
    pub kernel: Duration,
}

impl CpuTime {
    /// Of all a process's threads since it started.
    pub fn of(stat: &Stat) -> Self {
        Self { user: ticks_as_time(stat.utime), kernel: ticks_as_time(stat.stime) }
    }
}

fn ticks_as_time(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

/// By the letter for its state in `/proc`.
pub fn is_dead(state: char) -> bool {
    matches!(state, 'Z' | 'X')
}

/// A file that a process has mapped.
pub struct FileInUse {
    pub path: PathBuf,
    pub address: u64,
    pub is_code: bool,
    pub is_deleted: bool,
}

impl Process {
    pub fn open(pid: u32) -> io::Result<Self> {
        let folder = rustix::fs::open(format!("/proc/{pid}"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { pid, folder })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        numbers_in("/proc").into_iter().flatten().flat_map(Self::open)
    }

    /// A process and its descendants.
    pub fn family_of(pid: u32) -> Vec<Self> {
        let parent = |process: Self| Some((process.pid, process.stat()?.ppid as u32));
        let (mut others, mut family, mut next): (Vec<_>, _, _) =
            (Self::all().filter_map(parent).collect(), vec![pid], 0);
        while let Some(&member) = family.get(next) {
            family.extend(others.extract_if(.., |&mut (_, parent)| parent == member).map(|(child, _)| child));
            next += 1;
        }
        family.into_iter().flat_map(Self::open).collect()
    }

    /// Whether it is that process, or a descendant of it.
    pub fn is_in_family_of(&self, ancestor: u32) -> bool {
        // An ancestor that this user may not see looks like one that has ended, however often it is tried.
        let (mut elder, mut restarts) = (None, 0..8);
        loop {
            let member = elder.as_ref().unwrap_or(self);
            if member.pid == ancestor {
                return true;
            }
            elder = match member.parent() {
                Some(parent) => Some(parent),
                // It has ended meanwhile, so its children have another parent now.
                None if member.stat().is_none() && restarts.next().is_some() => None,
                None => return false,
            };
        }
    }

    fn parent(&self) -> Option<Self> {
        loop {
            let pid = self.stat()?.ppid;
            let parent = Self::open(pid as u32).ok();
            // Otherwise the parent has ended, and its id may be another process's.
            if self.stat()?.ppid == pid {
                return parent;
            }
        }
    }

    /// An entry of `/proc/PID`.
    pub fn entry(&self, name: &str) -> PathBuf {
        descriptor_path(&self.folder).join(name)
    }

    /// `None` once the process is gone.
    pub fn status(&self) -> Option<Status> {
        parse(self.entry("status")).ok()
    }

    pub fn has_ended(&self) -> bool {
        self.status().is_none_or(|status| status.state.starts_with(is_dead))
    }

    /// Its id in its innermost PID namespace.
    pub fn inner_pid(&self) -> u32 {
        self.status().and_then(|status| status.nspid?.pop()).map_or(self.pid, i32::cast_unsigned)
    }

    pub fn stat(&self) -> Option<Stat> {
        parse(self.entry("stat")).ok()
    }

    /// The time since it started, which may be up to a tick of the kernel's too long.
    pub fn age(&self) -> Option<Duration> {
        let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
        since_boot.checked_sub(ticks_as_time(self.stat()?.starttime))
    }

    /// A path that `/proc` gives for one of its files, as the process itself names it. They differ after a chroot.
    pub fn own_path(&self, shown: &Path) -> PathBuf {
        let root = self.entry("root").read_link().unwrap_or_default();
        Path::new("/").join(shown.strip_prefix(root).unwrap_or(shown))
    }

    pub fn working_folder(&self) -> PathBuf {
        self.own_path(&self.entry("cwd").read_link().unwrap_or_default())
    }

    /// An entry that is a list, such as `cmdline` or `environ`.
    pub fn words(&self, name: &str) -> Vec<String> {
        let bytes = fs::read(self.entry(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
    }

    /// As the kernel keeps them: at most 15 bytes each.
    pub fn thread_names(&self) -> impl Iterator<Item = String> {
        entries(self.entry("task")).flat_map(|thread| parse::<Stat>(thread.join("stat"))).map(|stat| stat.comm)
    }

    /// How long each of its threads has waited for a CPU, by the thread's id. Some kernels do not count that.
    pub fn run_delays(&self) -> impl Iterator<Item = (OsString, Duration)> {
        entries(self.entry("task")).filter_map(|thread| {
            let delay = parse::<Schedstat>(thread.join("schedstat")).ok()?.run_delay;
            Some((thread.file_name()?.into(), Duration::from_nanos(delay)))
        })
    }

    pub fn mappings(&self) -> io::Result<Vec<FileInUse>> {
        Ok(MapsLine::all(&fs::read(self.entry("maps"))?).filter_map(FileInUse::of).collect())
    }

    pub fn is_jvm(&self) -> bool {
        self.mappings().is_ok_and(|all| all.iter().any(|mapping| mapping.name_starts_with("libjvm.so")))
    }

    /// A link for each file that it has open.
    pub fn descriptors(&self) -> impl Iterator<Item = PathBuf> {
        entries(self.entry("fd"))
    }

    /// The descriptors of the open files, deleted or not, whose names pass the test.
    pub fn descriptors_named(&self, is_wanted: impl Fn(&OsStr) -> bool) -> Vec<PathBuf> {
        let has_name = |target: PathBuf| without_deleted_mark(&target).file_name().is_some_and(&is_wanted);
        // A long recording deletes its code log, and gives back the room of what it has read.
        let is_released = |file: Metadata| file.nlink() == 0 && file.blocks() * 512 < file.len();
        let is_whole = |link: &PathBuf| !link.metadata().is_ok_and(is_released);
        self.descriptors().filter(|link| link.read_link().is_ok_and(has_name)).filter(is_whole).collect()
    }

    pub fn has_open(&self, file: &Metadata) -> bool {
        self.descriptors().flat_map(fs::metadata).any(|open| file_id(&open) == file_id(file))
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

impl FileInUse {
    fn of(MapsLine { addresses, is_code, path, .. }: MapsLine) -> Option<Self> {
        let marked = Path::new(OsStr::from_bytes(path));
        let path = without_deleted_mark(marked);
        marked.is_absolute().then(|| Self { address: addresses.start, is_code, is_deleted: path != marked, path })
    }

    pub fn name_starts_with(&self, start: &str) -> bool {
        self.path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
    }
}

/// Reads a file of `/proc`. Names in it may be any bytes, and the parsers take only UTF-8.
pub fn parse<T: FromRead>(path: impl AsRef<Path>) -> io::Result<T> {
    T::from_read(String::from_utf8_lossy(&fs::read(path)?).as_bytes()).map_err(io::Error::other)
}

pub fn without_deleted_mark(path: &Path) -> PathBuf {
    let bytes = path.as_os_str().as_bytes();
    OsString::from_vec(bytes.strip_suffix(DELETED).unwrap_or(bytes).into()).into()
}

/// A path to exactly the file that a descriptor holds.
pub fn descriptor_path(descriptor: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

/// The device and inode.
pub fn file_id(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Whether two paths or descriptors lead to one file.
pub fn same_file(a: io::Result<Metadata>, b: io::Result<Metadata>) -> bool {
    a.is_ok_and(|a| b.is_ok_and(|b| file_id(&a) == file_id(&b)))
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgraded_jdk_is_recognised_beside_a_name_that_is_not_utf8() {
        let lines: [&[u8]; 3] = [
            b"7f00-7f10 r-xp 00000000 fe:01 42     /my jdk/libjvm.so (deleted)\n",
            b"7f10-7f20 rwxp 00000000 00:00 0      [heap]\n",
            b"7f20-7f30 r--p 00000000 fe:01 43     /caf\xe9.jar\n",
        ];
        let found: Vec<_> = MapsLine::all(&lines.concat()).filter_map(FileInUse::of).collect();
        let found: Vec<_> =
            found.iter().map(|it| (it.path.as_os_str().as_bytes(), it.is_code, it.is_deleted)).collect();
        assert_eq!(found, [(&b"/my jdk/libjvm.so"[..], true, true), (b"/caf\xe9.jar", false, false)]);
    }
}
