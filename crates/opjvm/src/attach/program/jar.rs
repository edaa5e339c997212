//! What a program's jar says about its own code.

use super::{MAX_TEXT_SIZE, NESTED_CLASSES, is_identifier};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use zip::ZipArchive;

/// A file that is no archive is searched to its start before that is known.
const MAX_SIZE: u64 = 1 << 30;
/// JMH generates this package below each one that has benchmarks, in a jar whose main class is its own.
const BENCHMARK_STUBS: &str = "/jmh_generated/";

pub struct Jar {
    pub main_class: Option<String>,
    pub class_path: Vec<PathBuf>,
    /// Those that its layout tells from the libraries in it.
    pub packages: BTreeSet<String>,
}

impl Jar {
    pub fn read(file: File, path: &Path) -> Option<Self> {
        file.metadata().ok().filter(|metadata| metadata.len() <= MAX_SIZE)?;
        let (mut zip, mut manifest) = (ZipArchive::new(BufReader::new(file)).ok()?, Vec::new());
        if let Ok(entry) = zip.by_name("META-INF/MANIFEST.MF") {
            entry.take(MAX_TEXT_SIZE).read_to_end(&mut manifest).ok()?;
        }
        let (attributes, folder) = (main_section(&manifest), path.parent()?);
        let value = |wanted: &str| {
            let pairs = attributes.iter().filter_map(|line| line.split_once(':'));
            pairs.rev().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
        };
        let urls = value("Class-Path").unwrap_or_default().split_whitespace();
        Some(Self {
            main_class: value("Start-Class").or(value("Main-Class")).map(|class| class.replace('/', ".")),
            class_path: urls.map(|url| folder.join(path_of_url(url))).collect(),
            packages: zip.file_names().filter_map(|name| own_package(&name.ok()?)).collect(),
        })
    }
}

fn own_package(entry: &str) -> Option<String> {
    let entry = entry.strip_suffix(".class")?;
    let folder = match NESTED_CLASSES.iter().find_map(|start| entry.strip_prefix(start)) {
        Some(class) => class.rsplit_once('/').map_or("", |(folder, _)| folder),
        None => entry.split_once(BENCHMARK_STUBS)?.0,
    };
    (folder.is_empty() || folder.split('/').all(is_identifier)).then(|| folder.replace('/', "."))
}

/// Its attributes, one to a line. A line that begins with a space continues the last, even within a character.
fn main_section(manifest: &[u8]) -> Vec<String> {
    let end = if manifest.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = manifest.split(|&byte| byte == end).map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut attributes = Vec::<Vec<u8>>::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        match line.strip_prefix(b" ").zip(attributes.last_mut()) {
            Some((rest, last)) => last.extend(rest),
            None => attributes.push(line.into()),
        }
    }
    attributes.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
}

fn path_of_url(url: &str) -> PathBuf {
    let mut pieces = url.strip_prefix("file:").unwrap_or(url).split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_has_any_line_ends_and_continues_its_lines() {
        for end in ["\n", "\r\n", "\r"] {
            let manifest = ["Main-Class: a.b", " c.Main", "Class-Path: x", "  y", "", "Main-Class: z"].join(end);
            assert_eq!(main_section(manifest.as_bytes()), ["Main-Class: a.bc.Main", "Class-Path: x y"]);
        }
        assert_eq!(main_section(b"A: \xc3\r\n \xa9"), ["A: é"]);
    }

    #[test]
    fn a_class_path_has_urls() {
        assert_eq!(["file:///a%20b/", "../%C3%A9/100%"].map(path_of_url), ["/a b", "../é/100%"].map(PathBuf::from));
    }

    #[test]
    fn only_nested_classes_and_benchmarks_are_known_to_be_own() {
        let entries = ["BOOT-INF/classes/a/b/C.class", "a/jmh_generated/C.class", "a/C.class", "BOOT-INF/classes/a/x"];
        assert_eq!(entries.map(own_package), [Some("a.b".into()), Some("a".into()), None, None]);
    }
}
