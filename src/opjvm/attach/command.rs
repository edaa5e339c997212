//! `opjvm attach` and `opjvm detach`.

use super::{Output, Target, check_options};
use crate::terminal::{self, Untrusted};
use anyhow::{Result, ensure};
use oprofile_jvmti::options::{self, Occasion};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

/// Load the agent into a running JVM
#[derive(clap::Args)]
pub struct Attach {
    /// The JVM's process id, as ps shows it here
    pid: u32,
    /// The agent's options, such as output=perfmap,names=dotted; "help" lists them
    #[arg(long, value_name = "OPTIONS", default_value = "", hide_default_value = true)]
    options: String,
}

/// Close the agent's outputs in a running JVM, and switch its events off
#[derive(clap::Args)]
pub struct Detach {
    /// The JVM's process id, as ps shows it here
    pid: u32,
    /// Close only these outputs
    #[arg(long, value_name = "A+B")]
    output: Option<String>,
}

impl Attach {
    pub fn run(self) -> Result<ExitCode> {
        let options = check_options(&self.options, Occasion::Attach)?;
        ensure!(!options.version, "option \"version\" would print to the JVM's output: use opjvm --version");
        if options.help {
            terminal::print(|out| out.write_all(options::help().as_bytes()))?;
            return Ok(ExitCode::SUCCESS);
        }
        request(self.pid, &self.options)
    }
}

impl Detach {
    pub fn run(self) -> Result<ExitCode> {
        let options = self.output.map_or_else(|| "stop".into(), |output| format!("stop,output={output}"));
        check_options(&options, Occasion::Attach)?;
        request(self.pid, &options)
    }
}

fn request(pid: u32, options: &str) -> Result<ExitCode> {
    let target = Target::find(pid)?;
    let reply = target.load(options)?;
    let groups: [(&str, &[Output]); 3] =
        [("opened", &reply.opened), ("closed", &reply.closed), ("still open", &reply.kept)];
    terminal::print(|out| {
        if target.own_pid() != pid {
            writeln!(out, "process {pid} is process {} in its own namespace", target.own_pid())?;
        }
        for (state, outputs) in groups {
            for (kind, file) in outputs {
                write!(out, "{}: {state}", kind.name())?;
                match file {
                    Some(file) => writeln!(out, " {}", Untrusted(file.as_os_str().as_bytes()))?,
                    None => writeln!(out)?,
                }
            }
        }
        if groups.iter().all(|group| group.1.is_empty()) {
            writeln!(out, "process {pid} has no output open")?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}
