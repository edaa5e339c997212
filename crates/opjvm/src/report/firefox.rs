//! A profile for the Firefox Profiler, with a track for each thread.

use super::calendar::Calendar;
use super::caveats::titled;
use super::format::{Format, Notes, Writer};
use super::labels::command;
use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameHandle, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp, WeightType,
};
use profile::{FunctionId, Kind, Sample, Selection, StackId, Thread};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "firefox",
    help: "A profile for profiler.firefox.com, in DIR/firefox.json",
    suffixes: &["firefox.json"],
    file: Some(("firefox.json", "load it at https://profiler.firefox.com")),
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(|report, out| write_within(&report.selection, MAX_BYTES, out)),
};

/// The format holds every sample and every node of each thread's call tree in memory. This is roughly the most that
/// they may take, and the sizes below are what each takes.
const MAX_BYTES: u64 = 160 << 20;
const SAMPLE_SIZE: u64 = 50;
const NODE_SIZE: u64 = 90;
const FRAME_SIZE: u64 = 500;
const STACK_SIZE: u64 = 70;
const VISIBLE_THREADS: usize = 10;
/// In nanoseconds. Samples of bytes have no interval, but the format draws each as wide as one.
const INTERVAL_OF_BYTES: u64 = 1_000_000;
/// A weight has 31 bits, so a larger one is written as several samples: up to so many, which hold 1 TiB.
const MAX_PIECES: usize = 512;

/// If the samples do not all fit, only one in each `stride` is kept, with that weight.
pub(super) fn write_within(selection: &Selection, max_bytes: u64, out: &mut dyn Write) -> io::Result<Notes> {
    let mut stride = 1;
    let profile = loop {
        let (mut builder, mut resampler, mut taken) = (Builder::new(selection, stride), selection.resampler(), 0);
        for sample in selection.samples_in_steps(builder.interval.saturating_mul(stride)) {
            if builder.size > max_bytes {
                break;
            }
            builder.add(&sample, resampler.samples(sample.amount.weight));
            taken += sample.amount.samples;
        }
        if taken == selection.total.samples {
            break builder.finish();
        }
        stride = stride.saturating_mul(selection.total.samples.div_ceil(taken.max(1)));
    };
    // serde_json writes a few bytes at a time, which is slow through a trait object.
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer(&mut out, &profile)?;
    writeln!(out).and_then(|()| out.flush())?;
    Ok(Notes::from_iter((stride > 1).then(|| {
        format!(
            "the profile is large, so it has one sample in {stride}, each with weight {}; \
             --thread or --filter can make room for all",
            selection.count_of_stride(stride)
        )
    })))
}

struct Builder<'a> {
    source: &'a profile::Profile,
    profile: Profile,
    /// The nanoseconds that one sample stands for.
    interval: u64,
    /// Each weight is a multiple of it.
    stride: u64,
    size: u64,
    categories: [CategoryHandle; Kind::ALL.len()],
    processes: FxHashMap<u32, ProcessHandle>,
    tracks: FxHashMap<&'a Thread, Track>,
}

struct Track {
    handle: ThreadHandle,
    samples: u64,
    frames: FxHashMap<(FunctionId, Kind), FrameHandle>,
    stacks: FxHashMap<StackId, Option<StackHandle>>,
    /// Handles rise, so a greater one is a new node.
    newest: Option<StackHandle>,
}

impl<'a> Builder<'a> {
    fn new(selection: &Selection<'a>, stride: u64) -> Self {
        let source = selection.profile;
        let period = 1_000_000_000 / u64::from(source.origin.frequency.max(1));
        let interval = if source.weighs_bytes() { INTERVAL_OF_BYTES } else { period };
        let title = titled(&command(source, 100), selection);
        // The samples keep their own clock, so this is the date at which that was 0.
        let start = ReferenceTimestamp::from_millis_since_unix_epoch(Calendar::of(source).date(0) as f64 / 1e6);
        let mut profile = Profile::new(&title, start, SamplingInterval::from_nanos(interval));
        profile.set_symbolicated(true);
        let categories = Kind::ALL.map(|kind| profile.add_category(kind.name(), colour(kind)));
        let (processes, tracks) = Default::default();
        Self {
            source,
            profile,
            interval,
            stride: selection.count_of_stride(stride),
            size: 0,
            categories,
            processes,
            tracks,
        }
    }

    fn add(&mut self, sample: &Sample, count: u64) {
        let (source, profile) = (self.source, &mut self.profile);
        let thread = &source.threads[sample.thread as usize];
        let track = self.tracks.entry(thread).or_insert_with(|| {
            // Objects that are still held come in any order.
            let start = source.times.as_ref().filter(|_| source.is_of_held_bytes()).map(|times| *times.start());
            let start = Timestamp::from_nanos_since_reference(start.or(sample.time).unwrap_or(0));
            let process = self.processes.entry(thread.pid);
            let process = *process.or_insert_with(|| profile.add_process(&command(source, 100), thread.pid, start));
            let handle = profile.add_thread(process, thread.tid, start, thread.pid == thread.tid);
            profile.set_thread_name(handle, &thread.name);
            if source.weighs_bytes() {
                profile.set_thread_samples_weight_type(handle, WeightType::Bytes);
            }
            Track { handle, samples: 0, frames: FxHashMap::default(), stacks: FxHashMap::default(), newest: None }
        });
        // Samples without a time are laid end to end.
        let time = sample.time.unwrap_or(track.samples.saturating_mul(self.interval));
        let before = track.samples;
        track.samples += count;
        let weight = (track.samples / self.stride - before / self.stride) * self.stride;
        if weight == 0 {
            return;
        }

        let stack = *track.stacks.entry(sample.stack).or_insert_with(|| {
            self.size += STACK_SIZE;
            let frames: Vec<_> = source.frames(sample.stack).collect();
            frames.into_iter().rev().fold(None, |caller, frame| {
                let handle = *track.frames.entry((frame.function, frame.kind)).or_insert_with(|| {
                    self.size += FRAME_SIZE;
                    let function = source.function(frame.function);
                    let label =
                        Frame::Label(profile.intern_string(&format!("{}{}", function.name, function.parameters)));
                    let category_pair = self.categories[frame.kind as usize].into();
                    profile.intern_frame(
                        track.handle,
                        FrameInfo { frame: label, category_pair, flags: FrameFlags::empty() },
                    )
                });
                let node = Some(profile.intern_stack(track.handle, caller, handle));
                if node > track.newest {
                    track.newest = node;
                    self.size += NODE_SIZE;
                }
                node
            })
        });
        let uses_cpu = source.is_running(sample.stack) && !source.weighs_bytes() && !source.is_of_holders();
        for written in (0..weight).step_by(i32::MAX as usize).take(MAX_PIECES) {
            let piece = (weight - written).min(i32::MAX as u64);
            let cpu = CpuDelta::from_nanos(if uses_cpu { piece.saturating_mul(self.interval) } else { 0 });
            profile.add_sample(track.handle, Timestamp::from_nanos_since_reference(time), stack, cpu, piece as i32);
            self.size += SAMPLE_SIZE;
        }
    }

    /// Has the profile open on its busiest threads.
    fn finish(mut self) -> Profile {
        let mut tracks: Vec<_> = self.tracks.values().collect();
        tracks.sort_by_key(|track| (std::cmp::Reverse(track.samples), track.handle));
        tracks.iter().take(VISIBLE_THREADS).for_each(|track| self.profile.add_initial_visible_thread(track.handle));
        tracks.iter().take(1).for_each(|track| self.profile.add_initial_selected_thread(track.handle));
        self.profile
    }
}

/// The nearest of the few that the Firefox Profiler has.
fn colour(kind: Kind) -> CategoryColor {
    match kind {
        Kind::C2 | Kind::Jvmci | Kind::OtherJava => CategoryColor::Green,
        Kind::InlinedInC2 | Kind::InlinedInJvmci | Kind::InlinedInOther => CategoryColor::LightGreen,
        Kind::C1 | Kind::CpuWait => CategoryColor::Blue,
        Kind::InlinedInC1 | Kind::Class => CategoryColor::LightBlue,
        Kind::Interpreter | Kind::MonitorWait | Kind::LockWait | Kind::Lock => CategoryColor::Purple,
        Kind::Stub => CategoryColor::Brown,
        Kind::Jvm | Kind::JvmWait => CategoryColor::Yellow,
        Kind::Native | Kind::Paused => CategoryColor::Red,
        Kind::Kernel => CategoryColor::Orange,
        Kind::Unknown | Kind::Sleep => CategoryColor::Gray,
    }
}
