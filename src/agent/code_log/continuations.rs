//! Prepares the timer's copying of virtual threads' frames, which needs a thread of the JVM's.
//!
//! It is a topic because every recording has a code log, and the log's watcher is such a thread.

use super::watcher::Topic;
use crate::agent::pauses;
use crate::jvm::{self, Continuations, Jvm};
use crate::logging::warn_once;
use std::sync::OnceLock;

static CONTINUATIONS: OnceLock<Option<Continuations>> = OnceLock::new();

/// Keeps the way to the frames open under ZGC.
struct Refresher {
    jvm: &'static Jvm,
    /// The collector's, at the last refresh.
    phase: u64,
}

pub(super) fn begin(jvm: &'static Jvm) -> Option<Box<dyn Topic>> {
    if CONTINUATIONS.get().is_none() {
        let warn = |cause| warn_once!("cannot read this JVM's virtual threads ({cause}), so they lack outer frames");
        _ = CONTINUATIONS.set(Continuations::new(jvm).map_err(warn).ok().flatten());
    }
    CONTINUATIONS.get()?.as_ref()?.references_go_stale().then(|| Box::new(Refresher { jvm, phase: 0 }) as _)
}

/// `None` until the program has made a virtual thread. A signal handler may call it.
pub fn in_use() -> Option<&'static Continuations> {
    CONTINUATIONS.get()?.as_ref().filter(|continuations| continuations.are_in_use())
}

impl Topic for Refresher {
    fn poll(&mut self, _is_last: bool) {
        let phase = pauses::phase();
        if let Some(continuations) = in_use().filter(|_| phase != self.phase) {
            self.phase = phase;
            continuations.refresh_references(self.jvm).unwrap_or_else(jvm::Error::report);
        }
    }
}
