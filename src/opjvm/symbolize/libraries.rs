//! Finds the very file that a process mapped, and reads each file once.

use super::elf::Library;
use super::library_copies::LibraryCopies;
use crate::process::{file_id, parse, without_deleted_mark};
use crate::sampler::event::{FileVersion, MappedFile, Mapping, VDSO};
use object::{Object, ReadCache};
use procfs_core::process::{MMapPath, MemoryMaps};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// File systems stamp files by a coarser clock than the sampler's.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LibraryId(usize);

#[derive(Default)]
pub struct Libraries {
    all: Vec<Library>,
    /// By name, and by the device and inode of the file if that was found.
    ids: FxHashMap<(String, Option<(u64, u64)>), LibraryId>,
}

impl Libraries {
    /// A file that cannot be found any more becomes a library without symbols.
    pub fn open(&mut self, file: &MappedFile, pid: u32) -> LibraryId {
        let name = without_deleted_mark(&file.path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (name, found) = (name.trim_matches(['[', ']']).to_owned(), find(file, pid));
        *self.ids.entry((name.clone(), found.as_ref().map(|(_, metadata)| file_id(metadata)))).or_insert_with(|| {
            let bytes =
                if file.path == Path::new(VDSO) { own_vdso() } else { found.and_then(|it| fs::read(it.0).ok()) };
            self.all.push(Library::new(name, &bytes.unwrap_or_default()));
            LibraryId(self.all.len() - 1)
        })
    }

    /// The library that a mapping holds, and the linked address of `address` there. `id` remembers the library.
    pub fn in_mapping(
        &mut self,
        (mapping, id): &(Mapping, OnceCell<LibraryId>),
        address: u64,
        pid: u32,
        _copies: &LibraryCopies,
    ) -> Option<(LibraryId, u64)> {
        let file = mapping.file.as_ref()?;
        let id = *id.get_or_init(|| self.open(file, pid));
        Some((id, self.get(id).address_of(mapping.file_offset.wrapping_add(address - mapping.start))))
    }

    pub fn get(&mut self, id: LibraryId) -> &mut Library {
        &mut self.all[id.0]
    }

    /// One message for all the files that had samples and could not be read.
    pub fn warning(&self) -> Option<String> {
        let names: BTreeSet<_> = self.all.iter().filter(|library| library.is_missing()).map(Library::name).collect();
        (!names.is_empty()).then(|| {
            format!(
                "cannot read {} any more, so functions there have no names and stacks may end there: \
                 replace no library during a recording, and end one of a container while that still runs",
                Vec::from_iter(names).join(", ")
            )
        })
    }
}

/// The path is the process's own. In a container, or after an upgrade, ours may lead to another file.
fn find(file: &MappedFile, pid: u32) -> Option<(PathBuf, Metadata)> {
    let through_process = Path::new(&format!("/proc/{pid}/root")).join(file.path.strip_prefix("/").ok()?);
    [through_process, file.path.clone()].into_iter().find_map(|path| {
        let found = fs::metadata(&path).ok().filter(Metadata::is_file)?;
        is_version(&path, &found, &file.version).then_some((path, found))
    })
}

fn is_version(path: &Path, found: &Metadata, version: &FileVersion) -> bool {
    match version {
        FileVersion::BuildId(id) => File::open(path)
            .map(ReadCache::new)
            .is_ok_and(|file| object::File::parse(&file).is_ok_and(|elf| elf.build_id().ok().flatten() == Some(id))),
        FileVersion::Inode { number, mapped_at } => {
            // Unpacking can set any modification time, and a mere chmod sets the change time. Writing sets both.
            let (seconds, nanoseconds) = (found.mtime(), found.mtime_nsec()).min((found.ctime(), found.ctime_nsec()));
            let written = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
            // An overlay file system may put its layer's number into the upper bits.
            *number as u32 == found.ino() as u32 && mapped_at.is_none_or(|time| written <= time + CLOCK_SLACK)
        }
        FileVersion::Modified(seconds) => found.mtime() as u64 == *seconds,
        FileVersion::Unknown => true,
    }
}

/// Every process has the same one, which is in no file.
fn own_vdso() -> Option<Vec<u8>> {
    let maps: MemoryMaps = parse("/proc/self/maps").ok()?;
    let (start, end) = maps.iter().find(|map| map.pathname == MMapPath::Vdso)?.address;
    let mut bytes = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_file_at_the_same_path_is_not_read() {
        let path = std::env::current_exe().unwrap();
        let (metadata, file) = (path.metadata().unwrap(), ReadCache::new(File::open(&path).unwrap()));
        let build_id = object::File::parse(&file).unwrap().build_id().unwrap().unwrap().to_vec();
        let (number, written, second) = (metadata.ino(), metadata.modified().unwrap(), Duration::from_secs(1));
        for (version, is_same) in [
            (FileVersion::Unknown, true),
            (FileVersion::BuildId(build_id), true),
            (FileVersion::BuildId(vec![1; 20]), false),
            (FileVersion::Inode { number, mapped_at: Some(written + second) }, true),
            (FileVersion::Inode { number, mapped_at: Some(written - second) }, false),
            (FileVersion::Inode { number: number + 1, mapped_at: None }, false),
            (FileVersion::Modified(metadata.mtime() as u64), true),
            (FileVersion::Modified(metadata.mtime() as u64 - 1), false),
        ] {
            let file = MappedFile { path: path.clone(), version };
            assert_eq!(find(&file, std::process::id()).is_some(), is_same, "{file:?}");
        }
    }
}
