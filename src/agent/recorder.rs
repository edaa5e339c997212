//! `recorder=`: the agent's connection to one `opjvm record`.
//!
//! The connection is that recording's claim on its code log and its samplers. However `opjvm` ends, the kernel hangs up
//! for it, and the JVM is left as it was.

use super::memory::MemorySampler;
use super::sampling::Sink;
use super::timer::Timer;
use crate::jvm::Jvm;
use crate::os::fork::NotInherited;
use rustix::fs::{Mode, OFlags};
use rustix::net::{self, SocketAddrUnix};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use wire::format::recorder::{Address, Hello, Order};
use wire::format::reply::{self, Line};
use wire::format::version::VERSION;
use wire::os::packets;

/// How long the JVM waits for a recorder that has been stopped, or is very busy.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const LOG_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Recorder {
    _not_inherited: NotInherited,
    socket: OwnedFd,
    address: Address,
    order: Order,
    /// From the first order that asks for samples.
    sink: Option<Arc<Sink>>,
    timer: Option<Timer>,
    memory: Option<MemorySampler>,
}

impl Recorder {
    /// Returns it with the file that it offers for the code log, or `None` if the recording is over.
    pub fn call(address: &Address) -> io::Result<Option<(Self, File)>> {
        let Some(socket) = connect(address) else { return Ok(None) };
        let _not_inherited = NotInherited::new(socket.as_raw_fd());
        let (order, sink, timer, memory) = Default::default();
        let mut recorder = Self { _not_inherited, socket, address: address.clone(), order, sink, timer, memory };
        _ = packets::send(&recorder.socket, &Hello { version: VERSION }.encode(address), &[]);
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        while !packets::wait([recorder.socket.as_fd()], deadline.saturating_duration_since(Instant::now())) {
            if Instant::now() >= deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        let Some((order, mut next)) = recorder.receive_order() else { return Ok(None) };
        let mut accept = || {
            let (log, needs_ring) = (next()?, order.timer.is_some() || order.has_allocations());
            (recorder.order, recorder.sink) = (order, needs_ring.then(|| Sink::open(next()?)).transpose()?);
            let timer = order.timer.zip(recorder.sink.clone());
            recorder.timer = timer.map(|(order, sink)| Timer::new(order, sink)).transpose()?;
            Ok(log)
        };
        match accept() {
            Ok(log) => Ok(Some((recorder, log.into()))),
            Err(refusal) => {
                recorder.tell(&Line::Error(refusal));
                Ok(None)
            }
        }
    }

    /// With a function that gives its descriptors in turn. `None` if the recorder has hung up.
    fn receive_order(&self) -> Option<(Order, impl FnMut() -> Result<OwnedFd, String> + use<>)> {
        let (packet, descriptors) = packets::receive(&self.socket).ok()?;
        let mut descriptors = descriptors.into_iter();
        // The kernel leaves out those for which this process has no room.
        let next = move || descriptors.next().ok_or_else(|| "it has no free descriptor: raise its `ulimit -n`".into());
        Some((Order::decode(&packet, &self.address)?, next))
    }

    pub fn log_released_from(&self) -> Option<u64> {
        self.order.log_released_from
    }

    /// A recorder that has gone is no error.
    pub fn tell(&self, line: &Line) {
        let mut packet = Vec::new();
        reply::encode(&mut packet, line);
        _ = packets::send(&self.socket, &packet, &[]);
    }

    /// Call it once the code log has been opened. An event that this JVM cannot give leaves the others as they are.
    pub fn start_sampling_memory(&mut self, jvm: &'static Jvm) {
        if let Some(sink) = self.sink.clone().filter(|_| self.order.has_allocations()) {
            self.memory = MemorySampler::start(jvm, sink, self.order.allocations, |text| self.warn(text));
        }
    }

    fn warn(&self, warning: String) {
        self.tell(&Line::Warning(warning));
    }

    /// Runs the samplers until the recorder hangs up.
    pub fn serve(&mut self, has_log_failed: impl Fn() -> bool) {
        let (timer, memory, recorder) = (self.timer.take(), self.memory.take(), &*self);
        std::thread::scope(|scope| {
            let (_running, stopped) = mpsc::channel::<()>();
            if let Some(memory) = memory {
                let thread = std::thread::Builder::new().name("opjvm-memory".into());
                if let Err(cause) = thread.spawn_scoped(scope, move || memory.run(&stopped, |it| recorder.warn(it))) {
                    recorder.warn(format!("has no samples of memory, since it cannot start a thread: {cause}"));
                }
            }
            recorder.run_timer(timer, has_log_failed);
        });
    }

    /// Runs the one that has been ordered, or comes to be.
    fn run_timer(&self, mut timer: Option<Timer>, has_log_failed: impl Fn() -> bool) {
        let (warn, mut next_check) = (|warning| self.warn(warning), Some(Instant::now()));
        let mut rest = |time| {
            if next_check.take_if(|due| *due <= Instant::now()).is_some() {
                if has_log_failed() {
                    warn("had to close its code log, for a full disk, `ulimit -f` or `limit=`, so later code has no names".into());
                } else {
                    next_check = Some(Instant::now() + LOG_CHECK_INTERVAL);
                }
            }
            !packets::wait([self.socket.as_fd()], time)
        };
        loop {
            timer.take().into_iter().for_each(|timer| timer.run(&mut rest, warn));
            while rest(LOG_CHECK_INTERVAL) {}
            let Some((Order { timer: Some(order), .. }, mut next)) = self.receive_order() else { return };
            let refuse = |cause| warn(format!("needs the timer, but cannot have it, since {cause}"));
            let sink = self.sink.clone().map_or_else(|| Sink::open(next()?), Ok);
            timer = sink.and_then(|sink| Timer::new(order, sink)).map_err(refuse).ok();
        }
    }
}

fn connect(address: &Address) -> Option<OwnedFd> {
    let to = |address: SocketAddrUnix| packets::socket().ok().filter(|socket| net::connect(socket, &address).is_ok());
    to(SocketAddrUnix::new_abstract_name(address.socket_name().as_bytes()).ok()?).or_else(|| {
        let path = address.path.as_ref()?;
        let folder = rustix::fs::open(path.parent()?, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        to(packets::address_in(&folder, path.file_name()?).ok()?)
    })
}
