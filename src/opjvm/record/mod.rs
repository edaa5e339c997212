//! `opjvm record`: gives JVMs the agent, has perf or operf sample them, and reports.
//!
//! The profiler always joins a process by its id, and a command is held back until it has. So the command is this
//! process's own child, with its own streams, signals and exit status.

mod folder;
pub mod gate;
mod join;
mod launch;
mod logs;
pub mod profiler;
mod progress;
mod signals;

use crate::attach::Target;
use crate::recording::{Manifest, Profiler, Recording};
use crate::{TROUBLE, report, terminal};
use anyhow::{Context, Result};
use folder::Folder;
use profiler::{Choice, Plan};
use signals::Signals;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// How often a wait looks at its processes and signals.
const TICK: Duration = Duration::from_millis(20);

/// Profile a Java program: print its hottest methods and lines, and write a flame graph
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
#[command(override_usage = "opjvm record [OPTIONS] -- COMMAND...\n       opjvm record [OPTIONS] --pid PID")]
pub struct Record {
    /// The folder for the recording, new or empty [default: opjvm-recording, or the next free opjvm-recording-N]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Who samples. auto is perf where that works, else operf
    #[arg(long, value_enum, default_value = "auto")]
    profiler: Choice,
    /// Samples for each second of a thread's CPU time
    #[arg(long, value_name = "HZ", default_value_t = 999, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frequency: u32,
    /// Keep perf.data, which is large and which reports do not need
    #[arg(long)]
    keep_raw: bool,
    /// Join this running JVM, and leave it running
    #[arg(long, short, group = "subject")]
    pid: Option<u32>,
    /// With --pid: stop after this long, such as 30s or 2m [default: at Ctrl-C, or when the JVM ends]
    #[arg(long, short, value_name = "TIME", conflicts_with = "command", value_parser = duration)]
    duration: Option<Duration>,
    /// What to run. Every JVM under it is profiled
    #[arg(group = "subject", trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// What the two ways of recording share.
struct Session {
    folder: Folder,
    plan: Plan,
    signals: Signals,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().map(Duration::from_secs).ok().or_else(|| humantime::parse_duration(text).ok());
    parsed.filter(|duration| !duration.is_zero()).ok_or("give a time above zero, such as 500ms, 30s or 2m")
}

impl Record {
    pub fn run(self) -> Result<ExitCode> {
        let target = self.pid.map(Target::find).transpose()?;
        if let Some(program) = self.command.first() {
            launch::check(program)?;
        }
        let plan = Plan::choose(self.profiler, self.frequency)?;
        let signals = Signals::catch().context("cannot catch signals")?;
        let mut session = Session { folder: Folder::claim(self.output.as_deref())?, plan, signals };

        let (command, status) = match self.pid.zip(target) {
            Some((pid, target)) => (join::record(&mut session, pid, &target, self.duration)?, 0),
            None => {
                let words = self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
                let ending = launch::record(&mut session, &self.command)?;
                if ending.jvms == 0 {
                    return Ok(failed(launch::no_jvm(&self.command[0]), ending.status));
                }
                (words, ending.status)
            }
        };

        let Session { folder, plan, signals } = session;
        let manifest = Manifest { profiler: plan.profiler, frequency: plan.frequency, command };
        let recording = Recording::create(&folder.keep(), manifest)?;
        signals.release();
        Ok(self.report(&recording).map_or_else(|error| failed(error, status), |()| status.into()))
    }

    fn report(&self, recording: &Recording) -> Result<()> {
        let spinner = progress::spinner("Naming the samples");
        report::ensure_resolved(recording).with_context(|| {
            format!("{} is recorded, but its samples could not be named", recording.folder.display())
        })?;
        drop(spinner);
        if recording.manifest.profiler == Profiler::Perf && !self.keep_raw {
            let raw = recording.perf_data();
            fs::remove_file(&raw).with_context(|| format!("cannot remove {}", raw.display()))?;
        }
        terminal::print(|out| writeln!(out))?;
        report::summarise(recording)
    }
}

/// The command's own failure says more than this tool's.
fn failed(error: anyhow::Error, status: u8) -> ExitCode {
    terminal::complain(format_args!("{error:#}"));
    ExitCode::from(if status == 0 { TROUBLE } else { status })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_above_zero_and_in_seconds_unless_it_has_a_unit() {
        assert_eq!(duration("30"), Ok(Duration::from_secs(30)));
        assert_eq!(duration("1m 500ms"), Ok(Duration::from_millis(60_500)));
        for wrong in ["0", "0s", "-1", "soon", ""] {
            assert!(duration(wrong).is_err(), "{wrong}");
        }
    }
}
