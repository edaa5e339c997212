//! Records a command from its first instruction to its end, or for a time.
//!
//! The sampler joins a process by its id, and the command is held back until it has. So the command is this process's
//! own child, with its own streams, signals and exit status.

use super::capture::Capture;
use super::census::Census;
use super::late_attach::LateAttach;
use super::orphans::Orphans;
use crate::attach::Flags;
use crate::gate::Held;
use crate::recording::is_out_of_room;
use crate::sampler::TICK;
use crate::signals::{Caught, Signals};
use crate::{agent, progress, terminal};
use anyhow::{Context, Error, Result, anyhow, ensure};
use indicatif::ProgressBar;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::low_level::signal_name;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

/// The status of a JVM that refuses to start, and of most tools that see it fail.
const REFUSED_START: u8 = 1;
const ARCHIVE_CURE: &str = "A JVM that writes a class archive (-XX:ArchiveClassesAtExit, -XX:+AutoCreateSharedArchive) \
    refuses to start with an agent: put that flag where opjvm sees it, in the command or in JAVA_TOOL_OPTIONS";
const AOT_CAUSE: &str =
    "HotSpot allows no agent in the JVM that assembles an AOT cache, which runs none of the program";

/// How far the command is when its recording ends.
pub enum Progress {
    /// With its status, as a shell gives it.
    Ended(u8),
    Running(Running),
}

pub struct Running {
    held: Held,
    orphans: Option<Orphans>,
    /// The first signal that has asked it to end.
    asked_with: Option<Signal>,
}

/// Only a mistake in the arguments keeps the command from running.
pub fn record(
    capture: Result<Capture>,
    command: &[OsString],
    duration: Option<Duration>,
    signals: &mut Signals,
) -> Result<(Progress, Result<Capture>)> {
    let mut late_attach = LateAttach::needed_by(command);
    let started = match capture {
        Err(error) if !is_out_of_room(&error) => return Err(error),
        capture => capture.and_then(|mut capture| Ok((start(&mut capture, command, late_attach.is_some())?, capture))),
    };
    let (held, mut capture) = match started {
        Ok(started) => started,
        Err(error) => {
            terminal::message(format_args!("{error:#}"));
            let status = Running::release(Held::spawn(command, &[])?, None, signals)?.wait(signals)?;
            return Ok((Progress::Ended(status), Err(anyhow!("{} ran, but was not recorded", command[0].display()))));
        }
    };
    let (mut census, mut running) = (Census::new(), Running::release(held, Orphans::adopt(), signals)?);
    // Redrawing a line would tear the program's own output.
    let spinner = (!io::stdout().is_terminal()).then(|| progress::spinner("Recording; Ctrl-C ends the program"));
    let (pid, start, mut status) = (running.pid(), Instant::now(), None);
    while status.is_none() && duration.is_none_or(|duration| start.elapsed() < duration) {
        late_attach.iter_mut().for_each(|late| late.join_new_jvms(pid, &mut capture, signals));
        capture.tick(capture.samplers.rates.tick());
        if capture.is_running() && capture.sampled_jvms().is_none() {
            census.take(|pid| capture.has_called(pid));
        }
        status = running.poll(signals, spinner.as_ref())?;
    }
    drop(spinner);
    capture.end(signals);
    let progress = status.map_or(Progress::Running(running), Progress::Ended);
    if !capture.outcomes.has_recorded {
        return Ok((progress, Err(why_no_jvm(capture, command, late_attach.is_some(), status))));
    }
    let jvms = capture.sampled_jvms().unwrap_or(&census.jvms);
    if let count @ 1.. = jvms.iter().filter(|&&pid| !capture.has_called(pid)).count() {
        let loss = if capture.samplers.seen_jvms().is_none() { "samples" } else { "Java names" };
        let cause = match late_attach {
            Some(_) => "they ended before they could be joined".into(),
            None if Flags::of_command(command).assembles_aot_cache() => AOT_CAUSE.into(),
            None if status == Some(REFUSED_START) => format!("pass JAVA_TOOL_OPTIONS on to them. {ARCHIVE_CURE}"),
            None => "pass JAVA_TOOL_OPTIONS on to them".into(),
        };
        capture.warn(format!("{count} of the command's JVMs had no agent, and so no {loss}: {cause}"));
    }
    Ok((progress, Ok(capture)))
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

impl Running {
    fn release(mut held: Held, orphans: Option<Orphans>, signals: &mut Signals) -> Result<Self> {
        ensure!(signals.take().is_none(), "interrupted before the command began");
        held.release()?;
        Ok(Self { held, orphans, asked_with: None })
    }

    pub fn pid(&self) -> u32 {
        self.held.child.id()
    }

    /// Returns its status.
    pub fn wait(mut self, signals: &mut Signals) -> Result<u8> {
        loop {
            if let Some(status) = self.poll(signals, None)? {
                return Ok(status);
            }
            thread::sleep(TICK);
        }
    }

    /// Returns its status once it has ended. The first signal is the command's to act on, and a second one ends the wait.
    fn poll(&mut self, signals: &mut Signals, spinner: Option<&ProgressBar>) -> Result<Option<u8>> {
        let Self { held: Held { child, .. }, orphans, asked_with } = self;
        orphans.iter().for_each(Orphans::reap);
        if let Some(status) = child.try_wait().context("cannot wait for the command")? {
            // One that is left came with the command's end, and must not cut the recording's end short.
            let sent: Vec<_> = std::iter::from_fn(|| signals.take()).map(|it| it.signal).chain(*asked_with).collect();
            if let Some(signal) = status.signal().filter(|&fatal| sent.iter().all(|sent| sent.as_raw() != fatal)) {
                spinner.into_iter().for_each(ProgressBar::finish_and_clear);
                announce_death(signal, status.core_dumped());
            }
            return Ok(Some(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8));
        }
        if let Some(Caught { signal, from_terminal }) = signals.take() {
            if !from_terminal {
                _ = kill_process(Pid::from_child(child), signal);
            }
            if asked_with.replace(signal).is_some() {
                terminal::message(format_args!("not waiting for the command, process {}, to end", child.id()));
                return Ok(Some(128 + signal.as_raw() as u8));
            }
        }
        Ok(None)
    }
}

fn announce_death(signal: i32, has_dumped_core: bool) {
    let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), String::from);
    let core = if has_dumped_core { "dumped core" } else { "dumped no core" };
    terminal::message(format_args!("the command died of {name}, and {core}"));
}

fn why_no_jvm(mut capture: Capture, command: &[OsString], attaches_late: bool, status: Option<u8>) -> Error {
    let may_have_refused = status == Some(REFUSED_START) && capture.sampled_jvms().is_some_and(|jvms| !jvms.is_empty());
    let program = command[0].display();
    match capture.outcomes.last_refusal() {
        Some((pid, error)) => error.context(format!("process {pid} could not be recorded")),
        None if status.is_none() => anyhow!(
            "{program} started no JVM with the agent within --duration, so nothing was recorded; give it longer, or \
             record its JVM with --pid"
        ),
        None if attaches_late => anyhow!(
            "{program} writes a class archive, so it can be joined only after its start, and no JVM of it ran that \
             long; record it without that flag"
        ),
        None if status == Some(0) && Flags::of_command(command).assembles_aot_cache() => {
            anyhow!("nothing was recorded: {AOT_CAUSE}")
        }
        None => anyhow!(
            "{program} ran no JVM with the agent, so nothing was recorded. If it hands its work to a daemon or a \
             container, or clears JAVA_TOOL_OPTIONS, record that JVM with --pid{}",
            if may_have_refused { format!(". {ARCHIVE_CURE}") } else { String::new() }
        ),
    }
}
