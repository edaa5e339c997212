//! Secures the libraries of JVMs while they live. When the samples are named, the files may have been replaced, or
//! have gone with their container.

use super::contents::{Contents, Stamp};
use super::elf::JVM_LIBRARY;
use super::library_file::LibraryFile;
use super::mounts::EarlierMounts;
use super::observed_mapping::{MappingQuery, ObservedMapping};
use super::root::{Root, open_if_regular};
use rustc_hash::FxHashMap;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::path::Path;
use std::rc::Rc;
use wire::os::libraries::{LibraryWatch, MappedLibrary};
use wire::os::process::Process;

/// Installers replace the files there, and a JDK's, and do not write to them. So those can stay on disk.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// Other files are read at once if they can be, since a build may overwrite them.
const MAX_FILE_IN_MEMORY: u64 = 64 << 20;
const MAX_MEMORY: u64 = 256 << 20;
/// Well below the usual limit of 1,024.
const MAX_OPEN_FILES: usize = 256;

#[derive(Default)]
pub struct KeptFiles {
    /// `None` for one that is no library, or found no room.
    files: FxHashMap<Stamp, Option<Rc<LibraryFile>>>,
    /// By process id.
    sightings: FxHashMap<u32, Vec<ObservedMapping<Rc<LibraryFile>>>>,
    /// What each of `files` has added to the two counts below.
    costs: FxHashMap<Stamp, (u64, usize)>,
    memory: u64,
    open_files: usize,
    mounts: EarlierMounts,
}

impl KeptFiles {
    /// Call it often for each process. It costs little unless the libraries have changed, or it is the last call.
    pub fn update(&mut self, process: &Process, watch: &mut LibraryWatch, is_last: bool) {
        let folder = process.entry(".");
        if !watch.is_due(&folder) && !is_last {
            return;
        }
        let (root, chroot) = (Root::of(process), process.entry("root").read_link().unwrap_or_default());
        let (libraries, looked_before) = watch.look(&folder);
        for library in libraries {
            let path = Path::new("/").join(library.path.strip_prefix(&chroot).unwrap_or(&library.path));
            let is_it = |file: &File| file.metadata().is_ok_and(|file| library.is_file(&file));
            let by_path = || root.as_ref().filter(|_| !library.is_deleted)?.open(&path).filter(is_it);
            let file = open_mapping(process, library).filter(is_it).or_else(by_path);
            if let Some(file) = file.and_then(|file| self.keep(file, root.as_ref(), chroot == Path::new("/"), &path)) {
                add_sighting(self.sightings.entry(process.pid).or_default(), library, file, looked_before);
            }
        }
    }

    pub(super) fn find(&self, query: MappingQuery, pid: u32) -> Option<&Rc<LibraryFile>> {
        // A forked child has its parent's libraries, at the same addresses.
        let others = self.sightings.values().filter(|_| query.address.is_some());
        let mut processes = self.sightings.get(&pid).into_iter().chain(others);
        processes.find_map(|all| query.find_in(all, |file, id| file.build_id.as_deref() == Some(id)))
    }

    pub(super) fn len(&self) -> usize {
        self.files.len()
    }

    pub(super) fn forget_process(&mut self, pid: u32) {
        self.sightings.remove(&pid);
    }

    /// Closes the files that only forgotten processes have had, and returns where they were.
    pub(super) fn forget_unused(&mut self) -> Vec<*const LibraryFile> {
        let mut closed = Vec::new();
        for (stamp, file) in self.files.extract_if(|_, file| file.as_ref().is_none_or(|it| Rc::strong_count(it) == 1)) {
            let (memory, open_files) = self.costs.remove(&stamp).unwrap_or_default();
            (self.memory, self.open_files) = (self.memory - memory, self.open_files - open_files);
            closed.extend(file.as_ref().map(Rc::as_ptr));
        }
        closed
    }

    fn keep(&mut self, file: File, root: Option<&Root>, is_real_root: bool, path: &Path) -> Option<Rc<LibraryFile>> {
        let stamp = Stamp::of(&file)?;
        if let Some(known) = self.files.get(&stamp) {
            return known.clone();
        }
        let (memory, open_files) = (self.memory, self.open_files);
        let is_installed = path.ends_with(JVM_LIBRARY) || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        let root_folder = root.filter(|_| is_real_root).map(|root| &root.folder);
        let may_stay = is_installed && self.mounts.hold(&file, root_folder);
        let kept = LibraryFile::new(file, root, path).and_then(|mut library| {
            self.make_room(&mut library.contents, may_stay).then_some(())?;
            library.debug_files.retain_mut(|file| self.make_room(&mut file.contents, may_stay));
            Some(Rc::new(library))
        });
        self.costs.insert(stamp, (self.memory - memory, self.open_files - open_files));
        self.files.entry(stamp).or_insert(kept).clone()
    }

    /// Returns whether there was any.
    fn make_room(&mut self, contents: &mut Contents, may_stay_on_disk: bool) -> bool {
        // Half of the descriptors are left to the files that do not fit into memory.
        let (size, stays) = (contents.size(), may_stay_on_disk && self.open_files < MAX_OPEN_FILES / 2);
        if !stays
            && size <= MAX_FILE_IN_MEMORY.min(MAX_MEMORY - self.memory)
            && let Some(bytes) = contents.read(0..size)
        {
            (*contents, self.memory) = (Contents::Read(bytes.into()), self.memory + size);
            return true;
        }
        self.open_files += 1;
        self.open_files <= MAX_OPEN_FILES
    }
}

/// It works even for a deleted file, but only with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
fn open_mapping(process: &Process, library: &MappedLibrary) -> Option<File> {
    let addresses = &library.parts.iter().find(|part| part.is_code)?.addresses;
    let link = process.entry(&format!("map_files/{:x}-{:x}", addresses.start, addresses.end));
    open_if_regular(rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?)
}

fn add_sighting(
    all: &mut Vec<ObservedMapping<Rc<LibraryFile>>>,
    library: &MappedLibrary,
    file: Rc<LibraryFile>,
    looked_before: u64,
) {
    let mut presence = library.presence.clone();
    match all.iter_mut().rfind(|last| last.presence.code.start == presence.code.start) {
        Some(last) if Rc::ptr_eq(&last.library, &file) => return last.presence.seen_at = presence.seen_at,
        // Another file has taken its path, its inode and its address between two looks.
        Some(last) if last.presence.absent_at >= presence.absent_at => presence.absent_at = looked_before,
        _ => {}
    }
    all.push(ObservedMapping { path: library.path.clone(), presence, library: file });
}
