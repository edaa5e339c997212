//! Records a command from its first instruction to its end.

use super::gate::Held;
use super::logs::{self, Log};
use super::signals::Request;
use super::{Session, TICK, join, progress};
use crate::{library, run, terminal};
use anyhow::{Context, Result, anyhow, ensure};
use rustix::fs::{Access, access};
use rustix::process::{Pid, kill_process};
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Child;
use std::{env, fs, thread};

pub struct Ending {
    /// As a shell gives it.
    pub status: u8,
    pub jvms: usize,
}

/// Finds a mistyped command before anything is made.
pub fn check(program: &OsStr) -> Result<()> {
    let runs = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let found = match env::var_os("PATH") {
        _ if program.as_encoded_bytes().contains(&b'/') => runs(program.as_ref()),
        Some(folders) => env::split_paths(&folders).any(|folder| runs(&folder.join(program))),
        None => true,
    };
    ensure!(found, "cannot run {}: no such program; check its name, its permissions and PATH", program.display());
    Ok(())
}

pub fn no_jvm(program: &OsStr) -> anyhow::Error {
    anyhow!(
        "{} ran no JVM with the agent, so nothing was recorded. If it hands its work to a daemon or a container, \
         or clears JAVA_TOOL_OPTIONS, record that JVM with --pid",
        program.display()
    )
}

pub fn record(session: &mut Session, command: &[OsString]) -> Result<Ending> {
    let inbox = session.folder.inbox_option().with_context(|| {
        let path = session.folder.path().display();
        format!("the full path of {path} has a comma or is not UTF-8, which agent options cannot hold; give -o another")
    })?;
    let agent_options = format!("output=codelog,dir={inbox}");
    let options = run::tool_options(&library::path()?, &agent_options)?;
    session.folder.admit_other_users()?;
    let mut held = Held::spawn(command, &[("JAVA_TOOL_OPTIONS", options), ("GRADLE_OPTS", run::gradle_options())])?;
    let sampler = session.plan.start(held.child.id(), session.folder.path())?;
    ensure!(session.signals.take().is_none(), "interrupted before the command began");
    terminal::complain(format_args!("recording into {} with {}", session.folder.path().display(), session.plan));
    held.open()?;

    let mut logs = Vec::new();
    let status = wait(session, &mut held.child, &mut logs)?;
    let stopped = sampler.stop();
    let collected = logs::collect(&session.folder, &mut logs);
    let survivors: Vec<_> = logs.iter().filter(|log| log.is_being_written()).collect();
    survivors.iter().for_each(|survivor| join::close_log(survivor.pid));
    session.folder.inbox_is_needed = !survivors.is_empty() || is_in_an_environment(&agent_options);
    for error in [stopped, collected].into_iter().filter_map(Result::err) {
        terminal::complain(format_args!("{error:#}"));
    }
    Ok(Ending { status, jvms: logs.len() })
}

/// Whether a process that has outlived the command could still start a JVM with these options.
fn is_in_an_environment(options: &str) -> bool {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut environments = processes.flat_map(|process| fs::read(process.path().join("environ")));
    environments.any(|environment| memchr::memmem::find(&environment, options.as_bytes()).is_some())
}

/// The first signal is the command's to act on. A second one ends the recording without it.
fn wait(session: &mut Session, child: &mut Child, logs: &mut Vec<Log>) -> Result<u8> {
    // Redrawing a line would tear the program's own output.
    let _spinner = (!io::stdout().is_terminal()).then(|| progress::spinner("Recording; Ctrl-C ends the program"));
    let mut was_asked = false;
    loop {
        if let Some(status) = child.try_wait().context("cannot wait for the command")? {
            return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8);
        }
        if let Some(Request { signal, from_terminal }) = session.signals.take() {
            if !from_terminal {
                _ = kill_process(Pid::from_child(child), signal);
            }
            if std::mem::replace(&mut was_asked, true) {
                terminal::complain(format_args!("not waiting for the command, process {}, to end", child.id()));
                return Ok(128 + signal.as_raw() as u8);
            }
        }
        // A lasting failure is reported by the last call, once the command has ended.
        _ = logs::collect(&session.folder, logs);
        thread::sleep(TICK);
    }
}
