//! The file in which a recorded JVM writes its code log, and how it is kept from growing.
//!
//! Each recording has a log of its own. If samples are named as they come, nobody else needs it, so the room of what the
//! symbolizer has read is given back by punching a hole.

use crate::recording::{Draft, Part};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use std::fs::File;
use std::io;
use std::rc::Rc;
use symbolize::{FollowedLog, LogFile};
use wire::format::names::CODE_LOG;
use wire::os::process::descriptor_path;

/// A log of up to so many bytes stays whole, and in the folder.
const MAX_KEPT: u64 = 64 << 20;
/// A hole begins and ends at multiples of this, since only whole blocks are given back.
const HOLE_UNIT: u64 = 256 << 10;
/// Half of what the agent writes ahead of the hole before it waits.
const BACKLOG: u64 = 8 << 20;

pub struct RecordedLog {
    pub part: Part,
    followed: Rc<FollowedLog>,
    /// The end of the hole, or 0 while there is none.
    released_until: u64,
}

impl RecordedLog {
    /// Raw data needs a whole log at the end. So does a file system that has no holes.
    pub fn create(draft: &mut Draft, pid: u32, has_raw_data: bool) -> io::Result<Self> {
        let (part, kept) = if draft.is_store() {
            (Part { name: CODE_LOG.of(pid), file: nameless_file()?.into() }, 0)
        } else {
            (draft.create_log(pid)?, MAX_KEPT)
        };
        let released_from = (!has_raw_data && can_have_holes(&part.file)).then_some(kept);
        let followed = FollowedLog::new(Rc::clone(&part.file), released_from).into();
        Ok(Self { part, followed, released_until: 0 })
    }

    pub fn released_from(&self) -> Option<u64> {
        self.followed.released_from
    }

    pub fn for_symbolizer(&self) -> LogFile {
        let Part { name, file } = &self.part;
        LogFile { path: descriptor_path(file), name: name.clone(), followed: Some(Rc::clone(&self.followed)) }
    }

    /// Whether so much has come since the last release that the agent may have had to wait.
    pub fn has_backlog(&self) -> bool {
        let start = self.released_from().map(|from| from.max(self.released_until));
        start.is_some_and(|start| self.part.file.metadata().is_ok_and(|file| file.len() >= start + BACKLOG))
    }

    /// Gives back what the symbolizer has read. A log with a hole is of no use to anyone else, so it leaves the folder.
    pub fn release(&mut self, draft: &mut Draft) {
        let (Some(from), read_until) = (self.released_from(), self.followed.read_until.get()) else { return };
        let start = from.max(self.released_until);
        if read_until < start + HOLE_UNIT {
            return;
        }
        let end = self.part.file.metadata().map_or(0, |file| file.len().min(read_until)) / HOLE_UNIT * HOLE_UNIT;
        if end > start {
            if self.released_until == 0 {
                draft.discard(&self.part);
            }
            if punch_hole(&self.part.file, start, end - start).is_ok() {
                self.released_until = end;
            }
        }
    }
}

impl Drop for RecordedLog {
    fn drop(&mut self) {
        self.followed.has_ended.set(true);
    }
}

/// It takes none of a store's bound, and goes with its last descriptor. Memory is used only if it can be given back.
fn nameless_file() -> io::Result<File> {
    let in_memory = memfd_create("opjvm-code-log", MemfdFlags::CLOEXEC).ok().map(File::from);
    in_memory.filter(can_have_holes).map_or_else(tempfile::tempfile, Ok)
}

/// For an empty file.
fn can_have_holes(file: &File) -> bool {
    punch_hole(file, 0, HOLE_UNIT).is_ok()
}

fn punch_hole(file: &File, offset: u64, size: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, size)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use profile::Origin;
    use std::os::unix::fs::FileExt;

    #[test]
    fn a_log_leaves_the_folder_with_its_first_hole_and_one_for_raw_data_never_does() {
        for has_raw_data in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let mut draft = Draft::claim(Some(folder.path()), Origin::default()).unwrap();
            let mut log = RecordedLog::create(&mut draft, 7, has_raw_data).unwrap();
            let file = Rc::clone(&log.part.file);
            file.write_all_at(&vec![1; 3 * HOLE_UNIT as usize], MAX_KEPT - HOLE_UNIT).unwrap();
            let states = [MAX_KEPT, MAX_KEPT + HOLE_UNIT + 1].map(|read_until| {
                log.followed.read_until.set(read_until);
                log.release(&mut draft);
                let (mut start, mut end) = ([0; 2], [0; 2]);
                file.read_exact_at(&mut start, MAX_KEPT - 1).unwrap();
                file.read_exact_at(&mut end, MAX_KEPT + HOLE_UNIT - 1).unwrap();
                (folder.path().join("code-7.log").exists(), start, end)
            });
            let whole = (true, [1, 1], [1, 1]);
            assert_eq!(states, [whole, if has_raw_data { whole } else { (false, [1, 0], [0, 1]) }]);
        }
    }
}
