//! `opjvm`, the agent's companion tool.

mod attach;
mod clean;
mod doctor;
mod dump;
mod inspect;
mod library;
mod manual;
mod profile;
mod record;
mod recording;
mod report;
mod resolve;
mod run;
mod terminal;

use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

/// The command could not do its job. Clap exits with the same status on wrong usage.
const TROUBLE: u8 = 2;

/// The companion tool of the oprofile-jvmti agent
#[derive(Parser)]
#[command(name = "opjvm", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(record::Record),
    Report(report::Report),
    Run(run::Run),
    Attach(attach::Attach),
    Detach(attach::Detach),
    #[command(hide = true)]
    Mirror(attach::Mirror),
    Inspect(inspect::Inspect),
    Clean(clean::Clean),
    Doctor(doctor::Doctor),
    AgentPath(library::AgentPath),
    Completions(manual::Completions),
    ManPages(manual::ManPages),
    #[command(hide = true)]
    Gate(record::gate::Gate),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Record(record) => record.run(),
        Command::Gate(gate) => gate.run(),
        Command::Report(report) => report.run(),
        Command::Run(run) => run.run(),
        Command::Attach(attach) => attach.run(),
        Command::Detach(detach) => detach.run(),
        Command::Mirror(mirror) => mirror.run(),
        Command::Inspect(inspect) => inspect.run(),
        Command::Clean(clean) => clean.run(),
        Command::Doctor(doctor) => doctor.run(),
        Command::AgentPath(agent_path) => agent_path.run(),
        Command::Completions(completions) => completions.run(Cli::command()),
        Command::ManPages(pages) => pages.run(Cli::command()),
    };
    outcome.unwrap_or_else(|error| {
        terminal::complain(format_args!("{error:#}"));
        ExitCode::from(TROUBLE)
    })
}
