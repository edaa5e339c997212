//! What `/proc` says of the target.

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, geteuid, kill_process, pidfd_send_signal};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Process {
    pub pid: u32,
    /// In its innermost PID namespace.
    pub own_pid: u32,
    pub user: User,
    /// `/proc/PID`, held open: it never comes to mean a later process with the same number.
    folder: OwnedFd,
}

/// Effective ids, as this process's user namespace numbers them.
#[derive(Clone)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

/// A mapped file.
pub struct Mapping {
    pub path: PathBuf,
    pub is_code: bool,
    pub is_deleted: bool,
}

impl Mapping {
    pub fn name_starts_with(&self, start: &str) -> bool {
        self.path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
    }
}

struct Status(String);

impl Status {
    fn field(&self, name: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or_default().trim()
    }

    fn numbers(&self, name: &str) -> Vec<u32> {
        self.field(name).split_whitespace().filter_map(|word| word.parse().ok()).collect()
    }
}

impl Process {
    pub fn find(pid: u32) -> Result<Self> {
        let missing = || format!("there is no process {pid}: give the JVM's id as ps shows it here");
        let folder = rustix::fs::open(format!("/proc/{pid}"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let folder = folder.ok().with_context(missing)?;
        let status = read_status(&folder).with_context(missing)?;
        if let [leader] = status.numbers("Tgid")[..]
            && leader != pid
        {
            bail!("{pid} is a thread of process {leader}: give that number");
        }
        let effective = |name| status.numbers(name).get(1).copied().with_context(missing);
        let user = User { uid: effective("Uid")?, gid: effective("Gid")?, groups: status.numbers("Groups") };
        ensure!(
            geteuid().is_root() || geteuid().as_raw() == user.uid,
            "process {pid} belongs to user {}: run opjvm as that user, or as root",
            user.uid
        );
        let process = Self { pid, own_pid: status.numbers("NSpid").pop().unwrap_or(pid), user, folder };
        process.check_running()?;
        Ok(process)
    }

    /// An entry of `/proc/PID`.
    pub fn entry(&self, name: &str) -> PathBuf {
        entry(&self.folder, name)
    }

    pub fn check_running(&self) -> Result<()> {
        match read_status(&self.folder).and_then(|status| status.field("State").chars().next()) {
            None | Some('Z' | 'X') => bail!("process {} has ended", self.pid),
            Some('T') => bail!("process {0} is stopped: continue it with kill -CONT {0}", self.pid),
            Some(_) => Ok(()),
        }
    }

    pub fn catches_quit(&self) -> bool {
        let mask = read_status(&self.folder).and_then(|status| u128::from_str_radix(status.field("SigCgt"), 16).ok());
        mask.is_some_and(|mask| mask >> (Signal::QUIT.as_raw() - 1) & 1 == 1)
    }

    /// The kernel keeps the first 15 bytes of a name.
    pub fn has_thread(&self, name: &str) -> bool {
        let name = &name.as_bytes()[..name.len().min(15)];
        let mut threads = fs::read_dir(self.entry("task")).into_iter().flatten().flatten();
        threads.any(|thread| fs::read(thread.path().join("comm")).is_ok_and(|comm| comm.trim_ascii_end() == name))
    }

    pub fn mappings(&self) -> Result<Vec<Mapping>> {
        let maps = fs::read(self.entry("maps")).with_context(|| self.out_of_reach())?;
        Ok(maps.split(|&byte| byte == b'\n').filter_map(mapping).collect())
    }

    pub fn out_of_reach(&self) -> String {
        format!("cannot look into process {} (run opjvm as root, with CAP_SYS_PTRACE)", self.pid)
    }

    /// An entry that is a list, such as `cmdline`.
    pub fn words(&self, name: &str) -> Vec<String> {
        String::from_utf8_lossy(&fs::read(self.entry(name)).unwrap_or_default()).split('\0').map(Into::into).collect()
    }

    pub fn send_quit(&self) -> io::Result<()> {
        match pidfd_send_signal(&self.folder, Signal::QUIT) {
            // Before Linux 5.1, or under an old seccomp profile. The folder shows that the number is still the JVM's.
            Err(Errno::NOSYS | Errno::PERM) if read_status(&self.folder).is_some() => {
                Ok(kill_process(Pid::from_raw(self.pid as i32).ok_or(Errno::SRCH)?, Signal::QUIT)?)
            }
            sent => Ok(sent?),
        }
    }
}

fn entry(folder: &OwnedFd, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}

fn read_status(folder: &OwnedFd) -> Option<Status> {
    Some(Status(String::from_utf8_lossy(&fs::read(entry(folder, "status")).ok()?).into_owned()))
}

fn mapping(line: &[u8]) -> Option<Mapping> {
    let is_code = line.split(|&byte| byte == b' ').nth(1)?.contains(&b'x');
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    let deleted = path.strip_suffix(b" (deleted)");
    let path = Path::new(OsStr::from_bytes(deleted.unwrap_or(path))).to_owned();
    Some(Mapping { path, is_code, is_deleted: deleted.is_some() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jdk_that_was_upgraded_under_the_jvm_is_still_recognised() {
        let found = mapping(b"7f00-7f10 r-xp 00000000 fe:01 42     /my jdk/libjvm.so (deleted)").unwrap();
        assert_eq!((found.path.to_str(), found.is_code, found.is_deleted), (Some("/my jdk/libjvm.so"), true, true));
        assert!(mapping(b"7f00-7f10 rwxp 00000000 00:00 0      [heap]").is_none());
    }
}
