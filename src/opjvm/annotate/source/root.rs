//! A folder or an archive of source files. A file's path comes from a class file, so it is not to be trusted.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use zip::ZipArchive;

const MAX_FILE_MIB: u64 = 8;
/// A file that is no archive is searched to its start before that is known.
const MAX_ARCHIVE_MIB: u64 = 512;
/// They hold `java.runtime.version`, from JDK 9 on and in JDK 8.
const VERSION_FILES: [&str; 2] = ["java/lang/VersionProps.java", "sun/misc/Version.java"];

pub struct Root {
    pub path: PathBuf,
    /// If it is a JDK's source.
    pub jdk_version: Option<String>,
    /// The folders in it where packages start: itself, and any modules. Each but the first ends in a slash.
    prefixes: BTreeSet<String>,
    archive: Option<ZipArchive<BufReader<File>>>,
}

pub struct Found {
    pub bytes: Vec<u8>,
    /// Only a folder's files have it.
    pub modified: Option<SystemTime>,
}

impl Root {
    pub fn open(path: &Path) -> Result<Self> {
        let path = path.canonicalize()?;
        let (mut prefixes, mut archive) = (BTreeSet::from([String::new()]), None);
        if path.is_dir() {
            let children = fs::read_dir(&path)?.flatten().filter(|it| it.path().join("module-info.java").exists());
            prefixes.extend(children.filter_map(|child| Some(child.file_name().into_string().ok()? + "/")));
        } else {
            ensure!(path.is_file(), "it is neither a folder nor a file");
            ensure!(path.metadata()?.len() <= MAX_ARCHIVE_MIB << 20, "it is larger than {MAX_ARCHIVE_MIB} MiB");
            let zip = archive.insert(ZipArchive::new(BufReader::new(File::open(&path)?))?);
            prefixes.extend(zip.file_names().flatten().filter_map(|name| {
                let (first, rest) = name.split_once('/')?;
                // Kotlin's jars have source sets, such as `commonMain`.
                (rest == "module-info.java" || first.ends_with("Main")).then(|| format!("{first}/"))
            }));
        }
        let mut root = Self { path, jdk_version: None, prefixes, archive };
        root.jdk_version = VERSION_FILES.iter().find_map(|name| {
            let text = String::from_utf8(root.read(name).ok()??.bytes).ok()?;
            Some(text.split_once("String java_runtime_version")?.1.split('"').nth(1)?.to_owned())
        });
        Ok(root)
    }

    /// `None` if it has no such file.
    pub fn read(&mut self, name: &str) -> Result<Option<Found>> {
        // That keeps out `..`, an absolute path, and hidden files such as `.env`.
        if name.split('/').any(|part| part.is_empty() || part.starts_with('.')) {
            return Ok(None);
        }
        for name in self.prefixes.iter().map(|prefix| format!("{prefix}{name}")) {
            if let Some(archive) = &mut self.archive {
                let Some(index) = archive.index_for_name(&name) else { continue };
                let entry = archive.by_index(index)?;
                return Ok(Some(Found { bytes: read_limited(entry.size(), entry)?, modified: None }));
            }
            let Ok(path) = self.path.join(name).canonicalize() else { continue };
            ensure!(path.starts_with(&self.path), "a link leads out of that folder");
            let metadata = path.metadata().ok().filter(fs::Metadata::is_file).context("it is not a plain file")?;
            let bytes = read_limited(metadata.len(), File::open(path)?)?;
            return Ok(Some(Found { bytes, modified: metadata.modified().ok() }));
        }
        Ok(None)
    }
}

/// An archive may lie about a size.
fn read_limited(size: u64, input: impl Read) -> Result<Vec<u8>> {
    let (limit, mut bytes) = (MAX_FILE_MIB << 20, Vec::new());
    let fits = size <= limit && input.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
    ensure!(fits, "it is larger than {MAX_FILE_MIB} MiB");
    Ok(bytes)
}
