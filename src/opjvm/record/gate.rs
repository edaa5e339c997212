//! The step between `record` and a program that it starts. A shell would do, but drops variables such as `a.b=c`.

use anyhow::{Context, Result};
use rustix::process::{Signal, set_parent_process_death_signal};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode};

/// As in a shell.
const CANNOT_RUN: u8 = 126;

/// Become a program, for `record`
#[derive(clap::Args)]
pub struct Gate {
    /// First wait for a byte from this pipe. Without one, have SIGINT sent when the parent dies
    #[arg(long)]
    after: Option<PathBuf>,
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

impl Gate {
    pub fn run(self) -> Result<ExitCode> {
        match &self.after {
            Some(pipe) if File::open(pipe).and_then(|mut pipe| pipe.read_exact(&mut [0])).is_err() => {
                return Ok(CANNOT_RUN.into());
            }
            Some(_) => {}
            None => set_parent_process_death_signal(Some(Signal::INT))?,
        }
        let cause = Command::new(&self.command[0]).args(&self.command[1..]).exec();
        crate::terminal::complain(format_args!("cannot run {}: {cause}", self.command[0].display()));
        Ok(CANNOT_RUN.into())
    }
}

fn gate() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("opjvm").arg("gate");
    command
}

/// A program that is interrupted if this process is killed.
pub fn tied(program: &str) -> Command {
    let mut command = gate();
    command.args(["--", program]);
    command
}

/// A process that has its id, but has not begun. Dropped unopened, it never does.
pub struct Held {
    pub child: Child,
    /// The child opens it through `/proc`, and so passes no descriptor on to the program.
    _reader: PipeReader,
    writer: PipeWriter,
    is_open: bool,
}

impl Held {
    pub fn spawn(words: &[OsString], variables: &[(&str, OsString)]) -> Result<Self> {
        let (reader, writer) = io::pipe().context("cannot make a pipe")?;
        let pipe = format!("/proc/{}/fd/{}", std::process::id(), reader.as_raw_fd());
        let child = gate().args(["--after", &pipe, "--"]).args(words).envs(variables.iter().cloned()).spawn();
        let child = child.context("cannot start a process; is /proc mounted?")?;
        Ok(Self { child, _reader: reader, writer, is_open: false })
    }

    pub fn open(&mut self) -> Result<()> {
        self.writer.write_all(&[0]).context("cannot release the command")?;
        self.is_open = true;
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.is_open {
            _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}
