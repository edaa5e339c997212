//! Printing that survives a closed pipe and hostile text.

use anyhow::Context;
use serde::{Serialize, Serializer};
use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Write};

/// Gives `write` a buffered standard output. A reader that has left (`| head`) is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes one line to standard error.
pub fn complain(message: impl Display) {
    // `eprintln!` would panic on a closed pipe, and there is nowhere left to report one.
    let _ = writeln!(io::stderr(), "opjvm: {}", Untrusted(message.to_string().as_bytes()));
}

/// Text from a file. It displays and serialises with `\u{1b}` for a character that could steer a terminal, as the
/// agent spells it, and `\xff` for a byte that is not UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Untrusted<'a>(pub &'a [u8]);

impl Display for Untrusted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if steers_the_display(character) {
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

/// Controls, Unicode's line separators, and the marks that reverse the direction of what follows.
fn steers_the_display(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_scripts_pass_unchanged() {
        assert_eq!(Untrusted("Lπ/𐐀;<init>()V".as_bytes()).to_string(), "Lπ/𐐀;<init>()V");
    }

    #[test]
    fn controls_and_stray_bytes_are_spelled_out() {
        assert_eq!(Untrusted(b"a\x1b[2J\n\x7f\xffb").to_string(), r"a\u{1b}[2J\u{a}\u{7f}\xffb");
        assert_eq!(Untrusted("\u{9b}\u{202e}".as_bytes()).to_string(), r"\u{9b}\u{202e}");
    }
}
