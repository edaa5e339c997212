//! What a timer's own thread shares with the JVM's threads, which add themselves as they start and flush it at exit.

use super::admission::{self, Verdict};
use super::signal::TimerSink;
use super::table::ThreadTable;
use super::thread::{self, CpuTimer};
use crate::jvm::NativeThread;
use crate::os::own_memory::OwnMemory;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::io::ErrorKind;
use std::sync::Arc;
use wire::format::samples::Body;
use wire::os::clock::monotonic_nanos;

/// No lock here is held for long.
pub struct TimerState {
    pub sink: Arc<TimerSink>,
    pub threads: ThreadTable,
    /// What the samples lack, and why, as far as it has not been passed on.
    pub shortfalls: Mutex<FxHashSet<String>>,
    pub memory: Mutex<OwnMemory>,
}

impl TimerState {
    pub fn new(sink: Arc<TimerSink>, memory: OwnMemory) -> Self {
        Self { sink, threads: ThreadTable::new(), shortfalls: Mutex::default(), memory: Mutex::new(memory) }
    }

    pub fn add_current_thread(&self) {
        let verdict = admission::judge_current_thread(&self.memory.lock());
        self.apply(NativeThread::current_id(), &verdict);
    }

    /// A verdict replaces any timer under that id, which may be of a thread that has ended.
    pub fn apply(&self, tid: u32, verdict: &Verdict) {
        self.threads.update(tid, |timer| match *verdict {
            Verdict::Admitted(signal_stack) => *timer = self.start_timer(tid, signal_stack),
            Verdict::Open => {}
            Verdict::Refused(reason) => {
                *timer = None;
                let text = "has native threads that got no timer, since they";
                self.shortfalls.lock().insert(format!("{text} {reason}: only the kernel sampler sees those"));
            }
        });
    }

    fn start_timer(&self, tid: u32, signal_stack: Option<u64>) -> Option<CpuTimer> {
        let cpu_time = thread::cpu_time(tid)?;
        // It is announced once it is certain, but with a time from before its first sample.
        let time = monotonic_nanos();
        let timer = CpuTimer::start(tid, self.sink.signal_value(signal_stack), &self.sink.order);
        match &timer {
            Ok(_) => _ = self.sink.push(time, tid, Body::Timed { cpu_time }),
            Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) || thread::cpu_time(tid).is_none() => {}
            Err(cause) => {
                let cure = match cause.kind() {
                    ErrorKind::WouldBlock => "its user may have no more, so raise its `ulimit -i`".into(),
                    _ => format!("allow it the system call timer_create ({cause})"),
                };
                self.shortfalls.lock().insert(format!("has threads that got no timer: {cure}"));
            }
        }
        timer.ok()
    }

    /// For a thread that has ended. It reports the rest of its last wait, and then its exit.
    pub fn remove(&self, tid: u32) {
        if let Some(watch) = self.threads.remove(tid).and_then(|thread| thread.watch) {
            watch.report_wait(&self.sink);
        }
        self.sink.push(monotonic_nanos(), tid, Body::Exit);
    }

    pub fn flush(&self) {
        self.sink.poll();
        self.threads.watches().iter().for_each(|watch| watch.report_wait(&self.sink));
    }
}
