//! Opens and closes outputs. The JVM's events are on from the first that opens until the last has stopped.

use super::catch_up::catch_up;
use super::known::KnownMethods;
use super::outcome::RequestError;
use super::state::{CONNECTION, Connection, OUTPUTS, connection};
use super::{code_log, events, pauses, queue};
use crate::jvm::{Callbacks, ConnectError, Jvm, NameCache};
use crate::output::{self, Kind, Opened, OutputId, Setup, Wanted};
use jni::JavaVM;
use std::fs::File;
use std::time::{Duration, Instant};
use wire::options::{Occasion, Options};

/// How long shutdown and `stop` wait for a file that another process has locked.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts those of the options' outputs that are not running, and returns their kinds.
pub fn start_wanted(
    vm: JavaVM,
    callbacks: &Callbacks,
    options: &Options,
    occasion: Occasion,
) -> Result<Vec<Kind>, RequestError> {
    start(vm, callbacks, |opened| open_missing(options, occasion, opened), || ())
}

/// Starts a recording's code log, as [`output::open_code_log_in`] takes it. `on_open` comes before the replay.
pub fn start_log_in(
    (id, file, released_from): (OutputId, File, Option<u64>),
    vm: JavaVM,
    callbacks: &Callbacks,
    options: &Options,
    on_open: impl FnOnce(),
) -> Result<(), RequestError> {
    let open = |opened: &mut Vec<Opened>| {
        let output = output::open_code_log_in(id, file, released_from, &Setup { options, request_replay });
        opened.push(output.map_err(|cause| RequestError::Output { kind: id.kind(), cause })?);
        Ok(())
    };
    start(vm, callbacks, open, on_open).map(drop)
}

/// Starts the outputs that `open` adds, and replays the existing code. Returns their kinds.
fn start(
    vm: JavaVM,
    callbacks: &Callbacks,
    open: impl FnOnce(&mut Vec<Opened>) -> Result<(), RequestError>,
    on_open: impl FnOnce(),
) -> Result<Vec<Kind>, RequestError> {
    let mut opened = Vec::new();
    let listening =
        open(&mut opened).and_then(|()| if opened.is_empty() { Ok(None) } else { Ok(Some(listen(vm, callbacks)?)) });
    match listening {
        Ok(Some(jvm)) => {
            let (mut kinds, mut new_log) = (Vec::new(), None);
            for Opened { id, output, log } in opened {
                queue::add(id, output);
                kinds.push(id.kind());
                new_log = new_log.or(log.map(|log| (id, log)));
            }
            log::debug!("version {} is active", env!("CARGO_PKG_VERSION"));
            on_open();
            jvm.replay();
            if let Some((id, log)) = new_log {
                code_log::begin(id, log, jvm);
            }
            Ok(kinds)
        }
        Ok(None) => Ok(Vec::new()),
        Err(error) => {
            opened.into_iter().for_each(|opened| opened.output.discard());
            Err(error)
        }
    }
}

/// False if it is running. One that has failed is closed.
fn needs_opening(kind: Kind) -> bool {
    let id = OutputId::User(kind);
    if OUTPUTS.lock().is_running(id) {
        return false;
    }
    queue::remove(|open| open == id).into_iter().for_each(|output| output.close(Instant::now()));
    true
}

fn open_missing(options: &Options, occasion: Occasion, opened: &mut Vec<Opened>) -> Result<(), RequestError> {
    let setup = Setup { options, request_replay };
    let mut failures = Vec::new();
    for Wanted { kind, required } in output::wanted(options).filter(|wanted| needs_opening(wanted.kind)) {
        match output::open(kind, &setup) {
            Ok(output) => opened.push(output),
            Err(cause) if required => return Err(RequestError::Output { kind, cause }),
            Err(cause) => failures.push(RequestError::Output { kind, cause }),
        }
    }
    // A program can run without the agent, but an attach that achieves nothing has failed.
    let no_output_is_open = occasion == Occasion::Attach && opened.is_empty() && OUTPUTS.lock().user_kinds().is_empty();
    for failure in failures {
        if no_output_is_open {
            return Err(failure);
        }
        log::warn!("{failure}");
    }
    Ok(())
}

fn listen(vm: JavaVM, callbacks: &Callbacks) -> Result<&'static Jvm, ConnectError> {
    let connection = match connection() {
        Some(connection) => connection,
        None => {
            let jvm = Jvm::connect(vm, callbacks)?;
            CONNECTION.get_or_init(|| Connection { jvm, names: NameCache::new() })
        }
    };
    connection.jvm.listen()?;
    Ok(&connection.jvm)
}

/// On a thread of its own, so that the output's writer goes on writing while the JVM replays.
fn request_replay() {
    let replay = || connection().map(|connection| connection.jvm.replay_from_own_thread());
    if let Err(cause) = std::thread::Builder::new().name("opjvm-replay".into()).spawn(replay) {
        log::warn!("cannot catch up on the lost records before exit or stop: {cause}");
    }
}

pub fn stop(chosen: impl Fn(OutputId) -> bool) {
    close(chosen, Ending::Stop);
    let is_idle = OUTPUTS.lock().is_empty();
    if let Some(connection) = connection().filter(|_| is_idle) {
        connection.jvm.stop_listening();
        pauses::forget();
        connection.names.clear();
        queue::clear();
        log::debug!("stopped");
    }
}

pub fn close_at_exit() {
    close(|_| true, Ending::Exit);
    output::at_exit();
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Exit,
    Stop,
}

fn close(chosen: impl Fn(OutputId) -> bool, ending: Ending) {
    let Some(connection) = connection().filter(|_| !OUTPUTS.lock().is_empty()) else { return };
    let deadline = Instant::now() + CLOSE_TIMEOUT;
    events::forget_freed_classes(connection);
    code_log::end(&chosen);
    if ending == Ending::Stop || connection.jvm.replays_in_vm_death() {
        catch_up(&connection.jvm, &chosen, deadline);
    }
    queue::remove(&chosen).into_iter().for_each(|output| match ending {
        Ending::Exit => output.close(deadline),
        Ending::Stop => output.stop(deadline),
    });
    let KnownMethods { hits, misses, .. } = queue::lock().known;
    log::debug!("name cache: {}", connection.names.summary(hits, misses));
}
