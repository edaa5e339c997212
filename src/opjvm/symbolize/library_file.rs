//! A library's file, with the files that may hold what was stripped from it.

use crate::process::descriptor_path;
use object::{Object, ReadCache};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// The root folder of a process. What lies below may be another user's, and is not to be trusted.
pub struct Root(OwnedFd);

impl Root {
    pub fn at(path: impl AsRef<Path>) -> Option<Self> {
        rustix::fs::open(path.as_ref(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok().map(Self)
    }

    /// Absolute links lead to this root, as they do for the process.
    pub fn open(&self, path: &Path) -> Option<File> {
        let (path, flags) = (path.strip_prefix("/").ok()?, OFlags::PATH | OFlags::CLOEXEC);
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let handle = match rustix::fs::openat2(&self.0, path, flags, Mode::empty(), resolve) {
            // Before Linux 5.6, or under an old seccomp profile. Whatever is found must still prove to be the file.
            Err(Errno::NOSYS | Errno::PERM | Errno::AGAIN) => rustix::fs::openat(&self.0, path, flags, Mode::empty()),
            opened => opened,
        };
        open_if_regular(handle.ok()?)
    }
}

/// `handle` holds an entry by `O_PATH`. A device or FIFO is never opened.
pub fn open_if_regular(handle: OwnedFd) -> Option<File> {
    let path = descriptor_path(&handle);
    path.metadata().ok().filter(Metadata::is_file).and_then(|_| File::open(path).ok())
}

/// Tells files apart, and one file from itself after it has been written to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    id: (u64, u64),
    pub size: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(file: &File) -> Option<Self> {
        let file = file.metadata().ok()?;
        Some(Self { id: (file.dev(), file.ino()), size: file.len(), modified: (file.mtime(), file.mtime_nsec()) })
    }
}

#[derive(Clone)]
pub enum Contents {
    Read(Rc<Vec<u8>>),
    Open(Rc<File>, Stamp),
}

impl Contents {
    pub fn open(file: File) -> Option<Self> {
        Stamp::of(&file).map(|stamp| Self::Open(file.into(), stamp))
    }

    /// `None` if the file has been written to since it was opened.
    pub fn bytes(&self) -> Option<Rc<Vec<u8>>> {
        let (file, stamp) = match self {
            Self::Read(bytes) => return Some(Rc::clone(bytes)),
            Self::Open(file, stamp) => (file, *stamp),
        };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(stamp.size as usize).ok()?;
        bytes.resize(stamp.size as usize, 0);
        file.read_exact_at(&mut bytes, 0).ok()?;
        (Stamp::of(file)? == stamp).then(|| bytes.into())
    }
}

pub struct LibraryFile {
    pub contents: Contents,
    pub build_id: Option<Vec<u8>>,
    pub debug_files: Vec<DebugFile>,
}

impl LibraryFile {
    /// `path` is the file's place below `root`. `None` if it is no ELF file.
    pub fn new(file: File, root: Option<&Root>, path: &Path) -> Option<Self> {
        let cache = ReadCache::new(&file);
        let elf = object::File::parse(&cache).ok()?;
        let build_id = elf.build_id().ok().flatten().map(Vec::from);
        let by_id = root.zip(build_id.as_deref()).and_then(|(root, id)| DebugFile::by_build_id(root, id));
        let link = root.zip(elf.gnu_debuglink().ok().flatten());
        let linked = link.map(|(root, (name, crc))| DebugFile::by_link(root, path, OsStr::from_bytes(name), crc));
        let debug_files = by_id.into_iter().chain(linked.into_iter().flatten()).collect();
        Some(Self { build_id, debug_files, contents: Contents::open(file)? })
    }
}

/// A file in the right place, which may yet be of another build.
#[derive(Clone)]
pub struct DebugFile {
    pub contents: Contents,
    proof: Proof,
}

#[derive(Clone)]
enum Proof {
    BuildId(Vec<u8>),
    Crc(u32),
}

impl DebugFile {
    pub fn by_build_id(root: &Root, id: &[u8]) -> Option<Self> {
        let (first, rest) = id.split_first()?;
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let file = root.open(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").as_ref())?;
        Some(Self { contents: Contents::open(file)?, proof: Proof::BuildId(id.into()) })
    }

    /// The places in which gdb looks for the file that `.gnu_debuglink` names.
    fn by_link(root: &Root, library: &Path, name: &OsStr, crc: u32) -> Vec<Self> {
        let Some((folder, name)) = library.parent().zip(Path::new(name).file_name()) else { return Vec::new() };
        let mirrored = PathBuf::from_iter([DEBUG_FOLDER.as_ref(), folder.strip_prefix("/").unwrap_or(folder)]);
        let paths = [folder.into(), folder.join(".debug"), mirrored].map(|folder: PathBuf| folder.join(name));
        let files = paths.iter().filter(|path| *path != library).filter_map(|path| Contents::open(root.open(path)?));
        files.map(|contents| Self { contents, proof: Proof::Crc(crc) }).collect()
    }

    /// `None` if it is of another build.
    pub fn bytes(&self) -> Option<Rc<Vec<u8>>> {
        self.contents.bytes().filter(|bytes| match &self.proof {
            Proof::BuildId(id) => object::File::parse(&bytes[..]).is_ok_and(|elf| elf.build_id() == Ok(Some(id))),
            Proof::Crc(crc) => crc32fast::hash(bytes) == *crc,
        })
    }
}
