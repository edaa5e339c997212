//! `opjvm`, the agent's companion tool. `docs/architecture.md` follows one recording through it.

mod agent;
mod attach;
mod cancel;
mod cli;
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

/// A recording makes and frees a copy of a stack for each sample. glibc's allocator pays for that in page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `library` is the copy of the agent that the program carries, or empty.
pub fn run(library: &'static [u8]) -> ExitCode {
    _ = agent::library::CARRIED.set(library);
    cli::Cli::parse().run().unwrap_or_else(|error| {
        terminal::message(error);
        ExitCode::from(terminal::TROUBLE)
    })
}
