//! Loads the agent into a running JVM, which may be another user's or a container's, with no JDK tools.
//!
//! `process` reads `/proc`, `readiness` decides whether a signal is safe, `socket` speaks HotSpot's protocol, `files`
//! is the only way into the JVM's file system, `stage` puts the library there, and `mirror` brings the outputs out.

mod command;
mod files;
mod flags;
mod mirror;
#[allow(unsafe_code)]
mod peer;
mod perfdata;
mod process;
mod readiness;
mod socket;
mod stage;

pub use command::{Attach, Detach};
pub use mirror::Mirror;

use anyhow::{Context, Result, bail, ensure};
use files::Files;
use oprofile_jvmti::format::reply::{self, Change, Line};
use oprofile_jvmti::options::{self, Occasion, Options, OutputKind};
use process::Process;
use std::path::{Path, PathBuf};

/// Far more than the agent writes.
const LONGEST_REPLY: u64 = 1 << 20;

/// A HotSpot JVM that this user may attach to.
pub struct Target {
    process: Process,
    files: Files,
}

/// An output, with a path by which the caller reaches its file.
pub type Output = (OutputKind, Option<PathBuf>);

/// What came of a request. Its warnings have been printed.
#[derive(Default)]
pub struct Reply {
    pub opened: Vec<Output>,
    /// Those that were open already.
    pub kept: Vec<Output>,
    pub closed: Vec<Output>,
}

/// The agent's own parser, so that a mistake never reaches a JVM.
pub fn check_options(text: &str, occasion: Occasion) -> Result<Options> {
    ensure!(options::reply_file(text.as_bytes()).is_none(), "option \"reply\" is for opjvm's own use: remove it");
    // Without any "=", the parser would blame jcmd for a missing value.
    Ok(Options::default().amended(format!("{text},reply=-").as_bytes(), occasion)?)
}

impl Target {
    /// Sends no signal. Waits a little for a JVM that is still starting.
    pub fn find(pid: u32) -> Result<Self> {
        let process = Process::find(pid)?;
        let files = Files::of(&process)?;
        readiness::await_start(&process, &files)?;
        Ok(Self { process, files })
    }

    /// The effective user and group.
    pub fn owner(&self) -> (u32, u32) {
        (self.process.user.uid, self.process.user.gid)
    }

    /// Whether a path means the same to the JVM as to this process.
    pub fn shares_our_files(&self) -> bool {
        self.files.are_ours()
    }

    /// The JVM's id in its own PID namespace.
    pub fn own_pid(&self) -> u32 {
        self.process.own_pid
    }

    /// Removes a file that a reply has named, following none of the JVM's links.
    pub fn remove(&self, reached: &Path) -> Result<()> {
        self.files
            .remove(&self.files.as_seen_inside(reached))
            .with_context(|| format!("cannot remove {}", reached.display()))
    }

    /// Hands the agent one option string. Paths in it are the JVM's.
    pub fn load(&self, text: &str) -> Result<Reply> {
        let options = check_options(text, Occasion::Attach)?;
        let mut reply = Reply::default();
        if options.stop && !stage::may_have_agent(&self.process, &self.files)? {
            return Ok(reply);
        }
        for line in self.request(text)? {
            match line {
                Line::Output(change, name, file) => {
                    let Some(kind) = OutputKind::all().find(|kind| kind.name() == name) else { continue };
                    let reached = file.map(|file| self.bring_out(change, kind, &file, &options));
                    match change {
                        Change::Opened => reply.opened.push((kind, reached)),
                        Change::Kept => reply.kept.push((kind, reached)),
                        Change::Closed => reply.closed.push((kind, reached)),
                    }
                }
                Line::Warning(warning) => warn(warning),
                Line::Error(error) => bail!("the agent refused: {error}"),
                Line::Done => {}
            }
        }
        Ok(reply)
    }

    fn request(&self, options: &str) -> Result<Vec<Line>> {
        let library = stage::Library::for_jvm(&self.process, &self.files)?;
        let reply = stage::reply_path(&self.files);
        let request = socket::load_request(library.path(), &format!("{options},reply={}", reply.display()))?;
        let answer = socket::exchange(socket::connect(&self.process, &self.files)?, &request);
        let lines: Vec<_> = reply::decode(&self.files.read_own(&reply, LONGEST_REPLY).unwrap_or_default()).collect();
        _ = self.files.remove(&reply);
        if matches!(lines.last(), Some(Line::Done | Line::Error(_))) {
            return Ok(lines);
        }
        let pid = self.process.pid;
        socket::check_answer(&answer.with_context(|| format!("process {pid} did not answer"))?)
            .with_context(|| format!("process {pid} did not load the agent"))?;
        bail!("the agent accepted, but could not write its reply: free some space in the JVM's {}", reply.display())
    }

    /// The path for the caller: that of a copy under the host's PID, where the host's profiler needs one.
    fn bring_out(&self, change: Change, kind: OutputKind, file: &Path, options: &Options) -> PathBuf {
        let is_asked_for =
            !options.stop && options.output.as_ref().is_none_or(|output| output.auto || output.named.contains(&kind));
        let copy = mirror::Copy::needed(&self.process, &self.files, kind, file).and_then(|copy| {
            let Some(copy) = copy else { return Ok(None) };
            match change {
                Change::Closed => Ok(copy.await_end()),
                Change::Kept if copy.is_followed() => Ok(Some(copy.path())),
                Change::Kept if !is_asked_for => Ok(None),
                Change::Opened | Change::Kept => copy.start(options.limit).map(Some),
            }
        });
        let copy = copy.unwrap_or_else(|cause| {
            warn(format_args!("the host's profiler will not find the {} output: {cause:#}", kind.name()));
            None
        });
        copy.unwrap_or_else(|| self.files.as_seen_outside(file))
    }
}

fn warn(message: impl std::fmt::Display) {
    crate::terminal::complain(format_args!("warning: {message}"));
}
