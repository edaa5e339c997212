//! Finds the very file that a process mapped, and reads each file once.

use super::contents::{Contents, Stamp, has_build_id};
use super::elf::{JVM_LIBRARY, Library};
use super::kept_files::KeptFiles;
use super::library_copies::LibraryCopies;
use super::library_file::LibraryFile;
use super::observed_mapping::MappingQuery;
use super::root::Root;
use crate::event::{FileVersion, MappedFile, Mapping, VDSO};
use crate::slab::Slab;
use profile::{Builder, Frame, Jdk};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use wire::os::clock::monotonic_nanos;
use wire::os::libraries::same_inode;
use wire::os::maps::MapsLine;
use wire::os::process::{Process, without_deleted_mark};

/// File systems stamp files by a coarser clock than the sampler's.
pub const CLOCK_SLACK: Duration = Duration::from_millis(20);
/// A library may well be needed again, as by a build's next JVM, so none is forgotten until there are so many.
const MIN_FORGOTTEN: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LibraryId(usize);

#[derive(Default)]
pub struct Libraries {
    all: Slab<Library>,
    /// By name and source.
    ids: FxHashMap<(String, Source), LibraryId>,
    /// These come before this machine's files as they are now.
    pub kept_files: KeptFiles,
    /// The time of the first sample.
    pub began: Option<u64>,
    /// Those that the profile has yet to get.
    pub new_jdks: Vec<Jdk>,
    /// By process id.
    jvm_libraries: FxHashMap<u32, LibraryId>,
    /// How many libraries and kept files were left when the unused ones were last forgotten.
    survivors: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Source {
    Kept(*const LibraryFile),
    Path(Option<Stamp>),
    Copy((u64, u64)),
    Vdso,
    Missing,
}

impl Libraries {
    /// A file that cannot be found any more becomes a library without symbols. `address` is one in its mapping.
    pub fn open(&mut self, file: &MappedFile, address: Option<u64>, pid: u32, copies: &LibraryCopies) -> LibraryId {
        let id = self.read_once(file, address, pid, copies);
        if self.all[id.0].name() == JVM_LIBRARY && self.jvm_libraries.insert(pid, id) != Some(id) {
            let library = without_deleted_mark(&file.path).to_string_lossy().into_owned();
            self.new_jdks.extend(self.all[id.0].jdk_version().map(|version| Jdk { pid, version, library }));
        }
        id
    }

    fn read_once(&mut self, file: &MappedFile, address: Option<u64>, pid: u32, copies: &LibraryCopies) -> LibraryId {
        let name = without_deleted_mark(&file.path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = name.trim_matches(['[', ']']);
        let mut once = |source, read: &mut dyn FnMut() -> Option<Library>| {
            *self
                .ids
                .entry((name.into(), source))
                .or_insert_with(|| LibraryId(self.all.insert(read().unwrap_or_else(|| Library::missing(name.into())))))
        };
        let of_file = |file: &LibraryFile| Library::of_file(name, &file.contents, &file.debug_files);
        let query = MappingQuery { file, address, began: self.began.unwrap_or(0) };
        if file.path == Path::new(VDSO) {
            return once(Source::Vdso, &mut || Library::of_file(name, &Contents::Read(own_vdso()?.into()), &[]));
        }
        if let Some(kept) = self.kept_files.find(query, pid) {
            return once(Source::Kept(Rc::as_ptr(kept)), &mut || of_file(kept));
        }
        // A file has more names than a copy, but its age alone does not prove that it is the same.
        let (copy, is_proven) = (copies.find(query), matches!(file.version, FileVersion::BuildId(_)));
        if (copy.is_none() || is_proven)
            && let Some((root, found)) = find(file, pid)
        {
            let mut read = || {
                let mut library = of_file(&LibraryFile::new(found.try_clone().ok()?, Some(&root), &file.path)?)?;
                // Nothing limits how many of these there are, so none stays open.
                library.code = library.code.in_memory();
                Some(library)
            };
            return once(Source::Path(Stamp::of(&found)), &mut read);
        }
        match copy {
            Some(copy) => once(Source::Copy(copy.id), &mut || copy.with_image(|image| Library::of_copy(name, image))),
            None => once(Source::Missing, &mut || None),
        }
    }

    /// The library that a mapping holds, and the linked address of `address` there. `id` remembers the library.
    pub fn in_mapping(
        &mut self,
        (mapping, id): &(Mapping, OnceCell<LibraryId>),
        address: u64,
        pid: u32,
        copies: &LibraryCopies,
    ) -> Option<(LibraryId, u64)> {
        let file = mapping.file.as_ref()?;
        let id = *id.get_or_init(|| self.open(file, Some(address), pid, copies));
        Some((id, self.get(id).address_of(mapping.file_offset.wrapping_add(address - mapping.start))))
    }

    /// The function that starts at an address. No library is read for this: it must have been on a stack.
    pub fn function_at(
        &mut self,
        (mapping, id): &(Mapping, OnceCell<LibraryId>),
        address: u64,
        builder: &mut Builder,
    ) -> Option<Frame> {
        let library = self.get(*id.get()?);
        library.function_at(library.address_of(mapping.file_offset.wrapping_add(address - mapping.start)), builder)
    }

    pub fn get(&mut self, id: LibraryId) -> &mut Library {
        &mut self.all[id.0]
    }

    pub fn forget_process(&mut self, pid: u32) {
        self.jvm_libraries.remove(&pid);
        self.kept_files.forget_process(pid);
    }

    /// Whether `forget_unused` is worth its time.
    pub fn has_grown(&self) -> bool {
        self.all.len() + self.kept_files.len() >= MIN_FORGOTTEN + 2 * self.survivors
    }

    /// Returns the warnings about those that it forgets.
    pub fn forget_unused(&mut self, in_use: &FxHashSet<LibraryId>) -> impl Iterator<Item = String> + use<> {
        // Another file may get the address of one that is closed.
        let closed: FxHashSet<_> = self.kept_files.forget_unused().into_iter().map(Source::Kept).collect();
        self.ids.retain(|(_, source), id| in_use.contains(id) && !closed.contains(source));
        self.jvm_libraries.retain(|_, id| in_use.contains(id));
        let all = self.all.retain(|number, _| in_use.contains(&LibraryId(number)));
        self.survivors = self.all.len() + self.kept_files.len();
        Self { all, ..Self::default() }.warnings(false)
    }

    /// One message for all the files that had samples and could not be read, and one for those that were copied.
    pub fn warnings(&self, is_import: bool) -> impl Iterator<Item = String> + use<> {
        let names = |test: fn(&&Library) -> bool| {
            let names: BTreeSet<_> = self.all.iter().filter(test).map(Library::name).collect();
            (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
        };
        let missing = names(|library| library.is_missing()).map(|names| {
            let cost = "so functions there have no names and stacks may end there";
            if is_import {
                format!("cannot find the sampled version of {names}, {cost}: import where the profiler ran, before such files change")
            } else {
                format!("cannot read {names} any more, {cost}: keep such files until the recording has ended")
            }
        });
        // An attach may load a copy of the agent, and delete it. That is not the user's doing.
        let copied = names(|library| library.misses_its_file() && !library.name().contains("liboprofile_jvmti"));
        missing.into_iter().chain(copied.map(|names| {
            let cure =
                if is_import { "keep such files until the import" } else { "keep such files, or record as root" };
            format!("only exported functions have names in {names}, which had been deleted or replaced: {cure}")
        }))
    }
}

/// The path is the process's own. In a container, or after an upgrade, ours may lead to another file.
fn find(file: &MappedFile, pid: u32) -> Option<(Root, File)> {
    let own = Process::open(pid).ok().and_then(|process| Root::of(&process));
    own.into_iter().chain(Root::of_host()).find_map(|root| {
        let found = root.open(&file.path).filter(|found| is_version(found, &file.version))?;
        Some((root, found))
    })
}

fn is_version(file: &File, version: &FileVersion) -> bool {
    let Ok(found) = file.metadata() else { return false };
    match version {
        FileVersion::BuildId(id) => has_build_id(file, id),
        FileVersion::Inode { number, mapped } => {
            // Unpacking can set any modification time, and a mere chmod sets the change time. Writing sets both.
            let (seconds, nanoseconds) = (found.mtime(), found.mtime_nsec()).min((found.ctime(), found.ctime_nsec()));
            let written = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
            let boot = SystemTime::now() - Duration::from_nanos(monotonic_nanos());
            same_inode(*number, found.ino())
                && mapped.as_ref().is_none_or(|times| written <= boot + Duration::from_nanos(times.end) + CLOCK_SLACK)
        }
        FileVersion::Modified(seconds) => found.mtime() as u64 == *seconds,
        FileVersion::Unknown => true,
    }
}

/// Every process has the same one, which is in no file.
fn own_vdso() -> Option<Vec<u8>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let Range { start, end } = MapsLine::all(&maps).find(|line| line.path == VDSO.as_bytes())?.addresses;
    let mut bytes = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use object::{Object, ReadCache};

    #[test]
    fn a_missing_file_s_cure_suits_the_command() {
        let mut libraries = Libraries::default();
        libraries.all.insert(Library::missing("libgone.so".into()));
        let [recorded, imported] = [false, true].map(|is_import| libraries.warnings(is_import).collect::<String>());
        assert!(recorded.ends_with("until the recording has ended") && imported.contains("import where the profiler"));
    }

    #[test]
    fn a_library_that_is_forgotten_gives_its_warning_then_and_its_number_to_no_name_but_the_next() {
        let mut libraries = Libraries::default();
        let open = |libraries: &mut Libraries, name: &str| {
            let file = MappedFile { path: format!("/gone/{name}").into(), version: FileVersion::NONE };
            libraries.open(&file, None, 0, &LibraryCopies::default())
        };
        let [used, _] = ["used.so", "unused.so"].map(|name| open(&mut libraries, name));
        let warnings: String = libraries.forget_unused(&FxHashSet::from_iter([used])).collect();
        assert!(warnings.starts_with("cannot read unused.so any more"), "{warnings}");
        assert_eq!(libraries.all.len(), 1);
        let names = ["next.so", "unused.so", "used.so"];
        assert_eq!(names.map(|name| open(&mut libraries, name)).map(|id| libraries.get(id).name().to_owned()), names);
    }

    #[test]
    fn another_file_at_the_same_path_is_not_read() {
        let copy = tempfile::NamedTempFile::new().unwrap();
        let (path, before) = (copy.path().to_owned(), monotonic_nanos());
        std::fs::copy("/bin/sh", &path).unwrap();
        let (metadata, file) = (path.metadata().unwrap(), ReadCache::new(File::open(&path).unwrap()));
        let build_id = object::File::parse(&file).unwrap().build_id().unwrap().unwrap().to_vec();
        let number = metadata.ino();
        for (version, is_same) in [
            (FileVersion::Unknown, true),
            (FileVersion::BuildId(build_id), true),
            (FileVersion::BuildId(vec![1; 20]), false),
            (FileVersion::Inode { number, mapped: Some(0..monotonic_nanos()) }, true),
            (FileVersion::Inode { number, mapped: Some(0..before - 1_000_000_000) }, false),
            (FileVersion::Inode { number: number + 1, mapped: None }, false),
            (FileVersion::Modified(metadata.mtime() as u64), true),
            (FileVersion::Modified(metadata.mtime() as u64 - 1), false),
        ] {
            let file = MappedFile { path: path.clone(), version };
            assert_eq!(find(&file, std::process::id()).is_some(), is_same, "{file:?}");
        }
    }
}
