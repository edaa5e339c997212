//! Records a JVM that is already running, and leaves it as it was.

use super::capture::{Capture, Outcome, TICK, warnings};
use super::jvms::{Jvm, close_log};
use crate::attach::Target;
use crate::process::Process;
use crate::progress;
use crate::recording::Draft;
use anyhow::{Context, Result};
use oprofile_jvmti::format::names::CODE_LOG;
use oprofile_jvmti::options::OutputKind;
use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

/// Longer than the agent keeps a record in memory.
const FLUSH_DELAY: Duration = Duration::from_millis(200);

pub fn record(capture: &mut Capture, target: &Target, duration: Option<Duration>) -> Result<Outcome> {
    let (pid, command) = (target.process.pid, target.process.words("cmdline"));
    let log = OpenLog::of(target, &capture.draft)?;
    capture.start(pid)?;
    let mut jvm = Jvm::joined(Process::open(pid).with_context(|| format!("process {pid} has ended"))?);
    capture.announce(&format!("process {pid} "));

    let message = "Recording; Ctrl-C stops";
    let progress = duration.map_or_else(|| progress::spinner(message), |length| progress::bar(message, length));
    let start = Instant::now();
    while jvm.update_cpu_time()
        && duration.is_none_or(|length| start.elapsed() < length)
        && capture.signals.take().is_none()
        && capture.sampler.is_running()
    {
        jvm.keep_files(&mut capture.kept_files, false);
        progress.set_position(start.elapsed().as_millis() as u64);
        thread::sleep(TICK);
    }
    drop(progress);
    let stopped = capture.stop();
    jvm.keep_files(&mut capture.kept_files, true);
    let results = [stopped, log.copy_into(&mut capture.draft, pid)];
    Ok(Outcome { command, status: 0, entries: warnings(results).chain([jvm.cpu_entry()]).collect(), has_jvm: true })
}

/// The JVM's code log, held open so that it can be read after the JVM and its container are gone.
struct OpenLog<'a> {
    file: File,
    /// `None` for a log that the JVM had before.
    closer: Option<Closer<'a>>,
}

/// Has the JVM close its log, however the recording ends.
struct Closer<'a>(&'a Process);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        close_log(self.0);
    }
}

impl<'a> OpenLog<'a> {
    fn of(target: &'a Target, draft: &Draft) -> Result<Self> {
        let (process, pid) = (&target.process, target.process.pid);
        let folder = draft.inbox_option().filter(|_| target.shares_our_files()).unwrap_or("/tmp");
        let reply = target.load(&format!("output=codelog,dir={folder}"))?;
        let opened = reply.opened.into_iter().find(|(kind, _)| *kind == OutputKind::Codelog);
        let closer = opened.is_some().then(|| Closer(process));
        let descriptor = process.descriptor_named(|name| CODE_LOG.pid_in(name).is_some()).with_context(|| {
            format!("process {pid} has no code log open; if it still runs, its standard error says why")
        })?;
        let file = File::open(descriptor).with_context(|| format!("cannot read the code log of process {pid}"))?;
        // Without a name it cannot be left behind, however this process or the JVM ends.
        if let Some((_, Some(path))) = opened {
            target.remove(&path)?;
        }
        Ok(Self { file, closer })
    }

    fn copy_into(self, draft: &mut Draft, pid: u32) -> Result<()> {
        match self.closer {
            Some(closer) => drop(closer),
            None => thread::sleep(FLUSH_DELAY),
        }
        draft.copy_log(pid, &self.file)
    }
}
