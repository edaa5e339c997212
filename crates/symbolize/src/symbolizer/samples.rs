//! Names one sample: its stack, its thread and its labels.

use super::Symbolizer;
use crate::event::{Allocation, Holder, Position, Sample, Task};
use crate::jvm::java_names::{lock_class, type_name};
use crate::live_objects::AllocationSite;
use crate::waits::ThreadStack;
use crate::walk::frame_pointers::Chain;
use crate::walk::frames::SampleContext;
use crate::walk::place::{Place, Walk};
use crate::walk::walk;
use profile::{Entry, HOLDER_NOT_SAMPLED, INCOMPLETE, Label, NOT_SAMPLED, Thread, UNKNOWN, VIRTUAL_THREADS};

impl Symbolizer {
    /// `now` is `None` at the thread's end.
    pub(super) fn add_early_samples(&mut self, task: Task, now: Option<u64>) {
        for (event, early) in self.recent.get_mut(&task).map(|(_, last)| last.take_early(now)).unwrap_or_default() {
            self.builder.event = event;
            self.sample(early);
        }
    }

    pub(super) fn sample(&mut self, sample: Sample) {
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
                    last.set_running(walked, time, &sample.held_locks);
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
