//! Looks for each JVM's own packages on a thread of its own, so that no file system can hold the recording up.

use crate::attach::{OwnPackages, Program};
use profile::Entry;
use std::collections::BTreeSet;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use wire::os::process::Process;

/// How long the recording's end waits for the searches.
const TIMEOUT: Duration = Duration::from_secs(1);
/// Past so many unfinished searches, a file system hangs.
const MAX_PENDING: usize = 32;

#[derive(Default)]
pub struct PackageSearch {
    /// Each with its process, and the recorded JVMs that this descends from.
    pending: Vec<(u32, Vec<u32>, JoinHandle<Option<OwnPackages>>)>,
    certain: BTreeSet<String>,
    guesses: Vec<(u32, Vec<String>)>,
    /// JVMs that have started one whose packages are certain, as a build tool does.
    launchers: BTreeSet<u32>,
}

impl PackageSearch {
    /// `others` are the JVMs that are being recorded.
    pub fn start(&mut self, process: &Process, others: impl Iterator<Item = u32>) {
        let Some(program) = Program::of(process).filter(|_| self.pending.len() < MAX_PENDING) else { return };
        let ancestors = others.filter(|&pid| process.is_in_family_of(pid)).collect();
        let search = thread::Builder::new().spawn(move || program.own_packages());
        self.pending.extend(search.ok().map(|search| (process.pid, ancestors, search)));
    }

    /// The packages that have become certain since the last call. A later JVM may still prove a guess wrong.
    pub fn poll(&mut self) -> Option<Entry> {
        let mut new = Vec::new();
        for (pid, ancestors, search) in self.pending.extract_if(.., |(.., search)| search.is_finished()) {
            match search.join().ok().flatten() {
                Some(OwnPackages { names, is_guess: true }) => self.guesses.push((pid, names)),
                Some(OwnPackages { names, .. }) => {
                    self.launchers.extend(ancestors);
                    new.extend(names.into_iter().filter(|name| self.certain.insert(name.clone())));
                }
                None => {}
            }
        }
        (!new.is_empty()).then_some(Entry::OwnPackages(new))
    }

    /// Takes the guesses that have held so far as certain, and returns those that are new.
    pub fn accept_guesses(&mut self) -> Option<Entry> {
        let held = self.guesses.drain(..).filter(|(pid, _)| !self.launchers.contains(pid));
        let new = Vec::from_iter(held.flat_map(|(_, names)| names).filter(|name| self.certain.insert(name.clone())));
        (!new.is_empty()).then_some(Entry::OwnPackages(new))
    }

    /// All of them, with the guesses that have held.
    pub fn finish(mut self) -> Option<Entry> {
        let start = Instant::now();
        while self.pending.iter().any(|(.., search)| !search.is_finished()) && start.elapsed() < TIMEOUT {
            thread::sleep(Duration::from_millis(5));
        }
        self.poll();
        self.accept_guesses();
        (!self.certain.is_empty()).then(|| Entry::OwnPackages(self.certain.into_iter().collect()))
    }
}
