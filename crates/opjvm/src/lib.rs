//! `opjvm`, the agent's companion tool. `docs/architecture.md` follows one recording through it.

mod agent;
mod allocator;
mod attach;
mod cancel;
mod cli;
mod date;
mod doctor;
mod findings;
mod gate;
mod import;
mod inspect;
mod list;
mod load;
mod opjitconv;
mod output;
mod problem;
mod programs;
mod progress;
mod random;
mod record;
mod recording;
mod report;
mod sampler;
mod signals;
mod terminal;
#[cfg(test)]
mod testing;
mod upload;

use clap::Parser;
use std::process::ExitCode;

/// `library` is the copy of the agent that the program carries, or empty.
pub fn run(library: &'static [u8]) -> ExitCode {
    allocator::tune();
    _ = agent::library::CARRIED.set(library);
    _ = symbolize::CACHE_FOLDER.set(agent::cache::private_folder);
    cli::Cli::parse().run().unwrap_or_else(|error| {
        terminal::message(error);
        ExitCode::from(terminal::TROUBLE)
    })
}
