//! Which BFD number this machine's opjitconv takes. It rejects a whole dump whose header has another.

mod libbfd;

use crate::process::find_program;
use oprofile_jvmti::format::oprofile::{self, Target};
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// Far more than any BFD target's name needs.
const MAX_HEADER_SIZE: usize = 256;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("BFD number {found}, where this machine's opjitconv takes only {wanted}")]
pub struct Mismatch {
    pub found: u32,
    pub wanted: u32,
}

/// operf runs the one that was installed beside it, whatever `PATH` says.
pub fn path() -> Option<PathBuf> {
    let beside_operf = || Some(find_program("operf")?.canonicalize().ok()?.with_file_name("opjitconv"));
    beside_operf().filter(|path| path.is_file()).or_else(|| find_program("opjitconv"))
}

/// `None` without an opjitconv, or if its libbfd does not have this target.
pub fn bfd_arch(target: &CStr) -> Option<u32> {
    static LIBBFD: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
        let program = path()?;
        // Some distributions link libbfd into the program.
        fs::read(shared_libbfd(&program).unwrap_or(program)).ok()
    });
    libbfd::arch_of(LIBBFD.as_deref()?, target)
}

/// Of the built-in writer's own number.
pub fn built_in_mismatch() -> Option<Mismatch> {
    mismatch_of(Target::NATIVE?)
}

/// Takes a dump, or only its header. `None` too where this machine cannot judge it.
pub fn mismatch(dump: &[u8]) -> Option<Mismatch> {
    mismatch_of(oprofile::decode(dump).ok()?.0.target)
}

fn mismatch_of(target: Target) -> Option<Mismatch> {
    bfd_arch(target.name).filter(|&wanted| wanted != target.arch).map(|wanted| Mismatch { found: target.arch, wanted })
}

/// `None` if the file does not start with a dump's whole header.
pub fn read_header(dump: &File) -> Option<Vec<u8>> {
    let mut start = [0; MAX_HEADER_SIZE];
    let length = dump.read_at(&mut start, 0).ok()?;
    let (_, records) = oprofile::decode(&start[..length]).ok()?;
    Some(start[..records.offset()].to_vec())
}

/// With this variable the loader lists a program's libraries, as for `ldd`, and does not run it.
fn shared_libbfd(program: &Path) -> Option<PathBuf> {
    let listing = Command::new(program).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output().ok()?.stdout;
    let line = listing.split(|&byte| byte == b'\n').find(|line| line.trim_ascii_start().starts_with(b"libbfd"))?;
    let (start, end) = (memchr::memmem::find(line, b"=> ")? + 3, memchr::memmem::rfind(line, b" (0x")?);
    Some(OsStr::from_bytes(line.get(start..end)?).into())
}
