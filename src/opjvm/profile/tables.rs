//! A whole profile in memory. Every number in it refers to something, and every text is safe to show.

use super::model::*;
use super::stacks::Stacks;
use crate::escape::escape;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

#[derive(Default)]
pub struct Profile {
    pub origin: Origin,
    /// Version 1 of `samples.bin` has neither this nor `lost`.
    pub event: Option<EventType>,
    pub lost: Option<u64>,
    /// By process id.
    pub cpu_time: BTreeMap<u32, Duration>,
    /// The part of it that can have no samples.
    pub hidden_time: Duration,
    pub warnings: Vec<String>,
    pub threads: Vec<Thread>,
    pub functions: Vec<Function>,
    pub lines: Vec<Line>,
    pub codes: Vec<Code>,
    pub locations: Vec<Location>,
    pub stacks: Stacks,
    pub samples: Vec<Sample>,
    /// Of all the samples. It fits in its type, so no other sum can overflow.
    pub total: Amount,
    /// From the first sample to the last, if they have times.
    pub times: Option<RangeInclusive<u64>>,
    kernel_names: FxHashMap<ThreadId, String>,
    functions_by_name: FxHashMap<String, u32>,
}

impl Profile {
    /// The error names what is wrong with the entry.
    pub fn add(&mut self, entry: Entry) -> Result<(), &'static str> {
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        let exists = |id: u32, count: usize| (id as usize) < count;
        match entry {
            Entry::Event(event) => {
                self.event = Some(EventType { name: escape(&event.name), unit: escape(&event.unit) })
            }
            Entry::Thread(thread) => self.threads.push(Thread { name: escape(&thread.name), ..thread }),
            Entry::Function(Function { name, parameters, library }) => {
                let name = if name.is_empty() { UNKNOWN.into() } else { escape(&name) };
                *self.functions_by_name.entry(name.clone()).or_default() += 1;
                self.functions.push(Function { name, parameters: escape(&parameters), library: escape(&library) });
            }
            Entry::Line(line) => {
                require(exists(line.function, self.functions.len()), "an unknown function")?;
                self.lines.push(Line { file: escape(&line.file), ..line });
            }
            Entry::Code(code) => self.codes.push(Code { name: escape(&code.name), ..code }),
            Entry::Location(location) => {
                let is_known = |frame: &Frame| {
                    exists(frame.function, self.functions.len())
                        && frame.line.is_none_or(|line| exists(line, self.lines.len()))
                };
                require(location.code.is_none_or(|code| exists(code, self.codes.len())), "unknown code")?;
                require(!location.frames.is_empty() && location.frames.iter().all(is_known), "a bad frame")?;
                self.locations.push(location);
            }
            Entry::Stack(stack) => {
                require(stack.own.iter().all(|&id| exists(id, self.locations.len())), "an unknown location")?;
                require(self.stacks.accepts(&stack), "a bad stack")?;
                self.stacks.push(&stack);
            }
            Entry::Sample(sample) => {
                let Amount { samples, weight } = sample.amount;
                require(exists(sample.thread, self.threads.len()), "an unknown thread")?;
                require(sample.stack != 0 && exists(sample.stack, self.stacks.len()), "an unknown stack")?;
                let fits = self.total.samples.checked_add(samples).and(self.total.weight.checked_add(weight)).is_some();
                require(fits && samples > 0 && weight > 0, "a bad count")?;
                self.total += sample.amount;
                if let Some(time) = sample.time {
                    let (first, last) = self.times.take().map_or((time, time), RangeInclusive::into_inner);
                    self.times = Some(first.min(time)..=last.max(time));
                }
                self.samples.push(sample);
            }
            Entry::Lost(samples) => self.lost = Some(self.lost.unwrap_or(0).saturating_add(samples)),
            Entry::CpuTime { pid, nanoseconds } => {
                *self.cpu_time.entry(pid).or_default() += Duration::from_nanos(nanoseconds);
            }
            Entry::HiddenTime(time) => self.hidden_time = self.hidden_time.saturating_add(Duration::from_nanos(time)),
            Entry::Warning(warning) => self.warnings.push(escape(&warning)),
            Entry::KernelName { thread, name } => {
                require(exists(thread, self.threads.len()), "an unknown thread")?;
                self.kernel_names.insert(thread, escape(&name));
            }
        }
        Ok(())
    }

    pub fn is_by_wall_clock(&self) -> bool {
        self.event.as_ref().is_some_and(|event| event.name == EventType::WALL)
    }

    /// Of all its processes, if it is known.
    pub fn total_cpu_time(&self) -> Option<Duration> {
        self.cpu_time.values().copied().reduce(Duration::saturating_add)
    }

    /// Innermost first.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = &Frame> {
        self.stacks.locations(stack).flat_map(|location| self.locations[location as usize].frames.iter().rev())
    }

    pub fn kernel_name(&self, id: ThreadId) -> &str {
        self.kernel_names.get(&id).unwrap_or(&self.threads[id as usize].name)
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id as usize]
    }

    /// The function's bare name, unless another function has it too.
    pub fn label(&self, id: FunctionId) -> String {
        let Function { name, parameters, library } = self.function(id);
        if self.functions_by_name[name] == 1 {
            name.clone()
        } else if library.is_empty() {
            format!("{name}{parameters}")
        } else {
            format!("{name} [{library}]")
        }
    }
}
