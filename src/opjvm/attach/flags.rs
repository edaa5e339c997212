//! The flags that a JVM was started with, from every place where the launcher and HotSpot take them.

use super::files::{Files, read_start};
use crate::process::Process;
use std::path::Path;

const MAX_FILE_SIZE: u64 = 1 << 20;

/// `@file` may name an options file, which may name a flags file.
const MAX_NESTING: u8 = 3;

/// In the order in which they take effect. The program's own arguments are among them.
pub struct Flags(Vec<String>);

impl Flags {
    pub fn of(process: &Process, files: &Files) -> Self {
        let environment = process.words("environ");
        let variable = |name: &str| {
            split(environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default())
        };
        let working_folder = process.entry("cwd").read_link().unwrap_or_default();
        let read = |name: &str| {
            let text =
                files.open(&working_folder.join(Path::new(name))).and_then(|file| read_start(file, MAX_FILE_SIZE));
            String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
        };
        let (tool, launcher, last) =
            (variable("JAVA_TOOL_OPTIONS"), variable("JDK_JAVA_OPTIONS"), variable("_JAVA_OPTIONS"));
        Self(expand([tool, launcher, process.words("cmdline"), last].concat(), &read, MAX_NESTING))
    }

    pub fn disable_attach(&self) -> bool {
        self.is_on("DisableAttachMechanism")
    }

    pub fn reduce_signals(&self) -> bool {
        self.is_on("ReduceSignalUsage")
    }

    fn is_on(&self, name: &str) -> bool {
        let sign = self.0.iter().rev().find_map(|word| {
            let word = if word == "-Xrs" { "+ReduceSignalUsage" } else { word };
            // A flags file leaves the prefix out.
            word.strip_prefix("-XX:").unwrap_or(word).strip_suffix(name).filter(|sign| matches!(*sign, "+" | "-"))
        });
        sign == Some("+")
    }
}

fn split(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(str::split_whitespace).map(|word| word.replace(['"', '\''], "")).collect()
}

fn expand(words: Vec<String>, read: &dyn Fn(&str) -> String, depth: u8) -> Vec<String> {
    let expanded = words.into_iter().flat_map(|word| {
        match ["@", "-XX:VMOptionsFile=", "-XX:Flags="].iter().find_map(|start| word.strip_prefix(start)) {
            Some(file) if depth > 0 => expand(split(&read(file)), read, depth - 1),
            _ => vec![word],
        }
    });
    expanded.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Flags {
        let read = |name: &str| match name {
            "arguments" => "# -Xrs\n\"-XX:Flags=flags\" @arguments".into(),
            _ => "+DisableAttachMechanism".to_owned(),
        };
        Flags(expand(split(line), &read, MAX_NESTING))
    }

    #[test]
    fn files_are_read_and_the_last_word_wins() {
        assert!(flags("java @arguments").disable_attach());
        assert!(!flags("java @arguments").reduce_signals());
        assert!(!flags("java @arguments -XX:-DisableAttachMechanism").disable_attach());
        assert!(flags("java -XX:-ReduceSignalUsage -Xrs").reduce_signals());
    }
}
