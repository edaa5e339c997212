//! The sampled blocks of the C allocator that have not been freed, by address.
//!
//! Every `free` asks it, so it takes no lock, and answers most calls from one byte.

use super::allocations::{MAX_TRACKED, rank};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

/// With one block for each, a bucket is full in one case of 100,000.
const BUCKETS: usize = MAX_TRACKED;
const BUCKET_SIZE: usize = 8;
const FREE: usize = 0;
/// No block has this address. It marks a place whose id is being written.
const RESERVED: usize = 1;

/// Only the pages that have been used take memory.
pub struct Blocks {
    counts: [AtomicU8; BUCKETS],
    buckets: [Bucket; BUCKETS],
}

#[repr(align(64))]
struct Bucket {
    addresses: [AtomicUsize; BUCKET_SIZE],
    ids: [AtomicU64; BUCKET_SIZE],
}

fn bucket_of(address: usize) -> usize {
    let mixed = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    // One product alone would put blocks at certain distances into a few buckets.
    ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKETS.ilog2())) as usize
}

impl Blocks {
    pub const fn new() -> Self {
        Self {
            counts: [const { AtomicU8::new(0) }; BUCKETS],
            buckets: [const {
                Bucket {
                    addresses: [const { AtomicUsize::new(FREE) }; BUCKET_SIZE],
                    ids: [const { AtomicU64::new(0) }; BUCKET_SIZE],
                }
            }; BUCKETS],
        }
    }

    /// For a block that the calling thread owns. Returns whether there was room.
    pub fn insert(&self, address: usize, id: u64) -> bool {
        let index = bucket_of(address);
        let Bucket { addresses, ids } = &self.buckets[index];
        let reserve = |place: &AtomicUsize| place.compare_exchange(FREE, RESERVED, Acquire, Relaxed).is_ok();
        let Some(place) = addresses.iter().position(reserve) else { return false };
        self.counts[index].fetch_add(1, Relaxed);
        ids[place].store(id, Relaxed);
        addresses[place].store(address, Release);
        true
    }

    /// For a block that the calling thread owns. Returns its id, if it was there.
    #[inline]
    pub fn remove(&self, address: usize) -> Option<u64> {
        let index = bucket_of(address);
        if self.counts[index].load(Relaxed) == 0 || address <= RESERVED {
            return None;
        }
        let place = self.buckets[index].addresses.iter().position(|it| it.load(Acquire) == address)?;
        let id = self.buckets[index].ids[place].load(Relaxed);
        self.vacate(index, place, address).then_some(id)
    }

    fn vacate(&self, index: usize, place: usize, address: usize) -> bool {
        let was_there = self.buckets[index].addresses[place].compare_exchange(address, FREE, AcqRel, Relaxed).is_ok();
        self.counts[index].fetch_sub(was_there.into(), Relaxed);
        was_there
    }

    /// Removes those that rank below `level`, and returns the ids of the rest.
    pub fn sweep(&self, level: u32) -> Vec<u64> {
        let mut kept = Vec::new();
        for index in (0..BUCKETS).filter(|&index| self.counts[index].load(Relaxed) > 0) {
            for place in 0..BUCKET_SIZE {
                let Bucket { addresses, ids } = &self.buckets[index];
                match (addresses[place].load(Acquire), ids[place].load(Relaxed)) {
                    (FREE | RESERVED, _) => {}
                    (_, id) if rank(id) >= level => kept.push(id),
                    (address, _) => _ = self.vacate(index, place, address),
                }
            }
        }
        kept
    }

    pub fn clear(&self) {
        self.sweep(u32::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_at_any_distance_fit_up_to_the_bound_and_leave_by_address_or_rank() {
        static BLOCKS: Blocks = Blocks::new();
        for distance in [16, 4096, 17_711 * 16, (1 << 20) + 4096] {
            let address = |number: usize| 0x7f00_0000_0010 + number * distance;
            let held = (0..MAX_TRACKED).filter(|&it| BLOCKS.insert(address(it), (it as u64) << 6 | it as u64 & 1));
            assert!(held.count() >= MAX_TRACKED - 1, "{distance}");
            assert_eq!([address(3), address(3), 0].map(|it| BLOCKS.remove(it)), [Some(3 << 6 | 1), None, None]);
            assert!(BLOCKS.sweep(1).len().abs_diff(MAX_TRACKED / 2 - 1) <= 1 && BLOCKS.remove(address(2)).is_none());
            BLOCKS.clear();
            assert!(BLOCKS.sweep(0).is_empty() && BLOCKS.counts.iter().all(|count| count.load(Relaxed) == 0));
        }
    }
}
