//! `opjvm clean`: removes the caller's dumps of processes that have ended.

use crate::terminal::{self, Untrusted};
use anyhow::{Context, Result};
use oprofile_jvmti::format::oprofile::DUMP_FOLDER;
use oprofile_jvmti::os::process::{files_in_use, is_zombie};
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};
use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

/// Remove your own dumps of processes that have ended
#[derive(clap::Args)]
pub struct Clean {
    /// List what would be removed, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

/// Files named PREFIX PID SUFFIX in one folder. A closed one has `.N` after that.
struct Family {
    folder: PathBuf,
    prefix: &'static str,
    suffix: &'static str,
}

impl Family {
    fn pid_in(&self, name: &str) -> Option<Pid> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (pid, rest) = name.strip_prefix(self.prefix)?.split_once(self.suffix)?;
        let fits = is_number(pid) && (rest.is_empty() || rest.strip_prefix('.').is_some_and(is_number));
        Pid::from_raw(pid.parse().ok().filter(|_| fits)?)
    }

    /// `None` if there is no such folder. A link in its place is not followed, as the agent would not have.
    fn open(&self) -> Result<Option<OwnedFd>, Errno> {
        match fs::open(&self.folder, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Names and sizes. A file in use belongs to a JVM in another PID namespace, where its number means something else.
    fn leftovers(&self, folder: &OwnedFd, in_use: &HashSet<(u64, u64)>) -> Result<Vec<(String, u64)>, Errno> {
        let mut found = Vec::new();
        for entry in Dir::read_from(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if self.pid_in(&name).is_some_and(has_ended)
                && let Ok(file) = fs::statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW)
                && FileType::from_raw_mode(file.st_mode).is_file()
                && file.st_uid == geteuid().as_raw()
                && !in_use.contains(&(file.st_dev, file.st_ino))
            {
                found.push((name, file.st_size as u64));
            }
        }
        found.sort();
        Ok(found)
    }
}

fn has_ended(pid: Pid) -> bool {
    test_kill_process(pid) == Err(Errno::SRCH) || is_zombie(pid.as_raw_pid() as u32)
}

impl Clean {
    pub fn run(self) -> Result<ExitCode> {
        let families = [Family { folder: DUMP_FOLDER.into(), prefix: "", suffix: ".dump" }];
        let (in_use, verb) = (files_in_use(), if self.dry_run { "would remove" } else { "removed" });
        let (mut files, mut bytes, mut status) = (0, 0, ExitCode::SUCCESS);
        for family in families {
            let unreadable = || format!("cannot read {}", family.folder.display());
            let Some(folder) = family.open().with_context(unreadable)? else { continue };
            for (name, size) in family.leftovers(&folder, &in_use).with_context(unreadable)? {
                let path = family.folder.join(&name);
                if !self.dry_run
                    && let Err(cause) = fs::unlinkat(&folder, &name, AtFlags::empty())
                {
                    terminal::complain(format_args!("cannot remove {}: {cause}", path.display()));
                    status = ExitCode::FAILURE;
                    continue;
                }
                terminal::print(|out| writeln!(out, "{verb} {}", Untrusted(path.as_os_str().as_bytes())))?;
                (files, bytes) = (files + 1, bytes + size);
            }
        }
        terminal::print(|out| {
            writeln!(out, "{verb} {files} file{}, {bytes} bytes", if files == 1 { "" } else { "s" })
        })?;
        Ok(status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_own_names_have_a_pid() {
        let family = Family { folder: "".into(), prefix: "jit-", suffix: ".dump" };
        for name in ["jit-42.dump", "jit-42.dump.7"] {
            assert_eq!(family.pid_in(name), Pid::from_raw(42));
        }
        for name in [
            "42.dump",
            "jit-.dump",
            "jit-0.dump",
            "jit--1.dump",
            "jit-42.dump.",
            "jit-42.dump.repaired",
            "jit-42.dumps",
        ] {
            assert_eq!(family.pid_in(name), None, "{name}");
        }
    }
}
