//! A profile for the Firefox Profiler, with a track for each thread.

use super::catalog::{Catalog, Place};
use super::category::Category;
use super::scan::{Input, Scan};
use super::words::head;
use crate::profile::Sample;
use anyhow::Result;
use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameHandle, FrameInfo, ProcessHandle, Profile, ReferenceTimestamp,
    SamplingInterval, StackHandle, ThreadHandle, Timestamp,
};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// The format holds every sample and every node of each thread's call tree, and so must memory. This is roughly the
/// most bytes that they may take, and the sizes below are what each takes.
pub const ROOM: u64 = 160 << 20;
const SAMPLE_SIZE: u64 = 50;
const NODE_SIZE: u64 = 90;
const FRAME_SIZE: u64 = 500;
const STACK_SIZE: u64 = 70;
const THREADS_SHOWN: usize = 10;

pub struct Firefox {
    pub scan: Scan,
    /// One sample in this many was kept, with this weight. It is 1 unless they would not all fit.
    pub stride: u64,
    profile: Profile,
}

impl Firefox {
    pub fn collect(input: &Input, room: u64) -> Result<Self> {
        let mut stride = 1;
        loop {
            let mut builder = Builder::new(input, stride);
            let mut taken = 0;
            let scan = input.scan(|catalog, sample| {
                if builder.size <= room {
                    builder.add(catalog, sample);
                    taken += sample.count;
                }
            })?;
            if taken == scan.kept {
                return Ok(Self { scan, stride, profile: builder.finish() });
            }
            stride = stride.saturating_mul(scan.kept.div_ceil(taken));
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        // serde_json writes a few bytes at a time, which is slow through a trait object.
        let mut out = io::BufWriter::new(out);
        serde_json::to_writer(&mut out, &self.profile)?;
        writeln!(out)?;
        out.flush()
    }
}

struct Builder {
    profile: Profile,
    process_name: String,
    /// Nanoseconds of CPU time that one sample stands for.
    interval: u64,
    stride: u64,
    size: u64,
    categories: [CategoryHandle; Category::ALL.len()],
    processes: FxHashMap<u32, ProcessHandle>,
    tracks: FxHashMap<u32, Track>,
}

struct Track {
    handle: ThreadHandle,
    samples: u64,
    frames: FxHashMap<(u32, Category), FrameHandle>,
    /// A stack that comes again costs one look-up, instead of two for each frame.
    stacks: FxHashMap<Box<[u32]>, Option<StackHandle>>,
    /// Handles rise, so a greater one is a new node.
    newest: Option<StackHandle>,
}

impl Builder {
    fn new(input: &Input, stride: u64) -> Self {
        let interval = 1_000_000_000 / u64::from(input.manifest.frequency.max(1));
        let process_name = head(&input.command(), 100);
        let start = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
        let mut profile = Profile::new(&process_name, start, SamplingInterval::from_nanos(interval));
        profile.set_symbolicated(true);
        let categories = Category::ALL.map(|category| profile.add_category(category.name(), category.firefox_colour()));
        let (processes, tracks) = Default::default();
        Self { profile, process_name, interval, stride, size: 0, categories, processes, tracks }
    }

    fn add(&mut self, catalog: &Catalog, sample: Sample) {
        let profile = &mut self.profile;
        let track = self.tracks.entry(sample.thread).or_insert_with(|| {
            let thread = &catalog.threads[sample.thread as usize];
            let start = Timestamp::from_nanos_since_reference(sample.time.unwrap_or(0));
            let process = self.processes.entry(thread.pid);
            let process = *process.or_insert_with(|| profile.add_process(&self.process_name, thread.pid, start));
            let handle = profile.add_thread(process, thread.tid, start, thread.pid == thread.tid);
            profile.set_thread_name(handle, &thread.name);
            Track { handle, samples: 0, frames: FxHashMap::default(), stacks: FxHashMap::default(), newest: None }
        });
        // Samples without a time are laid end to end.
        let time = sample.time.unwrap_or(track.samples.saturating_mul(self.interval));
        let before = track.samples;
        track.samples += sample.count;
        let weight = (track.samples / self.stride - before / self.stride) * self.stride;
        if weight == 0 {
            return;
        }

        let stack = track.stacks.get(sample.stack).copied().unwrap_or_else(|| {
            let mut node = None;
            for place in sample.stack.iter().map(|&frame| catalog.place(frame)) {
                let frame = *track.frames.entry((place.method, place.category)).or_insert_with(|| {
                    self.size += FRAME_SIZE;
                    let info = frame_info(profile, catalog, place, self.categories[place.category as usize]);
                    profile.intern_frame(track.handle, info)
                });
                node = Some(profile.intern_stack(track.handle, node, frame));
                if node > track.newest {
                    track.newest = node;
                    self.size += NODE_SIZE;
                }
            }
            self.size += STACK_SIZE + size_of_val(sample.stack) as u64;
            track.stacks.insert(sample.stack.into(), node);
            node
        });
        self.size += SAMPLE_SIZE;
        profile.add_sample(
            track.handle,
            Timestamp::from_nanos_since_reference(time),
            stack,
            CpuDelta::from_nanos(weight.saturating_mul(self.interval)),
            weight.try_into().unwrap_or(i32::MAX),
        );
    }

    /// Has the profile open on its busiest threads.
    fn finish(mut self) -> Profile {
        let mut tracks: Vec<_> = self.tracks.values().collect();
        tracks.sort_by_key(|track| (std::cmp::Reverse(track.samples), track.handle));
        tracks.iter().take(THREADS_SHOWN).for_each(|track| self.profile.add_initial_visible_thread(track.handle));
        tracks.iter().take(1).for_each(|track| self.profile.add_initial_selected_thread(track.handle));
        self.profile
    }
}

fn frame_info(profile: &mut Profile, catalog: &Catalog, place: Place, category: CategoryHandle) -> FrameInfo {
    let method = catalog.methods.get(place.method);
    let label = profile.intern_string(&format!("{}{}", method.name, method.parameters));
    FrameInfo { frame: Frame::Label(label), category_pair: category.into(), flags: FrameFlags::empty() }
}
