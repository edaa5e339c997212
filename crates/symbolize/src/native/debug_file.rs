//! Finds what was stripped from a library.

use super::contents::Contents;
use super::parts::{Elf, Parts};
use super::root::Root;
use lzma_rust2::XzReader;
use object::{Object, ObjectSection};
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

const DEBUG_FOLDER: &str = "/usr/lib/debug";
/// Far beyond any real symbol table. It bounds the memory that a damaged one can take.
const MAX_MINI_DEBUG_INFO: u32 = 256 << 20;

/// A file in the right place, which may yet be of another build.
#[derive(Clone)]
pub struct DebugFile {
    pub contents: Contents,
    proof: Proof,
}

#[derive(Clone)]
enum Proof {
    BuildId(Vec<u8>),
    Crc(u32),
}

impl DebugFile {
    pub fn by_build_id(root: &Root, id: &[u8]) -> Option<Self> {
        let (first, rest) = id.split_first()?;
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let file = root.open_for_user(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").as_ref())?;
        Some(Self { contents: Contents::open(file)?, proof: Proof::BuildId(id.into()) })
    }

    /// The places in which gdb looks for the file that `.gnu_debuglink` names.
    pub fn by_link(root: &Root, library: &Path, name: &OsStr, crc: u32) -> Vec<Self> {
        let Some((folder, name)) = library.parent().zip(Path::new(name).file_name()) else { return Vec::new() };
        let mirrored = PathBuf::from_iter([DEBUG_FOLDER.as_ref(), folder.strip_prefix("/").unwrap_or(folder)]);
        let paths = [folder.into(), folder.join(".debug"), mirrored].map(|folder: PathBuf| folder.join(name));
        let files =
            paths.iter().filter(|path| *path != library).filter_map(|path| Contents::open(root.open_for_user(path)?));
        files.map(|contents| Self { contents, proof: Proof::Crc(crc) }).collect()
    }

    /// `None` if it is of another build. Such a file is never held in memory for this.
    fn parts(&self) -> Option<Parts> {
        let matches = match &self.proof {
            Proof::BuildId(id) => self.contents.has_build_id(id),
            Proof::Crc(crc) => self.contents.crc() == Some(*crc),
        };
        matches.then(|| self.contents.parts())?
    }
}

/// A container seldom has debug packages, but the host may have the same build's.
pub fn with_host_debug_file(files: &[DebugFile], build_id: Option<&[u8]>) -> Vec<DebugFile> {
    let ours = || DebugFile::by_build_id(&Root::of_host()?, build_id?);
    files.iter().cloned().chain(ours()).collect()
}

pub fn first_matching(files: &[DebugFile]) -> Option<Parts> {
    files.iter().find_map(DebugFile::parts)
}

/// Fedora and its relatives keep a stripped file's symbols in `.gnu_debugdata`, as an ELF file packed with xz.
pub fn mini_debug_file(elf: &Elf) -> Option<Parts> {
    let (packed, mut bytes) = (elf.section_by_name(".gnu_debugdata")?.data().ok()?, Vec::new());
    let reader = XzReader::new_mem_limit(packed, false, MAX_MINI_DEBUG_INFO >> 10);
    reader.take(MAX_MINI_DEBUG_INFO.into()).read_to_end(&mut bytes).ok()?;
    Some(Parts::whole(bytes.into()))
}
