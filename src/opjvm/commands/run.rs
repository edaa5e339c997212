//! `opjvm run`

use crate::{agent, gate};
use std::ffi::OsString;
use std::process::ExitCode;

/// Run a command so that every JVM under it has the agent
#[derive(clap::Args)]
pub struct Run {
    /// The agent's options, such as output=perfmap,names=dotted
    #[arg(long, value_name = "OPTIONS", default_value = "", hide_default_value = true)]
    options: String,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    /// The command takes this process over, so signals, the terminal and the exit status are simply its own.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Ok(gate::exec(&self.command, agent::environment(&self.options, agent::Place::Last)?))
    }
}
