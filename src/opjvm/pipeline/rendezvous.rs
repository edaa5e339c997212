//! The sockets at which agents call a recording.

use crate::attach::peer_pid;
use anyhow::{Context, Result};
use oprofile_jvmti::format::recorder::{Address, Hello, Order, TimerOrder};
use oprofile_jvmti::os::packets;
use rustix::fs::{AtFlags, Mode};
use rustix::net::{self, SocketAddrUnix, SocketFlags};
use rustix::process::umask;
use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

/// Every user can call, so only so many silent callers are kept.
const MAX_CALLERS: usize = 256;

pub struct Rendezvous {
    address: Address,
    listeners: Vec<OwnedFd>,
    /// The one that holds a socket's file.
    folder: Option<OwnedFd>,
    /// They have not given their password yet.
    callers: VecDeque<OwnedFd>,
}

/// An agent that waits for its order.
pub struct Call {
    pub pid: u32,
    pub socket: OwnedFd,
    password: u64,
}

impl Call {
    pub fn answer(&self, log: BorrowedFd, timer: Option<(TimerOrder, OwnedFd)>) -> io::Result<()> {
        let (timer, memory) = timer.unzip();
        let descriptors: Vec<_> = [log].into_iter().chain(memory.as_ref().map(AsFd::as_fd)).collect();
        packets::send(&self.socket, &Order { password: self.password, timer }.encode(), &descriptors)
    }
}

impl Rendezvous {
    /// Its first socket is in no folder, so nothing that the program does to its files can take it away.
    pub fn open() -> Result<Self> {
        // The standard library seeds its hashers from the kernel's random numbers.
        let [number, agent_password, recorder_password] = [0, 1, 2].map(|it| RandomState::new().hash_one(it));
        let address = Address { number, agent_password, recorder_password, path: None };
        let name = SocketAddrUnix::new_abstract_name(address.socket_name().as_bytes())?;
        let listener = listen(&name).context("cannot make a socket for the agent")?;
        Ok(Self { address, listeners: vec![listener], folder: None, callers: VecDeque::new() })
    }

    /// Adds a socket for JVMs in another network namespace, in a folder that they know as `path`.
    pub fn listen_in(&mut self, folder: BorrowedFd, path: &Path) -> io::Result<()> {
        // It goes into the agent's options.
        path.to_str().filter(|path| !path.contains(',')).ok_or(io::ErrorKind::InvalidFilename)?;
        let (name, folder) = (self.address.socket_name(), folder.try_clone_to_owned()?);
        let address = packets::address_in(&folder, &name)?;
        // Root's command can start JVMs of other users. A chmod afterwards could be led astray by a link.
        let mask = umask(Mode::empty());
        let listener = listen(&address);
        umask(mask);
        self.listeners.push(listener?);
        (self.folder, self.address.path) = (Some(folder), Some(path.join(name)));
        Ok(())
    }

    pub fn remove_socket_file(&mut self) {
        if let Some(folder) = self.folder.take() {
            _ = rustix::fs::unlinkat(folder, self.address.socket_name(), AtFlags::empty());
        }
    }

    pub fn agent_options(&self) -> String {
        format!("recorder={}", self.address)
    }

    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listeners.iter().chain(&self.callers).map(AsFd::as_fd)
    }

    /// It does not wait.
    pub fn take_calls(&mut self) -> Vec<Call> {
        for listener in &self.listeners {
            let accept = || net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK).ok();
            self.callers.extend(std::iter::from_fn(accept).take(MAX_CALLERS));
        }
        let (mut calls, password) = (Vec::new(), self.address.recorder_password);
        for socket in std::mem::take(&mut self.callers) {
            match packets::receive(&socket) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => self.callers.push_back(socket),
                Ok((packet, _))
                    if Hello::decode(&packet).is_some_and(|it| it.password == self.address.agent_password) =>
                {
                    calls.extend(peer_pid(&socket).map(|pid| Call { pid, socket, password }));
                }
                _ => {}
            }
        }
        self.callers.drain(..self.callers.len().saturating_sub(MAX_CALLERS));
        calls
    }
}

impl Drop for Rendezvous {
    fn drop(&mut self) {
        self.remove_socket_file();
    }
}

fn listen(address: &SocketAddrUnix) -> io::Result<OwnedFd> {
    let socket = packets::socket()?;
    net::bind(&socket, address)?;
    net::listen(&socket, MAX_CALLERS as i32)?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_caller_with_the_password_is_answered_and_a_silent_one_holds_nobody_up() {
        let mut rendezvous = Rendezvous::open().unwrap();
        let (name, right) = (rendezvous.address.socket_name(), rendezvous.address.agent_password);
        let callers = [None, Some(!right), Some(right)].map(|password| {
            let socket = packets::socket().unwrap();
            net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes()).unwrap()).unwrap();
            password.inspect(|&password| packets::send(&socket, &Hello { password }.encode(), &[]).unwrap());
            socket
        });
        let calls = rendezvous.take_calls();
        assert_eq!(calls.iter().map(|call| call.pid).collect::<Vec<_>>(), [std::process::id()]);
        calls[0].answer(callers[0].as_fd(), None).unwrap();
        let descriptors = callers.map(|socket| packets::receive(socket).map_or(0, |(_, all)| all.len()));
        assert_eq!(descriptors, [0, 0, 1]);
    }
}
