//! Chooses the file for each recorded line, and says what it could not find or would not trust.

use super::candidate::{Candidate, Refusal, Wanted};
use super::ranks::{Origin, Rank};
use super::root::{EXTENSIONS, is_source};
use crate::list::listed;
use anyhow::Result;
use indexmap::IndexSet;
use profile::escape::escape;
use profile::own_code::is_outside_jdk;
use profile::{Frame, Profile};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Of the JDK's packages, libraries use these too.
const SHARED_PACKAGES: [&str; 2] = ["javax/", "com/sun/"];
const MAX_LINE_LENGTH: usize = 200;

pub struct Sources<'a> {
    profile: &'a Profile,
    ranks: Vec<Rank>,
    recorded_at: Option<SystemTime>,
    /// All that the profile has of each file.
    numbers: FxHashMap<&'a str, BTreeSet<u32>>,
    /// By the file's path and the version of the JDK.
    files: FxHashMap<(&'a str, Option<&'a str>), BTreeMap<u32, String>>,
    missing: IndexSet<&'a str>,
    notes: IndexSet<String>,
    used: IndexSet<String>,
}

impl<'a> Sources<'a> {
    /// `given` come first, and must be readable. `project` is searched for the usual folders.
    pub fn new(
        profile: &'a Profile,
        given: &[PathBuf],
        project: &Path,
        recorded_at: Option<SystemTime>,
    ) -> Result<Self> {
        let ranks = Rank::all(profile, given, project)?;
        let mut numbers = FxHashMap::<_, BTreeSet<_>>::default();
        profile.lines.iter().for_each(|line| _ = numbers.entry(&*line.file).or_default().insert(line.number));
        let (files, missing, notes, used) = Default::default();
        Ok(Self { profile, ranks, recorded_at, numbers, files, missing, notes, used })
    }

    /// The line of a frame of a process, safe to show. If its file is in doubt, it begins with why.
    pub fn text(&mut self, frame: &Frame, pid: u32) -> Option<&str> {
        let line = &self.profile.lines[frame.line? as usize];
        let key = (&*line.file, self.profile.jdks.get(&pid).map(|jdk| &*jdk.version));
        if !self.files.contains_key(&key) {
            let lines = self.find(key.0, key.1, !is_outside_jdk(self.profile, frame)).unwrap_or_default();
            self.files.insert(key, lines);
        }
        self.files[&key].get(&line.number).map(String::as_str)
    }

    fn find(&mut self, name: &'a str, jdk: Option<&str>, may_be_in_jdk: bool) -> Option<BTreeMap<u32, String>> {
        let is_in_jdk = may_be_in_jdk && !SHARED_PACKAGES.iter().any(|package| name.starts_with(package));
        let wanted = Wanted { name, numbers: &self.numbers[name], jdk, is_in_jdk, recorded_at: self.recorded_at };
        let (mut is_refused, mut has_jdk) = (false, false);
        // That a search has met another version matters only if it finds no better.
        let mut passed_over = Vec::new();
        for rank in &mut self.ranks {
            if matches!(&rank.origin, Origin::Jdk(own) if !may_be_in_jdk || jdk.is_some_and(|it| it != own)) {
                continue;
            }
            let (is_search, mut candidates) = (matches!(rank.origin, Origin::Project(_)), Vec::new());
            for is_last_try in [false, true] {
                for root in rank.roots(&mut self.notes) {
                    has_jdk |= jdk.is_some() && root.jdk_version.as_deref() == jdk;
                    for verdict in wanted.look_in(root, is_last_try) {
                        is_refused |= verdict.is_err();
                        match verdict {
                            Ok(candidate) => candidates.push(candidate),
                            Err(Refusal::OtherVersion(note)) if is_search => passed_over.push(note),
                            Err(Refusal::OtherVersion(note) | Refusal::Unreadable(note)) => _ = self.notes.insert(note),
                        }
                    }
                }
                if !candidates.is_empty() {
                    return self.choose(name, &candidates);
                }
            }
        }
        self.notes.extend(passed_over);
        if may_be_in_jdk && !has_jdk {
            self.notes.insert(match jdk {
                Some(jdk) => format!("no source for JDK {jdk}: install its src.zip, or give that with --source"),
                None => {
                    "no source for the JDK, whose version the recording lacks: give its src.zip with --source".into()
                }
            });
            let cure = "for a library's classes in javax or com.sun, give its sources jar with --source";
            self.notes.extend((!is_in_jdk).then(|| cure.into()));
        } else if !is_refused {
            self.missing.insert(name);
        }
        None
    }

    /// A wrong line is worse than none, so they must agree.
    fn choose(&mut self, name: &str, candidates: &[Candidate]) -> Option<BTreeMap<u32, String>> {
        let Candidate { folder, lines, doubt } = candidates.iter().min_by_key(|it| !it.doubt.is_empty())?;
        if candidates.iter().any(|other| other.lines != *lines) {
            let folders: IndexSet<_> = candidates.iter().map(|it| &*it.folder).collect();
            self.notes.insert(format!(
                "{name} is not shown: it differs between {}; give the right folder with --source, unpacked if it is in \
                 an archive",
                listed(&Vec::from_iter(folders))
            ));
            return None;
        }
        self.used.insert(folder.clone());
        let shown = |line: &str| escape(&line.chars().take(MAX_LINE_LENGTH).collect::<String>().replace('\t', " "));
        Some(lines.iter().map(|(number, line)| (*number, format!("{doubt}{}", shown(line)))).collect())
    }

    /// The folders and archives whose files have been shown, safe to show.
    pub fn used(&self) -> impl Iterator<Item = &String> {
        self.used.iter()
    }

    /// What was asked for and not shown, each with its cause and cure.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let (sources, others) = self.missing.iter().partition::<Vec<&str>, _>(|name| is_source(name.as_ref()));
        let missing = [
            (sources, "run this in the project's folder, or add --source FOLDER or --source NAME-sources.jar".into()),
            (others, format!("only files that end in .{} are read", EXTENSIONS.join(", ."))),
        ];
        let missing = missing.into_iter().filter(|(names, _)| !names.is_empty());
        missing
            .map(|(names, cure)| format!("no source for {}: {cure}", listed(&names)))
            .chain(self.notes.iter().cloned())
    }
}
