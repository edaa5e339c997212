//! One recording's stay in the JVM: it claims the code log, is served by a thread, and gives the log up.

use super::lifecycle::{Activity, LIFECYCLE, Lifecycle, Phase};
use super::outputs;
use super::recorder::Recorder;
use super::state::{OUTPUTS, connection};
use crate::jvm::Callbacks;
use crate::logging;
use crate::output::{Health, Kind};
use jni::JavaVM;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use wire::format::recorder::Address;
use wire::format::reply::{Change, Line};
use wire::options::Options;

/// No trouble of a recording's may stop the program, so the recorder is told of it, and the JVM is not.
pub fn join(lifecycle: &mut Lifecycle, vm: JavaVM, callbacks: &Callbacks, address: &Address, options: &Options) {
    // A JVM that JMH forks gets the flag twice: from its parent's arguments, and from the environment.
    if lifecycle.claims.has(address.number) {
        return;
    }
    let called = Recorder::call(address).inspect_err(|cause| log::warn!("opjvm record does not answer ({cause})"));
    let Ok(Some((mut recorder, log))) = called else { return };
    let change = match outputs::start_log_in(log, vm, callbacks, options) {
        Ok(opened) if opened.is_empty() => Change::Kept,
        Ok(_) => Change::Opened,
        Err(error) => return recorder.tell(&Line::Error(error.to_string())),
    };
    recorder.tell(&Line::Output(change, Kind::Codelog.name().into(), None));
    logging::take_warnings().into_iter().for_each(|warning| recorder.tell(&Line::Warning(format!("warns: {warning}"))));
    if change == Change::Opened {
        lifecycle.claims.end_with_last_recording();
    }
    if matches!(lifecycle.activity, Activity::Idle) {
        lifecycle.activity = Activity::Active(options.clone().into());
    }
    connection().inspect(|connection| recorder.start_sampling_memory(&connection.jvm));
    let number = address.number;
    match std::thread::Builder::new().name("opjvm-record".into()).spawn(move || serve(recorder, number)) {
        Ok(_) => lifecycle.claims.add(number),
        Err(cause) => log::warn!("cannot start a thread for opjvm record: {cause}"),
    }
}

/// The recorder's thread. It hangs up last, which tells the recorder that the log is closed, or is to stay open.
fn serve(mut recorder: Recorder, number: u64) {
    let has_log_failed = || OUTPUTS.lock().health().any(|output| output == (Kind::Codelog, Health::Failed));
    _ = catch_unwind(AssertUnwindSafe(|| recorder.serve(has_log_failed)));
    LIFECYCLE.lock().claims.remove(number);
    // A thread cannot join a JVM that is still starting.
    while LIFECYCLE.lock().phase() == Phase::Starting {
        std::thread::sleep(Duration::from_millis(10));
    }
    if is_log_unused(&LIFECYCLE.lock()) {
        connection().inspect(|connection| connection.jvm.daemon(c"opjvm-record", close_unused_log)());
    }
}

fn close_unused_log() {
    let mut lifecycle = LIFECYCLE.lock();
    if is_log_unused(&lifecycle) {
        lifecycle.claims.end_at_stop();
        outputs::stop(|kind| kind == Kind::Codelog);
        if OUTPUTS.lock().is_empty() {
            lifecycle.activity = Activity::Idle;
        }
    }
}

fn is_log_unused(lifecycle: &Lifecycle) -> bool {
    lifecycle.phase() == Phase::Running && lifecycle.claims.is_log_unused()
}
