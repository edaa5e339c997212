//! Samples every thread by the wall clock.
//!
//! A signal wakes a sleeping thread, and ends some system calls early. So each sleep gets one signal, and the later
//! ticks only say that the stack is unchanged. A write would return with half its bytes sent, and a wait for the disk
//! takes no signal, so the stacks of those are copied from outside.

use super::signal::{MAX_WALL_THREADS, Mailbox, Sink};
use super::thread::{self, BlockedCall};
use crate::format::timer::{Body, Ticks};
use crate::os::clock::monotonic_nanos;
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::SeqCst;

/// A sleep is reported in pieces of so many nanoseconds, so that a recording that is killed has most of it.
const MAX_UNREPORTED: u64 = 250_000_000;
/// The CPU time in which a thread gets from the handler back into its sleep, with room to spare.
const MAX_RETURN_TIME: u64 = 200_000;
/// A thread that runs, and has not taken its signal in so many nanoseconds of CPU time, has blocked it.
const MAX_SIGNAL_DELAY: u64 = 1_000_000_000;
/// With less CPU time than this since its signal, a thread that waits has been in that system call all along.
const MAX_UNSAMPLED_RUN: u64 = 20_000_000;
const WRITES: [libc::c_long; 6] =
    [libc::SYS_write, libc::SYS_writev, libc::SYS_sendto, libc::SYS_sendmsg, libc::SYS_sendfile, libc::SYS_splice];

#[derive(Default)]
pub struct WallClock {
    threads: FxHashMap<u32, Watched>,
    free_mailboxes: Vec<u32>,
    pub has_missed_threads: bool,
}

struct Watched {
    mailbox: u32,
    /// At the last tick.
    cpu_time: Option<u64>,
    /// While it is known to be in the sleep of its last sample: the ticks that have not been reported.
    asleep: Option<Ticks>,
    /// Its CPU time when the mailbox was last found empty.
    answered_at: u64,
}

impl WallClock {
    pub fn add(&mut self, tid: u32) {
        if self.threads.contains_key(&tid) {
            return;
        }
        if self.threads.len() == MAX_WALL_THREADS {
            self.has_missed_threads = true;
            return;
        }
        let mailbox = self.free_mailboxes.pop().unwrap_or(self.threads.len() as u32);
        self.threads.insert(tid, Watched { mailbox, cpu_time: None, asleep: None, answered_at: 0 });
    }

    /// `elapsed` is the time since the last tick.
    pub fn tick(&mut self, sink: &Sink, elapsed: u64) {
        let mut ended = Vec::new();
        for (&tid, thread) in &mut self.threads {
            match thread.tick(tid, sink, elapsed) {
                Some(cpu_time) => {
                    self.has_missed_threads |= cpu_time.saturating_sub(thread.answered_at) > MAX_SIGNAL_DELAY
                }
                None => ended.push(tid),
            }
        }
        ended.into_iter().for_each(|tid| self.remove(tid, sink));
    }

    /// Reports the rest of its last sleep, and clears its mailbox.
    pub fn remove(&mut self, tid: u32, sink: &Sink) {
        if let Some(mut thread) = self.threads.remove(&tid) {
            thread.report_sleep(tid, sink);
            let mailbox = &sink.mailboxes[thread.mailbox as usize];
            mailbox.sleeps.store(0, SeqCst);
            mailbox.take_ticks();
            self.free_mailboxes.push(thread.mailbox);
        }
    }

    pub fn report_sleeps(&mut self, sink: &Sink) {
        self.threads.iter_mut().for_each(|(&tid, thread)| thread.report_sleep(tid, sink));
    }
}

impl Watched {
    /// Returns the thread's CPU time, or `None` if it has gone.
    fn tick(&mut self, tid: u32, sink: &Sink, elapsed: u64) -> Option<u64> {
        let (mailbox, cpu_time) = (&sink.mailboxes[self.mailbox as usize], thread::cpu_time(tid)?);
        let has_run = self.cpu_time.replace(cpu_time) != Some(cpu_time);
        let has_answered = mailbox.samples.load(SeqCst) == 0;
        if has_answered {
            self.answered_at = cpu_time;
        }
        if has_run {
            self.report_sleep(tid, sink);
            self.asleep = is_back_asleep(tid, mailbox, cpu_time).then(Ticks::default);
        }
        match &mut self.asleep {
            Some(ticks) => {
                *ticks = Ticks { samples: ticks.samples + 1, nanoseconds: ticks.nanoseconds + elapsed };
                if ticks.nanoseconds >= MAX_UNREPORTED {
                    self.report_sleep(tid, sink);
                }
            }
            None => {
                // One that has not run yet will have the same stack when it takes the signal that it has been sent.
                let needs_signal = has_run || has_answered;
                mailbox.add_tick(elapsed);
                let call = thread::blocked_call(tid);
                // A thread that waits in a page fault shows as in call -1.
                call.as_ref()
                    .filter(|call| call.number >= 0)
                    .inspect(|call| mailbox.syscall_return.store(call.pc, SeqCst));
                match call.filter(|call| !needs_signal || WRITES.contains(&call.number)) {
                    // Having blocked the signal, it has run in some of these ticks, and nothing tells where.
                    Some(_) if cpu_time.saturating_sub(self.answered_at) > MAX_UNSAMPLED_RUN => {
                        sink.ring.add_lost(mailbox.take_ticks().map_or(0, |ticks| ticks.samples));
                    }
                    Some(call) => self.sample_from_outside(tid, &call, sink),
                    None if needs_signal => thread::signal(tid, sink.signal_value(self.mailbox)),
                    None => {}
                }
            }
        }
        Some(cpu_time)
    }

    /// If the thread moves meanwhile, its ticks stay for the next sample.
    fn sample_from_outside(&mut self, tid: u32, &BlockedCall { sp, pc, .. }: &BlockedCall, sink: &Sink) {
        let stack = &thread::copy_stack(sp);
        if thread::cpu_time(tid) == self.cpu_time
            && let Some(ticks) = sink.mailboxes[self.mailbox as usize].take_ticks()
        {
            self.asleep =
                sink.push(monotonic_nanos(), tid, Body::Blocked { ticks, sp, pc, stack }).then(Ticks::default);
        }
    }

    fn report_sleep(&mut self, tid: u32, sink: &Sink) {
        if let Some(ticks) = self.asleep.as_mut().map(std::mem::take).filter(|ticks| ticks.samples > 0) {
            sink.push(monotonic_nanos(), tid, Body::Unchanged(ticks));
        }
    }
}

/// Whether all that the thread has done since its sample is to go back into the sleep that the signal ended.
fn is_back_asleep(tid: u32, mailbox: &Mailbox, cpu_time: u64) -> bool {
    let sleeps = mailbox.sleeps.swap(0, SeqCst);
    sleeps != 0
        && cpu_time.saturating_sub(mailbox.cpu_time.load(SeqCst)) <= MAX_RETURN_TIME
        && thread::sleeps_if_asleep(tid) == Some(sleeps)
}
