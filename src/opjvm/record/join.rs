//! Records a JVM that is already running, and leaves it as it was.

use super::folder::Folder;
use super::{Session, TICK, logs, progress};
use crate::attach::Target;
use crate::terminal;
use anyhow::{Context, Result};
use oprofile_jvmti::format::codelog::log_name;
use oprofile_jvmti::options::OutputKind;
use rustix::process::geteuid;
use std::fs::{self, File};
use std::time::{Duration, Instant};
use std::{io, thread};

/// Longer than the agent keeps a record in memory.
const WRITERS_DELAY: Duration = Duration::from_millis(200);

/// Returns the JVM's command line.
pub fn record(session: &mut Session, pid: u32, target: &Target, duration: Option<Duration>) -> Result<Vec<String>> {
    let command = command_line(pid);
    let log = CodeLog::open(pid, target, &session.folder)?;
    let mut sampler = session.plan.start(pid, session.folder.path())?;
    let folder = session.folder.path().display();
    terminal::complain(format_args!("recording process {pid} into {folder} with {}", session.plan));

    let message = "Recording; Ctrl-C stops";
    let progress = duration.map_or_else(|| progress::spinner(message), |length| progress::bar(message, length));
    let start = Instant::now();
    while duration.is_none_or(|length| start.elapsed() < length)
        && session.signals.take().is_none()
        && is_running(pid)
        && sampler.is_running()
    {
        progress.set_position(start.elapsed().as_millis() as u64);
        thread::sleep(TICK);
    }
    drop(progress);
    // Neither failure is a reason to throw the samples away.
    for error in [sampler.stop(), log.copy_into(&session.folder, pid)].into_iter().filter_map(Result::err) {
        terminal::complain(format_args!("{error:#}"));
    }
    Ok(command)
}

/// Leaves the JVM's other outputs open. A failure costs the recording nothing.
pub fn close_log(pid: u32) {
    if let Err(error) = Target::find(pid).and_then(|target| target.load("stop,output=codelog"))
        && is_running(pid)
    {
        terminal::complain(format_args!("process {pid} goes on writing its code log: {error:#}"));
    }
}

/// The JVM's log, held open so that it can be read after the JVM and its container are gone.
struct CodeLog {
    file: File,
    /// `None` for a log that the JVM had before.
    ours: Option<Closer>,
}

struct Closer(u32);

impl Drop for Closer {
    fn drop(&mut self) {
        if is_running(self.0) {
            close_log(self.0);
        }
    }
}

impl CodeLog {
    fn open(pid: u32, target: &Target, folder: &Folder) -> Result<Self> {
        let reaches_inbox = target.shares_our_files() && target.owner().0 == geteuid().as_raw();
        let place = folder.inbox_option().filter(|_| reaches_inbox).unwrap_or("/tmp");
        let reply = target.load(&format!("output=codelog,dir={place}"))?;
        let opened = reply.opened.into_iter().find(|(kind, _)| *kind == OutputKind::Codelog);
        let ours = opened.is_some().then(|| Closer(pid));
        let descriptor = logs::open_in(pid).with_context(|| {
            format!("process {pid} has no code log open; if it still runs, its standard error says why")
        })?;
        let file = File::open(descriptor).with_context(|| format!("cannot read the code log of process {pid}"))?;
        // Without a name it cannot be left behind, however this process or the JVM ends.
        if let Some((_, Some(path))) = opened {
            target.remove(&path)?;
        }
        Ok(Self { file, ours })
    }

    fn copy_into(mut self, folder: &Folder, pid: u32) -> Result<()> {
        match self.ours.take() {
            Some(closer) => drop(closer),
            None => thread::sleep(WRITERS_DELAY),
        }
        let path = folder.path().join(log_name(pid));
        let copied = File::create_new(&path).and_then(|mut copy| io::copy(&mut self.file, &mut copy));
        copied.map(drop).with_context(|| format!("cannot write {}", path.display()))
    }
}

fn is_running(pid: u32) -> bool {
    // A zombie has no command line.
    !command_line(pid).is_empty()
}

fn command_line(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}
