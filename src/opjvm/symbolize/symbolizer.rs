//! Follows a sampler's events, and makes a profile's entries of them.

use super::frames::Moment;
use super::jvm::Jvm;
use super::kept_files::KeptFiles;
use super::kernel::Kernel;
use super::libraries::Libraries;
use super::tasks::Tasks;
use super::walk::walk;
use crate::profile::{Builder, Entry, INCOMPLETE, LocationId, UNKNOWN};
use crate::sampler::event::{Event, Position, Sample};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::path::PathBuf;

#[derive(Default)]
pub struct Symbolizer {
    builder: Builder,
    /// Each with its process id.
    code_logs: Vec<(u32, PathBuf)>,
    /// Of the processes that are running and have had a sample.
    jvms: FxHashMap<u32, Jvm>,
    tasks: Tasks,
    libraries: Libraries,
    kernel: Kernel,
    warnings: IndexSet<String>,
    stack: Vec<LocationId>,
}

impl Symbolizer {
    /// Native and kernel names come from this machine's files, so use it soon after the samples were taken.
    pub fn new(code_logs: Vec<(u32, PathBuf)>) -> Self {
        Self { code_logs, ..Self::default() }
    }

    /// These come before this machine's files as they are now.
    pub fn with_kept_files(self, kept_files: KeptFiles) -> Self {
        Self { libraries: Libraries::new(kept_files), ..self }
    }

    /// Returns the entries that come of the event.
    pub fn handle(&mut self, event: Event) -> impl Iterator<Item = Entry> {
        match event {
            Event::Type(event) => self.builder.push(Entry::Event(event)),
            Event::KernelBase { symbol, address } => self.kernel.expect_base(symbol, address),
            Event::Map { pid, mapping } => self.tasks.map(pid, mapping),
            Event::Time(time) => self.tasks.now = time,
            Event::Fork { child, parent } => self.tasks.fork(child, parent),
            Event::Exec { pid } => self.tasks.exec(pid),
            Event::Name { task, name } => self.tasks.rename(task, name),
            // A build's many JVMs must not add up in memory.
            Event::Exit(task) if self.tasks.exit(task) => _ = self.jvms.remove(&task.pid),
            Event::Exit(_) => {}
            Event::Sample(sample) => self.sample(&sample),
            Event::Lost(samples) => self.builder.push(Entry::Lost(samples)),
            Event::Warning(warning) => _ = self.warnings.insert(warning),
        }
        self.builder.drain()
    }

    /// Returns the last entries, which say what could not be named.
    pub fn finish(self) -> impl Iterator<Item = Entry> {
        self.warnings.into_iter().chain(self.libraries.warnings()).map(Entry::Warning)
    }

    fn sample(&mut self, sample: &Sample) {
        let Self { builder, libraries, kernel, stack, .. } = self;
        let process = self.tasks.process(sample.task.pid);
        let logs_of = |pid| self.code_logs.iter().filter(move |log| log.0 == pid).map(|log| &*log.1);
        // A daemon may fork, and make its JVM without an exec.
        if process.logged_as != process.pid && logs_of(process.pid).next().is_some() {
            process.logged_as = process.pid;
        }
        let jvm = self
            .jvms
            .entry(process.logged_as)
            .or_insert_with(|| Jvm::read(logs_of(process.logged_as), &mut |warning| _ = self.warnings.insert(warning)));
        libraries.began = libraries.began.or(sample.time);
        stack.clear();
        match &sample.position {
            Position::Stack { kernel: chain, user } => {
                kernel.push_chain(chain, builder, stack);
                let is_whole = user.as_ref().is_some_and(|user| {
                    let moment = Moment::of(user, sample.time.unwrap_or(0), process, jvm);
                    let (places, is_whole) = walk(moment, &user.registers, libraries);
                    stack.extend(places.into_iter().map(|place| place.location(jvm, libraries, builder)));
                    is_whole
                });
                if !is_whole {
                    stack.push(builder.marker(INCOMPLETE));
                }
                stack.reverse();
            }
            &Position::Generated(address) => stack.push(
                match sample.time.map_or_else(|| jvm.code.longest_at(address), |time| jvm.code.at(address, time)) {
                    Some(site) => jvm.code.location(site, builder),
                    None => builder.marker(UNKNOWN),
                },
            ),
            Position::File(file, offset) => {
                let library = libraries.open(file, None, process.pid, &jvm.library_copies);
                let library = libraries.get(library);
                stack.push(library.location(library.address_of(*offset), builder));
            }
            &Position::Kernel(offset) => stack.push(kernel.location_at_offset(offset, builder)),
        }
        let thread = self.tasks.thread_id(sample, &jvm.thread_names, builder);
        builder.sample(thread, stack, sample.time, sample.amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::{Amount, Profile};
    use crate::sampler::event::Task;
    use crate::testing::{Log, LogFolder, names};

    #[test]
    fn addresses_are_named_from_their_own_process_s_log_even_if_their_parent_s_is_damaged() {
        let sound = Log::opened(1).inlining(1, 0x1100, "Hot").0;
        let logs = LogFolder::of(&[b"not a code log at all", &sound]);
        let mut symbolizer = Symbolizer::new([6, 7].into_iter().zip(logs.paths.clone()).collect());
        let mut profile = Profile::default();
        let fork = Event::Fork { child: Task { pid: 7, tid: 7 }, parent: Task { pid: 6, tid: 6 } };
        symbolizer.handle(Event::Name { task: Task { pid: 6, tid: 6 }, name: "daemon".into() }).for_each(drop);
        symbolizer.handle(fork).for_each(drop);
        for (pid, address) in [(6, 0x1108), (7, 0x1107), (7, 0x1108), (7, 0x1110)] {
            let (task, amount) = (Task { pid, tid: pid }, Amount { samples: 1, weight: 1 });
            let sample = Sample { task, time: None, amount, position: Position::Generated(address) };
            symbolizer.handle(Event::Sample(Box::new(sample))).for_each(|entry| profile.add(entry).unwrap());
        }
        symbolizer.finish().for_each(|entry| profile.add(entry).unwrap());
        let stacks = profile.samples.iter().map(|sample| names(&profile, profile.stacks.locations(sample.stack)));
        assert_eq!(
            stacks.collect::<Vec<_>>(),
            ["[unknown]", "demo.Hot.outer", "demo.Hot.mix;demo.Hot.outer", "[unknown]"]
        );
        assert!(matches!(&profile.warnings[..], [only] if only.contains("is damaged")), "{:?}", profile.warnings);
    }
}
