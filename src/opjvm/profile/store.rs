//! `samples.bin`: a stream of threads, frames and samples. `docs/reports.md` describes its bytes.
//!
//! Every later release must read version 1, so a change to the bytes needs a new version.

use super::{Frame, Kind, Sample, Sink, Thread};
use anyhow::{Context, Result, bail, ensure};
use oprofile_jvmti::code::{Compiler, Tier};
use std::io::{self, Read, Write};

const MAGIC: &[u8; 8] = b"OPJVMSMP";
const VERSION: u32 = 1;
/// A block ends with the record that takes it past this size.
const BLOCK_SIZE: usize = 64 << 10;

const THREAD: u64 = 0;
const FRAME: u64 = 1;
const TIMED_SAMPLE: u64 = 2;
const UNTIMED_SAMPLE: u64 = 3;
const END: u64 = 4;

const TIERS: [Option<Tier>; 7] = [
    None,
    Some(Tier { compiler: Compiler::C1, is_osr: false }),
    Some(Tier { compiler: Compiler::C1, is_osr: true }),
    Some(Tier { compiler: Compiler::C2, is_osr: false }),
    Some(Tier { compiler: Compiler::C2, is_osr: true }),
    Some(Tier { compiler: Compiler::Jvmci, is_osr: false }),
    Some(Tier { compiler: Compiler::Jvmci, is_osr: true }),
];

/// A kind is stored as its place in this list.
fn kinds() -> impl Iterator<Item = Kind> {
    let others = [Kind::Interpreter, Kind::Stub, Kind::Jvm, Kind::Native, Kind::Kernel, Kind::Unknown];
    TIERS.map(Kind::Compiled).into_iter().chain(TIERS.map(Kind::Inlined)).chain(others)
}

/// What the records so far have said. A sample is stored as its difference from this.
#[derive(Default)]
struct History {
    /// Each thread's latest stack.
    stacks: Vec<Vec<u32>>,
    frames: u64,
    time: u64,
    /// The sum of the counts.
    samples: u64,
}

pub struct Writer<W> {
    out: W,
    block: Vec<u8>,
    history: History,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        Ok(Self { out, block: Vec::new(), history: History::default() })
    }

    /// Writes the end marker, without which the file counts as cut short.
    pub fn finish(mut self) -> Result<W> {
        self.numbers([END, self.history.samples])?;
        self.write_block()?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) -> io::Result<()> {
        numbers.into_iter().try_for_each(|number| leb128::write::unsigned(&mut self.block, number).map(drop))
    }

    fn text(&mut self, text: &str) -> io::Result<()> {
        self.numbers([text.len() as u64])?;
        self.block.write_all(text.as_bytes())
    }

    fn end_record(&mut self) -> Result<()> {
        if self.block.len() < BLOCK_SIZE { Ok(()) } else { self.write_block() }
    }

    fn write_block(&mut self) -> Result<()> {
        self.out.write_all(&u32::try_from(self.block.len())?.to_le_bytes())?;
        self.out.write_all(&crc32fast::hash(&self.block).to_le_bytes())?;
        self.out.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }
}

impl<W: Write> Sink for Writer<W> {
    fn thread(&mut self, thread: Thread) -> Result<()> {
        self.history.stacks.push(Vec::new());
        self.numbers([THREAD, thread.pid.into(), thread.tid.into()])?;
        self.text(&thread.name)?;
        self.end_record()
    }

    fn frame(&mut self, frame: Frame) -> Result<()> {
        self.history.frames += 1;
        let kind = kinds().position(|kind| kind == frame.kind).context("a kind of frame has no number")?;
        self.numbers([FRAME, kind as u64, frame.line.into()])?;
        [frame.name, frame.parameters, frame.file].iter().try_for_each(|text| self.text(text))?;
        self.end_record()
    }

    fn sample(&mut self, sample: Sample) -> Result<()> {
        if sample.count == 0 {
            return Ok(());
        }
        let history = &mut self.history;
        let latest = history.stacks.get_mut(sample.thread as usize).context("a sample came before its thread")?;
        let shared = latest.iter().zip(sample.stack).take_while(|(old, new)| old == new).count();
        let rest = &sample.stack[shared..];
        ensure!(!sample.stack.is_empty(), "a sample has no frames");
        ensure!(rest.iter().all(|&frame| u64::from(frame) < history.frames), "a sample came before one of its frames");
        latest.truncate(shared);
        latest.extend_from_slice(rest);
        history.samples = history.samples.checked_add(sample.count).context("there are too many samples")?;

        if let Some(time) = sample.time {
            let step = time.wrapping_sub(std::mem::replace(&mut history.time, time));
            self.numbers([TIMED_SAMPLE])?;
            leb128::write::signed(&mut self.block, step.cast_signed())?;
        } else {
            self.numbers([UNTIMED_SAMPLE])?;
        }
        self.numbers([sample.thread.into(), sample.count, shared as u64, rest.len() as u64])?;
        self.numbers(rest.iter().map(|&frame| frame.into()))?;
        self.end_record()
    }
}

/// What is wrong with a file, worded to follow its name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("is of version {0}, newer than this opjvm; upgrade it")]
    Newer(u32),
    #[error("is cut short; copy it again, or record again")]
    Cut,
    #[error("is damaged: {what} in the block at offset {offset}; restore it from a copy, or record again")]
    Damaged { what: &'static str, offset: u64 },
    #[error("is not a file of samples; restore it from a copy, or record again")]
    Foreign,
}

/// Gives `sink` the whole file, one block at a time. A bad file's error is a [`Fault`].
pub fn read(mut input: impl Read, sink: &mut dyn Sink) -> Result<()> {
    let mut bytes = Vec::new();
    fill(&mut bytes, &mut input, MAGIC.len() as u32)?;
    ensure!(bytes == MAGIC, Fault::Foreign);
    match word(&mut input)? {
        VERSION => {}
        0 => bail!(Fault::Foreign),
        newer => bail!(Fault::Newer(newer)),
    }
    let mut history = History::default();
    let mut offset = MAGIC.len() as u64 + 4;
    loop {
        let (size, checksum) = (word(&mut input)?, word(&mut input)?);
        fill(&mut bytes, &mut input, size)?;
        let mut block = Block { rest: &bytes, offset };
        block.check(size > 0 && crc32fast::hash(&bytes) == checksum, "a wrong checksum")?;
        while !block.rest.is_empty() {
            match block.number()? {
                THREAD => sink.thread(block.thread(&mut history)?)?,
                FRAME => sink.frame(block.frame(&mut history)?)?,
                TIMED_SAMPLE => sink.sample(block.sample(&mut history, true)?)?,
                UNTIMED_SAMPLE => sink.sample(block.sample(&mut history, false)?)?,
                END => {
                    let samples: u64 = block.number()?;
                    block.check(samples == history.samples, "a wrong number of samples")?;
                    let is_last = block.rest.is_empty() && input.read(&mut [0])? == 0;
                    return Ok(block.check(is_last, "bytes after the end marker")?);
                }
                _ => bail!(block.damage("an unknown record")),
            }
        }
        offset += 8 + u64::from(size);
    }
}

/// Memory grows with what is read, never with what a damaged size claims.
fn fill(bytes: &mut Vec<u8>, input: &mut impl Read, size: u32) -> Result<()> {
    bytes.clear();
    ensure!(input.take(size.into()).read_to_end(bytes)? == size as usize, Fault::Cut);
    Ok(())
}

fn word(input: &mut impl Read) -> Result<u32> {
    let mut bytes = [0; 4];
    match input.read_exact(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => bail!(Fault::Cut),
        result => result?,
    }
    Ok(u32::from_le_bytes(bytes))
}

struct Block<'a> {
    rest: &'a [u8],
    offset: u64,
}

impl Block<'_> {
    fn damage(&self, what: &'static str) -> Fault {
        Fault::Damaged { what, offset: self.offset }
    }

    fn check(&self, holds: bool, otherwise: &'static str) -> Result<(), Fault> {
        if holds { Ok(()) } else { Err(self.damage(otherwise)) }
    }

    fn number<T: TryFrom<u64>>(&mut self) -> Result<T, Fault> {
        let number = leb128::read::unsigned(&mut self.rest).ok().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| self.damage("a bad number"))
    }

    fn text(&mut self) -> Result<String, Fault> {
        let length: usize = self.number()?;
        let text = self.rest.split_off(..length).and_then(|bytes| str::from_utf8(bytes).ok());
        text.map(String::from).ok_or_else(|| self.damage("a bad text"))
    }

    fn thread(&mut self, history: &mut History) -> Result<Thread, Fault> {
        history.stacks.push(Vec::new());
        Ok(Thread { pid: self.number()?, tid: self.number()?, name: self.text()? })
    }

    fn frame(&mut self, history: &mut History) -> Result<Frame, Fault> {
        history.frames += 1;
        let kind = kinds().nth(self.number()?).ok_or_else(|| self.damage("an unknown kind of frame"))?;
        Ok(Frame { kind, line: self.number()?, name: self.text()?, parameters: self.text()?, file: self.text()? })
    }

    fn sample<'h>(&mut self, history: &'h mut History, is_timed: bool) -> Result<Sample<'h>, Fault> {
        if is_timed {
            let step = leb128::read::signed(&mut self.rest).map_err(|_| self.damage("a bad number"))?;
            history.time = history.time.wrapping_add_signed(step);
        }
        let (thread, count): (u32, u64) = (self.number()?, self.number()?);
        let sum = history.samples.checked_add(count).filter(|_| count > 0);
        history.samples = sum.ok_or_else(|| self.damage("a bad count"))?;
        let stack = history.stacks.get_mut(thread as usize).ok_or_else(|| self.damage("an unknown thread"))?;
        let (shared, further): (usize, usize) = (self.number()?, self.number()?);
        self.check(shared <= stack.len() && (shared > 0 || further > 0), "a bad stack")?;
        stack.truncate(shared);
        for _ in 0..further {
            let frame: u32 = self.number()?;
            self.check(u64::from(frame) < history.frames, "an unknown frame")?;
            stack.push(frame);
        }
        Ok(Sample { thread, time: is_timed.then_some(history.time), count, stack })
    }
}

#[cfg(test)]
#[path = "store_tests.rs"]
mod tests;
