//! The functions that other libraries call in place of the C allocator's, while `malloc` or `native-live` is recorded.
//!
//! Those take no lock and allocate nothing, which rules out thread-local variables too. A library may keep a pointer to
//! one for ever, so they go on working when no recording runs.

use super::allocations::AllocationSampler;
use super::blocks::Blocks;
use crate::agent::sampling::{Slot, keeping_errno, scrambled};
use libc::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use wire::os::clock::monotonic_nanos;

/// A random number has so many bits.
const CHANCE_BITS: u32 = 48;

pub static BLOCKS: Blocks = Blocks::new();
static CURRENT: Slot<AllocationSampler> = Slot::new();
/// Each byte's chance of a sample, out of 2 to the power of [`CHANCE_BITS`].
static CHANCE: AtomicU64 = AtomicU64::new(0);
/// The process that is being sampled, or 0. A child of a fork has the hooks and the ring too.
static SAMPLED_PID: AtomicU32 = AtomicU32::new(0);
/// Threads that happen to share one may draw the same number twice, which is no less fair.
static GENERATORS: [Generator; 256] = [const { Generator(AtomicU64::new(0)) }; 256];

#[repr(align(64))]
struct Generator(AtomicU64);

/// A function that is replaced in other libraries' tables.
#[derive(Clone, Copy)]
pub struct Hook {
    pub name: &'static [u8],
    pub original: usize,
    pub replacement: usize,
}

unsafe extern "C" {
    #[link_name = "valloc"]
    fn original_valloc(size: usize) -> *mut c_void;
}

/// Nothing replaces the agent's own imports, so they lead to whichever allocator the process has.
pub fn allocator_hooks() -> [Hook; 8] {
    let hook = |name, original: *const (), replacement: *const ()| Hook {
        name,
        original: original as usize,
        replacement: replacement as usize,
    };
    [
        hook(b"malloc", libc::malloc as _, malloc as _),
        hook(b"calloc", libc::calloc as _, calloc as _),
        hook(b"realloc", libc::realloc as _, realloc as _),
        hook(b"free", libc::free as _, free as _),
        hook(b"posix_memalign", libc::posix_memalign as _, posix_memalign as _),
        hook(b"aligned_alloc", libc::aligned_alloc as _, aligned_alloc as _),
        hook(b"memalign", libc::memalign as _, memalign as _),
        hook(b"valloc", original_valloc as _, valloc as _),
    ]
}

pub fn are_in_use() -> bool {
    SAMPLED_PID.load(Relaxed) != 0
}

pub fn is_sampled_process() -> bool {
    SAMPLED_PID.load(Relaxed) == std::process::id()
}

/// A library can be gone again before the next poll, and its frames could not be followed then.
pub fn announce_libraries() {
    CURRENT.with(|sampler| sampler.sink.try_to_send_mappings());
}

pub fn begin(sampler: Arc<AllocationSampler>) {
    (monotonic_nanos()..).zip(&GENERATORS).for_each(|(seed, it)| it.0.store(scrambled(seed), Relaxed));
    SAMPLED_PID.store(std::process::id(), Relaxed);
    // A failed `realloc` may have put a block back after the last recording.
    BLOCKS.clear();
    CHANCE.store((1_u64 << CHANCE_BITS).div_ceil(sampler.order.interval.get()), Relaxed);
    CURRENT.fill(sampler);
}

pub fn end() {
    CHANCE.store(0, Relaxed);
    CURRENT.clear();
    BLOCKS.clear();
    SAMPLED_PID.store(0, Relaxed);
}

/// A block of at least the interval is always sampled, and a smaller one with a chance of its share of that.
#[inline(always)]
fn allocated(block: *mut c_void, size: usize) -> *mut c_void {
    // If the table still has this address, then its last block was freed by a call that no hook has seen.
    BLOCKS.remove(block as usize);
    if !block.is_null() && random_number() < CHANCE.load(Relaxed).saturating_mul(size as u64) {
        sample(block as usize, size as u64);
    }
    block
}

/// One step of Knuth's linear congruential generator for 64 bits, whose upper bits are the good ones.
#[inline(always)]
fn random_number() -> u64 {
    // SAFETY: it only reads the thread's own register.
    let thread = unsafe { libc::pthread_self() } as u64;
    let Generator(state) = &GENERATORS[(thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
    let next = state.load(Relaxed).wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    state.store(next, Relaxed);
    next >> (u64::BITS - CHANCE_BITS)
}

#[cold]
#[inline(never)]
fn sample(address: usize, size: u64) {
    let sample = |sampler: &AllocationSampler| {
        let admitted = sampler.admit(size, size.max(sampler.order.interval.get()) as f64);
        let Some(mut allocation) = admitted.filter(|_| is_sampled_process()) else { return };
        if allocation.id != 0 && !BLOCKS.insert(address, allocation.id) {
            allocation.id = 0;
        }
        sampler.sink.heap_frames.with(None, |heap| sampler.send(allocation, &[], heap.unwrap_or_default()));
    };
    keeping_errno(|| _ = catch_unwind(AssertUnwindSafe(|| CURRENT.with(sample))));
}

unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: the caller's own call.
    allocated(unsafe { libc::malloc(size) }, size)
}

unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: the caller's own call.
    allocated(unsafe { libc::calloc(count, size) }, count.wrapping_mul(size))
}

/// It counts as a `free` and a `malloc`.
unsafe extern "C" fn realloc(old: *mut c_void, size: usize) -> *mut c_void {
    // Afterwards the address may already be another thread's.
    let id = BLOCKS.remove(old as usize);
    // SAFETY: the caller's own call.
    let new = unsafe { libc::realloc(old, size) };
    if let Some(id) = id.filter(|_| new.is_null() && size > 0) {
        BLOCKS.insert(old as usize, id);
    }
    allocated(new, size)
}

unsafe extern "C" fn free(block: *mut c_void) {
    BLOCKS.remove(block as usize);
    // SAFETY: the caller's own call.
    unsafe { libc::free(block) }
}

unsafe extern "C" fn posix_memalign(result: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    // SAFETY: the caller's own call, which has stored a block if it succeeds.
    unsafe {
        let status = libc::posix_memalign(result, alignment, size);
        if status == 0 {
            allocated(*result, size);
        }
        status
    }
}

unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the caller's own call.
    allocated(unsafe { libc::aligned_alloc(alignment, size) }, size)
}

unsafe extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the caller's own call.
    allocated(unsafe { libc::memalign(alignment, size) }, size)
}

unsafe extern "C" fn valloc(size: usize) -> *mut c_void {
    // SAFETY: the caller's own call.
    allocated(unsafe { original_valloc(size) }, size)
}
