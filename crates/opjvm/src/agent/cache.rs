//! Unpacks a file to a folder that no other user can change. A JVM will run it, perhaps as root.

use crate::problem::Problem;
use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, Mode, StatVfsMountFlags, access, statvfs};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};
use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use wire::os::place::with_cure;

const PRIVATE: u32 = 0o700;
const READABLE: u32 = 0o755;

/// Best first. The last serves accounts without a home, and root with another user's `HOME`.
pub fn folders() -> Vec<PathBuf> {
    let named = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named("XDG_CACHE_HOME").or_else(|| Some(named("HOME")?.join(".cache")));
    let temporary = named("TMPDIR").unwrap_or_else(|| "/tmp".into()).join(format!("opjvm-{}", geteuid().as_raw()));
    cache.map(|cache| cache.join("opjvm")).into_iter().chain([temporary]).collect()
}

/// Returns `FOLDER/DIGEST/name`, in the first of `folders` that is safe and takes it.
pub fn unpack(folders: &[PathBuf], name: &str, content: &[u8]) -> Result<PathBuf, Problem> {
    first_that_works(folders, |folder| store(own_folder(&folder.join(digest(content)), PRIVATE)?, name, content))
}

/// The first of the usual folders that is safe and can be made.
pub fn private_folder() -> Option<PathBuf> {
    folders().iter().find_map(|folder| own_folder(folder, PRIVATE).ok())
}

/// Like `unpack`, but for root and where every user can read it. In `/tmp` another could take the name once it had been
/// cleaned away.
pub fn publish(name: &str, content: &[u8]) -> Result<PathBuf> {
    store(own_folder(&Path::new("/var/cache/opjvm").join(digest(content)), READABLE)?, name, content)
}

fn digest(content: &[u8]) -> String {
    Sha256::digest(content)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The folder that `unpack` would use. It makes nothing.
pub fn choose(folders: &[PathBuf]) -> Result<PathBuf, Problem> {
    first_that_works(folders, |folder| {
        let (existing, rest) = split_at_existing(folder)?;
        access(&existing, Access::WRITE_OK).with_context(|| existing.display().to_string())?;
        Ok(existing.join(rest))
    })
}

fn first_that_works(folders: &[PathBuf], attempt: impl Fn(&Path) -> Result<PathBuf>) -> Result<PathBuf, Problem> {
    let mut failures = Vec::new();
    let found =
        folders.iter().find_map(|folder| attempt(folder).map_err(|cause| failures.push(format!("{cause:#}"))).ok());
    found.ok_or_else(|| {
        let cause = format!("cannot unpack the agent's library ({})", failures.join("; "));
        Problem::new(cause, "set XDG_CACHE_HOME to a folder of your own")
    })
}

/// The part of a path that exists, checked and without links, and the rest.
fn split_at_existing(wanted: &Path) -> Result<(PathBuf, &Path)> {
    let existing = wanted.ancestors().find(|path| path.exists()).context("the path is not absolute")?;
    let folder = existing.canonicalize().with_context(|| existing.display().to_string())?;
    let rest = wanted.strip_prefix(existing)?;
    folder.ancestors().try_for_each(check_guarded)?;
    ensure!(!statvfs(&folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC), "{} is mounted noexec", folder.display());
    ensure!(!folder.join(rest).to_string_lossy().contains('='), "the JVM would cut {} at its \"=\"", wanted.display());
    Ok((folder, rest))
}

/// Makes the folder, and returns its path without links, which no other user can then redirect.
fn own_folder(wanted: &Path, mode: u32) -> Result<PathBuf> {
    let (mut folder, rest) = split_at_existing(wanted)?;
    for name in rest {
        folder.push(name);
        match DirBuilder::new().mode(mode).create(&folder) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => bail!("{}: {cause}", folder.display()),
            Err(_) => check_guarded(&folder)?,
            // The umask may have taken some of the mode away.
            Ok(()) => {
                check_guarded(&folder).and_then(|()| Ok(fs::set_permissions(&folder, Permissions::from_mode(mode))?))?
            }
        }
    }
    let found = fs::metadata(&folder)?;
    let is_private = found.uid() == geteuid().as_raw() && found.mode() & 0o022 == 0;
    ensure!(is_private, "{} is not private", folder.display());
    Ok(folder)
}

/// Fails if a user other than this one and root could replace what this user puts in the folder.
fn check_guarded(folder: &Path) -> Result<()> {
    let (found, shown) = (fs::symlink_metadata(folder)?, folder.display());
    // In a user namespace, the real root's files have some other number.
    let owners = [0, geteuid().as_raw(), fs::metadata("/")?.uid()];
    let mode = Mode::from_raw_mode(found.mode());
    ensure!(found.is_dir(), "{shown} is not a folder");
    ensure!(owners.contains(&found.uid()), "{shown} belongs to another user");
    ensure!(!mode.intersects(Mode::WGRP | Mode::WOTH) || mode.contains(Mode::SVTX), "others can write to {shown}");
    Ok(())
}

/// A damaged file is replaced, never written over: a JVM may have it mapped.
fn store(folder: PathBuf, name: &str, content: &[u8]) -> Result<PathBuf> {
    let path = folder.join(name);
    let is_file = fs::symlink_metadata(&path).is_ok_and(|found| found.is_file());
    if !(is_file && fs::read(&path).is_ok_and(|found| found == content)) {
        let written = tempfile::NamedTempFile::new_in(&folder).and_then(|mut draft| {
            draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
            draft.write_all(content)?;
            Ok(draft.persist(&path)?)
        });
        written.map_err(|cause| anyhow::anyhow!("{}: {}", path.display(), with_cure(&cause)))?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::File;
    use std::os::unix::fs::symlink;

    fn unpack_in(folder: &Path, content: &[u8]) -> Result<PathBuf, Problem> {
        unpack(&[folder.join("opjvm")], "agent.so", content)
    }

    fn scratch() -> tempfile::TempDir {
        tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
    }

    #[test]
    fn the_content_names_a_private_folder_and_is_written_once() {
        let home = scratch();
        let path = unpack_in(home.path(), b"abc").unwrap();
        assert!(path.ends_with("opjvm/ba7816bf8f01cfea414140de5dae2223/agent.so"), "{path:?}");
        assert_eq!(fs::metadata(home.path().join("opjvm")).unwrap().mode() & 0o777, 0o700);
        let first = File::open(&path).unwrap();
        assert_eq!(unpack_in(home.path(), b"abc").unwrap(), path);
        assert_eq!(fs::metadata(&path).unwrap().ino(), first.metadata().unwrap().ino());
        assert_ne!(unpack_in(home.path(), b"abd").unwrap(), path);
    }

    #[test]
    fn a_damaged_copy_or_a_link_is_replaced_and_not_written_through() {
        let home = scratch();
        let (path, other) = (unpack_in(home.path(), b"abc").unwrap(), home.path().join("other"));
        fs::write(&path, b"abx").unwrap();
        fs::hard_link(&path, &other).unwrap();
        assert_eq!(fs::read(unpack_in(home.path(), b"abc").unwrap()).unwrap(), b"abc");

        fs::remove_file(&path).unwrap();
        symlink(&other, &path).unwrap();
        assert_eq!(fs::read(unpack_in(home.path(), b"abc").unwrap()).unwrap(), b"abc");
        assert_eq!(fs::read(&other).unwrap(), b"abx");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_left_alone_for_the_next() {
        let (open, home) = (scratch(), scratch());
        fs::set_permissions(open.path(), Permissions::from_mode(0o777)).unwrap();
        let refusal = unpack_in(open.path(), b"abc").unwrap_err().to_string();
        assert!(refusal.contains("others can write to") && refusal.contains("XDG_CACHE_HOME"), "{refusal}");

        let path = unpack(&[open.path().join("opjvm"), home.path().join("opjvm")], "agent.so", b"abc").unwrap();
        assert!(path.starts_with(home.path().canonicalize().unwrap()));
        assert_eq!(fs::read_dir(open.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_folder_that_the_jvm_could_not_name_is_passed_over_also_when_only_choosing() {
        let home = scratch();
        let folders = ["a=b", "plain"].map(|name| home.path().canonicalize().unwrap().join(name));
        assert_eq!(choose(&folders).unwrap(), folders[1]);
        assert!(choose(&folders[..1]).unwrap_err().cause.contains("at its \"=\""));
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
        assert!(unpack(&folders, "agent.so", b"abc").unwrap().starts_with(&folders[1]));
    }

    #[test]
    fn callers_that_race_all_get_the_whole_file() {
        let (home, content) = (scratch(), vec![7; 1 << 20]);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert!(fs::read(unpack_in(home.path(), &content).unwrap()).unwrap() == content));
            }
        });
    }
}
