//! The agent's option string. `table` lists the options; parsing and the help text both come from it.

mod error;
mod outputs;
mod settings;
mod table;
mod value;

pub use error::OptionError;
pub use outputs::{OutputKind, Selection};
pub use settings::{Opagent, Options, When, default_folder};
pub use value::{bfd_arch, size};

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use table::{OPTIONS, ValueKind};

/// How the string reached the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Launch,
    Attach,
}

/// The value of `reply=`. It is parsed separately, because the reply must report errors in the other options.
pub fn reply_file(text: &[u8]) -> Option<&Path> {
    text.rsplit(|&byte| byte == b',').find_map(|item| {
        let at = item.iter().position(|&byte| byte == b'=')?;
        let (key, value) = (item[..at].trim_ascii(), item[at + 1..].trim_ascii());
        (key.eq_ignore_ascii_case(table::REPLY.as_bytes()) && !value.is_empty())
            .then(|| OsStr::from_bytes(value).as_ref())
    })
}

impl Options {
    /// These settings, changed by `text`. `version`, `help`, `stop`, `when` and `recorder` are not inherited.
    pub fn amended(&self, text: &[u8], occasion: Occasion) -> Result<Self, OptionError> {
        let text = str::from_utf8(text).map_err(|_| OptionError::NotUtf8)?;
        let mut options = Self {
            version: false,
            help: false,
            stop: false,
            when: When::Always,
            output: None,
            recorder: None,
            ..self.clone()
        };
        for (key, value) in items(text) {
            if is_stray_output(key, value) {
                // The error holds a static string. This leaks a few bytes, once for each request that is refused so.
                return Err(OptionError::Unknown { key: key.to_owned(), nearest: intended_output(text).leak() });
            }
            let option = table::find(key)?;
            let key = option.key;
            let value = match (value, option.kind) {
                (None, ValueKind::Boolean) => "yes",
                (None, ValueKind::Value(_)) if occasion == Occasion::Attach && !text.contains('=') => {
                    return Err(OptionError::CutByJcmd { key });
                }
                (None | Some(""), ValueKind::Value(syntax)) => return Err(OptionError::NoValue { key, syntax }),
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

/// Each item's key, and its value if it has one.
fn items(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| item.split_once('=').map_or((item, None), |(key, value)| (key.trim(), Some(value.trim()))))
}

/// Whether the item asks for an output as if that were an option, as the second item of `output=perfmap,jitdump` does.
fn is_stray_output(key: &str, value: Option<&str>) -> bool {
    Selection::parse(key).is_ok() && value.is_none_or(|value| value::boolean(value) != Ok(false))
}

/// The `output=` option that joins the text's own `output=`, if that is valid, and all its stray outputs.
fn intended_output(text: &str) -> String {
    let given = items(text).filter(|(key, _)| key.eq_ignore_ascii_case(table::OUTPUT)).last().and_then(|item| item.1);
    let strays = items(text).filter(|&(key, value)| is_stray_output(key, value)).map(|(key, _)| key);
    let mut joined = Selection { auto: false, named: Vec::new() };
    for part in given.into_iter().chain(strays).filter_map(|part| Selection::parse(part).ok()) {
        joined.auto |= part.auto;
        joined.named.extend(part.named);
    }
    format!("{}={}", table::OUTPUT, joined.to_value())
}

/// A recorder gives its option first.
pub fn is_for_recorder(text: &[u8]) -> bool {
    text.starts_with(b"recorder=")
}

pub fn help() -> String {
    let mut text = String::from("Usage: java -agentpath:/path/to/liboprofile_jvmti.so[=OPTION,OPTION,...] ...\n\n");
    for option in OPTIONS {
        let usage = match option.kind {
            ValueKind::Boolean => option.key.to_owned(),
            ValueKind::Value(syntax) => format!("{}={syntax}", option.key),
        };
        let _infallible = writeln!(text, "  {usage:<27}{}", option.help);
    }
    text + "\nAn option shown without a value also takes yes/no, true/false, on/off or 1/0.\n"
}

#[cfg(test)]
mod tests;
