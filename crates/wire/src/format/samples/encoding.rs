//! The bytes of the records. `docs/formats.md` has the layout.

use super::*;
use crate::format::cursor::Cursor;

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
const AWAITS: u64 = 12;
const CONTENDED: u64 = 13;
const PARKED: u64 = 14;

impl ParkedState {
    fn decode(word: u64) -> Option<Self> {
        [Self::Parked, Self::Blocked, Self::Runnable].into_iter().find(|&state| state as u64 == word)
    }
}

impl<'a> Holder<'a> {
    const WITHOUT_FRAMES: [Self; 5] = [Self::Waiting, Self::Running, Self::HandedOver, Self::Shared, Self::Unknown];

    fn encode(self) -> (u64, &'a [u8]) {
        match self {
            Self::Unmounted { state, heap } => (Self::WITHOUT_FRAMES.len() as u64 + state as u64, heap),
            _ => (Self::WITHOUT_FRAMES.iter().take_while(|&&it| it != self).count() as u64, &[]),
        }
    }

    fn decode(word: u64, heap: &'a [u8]) -> Option<Self> {
        match word.checked_sub(Self::WITHOUT_FRAMES.len() as u64) {
            Some(state) => Some(Self::Unmounted { state: ParkedState::decode(state)?, heap }),
            None => Some(Self::WITHOUT_FRAMES[word as usize]),
        }
    }
}

impl<'a> Frames<'a> {
    /// The size of the heap's part comes first.
    fn decode(mut fields: Cursor<'a>) -> Option<Self> {
        Some(Self { heap: sized(&mut fields)?, stack: fields.0 })
    }
}

/// Bytes after a word with their number.
fn sized<'a>(fields: &mut Cursor<'a>) -> Option<&'a [u8]> {
    fields.u64().and_then(|size| fields.bytes(size.try_into().ok()?))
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
            Body::Running { cpu_time, name, context, locks, frames, .. } => {
                let locks = locks.as_flattened();
                send(RUNNING, cpu_time, [name, context, &(locks.len() as u64).to_ne_bytes(), locks], Some(frames))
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
            Body::Awaits { class } => send(AWAITS, 0, [class, &[], &[], &[]], None),
            Body::Contended { contention: Contention { lock, waiters, nanoseconds, class }, holder } => {
                let (words, (holder, heap)) =
                    ([lock, waiters, nanoseconds, class.len() as u64].map(u64::to_ne_bytes), holder.encode());
                send(CONTENDED, holder, [words.as_flattened(), class, heap, &[]], None)
            }
            Body::Parked { threads, state, class, heap, .. } => {
                let words = [threads, class.len() as u64].map(u64::to_ne_bytes);
                send(PARKED, state as u64, [words.as_flattened(), class, heap, &[]], None)
            }
        }
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Cursor(bytes);
        let (kind, time, tid) = (fields.u64()?, fields.u64()?, fields.u64()?.try_into().ok()?);
        let (ticks, detail) = (Ticks { samples: fields.u64()?, nanoseconds: fields.u64()? }, fields.u64()?);
        let allocator = Allocator::ALL.into_iter().find(|&it| it as u64 == detail);
        let body = match kind {
            RUNNING => {
                let (name, context) =
                    (fields.bytes(NAME_SIZE)?.first_chunk()?, fields.bytes(8 * CONTEXT_WORDS)?.first_chunk()?);
                let locks = sized(&mut fields)?.as_chunks().0;
                Body::Running { ticks, cpu_time: detail, name, context, locks, frames: Frames::decode(fields)? }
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
                let class = sized(&mut fields)?;
                Body::Allocated { allocation, class, name, context, frames: Frames::decode(fields)? }
            }
            CENSUS => Body::Census {
                allocator: allocator?,
                examined_until: fields.u64()?,
                least_weight: fields.u64()?,
                ids: fields.0.as_chunks().0,
            },
            HEARTBEAT => Body::Heartbeat,
            AWAITS => Body::Awaits { class: fields.0 },
            CONTENDED => {
                let (lock, waiters, nanoseconds) = (fields.u64()?, fields.u64()?, fields.u64()?);
                let contention = Contention { lock, waiters, nanoseconds, class: sized(&mut fields)? };
                Body::Contended { contention, holder: Holder::decode(detail, fields.0)? }
            }
            PARKED => {
                let (threads, class) = (fields.u64()?, sized(&mut fields)?);
                Body::Parked { ticks, threads, state: ParkedState::decode(detail)?, class, heap: fields.0 }
            }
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
        let contention = Contention { lock: 22, waiters: 23, nanoseconds: 24, class: b"a/B" };
        for body in [
            Body::Running { ticks, cpu_time: 14, name, context, locks: &[[3; 8]], frames },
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
            Body::Awaits { class: b"a/B" },
            Body::Contended { contention, holder: Holder::Shared },
            Body::Contended { contention, holder: Holder::Unmounted { state: ParkedState::Runnable, heap: b"heap" } },
            Body::Parked { ticks, threads: 25, state: ParkedState::Blocked, class: b"a/B", heap: b"heap" },
        ] {
            let record = Record { time: 7, tid: 8, body };
            let bytes = record.encode(|pieces| pieces.concat());
            assert_eq!([bytes.len(), 47].map(|size| Record::decode(&bytes[..size])), [Some(record), None]);
        }
    }
}
