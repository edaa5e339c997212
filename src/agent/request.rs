//! Answers a launch or an attach: it starts outputs, stops them, or hands the JVM to a recording.

use super::lifecycle::{Activity, LIFECYCLE, Lifecycle, Phase};
use super::outcome::{Outcome, RequestError};
use super::reply::Reply;
use super::state::OUTPUTS;
use super::{outputs, recording};
use crate::jvm::{Callbacks, ConnectError};
use crate::logging;
use crate::output::{self, Kind, OutputId};
use jni::JavaVM;
use std::io::Write;
use wire::options::{self, Occasion, Options, When};

/// One call of Agent_OnLoad or Agent_OnAttach. If it is refused, everything is as it was.
pub fn request(vm: JavaVM, callbacks: &Callbacks, text: &[u8], occasion: Occasion) -> Result<Outcome, RequestError> {
    let mut lifecycle = LIFECYCLE.lock();
    let reply = options::reply_file(text).map(Reply::begin);
    let result = handle_request(&mut lifecycle, vm, callbacks, text, occasion);
    match (reply, &result) {
        // A recorder that has given up waiting could not remove a reply's file.
        (Some(_), Ok(Outcome::ForRecorder)) => drop(logging::take_warnings()),
        (Some(reply), _) => reply.send(&result),
        (None, _) => {}
    }
    result
}

fn handle_request(
    lifecycle: &mut Lifecycle,
    vm: JavaVM,
    callbacks: &Callbacks,
    text: &[u8],
    occasion: Occasion,
) -> Result<Outcome, RequestError> {
    if lifecycle.phase() == Phase::ShutDown {
        return Err(RequestError::ShuttingDown);
    }
    let mut inherited = lifecycle.inherited();
    if occasion == Occasion::Launch {
        // An earlier -agentpath may be a tool's, in JAVA_TOOL_OPTIONS, and must not divert the program's own files.
        (inherited.output, inherited.dir) = (None, None);
    }
    let options = inherited.amended(text, occasion)?;
    if options.version || options.help {
        return print_version_or_help(&options).map(|()| Outcome::Printed);
    }
    if occasion == Occasion::Attach {
        lifecycle.advance_to(Phase::Running);
    }
    if let Some(address) = &options.recorder {
        recording::join(lifecycle.phase(), vm, callbacks, address, &options);
        return Ok(Outcome::ForRecorder);
    }
    let opened = if options.stop {
        stop(&options);
        Vec::new()
    } else if options.when == When::Profiling && !output::a_profiler_is_running() {
        stay_dormant(&options)?;
        Vec::new()
    } else {
        start(vm, callbacks, &options, occasion)?
    };
    if occasion == Occasion::Launch {
        lifecycle.launched_with = Some(options.clone());
    }
    let is_idle = OUTPUTS.lock().user_kinds().is_empty();
    lifecycle.activity = if is_idle { Activity::Idle } else { Activity::Active(options.into()) };
    Ok(Outcome::Done { opened })
}

/// Returns the kinds of the outputs that it has opened.
fn start(vm: JavaVM, callbacks: &Callbacks, options: &Options, occasion: Occasion) -> Result<Vec<Kind>, RequestError> {
    let previous_logging = logging::configure(options)?;
    match outputs::start_wanted(vm, callbacks, options, occasion) {
        // The flag may be in the environment of every JVM on the machine, and must stop none of them.
        Err(RequestError::Jvm(foreign @ ConnectError::NotHotSpot(_))) if occasion == Occasion::Launch => {
            log::warn!("{foreign}");
            Ok(Vec::new())
        }
        started => started.inspect_err(|_| previous_logging.restore()),
    }
}

/// Without `debug` it does not even open the file of `log=`.
fn stay_dormant(options: &Options) -> Result<(), RequestError> {
    if options.debug {
        logging::configure(options)?;
        log::debug!("no profiler is running: dormant until an attach");
    }
    Ok(())
}

fn stop(options: &Options) {
    // Stop even if the log can no longer be opened.
    _ = logging::configure(options).inspect_err(|cause| log::warn!("{cause}"));
    let is_named = |kind| options.output.is_none() || is_wanted(options, kind);
    let is_recorded = OUTPUTS.lock().health().any(|(id, _)| matches!(id, OutputId::Recording(_)));
    if is_recorded && options.output.is_none() {
        log::warn!("a recording's code log stays open until that recording has ended");
    }
    outputs::stop(|id| matches!(id, OutputId::User(kind) if is_named(kind)));
}

fn is_wanted(options: &Options, kind: Kind) -> bool {
    output::wanted(options).any(|wanted| wanted.kind == kind)
}

fn print_version_or_help(options: &Options) -> Result<(), RequestError> {
    let mut text = String::new();
    if options.version {
        let writer = output::oprofile::describe_writer(options);
        let writer = writer.map_err(|cause| RequestError::Output { kind: Kind::Oprofile, cause })?;
        text = format!("oprofile-jvmti {}\n{writer}\n", env!("CARGO_PKG_VERSION"));
    }
    if options.help {
        text += &options::help();
    }
    _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}
