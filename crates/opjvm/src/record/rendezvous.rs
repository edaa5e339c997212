//! The sockets at which agents call a recording.
//!
//! Every user can find them, so a caller is judged by what the kernel says of it.

use crate::attach::{Peer, peer_of};
use crate::random;
use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Mode};
use rustix::net::{self, SocketAddrUnix, SocketFlags};
use rustix::process::{geteuid, umask};
use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use wire::format::recorder::{Address, Hello, Order, Secret};
use wire::os::packets;
use wire::os::process::Process;

/// Every user can call, so only so many silent callers are kept.
const MAX_CALLERS: usize = 256;

pub struct Rendezvous {
    secret: Secret,
    address: Address,
    /// This process and its descendants may call, whoever their user is.
    subject: u32,
    listeners: Vec<OwnedFd>,
    /// The one that holds a socket's file.
    folder: Option<OwnedFd>,
    /// They have not said hello yet.
    callers: VecDeque<OwnedFd>,
    /// The first caller that was turned away.
    pub stranger: Option<Peer>,
}

/// An agent that waits for its order.
pub struct Call {
    pub pid: u32,
    pub socket: OwnedFd,
    pub version: u64,
}

impl Rendezvous {
    /// Its first socket is in no folder, so nothing that the program does to its files can take it away.
    pub fn open() -> Result<Self> {
        let secret = random::bytes()?;
        let address = Address::of(&secret);
        let name = SocketAddrUnix::new_abstract_name(address.socket_name().as_bytes())?;
        let listener = listen(&name).context("cannot make a socket for the agent")?;
        let (folder, callers, stranger) = Default::default();
        Ok(Self { secret, address, subject: std::process::id(), listeners: vec![listener], folder, callers, stranger })
    }

    /// For a JVM that this process has not started.
    pub fn expect(&mut self, pid: u32) {
        self.subject = pid;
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

    /// An agent's first order has the file for its code log.
    pub fn send_order(
        &self,
        agent: &OwnedFd,
        log: Option<BorrowedFd>,
        (order, ring): &(Order, Option<OwnedFd>),
    ) -> io::Result<()> {
        let descriptors: Vec<_> = log.into_iter().chain(ring.as_ref().map(AsFd::as_fd)).collect();
        packets::send(agent, &order.encode(&self.secret), &descriptors)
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
        let mut calls = Vec::new();
        for socket in std::mem::take(&mut self.callers) {
            match packets::receive(&socket) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => self.callers.push_back(socket),
                Ok((packet, _)) => calls.extend(self.check_call(socket, &packet)),
                Err(_) => {}
            }
        }
        self.callers.drain(..self.callers.len().saturating_sub(MAX_CALLERS));
        calls
    }

    fn check_call(&mut self, socket: OwnedFd, packet: &[u8]) -> Option<Call> {
        let (Hello { version }, peer) = (Hello::decode(packet, &self.address)?, peer_of(&socket).ok()?);
        if !self.is_welcome(peer) {
            self.stranger.get_or_insert(peer);
            return None;
        }
        Some(Call { pid: peer.pid, socket, version })
    }

    /// This user and root need not be in the family: a daemon may start a JVM with the command's variables.
    fn is_welcome(&self, Peer { pid, uid }: Peer) -> bool {
        // The caller may have ended, and left its id to a process of another user.
        let is_caller = |process: &Process| process.status().is_some_and(|status| status.euid == uid);
        [0, geteuid().as_raw()].contains(&uid)
            || Process::open(pid).is_ok_and(|process| is_caller(&process) && process.is_in_family_of(self.subject))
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
    fn only_a_caller_with_the_address_is_answered_and_a_silent_one_holds_nobody_up() {
        let mut rendezvous = Rendezvous::open().unwrap();
        let (right, other) = (rendezvous.address.clone(), Rendezvous::open().unwrap().address.clone());
        let callers = [None, Some(&other), Some(&right)].map(|address| {
            let socket = packets::socket().unwrap();
            net::connect(&socket, &SocketAddrUnix::new_abstract_name(right.socket_name().as_bytes()).unwrap()).unwrap();
            address.inspect(|address| packets::send(&socket, &Hello { version: 9 }.encode(address), &[]).unwrap());
            socket
        });
        let calls = rendezvous.take_calls();
        assert_eq!(calls.iter().map(|call| (call.pid, call.version)).collect::<Vec<_>>(), [(std::process::id(), 9)]);
        rendezvous.send_order(&calls[0].socket, Some(callers[0].as_fd()), &Default::default()).unwrap();
        let descriptors = callers.map(|socket| packets::receive(socket).map_or(0, |(_, all)| all.len()));
        assert_eq!(descriptors, [0, 0, 1]);
    }

    #[test]
    fn an_id_in_the_family_does_not_vouch_for_another_user() {
        let (pid, uid) = (std::process::id(), geteuid().as_raw());
        let welcomed = [uid, uid + 1].map(|uid| Rendezvous::open().unwrap().is_welcome(Peer { pid, uid }));
        assert_eq!(welcomed, [true, false]);
    }
}
