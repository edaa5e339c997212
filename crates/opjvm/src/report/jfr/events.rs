//! Samples and markers as JFR's events. Their fields are in the order of [`Type::fields`].

use super::bytes::Bytes;
use super::constants::{Constants, NO_DESCRIPTOR, jvm_name};
use super::pools::Pools;
use super::types::Type;
use crate::report::calendar::census_time;
use anyhow::{Result, ensure};
use profile::{Kind, Marker, Profile, Sample, Selection};
use std::ops::Range;

/// Mission Control reads a chunk into one array.
const MAX_BYTES: usize = 1 << 30;
/// What the JDK writes for a time that is not known.
const UNKNOWN_TIME: u64 = 1 << 63;
/// A wait of more virtual threads than this is written as this many longer ones.
const MAX_WAITERS: u64 = 16;

/// Times are in ticks, which are the nanoseconds of the samples' clock.
#[derive(Default)]
pub struct Events {
    pub records: Bytes,
    /// From the first start to the last end.
    pub times: Option<Range<u64>>,
    /// The record that is being made.
    fields: Bytes,
}

impl Events {
    /// `origin` is where samples without a time begin.
    pub fn add_samples(&mut self, of: Type, selection: &Selection, origin: u64, pools: &mut Pools) -> Result<()> {
        let profile = selection.profile;
        // async-profiler's converter takes this state, and no other, for CPU time.
        let on_cpu = pools.text(Type::ThreadState, "STATE_DEFAULT");
        let (mut constants, mut resampler) = (Constants::new(profile, pools), selection.resampler());
        let (period, mut next_time) = (1_000_000_000 / u64::from(profile.origin.frequency.max(1)), origin);
        for sample in selection.samples() {
            let (time, weight) = (sample.time.unwrap_or(origin), sample.amount.weight);
            let thread = constants.thread(sample.thread);
            match of {
                Type::ExecutionSample => {
                    let stack = constants.stack(sample.stack);
                    for _ in 0..resampler.samples(weight) {
                        // Samples without a time are laid end to end.
                        let time = sample.time.unwrap_or(next_time);
                        next_time = time.saturating_add(period);
                        self.add(of, time..time, &[thread, stack, on_cpu]);
                        self.check_size(constants.pools)?;
                    }
                }
                Type::WallClockSample => self.add_wall(profile, &sample, resampler.samples(weight), &mut constants),
                Type::AllocationSample => {
                    let [stack, class] = constants.stack_and_class(sample.stack);
                    self.add(of, time..time, &[thread, stack, class, weight]);
                }
                Type::LiveObject => {
                    let [stack, class] = constants.stack_and_class(sample.stack);
                    let counted = census_time(profile, profile.threads[sample.thread as usize].pid).unwrap_or(time);
                    self.add(of, counted..counted, &[thread, stack, class, weight, time]);
                }
                _ => self.add(of, time..time, &[thread, constants.stack(sample.stack), 0, weight]),
            }
            self.check_size(constants.pools)?;
        }
        Ok(())
    }

    /// A wait for a monitor or a lock is also written as the JDK's event for it, which Mission Control has pages for.
    fn add_wall(&mut self, profile: &Profile, sample: &Sample, count: u64, constants: &mut Constants) {
        let (span, thread) = (profile.span(sample).unwrap_or_default(), constants.thread(sample.thread));
        let (state, wait) = match profile.frames(sample.stack).next().map(|frame| frame.kind) {
            Some(Kind::MonitorWait) => ("STATE_BLOCKED_ON_MONITOR_ENTER", Some((Type::MonitorEnter, &[0, 0][..]))),
            Some(Kind::LockWait) => ("STATE_PARKED", Some((Type::ThreadPark, &[UNKNOWN_TIME, UNKNOWN_TIME, 0][..]))),
            Some(Kind::Sleep) => ("STATE_SLEEPING", None),
            _ => ("STATE_RUNNABLE", None),
        };
        if count > 0 {
            let (stack, state) = (constants.stack(sample.stack), constants.pools.text(Type::ThreadState, state));
            let fields = [thread, stack, state, count.min(i32::MAX as u64), span.end - span.start];
            self.add(Type::WallClockSample, span.clone(), &fields);
        }
        let Some((of, unknown_fields)) = wait else { return };
        let [stack, class] = constants.stack_and_class(sample.stack);
        let waiters = profile.thread_count(sample).min(MAX_WAITERS);
        let duration = sample.amount.weight / waiters;
        for _ in 0..waiters {
            self.add(of, span.clone(), &[&[duration, thread, stack, class], unknown_fields].concat());
        }
    }

    pub fn add_markers(&mut self, selection: &Selection, pools: &mut Pools) {
        let no_thread = 0;
        for (number, pause) in (0..).zip(selection.markers().filter(|marker| marker.kind == Marker::PAUSE)) {
            let fields = [pause.end - pause.start, no_thread, number];
            self.begin(Type::Pause, pause.start..pause.end).numbers(&fields).string("GC Pause");
            self.end();
        }
        for marker in selection.markers().filter(|marker| marker.kind == Marker::COMPILATION) {
            // The tier `java` is a native method's wrapper, which no compiler has made.
            let Some(tier) = marker.label("tier").filter(|&tier| tier != Kind::OtherJava.tier()) else { continue };
            let Some((class, name)) = marker.label("method").and_then(|it| it.rsplit_once('.')) else { continue };
            let (compiler, method) =
                (tier.trim_end_matches("-osr"), pools.method(&jvm_name(class), name, NO_DESCRIPTOR));
            let (duration, has_succeeded, is_osr) = (0, 1, u64::from(compiler != tier));
            let fields = [duration, no_thread, method, has_succeeded, is_osr, marker.number("bytes")];
            self.begin(Type::Compilation, marker.start..marker.end).numbers(&fields).string(compiler);
            self.end();
        }
    }

    /// `fields` are those after the start.
    fn add(&mut self, of: Type, time: Range<u64>, fields: &[u64]) {
        self.begin(of, time).numbers(fields);
        self.end();
    }

    fn begin(&mut self, of: Type, time: Range<u64>) -> &mut Bytes {
        let all = self.times.get_or_insert(time.clone());
        *all = all.start.min(time.start)..all.end.max(time.end);
        self.fields.0.clear();
        self.fields.numbers(&[of.id(), time.start])
    }

    fn end(&mut self) {
        self.records.size_of_record(self.fields.0.len()).append(&self.fields);
    }

    fn check_size(&self, pools: &Pools) -> Result<()> {
        ensure!(
            self.records.0.len() + pools.size <= MAX_BYTES,
            "the file would be over 1 GiB, too much for JFR's readers; narrow it with --event, --from and --to, or --java"
        );
        Ok(())
    }
}
