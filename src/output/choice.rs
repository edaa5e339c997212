//! The list of outputs, and which of them the options select.

use super::{Kind, OpenError, Opened, OutputId, Setup, codelog, gprofng, jitdump, oprofile, perfmap, vtune};
use wire::options::{Options, Selection};
use wire::os::processes::find_running;

/// The profilers that run as processes of their own.
const PROFILER_COMMANDS: &[&str] = &["operf", "oprofiled", "perf", "samply"];

pub fn open(kind: Kind, setup: &Setup) -> Result<Opened, OpenError> {
    let output = match kind {
        Kind::Oprofile => oprofile::open(setup),
        Kind::Jitdump => jitdump::open(setup),
        Kind::Perfmap => perfmap::open(setup),
        Kind::Codelog => return codelog::open(setup),
        Kind::Vtune => vtune::open(setup),
        Kind::Gprofng => gprofng::open(setup),
    };
    Ok(Opened { id: OutputId::User(kind), output: output?, log: None })
}

/// Whether the JVM was started by this profiler, with its collector inside.
fn runs_under(kind: Kind) -> bool {
    match kind {
        Kind::Oprofile | Kind::Jitdump | Kind::Perfmap | Kind::Codelog => false,
        Kind::Vtune => vtune::is_present(),
        Kind::Gprofng => gprofng::is_collecting(),
    }
}

/// Shuts down VTune's collector, which outlives its output. Call it after the last `close`, even if `stop` has
/// already closed every output.
pub fn at_exit() {
    vtune::shut_down();
}

pub struct Wanted {
    pub kind: Kind,
    /// The options name it, so the agent must not start without it.
    pub required: bool,
}

pub fn wanted(options: &Options) -> impl Iterator<Item = Wanted> {
    let selection = options.output.clone().unwrap_or(Selection::AUTO);
    Kind::all().filter_map(move |kind| {
        let named = selection.named.contains(&kind);
        let automatic = selection.auto && (kind == Kind::Oprofile || runs_under(kind));
        let required = named || (kind == Kind::Oprofile && options.opagent.is_some());
        (named || automatic).then_some(Wanted { kind, required })
    })
}

/// The condition of `when=profiling`.
pub fn a_profiler_is_running() -> bool {
    Kind::all().any(runs_under) || find_running(PROFILER_COMMANDS).is_some()
}
