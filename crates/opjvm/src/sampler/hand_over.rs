//! Under `auto`, the kernel samples a JVM's CPU time only while its samples are right. Then the timer takes over.
//!
//! The kernel's events are inherited, and cannot be ended for one JVM. So they go on, and their samples of a thread are
//! dropped from the moment at which that has a timer. They still cover other programs, and threads that can have none.

use super::coverage::{Coverage, Fault};
use super::rings::Source;
use rustc_hash::FxHashMap;
use std::fmt;
use symbolize::event::Sample;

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

pub struct HandOver {
    /// The timer, as it would serve the event.
    pub timer: Source,
    /// It holds for every JVM.
    pub standing_reason: Option<Reason>,
    /// All the kernel's samples up to this time have been added.
    pub complete_until: u64,
    /// The JVMs that the kernel still has.
    watched: FxHashMap<u32, Coverage>,
}

impl HandOver {
    pub fn new(timer: Source, standing_reason: Option<Reason>) -> Self {
        Self { timer, standing_reason, complete_until: 0, watched: FxHashMap::default() }
    }

    pub fn has_kernel_stopped(&self) -> bool {
        matches!(self.standing_reason, Some(Reason::TooManyEvents | Reason::Refused))
    }

    pub fn watch(&mut self, pid: u32) {
        self.watched.insert(pid, Coverage::new(self.timer.order.interval.get()));
    }

    pub fn forget(&mut self, pid: u32) {
        self.watched.remove(&pid);
    }

    /// For each of the kernel's.
    pub fn add_sample(&mut self, time: u64, sample: &Sample) {
        if let Some(coverage) = self.watched.get_mut(&sample.task.pid) {
            coverage.add_sample(time, sample.amount.weight, sample.position.snapshot().is_some_and(|it| it.is_cut_off));
        }
    }

    /// `poll` is a new look at the JVM: its time, and the JVM's CPU time. A JVM gets a reason only once.
    pub fn check(
        &mut self,
        pid: u32,
        poll: Option<(u64, u64)>,
        has_virtual_threads: impl FnOnce() -> bool,
    ) -> Option<Reason> {
        let coverage = self.watched.get_mut(&pid)?;
        poll.inspect(|&(time, cpu_time)| coverage.add_poll(time, cpu_time));
        let reason = (self.standing_reason)
            .or_else(|| has_virtual_threads().then_some(Reason::VirtualThreads))
            .or_else(|| coverage.fault(self.complete_until).map(Reason::Fault));
        reason.inspect(|_| self.forget(pid))
    }
}
