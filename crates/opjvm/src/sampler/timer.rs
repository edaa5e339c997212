//! Samples with the agent's timer, which needs no privilege. `rings` reads what it takes.

use super::driver::{CPU, Driver, Sampler, Settings, WALL};
use super::machine::Machine;
use crate::problem::Problem;
use procfs_core::sys::kernel::Version as KernelVersion;
use profile::EventType;
use std::num::NonZeroU64;
use symbolize::event::{Event, TimedEvent};
use wire::format::recorder::{Clock, TimerOrder};
use wire::os::ring::Ring;
use wire::unwind::NATIVE;

pub const DRIVER: Driver =
    Driver { name: "timer", raw: None, may_know: |event| [CPU, WALL].contains(&event), version: || None, prepare };

pub const SECOND: u64 = 1_000_000_000;
/// In nanoseconds. A thread's timer expires at every tick that finds it running, however briefly the thread lives.
const SHORT_PERIOD: u64 = 1000;

struct Timer {
    order: TimerOrder,
    /// The user asked for more samples than the kernel has ticks.
    is_limited: bool,
    /// They say what the samples count, and are given once.
    first_events: Vec<Event>,
}

fn prepare(machine: &Machine, settings: &Settings) -> Result<Box<dyn Sampler>, Problem> {
    NATIVE.ok_or_else(|| Problem::new("the timer does not know this processor", "use another --profiler"))?;
    let (wanted, tick) = (SECOND / u64::from(settings.frequency), machine.tick.unwrap_or(Machine::LONGEST_TICK));
    let (name, clock, interval) = match &*settings.event {
        WALL => (WALL, Clock::Wall, wanted),
        CPU => ("cpu-clock", Clock::Cpu, ((wanted + tick / 2) / tick).max(1) * tick),
        other => return Err(Problem::new(format!("the timer cannot count {other}"), "it has --event cpu and wall")),
    };
    Ring::create(rustix::param::page_size()).map_err(|cause| {
        Problem::new(format!("the timer has no shared memory ({cause})"), "allow the system call memfd_create")
    })?;
    // A kernel without ticks, such as gVisor, looks at a timer as often as it could expire, even if its thread sleeps.
    let timer_period = if machine.tick.is_some() { SHORT_PERIOD } else { tick };
    let [interval, timer_period] = [interval, timer_period].map(|it| NonZeroU64::new(it).unwrap_or(NonZeroU64::MIN));
    Ok(Box::new(Timer {
        order: TimerOrder {
            clock,
            interval,
            running_interval: interval,
            timer_period,
            counts_system_time: defers_signals(),
        },
        is_limited: clock != Clock::Wall && wanted < tick,
        first_events: vec![
            Event::Type(EventType { name: name.into(), unit: EventType::NANOSECONDS.into() }),
            Event::Lost(0),
        ],
    }))
}

/// Whether a CPU timer's signal waits until the thread leaves the kernel. An older kernel sends it at the tick, where
/// it ends the system call that the thread is in.
fn defers_signals() -> bool {
    let first = if cfg!(target_arch = "aarch64") { KernelVersion::new(5, 16, 0) } else { KernelVersion::new(5, 10, 0) };
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    release.parse().is_ok_and(|version: KernelVersion| version >= first)
}

impl Sampler for Timer {
    fn event(&self) -> String {
        match self.order.clock {
            Clock::Wall => "every thread by the wall clock",
            Clock::Cpu if self.is_limited => "the CPU clock (at every tick of this kernel's)",
            Clock::Cpu => "the CPU clock",
        }
        .into()
    }

    fn frequency(&self) -> u32 {
        ((SECOND + self.order.interval.get() / 2) / self.order.interval) as u32
    }

    /// That time goes to the function that made the system call.
    fn sees_kernel(&self) -> bool {
        self.order.counts_system_time
    }

    fn timer_order(&self) -> Option<TimerOrder> {
        Some(self.order)
    }

    fn take_events(&mut self, events: &mut Vec<TimedEvent>) {
        events.extend(self.first_events.drain(..).map(|event| (0, event)));
    }
}
