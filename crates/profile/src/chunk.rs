//! A recording is one or more chunks. Each is whole by itself: it has its own date and tables, numbered from 0.

use crate::builder::Builder;
use crate::generated_names::{stable_function, stable_java_name, stable_method};
use crate::model::*;
use crate::tables::Profile;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// What a chunk begins with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkHeader {
    /// When it was begun, if that is known.
    pub date: Option<Date>,
    /// In the order of their numbers.
    pub events: Vec<RecordedEvent>,
}

/// One moment on two clocks, which dates every sample near it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Date {
    /// On the samples' clock.
    pub time: u64,
    pub nanoseconds_since_1970: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedEvent {
    /// As `--event` takes it.
    pub name: String,
    /// The sampler's name.
    pub profiler: String,
    /// As [`Origin::frequency`].
    pub frequency: u32,
}

impl Date {
    pub fn system_time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.nanoseconds_since_1970)
    }
}

/// Joins chunks into one profile, in which whatever they share has one number, and names have no random parts.
#[derive(Default)]
pub struct Merger {
    /// While `builder` is `None`, it is the first chunk as it came. Most recordings have no other.
    profile: Option<Profile>,
    builder: Option<Builder>,
    /// Two builds of a library differ only in their build ids.
    codes: FxHashMap<(Code, Option<Vec<u8>>), CodeId>,
    locations: FxHashMap<Location, LocationId>,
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

    pub fn finish(self) -> Result<Profile, &'static str> {
        let mut profile = self.profile.unwrap_or_default();
        profile.add_samples_of_last_censuses().map(|()| profile)
    }

    fn absorb(&mut self, mut whole: Profile, chunk: Profile) -> Result<Profile, &'static str> {
        let builder = self.builder.get_or_insert_default();
        let threads = (0..).zip(&chunk.threads);
        let threads: Vec<_> =
            threads.map(|(id, it)| builder.thread_known_as(it.clone(), chunk.kernel_name(id).into())).collect();
        let functions = (0..).zip(&chunk.functions);
        let functions: Vec<_> = functions
            .map(|(id, it)| builder.function(stable_function(it), || chunk.java_names.get(&id).map(stable_java_name)))
            .collect();
        let lines: Vec<_> =
            chunk.lines.iter().map(|it| builder.line(functions[it.function as usize], &it.file, it.number)).collect();
        let frame = |frame: &Frame| Frame {
            function: functions[frame.function as usize],
            line: frame.line.and_then(|line| lines[line as usize]),
            ..*frame
        };
        let codes = (0..).zip(&chunk.codes).map(|(id, code)| {
            let key = (code.clone(), chunk.build_ids.get(&id).cloned());
            *self.codes.entry(key).or_insert_with(|| builder.code(code.clone()))
        });
        let codes: Vec<_> = codes.collect();
        let locations = chunk.locations.iter().map(|Location { code, address, frames }| {
            let (code, frames) = (code.map(|code| codes[code as usize]), frames.iter().map(frame).collect());
            let location = Location { code, address: *address, frames };
            *self.locations.entry(location.clone()).or_insert_with(|| builder.add_location(location))
        });
        let locations: Vec<_> = locations.collect();
        for CodeDetails { code, scopes, stretches, targets } in chunk.code_details.values() {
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
        for (&function, &size) in &chunk.bytecode_sizes {
            builder.push(Entry::BytecodeSize { function: functions[function as usize], size });
        }
        for (&code, id) in &chunk.build_ids {
            builder.push(Entry::BuildId { code: codes[code as usize], id: id.clone() });
        }
        chunk
            .lines_only_at_safepoints
            .iter()
            .for_each(|&code| builder.push(Entry::LinesOnlyAtSafepoints(codes[code as usize])));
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
