//! Text from files and processes, made safe to show.

use serde::{Serialize, Serializer};
use std::fmt::{self, Display, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// It displays and serialises with `\u{1b}` for a character that could steer a terminal, as the agent spells it,
/// and `\xff` for a byte that is not UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Untrusted<'a>(pub &'a [u8]);

impl<'a> Untrusted<'a> {
    pub fn path(path: &'a Path) -> Self {
        Self(path.as_os_str().as_bytes())
    }
}

pub fn escape(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    Untrusted(text.as_bytes()).to_string()
}

impl Display for Untrusted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if is_unsafe(character) {
                    write!(out, "{}", character.escape_unicode())?;
                } else {
                    out.write_char(character)?;
                }
            }
            for byte in chunk.invalid() {
                write!(out, "\\x{byte:02x}")?;
            }
        }
        Ok(())
    }
}

impl Serialize for Untrusted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Controls, Unicode's line separators, the marks that reverse text, and the two characters that XML forbids.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_scripts_pass_unchanged() {
        assert_eq!(escape("Lπ/𐐀;<init>()V"), "Lπ/𐐀;<init>()V");
    }

    #[test]
    fn controls_and_stray_bytes_are_spelled_out() {
        assert_eq!(Untrusted(b"a\x1b[2J\n\x7f\xffb").to_string(), r"a\u{1b}[2J\u{a}\u{7f}\xffb");
        assert_eq!(escape("\u{9b}\u{202e}"), r"\u{9b}\u{202e}");
    }
}
