//! The samples that the agents take. Each JVM has one ring for all of them.

use super::jvm_ring::{JvmRing, Source, Sources};
use super::memory::AllocationSource;
use super::rates::Rates;
use super::set::NumberedEvent;
use super::timed_threads::TimedThreads;
use anyhow::{Context, Result};
use profile::EventId;
use rustc_hash::FxHashSet;
use std::os::fd::OwnedFd;
use wire::format::recorder::{Clock, Order, TimerOrder};
use wire::os::clock::monotonic_nanos;
use wire::os::process::Process;
use wire::os::ring::Ring;

const RING_FOR_EACH_CPU: usize = 4 << 20;
const MIN_RING: usize = 16 << 20;
/// At low rates this fraction of both is enough. The wall clock needs twice that, since it begins with every thread's stack.
const LOW_RATE_SHARE: usize = 4;
const MAX_RING: usize = 64 << 20;

pub struct Rings {
    /// What every JVM's agent serves from its start.
    sources: Sources,
    /// What its timer may come to serve.
    standby: Option<Source>,
    size: usize,
    jvms: Vec<JvmRing>,
    /// Those that have been read out of turn.
    events: Vec<NumberedEvent>,
    /// The JVMs whose mappings and threads another sampler follows. It has their exact times, where a ring only polls.
    pub followed_jvms: FxHashSet<u32>,
    pub timed: TimedThreads,
}

impl Rings {
    pub fn new(
        timers: &[Source],
        standby: Option<Source>,
        holders: Option<EventId>,
        memory: [Option<AllocationSource>; 2],
        cpus: usize,
        rates: Rates,
    ) -> Self {
        let of = |clock| timers.iter().copied().find(|source| source.order.clock == clock);
        let (jvms, events, followed_jvms, timed) = Default::default();
        let sources = Sources { cpu: of(Clock::Cpu), wall: of(Clock::Wall), holders, memory };
        let share = if rates.are_low() { LOW_RATE_SHARE >> u8::from(sources.wall.is_some()) } else { 1 };
        let size = ((cpus * RING_FOR_EACH_CPU).max(MIN_RING) / share).min(MAX_RING);
        Self { sources, standby, size, jvms, events, followed_jvms, timed }
    }

    /// What to ask of a JVM's agent, with the ring if it is to take samples.
    pub fn open(&mut self, process: &Process) -> Result<(Order, Option<OwnedFd>)> {
        let allocations = self.sources.memory.map(|source| Some(source?.order));
        let order = Order { timer: self.timer_order(self.sources), allocations, ..Order::default() };
        let ring = (order != Order::default()).then(|| self.add_ring(process, self.sources, order.timer));
        Ok((order, ring.transpose()?))
    }

    /// From now on this JVM's timer serves the standby's event too. If it has no timer yet, this returns the order for
    /// one, with the ring if it lacks that too.
    pub fn take_over(&mut self, process: &Process) -> Result<Option<(Order, Option<OwnedFd>)>> {
        let (pid, sources) = (process.pid, Sources { cpu: self.standby, ..self.sources });
        let order = Order { timer: self.timer_order(sources), ..Order::default() };
        let new = match self.jvms.iter_mut().find(|jvm| jvm.pid == pid) {
            Some(jvm) => {
                jvm.take_events(&self.followed_jvms, &mut self.timed, &mut self.events);
                let had_timer = jvm.timer.is_some();
                (jvm.sources, jvm.timer) = (sources, jvm.timer.or(order.timer));
                (!had_timer).then_some((order, None))
            }
            None => Some((order, Some(self.add_ring(process, sources, order.timer)?))),
        };
        self.timed.count_from(pid, monotonic_nanos());
        Ok(new)
    }

    fn timer_order(&self, sources: Sources) -> Option<TimerOrder> {
        let mut order = sources.wall.or(sources.cpu)?.order;
        sources.cpu.or(self.standby).inspect(|cpu| order.running_interval = cpu.order.running_interval);
        Some(order)
    }

    fn add_ring(&mut self, process: &Process, sources: Sources, timer: Option<TimerOrder>) -> Result<OwnedFd> {
        let (ring, memory) = Ring::create(self.size).context("cannot make memory for the samples")?;
        let jvm = JvmRing::new(process, ring, sources, timer);
        self.standby.inspect(|_| self.timed.add_jvm(jvm.pid, jvm.shares_ids));
        self.jvms.push(jvm);
        Ok(memory)
    }

    /// That JVM's agent has hung up.
    pub fn close(&mut self, pid: u32) {
        for jvm in self.jvms.extract_if(.., |jvm| jvm.pid == pid) {
            jvm.close(&self.followed_jvms, &mut self.timed, &mut self.events);
        }
    }

    /// Appends the events since the last call, in any order.
    pub fn take_events(&mut self, events: &mut Vec<NumberedEvent>) {
        events.append(&mut self.events);
        self.jvms.iter_mut().for_each(|jvm| jvm.take_events(&self.followed_jvms, &mut self.timed, events));
    }
}
