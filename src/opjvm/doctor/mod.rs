//! `opjvm doctor`: what this machine can profile with, and the cure for what it cannot. It changes nothing.

mod folders;
mod jdk;
mod kernel;
mod profilers;

use crate::library::{self, Source};
use crate::terminal::{self, Untrusted};
use anyhow::Result;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Output, Stdio};

/// Check the JDK, the profilers and their permissions, and print the cure for each problem
#[derive(clap::Args)]
pub struct Doctor {}

enum Finding {
    Fine(String),
    Problem { cause: String, cure: String },
}

impl Finding {
    fn problem(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Problem { cause: cause.into(), cure: cure.into() }
    }

    /// For a message of the form "cause; cure".
    fn from_message(message: &str) -> Self {
        let (cause, cure) = message.rsplit_once("; ").unwrap_or((message, "install it again"));
        Self::problem(cause, cure)
    }

    fn is_fine(&self) -> bool {
        matches!(self, Self::Fine(_))
    }

    fn write(&self, out: &mut dyn Write, subject: &str) -> io::Result<()> {
        match self {
            Self::Fine(detail) => writeln!(out, "ok       {subject:<18} {}", Untrusted(detail.as_bytes())),
            Self::Problem { cause, cure } => {
                writeln!(out, "problem  {subject:<18} {}", Untrusted(cause.as_bytes()))?;
                writeln!(out, "{:27} cure: {}", "", Untrusted(cure.as_bytes()))
            }
        }
    }
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let java = jdk::Jdk::find();
        let (agent, jdk, perf, operf) = (agent(), jdk::check(&java), profilers::perf(), profilers::operf());
        let profiler = [("perf", &perf), ("operf", &operf)].into_iter().find(|(_, finding)| finding.is_fine());
        let verdict = match profiler {
            _ if !agent.is_fine() => Err("the agent library"),
            _ if !jdk.is_fine() => Err("the JDK"),
            None => Err("perf or operf; one is enough"),
            Some((name, _)) => Ok(name),
        };
        let findings = [
            ("agent library", agent),
            ("JDK", jdk),
            ("perf", perf),
            ("perf permissions", kernel::permissions()),
            ("kernel symbols", kernel::symbols()),
            ("hardware counters", kernel::counters()),
            ("jitdump folder", folders::jitdump()),
            ("operf", operf),
            ("libopagent", profilers::libopagent()),
            ("oprofile account", profilers::account()),
            ("OProfile's folder", folders::oprofile()),
            ("gprofng", profilers::gprofng(java.as_ref().ok())),
        ];
        terminal::print(|out| {
            findings.iter().try_for_each(|(subject, finding)| finding.write(out, subject))?;
            match verdict {
                Ok(profiler) => writeln!(out, "\nopjvm record is ready, and will use {profiler}."),
                Err(what) => writeln!(out, "\nopjvm record cannot work yet. First cure {what}."),
            }
        })?;
        Ok(if verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn agent() -> Finding {
    match library::source() {
        Ok(Source::Installed(path)) => Finding::Fine(path.display().to_string()),
        Ok(Source::Embedded) => Finding::Fine("inside opjvm, which unpacks it to a cache when it is needed".into()),
        Err(error) => Finding::from_message(&error.to_string()),
    }
}

fn ask(command: &mut Command) -> io::Result<Output> {
    command.env("LC_ALL", "C").stdin(Stdio::null()).output()
}

/// The first line that a program prints, if it runs and succeeds.
fn first_line(program: &str, arguments: &[&str]) -> Option<String> {
    let output = ask(Command::new(program).args(arguments)).ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next()?.trim().to_owned())
}

/// The command that installs a package here, from its name on Debian and on the systems that use RPM.
fn install(debian: &str, rpm: &str) -> String {
    match ["dnf", "yum", "zypper"].into_iter().find(|manager| Path::new("/usr/bin").join(manager).exists()) {
        Some(manager) => format!("sudo {manager} install {rpm}"),
        None => format!("sudo apt-get install {debian}"),
    }
}
