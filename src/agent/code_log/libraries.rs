//! Copies each library whose file is gone from memory into the log.
//!
//! JNI libraries are often unpacked, loaded and deleted within a millisecond. After that only root can open the file.

use super::watcher::Topic;
use crate::jvm::Jvm;
use crate::logging::warn_once;
use crate::output::CodeLog;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use wire::format::codelog::library::{LibraryInfo, LibraryRecord, Presence};
use wire::os::libraries::{self, LibraryWatch, LoadWatch, MappedLibrary};
use wire::os::library_memory::{LoadedLibrary, Memory};

const PROCESS: &str = "/proc/self";
/// A callback may have to wait while one is queued.
const PIECE_SIZE: u64 = 128 << 10;
/// For one library. It holds any `libjvm.so`.
const MAX_COPY: u64 = 32 << 20;
/// A copy waits while it would fill the log's queue beyond this. The rest of its 64 MiB is left to the code.
const MAX_QUEUED: u64 = MAX_COPY + (4 << 20);
const MAX_TOTAL: u64 = 256 << 20;

/// What one log has been given.
#[derive(Default)]
pub(super) struct Libraries {
    watch: LibraryWatch,
    /// Those that are still mapped, each with its first page.
    copied: Vec<(MappedLibrary, Vec<u8>)>,
    loads: LoadWatch,
    /// The bytes that the log has taken.
    total: u64,
    has_given_up: bool,
    /// A library waits for room in the queue.
    has_pending: bool,
}

struct LibraryTopic;

pub(super) fn begin(_jvm: &'static Jvm) -> Option<Box<dyn Topic>> {
    Some(Box::new(LibraryTopic))
}

impl Topic for LibraryTopic {
    fn poll(&mut self, is_last: bool) {
        super::open_logs().iter().for_each(|log| log.libraries.lock().poll(&log.file, is_last));
    }
}

impl Libraries {
    fn poll(&mut self, log: &CodeLog, is_last: bool) {
        let has_loaded = self.loads.check(|_| true);
        if !self.has_given_up && (self.watch.is_due(PROCESS.as_ref()) || has_loaded || self.has_pending || is_last) {
            let (mapped, looked_before) = self.watch.look(PROCESS.as_ref());
            let (mapped, backlog) = (mapped.to_vec(), log.backlog());
            let room = backlog.map_or(0, |backlog| MAX_QUEUED.saturating_sub(backlog as u64));
            self.copy_new(&mapped, looked_before, room, |record| log.write(|out, time| record.encode(out, time)));
        }
    }

    /// `write` returns whether the log took the record.
    fn copy_new(
        &mut self,
        mapped: &[MappedLibrary],
        looked_before: u64,
        mut room: u64,
        mut write: impl FnMut(&LibraryRecord) -> bool,
    ) {
        self.copied.retain(|(copied, _)| mapped.iter().any(|library| library.is_mapped_as(copied)));
        self.has_pending = false;
        let mut gone = mapped.iter().filter(|library| is_gone(library)).peekable();
        let Some(memory) = gone.peek().and_then(|_| Memory::open().ok()) else { return };
        for library in gone {
            let (Some(page), mut presence) = (memory.first_page(library), library.presence.clone()) else { continue };
            match self.copied.iter().rfind(|(copied, _)| copied.is_mapped_as(library)) {
                Some((_, copied)) if *copied == page => continue,
                Some(_) => presence.absent_at = looked_before,
                None => {}
            }
            let Some(mut loaded) = memory.library(library) else { continue };
            if self.total >= MAX_TOTAL {
                self.has_given_up = true;
                warn_once!(
                    "the code log holds {} MiB of deleted libraries, so {} and later ones are not copied: \
                     keep their files, or record as root",
                    MAX_TOTAL >> 20,
                    library.path.display()
                );
                return;
            }
            loaded.ranges = trimmed(loaded.ranges, MAX_COPY);
            let size: u64 = loaded.ranges.iter().map(|range| range.end - range.start).sum();
            if size > room {
                self.has_pending = true;
                continue;
            }
            room -= size;
            let counted = |record: LibraryRecord| {
                write(&record).then(|| {
                    if let LibraryRecord::Piece { bytes, .. } = record {
                        self.total += bytes.len() as u64;
                    }
                })
            };
            if copy(&memory, library, &loaded, &page, presence, counted).is_some() {
                log::debug!("codelog: copied {size} bytes of {}", library.path.display());
                self.copied.push((library.clone(), page));
            }
        }
    }
}

/// A file can also be hidden by a mount, or lose its own.
fn is_gone(library: &MappedLibrary) -> bool {
    library.is_deleted || !library.path.metadata().is_ok_and(|file| library.is_file(&file))
}

/// `None` if the library was closed meanwhile, or the log has fallen behind.
fn copy(
    memory: &Memory,
    library: &MappedLibrary,
    loaded: &LoadedLibrary,
    page: &[u8],
    presence: Presence,
    mut write: impl FnMut(LibraryRecord) -> Option<()>,
) -> Option<()> {
    let mut pieces = 0;
    for range in &loaded.ranges {
        for address in range.clone().step_by(PIECE_SIZE as usize) {
            let bytes = &memory.read(address.wrapping_add(loaded.bias), PIECE_SIZE.min(range.end - address))?;
            write(LibraryRecord::Piece { address, bytes })?;
            pieces += 1;
        }
    }
    // Something else may have taken its addresses while they were read.
    let is_mapped = libraries::read(Path::new(PROCESS)).iter().any(|now| now.is_mapped_as(library));
    memory.first_page(library).filter(|now| is_mapped && now == page)?;
    let path = library.path.as_os_str().as_bytes();
    write(LibraryRecord::Info(LibraryInfo { pieces, presence, bias: loaded.bias, path, headers: &loaded.headers }))
}

/// A segment that does not fit loses its middle, since linkers put symbols at the start and unwind tables at the end.
fn trimmed(mut ranges: Vec<Range<u64>>, mut room: u64) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.end - range.start);
    let mut kept = Vec::new();
    for (sharing, range) in (1..=ranges.len() as u64).rev().zip(ranges) {
        let size = (range.end - range.start).min(room / sharing);
        room -= size;
        if size == range.end - range.start {
            kept.push(range);
        } else {
            kept.extend([range.start..range.start + size / 2, range.end - size / 2..range.end]);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_too_large_loses_its_middle() {
        assert_eq!(trimmed(vec![100..190, 0..10], 100), [0..10, 100..190]);
        assert_eq!(trimmed(vec![0..10, 100..900, 1000..1030], 100), [0..10, 1000..1030, 100..130, 870..900]);
    }

    /// This process's C library, as if its file had been deleted.
    fn deleted() -> [MappedLibrary; 1] {
        let getpid = libc::getpid as unsafe extern "C" fn() -> _ as usize as u64;
        let libc = libraries::read(PROCESS.as_ref()).into_iter().find(|it| it.presence.code.contains(&getpid));
        [MappedLibrary { is_deleted: true, ..libc.unwrap() }]
    }

    #[test]
    fn a_copy_waits_for_room_and_costs_only_what_the_log_took() {
        let (mut topic, mapped) = (Libraries::default(), deleted());
        topic.copy_new(&mapped, 0, 1000, |_| panic!("there is no room"));
        assert!(topic.has_pending);
        topic.copy_new(&mapped, 0, MAX_QUEUED, |_| false);
        assert_eq!((topic.total, topic.copied.len()), (0, 0));
        topic.copy_new(&mapped, 0, MAX_QUEUED, |_| true);
        assert!(topic.total > 1000 && topic.copied.len() == 1 && !topic.has_pending);
    }

    #[test]
    fn it_gives_up_only_when_a_library_is_left_out() {
        let mut topic = Libraries { total: MAX_TOTAL, ..Libraries::default() };
        topic.copy_new(&[], 0, MAX_QUEUED, |_| true);
        assert!(!topic.has_given_up);
        topic.copy_new(&deleted(), 0, MAX_QUEUED, |_| panic!("the budget is spent"));
        assert!(topic.has_given_up);
    }
}
