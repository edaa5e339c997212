//! Finds the agent's library, and `opjvm agent-path`, which prints where it is.

mod cache;

use crate::terminal;
use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

const NAME: &str = "liboprofile_jvmti.so";
/// Empty unless `build.rs` built a copy, as it does for `cargo install`.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/liboprofile_jvmti.so"));

/// Print the path of the agent's library, for -agentpath:$(opjvm agent-path)
#[derive(clap::Args)]
pub struct AgentPath {}

impl AgentPath {
    pub fn run(self) -> Result<ExitCode> {
        let path = path()?;
        terminal::print(|out| out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat()))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub enum Source {
    Installed(PathBuf),
    Embedded,
}

/// The library's absolute path. The embedded copy is unpacked if need be.
pub fn path() -> Result<PathBuf> {
    match source()? {
        Source::Installed(path) => Ok(path),
        Source::Embedded => cache::unpack(&cache::folders(), NAME, EMBEDDED),
    }
}

/// Where `path` would take the library from. It writes nothing.
pub fn source() -> Result<Source> {
    // The kernel has resolved the links in this path.
    let tool = env::current_exe().context("cannot find opjvm's own file; mount /proc")?;
    if let Some(path) = installed_with(&tool) {
        return Ok(Source::Installed(path));
    }
    ensure!(
        !EMBEDDED.is_empty(),
        "cannot find {NAME}; install opjvm again, or put the library beside {}, owned by you, root or opjvm's owner",
        tool.display()
    );
    Ok(Source::Embedded)
}

fn installed_with(tool: &Path) -> Option<PathBuf> {
    let beside = tool.parent()?;
    let prefix = beside.parent().unwrap_or(beside);
    let below_prefix = ["lib/oprofile-jvmti", "lib64/oprofile-jvmti", "lib", "lib64"].map(|lib| prefix.join(lib));
    // If the tool lies in a folder such as /tmp, anyone can put a library beside it.
    let owners = [0, geteuid().as_raw(), fs::metadata(tool).map_or(0, |tool| tool.uid())];
    let is_trusted = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| owners.contains(&found.uid()));
    std::iter::once(beside.to_owned()).chain(below_prefix).find_map(|folder| {
        let named = folder.join(NAME);
        let mut below = named.ancestors().take_while(|step| !beside.starts_with(step));
        let real = named.canonicalize().ok()?;
        (below.all(is_trusted) && is_trusted(&real) && real.is_file()).then_some(real)
    })
}
