//! Records a command from its first instruction to its end.
//!
//! The sampler joins a process by its id, and the command is held back until it has. So the command is this process's
//! own child, with its own streams, signals and exit status.

use super::capture::{Capture, Outcome, TICK, warnings};
use super::jvms::{Jvm, close_log};
use super::signals::Caught;
use crate::gate::Held;
use crate::process::Process;
use crate::profile::Entry;
use crate::{agent, progress, terminal};
use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, kill_process};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::thread;

/// The JVMs that the command has started.
#[derive(Default)]
struct Started {
    any: bool,
    /// Each with its code log.
    running: Vec<(Jvm, Metadata)>,
    cpu_times: Vec<Entry>,
}

pub fn record(capture: &mut Capture, command: &[OsString]) -> Result<Outcome> {
    let inbox = capture.draft.inbox_option().with_context(|| {
        let path = capture.draft.path().display();
        format!("the full path of {path} has a comma or is not UTF-8, which agent options cannot hold; give -o another")
    })?;
    let options = format!("output=codelog,dir={inbox}");
    capture.draft.admit_other_users()?;
    let mut held = Held::spawn(command, &agent::environment(&options)?)?;
    capture.start(held.child.id())?;
    ensure!(capture.signals.take().is_none(), "interrupted before the command began");
    capture.announce("");
    held.release()?;

    let mut started = Started::default();
    let status = wait(capture, &mut held.child, &mut started)?;
    let results = [capture.stop(), started.update(capture, true)];
    let survivors: Vec<_> = started.running.iter().filter(|(jvm, log)| jvm.process.has_open(log)).collect();
    survivors.iter().for_each(|(jvm, _)| close_log(&jvm.process));
    // Any process that has outlived the command could still start a JVM with these options.
    let has_options = |process: Process| process.words("environ").iter().any(|entry| entry.contains(&options));
    capture.draft.inbox_is_needed = !survivors.is_empty() || Process::all().any(has_options);

    let cpu_times = started.cpu_times.into_iter().chain(started.running.iter().map(|(jvm, _)| jvm.cpu_entry()));
    let command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Ok(Outcome { command, status, entries: cpu_times.chain(warnings(results)).collect(), has_jvm: started.any })
}

/// The first signal is the command's to act on. A second one ends the recording without it.
fn wait(capture: &mut Capture, child: &mut Child, started: &mut Started) -> Result<u8> {
    // Redrawing a line would tear the program's own output.
    let _spinner = (!io::stdout().is_terminal()).then(|| progress::spinner("Recording; Ctrl-C ends the program"));
    let mut was_asked = false;
    loop {
        // A lasting failure is reported by the last call, once the command has ended.
        _ = started.update(capture, false);
        if let Some(status) = child.try_wait().context("cannot wait for the command")? {
            return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8);
        }
        if let Some(Caught { signal, from_terminal }) = capture.signals.take() {
            if !from_terminal {
                _ = kill_process(Pid::from_child(child), signal);
            }
            if std::mem::replace(&mut was_asked, true) {
                terminal::message(format_args!("not waiting for the command, process {}, to end", child.id()));
                return Ok(128 + signal.as_raw() as u8);
            }
        }
        thread::sleep(TICK);
    }
}

impl Started {
    /// Call it often: a JVM in another PID namespace can be matched with its log only while it runs.
    fn update(&mut self, capture: &mut Capture, is_last: bool) -> Result<()> {
        let collected = capture.draft.collect_logs(|inner_pid, log| {
            self.any = true;
            let Some(jvm) = Jvm::writing(&log, inner_pid) else { return inner_pid };
            let pid = jvm.process.pid;
            // After a detach and an attach, a JVM has a second log.
            self.running.retain(|(known, _)| known.process.pid != pid);
            self.running.push((jvm, log));
            pid
        });
        self.running.iter_mut().for_each(|(jvm, _)| jvm.keep_files(&mut capture.kept_files, is_last));
        let ended = self.running.extract_if(.., |(jvm, _)| !jvm.update_cpu_time());
        self.cpu_times.extend(ended.map(|(jvm, _)| jvm.cpu_entry()));
        collected
    }
}
