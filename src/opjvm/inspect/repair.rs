//! `--repair`: a copy of a dump without the bytes that would make its profiler reject it.

use super::file::DumpFile;
use crate::escape::Untrusted;
use crate::terminal;
use anyhow::{Context, Result, anyhow};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub fn write_copy(dump: &DumpFile, original: &Path, output: Option<PathBuf>) -> Result<()> {
    let whole = dump.salvage().with_context(|| format!("nothing of {} can be saved", original.display()))?;
    let copy = output.unwrap_or_else(|| {
        let mut name = original.as_os_str().to_owned();
        name.push(".repaired");
        name.into()
    });
    create(&copy, &whole).with_context(|| format!("cannot write {}", copy.display()))?;
    let (name, lost) = (Untrusted::path(&copy), dump.size() - whole.len());
    terminal::print(|out| writeln!(out, "wrote {name}: kept {} bytes, left out {lost}", whole.len()))
}

fn create(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file =
        File::options().write(true).create_new(true).mode(0o600).open(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => anyhow!("it exists; remove it, or name another file with --output"),
            _ => anyhow!("{error}; name another file with --output"),
        })?;
    file.write_all(bytes).inspect_err(|_| _ = fs::remove_file(path))?;
    Ok(())
}
