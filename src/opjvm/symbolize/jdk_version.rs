//! Reads a JDK's version from its `libjvm.so`, by which its own source can be told from another's.

use memchr::memmem;
use object::{Object, ObjectSection};

const MAX_LENGTH: usize = 200;

/// As `java.runtime.version`.
pub fn jdk_version(library: &object::File) -> Option<String> {
    in_banner(library.section_by_name(".rodata")?.data().ok()?)
}

/// HotSpot holds what `-Xinternalversion` prints as one string: `... for linux-amd64 JRE (17.0.15+6), built on ...`
fn in_banner(constants: &[u8]) -> Option<String> {
    const BEFORE: &[u8] = b" JRE (";
    memmem::find_iter(constants, BEFORE).find_map(|at| {
        let rest = &constants[at + BEFORE.len()..];
        let version = &rest[..rest.iter().take(MAX_LENGTH).position(|&byte| byte == b')')?];
        version.first().is_some_and(u8::is_ascii_digit).then(|| String::from_utf8_lossy(version).into_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_the_runtime_s_and_never_a_format() {
        let constants =
            b"%s JRE (%s)\0OpenJDK 64-Bit Server VM (25.472-b08) for linux-amd64 JRE (1.8.0_472-b08), built";
        assert_eq!(in_banner(constants).as_deref(), Some("1.8.0_472-b08"));
        assert_eq!(in_banner(b" JRE (17"), None);
    }
}
