//! The wall clock's samples of the virtual threads that are on no carrier.

use super::locks::Locks;
use crate::agent::code_log::continuations;
use crate::agent::pauses;
use crate::agent::sampling::scrambled;
use crate::agent::timer::signal::TimerSink;
use crate::jvm::{Jvm, Object, VirtualThreads};
use crate::logging::warn_once;
use crate::os::own_memory::OwnMemory;
use wire::format::samples::{Body, ParkedState, Ticks};

/// In nanoseconds.
pub const MIN_INTERVAL: u64 = 20_000_000;
/// A round looks at about so many threads, each of which then stands for some others.
const MAX_SAMPLED: usize = 200;
/// As large as a thread's usual stack. Only the pages that are used take memory.
const BUFFER_SIZE: usize = 1 << 20;

pub struct ParkedThreads<'a> {
    jvm: &'a Jvm,
    sink: &'a TimerSink,
    /// `None` until the program has made a virtual thread.
    copier: Option<Option<Copier>>,
}

struct Copier {
    threads: VirtualThreads,
    memory: OwnMemory,
    buffers: [Vec<u8>; 2],
}

impl<'a> ParkedThreads<'a> {
    pub fn new(jvm: &'a Jvm, sink: &'a TimerSink) -> Self {
        Self { jvm, sink, copier: None }
    }

    fn copier(&mut self) -> Option<&mut Copier> {
        let (jvm, continuations) = (self.jvm, continuations::in_use()?);
        let open = || {
            let threads = VirtualThreads::new(jvm, continuations).map_err(|it| it.to_string())?;
            let memory = OwnMemory::open().map_err(|it| it.to_string())?;
            Ok(Copier { threads, memory, buffers: [(); 2].map(|()| vec![0; BUFFER_SIZE]) })
        };
        let warn =
            |cause: String| warn_once!("cannot list this JVM's virtual threads ({cause}), so parked ones are missing");
        self.copier.get_or_insert_with(|| open().map_err(warn).ok()).as_mut()
    }

    pub fn with_id(&mut self, id: u64) -> Option<Object> {
        self.copier()?.threads.with_id(id)
    }

    pub fn carrier(&mut self, thread: &Object) -> Option<Object> {
        self.copier()?.threads.carrier(thread)
    }

    /// Its frames, if it has been on no carrier all the while.
    pub fn copy(&mut self, thread: &Object) -> Option<(ParkedState, &[u8])> {
        let Copier { threads, memory, buffers: [first, second] } = self.copier()?;
        let (state, phase) = (threads.state(thread)?, pauses::phase());
        // It can run and park again between two looks at its state, but would not tear two copies alike.
        let sizes = [threads.copy_frames(thread, memory, first)?, threads.copy_frames(thread, memory, second)?];
        let is_true =
            first[..sizes[0]] == second[..sizes[1]] && threads.state(thread) == Some(state) && pauses::phase() == phase;
        is_true.then_some((state, &first[..sizes[0]]))
    }

    /// Each sample stands for the `elapsed` nanoseconds. The list is made anew each time, since many threads live briefly.
    pub fn sample(&mut self, time: u64, elapsed: u64, locks: &mut Locks) {
        let Some(lists) = self.copier().map(|copier| copier.threads.list()) else { return };
        let count: usize = lists.iter().map(|list| list.len).sum();
        let (stride, sink, mut monitors_class) = (count.div_ceil(MAX_SAMPLED).max(1), self.sink, None);
        // One from each run of so many, since threads that are made in turns would fall into step with a fixed stride.
        let chosen = (0..count).step_by(stride).map(|start| start + scrambled(time + start as u64) as usize % stride);
        let (mut rest, mut skipped) = (&lists[..], 0);
        for index in chosen.filter(|&index| index < count) {
            while index - skipped >= rest[0].len {
                (skipped, rest) = (skipped + rest[0].len, &rest[1..]);
            }
            let Some(thread) = rest[0].get(index - skipped) else { continue };
            let awaited = locks.add_awaited_by(&thread);
            let Some((state, heap)) = self.copy(&thread) else { continue };
            let class = match state {
                ParkedState::Parked => awaited.as_deref(),
                ParkedState::Blocked => monitors_class.get_or_insert_with(|| locks.add_contended_monitors()).as_deref(),
                ParkedState::Runnable => None,
            };
            let (ticks, threads) = (Ticks::of(elapsed * stride as u64, sink.interval()), stride as u64);
            sink.push(time, 0, Body::Parked { ticks, threads, state, class: class.unwrap_or_default(), heap });
        }
    }
}
