//! The libraries that a JVM's agent copied into the code log, since their files were gone.

use super::code_log::Stored;
use oprofile_jvmti::format::codelog::Note;

#[derive(Default)]
pub struct LibraryCopies {}

impl LibraryCopies {
    /// `None` if the note is malformed.
    pub fn add(&mut self, _note: Note, _stored: Stored) -> Option<()> {
        Some(())
    }
}
