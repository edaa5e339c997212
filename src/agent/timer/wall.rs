//! The wall clock's samples of the threads that do not run. The CPU timer has those that do.
//!
//! A signal would wake a waiting thread, and end some system calls early. So the timer's own thread copies its stack,
//! once for each wait: while the thread's CPU clock stands still, so does the thread.

use super::signal::TimerSink;
use super::thread;
use super::waits::{WaitingThread, WaitsThread};
use crate::agent::sampling::{own_stack, scrambled};
use crate::agent::state::connection;
use crate::agent::{code_log, pauses};
use crate::jvm::ThreadStateReader;
use crate::logging::warn_once;
use crate::os::own_memory::OwnMemory;
use crate::os::task;
use parking_lot::Mutex;
use std::io;
use std::sync::{Arc, OnceLock};
use wire::format::samples::{Body, Frames, JavaState, NAME_SIZE, Ticks};
use wire::os::clock::monotonic_nanos;

/// A wait is reported in pieces, so that a recording that is killed has most of it. Each is so many ticks, but within so
/// many nanoseconds, which readers rely on.
const PIECE_TICKS: u64 = 48;
const MIN_PIECE: u64 = 250_000_000;
const MAX_PIECE: u64 = 2_000_000_000;
/// By chance alone, the ticks that find a thread waiting add up to a few more or fewer than its time off the CPU.
const CHANCE_TICKS: u64 = 8;
/// What is copied of a stack whose top is not known, which is as much as the kernel copies for perf.
const BLIND_COPY_SIZE: u64 = 64 << 10;

pub struct WallClock {
    memory: OwnMemory,
    last_tick: u64,
    waits: WaitsThread,
}

/// What the wall clock knows of one thread, from its first tick on. Only the JVM's exit competes with a tick for it.
#[derive(Default)]
pub struct WallState(Mutex<Option<WatchedThread>>);

/// One round over the threads.
struct Tick<'a> {
    sink: &'a TimerSink,
    memory: &'a OwnMemory,
    time: u64,
    /// Since the tick before.
    elapsed: u64,
    is_in_pause: bool,
}

/// Times are in nanoseconds.
struct WatchedThread {
    tid: u32,
    /// Both are the kernel's totals, as last read.
    cpu_time: u64,
    run_delay: u64,
    /// Its time in the queue for a CPU that has not been reported. It begins at a random part of an interval, so that
    /// short delays have their fair chance of a sample.
    unreported_delay: u64,
    /// Its time neither on a CPU nor in the queue for one, less what has been counted as waiting.
    balance: i64,
    /// The ticks that found it waiting, in waits that ended before they could be copied. The next copy stands for them.
    uncopied: u64,
    /// The wait that it has been in since its last copy.
    wait: Option<Wait>,
}

struct Wait {
    copied_at: u64,
    /// The time that has not been reported, which ends at `until`.
    unreported: u64,
    until: u64,
    is_in_pause: bool,
}

impl WallClock {
    pub fn new(sink: Arc<TimerSink>) -> io::Result<Self> {
        Ok(Self { memory: OwnMemory::open()?, last_tick: monotonic_nanos(), waits: WaitsThread::start(sink)? })
    }

    pub fn tick(&mut self, sink: &TimerSink, threads: impl Iterator<Item = (u32, Arc<WallState>)>) {
        let (time, is_in_pause) = (monotonic_nanos(), pauses::is_pause(pauses::phase()));
        let elapsed = time - std::mem::replace(&mut self.last_tick, time);
        let tick = Tick { sink, memory: &self.memory, time, elapsed, is_in_pause };
        let mut waiting = Vec::new();
        for (tid, watch) in threads.filter(|&(tid, _)| tid != self.waits.id()) {
            let Some(cpu_time) = thread::cpu_time(tid) else { continue };
            let mut watch = watch.0.lock();
            let thread = watch.get_or_insert_with(|| WatchedThread::new(tid, cpu_time, sink));
            thread.tick(cpu_time, &tick);
            waiting.extend(thread.wait.as_ref().map(|wait| WaitingThread { tid, cpu_time, copied_at: wait.copied_at }));
        }
        self.waits.tick(time, waiting);
    }
}

impl WallState {
    /// Reports as much of the thread's wait as has not been.
    pub fn report_wait(&self, sink: &TimerSink) {
        self.0.lock().iter_mut().for_each(|thread| thread.report_wait(sink));
    }
}

impl WatchedThread {
    fn new(tid: u32, cpu_time: u64, sink: &TimerSink) -> Self {
        let (run_delay, unreported_delay) =
            (task::run_delay(tid).unwrap_or(0), scrambled(monotonic_nanos()) % sink.interval());
        Self { tid, cpu_time, run_delay, unreported_delay, balance: 0, uncopied: 0, wait: None }
    }

    fn tick(&mut self, cpu_time: u64, tick: &Tick) {
        self.balance += tick.elapsed as i64;
        if cpu_time != self.cpu_time {
            self.account_for_run(cpu_time, tick);
        }
        // What has been reported cannot be taken back, so a long piece is held while the thread only lacks a CPU.
        let piece = (PIECE_TICKS * tick.sink.interval()).clamp(MIN_PIECE, MAX_PIECE);
        let is_piece_due = |wait: &Wait| wait.unreported >= piece && self.stat_if_waiting().is_some();
        if self.wait.as_ref().is_some_and(|wait| wait.is_in_pause != tick.is_in_pause || is_piece_due(wait)) {
            self.report_wait(tick.sink);
        }
        match &mut self.wait {
            Some(wait) => {
                let unreported = wait.unreported + tick.elapsed;
                *wait = Wait { unreported, until: tick.time, is_in_pause: tick.is_in_pause, ..*wait };
                self.balance -= tick.elapsed as i64;
            }
            None => self.look_for_wait(tick),
        }
    }

    /// A thread that has been woken looks as if it still waited, until it gets a CPU. Only then does the kernel tell how
    /// long that took, so the end of the wait is taken back here.
    fn account_for_run(&mut self, cpu_time: u64, tick: &Tick) {
        let run_delay = task::run_delay(self.tid).unwrap_or(self.run_delay);
        let delay = run_delay.saturating_sub(std::mem::replace(&mut self.run_delay, run_delay));
        self.balance -= (cpu_time.saturating_sub(std::mem::replace(&mut self.cpu_time, cpu_time)) + delay) as i64;
        if let Some(wait) = &mut self.wait {
            let excess = (self.balance + tick.tolerance()).min(0).unsigned_abs().min(wait.unreported);
            (wait.unreported, wait.until) = (wait.unreported - excess, wait.until - excess);
            self.balance += excess as i64;
        }
        self.report_wait(tick.sink);
        let (has_woken, interval) = (self.wait.take().is_some(), tick.sink.interval());
        self.unreported_delay += delay;
        if let whole @ 1.. = self.unreported_delay / interval * interval {
            self.unreported_delay -= whole;
            tick.sink.push(tick.time, self.tid, Body::Runnable { ticks: Ticks::of(whole, interval), has_woken });
        }
    }

    fn stat_if_waiting(&self) -> Option<task::Stat> {
        task::stat(self.tid).filter(|stat| !matches!(stat.state, b'R' | b'Z' | b'X'))
    }

    fn look_for_wait(&mut self, tick: &Tick) {
        let Some(stat) = self.stat_if_waiting() else { return };
        // Time that a hypervisor has taken is in none of the kernel's totals, and must not add up.
        self.balance = self.balance.min(tick.tolerance()) - tick.elapsed as i64;
        let excess = (self.balance + tick.tolerance()).min(0).unsigned_abs().min(tick.elapsed);
        self.balance += excess as i64;
        self.uncopied += tick.elapsed - excess;
        if self.uncopied > 0 {
            self.copy_wait(&stat.name, tick);
        }
    }

    fn copy_wait(&mut self, name: &[u8; NAME_SIZE], tick: &Tick) {
        let java_thread = code_log::threads::java_thread(self.tid);
        let java = java_thread.and_then(|thread| java_state(thread, tick.memory));
        let (sp, pc) = task::blocked_call(self.tid)
            .map(|call| (call.sp, call.pc))
            .unwrap_or((java.map_or(0, |java| java.last_frame.sp), 0));
        let top = own_stack::tops(sp, thread::control_block(self.tid).unwrap_or(0)).next();
        let size = top.map_or(BLIND_COPY_SIZE, |top| top - sp).min(tick.sink.max_stack_size() as u64);
        let stack = &tick.memory.read(sp..sp.saturating_add(size));
        let heap = java_thread.and_then(|it| tick.sink.heap_frames.with(Some(it), |heap| heap.map(<[u8]>::to_vec)));
        let heap = &heap.unwrap_or_default();
        // One that has been woken meanwhile, and has not got a CPU yet, no longer shows its registers.
        let has_woken = pc == 0 && self.stat_if_waiting().is_none();
        if has_woken || thread::cpu_time(self.tid) != Some(self.cpu_time) {
            return;
        }
        let (ticks, is_in_pause) =
            (Ticks::of(std::mem::take(&mut self.uncopied), tick.sink.interval()), tick.is_in_pause);
        let frames = Frames { stack, heap };
        if tick.sink.push(tick.time, self.tid, Body::Waiting { ticks, is_in_pause, name, sp, pc, java, frames }) {
            self.wait = Some(Wait { copied_at: tick.time, unreported: 0, until: tick.time, is_in_pause });
        }
    }

    fn report_wait(&mut self, sink: &TimerSink) {
        if let Some(wait) = self.wait.as_mut().filter(|wait| wait.unreported > 0) {
            let ticks = Ticks::of(std::mem::take(&mut wait.unreported), sink.interval());
            sink.push(wait.until, self.tid, Body::StillWaiting { ticks, is_in_pause: wait.is_in_pause });
        }
    }
}

impl Tick<'_> {
    /// How far a balance may stray before it is corrected. Correcting chance too would take time from short waits.
    fn tolerance(&self) -> i64 {
        (CHANCE_TICKS * self.elapsed.max(self.sink.interval())) as i64
    }
}

fn java_state(java_thread: u64, memory: &OwnMemory) -> Option<JavaState> {
    static READER: OnceLock<Option<ThreadStateReader>> = OnceLock::new();
    let jvm = &connection()?.jvm;
    let warn = |cause| warn_once!("cannot read this JVM's waiting threads ({cause}), so more stacks are incomplete");
    READER.get_or_init(|| ThreadStateReader::new(jvm).map_err(warn).ok()).as_ref()?.read(java_thread, memory)
}
