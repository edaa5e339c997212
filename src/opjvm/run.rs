//! `opjvm run`: runs a command so that every JVM under it has the agent.

use crate::attach::check_options;
use crate::{library, terminal};
use anyhow::{Result, ensure};
use oprofile_jvmti::options::Occasion;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

const TOOL_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// JDK 8 ignores a longer variable without a word.
const LONGEST_ON_JDK_8: usize = 1023;

/// The shell's statuses for a command that does not start.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Run a command so that every JVM under it has the agent
#[derive(clap::Args)]
pub struct Run {
    /// The agent's options, such as output=perfmap,names=dotted
    #[arg(long, value_name = "OPTIONS", default_value = "", hide_default_value = true)]
    options: String,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let variable = tool_options(&library::path()?, &self.options)?;
        let (program, arguments) = (&self.command[0], &self.command[1..]);
        // The command takes this process over, so signals, the terminal and the exit status are simply its own.
        let cause = Command::new(program)
            .args(arguments)
            .env(TOOL_OPTIONS, variable)
            .env("GRADLE_OPTS", gradle_options())
            .exec();
        let (cure, status) = match cause.kind() {
            ErrorKind::NotFound => ("check its name and PATH", NOT_FOUND),
            _ => ("check that it is an executable file", NOT_EXECUTABLE),
        };
        terminal::complain(format_args!("cannot run {}: {cause}: {cure}", program.display()));
        Ok(status.into())
    }
}

/// This process's `JAVA_TOOL_OPTIONS` with the agent added.
pub fn tool_options(library: &Path, options: &str) -> Result<OsString> {
    check_options(options, Occasion::Launch)?;
    let variable = with_agent(&env::var_os(TOOL_OPTIONS).unwrap_or_default(), library, options)?;
    if variable.len() > LONGEST_ON_JDK_8 {
        terminal::complain(format_args!(
            "warning: {TOOL_OPTIONS} is over {LONGEST_ON_JDK_8} bytes with the agent, so JDK 8 would ignore all of it"
        ));
    }
    Ok(variable)
}

/// A running daemon has no agent, and a new one would keep it. The user's own choice comes later, and wins.
pub fn gradle_options() -> OsString {
    let mut options = OsString::from("-Dorg.gradle.daemon=false");
    if let Some(own) = env::var_os("GRADLE_OPTS") {
        options.extend([" ".into(), own]);
    }
    options
}

fn with_agent(existing: &OsStr, library: &Path, options: &str) -> Result<OsString> {
    let path = library.as_os_str().as_bytes();
    ensure!(
        !path.contains(&b'='),
        "the JVM would cut the library's path, {}, at its \"=\": move the library to another folder",
        library.display()
    );
    let tail = if options.is_empty() { String::new() } else { format!("={options}") };
    let flag = [b"-agentpath:", path, tail.as_bytes()].concat();
    let gap: &[u8] = if existing.is_empty() { b"" } else { b" " };
    Ok(OsString::from_vec([existing.as_bytes(), gap, &quoted(&flag)].concat()))
}

/// HotSpot knows both kinds of quote, anywhere in a word, and no backslash.
fn quoted(word: &[u8]) -> Vec<u8> {
    if word.iter().all(|byte| byte.is_ascii_graphic() && !b"'\"".contains(byte)) {
        return word.to_vec();
    }
    let pieces: Vec<_> = word.split(|&byte| byte == b'"').collect();
    [b"\"", &pieces.join(&br#""'"'""#[..])[..], b"\""].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variable(existing: &str, library: &str, options: &str) -> Result<OsString> {
        with_agent(existing.as_ref(), library.as_ref(), options)
    }

    #[test]
    fn the_flag_is_quoted_only_where_it_must_be() {
        assert_eq!(variable("", "/a.so", "").unwrap(), "-agentpath:/a.so");
        assert_eq!(variable("-Da='b c'", "/a.so", "debug").unwrap(), "-Da='b c' -agentpath:/a.so=debug");
        assert_eq!(variable("", "/it's/a.so", "log=\"").unwrap(), r#""-agentpath:/it's/a.so=log="'"'"""#);
    }

    #[test]
    fn a_path_that_the_jvm_would_cut_is_refused() {
        assert!(variable("", "/a=b/c.so", "").unwrap_err().to_string().contains("move the library"));
    }
}
