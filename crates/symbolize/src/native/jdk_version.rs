//! Reads a JDK's version from its `libjvm.so`, by which its own source can be told from another's.

use super::contents::Contents;
use super::parts::Elf;
use memchr::memmem;
use object::{Object, ObjectSection};

const MAX_LENGTH: usize = 200;

/// As `java.runtime.version`.
pub fn jdk_version(library: &Elf, contents: &Contents) -> Option<String> {
    let (start, size) = library.section_by_name(".rodata")?.file_range()?;
    in_banner(&contents.read(start..start.checked_add(size).filter(|&end| end <= contents.size())?)?)
}

/// HotSpot holds what `-Xinternalversion` prints as one string: `... for linux-amd64 JRE (17.0.15+6), built on ...`
fn in_banner(constants: &[u8]) -> Option<String> {
    memmem::find_iter(constants, b"), built on ").find_map(|end| {
        let before = &constants[end.saturating_sub(MAX_LENGTH)..end];
        let version = &before[memchr::memrchr(b'(', before)? + 1..];
        version.first().is_some_and(u8::is_ascii_digit).then(|| String::from_utf8_lossy(version).into_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_the_runtime_s_and_never_a_format_or_a_vendor_s() {
        let constants = b"JRE (%s), built on \0VM (25.472-b08) for linux JRE (Zulu 8.90) (1.8.0_472-b08), built on Oct";
        assert_eq!(in_banner(constants).as_deref(), Some("1.8.0_472-b08"));
        assert_eq!(in_banner(b"17), built on "), None);
    }
}
