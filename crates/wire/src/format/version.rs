//! The one number by which the tool and the copies of the agent know whether they can work together.

/// Raise it with any change to what the agent and a recorder say to each other, the samples' ring included, or to
/// the options that the tool passes.
pub const VERSION: u64 = 5;

/// The name of the ELF note that every copy of the library has, as it is stored. The version follows it.
pub const NOTE_NAME: [u8; 16] = *b"oprofile-jvmti\0\0";
/// Linkers put the notes right behind the program headers, and so within this many bytes of a library's start.
pub const NOTES_WITHIN: u64 = 4096;

/// `None` unless these bytes hold the note. Those of the copies from before there was a version give another number.
pub fn of_library(notes: &[u8]) -> Option<u64> {
    let after = &notes[memchr::memmem::find(notes, &NOTE_NAME)? + NOTE_NAME.len()..];
    Some(after.first_chunk().map_or(0, |&number| u64::from_ne_bytes(number)))
}
