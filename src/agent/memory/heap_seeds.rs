//! Gives HotSpot's sampling a random seed whenever a thread starts.
//!
//! Its own seed is the new thread's address. Addresses are used again, so brief threads would all be sampled at the same
//! few points, and a site there would get several times its bytes.

use crate::agent::sampling::scrambled;
use crate::jvm::{HeapSamplerState, Jvm};
use crate::logging::warn_once;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use wire::os::clock::monotonic_nanos;

/// A search can take a new thread some tenths of a millisecond.
const MAX_SEARCHES: u32 = 1000;

static STATE: OnceLock<HeapSamplerState> = OnceLock::new();

/// For one sampling.
#[derive(Default)]
pub struct Seeder {
    searches: AtomicU32,
}

impl Seeder {
    /// On a new thread. `interval` is HotSpot's.
    pub fn reseed(&self, jvm: &Jvm, interval: u64) {
        if STATE.get().is_none() && self.searches.load(Relaxed) < MAX_SEARCHES {
            let is_last = self.searches.fetch_add(1, Relaxed) + 1 == MAX_SEARCHES;
            match HeapSamplerState::find(jvm, interval) {
                Ok(state) => _ = STATE.set(state),
                Err(cause) if is_last => {
                    warn_once!("cannot seed this JVM's sampling ({cause}), so alloc may be wrong for brief threads");
                }
                Err(_) => {}
            }
        }
        STATE.get().inspect(|state| state.reseed(interval, scrambled(monotonic_nanos())));
    }
}
