//! Whether a root's file may be the one that was compiled.

use super::file::SourceFile;
use super::root::{Found, SourceRoot};
use anyhow::Result;
use profile::escape::{Untrusted, escape};
use std::collections::BTreeSet;
use std::time::SystemTime;

/// What the recording tells of a file.
pub struct Wanted<'a> {
    pub name: &'a str,
    pub numbers: &'a BTreeSet<u32>,
    /// The version that its process ran on.
    pub jdk: Option<&'a str>,
    pub is_in_jdk: bool,
    pub recorded_at: Option<SystemTime>,
}

pub struct Candidate {
    /// Where its package starts, safe to show.
    pub folder: String,
    /// Only the recorded ones.
    pub lines: Vec<(u32, String)>,
    /// What goes before each line.
    pub doubt: &'static str,
}

/// Each with its note.
pub enum Refusal {
    Unreadable(String),
    OtherVersion(String),
}

impl Wanted<'_> {
    /// A file that declares the right package may lie in folders that leave out the start of that, or all of it.
    /// That is unusual in Java, where it is tried only with `is_last_try`.
    pub fn look_in(&self, root: &mut SourceRoot, is_last_try: bool) -> Vec<Result<Candidate, Refusal>> {
        let (name, mut verdicts) = (self.name, Vec::new());
        let package = name.rsplit_once('/').map_or("", |(package, _)| package);
        let shorter = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
        let shorter = shorter.filter(|_| name.ends_with(".java") == is_last_try);
        for path in (!is_last_try).then_some(name).into_iter().chain(shorter) {
            for (folder, found) in root.read(path) {
                let folder = Untrusted::path(&folder).to_string();
                match found.and_then(|Found { bytes, modified }| Ok((SourceFile::decode(&bytes)?, modified))) {
                    Ok((file, _)) if path != name && !file.is_of_package(package) => {}
                    Ok((file, modified)) => verdicts.push(self.judge(root, folder, &file, modified)),
                    Err(error) => verdicts.push(Err(Refusal::Unreadable(self.not_shown(&folder, &error.to_string())))),
                }
            }
        }
        verdicts
    }

    fn judge(
        &self,
        root: &SourceRoot,
        folder: String,
        file: &SourceFile,
        modified: Option<SystemTime>,
    ) -> Result<Candidate, Refusal> {
        let without_code = self.name.ends_with(".java").then(|| file.line_without_code(self.numbers)).flatten();
        let doubt = match (root.jdk_version.as_deref(), self.jdk, without_code) {
            (Some(own), Some(recorded), _) if own == recorded => "",
            (Some(own), Some(recorded), _) => {
                let (path, own) = (Untrusted::path(&root.path), escape(own));
                let note = format!("{path} is not used: it is of JDK {own}, and the recording of {recorded}");
                return Err(Refusal::OtherVersion(note));
            }
            (.., Some(number)) => {
                let cure = "give the recorded one with --source";
                let cause = format!("it has no code on line {number}, so it is another version; {cure}");
                return Err(Refusal::OtherVersion(self.not_shown(&folder, &cause)));
            }
            (own, ..) if own.is_some() || self.is_in_jdk => "[perhaps another JDK's] ",
            _ if modified.zip(self.recorded_at).is_some_and(|(file, then)| file > then) => {
                "[newer than the recording] "
            }
            _ => "",
        };
        let lines = file.lines(self.numbers).map(|(number, line)| (number, line.into())).collect();
        Ok(Candidate { folder, lines, doubt })
    }

    fn not_shown(&self, folder: &str, cause: &str) -> String {
        format!("{} in {folder} is not shown: {}", self.name, escape(cause))
    }
}
