//! `recorder=`: the agent's connection to one `opjvm record`.
//!
//! The connection is that recording's claim on the code log and its timer. However `opjvm` ends, the kernel hangs up
//! for it, and the JVM is left as it was.

use super::timer::Timer;
use crate::os::fork::NotInherited;
use rustix::fs::{Mode, OFlags};
use rustix::net::{self, SocketAddrUnix};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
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
    timer: Option<Timer>,
}

impl Recorder {
    /// Returns it with the file that it offers for the code log, or `None` if the recording is over.
    pub fn call(address: &Address) -> io::Result<Option<(Self, File)>> {
        let Some(socket) = connect(address) else { return Ok(None) };
        let _not_inherited = NotInherited::new(socket.as_raw_fd());
        let mut recorder = Self { _not_inherited, socket, address: address.clone(), timer: None };
        _ = packets::send(&recorder.socket, &Hello { version: VERSION }.encode(address), &[]);
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        while !packets::wait([recorder.socket.as_fd()], deadline.saturating_duration_since(Instant::now())) {
            if Instant::now() >= deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        let Some((order, mut next)) = recorder.receive_order() else { return Ok(None) };
        match next().and_then(|log| Ok((log, order.timer.map(|order| Timer::new(order, next()?)).transpose()?))) {
            Ok((log, timer)) => {
                recorder.timer = timer;
                Ok(Some((recorder, log.into())))
            }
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

    /// A recorder that has gone is no error.
    pub fn tell(&self, line: &Line) {
        let mut packet = Vec::new();
        reply::encode(&mut packet, line);
        _ = packets::send(&self.socket, &packet, &[]);
    }

    /// Runs the timer, if one has been ordered or comes to be, until the recorder hangs up.
    pub fn serve(&mut self, has_log_failed: impl Fn() -> bool) {
        let (mut timer, mut next_check) = (self.timer.take(), Some(Instant::now()));
        let warn = |warning| self.tell(&Line::Warning(warning));
        let mut rest = |time| {
            if next_check.take_if(|due| *due <= Instant::now()).is_some() {
                if has_log_failed() {
                    warn("had to close its code log, for a full disk or `limit=`, so later code has no names".into());
                } else {
                    next_check = Some(Instant::now() + LOG_CHECK_INTERVAL);
                }
            }
            !packets::wait([self.socket.as_fd()], time)
        };
        loop {
            timer.take().into_iter().for_each(|timer| timer.run(&mut rest, warn));
            while rest(LOG_CHECK_INTERVAL) {}
            let Some((Order { timer: Some(order) }, mut next)) = self.receive_order() else { return };
            let refuse = |cause| warn(format!("needs the timer, but cannot have it, since {cause}"));
            timer = next().and_then(|memory| Timer::new(order, memory)).map_err(refuse).ok();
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
