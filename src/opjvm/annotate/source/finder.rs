//! Chooses the file for each recorded line, and says what it could not find or would not trust.

use super::file::SourceFile;
use super::root::Root;
use super::search;
use crate::escape::{Untrusted, escape};
use crate::profile::{Line, Profile};
use anyhow::{Result, anyhow};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Only a JDK has these packages.
const JDK_PACKAGES: [&str; 3] = ["java/", "jdk/", "sun/"];
const MAX_NAMED: usize = 3;
const MAX_LINE_LENGTH: usize = 200;

pub struct Sources<'a> {
    profile: &'a Profile,
    roots: Vec<Root>,
    recorded_at: Option<SystemTime>,
    /// All that the profile has of each file.
    numbers: FxHashMap<&'a str, BTreeSet<u32>>,
    /// By the file's path and the version of the JDK.
    files: FxHashMap<(&'a str, Option<&'a str>), BTreeMap<u32, String>>,
    missing: IndexSet<&'a str>,
    notes: IndexSet<String>,
}

impl<'a> Sources<'a> {
    /// `given` come first, and must be readable. `project` is searched for the usual folders.
    pub fn new(
        profile: &'a Profile,
        given: &[PathBuf],
        project: &Path,
        recorded_at: Option<SystemTime>,
    ) -> Result<Self> {
        let mut roots = Vec::new();
        for path in given {
            let cure = "give --source a folder, or a jar or zip of source files";
            roots.push(Root::open(path).map_err(|it| anyhow!("cannot read {}: {it}; {cure}", Untrusted::path(path)))?);
            roots.extend(search::in_project(path).iter().skip(1).flat_map(|folder| Root::open(folder)));
        }
        let usual = search::in_project(project).into_iter().chain(search::beside_jars(&profile.origin.command));
        roots.extend(usual.flat_map(|path| Root::open(&path)));
        let jdks: BTreeMap<_, _> = profile.jdks.values().map(|jdk| (&jdk.version, jdk)).collect();
        for (version, jdk) in jdks {
            let mut archives = search::jdk_archives(jdk).flat_map(|path| Root::open(&path));
            roots.extend(archives.find(|root| root.jdk_version.as_ref() == Some(version)));
        }
        let mut numbers = FxHashMap::<_, BTreeSet<_>>::default();
        profile.lines.iter().for_each(|line| _ = numbers.entry(&*line.file).or_default().insert(line.number));
        let (files, missing, notes) = Default::default();
        Ok(Self { profile, roots, recorded_at, numbers, files, missing, notes })
    }

    /// A line of a process's code, safe to show. If its file is in doubt, it begins with why.
    pub fn text(&mut self, line: &'a Line, pid: u32) -> Option<&str> {
        let key = (&*line.file, self.profile.jdks.get(&pid).map(|jdk| &*jdk.version));
        if !self.files.contains_key(&key) {
            let lines = self.find(key.0, key.1).unwrap_or_default();
            self.files.insert(key, lines);
        }
        self.files[&key].get(&line.number).map(String::as_str)
    }

    fn find(&mut self, name: &'a str, jdk: Option<&str>) -> Option<BTreeMap<u32, String>> {
        let (numbers, mut refusals) = (&self.numbers[name], Vec::new());
        let is_of_jdk = JDK_PACKAGES.iter().any(|package| name.starts_with(package));
        for root in &mut self.roots {
            let place = Untrusted::path(&root.path).to_string();
            let (file, modified) = match read(root, name) {
                Ok(Some(found)) => found,
                Ok(None) => continue,
                Err(error) => {
                    refusals.push(format!("{name} in {place} is not shown: {}", escape(&error.to_string())));
                    continue;
                }
            };
            let doubt = match (root.jdk_version.as_deref(), jdk) {
                (Some(own), Some(recorded)) if own == recorded => "",
                (Some(own), Some(recorded)) => {
                    let own = escape(own);
                    refusals.push(format!("{place} is not used: it is of JDK {own}, and the recording of {recorded}"));
                    continue;
                }
                _ if name.ends_with(".java") && file.line_without_code(numbers).is_some() => {
                    let number = file.line_without_code(numbers)?;
                    refusals.push(format!(
                        "{name} in {place} is not shown: it has no code on line {number}, so it is another version; \
                         give the recorded one with --source"
                    ));
                    continue;
                }
                (own, _) if own.is_some() || is_of_jdk => "[perhaps another JDK's] ",
                _ if modified.zip(self.recorded_at).is_some_and(|(file, then)| file > then) => {
                    "[newer than the recording] "
                }
                _ => "",
            };
            let shown = |line: &str| escape(&line.chars().take(MAX_LINE_LENGTH).collect::<String>().replace('\t', " "));
            return Some(
                file.lines(numbers).map(|(number, line)| (number, format!("{doubt}{}", shown(line)))).collect(),
            );
        }
        if is_of_jdk {
            refusals.push(match jdk {
                Some(jdk) => format!("no source for JDK {jdk}: install its src.zip, or give that with --source"),
                None => {
                    "no source for the JDK, whose version the recording lacks: give its src.zip with --source".into()
                }
            });
        } else if refusals.is_empty() {
            self.missing.insert(name);
        }
        self.notes.extend(refusals);
        None
    }

    /// What was asked for and not shown, each with its cause and cure.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let missing = (!self.missing.is_empty()).then(|| {
            let mut names: Vec<_> = self.missing.iter().take(MAX_NAMED).map(|&name| name.to_owned()).collect();
            names.extend((self.missing.len() > MAX_NAMED).then(|| format!("{} more", self.missing.len() - MAX_NAMED)));
            format!(
                "no source for {}: run this in the project's folder, or add --source FOLDER or --source NAME-sources.jar",
                names.join(", ")
            )
        });
        missing.into_iter().chain(self.notes.iter().cloned())
    }
}

/// Outside Java, a file's folders may leave out the start of its package.
fn read(root: &mut Root, name: &str) -> Result<Option<(SourceFile, Option<SystemTime>)>> {
    let package = name.rsplit_once('/').map_or("", |(package, _)| package);
    let shorter = name.match_indices('/').map(|(at, _)| &name[at + 1..]).filter(|_| !name.ends_with(".java"));
    for path in [name].into_iter().chain(shorter) {
        if let Some(found) = root.read(path)? {
            let file = SourceFile::decode(&found.bytes);
            if path == name || file.is_of_package(package) {
                return Ok(Some((file, found.modified)));
            }
        }
    }
    Ok(None)
}
