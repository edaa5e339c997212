//! What is left of a command once all that could be a secret is hidden.
//!
//! A word is kept only where it is known to be safe. Hiding twice changes nothing, since a reader cannot tell whether
//! a recording's command has been hidden already.

/// Stands for a value, or for any number of words.
pub const HIDDEN: &str = "***";

/// After their options, numbers and variables comes the program that they run.
const WRAPPERS: [&str; 14] = [
    "chrt", "env", "ionice", "nice", "nohup", "numactl", "prlimit", "setpriv", "setsid", "stdbuf", "sudo", "taskset",
    "time", "timeout",
];
const PATHS: [&str; 5] = ["-cp", "-classpath", "--class-path", "--module-path", "-p"];
/// Few programs but Java's launcher have these.
const SIGNS_OF_JAVA: [&str; 5] = ["-cp", "-classpath", "--class-path", "--module-path", "-jar"];
/// The launcher's other options whose value may be the next word.
pub const LAUNCHER_OPTIONS_WITH_VALUE: [&str; 12] = [
    "-d",
    "--add-exports",
    "--add-modules",
    "--add-opens",
    "--add-reads",
    "--describe-module",
    "--enable-final-field-mutation",
    "--enable-native-access",
    "--limit-modules",
    "--patch-module",
    "--source",
    "--upgrade-module-path",
];
const LONG_FLAGS: [&str; 3] = ["--enable-preview", "--show-version", "--version"];
/// Each names code, as the class path does. An agent's own options follow an `=`.
const CODE: [&str; 4] = ["-javaagent:", "-agentlib:", "-agentpath:", "-Xbootclasspath/a:"];
const SIZES: [&str; 4] = ["-Xms", "-Xmx", "-Xmn", "-Xss"];

pub fn without_secrets(command: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    keep_command(command, &mut kept);
    kept.dedup_by(|word, before| word == HIDDEN && before == HIDDEN);
    kept
}

fn keep_command(command: &[String], kept: &mut Vec<String>) {
    let Some((program, arguments)) = command.split_first() else { return };
    // A process can rewrite its command line as one word.
    let is_path = program.ends_with("/bin/java") && !program.contains(['=', ':']) && !program.contains(" -");
    if let Some((first, _)) = program.split_once(char::is_whitespace).filter(|_| !is_path) {
        return kept.extend([first.into(), HIDDEN.into()]);
    }
    kept.push(program.clone());
    if is_java(program) {
        keep_java_arguments(arguments, kept);
    } else if let Some(start) = wrapped_program(program, arguments) {
        kept.extend((start > 0).then(|| HIDDEN.into()));
        keep_command(&arguments[start..], kept);
    } else {
        keep_other_arguments(arguments, kept);
    }
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or_default()
}

fn is_java(word: &str) -> bool {
    file_name(word) == "java" && !word.starts_with('-') && !word.contains(['=', ':'])
}

/// Where it is among a known wrapper's arguments.
fn wrapped_program(wrapper: &str, arguments: &[String]) -> Option<usize> {
    let is_count = |word: &str| is_made_of(word.trim_end_matches(['s', 'm', 'h']), char::is_ascii_digit, ",-.");
    let is_own = |word: &str| word == HIDDEN || word.starts_with('-') || word.contains('=') || is_count(word);
    let start = arguments.iter().position(|word| !is_own(word)).filter(|_| WRAPPERS.contains(&file_name(wrapper)))?;
    let may_be_value = arguments[..start].last().is_some_and(|before| before.starts_with('-'));
    (!may_be_value || is_java(&arguments[start])).then_some(start)
}

/// Of a build tool, a script or a shell. Its `java` may be only a value, as in `--language java`.
fn keep_other_arguments(arguments: &[String], kept: &mut Vec<String>) {
    for (index, word) in arguments.iter().enumerate() {
        if is_java(word) && starts_as_java(&arguments[index + 1..]) {
            return keep_command(&arguments[index..], kept);
        }
        let name = word.strip_prefix("-D").and_then(|it| it.split_once('=')).filter(|(name, _)| is_name(name));
        kept.push(name.map_or(HIDDEN.into(), |(name, _)| format!("-D{name}={HIDDEN}")));
    }
}

fn starts_as_java(arguments: &[String]) -> bool {
    let mut options = arguments.iter().take_while(|word| word.starts_with(['-', '@']) || *word == HIDDEN);
    options.any(|word| SIGNS_OF_JAVA.contains(&word.split('=').next().unwrap_or_default()))
}

fn keep_java_arguments(arguments: &[String], kept: &mut Vec<String>) {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let (name, has_value) = word.split_once('=').map_or((&**word, false), |(name, _)| (name, true));
        if PATHS.contains(&name) || ["-m", "--module"].contains(&name) {
            kept.push(word.clone());
            kept.extend(if has_value { None } else { words.next().cloned() });
            if !PATHS.contains(&name) {
                break;
            }
        } else if LAUNCHER_OPTIONS_WITH_VALUE.contains(&&**word) {
            kept.push(word.clone());
            kept.extend(words.next().map(|value| if is_number(value) { value } else { HIDDEN }.into()));
        } else if word.starts_with('@') || word.starts_with("--") && !has_value && !LONG_FLAGS.contains(&name) {
            // A file of arguments may hold the main class, and an unknown option may take a value.
            kept.push(HIDDEN.into());
            if !starts_as_java(words.as_slice()) {
                break;
            }
        } else if word.starts_with('-') || word == HIDDEN {
            kept.push(jvm_option(word).unwrap_or(HIDDEN.into()));
        } else {
            kept.push(word.clone());
            break;
        }
    }
    kept.extend(words.next().map(|_| HIDDEN.into()));
}

/// `None` if not even its name is known to be safe.
fn jvm_option(word: &str) -> Option<String> {
    let is_code = CODE.iter().any(|start| word.starts_with(start));
    let name_start = ["-XX:+", "-XX:", "-"].iter().find(|start| word.starts_with(*start))?.len();
    let ends_name = |letter| letter == '=' || letter == ':' && !is_code && !word.starts_with("-D");
    let (name, rest) = word.split_at(word[name_start..].find(ends_name).map_or(word.len(), |end| name_start + end));
    let is_safe = match name.strip_prefix("-D").or_else(|| name.strip_prefix("-XX:")) {
        Some(name) => is_name(name.trim_start_matches('+')),
        None => {
            let is_size = SIZES.iter().any(|start| name.strip_prefix(start).is_some_and(is_number));
            is_code || is_size || is_made_of(name, char::is_ascii_alphabetic, "-")
        }
    };
    let (sign, value) = rest.split_at(rest.len().min(1));
    let is_plain = is_number(value) || ["true", "false", "on", "off", "auto"].contains(&value);
    let keeps_value = rest.is_empty() || is_plain && !is_code && !word.starts_with("-D");
    is_safe.then(|| if keeps_value { word.into() } else { format!("{name}{sign}{HIDDEN}") })
}

fn is_name(text: &str) -> bool {
    is_made_of(text, char::is_ascii_alphanumeric, "._-")
}

/// Also a size, such as `512m`.
fn is_number(text: &str) -> bool {
    let digits = text.strip_suffix(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']).unwrap_or(text);
    is_made_of(digits.strip_prefix('-').unwrap_or(digits), char::is_ascii_digit, ".")
}

fn is_made_of(text: &str, is_usual: fn(&char) -> bool, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| is_usual(&letter) || others.contains(letter))
}

#[cfg(test)]
mod tests;
