//! The folder of a recording in the making. Unless it is kept, all that was recorded into it goes again.

use super::finished::Recording;
use crate::profile::{Entry, Origin};
use anyhow::{Context, Result, bail, ensure};
use oprofile_jvmti::format::names::{CODE_LOG, closed};
use rustix::process::geteuid;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const DEFAULT_NAME: &str = "opjvm-recording";
/// Where agents make their logs. Whoever makes it has claimed the folder.
const INBOX: &str = "incoming";
const PROFILER_LOG: &str = "profiler.log";

pub struct Draft {
    path: PathBuf,
    /// Absolute.
    inbox: PathBuf,
    /// What to remove if the recording is not kept. The command may have put files of its own here.
    recorded: Vec<PathBuf>,
    is_new: bool,
    /// A process that outlives the recording passes the inbox's path on to its JVMs, which cannot start without it.
    pub inbox_is_needed: bool,
}

impl Draft {
    pub fn claim(named: Option<&Path>) -> Result<Self> {
        let (path, is_new) = match named {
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
        Ok(Self { path, inbox, recorded: Vec::new(), is_new, inbox_is_needed: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A folder as the value of the agent's `dir=`, if it can be one.
    pub fn as_option(folder: &Path) -> Option<&str> {
        folder.to_str().filter(|path| !path.contains(','))
    }

    pub fn inbox_option(&self) -> Option<&str> {
        Self::as_option(&self.inbox)
    }

    /// Only root's command can start JVMs of other users and sample them.
    pub fn admit_other_users(&self) -> Result<()> {
        if geteuid().is_root() {
            fs::set_permissions(&self.inbox, Permissions::from_mode(0o1733))
                .with_context(|| format!("cannot open {} to other users", self.inbox.display()))?;
        }
        Ok(())
    }

    /// The path for a file or folder that is about to be recorded.
    pub fn reserve(&mut self, name: &str) -> PathBuf {
        self.recorded.push(self.path.join(name));
        self.path.join(name)
    }

    pub fn reserve_profiler_log(&mut self) -> PathBuf {
        self.reserve(PROFILER_LOG)
    }

    /// Moves the new code logs out of the inbox, which frees their names for JVMs with the same ids in other PID
    /// namespaces. `outer_pid` turns the id in a log's name into the one that the sampler sees.
    pub fn collect_logs(&mut self, mut outer_pid: impl FnMut(u32, Metadata) -> u32) -> Result<()> {
        let inbox = fs::read_dir(&self.inbox).with_context(|| format!("cannot read {}", self.inbox.display()))?;
        for entry in inbox.flatten() {
            let Some(inner_pid) = CODE_LOG.pid_in(&entry.file_name()) else { continue };
            let Some(file) = entry.metadata().ok().filter(Metadata::is_file) else { continue };
            let place = self.place_for_log(outer_pid(inner_pid, file));
            place.and_then(|place| fs::rename(entry.path(), place)).with_context(|| self.cannot_save())?;
        }
        Ok(())
    }

    pub fn copy_log(&mut self, pid: u32, mut log: &File) -> Result<()> {
        let copied = self.place_for_log(pid).and_then(|place| io::copy(&mut log, &mut File::create_new(place)?));
        copied.map(drop).with_context(|| self.cannot_save())
    }

    /// A long build can give two JVMs one process id. The earlier log then becomes `NAME.N`, as a closed one does.
    fn place_for_log(&mut self, pid: u32) -> io::Result<PathBuf> {
        let place = self.reserve(&CODE_LOG.of(pid));
        if place.exists()
            && let Some(free) = (1..).map(|number| closed(&place, number)).find(|path| !path.exists())
        {
            fs::rename(&place, &free)?;
            self.recorded.push(free);
        }
        Ok(place)
    }

    fn cannot_save(&self) -> String {
        format!("cannot save a code log in {}", self.path.display())
    }

    pub fn keep(mut self, origin: Origin, entries: Vec<Entry>) -> Result<Recording> {
        (self.recorded, self.is_new) = (Vec::new(), false);
        Recording::create(self.path.clone(), origin, entries)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.inbox_is_needed {
            _ = fs::remove_dir_all(&self.inbox);
        }
        self.recorded.iter().for_each(|path| _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
        if self.is_new {
            _ = fs::remove_dir(&self.path);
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

    fn add_log(draft: &mut Draft, name: &str, text: &str) {
        fs::write(draft.inbox.join(name), text).unwrap();
        draft.collect_logs(|inner_pid, _| inner_pid + 100).unwrap();
    }

    #[test]
    fn a_folder_that_is_not_kept_loses_only_what_was_recorded() {
        let place = tempfile::tempdir().unwrap();
        let path = place.path().join("new");
        let mut draft = Draft::claim(Some(&path)).unwrap();
        assert!(Draft::claim(Some(&path)).is_err(), "claimed twice");
        [draft.reserve("perf.data"), path.join("results.txt")].iter().for_each(|file| fs::write(file, "x").unwrap());
        fs::create_dir_all(draft.reserve("oprofile_data").join("samples")).unwrap();
        ["first", "second"].iter().for_each(|text| add_log(&mut draft, "code-7.log", text));
        drop(draft);
        let left: Vec<_> = fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["results.txt"]);
    }

    #[test]
    fn the_users_empty_folder_stays() {
        let place = tempfile::tempdir().unwrap();
        drop(Draft::claim(Some(place.path())).unwrap());
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 0);
    }

    #[test]
    fn every_log_of_one_process_id_is_kept_and_found() {
        let place = tempfile::tempdir().unwrap();
        let mut draft = Draft::claim(Some(place.path())).unwrap();
        for (name, text) in [("code-7.log", "first"), ("code-7.log.1", "second"), ("code-7.log", "third")] {
            add_log(&mut draft, name, text);
        }
        fs::write(place.path().join("code-107.log.repaired"), "no log").unwrap();
        let entries = vec![Entry::Warning("perf failed".into())];
        let recording = Recording::open(&draft.keep(Origin::default(), entries.clone()).unwrap().folder).unwrap();
        assert_eq!(recording.entries, entries);
        let mut logs = recording.code_logs().unwrap();
        logs.sort();
        let found: Vec<_> =
            logs.iter().map(|(pid, path)| format!("{pid} {}", fs::read_to_string(path).unwrap())).collect();
        assert_eq!(found, ["107 third", "107 first", "107 second"]);
    }
}
