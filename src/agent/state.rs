//! The state that requests share with the JVM's callbacks.

use crate::jvm::{Jvm, NameCache};
use crate::output::Fanout;
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Made at the first start and never freed, because callbacks outlive VMDeath and Agent_OnUnload.
pub struct Connection {
    pub jvm: Jvm,
    pub names: NameCache,
}

pub static CONNECTION: OnceLock<Connection> = OnceLock::new();

/// Events may still wait in [`super::queue`]. The lock is never held across a call into the JVM or a wait.
pub static OUTPUTS: Mutex<Fanout> = Mutex::new(Fanout::new());

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

pub fn set_started() {
    HAS_STARTED.store(true, SeqCst);
}

/// Whether a thread of the agent's can join the JVM. Unlike the lifecycle's phase, this needs no lock.
pub fn has_started() -> bool {
    HAS_STARTED.load(SeqCst)
}

pub fn connection() -> Option<&'static Connection> {
    CONNECTION.get()
}
