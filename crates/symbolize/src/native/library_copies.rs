//! The libraries that a JVM's agent copied into the code log, since their files were gone.

use super::image::Image;
use super::observed_mapping::{MappingQuery, ObservedMapping};
use crate::code_log::Stored;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use wire::format::codelog::library::{LibraryInfo, LibraryRecord, Presence};

#[derive(Default)]
pub struct LibraryCopies {
    all: Vec<ObservedMapping<LibraryCopy>>,
    /// Those since the last `LibraryInfo`. The next one says whose they are.
    pieces: Vec<(u64, Stored)>,
}

pub struct LibraryCopy {
    /// It tells the copies apart, even those of several JVMs.
    pub id: (u64, u64),
    headers: Vec<u8>,
    bias: u64,
    pieces: Vec<(u64, Stored)>,
    /// When a later copy was seen at its addresses.
    replaced_at: Option<u64>,
}

impl LibraryCopies {
    /// `None` if the record is malformed.
    pub fn add(&mut self, record: LibraryRecord, stored: Stored) -> Option<()> {
        match record {
            LibraryRecord::Piece { address, bytes } => self.pieces.push((address, stored.last(bytes.len()))),
            LibraryRecord::Info(LibraryInfo { pieces, presence, bias, path, headers }) => {
                let given_up = self.pieces.len().checked_sub(pieces as usize)?;
                let pieces = self.pieces.drain(..).skip(given_up).collect();
                let id = (presence.seen_at, presence.code.start);
                let library = LibraryCopy { id, headers: headers.into(), bias, pieces, replaced_at: None };
                for ObservedMapping { presence: Presence { code, .. }, library: older, .. } in &mut self.all {
                    if code.start < presence.code.end && presence.code.start < code.end {
                        older.replaced_at.get_or_insert(presence.seen_at);
                    }
                }
                self.all.push(ObservedMapping { path: OsStr::from_bytes(path).into(), presence, library });
            }
        }
        Some(())
    }

    pub fn has_replaced(&self) -> bool {
        self.all.iter().any(|copy| copy.library.replaced_at.is_some())
    }

    pub fn forget_until(&mut self, time: u64) {
        self.all.retain(|copy| copy.library.replaced_at.is_none_or(|replaced_at| replaced_at > time));
    }

    pub fn find(&self, query: MappingQuery) -> Option<&LibraryCopy> {
        query.find_in(&self.all, |copy, id| copy.with_image(|image| image.build_id() == Some(id)) == Some(true))
    }
}

impl LibraryCopy {
    /// Reads it from the log. `None` if that fails, or the copy is of no ELF file.
    pub fn with_image<T>(&self, work: impl FnOnce(&Image) -> T) -> Option<T> {
        let mut joined: Vec<(u64, Vec<u8>)> = Vec::new();
        for (address, stored) in &self.pieces {
            let bytes = stored.read().ok()?;
            match joined.last_mut() {
                Some((start, last)) if address.checked_sub(*start) == Some(last.len() as u64) => last.extend(bytes),
                _ => joined.push((*address, bytes)),
            }
        }
        Image::of_copy(&self.headers, &joined, self.bias).as_ref().map(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_forgotten_once_a_later_one_has_its_place() {
        let mut copies = LibraryCopies::default();
        for (seen_at, code) in [(1, 10..20), (2, 20..30), (3, 5..15), (4, 20..30)] {
            let presence = Presence { code, seen_at, ..Presence::default() };
            let info = LibraryInfo { pieces: 0, presence, bias: 0, path: b"", headers: &[] };
            copies.add(LibraryRecord::Info(info), Stored::InMemory([].into())).unwrap();
        }
        copies.forget_until(3);
        assert!(copies.has_replaced());
        assert_eq!(Vec::from_iter(copies.all.iter().map(|copy| copy.presence.seen_at)), [2, 3, 4]);
    }
}
