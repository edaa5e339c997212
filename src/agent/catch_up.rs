//! Before outputs close, recovers the loads that are still in the JVM's queue, which it would drop, and those that an
//! output has missed.

use super::state::OUTPUTS;
use super::{code_log, queue};
use crate::jvm::Jvm;
use crate::output::{Health, OutputId};
use std::thread::sleep;
use std::time::{Duration, Instant};
use wire::code::Origin;

/// How long to wait for late events, in the hope of saving a replay: about a fifth of what that takes.
const WAIT_PER_METHOD: Duration = Duration::from_micros(2);
const EVENT_POLL_INTERVAL: Duration = Duration::from_micros(250);
const HEALTH_POLL_INTERVAL: Duration = Duration::from_millis(5);

pub fn catch_up(jvm: &Jvm, chosen: impl Fn(OutputId) -> bool, deadline: Instant) {
    let any_is = |wanted: &[Health]| OUTPUTS.lock().health().any(|(id, health)| chosen(id) && wanted.contains(&health));
    queue::outputs().begin_closing(&chosen);
    code_log::begin_closing(&chosen);
    while any_is(&[Health::Working, Health::Behind]) {
        while any_is(&[Health::Behind]) && Instant::now() < deadline {
            sleep(HEALTH_POLL_INTERVAL);
        }
        let dropped = queue::outputs().dropped_loads();
        jvm.replay_stubs();
        if are_all_methods_reported() {
            log::debug!("all compiled methods have been reported, so they are not replayed");
        } else {
            jvm.replay_methods();
        }
        let has_dropped = queue::outputs().dropped_loads() != dropped;
        if !(has_dropped || any_is(&[Health::Behind])) || Instant::now() >= deadline {
            break;
        }
    }
}

/// Whether the outputs have each method that is in the code cache now, or get it within a moment.
fn are_all_methods_reported() -> bool {
    let (missing, count) = queue::with_reported(|reported| {
        reported.forget_lost(|identity| OUTPUTS.lock().depth_wanted(identity, Origin::Replay).is_some());
        (reported.missing(), reported.count())
    });
    let Some(mut missing) = missing else { return false };
    let deadline = Instant::now() + WAIT_PER_METHOD * count as u32;
    while !missing.is_empty() && Instant::now() + EVENT_POLL_INTERVAL < deadline {
        sleep(EVENT_POLL_INTERVAL);
        queue::with_reported(|reported| reported.keep_missing(&mut missing));
    }
    missing.is_empty()
}
