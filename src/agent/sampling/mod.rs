//! What the agent's samplers share: a recording's ring, and the means to copy a thread's stack into it.

mod heap_frames;
mod mappings;
#[allow(unsafe_code)]
pub mod own_stack;
#[allow(unsafe_code)]
mod slot;
#[allow(unsafe_code)]
mod this_thread;

pub use slot::Slot;
pub use this_thread::{keeping_errno, thread_name, with_context};

use heap_frames::HeapFrames;
use parking_lot::Mutex;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;
use wire::format::samples::{Body, CONTEXT_WORDS, Record};
use wire::os::libraries::LoadWatch;
use wire::os::ring::Ring;
use wire::unwind::NATIVE;

/// One stack takes at most this fraction of the ring. A deeper one loses its outer frames.
const RING_SHARE: usize = 4;

/// A thread's registers, as a signal's handler gets them.
pub type Context = [u8; 8 * CONTEXT_WORDS];

/// Where one recording's samples go. A signal handler may push, and copy its own stack.
pub struct Sink {
    pub ring: Ring,
    pub heap_frames: HeapFrames,
    loads: Mutex<LoadWatch>,
}

impl Sink {
    pub fn open(ring: OwnedFd) -> Result<Arc<Self>, String> {
        let ring = Ring::open(ring).map_err(|cause| format!("it cannot map the samples' memory: {cause}"))?;
        own_stack::prepare();
        Ok(Arc::new(Self { ring, heap_frames: HeapFrames::default(), loads: Mutex::default() }))
    }

    /// Call it before the first sample, which could not be named otherwise, then often, and at the end.
    pub fn poll(&self) {
        mappings::send(&mut self.loads.lock(), self);
        self.heap_frames.prepare_if_needed();
    }

    /// For a thread of the program's, which may hold the loader's lock that a poll is waiting for.
    pub fn try_to_send_mappings(&self) {
        self.loads
            .try_lock_for(Duration::from_millis(20))
            .into_iter()
            .for_each(|mut loads| mappings::send(&mut loads, self));
    }

    pub fn max_stack_size(&self) -> usize {
        self.ring.capacity() / RING_SHARE
    }

    /// Returns whether there was room. If not, its samples count as lost.
    pub fn push(&self, time: u64, tid: u32, body: Body) -> bool {
        let is_taken = Record { time, tid, body }.encode(|pieces| self.ring.push(pieces));
        if let Some((kind, samples)) = body.loss().filter(|_| !is_taken) {
            self.ring.add_lost(kind, samples);
        }
        is_taken
    }

    /// Gives `work` the calling thread's stack, from the stack pointer in `context` upwards.
    pub fn with_own_stack(&self, context: &Context, work: impl FnOnce(&[u8])) {
        if let Some(sp) = NATIVE.and_then(|processor| processor.registers_from_signal(context).stack_pointer()) {
            own_stack::with_used_part(sp, |stack| work(&stack[..stack.len().min(self.max_stack_size())]));
        }
    }
}

/// As good as random, even for numbers that lie close together. These are the steps of SplitMix64.
pub fn scrambled(number: u64) -> u64 {
    let mixed = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
