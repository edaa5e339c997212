//! The command line. Each subcommand's file has its arguments, a few calls and its exit status.

mod agent_path;
mod annotate;
mod arguments;
mod attach;
mod clean;
mod completions;
mod detach;
mod diff;
mod doctor;
mod gate;
mod import;
mod inspect;
mod man_pages;
mod mirror;
mod record;
mod report;
mod run;
mod times;

use clap::{CommandFactory, Parser};
use std::process::ExitCode;

/// The companion tool of the oprofile-jvmti agent
#[derive(Parser)]
#[command(name = "opjvm", version)]
pub enum Cli {
    Record(record::Record),
    Report(report::Report),
    Annotate(annotate::Annotate),
    Diff(diff::Diff),
    Import(import::Import),
    Run(run::Run),
    Attach(attach::Attach),
    Detach(detach::Detach),
    Inspect(inspect::Inspect),
    Clean(clean::Clean),
    Doctor(doctor::Doctor),
    AgentPath(agent_path::AgentPath),
    Completions(completions::Completions),
    #[command(hide = true)]
    ManPages(man_pages::ManPages),
    #[command(hide = true)]
    Mirror(mirror::Mirror),
    #[command(hide = true)]
    Gate(gate::Gate),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Annotate(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Attach(command) => command.run(),
            Self::Detach(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Clean(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::AgentPath(command) => command.run(),
            Self::Completions(command) => command.run(Self::command()),
            Self::ManPages(command) => command.run(Self::command()),
            Self::Mirror(command) => command.run(),
            Self::Gate(command) => command.run(),
        }
    }
}
