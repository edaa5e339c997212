//! The random state of HotSpot's sampling of allocations: one generator, and each thread's bytes until its next sample.
//!
//! HotSpot exports neither. But it seeds the generator with the address of each new thread's sampler, and then draws for
//! that thread. So both hold values that follow from the address, which shows where they are.

use super::Jvm;
use super::allocated_bytes::buffer_pointer;
use super::thread_key::ThreadKey;
use super::vm_structs::{UnknownLayout, read, require};
use crate::os::imports::writable_segment_at;

const WORD: usize = size_of::<u64>();
/// Of the generator's state.
const STATE_BITS: u32 = 48;
/// In intervals. HotSpot takes its logarithm from a table.
const TOLERANCE: f64 = 0.001;

pub struct HeapSamplerState {
    threads: ThreadKey,
    /// Offsets in a `JavaThread`.
    threshold: usize,
    buffer_top: usize,
    /// Its address.
    generator: usize,
}

impl HeapSamplerState {
    /// Call it on a new thread. It fails if HotSpot has drawn again since, so a later thread may have more luck.
    pub fn find(jvm: &Jvm, interval: u64) -> Result<Self, UnknownLayout> {
        let (structs, threads) = (jvm.structs()?, ThreadKey::of(jvm)?);
        let threshold = structs.field(&["Thread::_allocated_bytes"])?.location + WORD;
        require(threshold + WORD <= structs.size("JavaThread")?, "its threads have no sampler")?;
        let buffer_top = buffer_pointer(structs, "ThreadLocalAllocBuffer::_top")?;
        let sampler =
            threads.current().ok_or_else(|| UnknownLayout("this thread is not its".into()))? as usize + threshold;

        let state = next_state(sampler as u32);
        // SAFETY: it lies in the calling thread's own structure.
        let bytes = unsafe { read::<u64>(sampler) };
        let is_drawn = bytes > 0 && (bytes as f64 / interval as f64 - intervals_from(state)).abs() < TOLERANCE;
        require(is_drawn, "a new thread's sampler has another value")?;

        let variables = writable_segment_at(structs.field(&["Universe::_collectedHeap"])?.location).unwrap_or_default();
        let words = (variables.start.next_multiple_of(WORD)..variables.end / WORD * WORD).step_by(WORD);
        // SAFETY: the JVM's library stays loaded.
        let holders = Vec::from_iter(words.filter(|&address| unsafe { read::<u64>(address) } == state));
        require(holders.len() == 1, "it has no such generator")?;
        Ok(Self { threads, threshold, buffer_top, generator: holders[0] })
    }

    /// Call it on a new thread, with random bits. It repeats HotSpot's first draw for that thread, from a better seed.
    pub fn reseed(&self, interval: u64, seed: u64) {
        let Some(thread) = self.threads.current().map(|thread| thread as usize) else { return };
        let state = seed % (1 << STATE_BITS);
        // SAFETY: any number will do in either place. HotSpot's own threads write the generator without a lock, and only
        // the calling thread uses its threshold.
        unsafe {
            (self.generator as *mut u64).write_volatile(state);
            // A buffer already ends at the old threshold, so a lower one would come too late.
            if read::<u64>(thread + self.buffer_top) == 0 {
                let bytes = (intervals_from(state) * interval as f64) as u64 + 1;
                ((thread + self.threshold) as *mut u64).write_volatile(bytes);
            }
        }
    }
}

/// A step of `lrand48`.
fn next_state(seed: u32) -> u64 {
    u64::from(seed).wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) % (1 << STATE_BITS)
}

/// HotSpot makes an exponential variate of the top 26 bits.
fn intervals_from(state: u64) -> f64 {
    -(((state >> (STATE_BITS - 26)) + 1) as f64 / f64::from(1 << 26)).ln()
}
