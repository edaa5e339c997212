//! Joins chunks into one profile, in which whatever they share has one number, and names have no random parts.

use crate::builder::Builder;
use crate::chunk::RecordedEvent;
use crate::generated_names::{stable_function, stable_java_name, stable_method};
use crate::model::*;
use crate::tables::Profile;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Merger {
    /// While `builder` is `None`, it is the first chunk as it came. Most recordings have no other.
    profile: Option<Profile>,
    builder: Option<Builder>,
    /// Two builds of a library differ only in their build ids.
    codes: FxHashMap<(Code, Option<Vec<u8>>), CodeId>,
    locations: FxHashMap<Location, LocationId>,
    other_events: Vec<RecordedEvent>,
}

impl Merger {
    /// The error names what is wrong with the chunk.
    pub fn add(&mut self, mut chunk: Profile) -> Result<(), &'static str> {
        let labels = chunk.markers.iter_mut().flat_map(|marker| &mut marker.labels);
        labels.filter(|label| label.key == "method").for_each(|label| label.value = stable_method(&label.value));
        match self.profile.take() {
            None if chunk.functions.iter().all(|it| stable_function(it) == *it) => self.profile = Some(chunk),
            None => self.profile = Some(self.absorb(Profile::default(), chunk)?),
            Some(first) if self.builder.is_none() => {
                let whole = self.absorb(Profile::default(), first)?;
                self.profile = Some(self.absorb(whole, chunk)?);
            }
            Some(whole) => self.profile = Some(self.absorb(whole, chunk)?),
        }
        Ok(())
    }

    /// For a chunk that lacks the event that is read.
    pub fn add_events(&mut self, events: Vec<RecordedEvent>) {
        let new = Vec::from_iter(events.into_iter().filter(|event| !self.other_events.contains(event)));
        self.other_events.extend(new);
    }

    /// Drops the censuses of the processes whose last one is so many nanoseconds older than the newest.
    pub fn forget_ended_processes(&mut self, lifetime: u64) {
        let Some(profile) = &mut self.profile else { return };
        let newest = profile.censuses.last().map_or(0, |census| census.time);
        let recent = profile.last_censuses().filter(|census| newest.saturating_sub(census.time) <= lifetime);
        let running = FxHashSet::from_iter(recent.map(|census| census.pid));
        profile.censuses.retain(|census| running.contains(&census.pid));
    }

    pub fn finish(self) -> Result<Profile, &'static str> {
        let mut profile = self.profile.unwrap_or_default();
        profile.add_events(self.other_events);
        profile.add_samples_of_last_censuses().map(|()| profile)
    }

    fn absorb(&mut self, mut whole: Profile, chunk: Profile) -> Result<Profile, &'static str> {
        let builder = self.builder.get_or_insert_default();
        let used = Used::of(&chunk);
        let threads = renumbered(&chunk.threads, &used.threads, |id, it| {
            builder.thread_known_as(it.clone(), chunk.kernel_name(id).into())
        });
        let functions = renumbered(&chunk.functions, &used.functions, |id, it| {
            builder.function(stable_function(it), || chunk.java_names.get(&id).map(stable_java_name))
        });
        let lines = renumbered(&chunk.lines, &used.lines, |_, it| {
            builder.line(functions[it.function as usize], &it.file, it.number)
        });
        let frame = |frame: &Frame| Frame {
            function: functions[frame.function as usize],
            line: frame.line.and_then(|line| lines[line as usize]),
            ..*frame
        };
        let codes = renumbered(&chunk.codes, &used.codes, |id, code| {
            let key = (code.clone(), chunk.build_ids.get(&id).cloned());
            *self.codes.entry(key).or_insert_with(|| builder.code(code.clone()))
        });
        let locations = renumbered(&chunk.locations, &used.locations, |_, Location { code, address, frames }| {
            let (code, frames) = (code.map(|code| codes[code as usize]), frames.iter().map(frame).collect());
            let location = Location { code, address: *address, frames };
            *self.locations.entry(location.clone()).or_insert_with(|| builder.add_location(location))
        });
        let is_used = |code: CodeId| used.codes[code as usize];
        for CodeDetails { code, scopes, stretches, targets } in
            chunk.code_details.values().filter(|it| is_used(it.code))
        {
            // A call's target may have been unloaded since an earlier chunk named it.
            if whole.code_details.get(&codes[*code as usize]).is_some_and(|known| known.targets.len() >= targets.len())
            {
                continue;
            }
            builder.push(Entry::CodeDetails(CodeDetails {
                code: codes[*code as usize],
                scopes: scopes.iter().map(|(scope, outer)| (frame(scope), *outer)).collect(),
                stretches: stretches.clone(),
                targets: targets.iter().map(|(address, target)| (*address, frame(target))).collect(),
            }));
        }
        for (&function, &size) in
            chunk.bytecode_sizes.iter().filter(|(function, _)| used.functions[**function as usize])
        {
            builder.push(Entry::BytecodeSize { function: functions[function as usize], size });
        }
        for (&code, id) in chunk.build_ids.iter().filter(|(code, _)| is_used(**code)) {
            builder.push(Entry::BuildId { code: codes[code as usize], id: id.clone() });
        }
        for &code in chunk.lines_only_at_safepoints.iter().filter(|code| is_used(**code)) {
            builder.push(Entry::LinesOnlyAtSafepoints(codes[code as usize]));
        }
        builder.drain().try_for_each(|entry| whole.add(entry))?;

        let mut stacks = vec![None; chunk.stacks.len()];
        let mut stack_of = |id: StackId, builder: &mut Builder| {
            *stacks[id as usize].get_or_insert_with(|| {
                let mut stack: Vec<_> = chunk.stacks.locations(id).map(|id| locations[id as usize]).collect();
                stack.reverse();
                builder.stack(&stack)
            })
        };
        for sample in &chunk.samples {
            let (stack, labels) = (stack_of(sample.stack, builder), builder.labels(chunk.labels(sample)));
            builder.push(Entry::Sample(Sample { thread: threads[sample.thread as usize], stack, labels, ..*sample }));
            builder.drain().try_for_each(|entry| whole.add(entry))?;
        }
        for mut census in chunk.censuses.iter().cloned() {
            for object in &mut census.objects {
                (object.thread, object.stack) = (threads[object.thread as usize], stack_of(object.stack, builder));
            }
            builder.push(Entry::Census(census));
            builder.drain().try_for_each(|entry| whole.add(entry))?;
        }
        whole.add_figures_of(chunk);
        Ok(whole)
    }
}

/// Which of a chunk's parts its samples lead to. The others are of other events, or have been thinned away.
struct Used {
    threads: Vec<bool>,
    locations: Vec<bool>,
    codes: Vec<bool>,
    functions: Vec<bool>,
    lines: Vec<bool>,
}

impl Used {
    fn of(chunk: &Profile) -> Self {
        let [mut stacks, mut locations, mut codes, mut functions, mut lines] =
            [chunk.stacks.len(), chunk.locations.len(), chunk.codes.len(), chunk.functions.len(), chunk.lines.len()]
                .map(|count| vec![false; count]);
        // A process is known by its threads, and can have findings without a sample of this event.
        let mut processes = FxHashSet::default();
        let mut threads = Vec::from_iter(chunk.threads.iter().map(|thread| processes.insert(thread.pid)));
        let objects = chunk.censuses.iter().flat_map(|census| &census.objects).map(|it| (it.thread, it.stack));
        for (thread, stack) in chunk.samples.iter().map(|it| (it.thread, it.stack)).chain(objects) {
            threads[thread as usize] = true;
            if !std::mem::replace(&mut stacks[stack as usize], true) {
                chunk.stacks.locations(stack).for_each(|id| locations[id as usize] = true);
            }
        }
        let sampled = || chunk.locations.iter().zip(&locations).filter(|(_, is_used)| **is_used).map(|it| it.0);
        sampled().filter_map(|location| location.code).for_each(|code| codes[code as usize] = true);
        let details = chunk.code_details.values().filter(|details| codes[details.code as usize]);
        let listed = details.flat_map(|it| it.scopes.iter().map(|it| &it.0).chain(it.targets.iter().map(|it| &it.1)));
        for frame in sampled().flat_map(|location| &location.frames).chain(listed) {
            functions[frame.function as usize] = true;
            if let Some(line) = frame.line {
                (lines[line as usize], functions[chunk.lines[line as usize].function as usize]) = (true, true);
            }
        }
        Self { threads, locations, codes, functions, lines }
    }
}

/// The new numbers of the parts that are used. Nothing looks at the others'.
fn renumbered<T, N: Default>(parts: &[T], used: &[bool], mut add: impl FnMut(u32, &T) -> N) -> Vec<N> {
    (0..)
        .zip(parts)
        .zip(used)
        .map(|((id, part), &is_used)| if is_used { add(id, part) } else { N::default() })
        .collect()
}
