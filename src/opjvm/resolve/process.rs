//! What a process has at its addresses: files, and generated code.

use super::history::History;
use super::library::MappedFile;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Executable memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    pub file: Option<MappedFile>,
}

/// A clone is what `fork` makes.
#[derive(Clone)]
pub struct Process {
    pub pid: u32,
    pub history: Rc<RefCell<History>>,
    mappings: BTreeMap<u64, Mapping>,
}

impl Process {
    pub fn new(pid: u32, history: History) -> Self {
        Self { pid, history: Rc::new(history.into()), mappings: BTreeMap::new() }
    }

    /// Nothing tells of an unmapping, so a new mapping cuts its place out of the old ones.
    pub fn map(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        let overlapped = self.mappings.range(..new.end).rev().take_while(|(_, old)| old.end > new.start);
        for old in overlapped.map(|(_, old)| old.clone()).collect::<Vec<_>>() {
            self.mappings.remove(&old.start);
            if old.end > new.end {
                let file_offset = old.file_offset.wrapping_add(new.end - old.start);
                self.mappings.insert(new.end, Mapping { start: new.end, file_offset, ..old.clone() });
            }
            if old.start < new.start {
                self.mappings.insert(old.start, Mapping { end: new.start, ..old });
            }
        }
        self.mappings.insert(new.start, new);
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        self.mappings.range(..=address).next_back().map(|(_, mapping)| mapping).filter(|mapping| address < mapping.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_splits_the_one_that_it_covers() {
        let mapping = |start, end, file_offset| Mapping { start, end, file_offset, file: None };
        let mut process = Process::new(1, History::default());
        process.map(mapping(10, 50, 100));
        process.map(mapping(20, 30, 0));
        assert_eq!(
            [9, 19, 20, 30, 50].map(|address| process.mapping_at(address).cloned()),
            [None, Some(mapping(10, 20, 100)), Some(mapping(20, 30, 0)), Some(mapping(30, 50, 120)), None]
        );
    }
}
