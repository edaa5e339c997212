//! Where regions go: one module for each profiler, behind one trait.

mod fanout;
#[cfg(test)]
mod fanout_tests;
mod file;
pub mod oprofile;
mod spool;

pub use fanout::Fanout;

use crate::code::{Depth, Region, Span};
use crate::options::Options;
use crate::os::place::PlaceError;
use std::time::Instant;

/// Calls come one at a time, from the JVM's threads, so none but `close` may wait for anything.
/// An output never sees overlapping live regions, an empty region, or an unload of something that it did not take.
pub trait Output: Send {
    fn depth(&self) -> Depth {
        Depth::Innermost
    }

    fn load(&mut self, region: &Region) -> Delivery;

    fn unload(&mut self, span: Span);

    fn health(&self) -> Health;

    /// Ends the output, waiting until about `deadline` for what has not been written yet.
    fn close(self: Box<Self>, deadline: Instant);

    /// Takes back the opening of an output that has been given nothing.
    fn discard(self: Box<Self>);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Taken,
    /// A later replay may offer the region again.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Working,
    /// It drops loads for now, and will ask for a replay when it can take them again.
    Behind,
    /// It has warned, and takes nothing more.
    Failed,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Place(#[from] PlaceError),
    /// The cause and the cure.
    #[error("{0}")]
    Unavailable(String),
}

/// What an output is opened with.
pub struct Setup<'a> {
    pub options: &'a Options,
    /// Asks for all live code to be offered again. It returns at once.
    pub request_replay: fn(),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Oprofile,
}

/// An output that the options lead to.
pub struct Wanted {
    pub kind: Kind,
    /// The options name it, so the agent must not start without it.
    pub required: bool,
}

/// The commands that `when=profiling` looks for.
pub const PROFILER_COMMANDS: &[&str] = &["operf", "oprofiled"];

pub fn wanted(options: &Options) -> Vec<Wanted> {
    vec![Wanted { kind: Kind::Oprofile, required: options.opagent.is_some() }]
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Oprofile => "oprofile",
        }
    }

    pub fn open(self, setup: &Setup) -> Result<Box<dyn Output>, OpenError> {
        match self {
            Self::Oprofile => oprofile::open(setup),
        }
    }
}
