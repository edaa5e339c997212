//! The records that the agent's timer leaves in the ring for `opjvm`. `docs/formats.md` has the layout.

use super::cursor::Cursor;

/// Enough of a signal's `mcontext_t` to hold the general registers of any processor that is supported.
pub const CONTEXT_WORDS: usize = 34;
/// A thread's name in the kernel, with its NUL.
pub const NAME_SIZE: usize = 16;

const SAMPLE: u64 = 0;
const UNCHANGED: u64 = 1;
const EXIT: u64 = 2;
const MAPPINGS: u64 = 3;
const BLOCKED: u64 = 4;
const SLEEPING_SAMPLE: u64 = 5;

/// A number of samples, and the nanoseconds that they stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticks {
    pub samples: u64,
    pub nanoseconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// CLOCK_MONOTONIC nanoseconds.
    pub time: u64,
    /// As the JVM sees it.
    pub tid: u32,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    /// `stack` goes from the stack pointer upwards.
    Sample {
        ticks: Ticks,
        /// The wall clock's signal woke the thread in a system call.
        was_asleep: bool,
        name: &'a [u8; NAME_SIZE],
        context: &'a [u8; 8 * CONTEXT_WORDS],
        stack: &'a [u8],
    },
    /// The thread waits in the kernel, which tells only these two of its registers.
    Blocked {
        ticks: Ticks,
        sp: u64,
        pc: u64,
        stack: &'a [u8],
    },
    /// The thread has not run since its last sample.
    Unchanged(Ticks),
    Exit,
    /// The executable lines of `/proc/self/maps`, each after a digest of its file and a space. New ones came after `since`.
    Mappings {
        since: u64,
        lines: &'a [u8],
    },
}

impl<'a> Record<'a> {
    /// Gives `take` the record's pieces. It allocates nothing, so a signal handler may call it.
    pub fn encode<T>(&self, take: impl FnOnce(&[&[u8]]) -> T) -> T {
        let registers;
        let (kind, [first, second], rest): (_, _, [&[u8]; 3]) = match self.body {
            Body::Sample { ticks, was_asleep, name, context, stack } => (
                if was_asleep { SLEEPING_SAMPLE } else { SAMPLE },
                [ticks.samples, ticks.nanoseconds],
                [name, context, stack],
            ),
            Body::Blocked { ticks, sp, pc, stack } => {
                registers = [sp, pc].map(u64::to_ne_bytes);
                (BLOCKED, [ticks.samples, ticks.nanoseconds], [registers.as_flattened(), stack, &[]])
            }
            Body::Unchanged(ticks) => (UNCHANGED, [ticks.samples, ticks.nanoseconds], Default::default()),
            Body::Exit => (EXIT, [0, 0], Default::default()),
            Body::Mappings { since, lines } => (MAPPINGS, [since, 0], [lines, &[], &[]]),
        };
        let header = [kind, self.time, self.tid.into(), first, second].map(u64::to_ne_bytes);
        take(&[header.as_flattened(), rest[0], rest[1], rest[2]])
    }

    /// `None` also for a kind that only a later release knows.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Cursor(bytes);
        let (kind, time, tid) = (fields.u64()?, fields.u64()?, fields.u64()?.try_into().ok()?);
        let (first, second) = (fields.u64()?, fields.u64()?);
        let ticks = Ticks { samples: first, nanoseconds: second };
        let body = match kind {
            SAMPLE | SLEEPING_SAMPLE => {
                let (name, rest) = fields.0.split_first_chunk()?;
                let (context, stack) = rest.split_first_chunk()?;
                Body::Sample { ticks, was_asleep: kind == SLEEPING_SAMPLE, name, context, stack }
            }
            BLOCKED => Body::Blocked { ticks, sp: fields.u64()?, pc: fields.u64()?, stack: fields.0 },
            UNCHANGED => Body::Unchanged(ticks),
            EXIT => Body::Exit,
            MAPPINGS => Body::Mappings { since: first, lines: fields.0 },
            _ => return None,
        };
        Some(Self { time, tid, body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_record_reads_back() {
        let ticks = Ticks { samples: 2, nanoseconds: 3 };
        let (name, context) = (&[4; NAME_SIZE], &[5; 8 * CONTEXT_WORDS]);
        let sample = |was_asleep| Body::Sample { ticks, was_asleep, name, context, stack: b"stack" };
        let blocked = Body::Blocked { ticks, sp: 9, pc: 10, stack: b"stack" };
        let mappings = Body::Mappings { since: 6, lines: b"line\n" };
        for body in [sample(false), sample(true), blocked, Body::Unchanged(ticks), Body::Exit, mappings] {
            let record = Record { time: 7, tid: 8, body };
            let bytes = record.encode(|pieces| pieces.concat());
            assert_eq!([bytes.len(), 39].map(|size| Record::decode(&bytes[..size])), [Some(record), None]);
        }
    }
}
