//! A JVM's threads over time, by their Java names.

use oprofile_jvmti::format::codelog::Note;

#[derive(Default)]
pub struct ThreadNames {}

impl ThreadNames {
    /// `None` if the note is malformed.
    pub fn add(&mut self, _note: Note) -> Option<()> {
        Some(())
    }
}
