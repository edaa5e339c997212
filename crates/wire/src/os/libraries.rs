//! Watches which libraries a process has mapped.
//!
//! A large JVM's list of mappings is slow to read. So it is read when the size of the process's code has changed, and
//! otherwise seldom.

use super::clock::monotonic_nanos;
use super::loader::load_count;
use super::maps::MapsLine;
use crate::format::codelog::library::Presence;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Neither a deletion nor a swap for a library of the same size changes the size of the code.
const MIN_IDLE_INTERVAL: u64 = 1_000_000_000;
/// Looks without a cause take at most this fraction of the time.
const IDLE_SHARE: u64 = 500;

/// A file of which some part is executable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappedLibrary {
    /// From the root of the process that looks, or of the mount namespace if that is another.
    pub path: PathBuf,
    pub is_deleted: bool,
    pub presence: Presence,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub is_code: bool,
}

impl MappedLibrary {
    pub fn is_file(&self, file: &Metadata) -> bool {
        file.is_file() && same_inode(self.presence.inode, file.ino())
    }

    pub fn is_mapped_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.presence, &other.presence);
        (ours.code.start, ours.inode) == (theirs.code.start, theirs.inode) && self.path == other.path
    }
}

/// An overlay file system may put its layer's number into the upper bits.
pub fn same_inode(a: u64, b: u64) -> bool {
    a as u32 == b as u32
}

#[derive(Default)]
pub struct LibraryWatch {
    libraries: Vec<MappedLibrary>,
    code_size: Option<Vec<u8>>,
    /// When the last look began.
    looked_at: u64,
    next_look: u64,
}

impl LibraryWatch {
    /// `process` is its folder in `/proc`.
    pub fn is_due(&mut self, process: &Path) -> bool {
        let status = fs::read(process.join("status")).unwrap_or_default();
        let size = status.split(|&byte| byte == b'\n').find(|line| line.starts_with(b"VmLib:")).map(Vec::from);
        std::mem::replace(&mut self.code_size, size) != self.code_size || monotonic_nanos() >= self.next_look
    }

    /// Returns the libraries, and the time of the look before.
    pub fn look(&mut self, process: &Path) -> (&[MappedLibrary], u64) {
        let began = monotonic_nanos();
        let (mut libraries, ended) = (read(process), monotonic_nanos());
        for library in &mut libraries {
            let known = self.libraries.iter().find(|known| known.is_mapped_as(library));
            library.presence.absent_at = known.map_or(self.looked_at, |known| known.presence.absent_at);
            library.presence.seen_at = ended;
        }
        // A new library is often still being loaded, or about to be deleted.
        let has_news = libraries.iter().any(|library| library.presence.absent_at == self.looked_at);
        self.next_look = if has_news { 0 } else { ended + MIN_IDLE_INTERVAL.max((ended - began) * IDLE_SHARE) };
        if libraries.is_empty() {
            // The list could not be read, which tells nothing of what is absent.
            return (&[], self.looked_at);
        }
        self.libraries = libraries;
        (&self.libraries, std::mem::replace(&mut self.looked_at, began))
    }
}

/// Notices that this process has loaded a library. It reads no file, so it may be asked often.
#[derive(Default)]
pub struct LoadWatch {
    count: u64,
    /// When that count was last seen to hold.
    checked_at: u64,
}

impl LoadWatch {
    /// Returns whether a library has been loaded since the last check. If so, `handle` gets the time of that check, and
    /// returns false to be told of the same load again.
    pub fn check(&mut self, handle: impl FnOnce(u64) -> bool) -> bool {
        let (now, count) = (monotonic_nanos(), load_count());
        let has_loaded = count != self.count;
        if !has_loaded || handle(self.checked_at) {
            *self = Self { count, checked_at: now };
        }
        has_loaded
    }
}

/// Without times. It is empty if the process has ended, or is closed to this user.
pub fn read(process: &Path) -> Vec<MappedLibrary> {
    parse(&fs::read(process.join("maps")).unwrap_or_default())
}

pub fn parse(maps: &[u8]) -> Vec<MappedLibrary> {
    let lines: Vec<_> = MapsLine::all(maps).filter(|line| line.inode != 0 && line.path.starts_with(b"/")).collect();
    let part = |line: &MapsLine| Part {
        addresses: line.addresses.clone(),
        file_offset: line.file_offset,
        is_code: line.is_code,
    };
    let library = |lines: &[MapsLine]| {
        let code = || lines.iter().filter(|line| line.is_code).map(|line| &line.addresses);
        let code = code().next()?.start..code().next_back()?.end;
        let MapsLine { inode, path, .. } = lines[0];
        let deleted = path.strip_suffix(b" (deleted)");
        Some(MappedLibrary {
            path: OsStr::from_bytes(deleted.unwrap_or(path)).into(),
            is_deleted: deleted.is_some(),
            presence: Presence { code, inode, ..Presence::default() },
            parts: lines.iter().map(part).collect(),
        })
    };
    lines.chunk_by(|a, b| (a.inode, a.path) == (b.inode, b.path)).filter_map(library).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &[u8] = b"10-20 r--p 00 fe:01 42   /my jdk/caf\xe9.so (deleted)\n\
        20-30 r-xp 10 fe:01 42   /my jdk/caf\xe9.so (deleted)\n\
        30-40 rwxp 00 00:00 0    [anon:a/b]\n\
        40-50 rw-p 20 fe:01 42   /my jdk/caf\xe9.so (deleted)\n\
        50-60 r--p 00 fe:01 43   /modules\n";

    #[test]
    fn a_library_is_the_neighbouring_mappings_of_a_file_with_code() {
        let [library] = &parse(OLD)[..] else { panic!("{:?}", parse(OLD)) };
        assert_eq!((library.path.as_os_str().as_bytes(), library.is_deleted), (&b"/my jdk/caf\xe9.so"[..], true));
        assert_eq!((library.presence.code.clone(), library.presence.inode), (0x20..0x30, 42));
        assert_eq!(library.parts.iter().map(|part| part.file_offset).collect::<Vec<_>>(), [0, 0x10, 0x20]);
    }

    #[test]
    fn a_load_is_news_until_it_has_been_handled() {
        let (mut watch, mut times) = (LoadWatch { count: 0, checked_at: 5 }, Vec::new());
        for is_handled in [false, true] {
            assert!(watch.check(|since| {
                times.push(since);
                is_handled
            }));
        }
        assert_eq!(times, [5, 5]);
        assert!(watch.count > 0 && watch.checked_at > 5);
    }

    #[test]
    fn a_new_library_makes_a_look_due_and_dates_from_the_look_before() {
        let (process, mut watch) = (tempfile::tempdir().unwrap(), LibraryWatch::default());
        let (process, write) = (process.path(), |name, bytes: &[u8]| fs::write(process.path().join(name), bytes));
        write("maps", OLD).and(write("status", b"VmLib: 4 kB\n")).unwrap();
        assert!(watch.is_due(process));
        watch.look(process);
        assert!(watch.is_due(process), "once more after news");
        watch.look(process);
        watch.next_look = u64::MAX;
        assert!(!watch.is_due(process));
        write("maps", &[OLD, b"60-70 r-xp 00 fe:01 44 /new.so\n"].concat())
            .and(write("status", b"VmLib: 8 kB\n"))
            .unwrap();
        assert!(watch.is_due(process));
        let (libraries, before) = watch.look(process);
        assert_eq!(libraries.iter().map(|library| library.presence.absent_at).collect::<Vec<_>>(), [0, before]);
        assert!(0 < before && before < libraries[1].presence.seen_at);
    }
}
