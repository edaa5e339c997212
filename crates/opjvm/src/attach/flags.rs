//! The flags that a JVM was started with, from every place where the launcher and HotSpot take them.

use super::files::{Files, read_start};
use super::scripts::words_in_scripts;
use super::words::{split, split_argument_file, split_loosely};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use wire::os::process::Process;

const MAX_FILE_SIZE: u64 = 1 << 20;

/// `@file` may name an options file, which may name a flags file.
const MAX_NESTING: u8 = 3;

/// In the order in which they take effect. The program's own arguments are among them.
pub struct Flags(Vec<String>);

impl Flags {
    pub fn of(process: &Process, files: &Files) -> Self {
        let working_folder = process.working_folder();
        let open = |name: &Path| files.open(&files.system_folder(working_folder.join(name)));
        Self::new(&process.words("environ"), process.words("cmdline"), &open)
    }

    /// Those that a command may give its JVMs. A word of it may be a line for a shell, and a script may pass a variable on.
    pub fn of_command(command: &[OsString]) -> Self {
        let environment = Process::open(std::process::id()).map(|own| own.words("environ")).unwrap_or_default();
        let command: Vec<_> = command.iter().flat_map(|word| split_loosely(&word.to_string_lossy())).collect();
        let named = [words_in_scripts(&command), command].concat();
        // Any other variable, such as a commit's message, may only mention a flag.
        let may_hold_flags = |name: &str| {
            name.contains("OPT") || name.contains("ARGS") || named.iter().any(|word| is_use_of(name, word))
        };
        let variables = environment.iter().filter_map(|entry| entry.split_once('=')).filter(|it| may_hold_flags(it.0));
        let words = variables.flat_map(|(_, value)| split_loosely(value)).chain(named.iter().cloned()).collect();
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
        // A longer word may hold the flag, as `-DargLine=` or a script's assignment does.
        let flags = ["ArchiveClassesAtExit=", "-Xshare:dump", "+AutoCreateSharedArchive", "+RecordDynamicDumpInfo"];
        self.0.iter().any(|word| flags.iter().any(|flag| word.contains(flag)))
    }

    /// Such a JVM, or a child that it starts for the purpose, ignores all agents.
    pub fn assembles_aot_cache(&self) -> bool {
        self.0.iter().any(|word| ["AOTCacheOutput=", "AOTMode=create"].iter().any(|flag| word.contains(flag)))
    }

    pub fn disable_attach(&self) -> bool {
        self.is_on("DisableAttachMechanism")
    }

    pub fn reduce_signals(&self) -> bool {
        self.is_on("ReduceSignalUsage")
    }

    /// Of a flag such as `-XX:NAME=VALUE`.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.latest_first().find_map(|flag| flag.strip_prefix(name)?.strip_prefix('='))
    }

    fn is_on(&self, name: &str) -> bool {
        self.latest_first().find_map(|flag| flag.strip_suffix(name).filter(|sign| matches!(*sign, "+" | "-")))
            == Some("+")
    }

    /// Without their `-XX:`. A flags file leaves that out, and yields to every other source wherever it is named.
    fn latest_first(&self) -> impl Iterator<Item = &str> {
        let words = self.0.iter().rev().map(|word| if word == "-Xrs" { "-XX:+ReduceSignalUsage" } else { word });
        words.clone().filter_map(|word| word.strip_prefix("-XX:")).chain(words)
    }
}

fn is_use_of(variable: &str, word: &str) -> bool {
    word.split('$').skip(1).any(|rest| rest.trim_start_matches('{').starts_with(variable))
}

fn expand(words: Vec<String>, read: &dyn Fn(&str) -> String, depth: u8) -> Vec<String> {
    let expanded = words.into_iter().flat_map(|word| {
        match ["@", "-XX:VMOptionsFile=", "-XX:Flags="].iter().find_map(|start| word.strip_prefix(start)) {
            Some(file) if depth > 0 && word.starts_with('@') => {
                expand(split_argument_file(&read(file)), read, depth - 1)
            }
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
    fn a_value_may_be_quoted_and_a_flags_file_yields_to_the_rest() {
        assert_eq!(flags("java -XX:Dir=/a '-XX:Dir=/b \"c' -XX:Dirt=/d # -XX:Dir=/e").value("Dir"), Some("/b \"c"));
        assert!(!flags("java -XX:-DisableAttachMechanism -XX:Flags=flags").disable_attach());
    }

    #[test]
    fn files_are_read_and_the_last_word_wins() {
        assert!(flags("java @arguments").disable_attach());
        assert!(!flags("java @arguments").reduce_signals());
        assert!(!flags("java @arguments -XX:-DisableAttachMechanism").disable_attach());
        assert!(flags("java -XX:-ReduceSignalUsage -Xrs").reduce_signals());
    }
}
