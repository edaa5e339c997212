//! The folder of a recording in the making. Unless it is kept, all that was recorded into it goes again.

use anyhow::{Context, Result, bail, ensure};
use rustix::process::geteuid;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const DEFAULT_NAME: &str = "opjvm-recording";
/// Where agents make their logs. Whoever makes it has claimed the folder.
const INBOX: &str = "incoming";
pub const PERF_DATA: &str = "perf.data";
pub const OPERF_SESSION: &str = "oprofile_data";
pub const PROFILER_LOG: &str = "profiler.log";

pub struct Folder {
    path: PathBuf,
    inbox: PathBuf,
    made_here: bool,
    kept: bool,
    /// A process that outlives the recording passes the inbox's path on to its JVMs, which cannot start without it.
    pub inbox_is_needed: bool,
}

impl Folder {
    pub fn claim(named: Option<&Path>) -> Result<Self> {
        let (path, made_here) = match named {
            Some(path) => (path.to_owned(), make(path)?),
            None => (make_fresh()?, true),
        };
        let taken = || format!("{} is not empty; give -o a new folder, or remove this one", path.display());
        let unusable = || format!("cannot record into {}; give -o a folder that you can write to", path.display());
        ensure!(fs::read_dir(&path).with_context(unusable)?.next().is_none(), taken());
        let inbox = fs::canonicalize(&path).with_context(unusable)?.join(INBOX);
        match fs::create_dir(&inbox) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => bail!(taken()),
            made => made.with_context(unusable)?,
        }
        Ok(Self { path, inbox, made_here, kept: false, inbox_is_needed: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Absolute.
    pub fn inbox(&self) -> &Path {
        &self.inbox
    }

    /// The inbox as the value of `dir=`, if it can be one.
    pub fn inbox_option(&self) -> Option<&str> {
        self.inbox.to_str().filter(|path| !path.contains(','))
    }

    /// Only root's command can start JVMs of other users and sample them.
    pub fn admit_other_users(&self) -> Result<()> {
        if geteuid().is_root() {
            fs::set_permissions(&self.inbox, Permissions::from_mode(0o1733))
                .with_context(|| format!("cannot open {} to other users", self.inbox.display()))?;
        }
        Ok(())
    }

    pub fn keep(mut self) -> PathBuf {
        self.kept = true;
        self.path.clone()
    }

    /// By name, since the command may have put files of its own here.
    fn discard(&self) {
        _ = fs::remove_dir_all(self.path.join(OPERF_SESSION));
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name == PERF_DATA || name == PROFILER_LOG || super::logs::pid_in(&name).is_some() {
                _ = fs::remove_file(entry.path());
            }
        }
        if self.made_here {
            _ = fs::remove_dir(&self.path);
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !self.inbox_is_needed {
            _ = fs::remove_dir_all(&self.inbox);
        }
        if !self.kept {
            self.discard();
        }
    }
}

/// False if something has that name already.
fn make(path: &Path) -> Result<bool> {
    match fs::create_dir(path) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(cause) => {
            bail!("cannot make {}: {cause}; give -o a place in a folder that you can write to", path.display())
        }
    }
}

fn make_fresh() -> Result<PathBuf> {
    let (mut path, mut number) = (PathBuf::from(DEFAULT_NAME), 1);
    while !make(&path)? {
        number += 1;
        path = format!("{DEFAULT_NAME}-{number}").into();
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_not_kept_loses_only_what_was_recorded() {
        let place = tempfile::tempdir().unwrap();
        let path = place.path().join("new");
        let folder = Folder::claim(Some(&path)).unwrap();
        assert!(Folder::claim(Some(&path)).is_err(), "claimed twice");
        for name in [PERF_DATA, "code-7.log", "results.txt"] {
            fs::write(path.join(name), "x").unwrap();
        }
        drop(folder);
        let left: Vec<_> = fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["results.txt"]);
    }

    #[test]
    fn the_users_empty_folder_stays() {
        let place = tempfile::tempdir().unwrap();
        drop(Folder::claim(Some(place.path())).unwrap());
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 0);
    }
}
