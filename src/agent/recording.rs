//! One recording's stay in the JVM: it opens a code log of its own, is served by a thread, and closes the log.

use super::lifecycle::{LIFECYCLE, Phase};
use super::outputs;
use super::recorder::Recorder;
use super::state::{OUTPUTS, connection};
use crate::jvm::Callbacks;
use crate::logging;
use crate::output::{Health, OutputId};
use jni::JavaVM;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use wire::format::recorder::Address;
use wire::format::reply::{Change, Line};
use wire::options::Options;

/// No trouble of a recording's may stop the program, so the recorder is told of it, and the JVM is not.
pub fn join(phase: Phase, vm: JavaVM, callbacks: &Callbacks, address: &Address, options: &Options) {
    let id = OutputId::Recording(address.number);
    // A JVM that JMH forks gets the flag twice: from its parent's arguments, and from the environment.
    if OUTPUTS.lock().health().any(|(open, _)| open == id) {
        return;
    }
    let called = Recorder::call(address).inspect_err(|cause| log::warn!("opjvm record does not answer ({cause})"));
    let Ok(Some((mut recorder, log))) = called else { return };
    // The recorder must read while a large JVM lists its code, or the log would wait for it.
    let on_open = || recorder.tell(&Line::Output(Change::Opened, id.kind().name().into(), None));
    if let Err(error) = outputs::start_log_in((id, log, recorder.log_released_from()), vm, callbacks, options, on_open)
    {
        return recorder.tell(&Line::Error(error.to_string()));
    }
    recorder.tell(&Line::Done);
    logging::take_warnings().into_iter().for_each(|warning| recorder.tell(&Line::Warning(format!("warns: {warning}"))));
    connection().inspect(|connection| recorder.start_sampling_memory(&connection.jvm));
    if let Err(cause) = std::thread::Builder::new().name("opjvm-record".into()).spawn(move || serve(recorder, id)) {
        log::warn!("cannot start a thread for opjvm record: {cause}");
        close_log(phase, id);
    }
}

/// The recorder's thread. It hangs up last, which tells the recorder that the log is closed.
fn serve(mut recorder: Recorder, id: OutputId) {
    let has_log_failed = || OUTPUTS.lock().health().any(|output| output == (id, Health::Failed));
    _ = catch_unwind(AssertUnwindSafe(|| recorder.serve(has_log_failed)));
    // A thread cannot join a JVM that is still starting.
    while LIFECYCLE.lock().phase() == Phase::Starting {
        std::thread::sleep(Duration::from_millis(10));
    }
    let close = move || {
        let lifecycle = LIFECYCLE.lock();
        close_log(lifecycle.phase(), id);
    };
    if LIFECYCLE.lock().phase() == Phase::Running {
        connection().inspect(|connection| connection.jvm.daemon(c"opjvm-record", close)());
    }
}

/// Call it under the lifecycle's lock.
fn close_log(phase: Phase, id: OutputId) {
    if phase == Phase::Running {
        outputs::stop(|open| open == id);
    }
}
