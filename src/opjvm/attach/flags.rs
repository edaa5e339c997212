//! The flags that a JVM was started with, from every place where the launcher and HotSpot take them.

use super::files::{Files, read_start};
use crate::process::Process;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

const MAX_FILE_SIZE: u64 = 1 << 20;

/// `@file` may name an options file, which may name a flags file.
const MAX_NESTING: u8 = 3;

/// In the order in which they take effect. The program's own arguments are among them.
pub struct Flags(Vec<String>);

impl Flags {
    pub fn of(process: &Process, files: &Files) -> Self {
        let working_folder = process.entry("cwd").read_link().unwrap_or_default();
        Self::new(&process.words("environ"), process.words("cmdline"), &|name| files.open(&working_folder.join(name)))
    }

    /// Those that can be seen of a command that is yet to start. A word of it may be a line for a shell.
    pub fn of_command(command: &[OsString]) -> Self {
        let environment = Process::open(std::process::id()).map(|own| own.words("environ")).unwrap_or_default();
        let words = command.iter().flat_map(|word| split(&word.to_string_lossy())).collect();
        // Reading a pipe would take the command's input.
        let open = |name: &Path| if name.is_file() { File::open(name) } else { Err(io::ErrorKind::NotFound.into()) };
        Self::new(&environment, words, &open)
    }

    fn new(environment: &[String], words: Vec<String>, open: &dyn Fn(&Path) -> io::Result<File>) -> Self {
        let variable = |name: &str| {
            split(environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default())
        };
        let read = |name: &str| {
            let text = open(name.as_ref()).and_then(|file| read_start(file, MAX_FILE_SIZE));
            String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
        };
        let (tool, launcher, last) =
            (variable("JAVA_TOOL_OPTIONS"), variable("JDK_JAVA_OPTIONS"), variable("_JAVA_OPTIONS"));
        Self(expand([tool, launcher, words, last].concat(), &read, MAX_NESTING))
    }

    /// Such a JVM refuses to start with a native agent.
    pub fn writes_class_archive(&self) -> bool {
        // A build tool's option may hold the flag, as `-DargLine=` does.
        let has = |flag| self.0.iter().any(|word| word.contains(flag));
        ["ArchiveClassesAtExit=", "-Xshare:dump"].into_iter().any(has)
            || ["AutoCreateSharedArchive", "RecordDynamicDumpInfo"].into_iter().any(|flag| self.is_on(flag))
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
    fn a_class_archive_is_seen_in_a_shell_s_line_and_in_a_build_s_option() {
        let writes = |word: &str| Flags::of_command(&["sh".into(), word.into()]).writes_class_archive();
        let words =
            ["java -XX:+AutoCreateSharedArchive", "-DargLine=-XX:ArchiveClassesAtExit=a", "-XX:SharedArchiveFile=a"];
        assert_eq!(words.map(writes), [true, true, false]);
    }

    #[test]
    fn files_are_read_and_the_last_word_wins() {
        assert!(flags("java @arguments").disable_attach());
        assert!(!flags("java @arguments").reduce_signals());
        assert!(!flags("java @arguments -XX:-DisableAttachMechanism").disable_attach());
        assert!(flags("java -XX:-ReduceSignalUsage -Xrs").reduce_signals());
    }
}
