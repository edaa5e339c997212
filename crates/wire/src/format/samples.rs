//! The records that the agent's samplers leave in the ring for `opjvm`. `docs/formats.md` has the layout.

use super::cursor::Cursor;
use crate::os::ring::Loss;

/// Enough of a signal's `mcontext_t` to hold the general registers of any processor that is supported.
pub const CONTEXT_WORDS: usize = 34;
/// A thread's name in the kernel, with its NUL.
pub const NAME_SIZE: usize = 16;

/// A chunk's copy begins with its innermost frame's saved frame pointer and return address.
pub const WORDS_BELOW_FRAMES: u64 = 2;

const RUNNING: u64 = 0;
const STILL_WAITING: u64 = 1;
const EXIT: u64 = 2;
const MAPPINGS: u64 = 3;
const WAITING: u64 = 4;
const RUNNABLE: u64 = 5;
const TIMED: u64 = 6;
const LEFT_JAVA: u64 = 7;
const STOPPED: u64 = 8;
const ALLOCATED: u64 = 9;
const CENSUS: u64 = 10;
const HEARTBEAT: u64 = 11;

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frames<'a> {
    /// From the stack pointer upwards.
    pub stack: &'a [u8],
    /// A virtual thread's outer frames, if it has any: its chunks, innermost first, each after its number of words.
    pub heap: &'a [u8],
}

impl<'a> Frames<'a> {
    /// The size of the heap's part comes first.
    fn decode(mut fields: Cursor<'a>) -> Option<Self> {
        let size = fields.u64()?.try_into().ok()?;
        Some(Self { heap: fields.bytes(size)?, stack: fields.0 })
    }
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
            | Self::Runnable { ticks, .. } => Some(ticks),
            _ => None,
        }
    }

    /// The samples that are lost if it finds no room.
    pub fn loss(&self) -> Option<(Loss, u64)> {
        match self {
            Self::Allocated { allocation, .. } => Some((allocation.allocator.loss(), 1)),
            Self::Running { ticks, .. } => Some((Loss::Running, ticks.samples)),
            _ => Some((Loss::Waiting, self.ticks()?.samples)),
        }
    }
}

impl<'a> Record<'a> {
    /// Gives `take` the record's pieces. It allocates nothing, so a signal handler may call it.
    pub fn encode<T>(&self, take: impl FnOnce(&[&[u8]]) -> T) -> T {
        let Ticks { samples, nanoseconds } = self.body.ticks().unwrap_or_default();
        let send = |kind, detail, own: [&[u8]; 4], frames: Option<Frames>| {
            let header = [kind, self.time, self.tid.into(), samples, nanoseconds, detail].map(u64::to_ne_bytes);
            let heap_size = frames.map(|frames| (frames.heap.len() as u64).to_ne_bytes());
            let (heap, stack) = frames.map(|frames| (frames.heap, frames.stack)).unwrap_or_default();
            let [a, b, c, d] = own;
            take(&[header.as_flattened(), a, b, c, d, heap_size.as_slice().as_flattened(), heap, stack])
        };
        const NONE: [&[u8]; 4] = [&[]; 4];
        match self.body {
            Body::Running { cpu_time, name, context, frames, .. } => {
                send(RUNNING, cpu_time, [name, context, &[], &[]], Some(frames))
            }
            Body::Waiting { is_in_pause, name, sp, pc, java, frames, .. } => {
                let JavaState { last_frame: frame, is_in_jvm, awaits_monitor } = java.unwrap_or_default();
                let words = [sp, pc, frame.sp, frame.pc, frame.fp, is_in_jvm.into(), awaits_monitor.into()]
                    .map(u64::to_ne_bytes);
                send(WAITING, is_in_pause.into(), [name, words.as_flattened(), &[], &[]], Some(frames))
            }
            Body::StillWaiting { is_in_pause, .. } => send(STILL_WAITING, is_in_pause.into(), NONE, None),
            Body::Runnable { has_woken, .. } => send(RUNNABLE, has_woken.into(), NONE, None),
            Body::Timed { cpu_time } => send(TIMED, cpu_time, NONE, None),
            Body::LeftJava { cpu_time } => send(LEFT_JAVA, cpu_time, NONE, None),
            Body::Stopped => send(STOPPED, 0, NONE, None),
            Body::Exit => send(EXIT, 0, NONE, None),
            Body::Mappings { since, lines } => send(MAPPINGS, since, [lines, &[], &[], &[]], None),
            Body::Allocated {
                allocation: Allocation { allocator, id, size, weight },
                class,
                name,
                context,
                frames,
            } => {
                let words = [id, size, weight, class.len() as u64].map(u64::to_ne_bytes);
                send(ALLOCATED, allocator as u64, [name, context, words.as_flattened(), class], Some(frames))
            }
            Body::Census { allocator, examined_until, least_weight, ids } => {
                let words = [examined_until, least_weight].map(u64::to_ne_bytes);
                send(CENSUS, allocator as u64, [words.as_flattened(), ids.as_flattened(), &[], &[]], None)
            }
            Body::Heartbeat => send(HEARTBEAT, 0, NONE, None),
        }
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Cursor(bytes);
        let (kind, time, tid) = (fields.u64()?, fields.u64()?, fields.u64()?.try_into().ok()?);
        let (ticks, detail) = (Ticks { samples: fields.u64()?, nanoseconds: fields.u64()? }, fields.u64()?);
        let allocator = Allocator::ALL.into_iter().find(|&it| it as u64 == detail);
        let body = match kind {
            RUNNING => {
                let (name, rest) = fields.0.split_first_chunk()?;
                let (context, rest) = rest.split_first_chunk()?;
                Body::Running { ticks, cpu_time: detail, name, context, frames: Frames::decode(Cursor(rest))? }
            }
            WAITING => {
                let (name, sp, pc) = (fields.bytes(NAME_SIZE)?.first_chunk()?, fields.u64()?, fields.u64()?);
                let last_frame = JavaFrame { sp: fields.u64()?, pc: fields.u64()?, fp: fields.u64()? };
                let java = JavaState { last_frame, is_in_jvm: fields.u64()? != 0, awaits_monitor: fields.u64()? != 0 };
                let java = (last_frame.sp != 0).then_some(java);
                Body::Waiting { ticks, is_in_pause: detail != 0, name, sp, pc, java, frames: Frames::decode(fields)? }
            }
            STILL_WAITING => Body::StillWaiting { ticks, is_in_pause: detail != 0 },
            RUNNABLE => Body::Runnable { ticks, has_woken: detail != 0 },
            TIMED => Body::Timed { cpu_time: detail },
            LEFT_JAVA => Body::LeftJava { cpu_time: detail },
            STOPPED => Body::Stopped,
            EXIT => Body::Exit,
            MAPPINGS => Body::Mappings { since: detail, lines: fields.0 },
            ALLOCATED => {
                let (name, context) =
                    (fields.bytes(NAME_SIZE)?.first_chunk()?, fields.bytes(8 * CONTEXT_WORDS)?.first_chunk()?);
                let allocation =
                    Allocation { allocator: allocator?, id: fields.u64()?, size: fields.u64()?, weight: fields.u64()? };
                let class = fields.u64().and_then(|size| fields.bytes(size.try_into().ok()?))?;
                Body::Allocated { allocation, class, name, context, frames: Frames::decode(fields)? }
            }
            CENSUS => Body::Census {
                allocator: allocator?,
                examined_until: fields.u64()?,
                least_weight: fields.u64()?,
                ids: fields.0.as_chunks().0,
            },
            HEARTBEAT => Body::Heartbeat,
            _ => return None,
        };
        Some(Self { time, tid, body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_that_is_cut_short_is_left_out() {
        let heap = [1, 7, 2, 8, 9, 2, 6].map(u64::to_ne_bytes).concat();
        assert!(chunks_of(&heap).map(<[_]>::len).eq([1, 2]));
    }

    #[test]
    fn each_record_reads_back() {
        let ticks = Ticks { samples: 2, nanoseconds: 3 };
        let (name, context) = (&[4; NAME_SIZE], &[5; 8 * CONTEXT_WORDS]);
        let frames = Frames { stack: b"stack", heap: b"heap" };
        let java =
            JavaState { last_frame: JavaFrame { sp: 11, pc: 12, fp: 13 }, is_in_jvm: true, awaits_monitor: false };
        let waiting = |java| Body::Waiting { ticks, is_in_pause: true, name, sp: 9, pc: 10, java, frames };
        for body in [
            Body::Running { ticks, cpu_time: 14, name, context, frames },
            waiting(None),
            waiting(Some(java)),
            Body::StillWaiting { ticks, is_in_pause: true },
            Body::Runnable { ticks, has_woken: true },
            Body::Timed { cpu_time: 15 },
            Body::LeftJava { cpu_time: 16 },
            Body::Exit,
            Body::Stopped,
            Body::Mappings { since: 6, lines: b"line\n" },
            Body::Allocated {
                allocation: Allocation { allocator: Allocator::Malloc, id: 17, size: 18, weight: 19 },
                class: b"[J",
                name,
                context,
                frames,
            },
            Body::Census { allocator: Allocator::Heap, examined_until: 20, least_weight: 21, ids: &[[1; 8], [2; 8]] },
            Body::Heartbeat,
        ] {
            let record = Record { time: 7, tid: 8, body };
            let bytes = record.encode(|pieces| pieces.concat());
            assert_eq!([bytes.len(), 47].map(|size| Record::decode(&bytes[..size])), [Some(record), None]);
        }
    }
}
