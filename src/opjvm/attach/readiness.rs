//! Whether a process is a JVM that can be attached to, and whether it may be sent SIGQUIT.
//!
//! That signal starts HotSpot's listener. It kills most other programs, and a JVM that has not installed its handler
//! or never will; a JVM that allows no attach prints a thread dump into its program's output.

use super::files::Files;
use super::flags::Flags;
use super::perfdata::Counters;
use super::process::{Mapping, Process};
use anyhow::{Result, bail, ensure};
use std::time::{Duration, Instant};

const START_PATIENCE: Duration = Duration::from_secs(5);

pub fn await_start(process: &Process, files: &Files) -> Result<()> {
    let deadline = Instant::now() + START_PATIENCE;
    while !has_started(process, files)? {
        ensure!(Instant::now() < deadline, "process {} is a JVM that is still starting: try again later", process.pid);
        std::thread::sleep(Duration::from_millis(25));
    }
    Ok(())
}

/// The last look before the signal.
pub fn check_signal_is_safe(process: &Process, files: &Files) -> Result<()> {
    process.check_running()?;
    ensure!(
        !Flags::of(process, files).reduce_signals() && dispatches_signals(process, &process.mappings()?),
        "process {} takes no signals (-Xrs) and its attach socket is gone: restart it, with the agent or without",
        process.pid
    );
    Ok(())
}

fn has_started(process: &Process, files: &Files) -> Result<bool> {
    process.check_running()?;
    let (pid, mappings) = (process.pid, process.mappings()?);
    let runs = |library| mappings.iter().any(|mapping| mapping.is_code && mapping.name_starts_with(library));
    ensure!(!runs("libj9vm"), "process {pid} is an OpenJ9 JVM: the agent needs HotSpot");
    if !runs("libjvm.so") {
        let program = process.entry("exe").read_link().unwrap_or_default();
        if runs("libjli.so") || program.ends_with("java") {
            return Ok(false);
        }
        bail!("process {pid} is not a JVM, but {}: give the id of the java process itself", program.display());
    }
    let (counters, flags) = (Counters::read(files, &mappings, process.own_pid), Flags::of(process, files));
    ensure!(
        counters.as_ref().and_then(Counters::allows_attach).unwrap_or_else(|| !flags.disable_attach()),
        "process {pid} was started with -XX:+DisableAttachMechanism: restart it without, or under opjvm run"
    );
    Ok(match counters {
        Some(counters) => counters.has_started(),
        // Under -Xrs the listener starts by itself.
        None => dispatches_signals(process, &mappings) || super::socket::exists(process, files),
    })
}

/// A handler alone proves little: newer JVMs install theirs early, and a program that embeds a JVM may have its own.
fn dispatches_signals(process: &Process, mappings: &[Mapping]) -> bool {
    // JDK 8, whose library is in `lib/ARCH/server`, may not name its threads. It installs the handler last.
    let is_jdk_8 = |mapping: &Mapping| {
        mapping.name_starts_with("libjvm.so") && mapping.path.ancestors().nth(3).is_some_and(|lib| lib.ends_with("lib"))
    };
    let names_no_threads = || mappings.iter().any(is_jdk_8) && !process.has_thread("VM Thread");
    process.catches_quit() && (process.has_thread("Signal Dispatcher") || names_no_threads())
}
