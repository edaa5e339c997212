//! From a profiler's raw data and the JVMs' code logs to a stream of named samples.

mod catalogue;
mod history;
#[cfg(test)]
mod history_tests;
mod java_names;
mod kernel;
mod library;
mod operf;
mod perf;
mod perf_flags;
mod process;
mod symbols;
#[cfg(test)]
mod testing;
mod walk;

pub use perf_flags::perf_arguments;

use crate::profile::Sink;
use crate::recording::{Profiler, Recording};
use anyhow::Result;
use catalogue::Catalogue;
use history::Logs;

/// The flags of `operf` that [`resolve`] needs, besides the event, the session's folder and the target.
/// Of the agent it needs only the code log.
pub fn operf_arguments() -> Vec<String> {
    vec!["--separate-thread".into()]
}

/// Native and kernel names come from this machine's files, so call this soon after recording.
pub fn resolve(recording: &Recording, sink: &mut dyn Sink) -> Result<()> {
    let (logs, catalogue) = (Logs::find(&recording.folder)?, Catalogue::new(sink));
    match recording.manifest.profiler {
        Profiler::Perf => perf::resolve(&recording.perf_data(), &logs, catalogue),
        Profiler::Operf => operf::resolve(&recording.operf_session(), &logs, catalogue),
    }
}
