//! Follows a sampler's events, and makes a profile's entries of them.

mod samples;

use crate::event::{Event, Task};
use crate::jvm::LogFile;
use crate::jvms::Jvms;
use crate::live_objects::LiveObjects;
use crate::native::kernel::Kernel;
use crate::native::libraries::Libraries;
use crate::tasks::Tasks;
use crate::waits::LastStacks;
use crate::walk::outer_frames::OuterFrames;
use profile::{Builder, ChunkHeader, Entry, EventId, EventType};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use wire::os::libraries::LibraryWatch;
use wire::os::process::Process;

/// Native and kernel names come from this machine's files, so use it soon after the samples were taken.
#[derive(Default)]
pub struct Symbolizer {
    builder: Builder,
    jvms: Jvms,
    tasks: Tasks,
    libraries: Libraries,
    kernel: Kernel,
    /// What each thread's last samples have left for its next.
    recent: FxHashMap<Task, (OuterFrames, LastStacks)>,
    /// The recording's event that is by the wall clock. Only its samples say where a thread waited for a CPU.
    wall: Option<EventId>,
    /// By process and event.
    live: BTreeMap<(u32, EventId), LiveObjects>,
    /// So many copies of stacks have not led to their root.
    pub broken_walks: u64,
}

impl Symbolizer {
    /// Add it before the samples of its process.
    pub fn add_log(&mut self, pid: u32, log: LogFile) {
        self.end_live_objects(pid);
        self.jvms.add_log(pid, log);
        self.recent.retain(|task, _| task.pid != pid);
    }

    /// Says that a JVM's compiled methods keep frame pointers.
    pub fn trust_frame_pointers(&mut self, pid: u32) {
        self.jvms.with_frame_pointers.insert(pid);
    }

    /// Reads what the logs have gained.
    pub fn catch_up(&mut self) {
        self.jvms.catch_up(&mut self.builder);
    }

    /// Whether a JVM has made a virtual thread, as far as its log tells by now.
    pub fn has_virtual_threads(&mut self, pid: u32) -> bool {
        self.jvms.latest_history(pid, &mut self.builder).classes.has("java/lang/VirtualThread$VThreadContinuation")
    }

    /// Secures a living JVM's libraries. Call it often, and once more when the sampling has ended.
    pub fn keep_files(&mut self, process: &Process, watch: &mut LibraryWatch, is_last: bool) {
        self.libraries.kept_files.update(process, watch, is_last);
    }

    /// Ends the chunk with `last`, as [`Self::finish`] does. The entries from its header on refer to none of the earlier ones.
    pub fn begin_chunk(&mut self, last: Vec<(EventId, Entry)>, header: ChunkHeader) -> impl Iterator<Item = Entry> {
        self.end_chunk(last, false);
        self.builder.begin_chunk(header);
        self.tasks.forget_thread_numbers();
        self.builder.drain()
    }

    /// For an entry that comes of no event. It is returned with those of the next.
    pub fn push(&mut self, entry: Entry) {
        self.builder.push(entry);
    }

    /// Returns the entries that come of an event of the first or only sampler.
    pub fn handle(&mut self, event: Event) -> impl Iterator<Item = Entry> {
        self.handle_for(0, event)
    }

    /// The same for the sampler of the recording's event with this number.
    pub fn handle_for(&mut self, recorded: EventId, event: Event) -> impl Iterator<Item = Entry> {
        self.builder.event = recorded;
        match event {
            Event::Map { pid, .. } => self.forget_frames(pid),
            Event::Exec { pid } => self.recent.retain(|task, _| task.pid != pid),
            Event::Type(ref event) if event.name == EventType::WALL => self.wall = Some(recorded),
            Event::Fork { child, parent } if child.pid != parent.pid => self.forget_frames(child.pid),
            _ => {}
        }
        match event {
            Event::Type(event) => self.builder.push(Entry::Event(event)),
            Event::KernelBase { symbol, address } => self.kernel.expect_base(symbol, address),
            Event::Map { pid, mapping } => self.tasks.map(pid, mapping),
            Event::Time(time) => self.tasks.now = time,
            Event::Fork { child, parent } => self.tasks.fork(child, parent),
            Event::Exec { pid } => self.tasks.exec(pid),
            Event::Name { task, name } => self.tasks.rename(task, name),
            Event::Exit(task) => self.exit(task),
            Event::Sample(sample) => {
                let (task, time) = (sample.task, sample.time.unwrap_or(0));
                self.sample(*sample);
                self.add_early_samples(task, Some(time));
            }
            Event::Awaits { task, time, class } => self.recent.entry(task).or_default().1.set_awaited(time, class),
            Event::Census(census) => {
                let key = (census.pid, recorded);
                if self.live.entry(key).or_default().update(census) {
                    self.store_censuses(|it| it == key);
                }
            }
            Event::Heartbeat(time) => self.builder.push(Entry::Heartbeat(time)),
            Event::Lost(samples) => self.builder.push(Entry::Lost(samples)),
            Event::Warning(warning) => self.jvms.warnings.give_once(warning, &mut self.builder),
        }
        self.builder.drain()
    }

    /// Returns the last entries: those given, each with its event, and what could not be named. `is_import` changes some cures.
    pub fn finish(
        &mut self,
        last: impl IntoIterator<Item = (EventId, Entry)>,
        is_import: bool,
    ) -> impl Iterator<Item = Entry> {
        self.jvms.push_last_markers(None, &mut self.builder);
        self.end_chunk(last, is_import);
        self.builder.drain()
    }

    fn end_chunk(&mut self, last: impl IntoIterator<Item = (EventId, Entry)>, is_import: bool) {
        self.store_censuses(|_| true);
        self.libraries.warnings(is_import).for_each(|warning| self.builder.push(Entry::Warning(warning)));
        for (event, entry) in last {
            self.builder.event = event;
            self.builder.push(entry);
        }
    }

    /// `is_wanted` takes a process and an event.
    fn store_censuses(&mut self, is_wanted: impl Fn((u32, EventId)) -> bool) {
        let Self { live, jvms, libraries, builder, .. } = self;
        for (&(pid, event), objects) in live.iter_mut().filter(|(key, _)| is_wanted(**key)) {
            builder.event = event;
            objects.store(jvms.history(pid, builder), libraries, builder);
        }
    }

    /// Call it before the JVM's history is forgotten, which their stacks refer to.
    fn end_live_objects(&mut self, pid: u32) {
        self.store_censuses(|(process, _)| process == pid);
        self.live.retain(|&(process, _), _| process != pid);
    }

    fn forget_frames(&mut self, pid: u32) {
        let of_process = self.recent.iter_mut().filter(|(task, _)| task.pid == pid);
        of_process.for_each(|(_, (outer_frames, _))| *outer_frames = OuterFrames::default());
    }

    fn exit(&mut self, task: Task) {
        self.add_early_samples(task, None);
        self.recent.remove(&task);
        // A build's many JVMs must not add up in memory.
        if self.tasks.exit(task) {
            self.end_live_objects(task.pid);
            self.jvms.push_last_markers(Some(task.pid), &mut self.builder);
            self.jvms.forget(task.pid);
            self.recent.retain(|other, _| other.pid != task.pid);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Position, Sample};
    use crate::testing::{Log, LogFolder, names};
    use profile::{Amount, Profile};

    #[test]
    fn addresses_are_named_from_their_own_process_s_log_even_if_their_parent_s_is_damaged() {
        let sound = Log::opened(1).inlining(1, 0x1100, "Hot").0;
        let logs = LogFolder::of(&[b"not a code log at all", &sound]);
        let mut symbolizer = Symbolizer::default();
        [6, 7].into_iter().zip(&logs.paths).for_each(|(pid, path)| symbolizer.add_log(pid, path.as_path().into()));
        let mut profile = Profile::default();
        let fork = Event::Fork { child: Task { pid: 7, tid: 7 }, parent: Task { pid: 6, tid: 6 } };
        symbolizer.handle(Event::Name { task: Task { pid: 6, tid: 6 }, name: "daemon".into() }).for_each(drop);
        symbolizer.handle(fork).for_each(drop);
        for (pid, address) in [(6, 0x1108), (7, 0x1107), (7, 0x1108), (7, 0x1110)] {
            let (task, amount) = (Task { pid, tid: pid }, Amount { samples: 1, weight: 1 });
            let sample = Sample::new(task, None, amount, Position::Generated(address));
            symbolizer.handle(Event::Sample(Box::new(sample))).for_each(|entry| profile.add(entry).unwrap());
        }
        symbolizer.finish([], false).for_each(|entry| profile.add(entry).unwrap());
        let stacks = profile.samples.iter().map(|sample| names(&profile, profile.stacks.locations(sample.stack)));
        assert_eq!(
            stacks.collect::<Vec<_>>(),
            ["[unknown]", "demo.Hot.outer", "demo.Hot.mix;demo.Hot.outer", "[unknown]"]
        );
        assert!(matches!(&profile.warnings[..], [only] if only.contains("is damaged")), "{:?}", profile.warnings);
    }
}
