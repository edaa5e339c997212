//! The events that weigh bytes. The agent takes their samples, and `rings` reads them.

use super::driver::{AgentEvent, Driver, Sampler, Settings};
use super::machine::Machine;
use super::rates::Rates;
use crate::problem::Problem;
use profile::{Amount, EventId, EventType};
use std::num::NonZeroU64;
use symbolize::event::{self, Census, Event, Position, Sample, Snapshot, Task};
use wire::code::text::from_modified_utf8;
use wire::format::recorder::AllocationOrder;
use wire::format::samples::{Allocation, Allocator};
use wire::unwind::NATIVE;

/// No `--profiler` names it, since no other has these events.
pub const DRIVER: Driver = Driver { name: "agent", raw: None, may_know: knows, version: || None, prepare };

/// For each allocator: the event that counts all its samples, and the one that keeps those that are still there.
pub const EVENTS: [[&str; 2]; 2] = [[EventType::ALLOC, EventType::LIVE], [EventType::MALLOC, EventType::NATIVE_LIVE]];
/// For each allocator. A program takes far less from malloc, and a leak there may be a few megabytes.
const DEFAULT_INTERVALS: [u64; 2] = [512 << 10, 64 << 10];
/// A JVM that claims more bytes for one sample is not to be believed.
const MAX_WEIGHT: u64 = 1 << 48;

/// The events that one allocator's samples serve.
#[derive(Clone, Copy)]
pub struct AllocationSource {
    pub order: AllocationOrder,
    /// It gets the samples. It is the same as `live` if only that is recorded.
    pub event: EventId,
    pub live: Option<EventId>,
}

pub fn knows(event: &str) -> bool {
    EVENTS.as_flattened().contains(&event)
}

/// For each allocator, what the recording's events ask of it.
pub fn sources(events: &[&str], rates: Rates) -> [Option<AllocationSource>; 2] {
    Allocator::ALL.map(|allocator| {
        let [all, live] =
            EVENTS[allocator as usize].map(|name| (0..).zip(events).find(|it| *it.1 == name).map(|it| it.0));
        let order = AllocationOrder {
            interval: rates.alloc_interval.or(NonZeroU64::new(DEFAULT_INTERVALS[allocator as usize]))?,
            max_rate: NonZeroU64::new(rates.max_allocation_rate())?,
            is_tracked: live.is_some(),
        };
        Some(AllocationSource { order, event: all.or(live)?, live })
    })
}

fn prepare(_: &Machine, settings: &Settings) -> Result<Box<dyn Sampler>, Problem> {
    let name = &settings.event;
    NATIVE.ok_or_else(|| Problem::new(format!("{name} cannot be had on this processor"), "leave it out of --event"))?;
    let description = match &**name {
        EventType::ALLOC => "allocations on the heap",
        EventType::LIVE => "the objects that stay alive",
        EventType::MALLOC => "calls of malloc",
        _ => "the blocks that are not freed",
    };
    Ok(Box::new(AgentEvent::new(name, EventType::BYTES, description, 0)))
}

impl AllocationSource {
    /// `None` if it serves no event.
    pub fn sample(
        &self,
        task: Task,
        time: u64,
        sampled: Allocation,
        class: &[u8],
        user: Snapshot,
    ) -> Option<(EventId, Event)> {
        let tracked_as = self.live.map(|event| (event, sampled.id)).filter(|_| sampled.id != 0);
        let class = (sampled.allocator == Allocator::Heap).then(|| from_modified_utf8(class).into_owned());
        let allocation = event::Allocation { class, size: sampled.size.clamp(1, MAX_WEIGHT), tracked_as };
        let amount = Amount { samples: 1, weight: sampled.weight.clamp(1, MAX_WEIGHT) };
        let sample = Sample::new(task, Some(time), amount, Position::Allocating { user, allocation });
        (tracked_as.is_some() || self.live != Some(self.event)).then(|| (self.event, Event::Sample(Box::new(sample))))
    }

    pub fn census(&self, census: Census) -> Option<(EventId, Event)> {
        Some((self.live?, Event::Census(Census { least_weight: census.least_weight.min(MAX_WEIGHT), ..census })))
    }

    /// Each of its events once.
    pub fn events(&self) -> impl Iterator<Item = EventId> + use<> {
        [self.event].into_iter().chain(self.live.filter(|&live| live != self.event))
    }
}
