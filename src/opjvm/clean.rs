//! `opjvm clean`: removes the caller's dumps of processes that have ended.

use crate::dump::Family;
use crate::terminal::{self, Untrusted};
use anyhow::{Context, Result};
use oprofile_jvmti::format::oprofile::DUMP_FOLDER;
use oprofile_jvmti::options::default_folder;
use oprofile_jvmti::os::process::{files_in_use, is_zombie};
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};
use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Remove your own dumps of processes that have ended
#[derive(clap::Args)]
pub struct Clean {
    /// List what would be removed, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// The folder that the agent's dir= named [default: $JITDUMPDIR, else the temporary folder]
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
}

/// `None` if there is no such folder. Like the agent, it follows no link in place of OProfile's folder.
fn open(family: &Family) -> Result<Option<OwnedFd>, Errno> {
    let links = if family.folder == Path::new(DUMP_FOLDER) { OFlags::NOFOLLOW } else { OFlags::empty() };
    match fs::open(&family.folder, OFlags::DIRECTORY | links | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Names and sizes. A file in use belongs to a JVM in another PID namespace, where its number means something else.
fn leftovers(family: &Family, folder: &OwnedFd, in_use: &HashSet<(u64, u64)>) -> Result<Vec<(String, u64)>, Errno> {
    let mut found = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if family.pid_in(&name).is_some_and(has_ended)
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

fn has_ended(pid: Pid) -> bool {
    test_kill_process(pid) == Err(Errno::SRCH) || is_zombie(pid.as_raw_pid() as u32)
}

impl Clean {
    pub fn run(self) -> Result<ExitCode> {
        let families = Family::all(self.dir.unwrap_or_else(default_folder));
        let (in_use, verb) = (files_in_use(), if self.dry_run { "would remove" } else { "removed" });
        let (mut files, mut bytes, mut status) = (0, 0, ExitCode::SUCCESS);
        for family in families {
            let unreadable = || format!("cannot read {}", family.folder.display());
            let Some(folder) = open(&family).with_context(unreadable)? else { continue };
            for (name, size) in leftovers(&family, &folder, &in_use).with_context(unreadable)? {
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
