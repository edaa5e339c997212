//! Shell completions and man pages, made from the command line's own definition.

use crate::terminal;
use anyhow::{Context, Result};
use clap_complete::Shell;
use std::path::PathBuf;
use std::process::ExitCode;

/// Print the script that completes opjvm's commands in a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut cli: clap::Command) -> Result<ExitCode> {
        // The generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "opjvm", &mut script);
        terminal::print(|out| out.write_all(&script))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Write a man page for opjvm and for each of its commands
#[derive(clap::Args)]
#[command(hide = true)]
pub struct ManPages {
    /// An existing folder
    folder: PathBuf,
}

impl ManPages {
    pub fn run(self, cli: clap::Command) -> Result<ExitCode> {
        clap_mangen::generate_to(cli, &self.folder)
            .with_context(|| format!("cannot write man pages to {}", self.folder.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
