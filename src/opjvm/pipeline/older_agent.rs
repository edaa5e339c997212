//! A running JVM may have an agent from before `recorder=`. That one opens and closes its code log on request.

use super::capture::{CLOSE_TIMEOUT, Capture};
use super::jvm::{Jvm, open_code_log};
use crate::attach::Target;
use crate::process::Process;
use crate::terminal;
use anyhow::{Error, Result, ensure};
use oprofile_jvmti::options::OutputKind;
use std::time::Instant;

/// Dropping it closes a log that was opened for the recording.
pub struct OlderAgent<'a> {
    target: &'a Target,
    has_opened_log: bool,
}

pub fn lacks_recorder(error: &Error) -> bool {
    error.to_string().contains("unknown option \"recorder\"")
}

impl<'a> OlderAgent<'a> {
    pub fn join(capture: &mut Capture, target: &'a Target, goes_on: &mut dyn FnMut() -> bool) -> Result<Self> {
        ensure!(
            !capture.sampler.needs_agent(),
            "it runs an older agent, which has no timer: restart it with this release's, or use another --profiler"
        );
        let reply = target.load_while("output=codelog,dir=/tmp", goes_on)?;
        let opened = reply.opened.into_iter().find(|(kind, _)| *kind == OutputKind::Codelog);
        let agent = Self { target, has_opened_log: opened.is_some() };
        let file = open_code_log(&target.process)?;
        // Without a name it cannot be left behind, however this process or the JVM ends.
        if let Some((_, Some(path))) = opened {
            target.remove(&path)?;
        }
        let pid = target.process.pid;
        let mut jvm = Jvm::new(Process::open(pid)?, None, capture.draft.adopt_log(pid, file));
        capture.read_log(&mut jvm);
        capture.jvms.push(jvm);
        Ok(agent)
    }

    pub fn leave(mut self, capture: &mut Capture) {
        let process = &self.target.process;
        let is_closed = |jvm: &Jvm| jvm.log.file.metadata().is_ok_and(|log| !process.has_open(&log));
        if capture.jvms.iter().any(is_closed) && is_alive(process) {
            // Any log that it has now is someone else's.
            self.has_opened_log = false;
            capture.warn(format!(
                "process {} closed its code log early, for a detach or another recording, so later code has no names: \
                 restart it with this release's agent",
                process.pid
            ));
        }
    }
}

impl Drop for OlderAgent<'_> {
    fn drop(&mut self) {
        let (process, deadline) = (&self.target.process, Instant::now() + CLOSE_TIMEOUT);
        if self.has_opened_log
            && is_alive(process)
            && let Err(error) = self.target.load_while("stop,output=codelog", &mut || Instant::now() < deadline)
            && is_alive(process)
        {
            terminal::message(format_args!("process {} may go on writing its code log: {error:#}", process.pid));
        }
    }
}

/// One that is exiting has lost its command line before it counts as ended.
fn is_alive(process: &Process) -> bool {
    !process.words("cmdline").is_empty()
}
