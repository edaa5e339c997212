//! Where regions go: one module for each profiler, behind one trait.

mod choice;
mod codelog;
mod fanout;
mod file;
#[allow(unsafe_code)]
mod gprofng;
mod jitdump;
mod load_clock;
pub mod oprofile;
mod paced;
mod perf_unwind;
mod perfmap;
mod spool;
mod vtune;

pub use choice::{Wanted, a_profiler_is_running, at_exit, open, wanted};
pub use codelog::{CodeLog, open_in as open_code_log_in};
pub use fanout::Fanout;
pub(crate) use fanout::Needs;
pub use wire::options::OutputKind as Kind;

use std::path::Path;
use std::time::Instant;
use wire::code::{Depth, Origin, Region, Span, Spelling, Tier, TierMark};
use wire::format::codelog::frame::LoggedFrame;
use wire::options::Options;
use wire::os::place::PlaceError;

/// Calls come one at a time, and may come from the JVM's threads, so none but `close` may wait for anything.
/// An output never sees overlapping live regions, an empty region, or an unload of something that it did not take.
pub trait Output: Send {
    fn depth(&self) -> Depth {
        Depth::Innermost
    }

    /// Whether its loads are to come with the layouts of their frames, which take time to read.
    fn wants_frames(&self) -> bool {
        false
    }

    /// The file that it writes, unless a profiler's collector does the writing.
    fn file(&self) -> Option<&Path> {
        None
    }

    fn load(&mut self, event: LoadEvent) -> Delivery;

    /// `time` is as in [`LoadEvent`].
    fn unload(&mut self, time: u64, span: Span);

    /// Has the file's writer call `fetch` before its next write, which then comes within the usual time.
    fn ask_to_fetch(&self, _fetch: fn()) {}

    fn health(&self) -> Health;

    /// Ends the output, waiting until about `deadline` for what has not been written yet.
    fn close(self: Box<Self>, deadline: Instant);

    /// Like `close`, but the program runs on.
    fn stop(self: Box<Self>, deadline: Instant) {
        self.close(deadline);
    }

    /// Undoes the opening of an output that has been given no code, and removes its file.
    fn discard(self: Box<Self>);
}

#[derive(Clone, Copy)]
pub struct LoadEvent<'a> {
    /// When the JVM posted it, by the monotonic clock. Only an output with a file is given events late.
    pub time: u64,
    pub region: &'a Region<'a>,
    pub origin: Origin,
    /// `None` unless an output wants frames, and HotSpot's layout of this one could be read.
    pub frame: Option<&'a LoggedFrame<'a>>,
}

/// Tells the open outputs apart. The user has at most one of each kind, and each recording has a code log of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputId {
    User(Kind),
    /// With the number of its recorder's address.
    Recording(u64),
}

impl OutputId {
    pub fn kind(self) -> Kind {
        match self {
            Self::User(kind) => kind,
            Self::Recording(_) => Kind::Codelog,
        }
    }
}

/// An output that has been given no code yet.
pub struct Opened {
    pub id: OutputId,
    pub output: Box<dyn Output>,
    /// The way into the same file for all that is not code, if it is the code log.
    pub log: Option<CodeLog>,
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
    CreatedFile(#[from] PlaceError),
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

impl Setup<'_> {
    /// Symbols as the options want them, with the tier where this output's profiler shows it.
    fn spelling(&self, mark: TierMark) -> Spelling {
        if self.options.tiers {
            Tier::ask();
        }
        Spelling::new(self.options.names, self.options.tiers.then_some(mark))
    }
}
