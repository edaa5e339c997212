//! The agent's option string. `table` lists the options; parsing and the help text both come from it.

mod outputs;
mod table;
mod value;

pub use outputs::{OutputKind, Selection};

use crate::code::NameStyle;
use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use table::{OPTIONS, Takes};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub version: bool,
    pub help: bool,
    pub stop: bool,
    pub debug: bool,
    /// As typed, `%p` included.
    pub log: Option<String>,
    /// `None` unless the options name it, which makes OProfile's dump a requirement.
    pub opagent: Option<Opagent>,
    pub names: NameStyle,
    /// `None` means `auto`, or with `stop` all that are open.
    pub output: Option<Selection>,
    pub when: When,
    pub limit: u64,
    pub dir: Option<PathBuf>,
    pub inline: bool,
    pub tiers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opagent {
    Auto,
    Builtin,
    Library(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    Profiling,
}

/// How the string reached the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Launch,
    Attach,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown option \"{key}\": did you mean \"{nearest}\"? The option \"help\" lists them all")]
    Unknown { key: String, nearest: &'static str },
    #[error("bad value \"{value}\" for option \"{key}\": use {expected}")]
    BadValue { key: &'static str, value: String, expected: String },
    #[error("option \"{key}\" needs a value: write {key}={syntax}")]
    NoValue { key: &'static str, syntax: &'static str },
    #[error(
        "option \"{key}\" needs a value: jcmd cuts unquoted options at the first \"=\", \
         so quote them twice, as in '\"names=dotted,debug=yes\"'"
    )]
    CutByJcmd { key: &'static str },
    #[error("option \"stop\" is for a running JVM: give it when attaching, and remove it from the command line")]
    StopAtLaunch,
    #[error("the options are not valid UTF-8: rename the file that they name, or link to it")]
    NotUtf8,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            version: false,
            help: false,
            stop: false,
            debug: false,
            log: None,
            opagent: None,
            names: NameStyle::Jvm,
            output: None,
            when: When::Always,
            limit: 2 << 30,
            dir: None,
            inline: false,
            tiers: false,
        }
    }
}

/// Where the jitdump and the code log go unless `dir=` says.
pub fn default_folder() -> PathBuf {
    let named = |variable| std::env::var_os(variable).filter(|value| !value.is_empty());
    named("JITDUMPDIR").or_else(|| named("TMPDIR")).map_or_else(|| "/tmp".into(), PathBuf::from)
}

/// The value of `reply=`. It is read apart from the rest, since the reply is how a mistake there gets reported.
pub fn reply_file(text: &[u8]) -> Option<&Path> {
    text.rsplit(|&byte| byte == b',').find_map(|item| {
        let at = item.iter().position(|&byte| byte == b'=')?;
        let (key, value) = (item[..at].trim_ascii(), item[at + 1..].trim_ascii());
        (key.eq_ignore_ascii_case(table::REPLY.as_bytes()) && !value.is_empty())
            .then(|| OsStr::from_bytes(value).as_ref())
    })
}

impl Options {
    pub fn folder(&self) -> PathBuf {
        self.dir.clone().unwrap_or_else(default_folder)
    }

    /// These settings, changed by `text`. What only made sense for the earlier request is not inherited.
    pub fn amended(&self, text: &[u8], occasion: Occasion) -> Result<Self, OptionError> {
        let text = str::from_utf8(text).map_err(|_| OptionError::NotUtf8)?;
        let mut options =
            Self { version: false, help: false, stop: false, when: When::Always, output: None, ..self.clone() };
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (key, value) =
                item.split_once('=').map_or((item, None), |(key, value)| (key.trim(), Some(value.trim())));
            let option = table::find(key)?;
            let key = option.key;
            let value = match (value, option.takes) {
                (None, Takes::Boolean) => "yes",
                (None, Takes::Value(_)) if occasion == Occasion::Attach && !text.contains('=') => {
                    return Err(OptionError::CutByJcmd { key });
                }
                (None | Some(""), Takes::Value(syntax)) => return Err(OptionError::NoValue { key, syntax }),
                (Some(value), _) => value,
            };
            (option.apply)(&mut options, value).map_err(|expected| OptionError::BadValue {
                key,
                value: value.to_owned(),
                expected,
            })?;
        }
        if options.stop && occasion == Occasion::Launch {
            return Err(OptionError::StopAtLaunch);
        }
        if !options.stop {
            options.output = options.output.or_else(|| self.output.clone());
        }
        Ok(options)
    }
}

pub fn help() -> String {
    let mut text = String::from("Usage: java -agentpath:/path/to/liboprofile_jvmti.so[=OPTION,OPTION,...] ...\n\n");
    for option in OPTIONS {
        let usage = match option.takes {
            Takes::Boolean => option.key.to_owned(),
            Takes::Value(syntax) => format!("{}={syntax}", option.key),
        };
        let _infallible = writeln!(text, "  {usage:<27}{}", option.help);
    }
    text + "\nAn option shown without a value also takes yes/no, true/false, on/off or 1/0.\n"
}

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
