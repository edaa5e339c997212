//! Keeps each JVM's samples true to its CPU time, wherever the timer samples that or can.
//!
//! Under `auto`, the kernel has a JVM only while its samples are right, and then hands it over to the timer. The
//! kernel's events are inherited, and cannot be ended for one JVM. So they go on, and their samples of a thread are
//! dropped from the moment at which that has a timer. They still cover other programs, and threads that can have none.
//!
//! What the timer misses too, such as the starts and ends of threads, becomes a sample without a stack.

use super::coverage::{Coverage, Fault};
use super::jvm_ring::{NO_THREAD, Source};
use super::set::NumberedEvent;
use profile::Amount;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::fmt;
use symbolize::event::{Event, Position, Sample, Task};
use wire::format::samples::Ticks;
use wire::os::process::CpuTime;

/// Why a JVM is handed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// The kernel would leave out the time in system calls, so every JVM is the timer's from its start.
    SystemTime,
    TooManyEvents,
    Refused,
    VirtualThreads,
    Fault(Fault),
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::SystemTime => "the kernel sampler may not see its time in the kernel",
            Self::TooManyEvents => "the kernel sampler would need too much memory for so many threads and CPUs",
            Self::Refused => "the kernel refused to sample it",
            Self::VirtualThreads => "it runs virtual threads, whose outer frames the kernel sampler cannot see",
            Self::Fault(Fault::MissingSamples) => "the kernel's samples fell short of its CPU time",
            Self::Fault(Fault::CutOffStacks) => "the kernel's copies of its stacks were cut off",
        })
    }
}

pub struct CpuTimeKeeper {
    /// The timer, as it serves the event or would.
    pub timer: Source,
    /// The kernel has each JVM at first.
    pub is_standby: bool,
    /// Whether the event has samples of the time in the kernel.
    sees_kernel: bool,
    /// It holds for every JVM.
    pub standing_reason: Option<Reason>,
    /// All samples up to this time have been added.
    pub complete_until: u64,
    jvms: FxHashMap<u32, CheckedJvm>,
    /// The JVMs that the timer has taken over, unless that was the plan from the start.
    hand_overs: Vec<(u32, Reason)>,
}

struct CheckedJvm {
    coverage: Coverage,
    stage: Stage,
    has_left: bool,
}

/// Which sampler has a JVM.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Kernel,
    /// The timer has been ordered, and has had no sample yet. The agent may have refused it.
    Ordered(Reason),
    Timer,
}

impl CpuTimeKeeper {
    pub fn new(timer: Source, is_standby: bool, sees_kernel: bool, standing_reason: Option<Reason>) -> Self {
        let (jvms, hand_overs) = Default::default();
        Self { timer, is_standby, sees_kernel, standing_reason, complete_until: 0, jvms, hand_overs }
    }

    pub fn has_kernel_stopped(&self) -> bool {
        matches!(self.standing_reason, Some(Reason::TooManyEvents | Reason::Refused))
    }

    pub fn has_handed_all_over(&self) -> bool {
        !self.jvms.is_empty() && self.jvms.values().all(|jvm| jvm.stage == Stage::Timer)
    }

    pub fn add_jvm(&mut self, pid: u32) {
        let stage = if self.is_standby { Stage::Kernel } else { Stage::Timer };
        self.jvms.insert(pid, CheckedJvm { coverage: Coverage::new(self.interval()), stage, has_left: false });
    }

    /// It is accounted for once more.
    pub fn remove_jvm(&mut self, pid: u32) {
        self.jvms.entry(pid).and_modify(|jvm| jvm.has_left = true);
    }

    /// Takes note of all that the samplers have given, and appends the samples for what they have missed when a JVM or a
    /// chunk ends.
    pub fn account_for(&mut self, events: &mut Vec<NumberedEvent>, ends_chunk: bool) {
        let interval = self.interval();
        let amount = |weight| Amount { samples: Ticks::of(weight, interval).samples, weight };
        for (time, (_, event)) in events.iter_mut().filter(|(_, (number, _))| *number == self.timer.event) {
            match event {
                Event::Sample(sample) => {
                    let is_cut_off = sample.position.snapshot().is_some_and(|it| it.is_cut_off);
                    let Some(jvm) = self.jvms.get_mut(&sample.task.pid) else { continue };
                    let weight = jvm.coverage.add_sample(*time, sample.amount.weight, is_cut_off);
                    if weight != sample.amount.weight {
                        sample.amount = amount(weight);
                    }
                    if let Stage::Ordered(reason) = jvm.stage
                        && sample.other_sampler == self.timer.other_sampler
                    {
                        jvm.stage = Stage::Timer;
                        self.hand_overs.extend((reason != Reason::SystemTime).then_some((sample.task.pid, reason)));
                    }
                }
                // Nothing says whose they were. Where the kernel has lost them, that is a reason to hand over.
                Event::Lost(samples) => (self.jvms.values_mut().filter(|jvm| jvm.stage == Stage::Timer))
                    .for_each(|jvm| jvm.coverage.excuse(interval * (*samples).min(u32::MAX.into()))),
                _ => {}
            }
        }
        self.jvms.retain(|&pid, CheckedJvm { coverage, stage, has_left }| {
            coverage.compare(self.complete_until);
            if *stage == Stage::Timer {
                coverage.settle(*has_left);
            }
            let gaps = if *has_left || ends_chunk { coverage.take_gaps() } else { Vec::new() };
            for (time, weight) in gaps {
                let filler =
                    Sample::new(Task { pid, tid: NO_THREAD }, Some(time), amount(weight), Position::NotSampled);
                let filler = Sample { other_sampler: self.timer.other_sampler, ..filler };
                events.push((time, (self.timer.event, Event::Sample(Box::new(filler)))));
            }
            !*has_left
        });
    }

    /// Takes a new look at a JVM, which is its time and the JVM's CPU time. Returns a reason if the timer is to take over now.
    pub fn check(
        &mut self,
        pid: u32,
        poll: Option<(u64, CpuTime)>,
        has_virtual_threads: impl FnOnce() -> bool,
    ) -> Option<Reason> {
        let CheckedJvm { coverage, stage, .. } = self.jvms.get_mut(&pid)?;
        if let Some((time, CpuTime { user, kernel })) = poll {
            coverage.add_poll(time, if self.sees_kernel { user + kernel } else { user }.as_nanos() as u64);
        }
        if *stage != Stage::Kernel {
            return None;
        }
        let reason = (self.standing_reason)
            .or_else(|| has_virtual_threads().then_some(Reason::VirtualThreads))
            .or_else(|| coverage.fault().map(Reason::Fault))?;
        *stage = Stage::Ordered(reason);
        Some(reason)
    }

    /// One for each reason, since a build can have hundreds of JVMs.
    pub fn hand_over_notes(&self) -> impl Iterator<Item = String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.hand_overs.iter().for_each(|&(pid, reason)| by_reason.entry(reason.to_string()).or_default().push(pid));
        by_reason.into_iter().map(|(reason, pids)| {
            let others = if pids.len() > 1 { format!(" (and for {} more)", pids.len() - 1) } else { String::new() };
            format!("the timer took over for process {}{others}, because {reason}", pids[0])
        })
    }

    fn interval(&self) -> u64 {
        self.timer.order.interval.get()
    }
}
