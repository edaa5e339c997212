//! One JVM of a recording: the connection to its agent, its code log and its CPU time.

use super::code_log::RecordedLog;
use super::demand::Demand;
use profile::{Entry, Marker};
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::time::Duration;
use wire::format::reply::{self, Line};
use wire::os::clock::monotonic_nanos;
use wire::os::libraries::LibraryWatch;
use wire::os::packets;
use wire::os::process::{CpuTime, Process, is_dead};

/// Reading the CPU time costs the kernel a poll at every thread.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct RecordedJvm {
    pub process: Process,
    /// `None` once the agent has hung up.
    pub socket: Option<OwnedFd>,
    pub log: RecordedLog,
    /// The agent has said that it writes the log, and has listed what was there.
    pub is_logging: bool,
    pub watch: LibraryWatch,
    /// It has ended, or its agent has hung up.
    pub has_left: bool,
    /// What its agent has said that its samples lack.
    pub warnings: Vec<String>,
    /// Each with its time.
    first_poll: (u64, CpuTime),
    last_poll: (u64, CpuTime),
    demand: Demand,
}

/// What a JVM used in one chunk.
pub struct Usage {
    pid: u32,
    cpu_time: CpuTime,
    /// `None` if it was too brief to tell.
    pub was_idle: Option<bool>,
    pub markers: Vec<Marker>,
}

impl RecordedJvm {
    /// All its CPU time so far counts as recorded.
    pub fn new(process: Process, socket: OwnedFd, log: RecordedLog, tick: Duration) -> Self {
        let (poll, watch) = ((monotonic_nanos(), CpuTime::default()), LibraryWatch::default());
        Self {
            demand: Demand::new(&process, tick),
            process,
            socket: Some(socket),
            log,
            is_logging: false,
            watch,
            has_left: false,
            warnings: Vec::new(),
            first_poll: poll,
            last_poll: poll,
        }
    }

    pub fn count_time_from_now(&mut self) {
        self.poll_cpu_time(true);
        self.take_usage();
    }

    /// What the agent has said since the last call.
    pub fn take_lines(&mut self) -> Vec<Line> {
        let mut lines = Vec::new();
        while let Some(socket) = &self.socket {
            match packets::receive(socket) {
                Ok((packet, _)) if !packet.is_empty() => lines.extend(reply::decode(&packet)),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                _ => (self.socket, self.has_left) = (None, true),
            }
        }
        lines
    }

    /// Call it often, since the time cannot be read once the process has gone. If it has looked, it returns the time,
    /// and the JVM's CPU time.
    pub fn poll_cpu_time(&mut self, is_forced: bool) -> Option<(u64, CpuTime)> {
        let now = monotonic_nanos();
        (is_forced || Duration::from_nanos(now - self.last_poll.0) >= POLL_INTERVAL).then(|| {
            let stat = self.process.stat();
            let cpu_time = stat.as_ref().map_or(self.last_poll.1, CpuTime::of);
            self.last_poll = (now, cpu_time);
            self.has_left |= stat.is_none_or(|stat| is_dead(stat.state));
            self.demand.poll(&self.process, cpu_time.user + cpu_time.kernel, is_forced);
            self.last_poll
        })
    }

    /// From the last call to the last poll.
    pub fn take_usage(&mut self) -> Usage {
        let ((start, before), (end, after)) = (std::mem::replace(&mut self.first_poll, self.last_poll), self.last_poll);
        let (user, kernel) = (after.user.saturating_sub(before.user), after.kernel.saturating_sub(before.kernel));
        let was_idle = self.demand.was_idle(user + kernel, Duration::from_nanos(end - start));
        let (pid, markers) = (self.process.pid, self.demand.markers(self.process.pid));
        self.demand.forget_the_past();
        Usage { pid, cpu_time: CpuTime { user, kernel }, was_idle, markers }
    }
}

impl Usage {
    pub fn cpu_time(&self) -> Entry {
        Entry::CpuTime { pid: self.pid, nanoseconds: (self.cpu_time.user + self.cpu_time.kernel).as_nanos() as u64 }
    }

    /// For a sampler that may not sample the kernel.
    pub fn hidden_time(&self) -> Entry {
        Entry::HiddenTime(self.cpu_time.kernel.as_nanos() as u64)
    }
}
