//! The folder of a recording in the making. Unless it is kept, all that was recorded into it goes again.
//!
//! The program may rename the folder or remove it, as a build does with its own. So the folder and its files are held
//! open, and what has lost its place is put back at the end. Any sooner, that could make the removal fail.

use super::disk::{self, PRIVATE, PUBLIC};
use super::manifest::{self, Manifest};
use super::new_folders::NewFolders;
use super::store::{self, Bounds, StoreWriter};
use super::stored::{Recording, SAMPLES};
use anyhow::{Context, Error, Result, bail, ensure};
use profile::{Entry, Origin};
use rustix::fs::{Access, FlockOperation, access, flock};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use wire::format::names::{CODE_LOG, closed};
use wire::os::process::{descriptor_path, same_file};

const DEFAULT_NAME: &str = "opjvm-recording";
const DEFAULT_STORE_NAME: &str = "opjvm-store";
const PROFILER_LOG: &str = "profiler.log";

pub struct Draft {
    /// As the user gave it.
    path: PathBuf,
    absolute: PathBuf,
    /// Locked, which tells a reader that the recording goes on.
    folder: File,
    new_folders: NewFolders,
    pub origin: Origin,
    removes_raw: bool,
    /// Then a [`StoreWriter`] makes the files and holds the lock.
    is_store: bool,
    /// What to remove if the recording is not kept. The command may have put files of its own here.
    recorded: Vec<String>,
    /// The manifest comes first.
    parts: Vec<Part>,
}

/// A file of the recording.
#[derive(Clone)]
pub struct Part {
    pub name: String,
    pub file: Rc<File>,
}

impl Draft {
    pub fn claim(named: Option<&Path>, origin: Origin) -> Result<Self> {
        Self::claim_folder(named, origin)
            .map_err(|error| blame_full_disk(error, named.unwrap_or(DEFAULT_NAME.as_ref())))
    }

    /// The folder is new or empty, or the store of an earlier run.
    pub fn for_store(named: Option<&Path>, origin: Origin, bounds: Bounds) -> Result<(Self, StoreWriter)> {
        let (path, mut new_folders) = (named.unwrap_or(DEFAULT_STORE_NAME.as_ref()), NewFolders::default());
        new_folders.make(path).map_err(|cause| blame_full_disk(cause.into(), path))?;
        let mut draft = Self::open(path.into(), new_folders, origin.clone())?;
        draft.is_store = true;
        access(path, Access::WRITE_OK).with_context(|| unusable(path))?;
        store::remove_old_sockets(path);
        store::check_folder(path)?;
        let writer = StoreWriter::new(&draft.absolute, origin, bounds)?;
        Ok((draft, writer))
    }

    fn open(path: PathBuf, new_folders: NewFolders, origin: Origin) -> Result<Self> {
        let opened = path.join(".").canonicalize().and_then(|absolute| Ok((absolute, File::open(path.join("."))?)));
        let ((absolute, folder), (recorded, parts)) = (opened.with_context(|| unusable(&path))?, Default::default());
        Ok(Self { path, absolute, folder, new_folders, origin, removes_raw: false, is_store: false, recorded, parts })
    }

    fn claim_folder(named: Option<&Path>, origin: Origin) -> Result<Self> {
        let mut new_folders = NewFolders::default();
        let path = match named {
            Some(path) => new_folders.make(path).map(|_| path.to_owned())?,
            None => make_fresh(&mut new_folders)?,
        };
        let taken = || match store::is_store(&path) {
            true => format!("{} is a store; give --max-size or --max-age to go on in it", path.display()),
            false => format!("{} is not empty; give -o a new folder, or remove this one", path.display()),
        };
        ensure!(fs::read_dir(&path).with_context(|| unusable(&path))?.next().is_none(), taken());
        let text = Manifest::new(origin.clone()).text()?;
        let mut draft = Self::open(path.clone(), new_folders, origin)?;
        _ = flock(&draft.folder, FlockOperation::NonBlockingLockExclusive);
        // Whoever makes the manifest has claimed the folder.
        match draft.create(manifest::NAME, PUBLIC).and_then(|part| (&*part.file).write_all(text.as_bytes())) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => bail!(taken()),
            written => written.with_context(|| unusable(&path)).map(|()| draft),
        }
    }

    fn manifest(&self) -> Manifest {
        let mut manifest = Manifest::new(self.origin.clone());
        manifest.removes_raw = self.removes_raw;
        manifest
    }

    /// The manifest says so at once, in case this process is killed.
    pub fn remove_raw_once_named(&mut self) -> Result<()> {
        self.removes_raw = true;
        let (text, manifest) = (self.manifest().text()?, &self.parts[0].file);
        manifest.write_all_at(text.as_bytes(), 0).map_err(|cause| self.cannot_write(cause))
    }

    pub fn is_store(&self) -> bool {
        self.is_store
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the folder was made.
    pub fn absolute_path(&self) -> &Path {
        &self.absolute
    }

    /// It leads into the folder under any name that that has now.
    fn place(&self, name: &str) -> PathBuf {
        descriptor_path(&self.folder).join(name)
    }

    /// The path for a file or folder that is about to be recorded.
    pub fn reserve(&mut self, name: &str) -> PathBuf {
        self.recorded.push(name.into());
        self.path.join(name)
    }

    pub fn reserve_profiler_log(&mut self) -> PathBuf {
        self.reserve(PROFILER_LOG)
    }

    /// Call it once the reserved files have been made.
    pub fn hold_reserved(&mut self) {
        for name in &self.recorded {
            if self.parts.iter().all(|part| part.name != *name) && self.place(name).is_file() {
                self.parts
                    .extend(File::open(self.place(name)).map(|file| Part { name: name.clone(), file: file.into() }));
            }
        }
    }

    fn create(&mut self, name: &str, mode: u32) -> io::Result<Part> {
        let file = create_new(&self.place(name), mode)?;
        self.recorded.push(name.into());
        Ok(self.hold(name.into(), file))
    }

    fn hold(&mut self, name: String, file: File) -> Part {
        let part = Part { name, file: file.into() };
        self.parts.push(part.clone());
        part
    }

    pub fn create_samples(&mut self) -> io::Result<File> {
        self.create(SAMPLES, PRIVATE)?.file.try_clone().inspect(disk::give_to_sudo_user)
    }

    /// An empty file for a JVM's agent to write.
    pub fn create_log(&mut self, pid: u32) -> io::Result<Part> {
        let name = self.name_for_log(pid);
        match self.create(&name, PRIVATE) {
            // The folder has been removed. `inspect` and `import` find a log by its name, so it has that even so.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                let file = create_new(&tempfile::tempdir()?.path().join(&name), PRIVATE)?;
                Ok(self.hold(name, file))
            }
            created => created,
        }
    }

    /// A long build can give two JVMs one process id. A later log is then `NAME.N`, as a closed one is.
    fn name_for_log(&self, pid: u32) -> String {
        let first = CODE_LOG.of(pid);
        let later = (1..).map(|number| closed(first.as_ref(), number).display().to_string());
        let mut names = [first.clone()].into_iter().chain(later);
        names.find(|name| self.parts.iter().all(|part| part.name != *name)).unwrap_or_default()
    }

    pub fn discard(&mut self, part: &Part) {
        self.unlink(part);
        self.parts.retain(|held| !Rc::ptr_eq(&held.file, &part.file));
    }

    /// A part that is still held gets a copy in its place at the end.
    pub fn unlink(&self, part: &Part) {
        if self.is_in_place(part) {
            _ = fs::remove_file(self.place(&part.name));
        }
    }

    fn is_in_place(&self, Part { name, file }: &Part) -> bool {
        same_file(self.place(name).metadata(), file.metadata())
    }

    pub fn cannot_write(&self, cause: io::Error) -> Error {
        let error = Error::new(cause).context(format!("cannot write into {}", self.path.display()));
        if disk::is_out_of_room(&error) { no_room(&self.absolute) } else { error }
    }

    /// For the failure of another process that writes here.
    pub fn blame_disk(&self, error: Error) -> Error {
        if disk::is_full(&self.place(".")) { error.context(disk::full_disk(&self.absolute)) } else { error }
    }

    /// `is_whole` is whether all samples have been saved. It comes with any trouble that has left it unfinished.
    pub fn keep(mut self, entries: Vec<Entry>, is_whole: bool) -> Result<(Recording, Option<Error>)> {
        let mut manifest = self.manifest();
        manifest.entries = entries;
        self.keep_as_it_is();
        if self.is_store {
            return Ok((Recording::of(self.path.clone(), manifest, false), None));
        }
        self.find_folder()?;
        let mut trouble = None;
        for part in self.parts.iter().filter(|part| !self.is_in_place(part)) {
            trouble = trouble.or(self.put_back(part).err());
        }
        if is_whole && trouble.is_none() {
            manifest.unfinished = false;
            let text = manifest.text()?;
            trouble = disk::replace(&self.place("."), manifest::NAME, text.as_bytes(), PUBLIC, false).err();
        }
        Ok((Recording::of(self.path.clone(), manifest, false), trouble.map(|cause| self.cannot_write(cause))))
    }

    /// Keeps a recording that is whole and in its place. After a failure nothing is left of it.
    pub fn finish(mut self) -> Result<Recording> {
        let mut manifest = self.manifest();
        manifest.unfinished = false;
        disk::replace(&self.place("."), manifest::NAME, manifest.text()?.as_bytes(), PUBLIC, false)
            .map_err(|cause| self.cannot_write(cause))?;
        self.keep_as_it_is();
        Ok(Recording::of(self.path.clone(), manifest, false))
    }

    /// Nothing is removed when it is dropped.
    pub fn keep_as_it_is(&mut self) {
        self.recorded.clear();
        self.new_folders.keep();
    }

    /// Follows a folder that has been renamed, and makes a removed one again.
    fn find_folder(&mut self) -> Result<()> {
        if self.folder.metadata().is_ok_and(|folder| folder.nlink() == 0) {
            let made = fs::create_dir_all(&self.absolute).and_then(|()| File::open(&self.absolute));
            self.folder = made.map_err(|cause| self.cannot_write(cause))?;
        }
        if !same_file(self.path.metadata(), self.folder.metadata()) {
            self.path = descriptor_path(&self.folder).read_link()?;
        }
        Ok(())
    }

    fn put_back(&self, Part { name, file }: &Part) -> io::Result<()> {
        let (place, mode) = (self.place(name), file.metadata()?.mode() & 0o666);
        // Opened again, since the offset of this descriptor may be a JVM's too.
        let (mut original, mut copy) = (File::open(descriptor_path(file))?, create_new(&place, mode)?);
        _ = fchown(&copy, Some(original.metadata()?.uid()), None);
        io::copy(&mut original, &mut copy).map(drop)
    }
}

impl AsFd for Draft {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for path in self.recorded.iter().map(|name| self.place(name)) {
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(mode).open(path)
}

fn unusable(path: &Path) -> String {
    format!("cannot record into {}; give -o a folder that you can write to", path.display())
}

fn blame_full_disk(error: Error, path: &Path) -> Error {
    if disk::is_out_of_room(&error) { no_room(&std::path::absolute(path).unwrap_or_default()) } else { error }
}

fn no_room(path: &Path) -> Error {
    io::Error::new(ErrorKind::StorageFull, disk::full_disk(path)).into()
}

fn make_fresh(new_folders: &mut NewFolders) -> Result<PathBuf> {
    let (mut path, mut number) = (PathBuf::from(DEFAULT_NAME), 1);
    while !new_folders.make(&path)? {
        number += 1;
        path = format!("{DEFAULT_NAME}-{number}").into();
    }
    Ok(path)
}

#[cfg(test)]
mod tests;
