//! The agent's state from launch to shutdown, and the JVM's events that change it.

use super::catch_up::catch_up;
use super::outputs::{self, CLOSE_TIMEOUT};
use super::state::{Connection, OUTPUTS, connection, set_started};
use super::{code_log, memory, timer};
use crate::logging;
use parking_lot::Mutex;
use std::time::Instant;
use wire::options::{Options, Selection};

/// Serialises requests and shutdown. No code or class callback takes it.
pub static LIFECYCLE: Mutex<Lifecycle> =
    Mutex::new(Lifecycle { phase: Phase::Starting, launched_with: None, activity: Activity::Idle });

pub struct Lifecycle {
    phase: Phase,
    /// The defaults of each later start, so that an attach with no options wakes a dormant agent as it was set up.
    pub launched_with: Option<Options>,
    pub activity: Activity,
}

/// How far the JVM has come. It never goes back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// No thread of the agent's can join the JVM yet.
    Starting,
    /// VMInit has come, or an attach.
    Running,
    /// The outputs are closed, and requests are refused.
    ShutDown,
}

pub enum Activity {
    /// None of the user's outputs is open: the agent is new, dormant or stopped.
    Idle,
    /// With the options of the last request.
    Active(Box<Options>),
}

impl Lifecycle {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn advance_to(&mut self, phase: Phase) {
        self.phase = self.phase.max(phase);
        if phase == Phase::Running {
            set_started();
        }
    }

    /// The options that a request starts from. Of an earlier attach's settings, only `debug` and `log` carry over.
    pub fn inherited(&self) -> Options {
        let launched = self.launched_with.clone();
        let Activity::Active(running) = &self.activity else { return launched.unwrap_or_default() };
        let open = Selection { auto: false, named: OUTPUTS.lock().user_kinds().into_iter().collect() };
        let base = launched.unwrap_or_else(|| Options { output: Some(open), ..Options::default() });
        Options { debug: running.debug, log: running.log.clone(), ..base }
    }
}

/// VMInit. Some stubs, and methods compiled during start-up, are only ever posted by a replay.
pub fn vm_started() {
    let mut lifecycle = LIFECYCLE.lock();
    if let Some(Connection { jvm, .. }) = connection() {
        jvm.replay();
        code_log::start_topics(jvm);
    }
    lifecycle.advance_to(Phase::Running);
}

/// ThreadEnd. On a JVM that replays nothing in VMDeath, the exiting thread's is the last chance.
pub fn thread_ended(Connection { jvm, .. }: &Connection) {
    if !jvm.replays_in_vm_death() && jvm.is_exiting_on_this_thread() {
        catch_up(jvm, |_| true, Instant::now() + CLOSE_TIMEOUT);
    }
}

/// VMDeath, and Agent_OnUnload for a JVM that never got that far. Only the first call does anything.
pub fn shut_down() {
    // A request that the VM's last safepoint has frozen would hold the lock for ever.
    if let Some(mut lifecycle) = LIFECYCLE.try_lock_for(2 * CLOSE_TIMEOUT)
        && lifecycle.phase != Phase::ShutDown
    {
        lifecycle.advance_to(Phase::ShutDown);
        timer::at_exit();
        memory::at_exit();
        outputs::close_at_exit();
        logging::flush_at_exit();
    }
}
