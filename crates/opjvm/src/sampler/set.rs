//! A recording's samplers, one for each of its events.

use super::cpu_time::{CpuTimeKeeper, Reason};
use super::driver::{AgentEvent, CPU, Driver, Sampler, SamplerFiles, Settings};
use super::jvm_ring::Source;
use super::machine::{Access, Machine};
use super::rates::Rates;
use super::rings::Rings;
use super::{DEFAULT_FREQUENCY, choose, cpus, kernel, memory, perf, timer};
use crate::problem::Problem;
use crate::terminal;
use anyhow::{Result, ensure};
use profile::{EventId, EventType, RecordedEvent};
use rustc_hash::FxHashSet;
use std::num::NonZeroU64;
use symbolize::event::{Event, Position};
use wire::format::recorder::TimerOrder;
use wire::os::clock::monotonic_nanos;
use wire::os::process::Process;

/// What `--event all` stands for.
const ALL: [&str; 4] = [CPU, EventType::WALL, EventType::ALLOC, EventType::LIVE];

/// With its time, and the number of the recording's event whose sampler has given it.
pub type NumberedEvent = (u64, (EventId, Event));

pub struct Samplers {
    /// In the order of the events' numbers. Never empty.
    chosen: Vec<Chosen>,
    pub rates: Rates,
    /// For those whose samples the agent takes.
    pub rings: Rings,
    /// If the timer samples the CPU time, or stands by for that.
    pub keeper: Option<CpuTimeKeeper>,
    /// A higher `ulimit -l` would give a sampler larger buffers.
    pub has_small_buffers: bool,
}

struct Chosen {
    event: String,
    driver: &'static Driver,
    sampler: Box<dyn Sampler>,
    /// The kernel's sampler, if it takes only what the timer does not.
    backup: Option<Box<dyn Sampler>>,
}

impl Chosen {
    /// Returns it with the timer's order, if that stands by.
    fn new(
        named: Option<&'static Driver>,
        suits: impl Fn(&Driver) -> bool,
        machine: &Machine,
        mut settings: Settings,
        pass_over: &mut dyn FnMut(Problem),
    ) -> Result<(Self, Option<TimerOrder>)> {
        let may_hand_over = named.is_none() && settings.event == CPU && suits(&timer::DRIVER);
        let timer = may_hand_over.then(|| (timer::DRIVER.prepare)(machine, &settings).ok()).flatten();
        let order = timer.as_ref().and_then(|timer| timer.timer_order());
        settings.has_standby = order.is_some();
        // A command may well move itself, and of a counter no check would notice that.
        if !settings.has_standby && (settings.threads.is_none() || settings.event != CPU) {
            settings.cpus.extend(cpus::within_reach());
        }
        if let Some(timer) = timer.filter(|timer| machine.access == Access::UserCode && timer.sees_kernel()) {
            settings.frequency = timer.frequency();
            let backup = (kernel::DRIVER.prepare)(machine, &settings).ok();
            let order = order.filter(|_| backup.is_some());
            return Ok((Self { event: settings.event, driver: &timer::DRIVER, sampler: timer, backup }, order));
        }
        let (driver, sampler) = choose(named, suits, machine, &settings, pass_over)?;
        // One of the timer's signals then counts as several samples, so that all of the event's weigh the same.
        let interval = NonZeroU64::new(timer::SECOND / u64::from(sampler.frequency().max(1)));
        let order = order.zip(interval).filter(|_| driver.name == kernel::DRIVER.name);
        let order = order.map(|(order, interval)| TimerOrder { interval, running_interval: interval, ..order });
        Ok((Self { event: settings.event, driver, sampler, backup: None }, order))
    }

    /// The one that takes samples from outside the JVM, if either does.
    fn outer(&mut self) -> &mut Box<dyn Sampler> {
        self.backup.as_mut().unwrap_or(&mut self.sampler)
    }
}

/// The events in the value of `--event`. A name of perf's or operf's may itself hold commas, so that stays as typed.
pub fn event_names(typed: &str) -> Result<Vec<&str>> {
    let mut names: Vec<_> = typed.split(',').map(str::trim).collect();
    if let Some(place) = names.iter().position(|&name| name == "all") {
        let unnamed: Vec<_> = ALL.into_iter().filter(|event| !names.contains(event)).collect();
        names.splice(place..=place, unnamed);
    }
    let is_ours = |name: &&str| *name == EventType::WALL || memory::knows(name) || kernel::knows(name);
    if !names.iter().any(is_ours) || typed.contains(['/', '{']) {
        return Ok(vec![typed]);
    }
    for (place, name) in names.iter().enumerate() {
        ensure!(is_ours(name), "`{name}` cannot be one of several events; give {}", kernel::known_events());
        ensure!(!names[..place].contains(name), "--event has {name} twice; give it once");
    }
    Ok(names)
}

/// The name of the one that `record` begins with under no option.
pub fn default_sampler(machine: &Machine) -> Option<&'static str> {
    let settings = Settings::new(CPU, DEFAULT_FREQUENCY.min(machine.max_frequency), None);
    Some(Chosen::new(None, |_| true, machine, settings, &mut drop).ok()?.0.driver.name)
}

impl Samplers {
    /// For each event, the named sampler, or else the one that suits it here. `jvm` is the one to join.
    pub fn choose(
        named: Option<&'static Driver>,
        needs_raw: bool,
        events: &[&str],
        rates: Rates,
        jvm: Option<&Process>,
    ) -> Result<Self> {
        let (machine, has_several) = (Machine::probe(), events.len() > 1);
        let wants_raw = needs_raw || named.is_some_and(|driver| driver.raw.is_some());
        let memory = memory::sources(events, rates);
        if memory.iter().any(Option::is_some) {
            ensure!(!wants_raw, "perf and operf cannot record memory: leave out --profiler and --keep-raw");
        } else {
            ensure!(
                rates.alloc_interval.is_none(),
                "--alloc-interval is for the events of memory: add one, such as -e alloc"
            );
        }
        ensure!(
            !has_several || !wants_raw,
            "perf and operf record one event at a time: give one --event, or leave out --profiler and --keep-raw"
        );
        ensure!(
            !rates.is_for_store || !wants_raw,
            "perf and operf name their samples only at the end, so they cannot fill a store: leave out --profiler"
        );
        let (mut chosen, mut sources, mut keeper) = (Vec::new(), Vec::new(), None);
        for (event, &name) in (0..).zip(events) {
            let suits =
                |driver: &Driver| if driver.raw.is_some() { !has_several && !rates.is_for_store } else { !needs_raw };
            let settings = Settings::new(name, rates.frequency_of(name), jvm);
            let (new, standby) = Chosen::new(named, suits, &machine, settings, &mut terminal::message)?;
            let sees_kernel = new.sampler.sees_kernel();
            if let Some(order) = standby {
                let other_sampler = new.backup.is_none().then_some(timer::DRIVER.name);
                let reason = new.backup.is_some().then_some(Reason::SystemTime);
                keeper = Some(CpuTimeKeeper::new(Source { event, order, other_sampler }, true, sees_kernel, reason));
            } else if let Some(order) = new.sampler.timer_order() {
                let source = Source { event, order, other_sampler: None };
                sources.push(source);
                keeper = keeper.or_else(|| (name == CPU).then(|| CpuTimeKeeper::new(source, false, sees_kernel, None)));
            }
            chosen.push(new);
        }
        let wall_frequency = chosen.iter().find(|it| it.event == EventType::WALL).map(|it| it.sampler.frequency());
        let holders = wall_frequency.map(|frequency| {
            let (name, driver) = (EventType::HOLDERS, &timer::DRIVER);
            let sampler = Box::new(AgentEvent::new(name, EventType::NANOSECONDS, "the holders of locks", frequency));
            chosen.push(Chosen { event: name.into(), driver, sampler, backup: None });
            chosen.len() as EventId - 1
        });
        let standby = keeper.as_ref().filter(|keeper| keeper.is_standby).map(|keeper| keeper.timer);
        let rings = Rings::new(&sources, standby, holders, memory, machine.online_cpus, rates);
        let has_small_buffers =
            machine.limits_buffers() && [kernel::DRIVER.name, perf::DRIVER.name].contains(&chosen[0].driver.name);
        Ok(Self { chosen, rates, rings, keeper, has_small_buffers })
    }

    pub fn events(&self) -> Vec<RecordedEvent> {
        let event = |it: &Chosen| RecordedEvent {
            name: it.event.clone(),
            profiler: it.driver.name.into(),
            frequency: it.sampler.frequency(),
        };
        self.chosen.iter().map(event).collect()
    }

    /// Whether it is asked where time goes, and cannot tell where threads wait.
    pub fn misses_waits(&self) -> bool {
        let events = || self.chosen.iter().map(|it| &*it.event);
        !events().all(memory::knows) && events().all(|event| event != EventType::WALL)
    }

    /// That of the first event. Only a recording of one event has raw data.
    pub fn first_driver(&self) -> &'static Driver {
        self.chosen[0].driver
    }

    /// Every process that has been seen to load HotSpot. `None` if all samples come from the agent, which sees only its own.
    pub fn seen_jvms(&self) -> Option<&FxHashSet<u32>> {
        let is_outside = |it: &Chosen| it.backup.is_some() || !it.sampler.is_in_agent();
        let has_stopped = self.keeper.as_ref().is_some_and(CpuTimeKeeper::has_kernel_stopped);
        (self.chosen.iter().any(is_outside) && !has_stopped).then_some(&self.rings.followed_jvms)
    }

    /// The events that have no samples of the time in the kernel.
    pub fn blind_to_kernel(&self) -> impl Iterator<Item = EventId> {
        (0..).zip(&self.chosen).filter(|(_, it)| !it.sampler.sees_kernel()).map(|(number, _)| number)
    }

    /// `kernel, sampling the CPU clock (cpu-clock) at 999 Hz`, for each.
    pub fn describe(&self) -> String {
        let what = |Chosen { sampler, .. }: &Chosen| {
            let rate = Some(sampler.frequency()).filter(|&hertz| hertz > 0).map(|hertz| format!(" at {hertz} Hz"));
            let scope = if sampler.sees_kernel() { "" } else { ", in user code only" };
            format!("{}{}{scope}", sampler.event(), rate.unwrap_or_default())
        };
        let describe = |same: &[Chosen]| {
            format!("{}, sampling {}", same[0].driver.name, Vec::from_iter(same.iter().map(what)).join(" and "))
        };
        let named = self.chosen.split_last().filter(|(last, _)| last.event == EventType::HOLDERS);
        let by_driver = named
            .map_or(&self.chosen[..], |(_, named)| named)
            .chunk_by(|one, next| one.driver.name == next.driver.name);
        Vec::from_iter(by_driver.map(describe)).join(", and with ")
    }

    pub fn start(&mut self, pid: u32, files: Option<&SamplerFiles>) -> Result<()> {
        for (number, it) in (0..).zip(&mut self.chosen) {
            if let Err(error) = it.outer().start(pid, files) {
                let keeper = self.keeper.as_mut().filter(|it| it.is_standby && it.timer.event == number);
                keeper.ok_or(error)?.standing_reason = Some(Reason::Refused);
                it.outer().stop()?;
            }
        }
        Ok(())
    }

    /// Appends the events since the last call, in any order.
    pub fn take_events(&mut self, events: &mut Vec<NumberedEvent>, ends_chunk: bool) {
        let (mut own, mut new, now) = (Vec::new(), Vec::new(), monotonic_nanos());
        for (number, it) in (0..).zip(&mut self.chosen) {
            it.outer().take_events(&mut own);
            self.rings.followed_jvms.extend(own.iter().filter_map(|(_, event)| loads_hotspot(event)));
            new.extend(own.drain(..).map(|(time, event)| (time, (number, event))));
        }
        // The rings are read last, so that they have told of every timer that began before those samples.
        let mut from_rings = Vec::new();
        self.rings.take_events(&mut from_rings);
        let kernel_until = self.share_with_timer(&mut new);
        new.append(&mut from_rings);
        if let Some(keeper) = &mut self.keeper {
            keeper.complete_until = kernel_until.unwrap_or(now).min(now);
            keeper.account_for(&mut new, ends_chunk);
            self.rings.timed.forget_until(keeper.complete_until);
        }
        events.append(&mut new);
    }

    /// Drops those of the kernel's samples whose time the timer has, and stops the kernel if that is over its budget.
    /// While it goes on, returns the time up to which it has given all.
    fn share_with_timer(&mut self, events: &mut Vec<NumberedEvent>) -> Option<u64> {
        let keeper = self.keeper.as_mut().filter(|keeper| keeper.is_standby)?;
        let chosen = &mut self.chosen[keeper.timer.event as usize];
        let other_sampler = chosen.backup.is_some().then_some(kernel::DRIVER.name);
        events.retain_mut(|(time, (number, event))| match event {
            Event::Sample(sample) if *number == keeper.timer.event => {
                sample.other_sampler = other_sampler;
                let is_in_kernel = matches!(&sample.position, Position::Stack { kernel, .. } if !kernel.is_empty());
                // On an older kernel the timer has only the time in user code.
                !self.rings.timed.covers(sample.task, *time) || is_in_kernel && !keeper.timer.order.counts_system_time
            }
            // Nothing says whose they were, but nearly all would have been dropped.
            Event::Lost(1..) if *number == keeper.timer.event => !keeper.has_handed_all_over(),
            _ => true,
        });
        let kernel = chosen.outer();
        if kernel.is_over_budget() {
            _ = kernel.stop();
            keeper.standing_reason = Some(Reason::TooManyEvents);
            let warning = "there came to be too many threads for the kernel sampler, so from then on only JVMs with the \
                           agent have samples; --profiler kernel goes on at any cost";
            events.push((0, (keeper.timer.event, Event::Warning(warning.into()))));
        }
        if keeper.has_kernel_stopped() {
            self.rings.followed_jvms.clear();
            return None;
        }
        Some(kernel.complete_until())
    }

    pub fn are_running(&mut self) -> bool {
        self.chosen.iter_mut().all(|it| it.sampler.is_running())
    }

    /// It stops them all, and returns the errors.
    pub fn stop(&mut self) -> Vec<anyhow::Error> {
        self.chosen.iter_mut().filter_map(|it| it.outer().stop().err()).collect()
    }
}

/// Returns the process, if this is its mapping of `libjvm.so`.
fn loads_hotspot(event: &Event) -> Option<u32> {
    let Event::Map { pid, mapping } = event else { return None };
    mapping.file.as_ref()?.path.ends_with("libjvm.so").then_some(*pid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_cpus_or_threads_get_the_timer_and_no_events() {
        for (cpus, threads) in [(256, None), (8, Some(3000))] {
            let settings = Settings { cpus: (0..cpus).collect(), threads, ..Settings::new(CPU, 999, None) };
            let (machine, mut causes) = (Machine { access: Access::KernelToo, ..Machine::probe() }, String::new());
            let chosen = Chosen::new(None, |_| true, &machine, settings, &mut |problem| causes += &problem.cause);
            assert!(matches!(chosen.unwrap(), (Chosen { driver, backup: None, .. }, None) if driver.name == "timer"));
            assert!(causes.contains("would cost each thread too much"), "{causes}");
        }
    }

    #[test]
    fn only_a_list_of_our_own_events_is_split() {
        assert_eq!(event_names("cpu, wall,page-faults").unwrap(), ["cpu", "wall", "page-faults"]);
        assert_eq!(event_names("live,all,malloc").unwrap(), ["live", "cpu", "wall", "alloc", "malloc"]);
        for typed in ["cpu", "cpu/event=0x3c,cycles/", "{cycles,instructions}", "A:1,B:2"] {
            assert_eq!(event_names(typed).unwrap(), [typed]);
        }
        assert!(["cpu,wal", "cpu,", "wall,wall"].iter().all(|wrong| event_names(wrong).is_err()));
    }
}
