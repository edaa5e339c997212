//! The records that wait for one output file, and the thread that writes them.
//!
//! Whoever makes a record only appends it to memory, so neither a slow disk nor a held lock can hold the program or
//! another file up.
//! Records travel in groups, such as a load with its lines; a file only ever ends between two groups.

use super::{Delivery, Health};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wire::os::place::with_cure;

/// How long records are batched before a write. Well within the 100 ms after which a record must survive SIGKILL.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// The most to write at a time, since opjitconv gives up on a dump that stays locked for 1 ms.
const CHUNK_SIZE: usize = 256 << 10;
pub(super) const MAX_BACKLOG: usize = 64 << 20;
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(5);
/// Past the deadline, how long `close` waits for a write that is under way.
const CLOSE_GRACE_PERIOD: Duration = Duration::from_millis(500);

/// Whole groups of records. `ends` are the offsets in `bytes` at which a file may end, after adding `base`.
#[derive(Clone, Copy)]
pub struct Groups<'a> {
    pub bytes: &'a [u8],
    base: usize,
    ends: &'a [usize],
}

impl<'a> Groups<'a> {
    pub fn single(bytes: &'a [u8]) -> Self {
        Self { bytes, base: 0, ends: &[] }
    }

    /// How much of the first `length` bytes is whole groups.
    pub fn whole_within(&self, length: usize) -> usize {
        let fitting = self.ends.partition_point(|&end| end - self.base <= length);
        self.ends[..fitting].last().map_or(0, |end| end - self.base)
    }
}

/// Writes the queued records to one file.
pub trait Drain: Send {
    /// Returns how many bytes it wrote: fewer than all only while another process holds the file's lock.
    /// If it returns 0, it gets the same groups again. After an error the file ends on a whole record.
    fn write(&mut self, groups: Groups) -> io::Result<usize>;
}

#[derive(Default)]
struct Records {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Records {
    /// Reserves capacity, which avoids copying and takes no physical memory until it is used.
    fn new() -> Self {
        Self { bytes: Vec::with_capacity(2 * CHUNK_SIZE), ends: Vec::new() }
    }

    /// The next groups from `offset` on: about a chunk of them, and at least one.
    fn chunk_at(&self, offset: usize) -> Groups<'_> {
        let ends = &self.ends[self.ends.partition_point(|&end| end <= offset)..];
        let ends = &ends[..ends.partition_point(|&end| end <= offset + CHUNK_SIZE).max(1)];
        Groups { bytes: &self.bytes[offset..ends[ends.len() - 1]], base: offset, ends }
    }

    /// Keeps the usual capacity, and gives back what a backlog took.
    fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.bytes.shrink_to(2 * CHUNK_SIZE);
        self.ends.shrink_to(CHUNK_SIZE / 64);
    }
}

struct State {
    waiting: Records,
    /// Bytes that the writer has taken and not written yet.
    in_flight: usize,
    /// The writer waits without a time-out, so the next record has to wake it.
    writer_is_asleep: bool,
    /// What the writer is to call for the events that wait to be encoded.
    fetch: Option<fn()>,
    /// Bytes left under the limit, after reserving room for the trailer.
    room: u64,
    health: Health,
    has_warned_of_loss: bool,
    reached_limit: bool,
    /// The trailer is queued, and nothing may follow it.
    sealed: bool,
    /// When to stop waiting for the lock.
    deadline: Option<Instant>,
    finished: bool,
}

struct Shared {
    path: PathBuf,
    limit: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Clone)]
pub struct Spool {
    shared: Arc<Shared>,
    trailer: fn(&mut Vec<u8>),
    size_in_file: fn(&[u8]) -> u64,
}

pub struct SpoolConfig {
    pub path: PathBuf,
    /// The most that the file may hold, and what it holds already.
    pub limit: u64,
    pub length: u64,
    /// Encodes what ends the file, at the same length each time.
    pub trailer: fn(&mut Vec<u8>),
    /// How much of the limit these queued groups will take.
    pub size_in_file: fn(&[u8]) -> u64,
    pub request_replay: fn(),
}

impl Spool {
    pub fn start(drain: Box<dyn Drain>, config: SpoolConfig) -> io::Result<Self> {
        let mut trailer = Vec::new();
        (config.trailer)(&mut trailer);
        let state = State {
            waiting: Records::new(),
            in_flight: 0,
            writer_is_asleep: false,
            fetch: None,
            room: config.limit.saturating_sub(config.length + (config.size_in_file)(&trailer)),
            health: Health::Working,
            has_warned_of_loss: false,
            reached_limit: false,
            sealed: false,
            deadline: None,
            finished: false,
        };
        let shared = Arc::new(Shared {
            path: config.path,
            limit: config.limit,
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let writer = Arc::clone(&shared);
        std::thread::Builder::new()
            .name("opjvm-write".into())
            .spawn(move || writer.run(drain, config.request_replay))?;
        Ok(Self { shared, trailer: config.trailer, size_in_file: config.size_in_file })
    }

    pub fn health(&self) -> Health {
        self.shared.state.lock().health
    }

    pub(super) fn backlog(&self) -> usize {
        let state = self.shared.state.lock();
        state.waiting.bytes.len() + state.in_flight
    }

    pub fn ask_to_fetch(&self, fetch: fn()) {
        let mut state = self.shared.state.lock();
        state.fetch = Some(fetch);
        if std::mem::take(&mut state.writer_is_asleep) {
            self.shared.changed.notify_all();
        }
    }

    /// Queues a load, or another record that can be made again, unless too much is waiting.
    pub fn push_unless_behind(&self, encode: impl FnOnce(&mut Vec<u8>)) -> Delivery {
        let mut state = self.shared.state.lock();
        if state.health == Health::Working && state.waiting.bytes.len() + state.in_flight >= MAX_BACKLOG {
            state.health = Health::Behind;
        }
        if state.health == Health::Working { self.push(&mut state, encode) } else { Delivery::Dropped }
    }

    /// Queues even when behind. It is for what no replay makes up for, and comes at most once a load, such as an unload.
    pub fn push_always(&self, encode: impl FnOnce(&mut Vec<u8>)) {
        let mut state = self.shared.state.lock();
        if state.health != Health::Failed {
            self.push(&mut state, encode);
        }
    }

    fn push(&self, state: &mut State, encode: impl FnOnce(&mut Vec<u8>)) -> Delivery {
        // An encoder that has panicked may have left part of a record, and the code log has other writers than that.
        let start = state.waiting.ends.last().copied().unwrap_or(0);
        state.waiting.bytes.truncate(start);
        encode(&mut state.waiting.bytes);
        let end = state.waiting.bytes.len();
        let Some(room) = state.room.checked_sub((self.size_in_file)(&state.waiting.bytes[start..])) else {
            state.reached_limit = true;
            self.seal(state);
            return Delivery::Dropped;
        };
        state.room = room;
        if end > start {
            state.waiting.ends.push(end);
            if std::mem::take(&mut state.writer_is_asleep) || (start < CHUNK_SIZE && end >= CHUNK_SIZE) {
                self.shared.changed.notify_all();
            }
        }
        Delivery::Taken
    }

    fn seal(&self, state: &mut State) {
        if !std::mem::replace(&mut state.sealed, true) {
            let Records { bytes, ends } = &mut state.waiting;
            let whole = ends.last().copied().unwrap_or(0);
            bytes.truncate(whole);
            (self.trailer)(bytes);
            ends.extend((bytes.len() > whole).then_some(bytes.len()));
        }
        state.health = Health::Failed;
        self.shared.changed.notify_all();
    }

    pub fn close(self, deadline: Instant) {
        let mut state = self.shared.state.lock();
        state.deadline = Some(deadline);
        self.seal(&mut state);
        let latest = deadline.max(Instant::now()) + CLOSE_GRACE_PERIOD;
        if self.shared.changed.wait_while_until(&mut state, |state| !state.finished, latest).timed_out() {
            log::warn!("records were lost: writing to {} takes too long", self.shared.path.display());
        }
    }
}

enum WriteError {
    Io(io::Error),
    StillLocked,
}

/// Returns whether it had been asked to.
fn fetch(state: &mut MutexGuard<State>) -> bool {
    state.fetch.take().map(|fetch| MutexGuard::unlocked(state, fetch)).is_some()
}

impl Shared {
    fn run(&self, mut drain: Box<dyn Drain>, request_replay: fn()) {
        let path = self.path.display();
        match catch_unwind(AssertUnwindSafe(move || self.write_until_sealed(&mut *drain, request_replay))) {
            Ok(Err(WriteError::Io(cause))) => {
                log::warn!("cannot write {path}, so it is closed and later code goes unnamed: {}", with_cure(&cause));
            }
            Ok(Err(WriteError::StillLocked)) => {
                log::warn!("records were lost: another process still holds the lock on {path}");
            }
            Ok(Ok(())) if self.state.lock().reached_limit => log::warn!(
                "{path} has reached its limit of {} bytes and is closed; later code goes unnamed: raise limit=",
                self.limit
            ),
            // The panic hook has already logged a panic.
            Ok(Ok(())) | Err(_) => {}
        }
        let mut state = self.state.lock();
        (state.health, state.sealed, state.finished) = (Health::Failed, true, true);
        state.waiting = Records::default();
        self.changed.notify_all();
    }

    fn write_until_sealed(&self, drain: &mut dyn Drain, request_replay: fn()) -> Result<(), WriteError> {
        let mut records = Records::new();
        let mut state = self.state.lock();
        loop {
            if state.health == Health::Behind && state.waiting.ends.is_empty() {
                state.health = Health::Working;
                MutexGuard::unlocked(&mut state, request_replay);
            }
            self.changed.wait_while_for(
                &mut state,
                |state| state.waiting.bytes.len() < CHUNK_SIZE && !state.sealed,
                FLUSH_INTERVAL,
            );
            let has_fetched = fetch(&mut state);
            // While events keep coming the timer does all the waking, which spares the JVM's threads a system call.
            if state.waiting.ends.is_empty() && !state.sealed {
                state.writer_is_asleep = !has_fetched;
                self.changed.wait_while(&mut state, |state| state.writer_is_asleep && !state.sealed);
                continue;
            }
            std::mem::swap(&mut records, &mut state.waiting);
            let was_last = state.sealed;
            self.write_all(&mut state, drain, &records)?;
            if was_last {
                return Ok(());
            }
            records.clear();
        }
    }

    fn warn_of_loss(&self) {
        log::warn!(
            "records were lost: 64 MiB are waiting for {}, which is locked or slow; \
             live code will be written when it catches up",
            self.path.display()
        );
    }

    fn write_all(
        &self,
        state: &mut MutexGuard<State>,
        drain: &mut dyn Drain,
        records: &Records,
    ) -> Result<(), WriteError> {
        let length = records.ends.last().copied().unwrap_or(0);
        state.in_flight = length;
        while state.in_flight > 0 {
            let chunk = records.chunk_at(length - state.in_flight);
            let written = MutexGuard::unlocked(state, || drain.write(chunk)).map_err(WriteError::Io)?;
            state.in_flight -= written;
            if state.health == Health::Behind && !std::mem::replace(&mut state.has_warned_of_loss, true) {
                MutexGuard::unlocked(state, || self.warn_of_loss());
            }
            if written < chunk.bytes.len() {
                if state.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return Err(WriteError::StillLocked);
                }
                MutexGuard::unlocked(state, || std::thread::sleep(LOCK_RETRY_INTERVAL));
                fetch(state);
            }
        }
        Ok(())
    }
}
