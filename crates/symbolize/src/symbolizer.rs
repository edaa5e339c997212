//! Follows a sampler's events, and makes a profile's entries of them.

use crate::event::{Allocation, Event, Holder, Position, Sample, Task};
use crate::jvm::LogFile;
use crate::jvm::java_names::{lock_class, type_name};
use crate::jvms::Jvms;
use crate::live_objects::{AllocationSite, LiveObjects};
use crate::native::kernel::Kernel;
use crate::native::libraries::Libraries;
use crate::tasks::Tasks;
use crate::waits::{LastStacks, ThreadStack};
use crate::walk::frame_pointers::Chain;
use crate::walk::frames::SampleContext;
use crate::walk::outer_frames::OuterFrames;
use crate::walk::place::{Place, Walk};
use crate::walk::walk;
use profile::{
    Builder, ChunkHeader, Entry, EventId, EventType, HOLDER_NOT_SAMPLED, INCOMPLETE, Label, NOT_SAMPLED, Thread,
    UNKNOWN, VIRTUAL_THREADS,
};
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

    /// The entries from now on refer to none of the earlier ones.
    pub fn begin_chunk(&mut self, header: ChunkHeader) {
        self.store_censuses(|_| true);
        self.builder.begin_chunk(header);
        self.tasks.forget_thread_numbers();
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
        self.store_censuses(|_| true);
        self.jvms.push_last_markers(None, &mut self.builder);
        self.libraries.warnings(is_import).for_each(|warning| self.builder.push(Entry::Warning(warning)));
        for (event, entry) in last {
            self.builder.event = event;
            self.builder.push(entry);
        }
        self.builder.drain()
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

    /// `now` is `None` at the thread's end.
    fn add_early_samples(&mut self, task: Task, now: Option<u64>) {
        for (event, early) in self.recent.get_mut(&task).map(|(_, last)| last.take_early(now)).unwrap_or_default() {
            self.builder.event = event;
            self.sample(early);
        }
    }

    fn sample(&mut self, sample: Sample) {
        let Self { builder, libraries, kernel, jvms, .. } = self;
        let (outer_frames, last) = self.recent.entry(sample.task).or_default();
        let Some(sample) = last.hold_if_early(builder.event, sample) else { return };
        let process = self.tasks.process(sample.task.pid);
        // A daemon may fork, and make its JVM without an exec.
        if process.logged_as != process.pid && jvms.has_log(process.pid) {
            process.logged_as = process.pid;
        }
        let keeps_frame_pointers = jvms.with_frame_pointers.contains(&process.logged_as);
        if let Some(time) = sample.time {
            jvms.push_markers_until(process.logged_as, time, builder);
        }
        let (jvm, time) = (jvms.history(process.logged_as, builder), sample.time.unwrap_or(0));
        libraries.began = libraries.began.or(sample.time);

        let walked = sample.position.snapshot().map(|user| {
            let anchor = if let Position::Waiting { java: Some(java), .. } = sample.position {
                Some(java.last_frame)
            } else {
                None
            };
            let context = SampleContext::of(user, time, process, jvm);
            let (places, is_whole) = walk(context, &user.registers, anchor, libraries, outer_frames);
            self.broken_walks += u64::from(!is_whole);
            Walk { places, is_whole }
        });
        // Innermost first, until it is turned round.
        let (mut stack, mut state, mut running_in) = (Vec::with_capacity(64), None, [None; 2]);
        // A `stand_in` is the name of a thread that the kernel does not have.
        let (mut allocated_at, mut thread_count, mut stand_in) = (None, None, None);
        match (&sample.position, walked) {
            (Position::Stack { kernel: chain, .. }, Some(walked)) => {
                kernel.push_chain(chain, builder, &mut stack);
                walked.push_locations(jvm, libraries, builder, &mut stack);
                running_in = walked.innermost_and_java_caller(jvm);
                if self.wall == Some(builder.event) {
                    last.set_running(walked, &sample.held_locks);
                }
            }
            (Position::Stack { kernel: chain, .. }, None) => {
                kernel.push_chain(chain, builder, &mut stack);
                self.broken_walks += 1;
                // A kernel's own thread has nothing above its chain.
                stack.extend((stack.len() <= 1 || !process.is_empty()).then(|| builder.placeholder(INCOMPLETE)));
            }
            (Position::Chain { kernel: chain, user }, _) => {
                kernel.push_chain(chain, builder, &mut stack);
                let is_whole =
                    Chain { process, jvm, libraries, builder, time, keeps_frame_pointers }.follow(user, &mut stack);
                stack.extend((!is_whole).then(|| builder.placeholder(INCOMPLETE)));
            }
            (Position::Waiting { .. } | Position::StillWaiting { .. } | Position::Runnable { .. }, walked) => {
                state = last.locate_wait(&sample, walked, jvm, libraries, builder, &mut stack);
                if state.is_none() {
                    return builder.push(Entry::Lost(sample.amount.samples));
                }
            }
            (Position::Parked { frames, threads, lock }, _) => {
                let walk = SampleContext::of_parked(frames, time, process, jvm).parked_frames();
                let parked = ThreadStack::parked(walk, frames.state, lock.clone(), jvm, libraries, builder);
                parked.push_locations(jvm, libraries, builder, &mut stack);
                (state, thread_count, stand_in) = (parked.state, Some(*threads), Some(VIRTUAL_THREADS));
            }
            (Position::Holding { lock, class, waiters, holder }, _) => {
                let found = match holder {
                    Holder::Waiting | Holder::Running => {
                        last.holding(*lock, matches!(holder, Holder::Waiting)).ok_or(HOLDER_NOT_SAMPLED)
                    }
                    Holder::Unmounted(frames) => {
                        stand_in = Some(VIRTUAL_THREADS);
                        let walk = SampleContext::of_parked(frames, time, process, jvm).parked_frames();
                        Ok(ThreadStack::parked(walk, frames.state, None, jvm, libraries, builder))
                    }
                    &Holder::Missing(reason) => Err(*stand_in.insert(reason)),
                };
                match &found {
                    Ok(holder) => holder.push_locations(jvm, libraries, builder, &mut stack),
                    Err(reason) => stack.push(builder.placeholder(reason)),
                }
                stack.push(builder.lock(&lock_class(class)));
                (state, thread_count) = (found.ok().and_then(|holder| holder.state), Some(*waiters));
            }
            (Position::Allocating { allocation, .. }, walked) => {
                let (class, mut walk) = (allocation.class.as_deref().map(type_name), walked.unwrap_or_default());
                walk.trim_to_allocating_code(class.is_some(), jvm, libraries);
                running_in = walk.innermost_and_java_caller(jvm);
                let (_, site) = allocated_at.insert((allocation, AllocationSite { class, walk }));
                site.push_locations(jvm, libraries, builder, &mut stack);
            }
            (Position::NotSampled, _) => stack.push(builder.placeholder(NOT_SAMPLED)),
            (&Position::Generated(address), _) => {
                let site = sample.time.map_or_else(|| jvm.code.longest_at(address), |time| jvm.code.at(address, time));
                let place = running_in[0].insert(site.map_or(Place::Placeholder(UNKNOWN), Place::Generated));
                stack.push(place.location(jvm, libraries, builder));
            }
            (Position::File(file, offset), _) => {
                let library = libraries.open(file, None, process.pid, &jvm.library_copies);
                let library = libraries.get(library);
                stack.push(library.location(library.address_of(*offset), builder));
            }
            (&Position::Kernel(offset), _) => stack.push(kernel.location_at_offset(offset, builder)),
        }
        stack.reverse();
        stack.extend(state.map(|kind| builder.state(kind)));
        for place in running_in {
            let Some(Place::Generated(site)) = place else { continue };
            jvm.code.count_samples(site, sample.amount.samples, builder, &mut |address, builder| {
                libraries.function_at(process.mapping_at(address)?, address, builder)
            });
        }
        libraries.new_jdks.drain(..).for_each(|jdk| builder.push(Entry::Jdk(jdk)));
        let thread = match stand_in {
            Some(name) => builder.thread(Thread { pid: sample.task.pid, tid: 0, name: name.into() }),
            None => self.tasks.thread_id(&sample, &jvm.thread_names, builder),
        };
        let size = allocated_at.as_ref().map(|(allocation, _)| Label::new(Label::BYTES, allocation.size));
        if let Some((&Allocation { size, tracked_as: Some((event, id)), .. }, site)) = allocated_at {
            let (objects, thread) = (self.live.entry((sample.task.pid, event)), builder.thread_and_kernel_name(thread));
            objects.or_default().add(id, thread, site, time, size, sample.amount.weight);
            // The event that counts every allocation is not being recorded.
            if event == builder.event {
                return;
            }
        }
        let labels = [(Label::STATE, state.map(|kind| kind.name())), (Label::SAMPLER, sample.other_sampler)];
        let labels = labels.into_iter().filter_map(|(key, value)| Some(Label::new(key, value?))).chain(size);
        let labels =
            labels.chain(thread_count.filter(|&count| count > 1).map(|count| Label::new(Label::THREADS, count)));
        let (stack, labels) = (builder.stack(&stack), builder.labels(&Vec::from_iter(labels)));
        builder.push(Entry::Sample(profile::Sample {
            thread,
            stack,
            time: sample.time,
            amount: sample.amount,
            labels,
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
