//! The records that the agent's samplers leave in the ring for `opjvm`.

mod encoding;

use crate::os::ring::Loss;

/// Enough of a signal's `mcontext_t` to hold the general registers of any processor that is supported.
pub const CONTEXT_WORDS: usize = 34;
/// A thread's name in the kernel, with its NUL.
pub const NAME_SIZE: usize = 16;

/// A chunk's copy begins with its innermost frame's saved frame pointer and return address.
pub const WORDS_BELOW_FRAMES: u64 = 2;

/// Why a virtual thread is on no carrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParkedState {
    Parked = 0,
    /// It waits for a monitor.
    Blocked = 1,
    /// It waits for a carrier.
    Runnable = 2,
}

/// The waiting for one lock at one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contention<'a> {
    pub lock: u64,
    pub waiters: u64,
    /// Of each waiter.
    pub nanoseconds: u64,
    /// As in [`Body::Awaits`].
    pub class: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder<'a> {
    /// The record's thread, which is still in the wait of its last [`Body::Waiting`].
    Waiting,
    /// The record's thread, which has run since then.
    Running,
    HandedOver,
    /// The lock has no single owner.
    Shared,
    Unknown,
    /// A virtual thread, with all its frames as in [`Frames::heap`].
    Unmounted {
        state: ParkedState,
        heap: &'a [u8],
    },
}

/// Where memory is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    Heap = 0,
    Malloc = 1,
}

impl Allocator {
    pub const ALL: [Self; 2] = [Self::Heap, Self::Malloc];

    pub fn loss(self) -> Loss {
        match self {
            Self::Heap => Loss::Heap,
            Self::Malloc => Loss::Malloc,
        }
    }
}

/// One object or block that has been sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub allocator: Allocator,
    /// By which a census lists it. 0 if none will.
    pub id: u64,
    pub size: u64,
    /// The bytes that it stands for.
    pub weight: u64,
}

/// A number of samples, and the nanoseconds that they stand for. Those end at the time of their record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticks {
    pub samples: u64,
    pub nanoseconds: u64,
}

impl Ticks {
    /// As many samples as this time holds, but one at least.
    pub fn of(nanoseconds: u64, interval: u64) -> Self {
        Self { samples: (nanoseconds.saturating_add(interval / 2) / interval).max(1), nanoseconds }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// CLOCK_MONOTONIC nanoseconds.
    pub time: u64,
    /// As the JVM sees it.
    pub tid: u32,
    pub body: Body<'a>,
}

/// Each `cpu_time` is the thread's exact total, in nanoseconds. `is_in_pause` is whether a collector has stopped the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    Running {
        ticks: Ticks,
        cpu_time: u64,
        name: &'a [u8; NAME_SIZE],
        context: &'a [u8; 8 * CONTEXT_WORDS],
        /// The ids of the contended locks that it holds.
        locks: &'a [[u8; 8]],
        frames: Frames<'a>,
    },
    /// The thread waits in the kernel, which tells only two of its registers. Where it tells none, `pc` is 0, and `sp`
    /// is that of the last Java frame, or 0 too.
    Waiting {
        ticks: Ticks,
        is_in_pause: bool,
        name: &'a [u8; NAME_SIZE],
        sp: u64,
        pc: u64,
        java: Option<JavaState>,
        frames: Frames<'a>,
    },
    /// The thread has not run since its last [`Body::Waiting`].
    StillWaiting {
        ticks: Ticks,
        is_in_pause: bool,
    },
    /// The thread has waited for a CPU: as it left its last wait if it `has_woken`, or else after its last sample.
    Runnable {
        ticks: Ticks,
        has_woken: bool,
    },
    /// From now on the thread's CPU time has samples.
    Timed {
        cpu_time: u64,
    },
    /// It is no longer a Java thread. As a rule it is about to end.
    LeftJava {
        cpu_time: u64,
    },
    Exit,
    /// No thread has a timer any more, though the recording goes on.
    Stopped,
    /// The executable lines of `/proc/self/maps`, each after a digest of its file and a space. New ones came after `since`.
    Mappings {
        since: u64,
        lines: &'a [u8],
    },
    /// The innermost frames are the agent's. `class` is a signature, and empty outside the heap.
    Allocated {
        allocation: Allocation,
        class: &'a [u8],
        name: &'a [u8; NAME_SIZE],
        context: &'a [u8; 8 * CONTEXT_WORDS],
        frames: Frames<'a>,
    },
    /// The allocations that are still there, of all that have come before it.
    Census {
        allocator: Allocator,
        /// Only for those until this time has a collection confirmed that. It is 0 before the first.
        examined_until: u64,
        /// The table has been thinned so that each stands for at least so many bytes.
        least_weight: u64,
        ids: &'a [[u8; 8]],
    },
    /// Memory is being sampled.
    Heartbeat,
    /// The wait whose record comes a nanosecond later is for a lock of this class: `pkg/Cls`, `[I` or `pkg/Cls.class`.
    Awaits {
        class: &'a [u8],
    },
    Contended {
        contention: Contention<'a>,
        holder: Holder<'a>,
    },
    /// A virtual thread that is on no carrier, and stands for so many. `class` is that of a lock that it waits for, or empty.
    Parked {
        ticks: Ticks,
        threads: u64,
        state: ParkedState,
        class: &'a [u8],
        heap: &'a [u8],
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frames<'a> {
    /// From the stack pointer upwards.
    pub stack: &'a [u8],
    /// A virtual thread's outer frames, if it has any: its chunks, innermost first, each after its number of words.
    pub heap: &'a [u8],
}

/// The words of each chunk in [`Frames::heap`].
pub fn chunks_of(heap: &[u8]) -> impl Iterator<Item = &[[u8; 8]]> {
    let mut words = heap.as_chunks().0;
    std::iter::from_fn(move || {
        let (&count, rest) = words.split_first()?;
        let chunk;
        (chunk, words) = rest.split_at_checked(u64::from_ne_bytes(count).try_into().ok()?)?;
        Some(chunk)
    })
}

/// What HotSpot knows of a waiting thread that has Java frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JavaState {
    pub last_frame: JavaFrame,
    /// It waits in the JVM's own code, and not in a native method's.
    pub is_in_jvm: bool,
    pub awaits_monitor: bool,
}

/// The registers of the frame that has left Java. `pc` need not follow a call, and only an interpreted frame has `fp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JavaFrame {
    pub sp: u64,
    pub pc: u64,
    pub fp: u64,
}

impl Body<'_> {
    pub fn ticks(&self) -> Option<Ticks> {
        match *self {
            Self::Running { ticks, .. }
            | Self::Waiting { ticks, .. }
            | Self::StillWaiting { ticks, .. }
            | Self::Parked { ticks, .. }
            | Self::Runnable { ticks, .. } => Some(ticks),
            _ => None,
        }
    }

    /// The samples that are lost if it finds no room.
    pub fn loss(&self) -> Option<(Loss, u64)> {
        match self {
            Self::Allocated { allocation, .. } => Some((allocation.allocator.loss(), 1)),
            Self::Contended { .. } => Some((Loss::Holder, 1)),
            Self::Running { ticks, .. } => Some((Loss::Running, ticks.samples)),
            _ => Some((Loss::Waiting, self.ticks()?.samples)),
        }
    }
}
