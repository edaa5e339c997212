//! What the arguments of `java` say to run, and where its classes are.

use super::is_identifier;
use crate::attach::words::{split, split_argument_file};
use profile::LAUNCHER_OPTIONS_WITH_VALUE;
use std::collections::VecDeque;
use std::path::PathBuf;

#[derive(Debug, PartialEq)]
pub struct Launch {
    pub main: Main,
    pub class_path: Vec<PathBuf>,
    pub module_path: Vec<PathBuf>,
    /// Tomcat loads the programs in its `webapps`.
    pub tomcat_base: Option<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Main {
    /// A module may name its own.
    Class(Option<String>),
    Jar(PathBuf),
    Source(PathBuf),
}

impl Launch {
    /// It stops at the main class, so the program's own arguments are never looked at. `read` gives a file's text.
    pub fn parse(arguments: &[String], environment: &[String], read: &dyn Fn(&str) -> String) -> Option<Self> {
        let variable = |name| environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        let mut given = split(variable("JDK_JAVA_OPTIONS").unwrap_or_default()).into_iter().chain(arguments.to_vec());
        let mut from_file = VecDeque::new();
        let mut words = std::iter::from_fn(|| {
            while from_file.is_empty() {
                let word = given.next()?;
                let Some(file) = word.strip_prefix('@') else { return Some(word) };
                from_file = split_argument_file(&read(file)).into();
            }
            from_file.pop_front()
        });
        let (mut class_path, mut module_path) = (variable("CLASSPATH").map(String::from), None);
        let (mut is_jar, mut is_source, mut is_module, mut tomcat_base) = (false, false, false, None);
        let main = loop {
            let word = words.next()?;
            let (name, attached) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let mut value = || attached.map(String::from).or_else(|| words.next());
            is_source |= name == "--source";
            match name {
                "-cp" | "-classpath" | "--class-path" | "-Djava.class.path" => class_path = value(),
                "-p" | "--module-path" => module_path = value(),
                "-m" | "--module" => {
                    is_module = true;
                    break Main::Class(value()?.split_once('/').map(|(_, class)| class.into()));
                }
                "-jar" => is_jar = true,
                "-Dcatalina.base" => tomcat_base = attached.map(PathBuf::from),
                _ if LAUNCHER_OPTIONS_WITH_VALUE.contains(&name) => _ = value(),
                _ if name.starts_with('-') => {}
                _ if is_jar => break Main::Jar(word.into()),
                _ if is_source || word.ends_with(".java") => break Main::Source(word.into()),
                _ => break Main::Class(Some(word.replace('/', "."))),
            }
        };
        // An empty entry is the working folder, which is the default unless a module is run.
        let entries = |path: Option<String>| path.iter().flat_map(|it| it.split(':')).map(PathBuf::from).collect();
        let class_path = entries(class_path.or((!is_module).then(String::new)));
        Some(Self { main, class_path, module_path: entries(module_path), tomcat_base })
    }
}

/// Of a source file. It is empty for the unnamed package.
pub fn declared_package(source: &str) -> String {
    let mut rest = source.trim_start();
    while let Some(end) = [("//", "\n"), ("#!", "\n"), ("/*", "*/")].iter().find(|it| rest.starts_with(it.0)) {
        rest = rest[2..].split_once(end.1).map_or("", |(_, after)| after).trim_start();
    }
    let declared = rest.strip_prefix("package").filter(|rest| rest.starts_with(char::is_whitespace));
    let name = declared.and_then(|rest| rest.split_once(';')).map(|(name, _)| name.trim());
    name.filter(|name| name.split('.').all(is_identifier)).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str, environment: &str) -> (Main, String) {
        let read = |_: &str| "# -jar x\r\n-cp \"a b:\\\r\n   c\\\\d\"\r\n".to_owned();
        let launch = Launch::parse(&split(line), &[environment.into()], &read).unwrap();
        (launch.main, launch.class_path.iter().map(|it| it.display().to_string()).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn the_main_class_follows_the_options_and_their_values() {
        let main = |path: &str| (Main::Class(Some("a.Main".into())), path.to_owned());
        assert_eq!(parse("--add-opens x/y=z -Dp=q -cp a:b a.Main -cp secret", "CLASSPATH=c"), main("a|b"));
        assert_eq!(parse("a/Main", "CLASSPATH=c"), main("c"));
        assert_eq!(parse("@file a.Main @other", ""), main(r"a b|c\d"));
        assert_eq!(parse("a.Main", "JDK_JAVA_OPTIONS=--class-path=e"), main("e"));
        assert_eq!(parse("-p mods --module=m/a.Main", "").0, main("").0);
        assert_eq!(parse("-jar -Xmx1g app.jar x", "").0, Main::Jar("app.jar".into()));
        assert_eq!(parse("--source 21 script x", "").0, Main::Source("script".into()));
    }

    #[test]
    fn a_source_file_declares_its_package_after_its_comments() {
        let sources = ["/* package x; */\n// package y;\npackage a.b ;", "import a.b;", "/* open"];
        assert_eq!(sources.map(declared_package), ["a.b", "", ""]);
    }
}
