//! Brings each JVM's code log into the recording, under the process id that the profiler knows.

use super::folder::Folder;
use anyhow::{Context, Result};
use oprofile_jvmti::format::codelog::log_name;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A log that has been moved into the recording.
pub struct Log {
    pub pid: u32,
    file: Metadata,
}

impl Log {
    pub fn is_being_written(&self) -> bool {
        holds(self.pid, &self.file)
    }
}

pub fn pid_in(name: &OsStr) -> Option<u32> {
    name.to_str()?.strip_prefix("code-")?.strip_suffix(".log")?.parse().ok()
}

/// Moves the new logs out of the inbox. Done often, this finds a JVM of another PID namespace while it lives, and
/// frees its name for the next JVM that has the same number there.
pub fn collect(folder: &Folder, into: &mut Vec<Log>) -> Result<()> {
    let inbox = fs::read_dir(folder.inbox()).with_context(|| format!("cannot read {}", folder.inbox().display()))?;
    for entry in inbox.flatten() {
        let Some(own_pid) = pid_in(&entry.file_name()) else { continue };
        let Some(file) = entry.metadata().ok().filter(Metadata::is_file) else { continue };
        let pid = std::iter::once(own_pid).chain(known_inside_as(own_pid)).find(|&pid| holds(pid, &file));
        let log = Log { pid: pid.unwrap_or(own_pid), file };
        let place = folder.path().join(log_name(log.pid));
        set_aside(&place)
            .and_then(|()| fs::rename(entry.path(), &place))
            .with_context(|| format!("cannot make {}", place.display()))?;
        into.push(log);
    }
    Ok(())
}

/// A long build can give two JVMs one process id. The earlier log then becomes `NAME.N`, as a closed one does.
fn set_aside(place: &Path) -> io::Result<()> {
    let mut numbered = (1..).map(|number| place.with_extension(format!("log.{number}")));
    match numbered.find(|path| !path.exists()) {
        Some(free) if place.exists() => fs::rename(place, free),
        _ => Ok(()),
    }
}

/// The descriptor, in `/proc`, by which a JVM writes its log.
pub fn open_in(pid: u32) -> Option<PathBuf> {
    let is_log = |target: &Path| {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        pid_in(name.trim_end_matches(" (deleted)").as_ref()).is_some()
    };
    descriptors(pid).find(|descriptor| fs::read_link(descriptor).is_ok_and(|target| is_log(&target)))
}

fn descriptors(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn holds(pid: u32, file: &Metadata) -> bool {
    descriptors(pid).flat_map(fs::metadata).any(|open| (open.dev(), open.ino()) == (file.dev(), file.ino()))
}

/// The processes that have this id in their own PID namespace.
fn known_inside_as(own_pid: u32) -> impl Iterator<Item = u32> {
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(move |pid: &u32| {
        let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        ids.and_then(|ids| ids.split_whitespace().last()?.parse().ok()) == Some(own_pid)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_jvm_with_the_same_pid_keeps_the_first_one_s_log() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::claim(Some(place.path())).unwrap();
        for text in ["first", "second"] {
            fs::write(folder.inbox().join("code-5000001.log"), text).unwrap();
            collect(&folder, &mut Vec::new()).unwrap();
        }
        let read = |name| fs::read_to_string(place.path().join(name)).unwrap();
        assert_eq!([read("code-5000001.log.1"), read("code-5000001.log")], ["first", "second"]);
    }
}
