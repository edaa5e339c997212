//! A queue of records in shared memory: any thread of the JVM adds to it, even in a signal handler, and `opjvm` takes.
//!
//! Adding never waits. Neither side trusts what the other has written.

use super::shared_memory::SharedMemory;
use rustix::fs::{self, FallocateFlags, MemfdFlags, SealFlags};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

// The counters, each in a cache line of its own. The first two are positions, which only grow.
const HEAD: usize = 0;
const TAIL: usize = 64;
const LOST: usize = 128;
const RECORDS: usize = 4096;
/// A record begins with its seal and its size, and is padded to a multiple of this.
const HEADER_SIZE: u64 = 16;
/// A record is whole once its seal is its position with these bits flipped. So old records need not be wiped.
const SEAL: u64 = u64::from_le_bytes(*b"opjvmRNG");

/// The kinds of sample whose losses are counted apart.
#[derive(Clone, Copy)]
pub enum Loss {
    Running,
    Waiting,
    Heap,
    Malloc,
    Holder,
}

pub struct Ring {
    memory: SharedMemory,
    records: Range<usize>,
}

impl Ring {
    /// Returns it with the descriptor that the other side opens. `capacity` is a multiple of 4,096.
    pub fn create(capacity: usize) -> io::Result<(Self, OwnedFd)> {
        let file = fs::memfd_create("opjvm-samples", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::ftruncate(&file, (RECORDS + capacity) as u64)?;
        // Whoever first writes a page pays for it, and the JVM may be close to its container's limit.
        _ = fs::fallocate(&file, FallocateFlags::empty(), 0, (RECORDS + capacity) as u64);
        // Shrinking it would crash the other side.
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok((Self::open(&file)?, file))
    }

    pub fn open(file: impl AsFd) -> io::Result<Self> {
        let size = fs::fstat(&file)?.st_size as usize;
        if size <= RECORDS || !size.is_multiple_of(RECORDS) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self { memory: SharedMemory::map(file, size)?, records: RECORDS..size })
    }

    pub fn capacity(&self) -> usize {
        self.records.len()
    }

    /// Adds the pieces as one record. Returns whether there was room.
    pub fn push(&self, pieces: &[&[u8]]) -> bool {
        let size = pieces.iter().map(|piece| piece.len() as u64).sum();
        let reserve = |head: u64| {
            let end = head.wrapping_add(stride(size));
            let fits = end.wrapping_sub(self.memory.word(TAIL).load(Acquire)) <= self.capacity() as u64;
            (fits && size < self.capacity() as u64).then_some(end)
        };
        let head = self.memory.word(HEAD);
        let mut start = head.load(Relaxed);
        loop {
            let Some(end) = reserve(start) else { return false };
            match head.compare_exchange_weak(start, end, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(moved) => start = moved,
            }
        }
        let mut position = start.wrapping_add(HEADER_SIZE);
        for piece in pieces {
            self.memory.write(&self.records, position, piece);
            position = position.wrapping_add(piece.len() as u64);
        }
        self.word_at(start.wrapping_add(8)).store(size, Relaxed);
        self.word_at(start).store(start ^ SEAL, Release);
        true
    }

    /// Replaces `record` with the next one, if that is whole. Only one thread may call it.
    pub fn pop(&self, record: &mut Vec<u8>) -> bool {
        let start = self.memory.word(TAIL).load(Relaxed);
        if self.word_at(start).load(Acquire) != start ^ SEAL {
            return false;
        }
        let size = self.word_at(start.wrapping_add(8)).load(Relaxed).min(self.capacity() as u64);
        record.clear();
        self.memory.read(&self.records, start.wrapping_add(HEADER_SIZE), size as usize, record);
        self.memory.word(TAIL).store(start.wrapping_add(stride(size)), Release);
        true
    }

    /// The share of it, from 0 to 1, that waits to be taken.
    pub fn fill(&self) -> f64 {
        let tail = self.memory.word(TAIL).load(Acquire);
        (self.memory.word(HEAD).load(Relaxed).saturating_sub(tail) as f64 / self.capacity() as f64).min(1.0)
    }

    pub fn add_lost(&self, kind: Loss, samples: u64) {
        self.memory.word(LOST + 8 * kind as usize).fetch_add(samples, Relaxed);
    }

    /// The samples that have found no room since the last call.
    pub fn take_lost(&self, kind: Loss) -> u64 {
        self.memory.word(LOST + 8 * kind as usize).swap(0, Relaxed)
    }

    fn word_at(&self, position: u64) -> &AtomicU64 {
        self.memory.word(RECORDS + ((position & !7) % self.capacity() as u64) as usize)
    }
}

fn stride(size: u64) -> u64 {
    HEADER_SIZE + size.next_multiple_of(HEADER_SIZE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_ring_refuses_a_record_until_there_is_room_across_its_end() {
        let ((reader, file), mut record) = (Ring::create(4096).unwrap(), Vec::new());
        let writer = Ring::open(&file).unwrap();
        assert!(!reader.pop(&mut record) && !writer.push(&[&[0; 4096]]));
        assert!(writer.push(&[&[1; 3000], b"end"]) && !writer.push(&[&[2; 2000]]));
        assert!(reader.pop(&mut record) && record == [&[1; 3000][..], b"end"].concat());
        assert!(writer.push(&[&[2; 2000]]) && reader.pop(&mut record) && record == [2; 2000]);
        assert!(!reader.pop(&mut record) && fs::ftruncate(&file, 0).is_err());
    }

    #[test]
    fn each_thread_s_records_arrive_whole_and_in_order() {
        let (ring, _file) = &Ring::create(8192).unwrap();
        let (mut record, mut counts) = (Vec::new(), [0_u16; 3]);
        let filler = |count: u16| vec![count as u8; usize::from(count % 300)];
        std::thread::scope(|scope| {
            for thread in 0..3 {
                scope.spawn(move || {
                    for count in 0..2000_u16 {
                        while !ring.push(&[&[thread], &count.to_ne_bytes(), &filler(count)]) {
                            std::thread::yield_now();
                        }
                    }
                });
            }
            while counts != [2000; 3] {
                if !ring.pop(&mut record) {
                    std::thread::yield_now();
                    continue;
                }
                let count = &mut counts[usize::from(record[0])];
                assert_eq!(record[1..], [&count.to_ne_bytes()[..], &filler(*count)].concat());
                *count += 1;
            }
        });
    }
}
