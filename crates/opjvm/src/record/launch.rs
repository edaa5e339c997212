//! Records a command from its first instruction to its end.
//!
//! The sampler joins a process by its id, and the command is held back until it has. So the command is this process's
//! own child, with its own streams, signals and exit status.

use super::capture::{Capture, TICK};
use super::census::Census;
use super::late_attach::LateAttach;
use super::orphans::Orphans;
use crate::attach::Flags;
use crate::gate::Held;
use crate::recording::is_out_of_room;
use crate::signals::{Caught, Signals};
use crate::{agent, progress, terminal};
use anyhow::{Context, Error, Result, anyhow, ensure};
use indicatif::ProgressBar;
use rustix::process::{Pid, kill_process};
use signal_hook::low_level::signal_name;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::thread;

/// The status of a JVM that refuses to start, and of most tools that see it fail.
const REFUSED_START: u8 = 1;
const ARCHIVE_CURE: &str = "A JVM that writes a class archive (-XX:ArchiveClassesAtExit, -XX:+AutoCreateSharedArchive) \
    refuses to start with an agent: put that flag where opjvm sees it, in the command or in JAVA_TOOL_OPTIONS";
const AOT_CAUSE: &str =
    "HotSpot allows no agent in the JVM that assembles an AOT cache, which runs none of the program";

/// Returns the command's status, as a shell gives it. Only a mistake in the arguments keeps it from running.
pub fn record(capture: Result<Capture>, command: &[OsString], signals: &mut Signals) -> Result<(u8, Result<Capture>)> {
    let mut late_attach = LateAttach::needed_by(command);
    let started = match capture {
        Err(error) if !is_out_of_room(&error) => return Err(error),
        capture => capture.and_then(|mut capture| Ok((start(&mut capture, command, late_attach.is_some())?, capture))),
    };
    let (held, mut capture) = match started {
        Ok(started) => started,
        Err(error) => {
            terminal::message(format_args!("{error:#}"));
            let status = run(Held::spawn(command, &[])?, signals, |_, _| thread::sleep(TICK))?;
            return Ok((status, Err(anyhow!("{} ran, but was not recorded", command[0].display()))));
        }
    };
    let (orphans, mut census) = (Orphans::adopt(), Census::new());
    let status = run(held, signals, |pid, signals| {
        orphans.iter().for_each(Orphans::reap);
        late_attach.iter_mut().for_each(|late| late.join_new_jvms(pid, &mut capture, signals));
        capture.tick(TICK);
        if capture.is_running() && capture.sampled_jvms().is_none() {
            census.take(|pid| capture.has_called(pid));
        }
    })?;
    capture.end(signals);
    if capture.outcomes.usages.is_empty() {
        return Ok((status, Err(why_no_jvm(capture, command, late_attach.is_some(), status))));
    }
    let jvms = capture.sampled_jvms().unwrap_or(&census.jvms);
    if let count @ 1.. = jvms.iter().filter(|&&pid| !capture.has_called(pid)).count() {
        let loss = if capture.samplers.seen_jvms().is_none() { "samples" } else { "Java names" };
        let cause = match late_attach {
            Some(_) => "they ended before they could be joined".into(),
            None if Flags::of_command(command).assembles_aot_cache() => AOT_CAUSE.into(),
            None if status == REFUSED_START => format!("pass JAVA_TOOL_OPTIONS on to them. {ARCHIVE_CURE}"),
            None => "pass JAVA_TOOL_OPTIONS on to them".into(),
        };
        capture.warn(format!("{count} of the command's JVMs had no agent, and so no {loss}: {cause}"));
    }
    Ok((status, Ok(capture)))
}

fn start(capture: &mut Capture, command: &[OsString], attaches_late: bool) -> Result<Held> {
    let held = if attaches_late {
        Held::spawn(command, &[])?
    } else {
        if let Some(rendezvous) = &mut capture.rendezvous {
            // Most JVMs do not need it.
            _ = rendezvous.listen_in(capture.draft.as_fd(), capture.draft.absolute_path());
        }
        Held::spawn(command, &agent::environment(&capture.agent_options())?)?
    };
    capture.start(held.child.id(), "")?;
    Ok(held)
}

/// The first signal is the command's to act on. A second one ends the recording without it.
fn run(mut held: Held, signals: &mut Signals, mut tick: impl FnMut(u32, &mut Signals)) -> Result<u8> {
    ensure!(signals.take().is_none(), "interrupted before the command began");
    held.release()?;
    // Redrawing a line would tear the program's own output.
    let spinner = (!io::stdout().is_terminal()).then(|| progress::spinner("Recording; Ctrl-C ends the program"));
    let (child, mut asked_with) = (&mut held.child, None);
    loop {
        tick(child.id(), signals);
        if let Some(status) = child.try_wait().context("cannot wait for the command")? {
            // One that is left came with the command's end, and must not cut the recording's end short.
            let sent: Vec<_> = std::iter::from_fn(|| signals.take()).map(|it| it.signal).chain(asked_with).collect();
            if let Some(signal) = status.signal().filter(|&fatal| sent.iter().all(|sent| sent.as_raw() != fatal)) {
                spinner.iter().for_each(ProgressBar::finish_and_clear);
                announce_death(signal, status.core_dumped());
            }
            return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8);
        }
        if let Some(Caught { signal, from_terminal }) = signals.take() {
            if !from_terminal {
                _ = kill_process(Pid::from_child(child), signal);
            }
            if asked_with.replace(signal).is_some() {
                terminal::message(format_args!("not waiting for the command, process {}, to end", child.id()));
                return Ok(128 + signal.as_raw() as u8);
            }
        }
    }
}

fn announce_death(signal: i32, has_dumped_core: bool) {
    let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), String::from);
    let core = if has_dumped_core { "dumped core" } else { "dumped no core" };
    terminal::message(format_args!("the command died of {name}, and {core}"));
}

fn why_no_jvm(mut capture: Capture, command: &[OsString], attaches_late: bool, status: u8) -> Error {
    let may_have_refused = status == REFUSED_START && capture.sampled_jvms().is_some_and(|jvms| !jvms.is_empty());
    let program = command[0].display();
    match capture.outcomes.refusals.pop() {
        Some((pid, error)) => error.context(format!("process {pid} could not be recorded")),
        None if attaches_late => anyhow!(
            "{program} writes a class archive, so it can be joined only after its start, and no JVM of it ran that \
             long; record it without that flag"
        ),
        None if status == 0 && Flags::of_command(command).assembles_aot_cache() => {
            anyhow!("nothing was recorded: {AOT_CAUSE}")
        }
        None => anyhow!(
            "{program} ran no JVM with the agent, so nothing was recorded. If it hands its work to a daemon or a \
             container, or clears JAVA_TOOL_OPTIONS, record that JVM with --pid{}",
            if may_have_refused { format!(". {ARCHIVE_CURE}") } else { String::new() }
        ),
    }
}
